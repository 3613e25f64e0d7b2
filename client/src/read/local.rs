//! Short-circuit reads: a replica on this host is read from its own files, with one copy and no DataNode in the way.

use std::fs::File;
use std::io::{self, IoSliceMut};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use howdah_wire::checksum::{Checksum, META_HEADER_BYTES};
use howdah_wire::proto::hdfs::{ChecksumType, DatanodeId, ExtendedBlock};
use howdah_wire::transfer::short_circuit::{self, PACKED_BYTES_MAX, ReplicaFiles};
use rustix::io::{ReadWriteFlags, preadv2};
use tokio::task::{coop, spawn_blocking};

use super::{Failure, PIECE_BYTES, keep_good_part};
use crate::Client;
use crate::error::within;

/// One read takes well under a millisecond from the page cache, and is worth a hop to another thread from the disk.
const READ_BYTES_MAX: usize = 2 << 20;

/// Where to wait for bytes that are not in the page cache.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum DiskWait {
    /// On the calling thread, which serves no other task.
    InPlace,
    /// On Tokio's blocking pool.
    Elsewhere,
}

/// A replica at one length and generation stamp, so that an append is never read through older files.
#[derive(PartialEq)]
pub(super) struct ReplicaKey {
    block: ExtendedBlock,
    node_uuid: String,
}

impl ReplicaKey {
    pub(super) fn new(block: &ExtendedBlock, node_uuid: &str) -> ReplicaKey {
        ReplicaKey { block: block.clone(), node_uuid: node_uuid.to_owned() }
    }
}

/// A replica's open files, shared by all its readers.
pub(super) struct ReplicaHandle {
    files: ReplicaFiles,
    checksum: Checksum,
    length_bytes: u64,
}

impl ReplicaHandle {
    /// The replica's files, if the node is on this host and hands them over.
    pub(super) async fn obtain(
        client: &Client,
        block: &ExtendedBlock,
        node: &DatanodeId,
    ) -> Option<Arc<ReplicaHandle>> {
        if !client.config().short_circuit || block.length() <= PACKED_BYTES_MAX {
            return None;
        }
        let (caches, key) = (client.read_caches(), ReplicaKey::new(block, &node.uuid));
        if let Some(handle) = caches.replicas.get(&key) {
            return Some(handle);
        }
        if caches.distant_nodes.get(&key.node_uuid).is_some() {
            return None;
        }
        let request = async {
            let files = short_circuit::request(node, block).await?;
            spawn_blocking(|| ReplicaHandle::new(files)).await?
        };
        match within(client.config().socket_timeout, request).await.map(Arc::new) {
            Ok(handle) => {
                caches.replicas.put(key, Arc::clone(&handle));
                Some(handle)
            }
            Err(error) => {
                use io::ErrorKind::{ConnectionRefused, PermissionDenied, TimedOut};
                tracing::debug!(node.uuid, %error, "no short-circuit read");
                if matches!(error.kind(), ConnectionRefused | PermissionDenied | TimedOut) {
                    caches.distant_nodes.put(key.node_uuid, ());
                }
                None
            }
        }
    }

    fn new(files: ReplicaFiles) -> io::Result<ReplicaHandle> {
        let mut header = [0; META_HEADER_BYTES];
        files.meta.read_exact_at(&mut header, 0)?;
        let length_bytes = files.data.metadata()?.len();
        Ok(ReplicaHandle { checksum: Checksum::from_meta_header(header)?, length_bytes, files })
    }
}

/// One reader's view of a local replica.
#[derive(Clone)]
pub(super) struct LocalChunks {
    handle: Arc<ReplicaHandle>,
    pub(super) checksum: Checksum,
    disk_wait: DiskWait,
    sums: Vec<u8>,
}

impl LocalChunks {
    pub(super) fn new(handle: Arc<ReplicaHandle>, verify: bool, disk_wait: DiskWait) -> LocalChunks {
        let checksum = if verify { handle.checksum } else { handle.checksum.with_kind(ChecksumType::None) };
        LocalChunks { handle, checksum, disk_wait, sums: Vec::new() }
    }

