//! What the DataNode's stored files have in common: their first line, and errors that name them.

use std::{io, path::Path};

pub(crate) use howdah_wire::envelope::Format;

/// Makes an error name the file that it is about.
pub(crate) fn about(path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// Whether a file was refused for its version. Unlike a damaged one, it must not be rebuilt.
pub(crate) fn is_too_new(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::Unsupported
}
