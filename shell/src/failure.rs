//! What can go wrong, sorted by what the shell does next, and Hadoop's words for it.

use std::fmt::Display;
use std::io;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

pub(crate) const NOT_FOUND: &str = "No such file or directory";
pub(crate) const EXISTS: &str = "File exists";
pub(crate) const IS_A_DIRECTORY: &str = "Is a directory";
pub(crate) const NOT_A_DIRECTORY: &str = "Is not a directory";
/// What Hadoop says when the NameNode declines a call and gives no reason.
pub(crate) const DECLINED: &str = "Input/output error";

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Failure {
    /// One path failed. The command goes on with the others.
    #[error("{0}")]
    Path(String),
    /// Every other path would fail in the same way, so the command ends.
    #[error("{0}")]
    Fatal(String),
    /// The command line makes no sense, and nothing was done.
    #[error("{0}")]
    Usage(String),
    /// Whoever read the output has had enough. The command ends without a word.
    #[error("Broken pipe")]
    OutputClosed,
    #[error("Interrupted")]
    Interrupted { signal: u8 },
}

impl Failure {
    /// A failure in Hadoop's usual form.
    pub(crate) fn at(path: impl Display, reason: impl Display) -> Self {
        Self::Path(format!("`{path}': {reason}"))
    }
}

/// Why a call to either kind of file system failed. [`Fault::at`] adds the path as the user wrote it.
#[derive(Debug)]
pub(crate) enum Fault {
    Local(io::Error),
    Cluster(howdah_client::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Local(error)
    }
}

impl From<howdah_client::Error> for Fault {
    fn from(error: howdah_client::Error) -> Self {
        Self::Cluster(error)
    }
}

impl Fault {
    pub(crate) fn is_already_exists(&self) -> bool {
        match self {
            Self::Local(error) => error.kind() == io::ErrorKind::AlreadyExists,
            Self::Cluster(error) => matches!(error, howdah_client::Error::AlreadyExists(_)),
        }
    }

    pub(crate) fn at(self, path: impl Display) -> Failure {
        use howdah_client::Error;
        match self {
            Self::Local(error) => Failure::at(path, howdah_client::cause_only(&error)),
            Self::Cluster(Error::NotFound(_)) => Failure::at(path, NOT_FOUND),
            Self::Cluster(Error::AlreadyExists(_)) => Failure::at(path, EXISTS),
            Self::Cluster(Error::IsADirectory(_)) => Failure::at(path, IS_A_DIRECTORY),
            Self::Cluster(error) => error.into(),
        }
    }
}

impl From<howdah_client::Error> for Failure {
    fn from(error: howdah_client::Error) -> Self {
        match error {
            howdah_client::Error::NoCluster { .. } | howdah_client::Error::Rpc(_) => Self::Fatal(error.to_string()),
            _ => Self::Path(error.to_string()),
        }
    }
}

impl From<howdah_wire::path::PathError> for Failure {
    fn from(error: howdah_wire::path::PathError) -> Self {
        Self::Path(error.to_string())
    }
}

impl From<howdah_wire::settings::Error> for Failure {
    fn from(error: howdah_wire::settings::Error) -> Self {
        Self::Fatal(error.to_string())
    }
}
