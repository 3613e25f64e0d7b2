//! Lines of a split, by Hadoop's rules.
//!
//! LF, CR and CRLF each end a line, and so does the end of the file. A split from `start` to `end` drops the line that
//! holds byte `start`, unless that is byte 0, and finishes the line that holds byte `end`. So however a file is cut,
//! each line belongs to exactly one split.

use std::{
    borrow::Cow,
    io::{self, Read},
    ops::Range,
};

use memchr::{memchr2, memrchr2};

use crate::{FormatError, decode_text};

/// A line is held in memory whole, so a file without line ends must fail rather than exhaust it.
pub const LINE_BYTES_MAX: usize = 256 << 20;
/// Small enough that a batch is still in the core's cache when it is used.
const READ_BYTES_MAX: usize = 256 << 10;
/// Enough to finish most splits' last line without reading far into the next block.
const READ_BYTES_MIN: usize = 4 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Reads the lines of one split, many at a time.
pub struct LineReader<R> {
    source: R,
    buffer: Vec<u8>,
    /// The part of `buffer` that has been read and not yet handed out.
    unread: Range<usize>,
    /// Where in the file `unread` begins.
    offset: u64,
    /// The line that holds this byte is the last.
    end: u64,
    /// Whether `unread` begins in a line of the split before.
    in_foreign_line: bool,
    source_ended: bool,
    line_bytes_max: usize,
}

impl<R: Read> LineReader<R> {
    /// Reads the lines that belong to `split`. `source` must stand at its start, and go on past its end.
    pub fn new(source: R, split: Range<u64>) -> Self {
        Self {
            source,
            buffer: Vec::new(),
            unread: 0..0,
            offset: split.start,
            end: split.end,
            in_foreign_line: split.start > 0,
            source_ended: false,
            line_bytes_max: LINE_BYTES_MAX,
        }
    }

    /// Reads every line of `source`.
    pub fn whole(source: R) -> Self {
        Self::new(source, 0..u64::MAX)
    }

    /// The next lines, or `None` after the last.
    pub fn next_lines(&mut self) -> io::Result<Option<Lines<'_>>> {
        if self.in_foreign_line {
            self.skip_foreign_line()?;
        }
        if self.offset > self.end {
            return Ok(None);
        }
        let whole_bytes = self.buffer_whole_lines()?;
        let mut bytes = &self.buffer[self.unread.start..][..whole_bytes];
        if let Ok(last) = usize::try_from(self.end - self.offset)
            && let Some((_, next)) = bytes.get(last..).and_then(first_line_end)
        {
            bytes = &bytes[..last + next];
        }
        let offset = self.offset;
        self.offset += bytes.len() as u64;
        self.unread.start += bytes.len();

