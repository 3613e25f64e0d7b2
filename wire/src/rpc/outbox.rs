//! Frames on their way out. Any thread adds to the outbox; the connection's task sends all that has gathered at once.

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::frame;

#[derive(Default)]
pub(super) struct Outbox {
    frames: Mutex<Vec<u8>>,
    filled: Notify,
}

impl Outbox {
    pub(super) fn push(&self, write: impl FnOnce(&mut Vec<u8>)) {
        let mut frames = self.frames.lock();
        let was_empty = frames.is_empty();
        frame::append(&mut frames, write);
        drop(frames);
        if was_empty {
            self.filled.notify_one();
        }
    }

    pub(super) fn len(&self) -> usize {
        self.frames.lock().len()
    }

    pub(super) fn shrink(&self) {
        self.frames.lock().shrink_to_fit();
    }

    /// Replaces the content of `batch` with everything that is waiting.
    pub(super) fn take(&self, batch: &mut Vec<u8>) {
        batch.clear();
        batch.shrink_to(frame::BUFFER_BYTES_IDLE_MAX);
        std::mem::swap(&mut *self.frames.lock(), batch);
    }

    /// Returns after a push into the empty outbox, perhaps one that was already taken.
    pub(super) async fn filled(&self) {
        self.filled.notified().await;
    }
}
