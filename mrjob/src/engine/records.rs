//! The merged records of a partition, one by one or key by key. A group is never held in memory, so one key may have
//! any number of values.

use std::{
    io,
    sync::atomic::{AtomicU64, Ordering},
};

use anyhow::Result;

use super::{Control, Means, Slice, key::Head, merge::Merge};

/// How many records pass between reports of progress.
const REPORT_RECORDS: u32 = 1 << 10;

/// What some [`Records`] have handed out between them.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(crate) records: AtomicU64,
    pub(crate) groups: AtomicU64,
}

/// A copy of the key whose values are being read.
pub(crate) struct Group {
    head: Head,
    short_key: [u8; 16],
    long_key: Vec<u8>,
}

impl Default for Group {
    /// No record belongs to this.
    fn default() -> Self {
        Self { head: Head::NONE, short_key: [0; 16], long_key: Vec::new() }
    }
}

impl Group {
    #[inline(always)]
    pub(crate) fn key(&self) -> &[u8] {
        if self.head.is_partial() { &self.long_key } else { &self.short_key[..usize::from(self.head.0 as u8)] }
    }

    #[inline(always)]
    fn start(&mut self, merge: &Merge) {
        (self.head, self.short_key) = (merge.head(), merge.head().0.to_be_bytes());
        if self.head.is_partial() {
            merge.key().clone_into(&mut self.long_key);
        }
    }

    #[inline(always)]
    fn holds(&self, merge: &Merge) -> bool {
        merge.head() == self.head && (!self.head.is_partial() || merge.key() == self.long_key)
    }
}

/// Records in the order of their keys. Each is lent until the next is asked for.
pub struct Records<'a> {
    merge: Merge,
    control: &'a Control,
    shows_progress: bool,
    /// The first key that is left to somebody else, and its head.
    end: Option<Vec<u8>>,
    end_head: Head,
    /// Whether the merge stands on a record that has been handed out.
    is_lent: bool,
    /// How many more times [`Self::next`] hands that record out.
    repeats_left: u64,
    last_group: Group,
    steps: u32,
    record_count: u64,
    group_count: u64,
    tally: &'a Tally,
}

impl<'a> Records<'a> {
    pub(crate) fn new(means: Means<'a>, slice: Slice, tally: &'a Tally) -> io::Result<Self> {
        Ok(Self {
            merge: Merge::new(slice.runs, &slice.start, means.sorts_values)?,
            control: means.control,
            shows_progress: true,
            end_head: slice.end.as_ref().map_or(Head::END, |end| Head::of(end, end.len())),
            end: slice.end,
            is_lent: false,
            repeats_left: 0,
            last_group: Group::default(),
            steps: 0,
            record_count: 0,
            group_count: 0,
            tally,
        })
    }

    /// For a task whose progress is measured elsewhere.
    pub(super) fn without_progress(mut self) -> Self {
        self.shows_progress = false;
        self
    }

    /// The next key and value.
    #[inline]
    #[expect(clippy::should_implement_trait, reason = "an iterator cannot lend")]
    pub fn next(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        if self.repeats_left == 0 {
            let Some((.., repeats)) = self.next_repeated()? else { return Ok(None) };
            self.repeats_left = repeats;
        }
        self.repeats_left -= 1;
        Ok(Some((self.merge.key(), self.merge.value())))
    }

    /// The next key and value, and how many times they were pushed at once.
    #[inline]
    #[expect(clippy::type_complexity, reason = "a name would only hide the three parts")]
    pub fn next_repeated(&mut self) -> Result<Option<(&[u8], &[u8], u64)>> {
        let mut repeats = std::mem::take(&mut self.repeats_left);
        if repeats == 0 {
            self.take_back()?;
            if self.has_ended() {
                return Ok(None);
            }
            if !self.last_group.holds(&self.merge) {
                self.last_group.start(&self.merge);
                self.group_count += 1;
            }
            (self.is_lent, repeats) = (true, self.merge.repeats());
            self.record_count += repeats;
        }
        Ok(Some((self.merge.key(), self.merge.value(), repeats)))
    }

    /// Passes what is left of `group`, and makes it the next one. Returns that one's first value, without taking it.
    #[inline(always)]
    pub(crate) fn next_group(&mut self, group: &mut Group) -> io::Result<Option<&[u8]>> {
        while self.next_value(group)?.is_some() {}
        if self.has_ended() {
            return Ok(None);
        }
        group.start(&self.merge);
        self.group_count += 1;
        Ok(Some(self.merge.value()))
    }

    /// The next value of `group`, among records without repeats.
    #[inline(always)]
    pub(crate) fn next_value(&mut self, group: &Group) -> io::Result<Option<&[u8]>> {
        self.take_back()?;
        self.is_lent = group.holds(&self.merge);
        self.record_count += u64::from(self.is_lent);
        Ok(self.is_lent.then(|| self.merge.value()))
    }

    #[inline(always)]
    fn take_back(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_lent) {
            self.merge.advance()?;
            self.steps = self.steps.wrapping_add(1);
            if self.steps.is_multiple_of(REPORT_RECORDS) {
                self.control.advance(self.merge.take_passed_bytes() * u64::from(self.shows_progress))?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn has_ended(&self) -> bool {
        let head = self.merge.head();
        head > self.end_head || head == self.end_head && self.end.as_deref().is_none_or(|end| self.merge.key() >= end)
    }
}

impl Drop for Records<'_> {
    fn drop(&mut self) {
        self.tally.records.fetch_add(self.record_count, Ordering::Relaxed);
        self.tally.groups.fetch_add(self.group_count, Ordering::Relaxed);
    }
}
