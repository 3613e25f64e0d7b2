//! A job's maps that wait for a slot, and which of them a worker should get: delay scheduling.
//!
//! A worker takes maps whose block is on its node, then those whose block is on no worker's node. It takes another
//! worker's map only once it has had nothing else to do for the whole wait. The wait is each worker's own, so one busy
//! node that holds all the data cannot keep the others idle.

use std::collections::{BTreeMap, BTreeSet};

use super::WorkerId;

/// Maps go by their index, which puts the largest first.
#[derive(Default)]
pub(super) struct Backlog {
    /// The maps that have a worker on their block's node, with those workers.
    placed: BTreeMap<usize, Vec<WorkerId>>,
    local: BTreeMap<WorkerId, BTreeSet<usize>>,
    unplaced: BTreeSet<usize>,
    /// Since when each worker has had a free slot, and been given nothing of its own.
    passed_over_ms: BTreeMap<WorkerId, u64>,
}

impl Backlog {
    pub(super) fn insert(&mut self, map: usize, holders: Vec<WorkerId>) {
        if holders.is_empty() {
            self.unplaced.insert(map);
            return;
        }
        for &worker in &holders {
            self.local.entry(worker).or_default().insert(map);
        }
        self.placed.insert(map, holders);
    }

    /// Takes every map out. The workers' waits go on.
    pub(super) fn drain(&mut self) -> impl Iterator<Item = usize> + use<> {
        self.local.clear();
        std::mem::take(&mut self.placed).into_keys().chain(std::mem::take(&mut self.unplaced))
    }

    /// The map for a free slot of `worker`.
    pub(super) fn take(&mut self, now_ms: u64, wait_ms: u64, worker: WorkerId) -> Option<usize> {
        let map = if let Some(&map) = self.local.get(&worker).and_then(BTreeSet::first) {
            self.passed_over_ms.remove(&worker);
            map
        } else if let Some(map) = self.unplaced.pop_first() {
            return Some(map);
        } else if let Some((&map, _)) = self.placed.last_key_value() {
            // From the small end, which its own worker would reach last.
            Some(map).filter(|_| now_ms >= *self.passed_over_ms.entry(worker).or_insert(now_ms) + wait_ms)?
        } else {
            self.passed_over_ms.clear();
            return None;
        };
        for holder in self.placed.remove(&map)? {
            self.local.entry(holder).or_default().remove(&map);
        }
        Some(map)
    }

    pub(super) fn passed_over_since(&self, worker: WorkerId) -> Option<u64> {
        self.passed_over_ms.get(&worker).copied()
    }
}
