//! Why the store does not do what it was asked.

use std::io;

use crate::rules::Refusal;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("this DataNode has no replica of block {0}")]
    NotFound(u64),
    #[error("block {0} belongs to another cluster than this DataNode")]
    OtherCluster(u64),
    #[error("the replica of block {0} is not a finalized plain file; read it over TCP")]
    NotPlain(u64),
    #[error("the replica of block {0} is finalized, and takes no more data")]
    Finalized(u64),
    #[error("the replica of block {0} was deleted, or taken over by a newer pipeline")]
    Superseded(u64),
    #[error("a packet starts at byte {offset_bytes}, but only {length_bytes} bytes have arrived")]
    Gap { offset_bytes: u64, length_bytes: u64 },
    #[error("this DataNode's disk is full; free some space")]
    Full,
    #[error("this DataNode has no working volume; `howdah status` says what happened to each")]
    NoVolume,
    #[error("this DataNode's disk failed: {0}")]
    Io(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if howdah_disk::is_full(&error) { Self::Full } else { Self::Io(error) }
    }
}

/// Whether an error tells of the disk or what is on it, rather than of something that is short for now.
pub(super) fn is_lasting(error: &io::Error) -> bool {
    !howdah_disk::is_full(error) && !howdah_disk::is_shortage(error)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::envelope::about;

    #[test]
    fn a_shortage_is_not_taken_for_a_failed_disk() {
        let lasts = |code| is_lasting(&about("file".as_ref())(io::Error::from_raw_os_error(code)));
        assert_eq!([libc::EIO, libc::EROFS, libc::EACCES, libc::ENOENT].map(lasts), [true; 4]);
        assert_eq!([libc::ENOSPC, libc::EDQUOT, libc::EMFILE, libc::ENOMEM].map(lasts), [false; 4]);
    }
}