        let mark_bytes = if offset == 0 && bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let text = simdutf8::basic::from_utf8(bytes).ok();
        Ok((!bytes.is_empty()).then_some(Lines { bytes, text, offset, next: 0, mark_bytes }))
    }

    /// Holds none of the line, and gives up at the split's end, so a line that spans many splits is read only twice.
    fn skip_foreign_line(&mut self) -> io::Result<()> {
        while self.in_foreign_line && self.offset <= self.end {
            self.read_more()?;
            let settled = self.settled();
            let line_end = first_line_end(settled);
            let skipped = line_end.map_or(settled.len(), |(_, next)| next);
            self.in_foreign_line = line_end.is_none() && !self.source_ended;
            self.offset += skipped as u64;
            self.unread.start += skipped;
        }
        Ok(())
    }

    /// Reads until `unread` begins with whole lines, and returns their length: 0 at the end of the file.
    fn buffer_whole_lines(&mut self) -> io::Result<usize> {
        let mut searched = 0;
        loop {
            let settled = self.settled();
            let first_end = memchr2(b'\n', b'\r', &settled[searched..]).map_or(settled.len(), |at| searched + at);
            if first_end > self.line_bytes_max {
                return Err(FormatError::LineTooLong { offset: self.offset, limit_bytes: self.line_bytes_max }.into());
            }
            if self.source_ended {
                return Ok(settled.len());
            }
            if let Some(last) = memrchr2(b'\n', b'\r', &settled[first_end..]) {
                return Ok(first_end + last + 1);
            }
            searched = settled.len();
            self.read_more()?;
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
        match self.source.read(&mut self.buffer[held..held + wanted]) {
            Ok(0) => self.source_ended = true,
            Ok(count) => self.unread.end += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// Where the first terminator begins, and where the line after it does.
#[inline]
fn first_line_end(bytes: &[u8]) -> Option<(usize, usize)> {
    let at = memchr2(b'\n', b'\r', bytes)?;
    Some((at, at + if bytes[at..].starts_with(b"\r\n") { 2 } else { 1 }))
}

/// Consecutive lines, borrowed from a [`LineReader`].
pub struct Lines<'a> {
    bytes: &'a [u8],
    /// The same bytes, if they are valid UTF-8. Checking them together is far quicker than line by line.
    text: Option<&'a str>,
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

    #[inline]
    fn next(&mut self) -> Option<Line<'a>> {
        let offset = self.offset + self.next as u64;
        let start = self.next + std::mem::take(&mut self.mark_bytes);
        let rest = &self.bytes[start..];
        let (length, next) = first_line_end(rest).unwrap_or((rest.len(), rest.len()));
        self.next = start + next;
        let text = self.text.and_then(|text| text.get(start..start + length));
        (next > 0).then_some(Line { offset, bytes: &rest[..length], text })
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
    /// Where the line starts in its file, once that is decompressed.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The line as it is stored, whatever its encoding.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The line as [`decode_text`] reads it.
    #[inline]
    pub fn text(&self) -> Cow<'a, str> {
        self.text.map_or_else(|| decode_text(self.bytes), Cow::Borrowed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives at most so many bytes to each read.
    struct Trickle<'a>(&'a [u8], usize);

    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            let count = buffer.len().min(self.1);
            self.0.read(&mut buffer[..count])
        }
    }

    fn drain(mut reader: LineReader<impl Read>) -> io::Result<Vec<(u64, Vec<u8>)>> {
        let mut all = Vec::new();
        while let Some(lines) = reader.next_lines()? {
            all.extend(lines.map(|line| (line.offset(), line.bytes().to_vec())));
        }
        Ok(all)
    }

    fn read_split(file: &[u8], split: Range<usize>, read_bytes: usize) -> Vec<(u64, Vec<u8>)> {
        let source = Trickle(&file[split.start..], read_bytes);
        drain(LineReader::new(source, split.start as u64..split.end as u64)).unwrap()
    }

    fn model(file: &[u8]) -> Vec<(u64, Vec<u8>)> {
        let mut lines = Vec::new();
        let mut line = (0, Vec::new());
        for (at, &byte) in file.iter().enumerate().skip(if file.starts_with(BYTE_ORDER_MARK) { 3 } else { 0 }) {
            match byte {
                b'\r' if file.get(at + 1) == Some(&b'\n') => {}
                b'\r' | b'\n' => lines.push(std::mem::replace(&mut line, (at as u64 + 1, Vec::new()))),
                _ => line.1.push(byte),
            }
        }
        lines.extend(Some(line).filter(|line| !line.1.is_empty()));
        lines
    }

    #[test]
    fn mixed_line_ends_at_every_split_size() {
        let file = "\u{feff}ab\r\ncd\ref\n\ngh".as_bytes();
        let expected = [(0, "ab"), (7, "cd"), (10, "ef"), (13, ""), (14, "gh")].map(|(at, text)| (at, text.into()));
        for size in 1..=file.len() {
            let splits = (0..file.len()).step_by(size).map(|start| start..file.len().min(start + size));
            assert_eq!(splits.flat_map(|split| read_split(file, split, 99)).collect::<Vec<_>>(), expected, "{size}");
        }
    }

    #[test]
    fn a_split_owns_the_lines_that_start_after_its_start_and_up_to_its_end() {
        let pieces: [&[u8]; 6] = [b"\n", b"\r", b"\r\n", b"a", b"\xffbc", BYTE_ORDER_MARK];
        for seed in 0..5_000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let file: Vec<u8> = (0..random.usize(..12)).flat_map(|_| pieces[random.usize(..6)].to_vec()).collect();
            let start = random.usize(..=file.len());
            let end = random.usize(start..=file.len());
            let mut expected = model(&file);
            expected.retain(|&(offset, _)| (start == 0 || offset > start as u64) && offset <= end as u64);
            assert_eq!(read_split(&file, start..end, random.usize(1..9)), expected, "seed {seed}");
        }
    }

    #[test]
    fn a_line_past_the_limit_fails_only_the_split_that_owns_it() {
        const LIMIT: usize = 2 * READ_BYTES_MAX;
        let read = |length: usize, start: usize| {
            let file = [b"a\n", &vec![b'x'; length][..], b"\r\nb"].concat();
            let reader = LineReader::new(&file[start..], start as u64..file.len() as u64);
            drain(LineReader { line_bytes_max: LIMIT, ..reader }).map(|lines| lines.len())
        };
        assert_eq!(read(LIMIT, 0).unwrap(), 3);
        assert_eq!(read(3 * LIMIT, 5).unwrap(), 1);
        let error = read(LIMIT + 1, 0).unwrap_err();
        assert!(matches!(FormatError::within(&error), Some(FormatError::LineTooLong { offset: 2, .. })));
    }
}
