//! Compression, chosen by a file's suffix as Hadoop chooses it.
//!
//! Archives that were joined end to end read as one. A fault is an error, never a shorter content, and no archive can
//! make a decoder hold more than a fixed amount of memory.

mod bzip2_blocks;
mod chunks;
mod compressor;
#[cfg(test)]
pub(crate) mod tests;

use std::{
    fmt,
    io::{self, BufRead, BufReader, Read},
};

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

pub(crate) use self::bzip2_blocks::Bzip2Blocks;
use self::chunks::Chunks;
pub use self::compressor::Compressor;
use crate::{FormatError, SOURCE_BUFFER_BYTES};

/// Zstandard's own default limit on the history that a frame may ask for. Its highest level needs exactly this.
const ZSTANDARD_WINDOW_BYTES_MAX: usize = 128 << 20;

/// One of Hadoop's compression formats.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    Bzip2,
    Deflate,
    Snappy,
    Lz4,
    Zstandard,
}

const CLASS_PACKAGE: &str = "org.apache.hadoop.io.compress.";

/// Each codec with its suffix and its Java class, in the order of [`Codec`].
const NAMES: [(Codec, &str, &str); 6] = [
    (Codec::Gzip, "gz", "GzipCodec"),
    (Codec::Bzip2, "bz2", "BZip2Codec"),
    (Codec::Deflate, "deflate", "DefaultCodec"),
    (Codec::Snappy, "snappy", "SnappyCodec"),
    (Codec::Lz4, "lz4", "Lz4Codec"),
    (Codec::Zstandard, "zst", "ZStandardCodec"),
];

impl Codec {
    /// The codec that the suffix of `file_name` stands for, in either case.
    pub fn of_name(file_name: &str) -> Option<Self> {
        let wanted = file_name.rsplit_once('.')?.1;
        NAMES.iter().find(|(_, suffix, _)| suffix.eq_ignore_ascii_case(wanted)).map(|&(codec, ..)| codec)
    }

    /// The codec that one of Hadoop's Java classes implements.
    pub fn of_class(class: &str) -> Option<Self> {
        match class.strip_prefix(CLASS_PACKAGE)? {
            "DeflateCodec" => Some(Self::Deflate),
            wanted => NAMES.iter().find(|&&(.., class)| class == wanted).map(|&(codec, ..)| codec),
        }
    }

    /// What follows the last dot in a file's name.
    pub fn suffix(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub fn class(self) -> String {
        [CLASS_PACKAGE, NAMES[self as usize].2].concat()
    }

    /// Whether lines can be read from the middle of a file.
    pub fn allows_splits(self) -> bool {
        self == Self::Bzip2
    }

    /// Reads the content of `source`, through every joined archive. A fault in it is a [`FormatError`], and the
    /// source's own errors pass unchanged.
    pub fn decompress<R: Read>(self, source: R) -> io::Result<impl Read + use<R>> {
        self.decompress_buffered(BufReader::with_capacity(SOURCE_BUFFER_BYTES, Source(source)))
    }

    /// The same, for a source that cannot fail or whose errors [`Source`] has marked.
    pub(crate) fn decompress_buffered<R: BufRead>(self, source: R) -> io::Result<impl Read + use<R>> {
        let decoder = match self {
            Self::Gzip => Decoder::Gzip(MultiGzDecoder::new(source)),
            Self::Bzip2 => Decoder::Bzip2(MultiBzDecoder::new(source)),
            Self::Deflate => Decoder::Deflate(MultiZlibDecoder(Some(ZlibDecoder::new(source)))),
            Self::Snappy => Decoder::Chunks(Chunks::new(source, chunks::SNAPPY)),
            Self::Lz4 => Decoder::Chunks(Chunks::new(source, chunks::LZ4)),
            Self::Zstandard => {
                let mut decoder = zstd::Decoder::with_buffer(source)?;
                decoder.window_log_max(ZSTANDARD_WINDOW_BYTES_MAX.ilog2())?;
                Decoder::Zstandard(decoder)
            }
        };
        Ok(Content { codec: self, decoder })
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Deflate => "deflate",
            Self::Snappy => "Snappy",
            Self::Lz4 => "LZ4",
            Self::Zstandard => "Zstandard",
        })
    }
}

/// Marks the errors of a reader, so that they can be told from those of the decoder above it.
struct Source<R>(R);

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct SourceError(io::Error);

impl<R: Read> Read for Source<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| io::Error::new(error.kind(), SourceError(error)))
    }
}

enum Decoder<R> {
    Gzip(MultiGzDecoder<R>),
    Bzip2(MultiBzDecoder<R>),
    Deflate(MultiZlibDecoder<R>),
    Chunks(Chunks<R>),
    Zstandard(zstd::Decoder<'static, R>),
}

/// Lays each error of a decoder at the door of the source or of the content.
struct Content<R> {
    codec: Codec,
    decoder: Decoder<R>,
}

impl<R: BufRead> Read for Content<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let outcome = match &mut self.decoder {
            Decoder::Gzip(decoder) => decoder.read(buffer),
            Decoder::Bzip2(decoder) => decoder.read(buffer),
            Decoder::Deflate(decoder) => decoder.read(buffer),
            Decoder::Chunks(decoder) => decoder.read(buffer),
            Decoder::Zstandard(decoder) => decoder.read(buffer),
        };
        outcome.map_err(|error| match error.downcast() {
            Ok(SourceError(error)) => error,
            Err(error) if FormatError::within(&error).is_some() => error,
            // The library gives only the text of its errors.
            Err(error) if self.codec == Codec::Zstandard && error.to_string().contains("too much memory") => {
                FormatError::TooLarge { part: "a Zstandard window", limit_bytes: ZSTANDARD_WINDOW_BYTES_MAX }.into()
            }
            Err(cause) => FormatError::BadArchive { codec: self.codec, cause }.into(),
        })
    }
}

/// Reads one zlib stream after another. It holds no decoder after the last.
struct MultiZlibDecoder<R>(Option<ZlibDecoder<R>>);

impl<R: BufRead> Read for MultiZlibDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = self.0.as_mut().filter(|_| !buffer.is_empty()) {
            let count = decoder.read(buffer)?;
            if count > 0 {
                return Ok(count);
            }
            let more_follows = !decoder.get_mut().fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| more_follows).map(|ended| ZlibDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}
