//! A reduce task: merges its runs, and gives the job each key with a stream of its values.
//!
//! A group is never held in memory, so one key may have any number of values.

use std::{io::Write, marker::PhantomData};

use anyhow::{Context, Result};

use super::{
    Control, Output, Run, Task,
    key::Head,
    merge::{self, Merge},
};
use crate::{Counters, Job, Value, counters::BuiltIn};

/// How many records pass between reports of progress.
const REPORT_RECORDS: u64 = 1 << 12;

/// The values of one key.
pub struct Values<'a, J> {
    groups: &'a mut Groups,
    control: &'a Control,
    /// The key, and its head.
    key: &'a [u8],
    head: Head,
    /// Whether the merge stands on a value that has been handed out.
    lent: bool,
    job: PhantomData<J>,
}

struct Groups {
    merge: Merge,
    record_count: u64,
    total_bytes: u64,
}

impl<J: Job> Values<'_, J> {
    /// The next value, which may borrow from the stream until the one after it is read.
    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<J::Value<'_>>> {
        if !self.step()? {
            return Ok(None);
        }
        Value::decode(self.groups.merge.value()).map(Some).context("a value does not decode as the job's type")
    }

    /// Moves to the next value, and says whether the key has one.
    #[inline(always)]
    fn step(&mut self) -> Result<bool> {
        let Groups { merge, record_count, total_bytes } = self.groups;
        if self.lent {
            merge.advance()?;
            *record_count += 1;
            if record_count.is_multiple_of(REPORT_RECORDS) {
                self.control.report(merge.passed_bytes(), *total_bytes);
                self.control.check()?;
            }
        }
        self.lent = merge.head() == self.head && (!self.head.is_partial() || merge.key() == self.key);
        Ok(self.lent)
    }
}

pub(super) fn to_text<J: Job>(job: &J, task: &Task<'_>, runs: Vec<Run>, file: &mut dyn Write) -> Result<Counters> {
    let total_bytes = runs.iter().map(Run::stored_bytes).sum();
    let (runs, rewritten_records) = merge::narrow(task, runs)?;
    let mut groups = Groups { merge: Merge::new(runs)?, record_count: 0, total_bytes };
    let mut output = Output::new(task, file);
    let mut long_key = Vec::new();
    let mut group_count = 0;
    while groups.merge.head() != Head::END {
        let head = groups.merge.head();
        let short_key = head.0.to_be_bytes();
        let key = if head.is_partial() {
            groups.merge.key().clone_into(&mut long_key);
            &long_key[..]
        } else {
            &short_key[..usize::from(head.0 as u8)]
        };
        let mut values =
            Values { groups: &mut groups, control: task.control, key, head, lent: false, job: PhantomData };
        job.reduce(key, &mut values, &mut output)?;
        while values.step()? {}
        group_count += 1;
    }
    let mut counters = output.finish(BuiltIn::ReduceOutputRecords)?;
    counters.add(BuiltIn::ReduceInputGroups, group_count);
    counters.add(BuiltIn::ReduceInputRecords, groups.record_count);
    counters.add(BuiltIn::ReduceShuffleBytes, total_bytes);
    counters.add(BuiltIn::SpilledRecords, rewritten_records);
    Ok(counters)
}
