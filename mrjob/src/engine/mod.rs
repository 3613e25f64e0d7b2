//! The sort engine: records of bytes go in, by partition, and come out in the order of their keys. It knows nothing of
//! files, of the cluster, or of what the bytes mean.
//!
//! A map's records may go through a combiner's hash table (`table`). They then go through the sort buffer (`sort`), and
//! leave as sorted runs (`run`), one for each partition and spill. Maps do not merge their spills: the reduce merges
//! all runs at once (`merge`, read through `records`), which saves a pass over the data, and may give ranges of keys
//! (`slices`) to its cores. Runs stay in memory while a budget lasts, then go to disk (`scratch`).

mod bare;
mod control;
mod key;
mod map_output;
mod merge;
mod records;
mod repeats;
mod run;
mod scratch;
mod slices;
mod sort;
mod sorter;
mod table;
#[cfg(test)]
mod tests;

pub use bare::Engine;
pub use control::{Control, Permanent, is_permanent};
pub(crate) use key::{HEAD_BYTES, Head};
pub use map_output::MapOutput;
pub(crate) use merge::narrow;
pub use records::Records;
pub(crate) use records::{Group, Tally};
pub use repeats::Repeats;
pub(crate) use run::locate_record;
pub use run::{Run, read_runs, write_record, write_runs};
pub(crate) use scratch::Share;
pub use scratch::{MEMORY_KEY, MemoryBudget, Scratch};
pub(crate) use slices::Slice;
pub use sorter::{Combined, Sorter};
pub(crate) use sorter::{RECORD_OVERHEAD_BYTES, SorterPlan};
pub(crate) use table::Table;

/// What the engine has to work with, for one task.
#[derive(Clone, Copy)]
pub(crate) struct Means<'a> {
    pub(crate) scratch: &'a Scratch,
    pub(crate) control: &'a Control,
    /// What each busy core may hold in a sort buffer, a table, or a merge and its output.
    pub(crate) memory_bytes: usize,
    /// Whether records with equal keys are in the order of their values.
    pub(crate) sorts_values: bool,
}
