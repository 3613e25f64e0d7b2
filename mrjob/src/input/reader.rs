//! Reads the records of a map's split, a batch at a time. A split of many small files reads the next few ahead.

use std::{
    collections::VecDeque,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};

use anyhow::{Context, Result};
use howdah_formats::{Codec, FormatError, LineReader, SequenceFile, Writable};
use howdah_wire::proto::worker::Split;
use tokio::task::JoinHandle;

use super::{Batch, InputFormat, InputOptions, Record, record::Records};
use crate::{
    engine::Control,
    storage::{Location, OpenFile, Storage},
};

/// Small enough that a batch is still in the core's cache when it is used.
const BATCH_BYTES: usize = 256 << 10;
const BATCH_RECORDS_MAX: usize = 4 << 10;
/// Enough to hide the round trips for each small file.
const FILES_AHEAD: usize = 16;

/// The records of one map.
pub struct Input<'a> {
    options: &'a InputOptions,
    storage: &'a Storage,
    control: &'a Control,
    /// The part of a file that is being read, and its reader once that is open.
    split: &'a Split,
    reader: Option<Reader<'a>>,
    /// The files after it, and the first few of them as they are loaded.
    more: &'a [Split],
    loading: VecDeque<JoinHandle<Result<Box<dyn OpenFile>>>>,
    loaded: Option<JoinHandle<Result<Box<dyn OpenFile>>>>,
    records_max: u64,
    records_left: u64,
}

enum Reader<'a> {
    /// With what ends the key, if lines have one.
    Lines(Box<LineReader<'a>>, Option<u8>),
    Pairs(Box<Pairs<'a>>),
    Fixed(Fixed<'a>),
    Rows(Range<u64>),
}

impl<'a> Input<'a> {
    pub(crate) fn new(
        options: &'a InputOptions,
        storage: &'a Storage,
        control: &'a Control,
        split: &'a Split,
        records_max: u64,
    ) -> Self {
        let (more, loading, records_left) = (&split.more[..], VecDeque::new(), records_max);
        Self { options, storage, control, split, reader: None, more, loading, loaded: None, records_max, records_left }
    }

    /// Calls `take` with each record, in order.
    #[inline]
    pub fn for_each(&mut self, mut take: impl FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        while let Some(batch) = self.next_batch()? {
            batch.try_each(&mut take)?;
        }
        Ok(())
    }

    /// The next records, or `None` after the last.
    pub fn next_batch(&mut self) -> Result<Option<Batch<'_>>> {
        self.control.advance(0)?;
        if self.records_left == 0 {
            return Ok(None);
        }
        let reader = match self.reader.take() {
            Some(reader) => reader,
            None => self.open()?,
        };
        let records = match self.reader.insert(reader) {
            Reader::Lines(reader, separator) => reader.next_lines()?.map(|lines| Records::Lines(lines, *separator)),
            Reader::Pairs(reader) => reader.next_records()?,
            Reader::Fixed(reader) => reader.next_records()?,
            Reader::Rows(rows) => {
                let batch = rows.start..rows.end.min(rows.start.saturating_add(BATCH_RECORDS_MAX as u64));
                rows.start = batch.end;
                self.control.advance(batch.end - batch.start)?;
                (!batch.is_empty()).then_some(Records::Rows(batch))
            }
        };
        Ok(records.map(|records| Batch { records, split: self.split, records_left: &mut self.records_left }))
    }

    /// The classes of the keys and values, if the file is a SequenceFile.
    pub(crate) fn stored_classes(&mut self) -> Result<Option<[Writable; 2]>> {
        if self.reader.is_none() {
            self.reader = Some(self.open()?);
        }
        Ok(if let Some(Reader::Pairs(pairs)) = &self.reader { Some(pairs.file.classes) } else { None })
    }

    /// Goes on to the next small file, if the split has another.
    pub(crate) fn next_file(&mut self) -> Result<bool> {
        for split in self.more.iter().take(FILES_AHEAD).skip(self.loading.len()) {
            let (storage, file, length_bytes) = (self.storage.clone(), Location::parse(&split.path)?, split.length);
            self.loading
                .push_back(self.storage.runtime().spawn(async move { storage.load(&file, length_bytes).await }));
        }
        let Some(next) = self.more.split_off_first() else { return Ok(false) };
        (self.split, self.reader, self.loaded) = (next, None, self.loading.pop_front());
        Ok(true)
    }

    pub(crate) fn record_count(&self) -> u64 {
        self.records_max - self.records_left
    }

    /// The file and the range that are being read.
    pub(crate) fn describe(&self) -> String {
        super::describe_first(self.split)
    }

    fn open(&mut self) -> Result<Reader<'a>> {
        let range = self.split.start..self.split.start + self.split.length;
        if self.split.path.is_empty() {
            return Ok(Reader::Rows(range));
        }
        let (location, runtime) = (Location::parse(&self.split.path)?, self.storage.runtime());
        let file = match self.loaded.take() {
            Some(loaded) => runtime.block_on(loaded)??,
            None => runtime.block_on(self.storage.open(&location, range.end))?,
        };
        let (mut file, codec) = (Watched { file, control: self.control }, Codec::of_name(location.name()));
        Ok(match self.options.format(self.split.input()) {
            format if format.is_sequence_file() => {
                let print = if format == InputFormat::SequenceFile { Writable::content } else { Writable::print };
                let (offset, file) = (range.start, SequenceFile::open_split(file, range)?);
                Reader::Pairs(Pairs { file, print, offset, bytes: Vec::new(), lengths: Vec::new() }.into())
            }
            InputFormat::FixedLength(record_bytes) => {
                // A split owns the records that start in it.
                let [start, end] = [range.start, range.end].map(|edge| edge.next_multiple_of(record_bytes as u64));
                file.seek(SeekFrom::Start(start))?;
                let source: Box<dyn Read + Send> = match codec {
                    Some(codec) => Box::new(codec.decompress(file)?),
                    None => Box::new(file.take(end - start)),
                };
                Reader::Fixed(Fixed { source, record_bytes, offset: start, bytes: Vec::new() })
            }
            format => {
                file.seek(SeekFrom::Start(range.start))?;
                let reader = LineReader::open(file, codec, range, self.options.line_rules(format))?;
                Reader::Lines(reader.into(), (format == InputFormat::KeyValue).then_some(self.options.key_separator))
            }
        })
    }
}

