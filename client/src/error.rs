//! Errors, sorted by what the caller does next. The NameNode's exceptions are translated here and nowhere else.

use std::io;
use std::time::Duration;

use howdah_wire::path::PathError;
use howdah_wire::{DfsPath, Exception, Kind, rpc};

/// The result of a call to the cluster.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Each displays as one line.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Nothing answers at the NameNode's address. Nothing was changed.
    #[error(
        "No cluster answers at {address} ({}): start one with `howdah up`, or name yours with HADOOP_CONF_DIR or -fs",
        cause_only(.cause)
    )]
    NoCluster {
        /// The `host:port` that was tried.
        address: String,
        /// What the operating system said.
        cause: io::Error,
    },
    /// Nothing is at this path.
    #[error("{}: No such file or directory", quoted(.0))]
    NotFound(DfsPath),
    /// Something is at this path already.
    #[error("{}: File exists", quoted(.0))]
    AlreadyExists(DfsPath),
    /// This path leads through a file.
    #[error("{}: Not a directory", quoted(.0))]
    NotADirectory(DfsPath),
    /// The call needs a file.
    #[error("{}: Is a directory", quoted(.0))]
    IsADirectory(DfsPath),
    /// The call needs an empty directory.
    #[error("{}: Directory is not empty", quoted(.0))]
    NotEmpty(DfsPath),
    /// This user may not do that. Holds the server's explanation.
    #[error("{0}")]
    Denied(String),
    /// A path, pattern, option or setting is unusable. Trying again will not help.
    #[error("{0}")]
    Invalid(String),
    /// The NameNode refused for some other reason.
    #[error(transparent)]
    Refused(Exception),
    /// No replica gave good bytes at this place in the file. Other places may still be readable.
    #[error("{}: Cannot read at byte {offset_bytes}: {cause}", quoted(.path))]
    Unreadable {
        /// The file.
        path: DfsPath,
        /// The first byte that could not be read.
        offset_bytes: u64,
        /// What went wrong with each replica.
        cause: String,
    },
    /// The file cannot be finished. Write it again from the start.
    #[error("{}: Cannot write: {cause}", quoted(.path))]
    Unwritable {
        /// The file.
        path: DfsPath,
        /// The failure that ended the attempt.
        cause: String,
    },
    /// The NameNode was lost during the call, which may or may not have taken effect.
    #[error(transparent)]
    Rpc(rpc::Error),
}

impl Error {
    /// Translates the failure of a call that concerns `path`.
    pub(crate) fn about(path: &DfsPath, error: rpc::Error) -> Error {
        let rpc::Error::Remote(exception) = &error else { return error.into() };
        let path = path.clone();
        match exception.kind {
            Kind::FileNotFound => Error::NotFound(path),
            Kind::FileAlreadyExists | Kind::AlreadyBeingCreated => Error::AlreadyExists(path),
            Kind::ParentNotDirectory => Error::NotADirectory(path),
            Kind::AccessControl if exception.message.ends_with("(is not a directory)") => Error::NotADirectory(path),
            Kind::DirectoryNotEmpty => Error::NotEmpty(path),
            Kind::Other(ref class) if class.ends_with(".UnknownCryptoProtocolVersionException") => {
                Error::encrypted(&path)
            }
            _ => error.into(),
        }
    }

    /// Without the keys, a read would give ciphertext, and a write would store what nobody can decrypt.
    pub(crate) fn encrypted(path: &DfsPath) -> Error {
        Error::Invalid(format!("{}: This client cannot use files in encryption zones; use `hadoop fs`", quoted(path)))
    }
}

impl From<rpc::Error> for Error {
    fn from(error: rpc::Error) -> Error {
        let exception = match error {
            rpc::Error::Remote(exception) => exception,
            refused if refused.is_about_secret() => return Error::Denied(refused.to_string()),
            rpc::Error::Unreachable { address, cause } => return Error::NoCluster { address, cause },
            interrupted => return Error::Rpc(interrupted),
        };
        let message = one_line(exception.message.trim_end());
        match exception.kind {
            Kind::AccessControl => Error::Denied(message),
            Kind::InvalidPath | Kind::NameTooLong | Kind::IllegalArgument | Kind::HadoopIllegalArgument => {
                Error::Invalid(message)
            }
            other => Error::Refused(other.because(message)),
        }
    }
}

impl From<PathError> for Error {
    fn from(error: PathError) -> Error {
        Error::Invalid(error.to_string())
    }
}

/// The original stays inside, for [`io::Error::downcast`].
impl From<Error> for io::Error {
    fn from(error: Error) -> io::Error {
        let kind = match &error {
            Error::NoCluster { cause, .. } => cause.kind(),
            Error::NotFound(_) => io::ErrorKind::NotFound,
            Error::AlreadyExists(_) => io::ErrorKind::AlreadyExists,
            Error::NotADirectory(_) => io::ErrorKind::NotADirectory,
            Error::IsADirectory(_) => io::ErrorKind::IsADirectory,
            Error::NotEmpty(_) => io::ErrorKind::DirectoryNotEmpty,
            Error::Denied(_) => io::ErrorKind::PermissionDenied,
            Error::Invalid(_) => io::ErrorKind::InvalidInput,
            _ => io::ErrorKind::Other,
        };
        io::Error::new(kind, error)
    }
}

/// Runs an exchange with a DataNode, and fails it as [`io::ErrorKind::TimedOut`] after `limit`.
pub(crate) async fn within<T>(limit: Duration, exchange: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let silence = |_| io::Error::new(io::ErrorKind::TimedOut, format!("no answer in {limit:?}"));
    tokio::time::timeout(limit, exchange).await.map_err(silence)?
}

/// An I/O error's message on one line, without its number.
pub fn cause_only(error: &io::Error) -> String {
    one_line(error.to_string().split(" (os error").next().unwrap_or_default())
}

/// Text whose control characters can neither break the line nor drive a terminal.
pub(crate) fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() { line.extend(character.escape_default()) } else { line.push(character) }
    }
    line
}

/// A path, quoted as Hadoop's shell quotes it.
pub(crate) fn quoted(path: &DfsPath) -> String {
    format!("`{}'", one_line(path.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translate(kind: Kind, message: &str) -> Error {
        Error::about(&DfsPath::new("/a\nb").unwrap(), kind.because(message).into())
    }

    #[test]
    fn messages_are_one_line() {
        assert_eq!(translate(Kind::FileNotFound, "").to_string(), r"`/a\nb': No such file or directory");
        let denied = translate(Kind::AccessControl, "Permission denied: inode=\"/a\nb\"");
        assert!(matches!(denied, Error::Denied(message) if message == r#"Permission denied: inode="/a\nb""#));
    }

    #[test]
    fn a_path_beneath_a_file_is_not_a_denial() {
        let error = translate(Kind::AccessControl, "/a (is not a directory)");
        assert_eq!(io::Error::from(error).kind(), io::ErrorKind::NotADirectory);
    }
}
