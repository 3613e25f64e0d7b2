//! The runs of one map, and the form in which they leave a task's process.

use std::io::{self, Read, Write};

use super::{Run, Scratch, read_runs, run, write_runs};

/// The runs of one map.
#[derive(Debug, Default)]
pub struct MapOutput {
    /// With their partitions, and in their order.
    pub(super) runs: Vec<(u32, Run)>,
}

impl MapOutput {
    pub fn partition(&self, wanted: u32) -> impl Iterator<Item = &Run> {
        let first = self.runs.partition_point(|&(partition, _)| partition < wanted);
        self.runs[first..].iter().map_while(move |(partition, run)| (*partition == wanted).then_some(run))
    }

    pub(crate) fn into_runs(self) -> Vec<Run> {
        self.runs.into_iter().map(|(_, run)| run).collect()
    }

    pub fn stored_bytes(&self) -> u64 {
        self.runs.iter().map(|(_, run)| run.stored_bytes()).sum()
    }

    /// Writes the stream of the runs, and then the partition of each.
    pub fn write(self, mut stream: impl Write) -> io::Result<()> {
        let (partitions, runs): (Vec<_>, _) =
            self.runs.into_iter().map(|(partition, run)| (partition.to_be_bytes(), run)).unzip();
        write_runs(runs).try_for_each(|frame| stream.write_all(&frame?))?;
        stream.write_all(partitions.as_flattened())
    }

    /// Reads what [`write`](Self::write) wrote, and no further.
    pub fn read(mut stream: impl Read, scratch: &Scratch) -> io::Result<Self> {
        let runs = read_runs(&mut stream, scratch)??;
        let mut partitions = vec![[0; 4]; runs.len()];
        stream.read_exact(partitions.as_flattened_mut())?;
        if !partitions.is_sorted() {
            return Err(run::damaged());
        }
        Ok(Self { runs: partitions.into_iter().map(u32::from_be_bytes).zip(runs).collect() })
    }
}
