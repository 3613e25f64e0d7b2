//! Cuts a reduce's runs into ranges of keys that separate threads can merge.
//!
//! Only the first key of each frame is consulted, so no record is read. A frame that spans a cut goes to both sides,
//! and each side passes over the other's records. Every key lies in exactly one range.

use std::ops::RangeInclusive;

use super::run::{FRAME_BYTES, Run};

/// Each slice reads about one frame of each run in vain, so it should have many: the most, if memory allows.
const FRAMES_PER_RUN: RangeInclusive<usize> = 4..=16;
/// A few milliseconds of work, which is worth handing to a thread.
const FRAMES_MIN: usize = 16;

/// The records of `runs` from `start` and below `end`.
pub(crate) struct Slice {
    pub(super) runs: Vec<Run>,
    pub(super) start: Vec<u8>,
    pub(super) end: Option<Vec<u8>>,
}

impl Slice {
    pub(crate) fn whole(runs: Vec<Run>) -> Self {
        Self { runs, start: Vec::new(), end: None }
    }

    /// At least one slice, in the order of their keys. Each should have about `slice_bytes` at most.
    pub(crate) fn cut(runs: Vec<Run>, slice_bytes: usize) -> Vec<Self> {
        let mut first_keys: Vec<&[u8]> = runs.iter().flat_map(Run::first_keys).collect();
        first_keys.sort_unstable();
        let [fewest, most] = [FRAMES_PER_RUN.start(), FRAMES_PER_RUN.end()].map(|frames| frames * runs.len());
        let frames_per_slice = (slice_bytes / FRAME_BYTES).clamp(fewest, most).max(FRAMES_MIN);
        let mut starts = vec![&[][..]];
        starts.extend(first_keys.into_iter().step_by(frames_per_slice).skip(1));
        starts.dedup();
        let slice = |(index, &start): (usize, &&[u8])| {
            let end = starts.get(index + 1).copied();
            let runs = runs.iter().filter_map(|run| run.covering(start, end)).collect();
            Self { runs, start: start.to_vec(), end: end.map(Vec::from) }
        };
        starts.iter().enumerate().map(slice).collect()
    }
}
