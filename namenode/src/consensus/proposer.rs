//! Group commit: commands gather in the queue while one round is on its way, and are then proposed together.
//!
//! A command is answered by the machine that applies it. If it will not be applied here soon, its answer is dropped,
//! which tells its caller to ask again, wherever the leader is then.

use std::{io, sync::Arc};

use futures_util::StreamExt;
use howdah_wire::Kind;
use openraft::raft::WriteOption;

use super::{
    Consensus,
    types::{Proposal, Waiting},
};
use crate::{queue::Group, store::Commands};

/// More than the journal adds to a group.
const ENTRY_OVERHEAD_BYTES: usize = 64;

/// Gives up on those of a round's commands that have not been applied.
struct Round(Vec<Waiting>);

impl Drop for Round {
    fn drop(&mut self) {
        self.0.iter().for_each(|waiting| drop(std::mem::take(&mut *waiting.lock())));
    }
}

impl Consensus {
    /// Returns once the queue is closed, and all that was in it has been answered.
    pub(super) async fn propose(&self) {
        while let Some(groups) = self.core.queue.take().await {
            tokio::select! {
                biased;
                () = self.deposed.notified() => {}
                () = self.run_round(groups) => {}
            }
        }
    }

    async fn run_round(&self, groups: Vec<Group>) {
        let bytes: usize = groups.iter().map(|group| group.encoded.len() + ENTRY_OVERHEAD_BYTES).sum();
        if let Err(error) = self.scribe.reserve(bytes as u64).await {
            return self.refuse(groups, &error);
        }
        let mut round = Round(Vec::new());
        let proposals = groups.into_iter().map(|Group { encoded, answers }| {
            let waiting = Arc::new(answers.into());
            round.0.push(Arc::clone(&waiting));
            Proposal { commands: Commands(encoded.into()), waiting: Some(waiting) }
        });
        let proposals: Vec<_> = proposals.collect();
        if let Ok(mut outcomes) = self.raft.client_write_many(proposals, WriteOption::default()).await {
            while outcomes.next().await.is_some() {}
        }
    }

    fn refuse(&self, groups: Vec<Group>, error: &io::Error) {
        let cause = format!("The NameNode cannot write its journal, and changed nothing: {error}");
        tracing::warn!("{cause}");
        let state = self.core.state.read();
        let trash = howdah_disk::is_full(error)
            .then(|| format!("; free some space (the trash holds {} bytes)", state.trash_bytes()));
        let refusal = Kind::Io.because(cause + &trash.unwrap_or_default());
        let answers = groups.into_iter().flat_map(|group| group.answers);
        answers.for_each(|answer| answer(Err(refusal.clone()), &state, &self.core));
    }
}
