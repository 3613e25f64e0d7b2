//! What a job is made of: map, combine, partition and reduce.

use std::convert::Infallible;

use crate::{Line, Output, Result, Value, Values};

/// A MapReduce job over lines of text.
///
/// An error fails the attempt, and reaches the submitter if the retries fail too. Do not panic: that stops the worker.
///
/// ```
/// use howdah_mrjob::{Emit, Job, Line, Output, Result, Values};
///
/// /// The longest line for each first word.
/// struct Longest;
///
/// impl Job for Longest {
///     type Value<'a> = &'a [u8];
///
///     fn map(&self, line: Line<'_>, out: &mut impl Emit<Self>) -> Result<()> {
///         match howdah_mrjob::words(line.bytes()).next() {
///             Some(word) => out.emit(word, line.bytes()),
///             None => out.count("Lines", "Blank", 1),
///         }
///     }
///
///     fn reduce(&self, word: &[u8], lines: &mut Values<'_, Self>, out: &mut Output<'_>) -> Result<()> {
///         let mut longest = Vec::new();
///         while let Some(line) = lines.read()? {
///             if line.len() > longest.len() {
///                 line.clone_into(&mut longest);
///             }
///         }
///         out.write(word, &longest[..])
///     }
/// }
/// ```
pub trait Job: Send + Sync + Sized + 'static {
    /// What the map emits with each key.
    type Value<'a>: Value<'a>;

    fn map(&self, line: Line<'_>, out: &mut impl Emit<Self>) -> Result<()>;

    /// What folds the values of a key before they leave the map. By default nothing does.
    fn combiner(&self) -> Option<impl Combiner<Self>> {
        None::<Infallible>
    }

    /// The reduce, below `reduces`, that gets `key`.
    fn partition(&self, key: &[u8], reduces: u32) -> u32 {
        hash_partition(key, reduces)
    }

    /// Called once for each key of a partition, with its values in no promised order.
    ///
    /// The output is in the order of the keys' unsigned bytes, though several threads may be reducing keys at once.
    fn reduce(&self, key: &[u8], values: &mut Values<'_, Self>, out: &mut Output<'_>) -> Result<()>;
}

/// Where a map puts its records.
pub trait Emit<J: Job> {
    fn emit(&mut self, key: &[u8], value: J::Value<'_>) -> Result<()>;

    /// Adds to one of the job's own counters.
    fn count(&mut self, group: &str, name: &str, amount: i64) -> Result<()>;
}

/// Folds the values that one map emits for one key into a total.
///
/// As on Hadoop, it never sees two maps' values together, and it also runs for a key with a single value.
pub trait Combiner<J: Job> {
    type Total: Copy + Default;

    /// Whether the job's result can depend on how a key's values are batched, as when `finish` filters.
    ///
    /// If so, a map whose output fits Hadoop's first spill is combined exactly once, as it is there, even where that
    /// takes up to four times the sort memory.
    const BATCHES_MATTER: bool = true;

    /// The total of one value.
    fn start(&self, value: J::Value<'_>) -> Self::Total;

    fn add(&self, total: &mut Self::Total, more: Self::Total);

    /// The value to pass on, or `None` to drop the key.
    fn finish<'a>(&self, key: &[u8], total: &'a Self::Total) -> Option<J::Value<'a>>;
}

/// The combiner that adds integers. It wraps on overflow, as Java does.
#[derive(Debug, Clone, Copy)]
pub struct Sum;

impl<J: for<'a> Job<Value<'a> = i64>> Combiner<J> for Sum {
    type Total = i64;
    const BATCHES_MATTER: bool = false;

    #[inline]
    fn start(&self, value: i64) -> i64 {
        value
    }

    #[inline]
    fn add(&self, total: &mut i64, more: i64) {
        *total = total.wrapping_add(more);
    }

    #[inline]
    fn finish<'a>(&self, _: &[u8], total: &'a i64) -> Option<J::Value<'a>> {
        Some(*total)
    }
}

impl<J: Job> Combiner<J> for Infallible {
    type Total = ();

    fn start(&self, _: J::Value<'_>) {}

    fn add(&self, (): &mut (), (): ()) {}

    fn finish<'a>(&self, _: &[u8], (): &'a ()) -> Option<J::Value<'a>> {
        match *self {}
    }
}

/// The partition that Hadoop's `HashPartitioner` gives a `Text` key.
#[inline]
pub fn hash_partition(key: &[u8], reduces: u32) -> u32 {
    if reduces == 1 {
        return 0;
    }
    let hash = key.iter().fold(1_i32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.cast_signed().into()));
    (hash & i32::MAX).cast_unsigned() % reduces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_hadoops_with_its_signed_bytes() {
        let hashes = [&b"a"[..], b"hello", b"\xff"].map(|key| hash_partition(key, u32::MAX));
        assert_eq!(hashes, [128, 127_791_473, 30]);
    }
}
