//! Records of input, borrowed from the buffer that they were read into.

use std::{borrow::Cow, ops::Range};

use anyhow::{Result, bail, ensure};
use howdah_formats::{FormatError, Line, Lines};
use howdah_wire::proto::worker::Split;

/// What a map is called with: a line, or whatever else the job's [`InputFormat`](crate::InputFormat) makes.
#[derive(Debug, Clone, Copy)]
pub struct Record<'a> {
    key: &'a [u8],
    value: Line<'a>,
    split: &'a Split,
}

impl<'a> Record<'a> {
    /// The record as it is stored, whatever its encoding: a line without its end, or the value of a pair.
    #[inline]
    pub fn value(&self) -> &'a [u8] {
        self.value.bytes()
    }

    /// The value as UTF-8, with U+FFFD for each fault, as Java has it. Valid text is not copied.
    #[inline]
    pub fn text(&self) -> Cow<'a, str> {
        self.value.text()
    }

    /// The key, in a format of pairs. Otherwise it is empty.
    #[inline]
    pub fn key(&self) -> &'a [u8] {
        self.key
    }

    /// The first `COUNT` cells of a row of CSV, without their quotes. It is an error if there are fewer, or if
    /// the row is not UTF-8: with its faults replaced, two names could become one.
    ///
    /// ```
    /// # fn map(row: howdah_mrjob::Record<'_>) -> howdah_mrjob::Result<()> {
    /// let [name, _, minutes] = row.cells(',')?;
    /// # Ok(()) }
    /// ```
    #[inline(always)]
    pub fn cells<const COUNT: usize>(&self, separator: char) -> Result<[Cow<'a, str>; COUNT]> {
        ensure!(separator.is_ascii(), "the separator {separator:?} is not ASCII");
        let Cow::Borrowed(row) = self.text() else { bail!(FormatError::NotUtf8) };
        Ok(howdah_formats::cells(row, separator as u8)?)
    }

    /// Where the record starts in its file, once that is decompressed. It is 0 only for a file's first record, which
    /// may be a header. In a SequenceFile it counts records from the split's start, and for
    /// [`Plan::rows`](crate::Plan::rows) it is the row's number.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.value.offset()
    }

    /// Which of the job's inputs the record comes from, counting from 0 in the order in which they were given.
    #[inline]
    pub fn input(&self) -> usize {
        self.split.input() as usize
    }

    /// The whole path of the record's file.
    pub fn path(&self) -> &'a str {
        &self.split.path
    }
}

/// Records that were read together.
pub struct Batch<'a> {
    pub(super) records: Records<'a>,
    pub(super) split: &'a Split,
    /// How many more records the input may give.
    pub(super) records_left: &'a mut u64,
}

pub(super) enum Records<'a> {
    /// With what ends the key, if lines have one.
    Lines(Lines<'a>, Option<u8>),
    /// The first record's offset, keys and values end to end, and the lengths of each pair.
    Pairs(u64, &'a [u8], std::slice::Iter<'a, [usize; 2]>),
    /// The first record's offset, the records, and the length of each.
    Fixed(u64, &'a [u8], usize),
    Rows(Range<u64>),
}

impl<'a> Batch<'a> {
    /// The bytes that the records are cut from, where that is known.
    pub(crate) fn bytes(&self) -> &'a [u8] {
        match &self.records {
            Records::Lines(lines, _) => lines.bytes(),
            Records::Pairs(_, bytes, _) | Records::Fixed(_, bytes, _) => bytes,
            Records::Rows(_) => &[],
        }
    }
}

impl<'a> Iterator for Batch<'a> {
    type Item = Record<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Record<'a>> {
        let records_left = self.records_left.checked_sub(1)?;
        let (key, value) = match &mut self.records {
            Records::Lines(lines, None) => (&[][..], lines.next()?),
            Records::Lines(lines, Some(separator)) => lines.next()?.split_once(*separator),
            Records::Pairs(offset, bytes, lengths) => {
                let [key, value] = lengths.next()?.map(|length| bytes.split_off(..length).unwrap_or_default());
                (key, Line::new(std::mem::replace(offset, *offset + 1), value))
            }
            Records::Fixed(offset, bytes, length) => {
                let record = bytes.split_off(..*length)?;
                (&[][..], Line::new(std::mem::replace(offset, *offset + record.len() as u64), record))
            }
            Records::Rows(rows) => (&[][..], Line::new(rows.next()?, &[])),
        };
        *self.records_left = records_left;
        Some(Record { key, value, split: self.split })
    }
}
