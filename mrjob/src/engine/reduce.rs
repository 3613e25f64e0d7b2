//! A reduce task: merges its runs, and gives the job each key with a stream of its values.
//!
//! A group is never held in memory, so one key may have any number of values. With several cores, each reduces a
//! range of keys at a time, and the ranges' output is written in order.

use std::{
    io::{self, Write},
    marker::PhantomData,
    sync::mpsc::{self, SyncSender},
    thread,
};

use anyhow::{Context, Result};

use super::{
    Control, Output, Run, Task,
    key::Head,
    merge::{self, Merge},
    slices::{self, Slice},
    text_output::BUFFER_BYTES,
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
        let Groups { merge, record_count } = self.groups;
        if self.lent {
            merge.advance()?;
            *record_count += 1;
            if record_count.is_multiple_of(REPORT_RECORDS) {
                self.control.advance(merge.take_passed_bytes());
                self.control.check()?;
            }
        }
        self.lent = merge.head() == self.head && (!self.head.is_partial() || merge.key() == self.key);
        Ok(self.lent)
    }
}

pub(super) fn to_text<J: Job>(job: &J, task: &Task<'_>, runs: Vec<Run>, file: &mut dyn Write) -> Result<Counters> {
    let total_bytes = runs.iter().map(Run::stored_bytes).sum();
    task.control.expect(total_bytes);
    let (runs, rewritten_records) = merge::narrow(task, runs)?;
    let mut slices = if task.cores > 1 { slices::cut(runs) } else { vec![Slice::whole(runs)] };
    let mut counters = match slices.len() {
        1 => reduce_slice(job, task, slices.remove(0), file)?,
        _ => reduce_in_parallel(job, task, slices, file)?,
    };
    counters.add(BuiltIn::ReduceShuffleBytes, total_bytes);
    counters.add(BuiltIn::SpilledRecords, rewritten_records);
    Ok(counters)
}

/// What a thread sends to the one that writes.
enum Message {
    Text(Vec<u8>),
    SliceEnd(Box<Result<Counters>>),
}

struct Pipe(SyncSender<Message>);

impl Write for Pipe {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.0.send(Message::Text(text.to_vec())).map(|()| text.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Deals the slices to threads in turn. Each may run ahead of the writing by about half the sort memory.
fn reduce_in_parallel<J: Job>(job: &J, task: &Task<'_>, slices: Vec<Slice>, file: &mut dyn Write) -> Result<Counters> {
    let slice_count = slices.len();
    let thread_count = task.cores.min(slice_count);
    let mut hands: Vec<Vec<Slice>> = (0..thread_count).map(|_| Vec::new()).collect();
    slices.into_iter().enumerate().for_each(|(index, slice)| hands[index % thread_count].push(slice));
    thread::scope(|scope| {
        // Dropping these on an error is what stops the threads.
        let mut receivers = Vec::new();
        for hand in hands {
            let (sender, receiver) = mpsc::sync_channel(task.options.sort_bytes / 2 / BUFFER_BYTES);
            receivers.push(receiver);
            let mut pipe = Pipe(sender);
            thread::Builder::new().name("reduce".into()).spawn_scoped(scope, move || {
                hand.into_iter().all(|slice| {
                    let result = reduce_slice(job, task, slice, &mut pipe);
                    pipe.0.send(Message::SliceEnd(result.into())).is_ok()
                })
            })?;
        }
        let mut counters = Counters::default();
        for receiver in receivers.iter().cycle().take(slice_count) {
            loop {
                match receiver.recv()? {
                    Message::Text(text) => file.write_all(&text)?,
                    Message::SliceEnd(result) => break counters.absorb(&(*result)?)?,
                }
            }
        }
        Ok(counters)
    })
}

fn reduce_slice<J: Job>(job: &J, task: &Task<'_>, slice: Slice, file: &mut dyn Write) -> Result<Counters> {
    let mut groups = Groups { merge: Merge::new(slice.runs, &slice.start)?, record_count: 0 };
    let end_head = slice.end.as_ref().map_or(Head::END, |end| Head::of(end, end.len()));
    let is_before_end = |merge: &Merge| {
        merge.head() < end_head || merge.head() == end_head && slice.end.as_deref().is_some_and(|end| merge.key() < end)
    };
    let mut output = Output::new(task, file);
    let mut long_key = Vec::new();
    let mut group_count = 0;
    while is_before_end(&groups.merge) {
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
    Ok(counters)
}
