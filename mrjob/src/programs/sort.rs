//! `sort`: the lines of the input in the order of their bytes, as `LC_ALL=C sort` gives them.

use crate::{Emit, Job, Plan, Record, Result, Sampling, Settings, Setup};

pub(super) fn plan(arguments: &[String], _: &Settings) -> Result<Plan> {
    super::with_paths(Plan::of::<Sort>().total_order(Sampling::Spread), arguments)
}

pub(super) struct Sort;

impl Job for Sort {
    type Key<'a> = &'a [u8];
    type Value<'a> = ();

    fn new(_: &Setup<'_>) -> Result<Self> {
        Ok(Self)
    }

    #[inline]
    fn map(&self, line: Record<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        out.emit(line.value(), ())
    }
}