    /// Reads verified chunks, at least one, from the start of a chunk into a buffer of whole chunks.
    pub(super) async fn read(&mut self, offset_bytes: u64, buffer: &mut [u8]) -> Result<usize, Failure> {
        let rest_bytes = self.handle.length_bytes.saturating_sub(offset_bytes);
        if rest_bytes == 0 {
            return Err(Failure::Damaged);
        }
        let limit_bytes = rest_bytes.min(READ_BYTES_MAX.next_multiple_of(self.checksum.chunk_bytes()) as u64);
        let length_bytes = buffer.len().min(limit_bytes as usize);
        let buffer = &mut buffer[..length_bytes];
        if self.disk_wait == DiskWait::InPlace {
            return self.read_with(File::read_exact_at, offset_bytes, buffer);
        }

        coop::consume_budget().await;
        match self.read_with(read_cached, offset_bytes, buffer) {
            Err(Failure::Unavailable(_)) => {}
            outcome => return outcome,
        }
        // The other thread cannot borrow the buffer, because this future may be dropped while it works.
        let (mut chunks, mut data) = (self.clone(), vec![0; length_bytes]);
        let read = move || chunks.read_with(File::read_exact_at, offset_bytes, &mut data).map(|bytes| (data, bytes));
        let (data, good_bytes) = spawn_blocking(read).await.map_err(io::Error::from)??;
        buffer[..good_bytes].copy_from_slice(&data[..good_bytes]);
        Ok(good_bytes)
    }

    fn read_with(
        &mut self,
        read_exact_at: fn(&File, &mut [u8], u64) -> io::Result<()>,
        offset_bytes: u64,
        buffer: &mut [u8],
    ) -> Result<usize, Failure> {
        let (ReplicaFiles { data, meta }, checksum) = (&self.handle.files, self.checksum);
        self.sums.resize(checksum.sums_bytes(buffer.len() as u64) as usize, 0);
        read_exact_at(meta, &mut self.sums, META_HEADER_BYTES as u64 + checksum.sums_bytes(offset_bytes))?;

        let piece_bytes = PIECE_BYTES.next_multiple_of(checksum.chunk_bytes());
        for start in (0..buffer.len()).step_by(piece_bytes) {
            let end = buffer.len().min(start + piece_bytes);
            if let Err(error) = read_exact_at(data, &mut buffer[start..end], offset_bytes + start as u64) {
                return keep_good_part(&mut buffer[..end], start, error.into());
            }
            let sums = &self.sums[checksum.sums_bytes(start as u64) as usize..];
            if let Err(mismatch) = checksum.verify(&buffer[start..end], sums) {
                return keep_good_part(&mut buffer[..end], start + mismatch.offset_bytes, Failure::Damaged);
            }
        }
        Ok(buffer.len())
    }
}

/// Fills the buffer from the page cache, or fails. It also fails on file systems that cannot promise not to wait.
fn read_cached(file: &File, buffer: &mut [u8], offset_bytes: u64) -> io::Result<()> {
    let read_bytes = preadv2(file, &mut [IoSliceMut::new(buffer)], offset_bytes, ReadWriteFlags::NOWAIT)?;
    if read_bytes == buffer.len() { Ok(()) } else { Err(io::ErrorKind::WouldBlock.into()) }
}

#[cfg(test)]
impl LocalChunks {
    /// A replica in temporary files, with the sums of `written` and the bytes of `stored`.
    pub(super) fn for_test(checksum: Checksum, written: &[u8], stored: &[u8], disk_wait: DiskWait) -> LocalChunks {
        let mut meta = checksum.meta_header().to_vec();
        checksum.append_sums(written, &mut meta);
        let [data, meta] = [stored, &meta].map(|bytes| {
            let file = tempfile::tempfile().unwrap();
            file.write_all_at(bytes, 0).unwrap();
            file
        });
        LocalChunks::new(Arc::new(ReplicaHandle::new(ReplicaFiles { data, meta }).unwrap()), true, disk_wait)
    }
}
