//! Writes archives that Hadoop's codecs read, at the levels that they use.

use std::io::{self, Write};

use bzip2::write::BzEncoder;
use flate2::write::{GzEncoder, ZlibEncoder};

use super::{
    Codec,
    chunks::{self, ChunkWriter},
};

/// Compresses what is written to it. Only [`finish`](Self::finish) makes the archive whole.
pub struct Compressor<W: Write>(Encoder<W>);

enum Encoder<W: Write> {
    Gzip(GzEncoder<W>),
    Bzip2(BzEncoder<W>),
    Deflate(ZlibEncoder<W>),
    Chunks(ChunkWriter<W>),
    Zstandard(zstd::Encoder<'static, W>),
}

impl<W: Write> Compressor<W> {
    pub fn new(codec: Codec, sink: W) -> io::Result<Self> {
        Ok(Self(match codec {
            Codec::Gzip => Encoder::Gzip(GzEncoder::new(sink, flate2::Compression::default())),
            Codec::Bzip2 => Encoder::Bzip2(BzEncoder::new(sink, bzip2::Compression::best())),
            Codec::Deflate => Encoder::Deflate(ZlibEncoder::new(sink, flate2::Compression::default())),
            Codec::Snappy => Encoder::Chunks(ChunkWriter::new(sink, chunks::SNAPPY)),
            Codec::Lz4 => Encoder::Chunks(ChunkWriter::new(sink, chunks::LZ4)),
            Codec::Zstandard => Encoder::Zstandard(zstd::Encoder::new(sink, zstd::DEFAULT_COMPRESSION_LEVEL)?),
        }))
    }

    pub fn write_all(&mut self, content: &[u8]) -> io::Result<()> {
        match &mut self.0 {
            Encoder::Gzip(encoder) => encoder.write_all(content),
            Encoder::Bzip2(encoder) => encoder.write_all(content),
            Encoder::Deflate(encoder) => encoder.write_all(content),
            Encoder::Chunks(encoder) => encoder.write_all(content),
            Encoder::Zstandard(encoder) => encoder.write_all(content),
        }
    }

    pub fn finish(self) -> io::Result<W> {
        match self.0 {
            Encoder::Gzip(encoder) => encoder.finish(),
            Encoder::Bzip2(encoder) => encoder.finish(),
            Encoder::Deflate(encoder) => encoder.finish(),
            Encoder::Chunks(encoder) => encoder.finish(),
            Encoder::Zstandard(encoder) => encoder.finish(),
        }
    }
}
