//! Reads bzip2 from the middle of a file, so that it can be split as Hadoop splits it.
//!
//! Blocks are compressed apart, and each opens with a 48-bit marker, at any bit. A split owns the blocks whose markers
//! begin in its bytes. Each block is copied into an archive of its own for the library, which checks its CRC.
//!
//! From a split's first marker on, every bit must be in its place. So a cut or a flaw fails some split, where Hadoop
//! may pass over it.

use std::{
    io::{self, Cursor, Read},
    ops::Range,
};

use bzip2::bufread::BzDecoder;

use super::Codec;
use crate::{FormatError, SOURCE_BUFFER_BYTES};

const BLOCK_MARKER: u64 = 0x3141_5926_5359;
const END_MARKER: u64 = 0x1772_4538_5090;
const MARKER_BITS: u64 = 48;
const CRC_BITS: u64 = 32;
/// `BZh`, and then the block size as a digit.
const HEADER: &[u8; 4] = b"BZh9";
/// A block holds 900,000 symbols of at most 20 bits.
const BLOCK_BITS_MAX: u64 = 20_000_000;

/// The content of a split's blocks, and of those after it.
pub(crate) struct Bzip2Blocks<'a> {
    window: Window<'a>,
    split: Range<u64>,
    next: Next,
    content: Cursor<Vec<u8>>,
    /// The split's start, plus the length of the content that has been expanded.
    content_offset: u64,
    content_end: u64,
}

/// What the file holds next. Places count bits.
#[derive(Clone, Copy)]
enum Next {
    Unknown,
    Header(u64),
    Marker(u64),
    Nothing,
}

impl<'a> Bzip2Blocks<'a> {
    /// `source` stands at the start of `split`.
    pub(crate) fn new(source: impl Read + Send + 'a, split: Range<u64>) -> Self {
        Self {
            window: Window { source: Box::new(source), bytes: Vec::new(), start: split.start },
            next: if split.start == 0 { Next::Header(0) } else { Next::Unknown },
            content: Cursor::default(),
            content_offset: split.start,
            content_end: u64::MAX,
            split,
        }
    }

    /// Where the content of the split's own blocks ends, counted on from the split's start, once a read has passed it.
    pub(crate) fn content_end(&self) -> u64 {
        self.content_end
    }

    fn step(&mut self) -> io::Result<Next> {
        Ok(match self.next {
            Next::Unknown => self.find_first_block()?,
            Next::Header(at) if self.window.bits(at, 8)?.is_none() => Next::Nothing,
            Next::Header(at) => match self.window.bits(at, 32)?.map(|header| (header as u32).to_be_bytes()) {
                Some([b'B', b'Z', b'h', b'1'..=b'9']) => Next::Marker(at + 32),
                _ => return Err(damaged("a header is missing")),
            },
            Next::Marker(at) => match self.window.bits(at, MARKER_BITS)? {
                Some(BLOCK_MARKER) => Next::Marker(self.expand_block(at)?),
                Some(END_MARKER) if self.window.bits(at + MARKER_BITS, CRC_BITS)?.is_some() => {
                    Next::Header((at + MARKER_BITS + CRC_BITS).next_multiple_of(8))
                }
                _ => return Err(damaged("it ends between blocks")),
            },
            Next::Nothing => Next::Nothing,
        })
    }

    fn find_first_block(&mut self) -> io::Result<Next> {
        // The block that follows the file's header is the first split's, however short that is.
        let mut from = 8 * self.split.start.max(HEADER.len() as u64 + 1);
        while let Some(at) = self.window.find_marker(from)?.filter(|at| at / 8 < self.split.end) {
            if self.window.bits(at, MARKER_BITS)? == Some(BLOCK_MARKER) {
                return Ok(Next::Marker(at));
            }
            from = at + 1;
            self.window.forget_before(at);
        }
        Ok(Next::Nothing)
    }

    /// Returns where the block ends.
    fn expand_block(&mut self, start: u64) -> io::Result<u64> {
        if start / 8 >= self.split.end && start / 8 > HEADER.len() as u64 {
            self.content_end = self.content_end.min(self.content_offset);
        }
        self.window.forget_before(start);
        let mut end = self.window.find_marker(start + MARKER_BITS)?.ok_or_else(|| damaged("it ends inside a block"))?;
        if let Err(error) = self.expand(start..end) {
            // Once in some terabytes, compressed data looks like a marker.
            let Some(later_end) = self.window.find_marker(end + 1)? else { return Err(error) };
            end = later_end;
            self.expand(start..end)?;
        }
        self.content_offset += self.content.get_ref().len() as u64;
        Ok(end)
    }

