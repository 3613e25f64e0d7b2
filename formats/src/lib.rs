//! What is inside files: lines and words of text, compression, and Hadoop's variable-length integers.
//!
//! Nothing here knows where bytes come from, so jobs, the shell and previews all read them the same way.

mod codec;
mod lines;
mod text;
pub mod vint;

use std::io;

pub use codec::Codec;
pub use lines::{LINE_BYTES_MAX, Line, LineReader, Lines};
pub use text::{decode_text, words};

/// A fault in a file's content, which reading it again will not cure.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error("the line at byte {offset} is longer than the limit of {limit_bytes} bytes; break it into shorter lines")]
    LineTooLong { offset: u64, limit_bytes: usize },
    #[error("its name says that it is {0}, which Howdah cannot read; store it uncompressed or as gzip")]
    UnsupportedCodec(Codec),
    #[error("it is truncated or is not {codec} ({cause}); store the file again")]
    BadArchive { codec: Codec, cause: io::Error },
}

impl FormatError {
    /// The fault that `error` carries, if the content and not the source was to blame.
    pub fn within(error: &io::Error) -> Option<&Self> {
        error.get_ref()?.downcast_ref()
    }
}

impl From<FormatError> for io::Error {
    fn from(error: FormatError) -> Self {
        Self::new(io::ErrorKind::InvalidData, error)
    }
}
