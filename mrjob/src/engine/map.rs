//! A map task: reads a split's lines, and sends what the job emits to be combined, to be sorted, or straight out.

use std::io::{self, Read, Write};

use anyhow::Result;
use howdah_formats::LineReader;

use super::{
    Control, Input, Output, Run, Task,
    key::{HEAD_BYTES, Head},
    sort::{RECORD_OVERHEAD_BYTES, SortBuffer},
    table::Table,
};
use crate::{Combiner, Counters, Emit, Job, Value, counters::BuiltIn};

/// Hadoop spills when this share of the sort memory is taken, counting so many bytes with each record.
const HADOOP_SPILL_PERCENT: u64 = 80;
const HADOOP_RECORD_OVERHEAD_BYTES: u64 = 16;

/// The runs of one map.
#[derive(Debug, Default)]
pub struct MapOutput {
    /// With their partitions, and in their order once the map has ended.
    pub(super) runs: Vec<(u32, Run)>,
    pub(super) record_count: u64,
}

impl MapOutput {
    pub fn partition(&self, wanted: u32) -> impl Iterator<Item = &Run> {
        let first = self.runs.partition_point(|&(partition, _)| partition < wanted);
        self.runs[first..].iter().map_while(move |(partition, run)| (*partition == wanted).then_some(run))
    }
}

pub(super) fn to_runs<J: Job>(job: &J, task: &Task<'_>, input: Input<'_>) -> Result<(MapOutput, Counters)> {
    let mut counters = Counters::default();
    let mut sorting = Sorting { job, buffer: SortBuffer::new(task), task, emitted: Emitted::default() };
    let is_combined = match job.combiner() {
        Some(combiner) => {
            let mut combining = Combining { combiner, table: Table::new(), sorting: &mut sorting };
            map_lines(job, task, input, &mut combining, &mut counters)?;
            combining.settle();
            combining.drain()?;
            true
        }
        None => map_lines(job, task, input, &mut sorting, &mut counters).map(|()| false)?,
    };
    let (emitted, output) = (sorting.emitted, sorting.buffer.finish()?);
    counters.add(BuiltIn::MapOutputRecords, emitted.records);
    counters.add(BuiltIn::MapOutputBytes, emitted.bytes);
    counters.add(BuiltIn::MapOutputStoredBytes, output.runs.iter().map(|(_, run)| run.stored_bytes()).sum());
    counters.add(BuiltIn::CombineInputRecords, if is_combined { emitted.records } else { 0 });
    counters.add(BuiltIn::CombineOutputRecords, if is_combined { output.record_count } else { 0 });
    counters.add(BuiltIn::SpilledRecords, output.record_count);
    Ok((output, counters))
}

pub(super) fn to_text<J: Job>(job: &J, task: &Task<'_>, input: Input<'_>, file: &mut dyn Write) -> Result<Counters> {
    let mut counters = Counters::default();
    let mut output = Output::new(task, file);
    map_lines(job, task, input, &mut output, &mut counters)?;
    output.counters = counters;
    output.finish(BuiltIn::MapOutputRecords)
}

fn map_lines<J: Job>(
    job: &J,
    task: &Task<'_>,
    input: Input<'_>,
    collector: &mut impl Collect<J>,
    counters: &mut Counters,
) -> Result<()> {
    task.control.expect(input.range.end - input.range.start);
    let mut source = Watched { source: input.source, control: task.control, read_bytes: 0 };
    let mut reader: LineReader<Box<dyn Read>> = match input.codec {
        Some(codec) => LineReader::whole(Box::new(codec.decompress(&mut source)?)),
        None => LineReader::new(Box::new(&mut source), input.range),
    };
    let mut line_count = 0;
    while let Some(lines) = reader.next_lines()? {
        task.control.check()?;
        let mut emitter = Emitter { collector, counters, surroundings: lines.bytes() };
        for line in lines {
            job.map(line, &mut emitter)?;
            line_count += 1;
        }
    }
    drop(reader);
    counters.add(BuiltIn::MapInputRecords, line_count);
    counters.add(BuiltIn::BytesRead, source.read_bytes);
    Ok(())
}

