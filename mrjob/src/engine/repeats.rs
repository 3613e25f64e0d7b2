//! Counts a mapper's equal lines, so that each is split, sorted and shuffled once, with its count. A line may also be a
//! whole serialized record.
//!
//! Most jobs in other languages write `word\t1` millions of times. Their combiner or reducer still reads every line.

use anyhow::Result;

use super::{Head, Table};

/// Longer lines seldom repeat, and would be copied for nothing.
const LINE_BYTES_MAX: usize = 64;
/// Below this many lines for each distinct one, counting costs more than it saves.
const REPEATS_MIN: u64 = 2;

pub struct Repeats {
    table: Table<u64>,
    memory_bytes: usize,
    /// Since the table was last empty.
    line_count: u64,
    has_given_up: bool,
}

impl Repeats {
    pub fn new(memory_bytes: usize) -> Box<Self> {
        Box::new(Self { table: Table::new(), memory_bytes, line_count: 0, has_given_up: false })
    }

    /// If so, nothing is held, and nothing more will be.
    pub(crate) fn has_given_up(&self) -> bool {
        self.has_given_up
    }

    /// Keeps `line`, which lies in `surroundings`, or gives it to `put`.
    #[inline(always)]
    pub fn add(
        &mut self,
        surroundings: &[u8],
        line: &[u8],
        put: &mut dyn FnMut(&[u8], u64) -> Result<()>,
    ) -> Result<()> {
        if line.len() > LINE_BYTES_MAX || self.has_given_up {
            return put(line, 1);
        }
        self.line_count += 1;
        if self.table.enqueue(Head::within(surroundings, line), line, 1) { self.make_room(put) } else { Ok(()) }
    }

    #[inline(never)]
    fn make_room(&mut self, put: &mut dyn FnMut(&[u8], u64) -> Result<()>) -> Result<()> {
        self.table.settle(|count, more| *count += more);
        if self.table.bytes_needed(0) > self.memory_bytes {
            self.has_given_up = self.line_count < REPEATS_MIN * self.table.key_count() as u64;
            self.drain(put)?;
        }
        self.table.make_room();
        Ok(())
    }

    pub fn drain(&mut self, put: &mut dyn FnMut(&[u8], u64) -> Result<()>) -> Result<()> {
        self.line_count = 0;
        self.table.settle(|count, more| *count += more);
        self.table.drain(|bytes, length, &count| put(&bytes[..length], count))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn every_line_comes_out_as_often_as_it_went_in() {
        for (rarity_bits, gives_up) in [(12, false), (60, true)] {
            let (mut random, mut repeats) = (fastrand::Rng::with_seed(1), Repeats::new(64 << 10));
            let (mut expected, mut seen) = (BTreeMap::new(), BTreeMap::new());
            let mut put = |line: &[u8], count| {
                *seen.entry(line.to_vec()).or_insert(0) += count;
                Ok(())
            };
            for _ in 0..20_000 {
                let number = random.u64(..1 << rarity_bits) >> random.u32(..12);
                let line = format!("{number:0width$}", width = (number % 9 * 9) as usize).into_bytes();
                repeats.add(&line, &line, &mut put).unwrap();
                *expected.entry(line).or_insert(0) += 1;
            }
            repeats.drain(&mut put).unwrap();
            assert!(seen == expected);
            assert_eq!(repeats.has_given_up(), gives_up);
        }
    }
}
