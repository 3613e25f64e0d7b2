//! The thread that owns the checkpoints. It writes one after so many commands or so much time, whichever is first,
//! and holds the state only to copy a pointer per page.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
    mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
};

use crate::{core::Core, store::Checkpoints};

/// Wakes the checkpointer when a checkpoint is due. Dropping it ends the thread.
pub(crate) struct Alarm {
    due_index: Arc<AtomicU64>,
    bell: SyncSender<()>,
}

impl Alarm {
    pub(crate) fn note_index(&self, index: u64) {
        if index >= self.due_index.load(Ordering::Relaxed) {
            let _ = self.bell.try_send(());
        }
    }
}

pub(crate) struct Checkpointer {
    core: Arc<Core>,
    checkpoints: Checkpoints,
    due_index: Arc<AtomicU64>,
    bell: Receiver<()>,
}

impl Checkpointer {
    pub(crate) fn new(core: Arc<Core>, checkpoints: Checkpoints) -> (Self, Alarm) {
        let due_index = Arc::new(AtomicU64::new(checkpoints.index().saturating_add(core.options.checkpoint_commands)));
        let (sender, bell) = mpsc::sync_channel(1);
        (Self { core, checkpoints, due_index: Arc::clone(&due_index), bell }, Alarm { due_index, bell: sender })
    }

    pub(crate) fn run(mut self) {
        loop {
            let due_index = match self.bell.recv_timeout(self.core.options.checkpoint_period) {
                Ok(()) => self.due_index.load(Ordering::Relaxed),
                Err(RecvTimeoutError::Timeout) => self.checkpoints.index() + 1,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            if self.core.state.read().index() >= due_index && !self.core.stop.is_cancelled() {
                self.write();
            }
        }
    }

    fn write(&mut self) {
        let state = self.core.state.read();
        let (index, pages) = (state.index(), state.pages());
        drop(state);
        self.due_index.store(index.saturating_add(self.core.options.checkpoint_commands), Ordering::Relaxed);
        match self.checkpoints.write(index, pages, &self.core.stop) {
            Ok(()) => tracing::debug!(index, "wrote a checkpoint"),
            Err(_) if self.core.stop.is_cancelled() => {}
            Err(error) => tracing::warn!(%error, "cannot write a checkpoint; the journal is kept until one succeeds"),
        }
    }
}