/// Reports how much of a split has been read.
struct Watched<'a> {
    source: &'a mut dyn Read,
    control: &'a Control,
    read_bytes: u64,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.read_bytes += count as u64;
        self.control.advance(count as u64);
        Ok(count)
    }
}

struct Emitter<'a, C> {
    collector: &'a mut C,
    counters: &'a mut Counters,
    /// The lines being mapped. Most keys are cut from them, and so can be loaded without regard to their length.
    surroundings: &'a [u8],
}

impl<J: Job, C: Collect<J>> Emit<J> for Emitter<'_, C> {
    #[inline(always)]
    fn emit(&mut self, key: &[u8], value: J::Value<'_>) -> Result<()> {
        self.collector.collect(Head::within(self.surroundings, key), key, value)
    }

    fn count(&mut self, group: &str, name: &str, amount: i64) -> Result<()> {
        self.counters.add_named(group, name, amount)
    }
}

/// Where a map's records go.
trait Collect<J: Job> {
    fn collect(&mut self, head: Head, key: &[u8], value: J::Value<'_>) -> Result<()>;
}

impl<J: Job> Collect<J> for Output<'_> {
    #[inline]
    fn collect(&mut self, _: Head, key: &[u8], value: J::Value<'_>) -> Result<()> {
        self.write(key, value)
    }
}

#[derive(Clone, Copy, Default)]
struct Emitted {
    records: u64,
    bytes: u64,
}

impl Emitted {
    #[inline(always)]
    fn add<'v>(&mut self, key: &[u8], value: &impl Value<'v>) {
        self.records += 1;
        self.bytes += (key.len() + value.encoded_bytes()) as u64;
    }

    fn fits_hadoops_first_spill(self, sort_bytes: usize) -> bool {
        self.bytes + self.records * HADOOP_RECORD_OVERHEAD_BYTES <= sort_bytes as u64 * HADOOP_SPILL_PERCENT / 100
    }
}

struct Sorting<'a, J> {
    job: &'a J,
    task: &'a Task<'a>,
    buffer: SortBuffer<'a>,
    emitted: Emitted,
}

impl<J: Job> Sorting<'_, J> {
    #[inline]
    fn push(&mut self, head: Head, key: &[u8], value: J::Value<'_>) -> Result<()> {
        self.buffer.push(self.job.partition(key, self.task.reduces), head, key, &value)
    }
}

impl<J: Job> Collect<J> for Sorting<'_, J> {
    #[inline]
    fn collect(&mut self, head: Head, key: &[u8], value: J::Value<'_>) -> Result<()> {
        self.emitted.add(key, &value);
        self.push(head, key, value)
    }
}

struct Combining<'a, 'task, J: Job, C: Combiner<J>> {
    combiner: C,
    table: Table<C::Total>,
    sorting: &'a mut Sorting<'task, J>,
}

impl<J: Job, C: Combiner<J>> Combining<'_, '_, J, C> {
    fn settle(&mut self) {
        self.table.settle(|total, more| self.combiner.add(total, more));
    }

    /// Empties the table's queue, and spills the table if it and its keys in the sort buffer would outgrow the memory.
    #[inline(never)]
    fn make_room(&mut self) -> Result<()> {
        self.settle();
        let sort_bytes = self.sorting.task.options.sort_bytes;
        let is_full = self.table.bytes_needed(RECORD_OVERHEAD_BYTES + HEAD_BYTES + size_of::<C::Total>()) > sort_bytes;
        if is_full && !(C::BATCHES_MATTER && self.sorting.emitted.fits_hadoops_first_spill(sort_bytes)) {
            self.drain()?;
            self.sorting.buffer.spill()?;
        }
        self.table.make_room();
        Ok(())
    }

    fn drain(&mut self) -> Result<()> {
        self.table.drain(|head, key, total| match self.combiner.finish(key, total) {
            Some(value) => self.sorting.push(head, key, value),
            None => Ok(()),
        })
    }
}

impl<J: Job, C: Combiner<J>> Collect<J> for Combining<'_, '_, J, C> {
    #[inline(always)]
    fn collect(&mut self, head: Head, key: &[u8], value: J::Value<'_>) -> Result<()> {
        self.sorting.emitted.add(key, &value);
        if self.table.enqueue(head, key, self.combiner.start(value)) { self.make_room() } else { Ok(()) }
    }
}
