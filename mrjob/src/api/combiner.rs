//! Combiners fold values in a hash table as they are emitted, so that most records are never sorted at all.

use std::convert::Infallible;

use super::Job;

/// Folds the values that one map emits for one key into a total.
///
/// As on Hadoop, it also runs for a key with a single value, and it may run more than once for a key.
pub trait Combiner<J: Job> {
    type Total: Default;

    /// Whether the job's result can depend on how a key's values are batched, as when `finish` filters.
    ///
    /// If so, each split whose output fits Hadoop's first spill is combined by itself and exactly once, as it is there,
    /// even where that takes up to four times the sort memory.
    const BATCHES_MATTER: bool = true;

    /// The total of one value.
    fn start(&self, value: J::Value<'_>) -> Self::Total;

    fn add(&self, total: &mut Self::Total, more: Self::Total);

    /// The value to pass on, or `None` to drop the key.
    fn finish<'a>(&self, key: &J::Key<'_>, total: &'a Self::Total) -> Option<J::Value<'a>>;
}

/// What can be added up: a number, or a pair of them. Integers wrap on overflow, as Java's do.
pub trait Number: Copy + Default {
    fn plus(self, other: Self) -> Self;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Number for $integer {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
        }
    )*};
}

integers!(i32, i64, u32, u64, usize, u128);

impl Number for f64 {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self + other
    }
}

impl<A: Number, B: Number> Number for (A, B) {
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        (self.0.plus(other.0), self.1.plus(other.1))
    }
}

/// The combiner that adds [`Number`]s.
#[derive(Debug, Clone, Copy)]
pub struct Sum;

/// The combiner that joins two values by a function such as `i64::max`, whose result must not depend on their order.
#[derive(Debug, Clone, Copy)]
pub struct Fold<F>(pub F);

impl<N: Number, J: for<'a> Job<Value<'a> = N>> Combiner<J> for Sum {
    type Total = N;
    const BATCHES_MATTER: bool = false;

    #[inline(always)]
    fn start(&self, value: N) -> N {
        value
    }

    #[inline(always)]
    fn add(&self, total: &mut N, more: N) {
        *total = total.plus(more);
    }

    #[inline(always)]
    fn finish<'a>(&self, _: &J::Key<'_>, total: &'a N) -> Option<J::Value<'a>> {
        Some(*total)
    }
}

impl<T: Clone + Default, F: Fn(T, T) -> T, J: for<'a> Job<Value<'a> = T>> Combiner<J> for Fold<F> {
    type Total = T;
    const BATCHES_MATTER: bool = false;

    #[inline]
    fn start(&self, value: T) -> T {
        value
    }

    #[inline]
    fn add(&self, total: &mut T, more: T) {
        *total = self.0(std::mem::take(total), more);
    }

    #[inline]
    fn finish<'a>(&self, _: &J::Key<'_>, total: &'a T) -> Option<J::Value<'a>> {
        Some(total.clone())
    }
}

/// Stands for no combiner.
impl<J: Job> Combiner<J> for Infallible {
    type Total = ();
    const BATCHES_MATTER: bool = false;

    fn start(&self, _: J::Value<'_>) {}

    fn add(&self, (): &mut (), (): ()) {}

    fn finish<'a>(&self, _: &J::Key<'_>, (): &'a ()) -> Option<J::Value<'a>> {
        match *self {}
    }
}
