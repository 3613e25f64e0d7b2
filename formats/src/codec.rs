//! Compression, chosen by a file's suffix as Hadoop chooses it.
//!
//! Every suffix that Hadoop knows is known here, readable or not, so that compressed bytes never pass for text.

use std::{
    fmt,
    io::{self, BufReader, Read},
};

use flate2::bufread::MultiGzDecoder;

use crate::FormatError;

const COMPRESSED_BUFFER_BYTES: usize = 128 << 10;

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

    /// Says beforehand whether [`Self::decompress`] will refuse.
    pub fn check_readable(self) -> Result<(), FormatError> {
        if self == Self::Gzip { Ok(()) } else { Err(FormatError::UnsupportedCodec(self)) }
    }

    /// Reads the content of `source`, through every concatenated member. Damage is a [`FormatError::BadArchive`], and
    /// the source's own errors pass unchanged.
    pub fn decompress<R: Read>(self, source: R) -> Result<impl Read + use<R>, FormatError> {
        self.check_readable()?;
        Ok(Gzip(MultiGzDecoder::new(BufReader::with_capacity(COMPRESSED_BUFFER_BYTES, Source(source)))))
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

struct Gzip<R>(MultiGzDecoder<BufReader<Source<R>>>);

impl<R: Read> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| match error.downcast() {
            Ok(SourceError(error)) => error,
            Err(cause) => FormatError::BadArchive { codec: Codec::Gzip, cause }.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gzip(text: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        flate2::read::GzEncoder::new(text.as_bytes(), flate2::Compression::fast()).read_to_end(&mut bytes).unwrap();
        bytes
    }

    fn gunzip(source: impl Read) -> io::Result<String> {
        io::read_to_string(Codec::Gzip.decompress(source)?)
    }

    #[test]
    fn the_suffix_picks_the_codec() {
        assert_eq!(Codec::of_name("a.txt.GZ"), Some(Codec::Gzip));
        assert_eq!(Codec::of_name("表.zst"), Some(Codec::Zstandard));
        assert_eq!(["gz", "a.tgz", "a.gz.txt"].map(Codec::of_name), [None; 3]);
        assert!(Codec::Bzip2.check_readable().unwrap_err().to_string().contains("bzip2"));
    }

    #[test]
    fn joined_members_are_read_and_every_cut_inside_one_fails() {
        let first = gzip("one\n");
        let joined = [first.clone(), gzip("two\n")].concat();
        assert_eq!(gunzip(&joined[..]).unwrap(), "one\ntwo\n");
        for length in (0..joined.len()).filter(|&length| length != first.len()) {
            let error = gunzip(&joined[..length]).unwrap_err();
            assert!(matches!(FormatError::within(&error), Some(FormatError::BadArchive { .. })), "{length}: {error}");
        }
    }

    #[test]
    fn a_failing_source_is_not_blamed_on_the_content() {
        struct Failing;
        impl Read for Failing {
            fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
                Err(io::ErrorKind::UnexpectedEof.into())
            }
        }
        let error = gunzip(gzip("one\n")[..12].chain(Failing)).unwrap_err();
        assert!(FormatError::within(&error).is_none());
    }
}
