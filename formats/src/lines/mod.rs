//! Lines of a split, by Hadoop's rules.
//!
//! LF, CR and CRLF each end a line, unless another [`Ending`] is chosen, and so does the end of the file. A split from
//! `start` to `end` drops the line that holds byte `start`, unless that is byte 0, and finishes the line that holds
//! byte `end`. So however a file is cut, each line belongs to exactly one split.

mod ending;
#[cfg(test)]
mod tests;

use std::{
    borrow::Cow,
    io::{self, Read},
    ops::Range,
};

pub use self::ending::Ending;
use self::ending::LineEnds;
use crate::{Codec, FormatError, codec::Bzip2Blocks, decode_text};

/// A line is held in memory whole, so a file without line ends must fail rather than exhaust it.
pub const LINE_BYTES_MAX: usize = 256 << 20;
/// Small enough that a batch is still in the core's cache when it is used.
const READ_BYTES_MAX: usize = 256 << 10;
/// Enough to finish most splits' last line without reading far into the next block.
const READ_BYTES_MIN: usize = 4 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const UTF_16_MARKS: [&[u8]; 2] = [b"\xff\xfe", b"\xfe\xff"];

/// What counts as a line.
#[derive(Debug, Clone)]
pub struct LineRules {
    pub ending: Ending,
    /// A line of this length or more, with its terminator, is passed over.
    pub skipped_from_bytes: usize,
}

impl Default for LineRules {
    fn default() -> Self {
        Self { ending: Ending::Line, skipped_from_bytes: usize::MAX }
    }
}

/// Where a reader's bytes come from.
enum Source<'a> {
    /// The split's end is known from the start.
    Plain(Box<dyn Read + Send + 'a>),
    /// The split's end comes to light as its blocks are expanded.
    Blocks(Box<Bzip2Blocks<'a>>),
}

/// Reads the lines of one split, many at a time.
pub struct LineReader<'a> {
    source: Source<'a>,
    rules: LineRules,
    buffer: Vec<u8>,
    /// The part of `buffer` that has been read and not yet handed out.
    unread: Range<usize>,
    /// Where in the file `unread` begins.
    offset: u64,
    /// The line that holds this byte is the last.
    end: u64,
    /// Whether `unread` begins in a line that is not wanted: one of the split before, or one to be skipped.
    in_unwanted_line: bool,
    source_ended: bool,
    line_bytes_max: usize,
}

impl<'a> LineReader<'a> {
    /// Reads the lines that belong to `split`. `source` must stand at its start, and go on past its end.
    ///
    /// With a codec that does not [allow splits](Codec::allows_splits), `split` must be the whole file.
    pub fn open(
        source: impl Read + Send + 'a,
        codec: Option<Codec>,
        split: Range<u64>,
        rules: LineRules,
    ) -> io::Result<Self> {
        Ok(match codec {
            None => Self::new(source, split, rules),
            Some(Codec::Bzip2) => {
                let start = split.start;
                let source = Source::Blocks(Bzip2Blocks::new(source, split).into());
                Self { source, ..Self::new(io::empty(), start..u64::MAX, rules) }
            }
            Some(codec) => Self::new(codec.decompress(source)?, 0..u64::MAX, rules),
        })
    }

    fn new(source: impl Read + Send + 'a, split: Range<u64>, rules: LineRules) -> Self {
        Self {
            source: Source::Plain(Box::new(source)),
            rules,
            buffer: Vec::new(),
            unread: 0..0,
            offset: split.start,
            end: split.end,
            in_unwanted_line: split.start > 0,
            source_ended: false,
            line_bytes_max: LINE_BYTES_MAX,
        }
    }

    /// The next lines, or `None` after the last.
    pub fn next_lines(&mut self) -> io::Result<Option<Lines<'_>>> {
        let whole_bytes = loop {
            self.skip_unwanted_line()?;
            if self.is_past_end() {
                return Ok(None);
            }
            if let Some(whole_bytes) = self.buffer_whole_lines()? {
                break whole_bytes;
            }
        };
        let LineRules { ending, skipped_from_bytes } = &self.rules;
        let mut bytes = &self.buffer[self.unread.start..][..whole_bytes];
        if let Ok(last) = usize::try_from(self.end.saturating_sub(self.offset))
            && let Some((_, next)) = bytes.get(last..).and_then(|rest| ending.first(rest))
        {
            bytes = &bytes[..last + next];
        }
        let offset = self.offset;
        self.offset += bytes.len() as u64;
        self.unread.start += bytes.len();

