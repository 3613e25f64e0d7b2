//! A job's map task: sends what the job emits to be combined, to be sorted, or straight out.

use anyhow::Result;

use super::{
    Combiner, Emit, Job, Key, Order, Value, sorts_values,
    value::{encode_counted, undecodable},
};
use crate::{
    Input, Output,
    engine::{HEAD_BYTES, Head, RECORD_OVERHEAD_BYTES, Sorter, Table},
    task::{Destination, Task},
};

/// Hadoop counts so many bytes with each record in its sort memory.
const HADOOP_RECORD_OVERHEAD_BYTES: u64 = 16;
/// About what an allocation costs beside its bytes.
const ALLOCATION_BYTES: u64 = 32;
/// A table with this many keys shows whether they repeat.
const TRIAL_KEYS: usize = 200_000;
/// A table that folds fewer than one record in this many is not worth its time.
const TRIAL_RECORDS_PER_FOLD: u64 = 32;

pub(super) fn run<J: Job>(job: &J, task: &Task<'_>, input: &mut Input<'_>, to: Destination<'_, '_>) -> Result<()> {
    let sorter = match to {
        Destination::Output(output) => return map_files(job, task, input, output),
        Destination::Shuffle(sorter) => sorter,
    };
    let mut sorting = Sorting { job, sorter, key: Vec::new(), value: Vec::new() };
    let Some(combiner) = job.combiner() else { return map_files(job, task, input, &mut sorting) };
    let (emitted, drained) = Default::default();
    let mut combining =
        Combining { combiner, task, table: Table::new(), sorting, key: Vec::new(), emitted, drained, is_useful: true };
    map_files(job, task, input, &mut combining)?;
    combining.empty_queue()?;
    combining.drain()?;
    combining.sorting.sorter.note_folded(combining.emitted.records, combining.emitted.bytes);
    Ok(())
}

fn map_files<J: Job>(job: &J, task: &Task<'_>, input: &mut Input<'_>, collector: &mut impl Collect<J>) -> Result<()> {
    loop {
        job.map_split(input, &mut Emitter { collector, task, surroundings: &[] })?;
        if !input.next_file()? {
            return Ok(());
        }
    }
}

struct Emitter<'a, C> {
    collector: &'a mut C,
    task: &'a Task<'a>,
    /// The lines being mapped. Most keys are cut from them, and so can be loaded without regard to their length.
    surroundings: &'a [u8],
}

impl<J: Job, C: Collect<J>> Emit<J> for Emitter<'_, C> {
    #[inline(always)]
    fn emit(&mut self, key: J::Key<'_>, value: J::Value<'_>) -> Result<()> {
        self.collector.collect(self.surroundings, key, value)
    }

    fn count(&mut self, group: &str, name: &str, amount: i64) -> Result<()> {
        self.task.count(group, name, amount)
    }

    #[inline(always)]
    fn beside<'a>(&'a mut self, surroundings: &'a [u8]) -> impl Emit<J> {
        Emitter { collector: self.collector, task: self.task, surroundings }
    }
}

/// Where a map's records go.
trait Collect<J: Job> {
    fn collect(&mut self, surroundings: &[u8], key: J::Key<'_>, value: J::Value<'_>) -> Result<()>;
}

impl<J: Job> Collect<J> for Output<'_> {
    #[inline]
    fn collect(&mut self, _: &[u8], key: J::Key<'_>, value: J::Value<'_>) -> Result<()> {
        self.write(key, value)
    }
}

/// The encoded key, with its head. It is copied to `room` only if it must be.
#[inline(always)]
fn encoded<'a, 'k>(key: &'a impl Key<'k>, surroundings: &[u8], room: &'a mut Vec<u8>) -> (Head, &'a [u8]) {
    match key.as_encoded() {
        Some(bytes) => (Head::within(surroundings, bytes), bytes),
        None => written(room, |room| key.encode(room)),
    }
}

