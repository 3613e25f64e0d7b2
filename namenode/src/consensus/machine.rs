//! Raft's state machine: [`State::apply`], on every NameNode alike.
//!
//! A snapshot is the state as it is now, in a backup's format. Pages are copy-on-write, so there is nothing to build.

use std::{io, sync::Arc};

use futures_util::{Stream, StreamExt};
use howdah_wire::rpc;
use openraft::{
    EntryPayload, RaftSnapshotBuilder,
    storage::{EntryResponder, RaftStateMachine},
    type_config::alias,
};

use super::{
    log::Log,
    types::{self, Entry, LogId, Proposal, StoredMembership, Types},
};
use crate::{
    backup::Encoder,
    core::{Core, now_ms},
    state::{Event, State},
    store::UnknownCommand,
};

pub(super) enum Image {
    Outgoing(Box<Encoder>),
    Incoming(Box<State>),
}

pub(super) type Snapshot = alias::SnapshotOf<Types, Image>;
type SnapshotMeta = alias::SnapshotMetaOf<Types>;

pub(super) fn meta_of(state: &State) -> SnapshotMeta {
    let progress = state.progress();
    SnapshotMeta {
        last_log_id: progress.applied.map(types::log_id),
        last_membership: types::stored_membership(progress),
    }
}

#[derive(Clone)]
pub(super) struct Machine {
    pub(super) core: Arc<Core>,
    pub(super) log: Log,
}

impl Machine {
    fn apply_entry(&self, entry: &Entry) -> Result<(), UnknownCommand> {
        let (core, stored) = (&*self.core, types::to_stored(entry));
        let waiting = match &entry.payload {
            EntryPayload::Normal(Proposal { waiting: Some(waiting), .. }) => std::mem::take(&mut *waiting.lock()),
            _ => Vec::new(),
        };
        let (mut state, mut answers) = (core.state.write(), waiting.into_iter());
        stored.apply(&mut state, |outcome, state| {
            if let Some(answer) = answers.next() {
                answer(outcome, state, core);
            }
        })?;
        // Under the same lock, so that no reader sees a finished block without its replicas.
        let mut events = state.take_events().peekable();
        if events.peek().is_some() {
            let mut cluster = core.cluster.write();
            let mut concerns_nodes = false;
            for event in events {
                concerns_nodes |= matches!(event, Event::Freed { .. } | Event::RestoreAccepted);
                cluster.handle_event(event);
            }
            core.note_standing(&cluster);
            if concerns_nodes && cluster.leads() {
                core.deletions_ordered.notify_waiters();
            }
        }
        Ok(())
    }

    fn snapshot(&self) -> Option<Snapshot> {
        let state = self.core.state.read();
        let image = || Image::Outgoing(Encoder::new(&state, now_ms()).into());
        (state.index() > 0).then(|| Snapshot { meta: meta_of(&state), snapshot: image() })
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Image;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembership)> {
        let meta = meta_of(&self.core.state.read());
        Ok((meta.last_log_id, meta.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.next().await.transpose()? {
            rpc::together(|| self.apply_entry(&entry)).map_err(io::Error::other)?;
            self.log.note_applied(entry.log_id.index + 1);
            match responder {
                Some(responder) => responder.send(()),
                // A long replay must not keep heartbeats off this thread.
                None => tokio::task::yield_now().await,
            }
        }
        let state = self.core.state.read();
        self.core.checkpoints.note_index(state.index());
        if state.tree.next_condemned().is_some() {
            self.core.condemned.notify_one();
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(&mut self, _: &SnapshotMeta, image: Image) -> io::Result<()> {
        let Image::Incoming(state) = image else { unreachable!("a NameNode's own snapshot is never ahead of it") };
        let core = Arc::clone(&self.core);
        tokio::task::spawn_blocking(move || crate::checkpointer::install(&core, *state)).await?
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<Snapshot>> {
        Ok(self.snapshot())
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = Image;

    async fn build_snapshot(&mut self) -> io::Result<Snapshot> {
        Ok(self.snapshot().expect("one is asked for only after a checkpoint"))
    }
}
