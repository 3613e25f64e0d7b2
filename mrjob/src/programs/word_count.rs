//! `wordcount`, with the output of Hadoop's example of that name.

use crate::{Combiner, Emit, Job, Output, Plan, Record, Result, Settings, Setup, Sum, Values, words};

pub(super) fn plan(arguments: &[String], _: &Settings) -> Result<Plan> {
    super::with_paths(Plan::of::<WordCount>(), arguments)
}

/// Counts how often each word occurs.
#[derive(Debug, Clone, Copy)]
pub struct WordCount;

impl Job for WordCount {
    type Key<'a> = &'a [u8];
    type Value<'a> = i64;

    fn new(_: &Setup<'_>) -> Result<Self> {
        Ok(Self)
    }

    // Apart from the loop over lines, this one keeps all that it needs in registers.
    #[inline(never)]
    fn map(&self, line: Record<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        for word in words(line.text().as_bytes()) {
            out.emit(word, 1)?;
        }
        Ok(())
    }

    fn combiner(&self) -> Option<impl Combiner<Self>> {
        Some(Sum)
    }

    fn reduce(&self, word: &[u8], counts: &mut Values<'_, '_, Self>, out: &mut Output<'_>) -> Result<()> {
        out.write(word, counts.sum()?)
    }
}
