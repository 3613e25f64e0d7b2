//! The framing that Hadoop puts around Snappy and LZ4.
//!
//! A file is a row of blocks. A block is the length of its content, then as many chunks as that takes, each a length
//! and compressed bytes. Lengths are 32 bits, big-endian. There is no checksum and no end mark, so a file that was cut
//! exactly between blocks looks whole.
//!
//! Hadoop's reader stops without a word at a cut chunk, and at an empty block. Here the first is an error, and the
//! second is passed over: a joined file has them in its middle.

use std::io::{self, BufRead, Read, Write};

use crate::{FormatError, input};

/// A chunk is held whole, compressed and not. Hadoop writes 256 kB unless its buffer size is raised.
const CHUNK_BYTES_MAX: usize = 64 << 20;
const TOO_LARGE: FormatError = FormatError::TooLarge { part: "a compressed chunk", limit_bytes: CHUNK_BYTES_MAX };
/// The most content that one byte of LZ4 can stand for.
const LZ4_RATIO_MAX: usize = 255;
/// However badly it compresses, this much fits in the 256 kB that Hadoop's reader has by default.
const WRITTEN_BLOCK_BYTES: usize = 192 << 10;

/// What differs between the two codecs.
pub(super) struct Algorithm {
    /// How a file begins in the algorithm's own framing, which shares the suffix and nothing else.
    foreign_magic: [u8; 4],
    /// The length of a chunk's content, or more.
    content_bytes_bound: fn(&[u8]) -> io::Result<usize>,
    /// Returns the length of the content, or `None` if it does not fit.
    expand: fn(&[u8], &mut [u8]) -> io::Result<Option<usize>>,
    compress: fn(&[u8]) -> io::Result<Vec<u8>>,
}

pub(super) const SNAPPY: Algorithm = Algorithm {
    foreign_magic: [0xff, 0x06, 0x00, 0x00],
    content_bytes_bound: |chunk| Ok(snap::raw::decompress_len(chunk)?),
    expand: |chunk, content| match snap::raw::Decoder::new().decompress(chunk, content) {
        Err(snap::Error::BufferTooSmall { .. }) => Ok(None),
        outcome => Ok(Some(outcome?)),
    },
    compress: |content| Ok(snap::raw::Encoder::new().compress_vec(content)?),
};

pub(super) const LZ4: Algorithm = Algorithm {
    foreign_magic: [0x04, 0x22, 0x4d, 0x18],
    content_bytes_bound: |chunk| Ok(chunk.len().saturating_mul(LZ4_RATIO_MAX)),
    expand: |chunk, content| match lz4_flex::block::decompress_into(chunk, content) {
        Err(lz4_flex::block::DecompressError::OutputTooSmall { .. }) => Ok(None),
        outcome => outcome.map(Some).map_err(io::Error::other),
    },
    compress: |content| Ok(lz4_flex::block::compress(content)),
};

/// Reads the content of a row of blocks.
pub(super) struct Chunks<R> {
    source: R,
    algorithm: Algorithm,
    /// How much of the block's content lies in chunks that are still to be read.
    block_rest_bytes: usize,
    chunk: Vec<u8>,
    /// Never shrinks, so that it is zeroed only once.
    content: Vec<u8>,
    unread: std::ops::Range<usize>,
}

impl<R: BufRead> Chunks<R> {
    pub(super) fn new(source: R, algorithm: Algorithm) -> Self {
        Self { source, algorithm, block_rest_bytes: 0, chunk: Vec::new(), content: Vec::new(), unread: 0..0 }
    }

    fn start_block(&mut self) -> io::Result<()> {
        let length = self.read_length()?;
        if length == u32::from_be_bytes(self.algorithm.foreign_magic) as usize {
            return Err(FormatError::ForeignFraming.into());
        }
        self.block_rest_bytes = length;
        Ok(())
    }

    fn expand_chunk(&mut self) -> io::Result<()> {
        let chunk_bytes = self.read_length()?;
        if chunk_bytes > CHUNK_BYTES_MAX {
            return Err(TOO_LARGE.into());
        }
        input::exactly(&mut self.source, chunk_bytes, &mut self.chunk)?.ok_or_else(cut_short)?;

        let room = (self.algorithm.content_bytes_bound)(&self.chunk)?.min(self.block_rest_bytes).min(CHUNK_BYTES_MAX);
        self.content.resize(room.max(self.content.len()), 0);
        let content_bytes = match (self.algorithm.expand)(&self.chunk, &mut self.content[..room])? {
            Some(content_bytes) => content_bytes,
            None if room == CHUNK_BYTES_MAX => return Err(TOO_LARGE.into()),
            None => return Err(io::Error::other("a chunk is longer than its block")),
        };
        self.block_rest_bytes -= content_bytes;
        self.unread = 0..content_bytes;
        Ok(())
    }

    fn read_length(&mut self) -> io::Result<usize> {
        Ok(u32::from_be_bytes(input::array(&mut self.source)?.ok_or_else(cut_short)?) as usize)
    }
}

fn cut_short() -> io::Error {
    io::Error::other("it ends inside a block")
}

impl<R: BufRead> Read for Chunks<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            if self.block_rest_bytes > 0 {
                self.expand_chunk()?;
            } else if self.source.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.start_block()?;
            }
        }
        let count = (&self.content[self.unread.clone()]).read(buffer)?;
        self.unread.start += count;
        Ok(count)
    }
}

/// Writes blocks of one chunk each.
pub(super) struct ChunkWriter<W> {
    sink: W,
    algorithm: Algorithm,
    /// Empty only until the first byte is written.
    content: Vec<u8>,
}

impl<W: Write> ChunkWriter<W> {
    pub(super) fn new(sink: W, algorithm: Algorithm) -> Self {
        Self { sink, algorithm, content: Vec::new() }
    }

    pub(super) fn write_all(&mut self, mut content: &[u8]) -> io::Result<()> {
        while !content.is_empty() {
            if self.content.len() == WRITTEN_BLOCK_BYTES {
                self.write_block()?;
            }
            let (taken, rest) = content.split_at(content.len().min(WRITTEN_BLOCK_BYTES - self.content.len()));
            self.content.extend_from_slice(taken);
            content = rest;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> io::Result<W> {
        self.write_block().map(|()| self.sink)
    }

    fn write_block(&mut self) -> io::Result<()> {
        self.sink.write_all(&(self.content.len() as u32).to_be_bytes())?;
        if !self.content.is_empty() {
            let chunk = (self.algorithm.compress)(&self.content)?;
            self.sink.write_all(&(chunk.len() as u32).to_be_bytes())?;
            self.sink.write_all(&chunk)?;
        }
        self.content.clear();
        Ok(())
    }
}