impl Batch<'_> {
    /// Calls `take` with each record. An error names the record that it came from.
    #[inline(always)]
    pub(crate) fn try_each(self, mut take: impl FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        for record in self {
            let offset = record.offset();
            take(record).with_context(|| format!("the record at offset {offset}"))?;
        }
        Ok(())
    }
}

/// Reports how much of a file has been read.
struct Watched<'a> {
    file: Box<dyn OpenFile>,
    control: &'a Control,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.control.advance(count as u64).map(|()| count)
    }
}

impl Seek for Watched<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

struct Pairs<'a> {
    file: SequenceFile<Watched<'a>>,
    print: fn(Writable, &[u8], &mut Vec<u8>) -> Option<()>,
    offset: u64,
    bytes: Vec<u8>,
    lengths: Vec<[usize; 2]>,
}

impl Pairs<'_> {
    fn next_records(&mut self) -> Result<Option<Records<'_>>> {
        self.offset += self.lengths.len() as u64;
        self.bytes.clear();
        self.lengths.clear();
        let [key_class, value_class] = self.file.classes;
        while self.bytes.len() < BATCH_BYTES
            && self.lengths.len() < BATCH_RECORDS_MAX
            && let Some((key, value)) = self.file.next_record()?
        {
            let mut append = |class, field| {
                let start = self.bytes.len();
                (self.print)(class, field, &mut self.bytes)
                    .map(|()| self.bytes.len() - start)
                    .ok_or(FormatError::WRONG_CLASS)
            };
            self.lengths.push([append(key_class, key)?, append(value_class, value)?]);
        }
        Ok((!self.lengths.is_empty()).then(|| Records::Pairs(self.offset, &self.bytes, self.lengths.iter())))
    }
}

struct Fixed<'a> {
    source: Box<dyn Read + Send + 'a>,
    record_bytes: usize,
    offset: u64,
    /// Never shrinks, so that it is zeroed only once.
    bytes: Vec<u8>,
}

impl Fixed<'_> {
    fn next_records(&mut self) -> Result<Option<Records<'_>>> {
        let (record_bytes, mut filled) = (self.record_bytes, 0);
        self.bytes.resize(BATCH_BYTES.next_multiple_of(record_bytes), 0);
        while let count @ 1.. = self.source.read(&mut self.bytes[filled..])? {
            filled += count;
            if filled == self.bytes.len() {
                break;
            }
        }
        if !filled.is_multiple_of(record_bytes) {
            return Err(FormatError::PartialRecord { record_bytes }.into());
        }
        let offset = self.offset;
        self.offset += filled as u64;
        Ok((filled > 0).then(|| Records::Fixed(offset, &self.bytes[..filled], record_bytes)))
    }
}
