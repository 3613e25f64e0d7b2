//! Jobs over typed keys and values, and how they become a [`Program`] over bytes.
//!
//! The engine sorts by a record's key bytes, so those are the key's [`Order`]. What that loses rides with the value:
//!
//! ```text
//! key   = the key's order, or the key itself if it sorts as it is encoded
//! value = [the value's order] [VInt length, the key] the value [u32 length of the value's order]
//! ```
//!
//! The parts in brackets are there only for jobs that need them.

mod combiner;
mod job;
mod key;
mod mapping;
mod reducing;
mod setup;
#[cfg(test)]
mod tests;
mod value;

use anyhow::Result;
pub use combiner::{Combiner, Fold, Number, Sum};
pub use job::{Emit, Job};
pub(crate) use key::partition_of;
pub use key::{Key, Order, hash_partition};
pub use reducing::{Partition, Values};
pub use setup::Setup;
pub use value::Value;

use crate::{
    Input, Output,
    task::{Destination, Program, Shuffled, Task},
};

/// The program of a [`Job`].
pub(crate) struct Typed<J>(pub(crate) J);

impl<J: Job> Program for Typed<J> {
    fn map(&self, task: &Task<'_>, input: &mut Input<'_>, to: Destination<'_, '_>) -> Result<()> {
        mapping::run(&self.0, task, input, to)
    }

    fn reduce(&self, _: &Task<'_>, input: Shuffled<'_>, out: &mut Output<'_>) -> Result<()> {
        self.0.reduce_partition(Partition::new(input), out)
    }

    fn sorts_values(&self) -> bool {
        sorts_values::<J>()
    }
}

/// An order of no size tells no two values apart.
#[inline(always)]
fn sorts_values<J: Job>() -> bool {
    fn has_size<V, O>(_: fn(V) -> O) -> bool {
        size_of::<O>() > 0
    }
    has_size(|value: &'static J::Value<'static>| J::value_order(value))
}

/// Whether the job's result can depend on which records share a map.
pub(crate) fn batches_matter<J: Job>() -> bool {
    fn of<J: Job, C: Combiner<J>>(_: fn(&'static J) -> Option<C>) -> bool {
        C::BATCHES_MATTER
    }
    of(|job: &'static J| job.combiner())
}
