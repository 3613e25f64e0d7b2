//! What ends a line: Hadoop's three terminators, a delimiter of the user's, or a line end outside a CSV cell's quotes.

use memchr::{memchr, memchr2, memchr3, memmem::Finder, memrchr2};
use wide::u8x16;

use super::BYTE_ORDER_MARK;

/// What spreadsheets put between cells, by locale.
const CSV_SEPARATORS: &[u8] = b",;\t";

#[derive(Debug, Clone)]
pub enum Ending {
    /// LF, CR or CRLF.
    Line,
    Delimiter(Box<Finder<'static>>),
    /// LF, CR or CRLF, unless it lies in a quoted cell.
    CsvRow,
}

impl Ending {
    /// Lines end at `bytes`. An empty delimiter is no delimiter.
    pub fn delimiter(bytes: &[u8]) -> Self {
        if bytes.is_empty() { Self::Line } else { Self::Delimiter(Finder::new(bytes).into_owned().into()) }
    }

    /// Whether a reader that starts anywhere can tell where the next line does.
    ///
    /// It cannot if the delimiter may overlap itself, as `aa` does in `aaa`. Hadoop splits such files all the same,
    /// and then loses or repeats records.
    pub fn allows_splits(&self) -> bool {
        match self {
            Self::Line => true,
            Self::Delimiter(finder) => {
                let delimiter = finder.needle();
                !(1..delimiter.len()).any(|shift| delimiter.starts_with(&delimiter[shift..]))
            }
            Self::CsvRow => false,
        }
    }

    /// How many bytes must follow a delimiter's first before it can be recognized.
    pub fn lookahead_bytes(&self) -> usize {
        match self {
            Self::Delimiter(finder) => finder.needle().len() - 1,
            Self::Line | Self::CsvRow => 0,
        }
    }

    /// Where the first terminator begins, and where the line after it does.
    pub(super) fn first(&self, bytes: &[u8]) -> Option<(usize, usize)> {
        let at = match self {
            Self::Line => memchr2(b'\n', b'\r', bytes)?,
            Self::Delimiter(finder) => return finder.find(bytes).map(|at| (at, at + finder.needle().len())),
            Self::CsvRow => csv_row_end(bytes)?,
        };
        Some(terminator_at(bytes, at))
    }

    /// The length of the whole lines that `bytes` begin with.
    pub(super) fn whole_bytes(&self, bytes: &[u8]) -> usize {
        if matches!(self, Self::Line) {
            return memrchr2(b'\n', b'\r', bytes).map_or(0, |last| last + 1);
        }
        let mut whole_bytes = 0;
        while let Some((_, next)) = self.first(&bytes[whole_bytes..]) {
            whole_bytes += next;
        }
        whole_bytes
    }
}

/// The start and the end of the LF, CR or CRLF that begins at `at`.
#[inline(always)]
fn terminator_at(bytes: &[u8], at: usize) -> (usize, usize) {
    (at, at + if bytes[at..].starts_with(b"\r\n") { 2 } else { 1 })
}

const WINDOW_BYTES: usize = 64;

/// Finds one line end after another. It looks at each 64 bytes once, which is far quicker than a search for each line.
#[derive(Default)]
pub(super) struct LineEnds {
    window_end: usize,
    /// A bit for each LF and CR of the window that has not been passed.
    bits: u64,
}

impl LineEnds {
    /// As [`Ending::first`], from `start` on. Calls must have the same bytes, and each start where the last ended.
    #[inline(always)]
    pub(super) fn next(&mut self, bytes: &[u8], start: usize) -> Option<(usize, usize)> {
        loop {
            while self.bits == 0 {
                let rest = bytes.get(self.window_end..)?;
                self.bits = rest.first_chunk().map_or_else(|| last_line_end_bits(rest), line_end_bits);
                self.window_end += WINDOW_BYTES;
            }
            let at = self.window_end - WINDOW_BYTES + self.bits.trailing_zeros() as usize;
            self.bits &= self.bits - 1;
            if at >= start {
                return Some(terminator_at(bytes, at));
            }
        }
    }
}

#[inline(always)]
fn line_end_bits(window: &[u8; WINDOW_BYTES]) -> u64 {
    let mut bits = 0;
    for (index, &lane) in window.as_chunks().0.iter().enumerate() {
        let lane = u8x16::from_array(lane);
        bits |= u64::from((lane.simd_eq(u8x16::splat(b'\n')) | lane.simd_eq(u8x16::splat(b'\r'))).to_bitmask())
            << (16 * index);
    }
    bits
}

#[cold]
fn last_line_end_bits(rest: &[u8]) -> u64 {
    let mut window = [0; WINDOW_BYTES];
    window[..rest.len()].copy_from_slice(rest);
    line_end_bits(&window)
}

/// A quote counts only at the start of a cell, so `5" disk` is plain text.
fn csv_row_end(row: &[u8]) -> Option<usize> {
    let (mut next, mut closed_at) = (0, None);
    loop {
        let at = next + memchr3(b'\n', b'\r', b'"', &row[next..])?;
        if row[at] != b'"' {
            return Some(at);
        }
        next = at + 1;
        let starts_cell = at == 0 || CSV_SEPARATORS.contains(&row[at - 1]) || row[..at] == *BYTE_ORDER_MARK;
        // A doubled quote reads as one that closes and one that opens again.
        if starts_cell || closed_at == Some(at - 1) {
            let closing = next + memchr(b'"', &row[next..])?;
            (next, closed_at) = (closing + 1, Some(closing));
        }
    }
}