        if offset == 0 && UTF_16_MARKS.iter().any(|mark| bytes.starts_with(mark)) {
            return Err(FormatError::Utf16.into());
        }
        let mark_bytes = if offset == 0 && bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let (text, skipped_from_bytes) = (simdutf8::basic::from_utf8(bytes).ok(), *skipped_from_bytes);
        Ok((!bytes.is_empty()).then_some(Lines {
            bytes,
            text,
            ending,
            line_ends: LineEnds::default(),
            skipped_from_bytes,
            offset,
            next: 0,
            mark_bytes,
        }))
    }

    /// A line is the split's if the terminator before it is. A delimiter lies where its first byte does.
    fn is_past_end(&self) -> bool {
        self.offset > self.end.saturating_add(self.rules.ending.lookahead_bytes() as u64)
    }

    /// Holds none of the line, and gives up at the split's end, so a line that spans many splits is read only twice.
    fn skip_unwanted_line(&mut self) -> io::Result<()> {
        while self.in_unwanted_line && !self.is_past_end() {
            self.read_more()?;
            let settled = self.settled();
            let line_end = self.rules.ending.first(settled);
            let kept_bytes = if self.source_ended { 0 } else { self.rules.ending.lookahead_bytes() };
            let skipped = line_end.map_or(settled.len().saturating_sub(kept_bytes), |(_, next)| next);
            self.in_unwanted_line = line_end.is_none() && !self.source_ended;
            self.offset += skipped as u64;
            self.unread.start += skipped;
        }
        Ok(())
    }

    /// Reads until `unread` begins with whole lines, and returns their length: 0 at the end of the file. Returns
    /// `None` if the first line turns out to be one to skip.
    fn buffer_whole_lines(&mut self) -> io::Result<Option<usize>> {
        loop {
            let (settled, ending) = (self.settled(), &self.rules.ending);
            let first_end = ending.first(settled).map_or(settled.len(), |(at, _)| at);
            let is_whole = first_end < settled.len();
            if !is_whole && first_end.saturating_sub(BYTE_ORDER_MARK.len()) >= self.rules.skipped_from_bytes {
                self.in_unwanted_line = true;
                return Ok(None);
            }
            if first_end > self.line_bytes_max {
                return Err(FormatError::LineTooLong { offset: self.offset, limit_bytes: self.line_bytes_max }.into());
            }
            if self.source_ended {
                return Ok(Some(settled.len()));
            }
            if is_whole {
                return Ok(Some(ending.whole_bytes(settled)));
            }
            // The line is searched anew each time, so it must grow by a good share.
            let wanted_bytes = self.unread.len() + self.unread.len() / 4;
            while !self.source_ended && self.unread.len() <= wanted_bytes {
                self.read_more()?;
            }
        }
    }

    /// The unread bytes, less a last CR that an LF may yet follow.
    fn settled(&self) -> &[u8] {
        let bytes = &self.buffer[self.unread.clone()];
        bytes.strip_suffix(b"\r").filter(|_| !self.source_ended).unwrap_or(bytes)
    }

    fn read_more(&mut self) -> io::Result<()> {
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        let held = self.unread.end;
        let rest_of_split = usize::try_from(self.end.saturating_sub(self.offset)).unwrap_or(usize::MAX);
        let wanted = rest_of_split.max(held).clamp(READ_BYTES_MIN, READ_BYTES_MAX);
        if self.buffer.len() < held + wanted {
            self.buffer.resize(held + wanted, 0);
        }
        let room = &mut self.buffer[held..held + wanted];
        let outcome = match &mut self.source {
            Source::Plain(source) => source.read(room),
            Source::Blocks(blocks) => blocks.read(room).inspect(|_| self.end = blocks.content_end()),
        };
        match outcome {
            Ok(0) => self.source_ended = true,
            Ok(count) => self.unread.end += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// Consecutive lines, borrowed from a [`LineReader`].
pub struct Lines<'a> {
    bytes: &'a [u8],
    /// The same bytes, if they are valid UTF-8. Checking them together is far quicker than line by line.
    text: Option<&'a str>,
    ending: &'a Ending,
    line_ends: LineEnds,
    skipped_from_bytes: usize,
    offset: u64,
    next: usize,
    /// What to leave off the front of the next line.
    mark_bytes: usize,
}

impl<'a> Lines<'a> {
    /// The bytes that all the lines are cut from.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Line<'a>> {
        loop {
            let offset = self.offset + self.next as u64;
            let start = self.next + std::mem::take(&mut self.mark_bytes);
            let rest = &self.bytes[start..];
            let line_end = match self.ending {
                Ending::Line => self.line_ends.next(self.bytes, start).map(|(at, next)| (at - start, next - start)),
                ending => ending.first(rest),
            };
            let (length, next) = line_end.unwrap_or((rest.len(), rest.len()));
            self.next = start + next;
            if next < self.skipped_from_bytes || next == 0 {
                let text = self.text.and_then(|text| text.get(start..start + length));
                return (next > 0).then_some(Line { offset, bytes: &rest[..length], text });
            }
        }
    }
}

/// One line, without its terminator or the file's byte order mark.
#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    offset: u64,
    bytes: &'a [u8],
    text: Option<&'a str>,
}

impl<'a> Line<'a> {
    /// Takes any bytes for a line.
    #[inline]
    pub fn new(offset: u64, bytes: &'a [u8]) -> Self {
        Self { offset, bytes, text: None }
    }

    /// What stands before the first `separator`, and what follows it. Without one, the second part is empty.
    #[inline]
    pub fn split_once(self, separator: u8) -> (&'a [u8], Self) {
        let at = memchr::memchr(separator, self.bytes).unwrap_or(self.bytes.len());
        let next = (at + 1).min(self.bytes.len());
        let text = self.text.and_then(|text| text.get(next..));
        (&self.bytes[..at], Self { bytes: &self.bytes[next..], text, ..self })
    }

    /// Where the line starts in its file, once that is decompressed.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The line as it is stored, whatever its encoding.
    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The line as [`decode_text`] reads it.
    #[inline]
    pub fn text(&self) -> Cow<'a, str> {
        self.text.map_or_else(|| decode_text(self.bytes), Cow::Borrowed)
    }
}