#[inline(always)]
fn written(room: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> (Head, &[u8]) {
    room.clear();
    write(room);
    let length = room.len();
    room.extend([0; HEAD_BYTES + 1]);
    (Head::of(room, length), &room[..length])
}

struct Sorting<'a, 'task, J> {
    job: &'a J,
    sorter: &'a mut Sorter<'task>,
    /// Room for a record that is more than its encoded key and value.
    key: Vec<u8>,
    value: Vec<u8>,
}

impl<J: Job> Sorting<'_, '_, J> {
    /// Takes what a table gives.
    fn take_totals<C: Combiner<J>>(&mut self, combiner: &C) -> impl FnMut(&[u8], usize, &C::Total) -> Result<()> {
        |onward, key_bytes, total| {
            let key = J::Key::decode(&onward[..key_bytes]).ok_or_else(undecodable)?;
            combiner.finish(&key, total).map_or(Ok(()), |value| self.collect(onward, key, value))
        }
    }
}

impl<J: Job> Collect<J> for Sorting<'_, '_, J> {
    #[inline(always)]
    fn collect(&mut self, surroundings: &[u8], key: J::Key<'_>, value: J::Value<'_>) -> Result<()> {
        let partition = match self.sorter.partitions() {
            1 => 0,
            partitions => self.job.partition(&key, partitions),
        };
        let sort_key = match J::Key::SORTS_AS_ENCODED {
            true => encoded(&key, surroundings, &mut self.key),
            false => written(&mut self.key, |room| key.order(room)),
        };
        if J::Key::SORTS_AS_ENCODED && !sorts_values::<J>() {
            return self.sorter.push_with(partition, sort_key, value.encoded_bytes(), |into| value.encode(into));
        }
        self.value.clear();
        J::value_order(&value).order(&mut self.value);
        let order_bytes = self.value.len() as u32;
        if !J::Key::SORTS_AS_ENCODED {
            encode_counted(&key, &mut self.value);
        }
        value.encode(&mut self.value);
        if sorts_values::<J>() {
            self.value.extend(order_bytes.to_be_bytes());
        }
        self.sorter.push_with(partition, sort_key, self.value.len(), |into| into.extend_from_slice(&self.value))
    }
}

#[derive(Clone, Copy, Default)]
struct Emitted {
    records: u64,
    bytes: u64,
}

struct Combining<'a, 'task, J: Job, C: Combiner<J>> {
    combiner: C,
    task: &'a Task<'a>,
    /// By encoded key.
    table: Table<C::Total>,
    sorting: Sorting<'a, 'task, J>,
    key: Vec<u8>,
    emitted: Emitted,
    /// What had been emitted when the table was last emptied.
    drained: Emitted,
    /// Once keys prove not to repeat, records go past the table.
    is_useful: bool,
}

impl<J: Job, C: Combiner<J>> Combining<'_, '_, J, C> {
    fn empty_queue(&mut self) -> Result<()> {
        if !self.is_useful {
            return self.table.pass_queue_on(self.sorting.take_totals(&self.combiner));
        }
        self.table.settle(|total, more| self.combiner.add(total, more));
        Ok(())
    }

    /// Empties the table's queue, and spills the table if it and its keys in the sort buffer would outgrow the memory.
    #[inline(never)]
    fn make_room(&mut self) -> Result<()> {
        self.empty_queue()?;
        let (records, bytes) = (self.emitted.records - self.drained.records, self.emitted.bytes - self.drained.bytes);
        // Totals that own memory are taken to hold on to all that went into them.
        let owned_bytes = if std::mem::needs_drop::<C::Total>() { 2 * bytes + records * ALLOCATION_BYTES } else { 0 };
        let table_bytes = self.table.bytes_needed(RECORD_OVERHEAD_BYTES + HEAD_BYTES + size_of::<C::Total>());
        let is_full = table_bytes + owned_bytes as usize > self.task.means.memory_bytes;
        let hadoop_bytes = self.emitted.bytes + self.emitted.records * HADOOP_RECORD_OVERHEAD_BYTES;
        let key_count = self.table.key_count();
        if !C::BATCHES_MATTER
            && key_count >= TRIAL_KEYS
            && records - (key_count as u64) < records / TRIAL_RECORDS_PER_FOLD
        {
            self.drain()?;
            (self.table, self.is_useful) = (Table::new(), false);
        } else if self.is_useful
            && is_full
            && !(C::BATCHES_MATTER && hadoop_bytes <= self.task.hadoop_spill_bytes as u64)
        {
            self.drain()?;
            self.sorting.sorter.spill()?;
        }
        self.table.make_room();
        Ok(())
    }

    fn drain(&mut self) -> Result<()> {
        self.drained = self.emitted;
        self.table.drain(self.sorting.take_totals(&self.combiner))
    }
}

impl<J: Job, C: Combiner<J>> Collect<J> for Combining<'_, '_, J, C> {
    #[inline(always)]
    fn collect(&mut self, surroundings: &[u8], key: J::Key<'_>, value: J::Value<'_>) -> Result<()> {
        let (head, bytes) = encoded(&key, surroundings, &mut self.key);
        self.emitted.records += 1;
        self.emitted.bytes += (bytes.len() + value.encoded_bytes()) as u64;
        if self.table.enqueue(head, bytes, self.combiner.start(value)) { self.make_room() } else { Ok(()) }
    }
}
