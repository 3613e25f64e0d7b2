//! Compression, chosen by a file's suffix as Hadoop chooses it.
//!
//! Archives that were joined end to end read as one. A fault is an error, never a shorter content, and no archive can
//! make a decoder hold more than a fixed amount of memory.

mod chunks;
#[cfg(test)]
pub(crate) mod tests;

use std::{
    fmt,
    io::{self, BufRead, BufReader, Read},
};

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

use self::chunks::Chunks;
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

impl Codec {
    /// The codec that the suffix of `file_name` stands for, in either case.
    pub fn of_name(file_name: &str) -> Option<Self> {
        Some(match file_name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "gz" => Self::Gzip,
            "bz2" => Self::Bzip2,
            "deflate" => Self::Deflate,
            "snappy" => Self::Snappy,
            "lz4" => Self::Lz4,
            "zst" => Self::Zstandard,
            _ => return None,
        })
    }

    /// The codec that one of Hadoop's Java classes implements.
    pub(crate) fn of_class(class: &str) -> Option<Self> {
        Some(match class.strip_prefix("org.apache.hadoop.io.compress.")? {
            "GzipCodec" => Self::Gzip,
            "BZip2Codec" => Self::Bzip2,
            "DefaultCodec" | "DeflateCodec" => Self::Deflate,
            "SnappyCodec" => Self::Snappy,
            "Lz4Codec" => Self::Lz4,
            "ZStandardCodec" => Self::Zstandard,
            _ => return None,
        })
    }

    /// Reads the content of `source`, through every joined archive. A fault in it is a [`FormatError`], and the
    /// source's own errors pass unchanged.
    pub fn decompress<'a>(self, source: impl Read + 'a) -> io::Result<impl Read + 'a> {
        self.decompress_buffered(BufReader::with_capacity(SOURCE_BUFFER_BYTES, Source(source)))
    }

    /// The same, for a source that cannot fail or whose errors [`Source`] has marked.
    pub(crate) fn decompress_buffered<'a>(self, source: impl BufRead + 'a) -> io::Result<impl Read + 'a> {
        let decoder: Box<dyn Read + 'a> = match self {
            Self::Gzip => Box::new(MultiGzDecoder::new(source)),
            Self::Bzip2 => Box::new(MultiBzDecoder::new(source)),
            Self::Deflate => Box::new(MultiZlibDecoder(Some(ZlibDecoder::new(source)))),
            Self::Snappy => Box::new(Chunks::new(source, chunks::SNAPPY)),
            Self::Lz4 => Box::new(Chunks::new(source, chunks::LZ4)),
            Self::Zstandard => {
                let mut decoder = zstd::Decoder::with_buffer(source)?;
                decoder.window_log_max(ZSTANDARD_WINDOW_BYTES_MAX.ilog2())?;
                Box::new(decoder)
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

/// Lays each error of a decoder at the door of the source or of the content.
struct Content<'a> {
    codec: Codec,
    decoder: Box<dyn Read + 'a>,
}

impl Read for Content<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.decoder.read(buffer).map_err(|error| match error.downcast() {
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
