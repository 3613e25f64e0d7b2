//! The engine that runs one task. It knows readers and writers, and nothing of the cluster.
//!
//! A map's records go through the combiner's hash table (`table`), then the sort buffer (`sort`), and leave as sorted
//! runs (`run`), one for each partition and spill. Maps do not merge their spills: the reduce merges all runs at once
//! (`merge`), which saves a pass over the data, and gives ranges of keys (`slices`) to its cores. Runs stay in memory
//! while a budget lasts, then go to disk (`scratch`).

mod key;
mod map;
mod merge;
mod reduce;
mod run;
mod scratch;
mod slices;
mod sort;
mod table;
#[cfg(test)]
mod tests;
mod text_output;

use std::{
    io::{self, Read, Write},
    ops::Range,
    sync::atomic::{AtomicBool, AtomicU64, Ordering},
};

use anyhow::{Result, ensure};
use howdah_formats::{Codec, FormatError};
use howdah_wire::settings::Settings;
pub use map::MapOutput;
pub use reduce::Values;
pub use run::{Run, read_runs, write_runs};
pub use scratch::{MemoryBudget, Scratch};
pub use text_output::Output;

use crate::{Counters, Job};

const SORT_MEGABYTES: &str = "mapreduce.task.io.sort.mb";
/// Hadoop's limit. It also keeps every offset in the sort buffer within 32 bits.
const SORT_MEGABYTES_MAX: usize = 2_047;

/// Settings that change a job's result on Hadoop and are not implemented, each with the value that changes nothing.
const UNSUPPORTED: [(&str, &str); 4] = [
    ("textinputformat.record.delimiter", ""),
    ("mapreduce.input.linerecordreader.line.maxlength", "2147483647"),
    ("mapreduce.output.fileoutputformat.compress", "false"),
    ("mapreduce.input.pathFilter.class", ""),
];

/// A [`Job`] with its types erased, so that a worker can run any.
pub trait Program: Send + Sync {
    /// Runs a map of a job that has reduces.
    fn map(&self, task: &Task<'_>, input: Input<'_>) -> Result<(MapOutput, Counters)>;

    /// Runs a map of a job that has none. Nothing is combined or sorted.
    fn map_only(&self, task: &Task<'_>, input: Input<'_>, output: &mut dyn Write) -> Result<Counters>;

    /// Runs a reduce over every run of its partition.
    fn reduce(&self, task: &Task<'_>, runs: Vec<Run>, output: &mut dyn Write) -> Result<Counters>;
}

impl<J: Job> Program for J {
    fn map(&self, task: &Task<'_>, input: Input<'_>) -> Result<(MapOutput, Counters)> {
        map::to_runs(self, task, input)
    }

    fn map_only(&self, task: &Task<'_>, input: Input<'_>, output: &mut dyn Write) -> Result<Counters> {
        map::to_text(self, task, input, output)
    }

    fn reduce(&self, task: &Task<'_>, runs: Vec<Run>, output: &mut dyn Write) -> Result<Counters> {
        reduce::to_text(self, task, runs, output)
    }
}

/// What a task runs with.
pub struct Task<'a> {
    pub options: &'a TaskOptions,
    pub reduces: u32,
    /// How many cores the task may keep busy. Each may take the whole sort memory.
    pub cores: usize,
    pub scratch: &'a Scratch,
    pub control: &'a Control,
}

/// A map's part of a file.
pub struct Input<'a> {
    /// The file as it is stored, from the start of `range` to the end of the file.
    pub source: &'a mut dyn Read,
    pub range: Range<u64>,
    /// With a codec, `range` is the whole file.
    pub codec: Option<Codec>,
}

/// The job's settings that the engine obeys.
#[derive(Debug, Clone)]
pub struct TaskOptions {
    sort_bytes: usize,
    separator: String,
}

impl TaskOptions {
    pub fn new(settings: &Settings) -> Result<Self> {
        for (key, harmless) in UNSUPPORTED {
            let is_harmless = settings.get(key).is_none_or(|value| value.eq_ignore_ascii_case(harmless));
            ensure!(is_harmless, "Howdah does not implement the setting {key}; run the job without it");
        }
        let megabytes = settings.number(SORT_MEGABYTES, 100)?;
        let expected = format!("from 1 to {SORT_MEGABYTES_MAX}");
        ensure!((1..=SORT_MEGABYTES_MAX).contains(&megabytes), settings.invalid(SORT_MEGABYTES, expected));
        let separator = settings.get("mapreduce.output.textoutputformat.separator").unwrap_or_else(|| "\t".into());
        Ok(Self { sort_bytes: megabytes << 20, separator })
    }
}

/// What a running task shares with the thread that watches it.
#[derive(Debug, Default)]
pub struct Control {
    cancelled: AtomicBool,
    done_bytes: AtomicU64,
    total_bytes: AtomicU64,
}

impl Control {
    /// Makes the task fail within one buffer's worth of work.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Relaxed);
    }

    /// From 0 to 1.
    pub fn progress(&self) -> f32 {
        let [done, total] = [&self.done_bytes, &self.total_bytes].map(|bytes| bytes.load(Ordering::Relaxed));
        (done as f32 / total.max(1) as f32).min(1.0)
    }

    fn expect(&self, bytes: u64) {
        self.total_bytes.store(bytes, Ordering::Relaxed);
    }

    fn advance(&self, bytes: u64) {
        self.done_bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    fn check(&self) -> io::Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(io::Error::other("the attempt was cancelled")) } else { Ok(()) }
    }
}

/// Whether a task failed because of what its input holds, so that another attempt would fail too.
pub fn is_permanent(error: &anyhow::Error) -> bool {
    error.is::<FormatError>() || error.downcast_ref().and_then(FormatError::within).is_some()
}
