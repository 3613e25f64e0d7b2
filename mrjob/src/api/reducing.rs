//! A job's reduce task: gives the job each key with a stream of its values.

use std::marker::PhantomData;

use anyhow::{Context, Result};

use super::{
    Job, Key, Value, sorts_values,
    value::{take_counted, undecodable},
};
use crate::{
    Output,
    engine::{Group, Records},
    task::Shuffled,
};

/// The keys of one reduce, in order.
pub struct Partition<'a, J> {
    /// Until the first key is asked for.
    shuffled: Option<Shuffled<'a>>,
    groups: Option<Groups<'a>>,
    job: PhantomData<J>,
}

impl<'task, J: Job> Partition<'task, J> {
    pub(super) fn new(shuffled: Shuffled<'task>) -> Self {
        Self { shuffled: Some(shuffled), groups: None, job: PhantomData }
    }

    /// The next key and its values. Values that are not read are passed over.
    pub fn next_key(&mut self) -> Result<Option<(J::Key<'_>, Values<'_, 'task, J>)>> {
        if let Some(shuffled) = self.shuffled.take() {
            self.groups = Some(Groups::new(shuffled.records()?));
        }
        self.groups.as_mut().map_or(Ok(None), Groups::next)
    }

    /// For a partition of which no key has been taken.
    pub(super) fn reduce_in_parallel(self, job: &J, out: &mut Output<'_>) -> Result<()> {
        self.shuffled.context("the partition has been read from")?.in_parallel(out, |records, out| {
            let mut groups = Groups::new(records);
            while let Some((key, mut values)) = groups.next()? {
                job.reduce(key, &mut values, out)?;
            }
            Ok(())
        })
    }
}

struct Groups<'a> {
    records: Records<'a>,
    group: Group,
    /// The encoded key of the group's first record, if that is not what it was sorted by.
    key: Vec<u8>,
}

impl<'task> Groups<'task> {
    fn new(records: Records<'task>) -> Self {
        Self { records, group: Group::default(), key: Vec::new() }
    }

    #[inline(always)]
    fn next<J: Job>(&mut self) -> Result<Option<(J::Key<'_>, Values<'_, 'task, J>)>> {
        let Some(first_value) = self.records.next_group(&mut self.group)? else { return Ok(None) };
        let key = match J::Key::SORTS_AS_ENCODED {
            true => Some(self.group.key()),
            false => unwrap::<J>(first_value).map(|(key, _)| key.clone_into(&mut self.key)).map(|()| &self.key[..]),
        };
        let key = key.and_then(Value::decode).ok_or_else(undecodable)?;
        Ok(Some((key, Values { records: &mut self.records, group: &self.group, job: PhantomData })))
    }
}

/// The encoded key, if it rides with the value, and the encoded value.
#[inline(always)]
fn unwrap<J: Job>(mut value: &[u8]) -> Option<(&[u8], &[u8])> {
    if sorts_values::<J>() {
        let (rest, order_bytes) = value.split_last_chunk()?;
        value = rest.get(u32::from_be_bytes(*order_bytes) as usize..)?;
    }
    let key = if J::Key::SORTS_AS_ENCODED { &[] } else { take_counted(&mut value)? };
    Some((key, value))
}

/// The values of one key. They are never all in memory, so there may be any number of them.
pub struct Values<'a, 'task, J> {
    records: &'a mut Records<'task>,
    group: &'a Group,
    job: PhantomData<J>,
}

impl<J: Job> Values<'_, '_, J> {
    /// The next value, which may borrow from the stream until the one after it is read.
    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<J::Value<'_>>> {
        let Some(value) = self.records.next_value(self.group)? else { return Ok(None) };
        let value = unwrap::<J>(value).and_then(|(_, value)| Value::decode(value));
        value.map(Some).ok_or_else(undecodable)
    }

    /// Adds up the values that are left.
    #[inline(always)]
    pub fn sum<N: super::Number>(&mut self) -> Result<N>
    where
        J: for<'a> Job<Value<'a> = N>,
    {
        let mut total = N::default();
        while let Some(value) = self.read()? {
            total = total.plus(value);
        }
        Ok(total)
    }
}
