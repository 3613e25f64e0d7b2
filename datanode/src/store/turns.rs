//! A lock for each block. It is held through every change of the block's replica, except those that its writer makes.
//!
//! No two blocks share one, so a batch of copies can hold its blocks through a sync without delaying any client.

use std::collections::BTreeSet;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub(super) struct Turns {
    taken: Mutex<BTreeSet<u64>>,
    released: Condvar,
}

pub(super) struct Turn<'a> {
    turns: &'a Turns,
    block_id: u64,
}

impl Turns {
    pub(super) fn take(&self, block_id: u64) -> Turn<'_> {
        let mut taken = self.taken.lock();
        while !taken.insert(block_id) {
            self.released.wait(&mut taken);
        }
        Turn { turns: self, block_id }
    }

    /// In the order of their ids, so that two callers never wait for each other.
    pub(super) fn take_all(&self, block_ids: impl Iterator<Item = u64>) -> Vec<Turn<'_>> {
        block_ids.collect::<BTreeSet<_>>().into_iter().map(|block_id| self.take(block_id)).collect()
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.turns.taken.lock().remove(&self.block_id);
        self.turns.released.notify_all();
    }
}
