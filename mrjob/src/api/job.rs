//! What a job is made of: map, combine, partition, order and reduce.

use std::convert::Infallible;

use anyhow::Result;

use super::{Combiner, Key, Order, Partition, Setup, Value, Values};
use crate::{Input, Output, Record};

/// A MapReduce job. Only [`new`](Self::new) and [`map`](Self::map) must be written.
///
/// Keys and values may borrow, so no record need cost an allocation. An error fails the attempt, and reaches the
/// submitter if the retries fail too.
///
/// ```
/// use howdah_mrjob::{Emit, Job, Order, Output, Plan, Record, Result, Setup, Values};
/// use std::cmp::Reverse;
///
/// /// The longest line for each first word.
/// struct Longest;
///
/// impl Job for Longest {
///     type Key<'a> = &'a str;
///     type Value<'a> = &'a str;
///
///     fn new(_: &Setup<'_>) -> Result<Self> {
///         Ok(Self)
///     }
///
///     fn map(&self, line: Record<'_>, out: &mut impl Emit<Self>) -> Result<()> {
///         let line = line.text();
///         match line.split_whitespace().next() {
///             Some(word) => out.emit(word, &line),
///             None => out.count("Lines", "Blank", 1),
///         }
///     }
///
///     fn value_order(line: &Self::Value<'_>) -> impl Order {
///         Reverse(line.len())
///     }
///
///     fn reduce(&self, word: &str, lines: &mut Values<'_, '_, Self>, out: &mut Output<'_>) -> Result<()> {
///         out.write(word, lines.read()?)
///     }
/// }
///
/// let outcome = Plan::of::<Longest>().run_on(["a b\na b c\n\nd\n"])?;
/// assert_eq!(outcome.text, "a\ta b c\nd\td\n");
/// assert_eq!(outcome.counters.get_named("Lines", "Blank"), 1);
/// # howdah_mrjob::Result::<()>::Ok(())
/// ```
pub trait Job: Send + Sync + Sized + 'static {
    /// What records are grouped and sorted by: text, bytes, numbers, [`Reverse`](std::cmp::Reverse) and tuples.
    type Key<'a>: Key<'a>;
    /// What the map emits with each key.
    type Value<'a>: Value<'a>;

    /// Reads the job's parameters and side files. It is called in each process that runs some of the job's tasks.
    fn new(setup: &Setup<'_>) -> Result<Self>;

    /// Called for each record of the input.
    fn map(&self, record: Record<'_>, out: &mut impl Emit<Self>) -> Result<()>;

    /// What folds the values of a key before they leave the map. By default nothing does.
    fn combiner(&self) -> Option<impl Combiner<Self>> {
        None::<Infallible>
    }

    /// The reduce, below `reduces`, that gets `key`. By default it is the one that Hadoop's `HashPartitioner` picks.
    #[inline]
    fn partition(&self, key: &Self::Key<'_>, reduces: u32) -> u32 {
        super::key::partition_of(key.hash_code(), reduces)
    }

    /// What the values of a key are sorted by: Hadoop's secondary sort. By default they come in no promised order.
    fn value_order(_value: &Self::Value<'_>) -> impl Order {}

    /// Called once for each key of a partition. By default it writes the key with each of its values.
    ///
    /// The output is in the order of the keys, though several threads may be reducing keys at once.
    #[inline]
    fn reduce(&self, key: Self::Key<'_>, values: &mut Values<'_, '_, Self>, out: &mut Output<'_>) -> Result<()> {
        while let Some(value) = values.read()? {
            out.write(key.clone(), value)?;
        }
        Ok(())
    }

    /// Maps a whole split. Override this to keep state from record to record, or to emit something at the end; it
    /// then reads with [`Input::for_each`].
    #[inline]
    fn map_split(&self, input: &mut Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        while let Some(batch) = input.next_batch()? {
            let mut out = out.beside(batch.bytes());
            batch.try_each(|record| self.map(record, &mut out))?;
        }
        Ok(())
    }

    /// Reduces a whole partition. Override this to keep state from key to key, or to stop early; it then reads with
    /// [`Partition::next_key`].
    fn reduce_partition(&self, partition: Partition<'_, Self>, out: &mut Output<'_>) -> Result<()> {
        partition.reduce_in_parallel(self, out)
    }
}

/// Where a map puts its records.
pub trait Emit<J: Job> {
    fn emit(&mut self, key: J::Key<'_>, value: J::Value<'_>) -> Result<()>;

    /// Adds to one of the job's own counters.
    fn count(&mut self, group: &str, name: &str, amount: i64) -> Result<()>;

    /// The same, but quicker for keys that are cut from `bytes`.
    fn beside<'a>(&'a mut self, bytes: &'a [u8]) -> impl Emit<J>;
}