    fn expand(&mut self, block: Range<u64>) -> io::Result<()> {
        let (whole_bytes, odd_bits) = ((block.end - block.start) / 8, (block.end - block.start) % 8);
        let stored = &self.window.bytes[(block.start / 8 - self.window.start) as usize..];
        let shifted =
            stored.windows(2).map(|pair| (u16::from_be_bytes([pair[0], pair[1]]) << (block.start % 8) >> 8) as u8);
        let mut archive: Vec<u8> = HEADER.iter().copied().chain(shifted.take(whole_bytes as usize)).collect();

        // The CRC of an archive of one block is that block's, which follows its marker.
        let mut tail = 0_u128;
        for (at, count) in [(block.end - odd_bits, odd_bits), (block.start + MARKER_BITS, CRC_BITS)] {
            tail = tail << (MARKER_BITS + CRC_BITS) | u128::from(self.window.bits(at, count)?.unwrap_or(0));
        }
        tail = (tail | u128::from(END_MARKER) << CRC_BITS) << (128 - odd_bits - MARKER_BITS - CRC_BITS);
        archive.extend(tail.to_be_bytes());

        self.content.set_position(0);
        self.content.get_mut().clear();
        let expanded = BzDecoder::new(&archive[..]).read_to_end(self.content.get_mut());
        expanded.map(drop).map_err(|cause| FormatError::BadArchive { codec: Codec::Bzip2, cause }.into())
    }
}

impl Read for Bzip2Blocks<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.content.position() == self.content.get_ref().len() as u64 && !matches!(self.next, Next::Nothing) {
            self.next = self.step()?;
        }
        self.content.read(buffer)
    }
}

/// The part of the file that is in memory, read by the bit.
struct Window<'a> {
    source: Box<dyn Read + Send + 'a>,
    bytes: Vec<u8>,
    /// Where in the file `bytes` begin.
    start: u64,
}

impl Window<'_> {
    /// The bytes from `offset` on: at least `count`, unless the file ends first.
    fn from(&mut self, offset: u64, count: usize) -> io::Result<&[u8]> {
        let first = (offset - self.start) as usize;
        if self.bytes.len() < first + count {
            self.source.by_ref().take(SOURCE_BUFFER_BYTES as u64).read_to_end(&mut self.bytes)?;
        }
        Ok(self.bytes.get(first..).unwrap_or_default())
    }

    /// Up to 56 bits, or `None` if the file ends first.
    fn bits(&mut self, at: u64, count: u64) -> io::Result<Option<u64>> {
        let byte_count = (at % 8 + count).div_ceil(8);
        let bytes = self.from(at / 8, byte_count as usize)?.get(..byte_count as usize);
        let joined = bytes.map(|bytes| bytes.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        Ok(joined.map(|bits| bits >> (8 * byte_count - at % 8 - count) & ((1 << count) - 1)))
    }

    /// The first marker of either kind that begins at `from` or later.
    fn find_marker(&mut self, from: u64) -> io::Result<Option<u64>> {
        let (mut recent, mut end) = (0_u64, from / 8 * 8);
        while end - from / 8 * 8 <= BLOCK_BITS_MAX {
            let bytes = self.from(end / 8, 1)?;
            if bytes.is_empty() {
                return Ok(None);
            }
            for &byte in bytes {
                (recent, end) = (recent << 8 | u64::from(byte), end + 8);
                for shift in (0..8).rev() {
                    let is_marker = matches!(recent >> shift & ((1 << MARKER_BITS) - 1), BLOCK_MARKER | END_MARKER);
                    if is_marker && end >= from + MARKER_BITS + shift {
                        return Ok(Some(end - MARKER_BITS - shift));
                    }
                }
            }
        }
        Err(damaged("a block is too long"))
    }

    fn forget_before(&mut self, at: u64) {
        self.bytes.drain(..(at / 8 - self.start) as usize);
        self.start = at / 8;
    }
}

fn damaged(fault: &'static str) -> io::Error {
    FormatError::BadArchive { codec: Codec::Bzip2, cause: io::Error::other(fault) }.into()
}
