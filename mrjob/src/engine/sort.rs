//! The sort buffer: records end to end in one allocation, and a small entry for each that is what gets sorted.
//!
//! An entry holds seven bytes of its key. Entries that tie are given the next seven and sorted again among themselves,
//! so keys with a long common start, such as URLs, are still compared as integers.

use anyhow::{Result, ensure};

use super::{
    MapOutput, Task,
    key::{Head, prefetch},
    run::{self, RECORD_BYTES_MAX, RunWriter},
};
use crate::Value;

const PREFIX_BYTES: usize = 7;
/// Far enough ahead to hide a trip to memory.
const PREFETCH_ENTRIES: usize = 16;
/// So few ties are quicker to settle by comparing their whole keys.
const FEW_TIES: usize = 8;

#[derive(Clone, Copy)]
struct Entry {
    /// Some bytes of the key, then how many it has from there on, up to eight.
    prefix: u64,
    start: u32,
    length: u32,
}

/// What a record costs beside its key and value: its entry and, most often, two bytes of lengths.
pub(super) const RECORD_OVERHEAD_BYTES: usize = size_of::<Entry>() + 2;

pub(super) struct SortBuffer<'a> {
    task: &'a Task<'a>,
    records: Vec<u8>,
    /// By partition.
    entries: Vec<Vec<Entry>>,
    record_count: usize,
    output: MapOutput,
}

impl<'a> SortBuffer<'a> {
    pub(super) fn new(task: &'a Task<'a>) -> Self {
        let entries = vec![Vec::new(); task.reduces as usize];
        Self { task, records: Vec::new(), entries, record_count: 0, output: MapOutput::default() }
    }

    /// Takes a record, and spills if that fills the buffer.
    #[inline]
    pub(super) fn push<'v>(&mut self, partition: u32, head: Head, key: &[u8], value: &impl Value<'v>) -> Result<()> {
        ensure!(partition < self.task.reduces, "the job chose partition {partition} of {}", self.task.reduces);
        let start = self.records.len();
        run::write_record(key, value, &mut self.records);
        let length = self.records.len() - start;
        ensure!(length <= RECORD_BYTES_MAX, "a map emitted a record of over {RECORD_BYTES_MAX} bytes");
        self.entries[partition as usize].push(Entry {
            prefix: prefix(head),
            start: start as u32,
            length: length as u32,
        });
        self.record_count += 1;
        if self.records.len() + self.record_count * size_of::<Entry>() >= self.task.options.sort_bytes {
            self.spill()?;
        }
        Ok(())
    }

    /// Turns what the buffer holds into a run for each partition.
    pub(super) fn spill(&mut self) -> Result<()> {
        let mut writer = RunWriter::new(self.task.scratch);
        for (partition, entries) in (0..).zip(&mut self.entries) {
            self.task.control.check()?;
            sort(entries, &self.records);
            for (index, entry) in entries.iter().enumerate() {
                prefetch_ahead(entries, index, &self.records);
                writer.push(&self.records[entry.start as usize..][..entry.length as usize])?;
            }
            self.output.runs.extend(writer.end_run()?.map(|run| (partition, run)));
            entries.clear();
        }
        self.output.record_count += std::mem::take(&mut self.record_count) as u64;
        self.records.clear();
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<MapOutput> {
        self.spill()?;
        self.output.runs.sort_by_key(|&(partition, _)| partition);
        Ok(self.output)
    }
}

#[inline(always)]
fn prefix(head: Head) -> u64 {
    (head.0 >> 64) as u64 & !0xff | u64::from(head.0 as u8).min(PREFIX_BYTES as u64 + 1)
}

#[inline(always)]
fn prefetch_ahead(entries: &[Entry], index: usize, records: &[u8]) {
    if let Some(entry) = entries.get(index + PREFETCH_ENTRIES) {
        prefetch(records.as_ptr().wrapping_add(entry.start as usize));
    }
}

fn sort(entries: &mut [Entry], records: &[u8]) {
    let key_from = |depth: usize, entry: &Entry| {
        let (key, _) = run::locate_record(records, entry.start as usize).expect("the buffer holds whole records");
        &records[key.start + depth..key.end]
    };
    // Each of these agrees on its keys' first `depth` bytes, and has prefixes from there.
    let mut unsorted = vec![(entries, 0)];
    while let Some((entries, depth)) = unsorted.pop() {
        entries.sort_unstable_by_key(|entry| entry.prefix);
        let depth = depth + PREFIX_BYTES;
        for ties in entries.chunk_by_mut(|one, other| one.prefix == other.prefix) {
            if ties.len() == 1 || usize::from(ties[0].prefix as u8) <= PREFIX_BYTES {
                continue;
            }
            if ties.len() <= FEW_TIES {
                ties.sort_unstable_by_key(|entry| key_from(depth, entry));
                continue;
            }
            for index in 0..ties.len() {
                prefetch_ahead(ties, index, records);
                ties[index].prefix = prefix(Head::within(records, key_from(depth, &ties[index])));
            }
            unsorted.push((ties, depth));
        }
    }
}
