//! Reading files. No byte reaches the caller before its chunk has matched its checksum.
//!
//! From the top down: `reader` keeps a position and a buffer; `cursor` picks a replica, and another when that one
//! fails; `source` turns whole chunks into any range of bytes; `local` and `remote` fetch and verify the chunks.

mod cursor;
mod file;
mod local;
mod reader;
mod remote;
mod source;
mod unfinished;

use std::io;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use local::DiskWait;
pub use reader::FileReader;

use crate::error::cause_only;
use crate::idle::IdleCache;

/// Data is verified this much at a time, while it is still in the processor's cache from being copied.
const PIECE_BYTES: usize = 256 << 10;
/// With two descriptors to a replica, the caches stay well below the usual limit of 1,024.
const CACHE_ENTRIES_MAX: usize = 128;
/// The longest that a finished reader keeps a deleted replica's space in use.
const DESCRIPTOR_LIFETIME: Duration = Duration::from_secs(5);
/// How long a node's failure counts against it. It may have been restarted since.
const VERDICT_LIFETIME: Duration = Duration::from_secs(30);

/// What the readers of one client share. Nodes are known by their uuids.
pub(crate) struct ReadCaches {
    replicas: IdleCache<local::ReplicaKey, Arc<local::ReplicaHandle>>,
    /// Nodes that hand no files to this process.
    distant_nodes: IdleCache<String, ()>,
    /// Nodes that failed a read, and are tried after the others.
    suspect_nodes: IdleCache<String, ()>,
}

impl ReadCaches {
    pub(crate) fn new() -> ReadCaches {
        ReadCaches {
            replicas: IdleCache::new(CACHE_ENTRIES_MAX, DESCRIPTOR_LIFETIME),
            distant_nodes: IdleCache::new(CACHE_ENTRIES_MAX, VERDICT_LIFETIME),
            suspect_nodes: IdleCache::new(CACHE_ENTRIES_MAX, VERDICT_LIFETIME),
        }
    }
}

/// Why one replica gave no bytes.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("checksum error")]
    Damaged,
    /// The node works, but not for this replica, which it may no longer have.
    #[error("{0}")]
    Refused(String),
    #[error("{}", cause_only(.0))]
    Unavailable(#[from] io::Error),
}

/// Settles a read of which only the first `good_bytes` are verified. The rest is wiped, since it lies in the caller's
/// buffer. The good part is delivered, so a block can be pieced together from replicas with damage in different places.
fn keep_good_part(data: &mut [u8], good_bytes: usize, failure: Failure) -> Result<usize, Failure> {
    data[good_bytes..].fill(0);
    if good_bytes == 0 { Err(failure) } else { Ok(good_bytes) }
}
