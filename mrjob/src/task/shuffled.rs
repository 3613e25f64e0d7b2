//! A reduce's input. With several cores, each may reduce a range of keys at a time; the output is still in order.

use std::{
    sync::mpsc::{self, Receiver, SyncSender},
    thread,
};

use anyhow::{Result, anyhow};

use super::{Output, Task, output::BUFFER_BYTES};
use crate::engine::{Records, Run, Slice, Tally};

/// The records of one partition, from every map.
pub struct Shuffled<'a> {
    task: &'a Task<'a>,
    runs: Vec<Run>,
    tally: &'a Tally,
}

/// What a thread sends to the one that writes.
enum Message {
    Bytes(Vec<u8>),
    /// With the number of records written.
    SliceEnd(Result<u64>),
}

impl<'a> Shuffled<'a> {
    pub(super) fn new(task: &'a Task<'a>, runs: Vec<Run>, tally: &'a Tally) -> Self {
        Self { task, runs, tally }
    }

    /// All the records, in order.
    pub fn records(self) -> Result<Records<'a>> {
        Ok(Records::new(self.task.means, Slice::whole(self.runs), self.tally)?)
    }

    /// Calls `reduce` for ranges of keys, on all the task's cores, and joins what it writes in the order of the keys.
    pub(crate) fn in_parallel(
        self,
        out: &mut Output<'_>,
        reduce: impl Fn(Records<'_>, &mut Output<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        let Self { task, runs, tally } = self;
        let mut slices =
            if task.cores > 1 { Slice::cut(runs, task.means.memory_bytes / 4) } else { vec![Slice::whole(runs)] };
        if slices.len() == 1 {
            return reduce(Records::new(task.means, slices.remove(0), tally)?, out);
        }
        let layout = out.layout();
        let reduce_slice = |slice, sender: &SyncSender<Message>| {
            let mut send = |buffer| sender.send(Message::Bytes(buffer)).map_err(|_| anyhow!("the output has failed"));
            let mut out = Output::new(task, layout, &mut send);
            reduce(Records::new(task.means, slice, tally)?, &mut out)?;
            let (record_count, rest) = out.finish();
            send(rest).map(|()| record_count)
        };

        // The slices are dealt to the threads in turn. Each may run ahead of the writing by half its memory.
        let (slice_count, thread_count) = (slices.len(), task.cores.min(slices.len()));
        let mut hands: Vec<Vec<Slice>> = (0..thread_count).map(|_| Vec::new()).collect();
        slices.into_iter().enumerate().for_each(|(index, slice)| hands[index % thread_count].push(slice));
        thread::scope(|scope| {
            // Dropping these on an error is what stops the threads.
            let mut receivers = Vec::new();
            for hand in hands {
                let (sender, receiver) = mpsc::sync_channel(task.means.memory_bytes / 2 / BUFFER_BYTES);
                receivers.push(receiver);
                thread::Builder::new().name("reduce".into()).spawn_scoped(scope, move || {
                    hand.into_iter().all(|slice| sender.send(Message::SliceEnd(reduce_slice(slice, &sender))).is_ok())
                })?;
            }
            receivers.iter().cycle().take(slice_count).try_for_each(|receiver| copy_slice(receiver, out))
        })
    }
}

fn copy_slice(receiver: &Receiver<Message>, out: &mut Output<'_>) -> Result<()> {
    loop {
        match receiver.recv()? {
            Message::Bytes(bytes) => out.append(bytes, 0)?,
            Message::SliceEnd(record_count) => return out.append(Vec::new(), record_count?),
        }
    }
}
