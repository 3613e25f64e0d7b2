//! A replica as a reader sees it: a fixed length of data with its sums, wherever they lie.
//!
//! A source holds its files open, so deletion and compaction do not disturb a read that has begun.

use std::{fs::File, io, os::unix::fs::FileExt, sync::Arc};

use howdah_wire::{
    checksum::{Checksum, META_HEADER_BYTES, malformed},
    transfer::short_circuit::ReplicaFiles,
};

use super::extent::Extent;

pub(crate) struct Source {
    pub(crate) checksum: Checksum,
    pub(crate) length_bytes: u64,
    data: Region,
    sums: Region,
    /// The sum of a partial last chunk, since a writer may replace the one in a plain file. Otherwise empty.
    tail_sum: Vec<u8>,
}

/// Bytes that do not change.
pub(super) enum Region {
    /// From an offset on.
    File(Arc<File>, u64),
    Memory(Vec<u8>),
}

impl Region {
    fn append_to(&self, buffer: &mut Vec<u8>, offset_bytes: u64, length_bytes: usize) -> io::Result<()> {
        match self {
            Self::File(file, start_bytes) => {
                let filled = buffer.len();
                buffer.resize(filled + length_bytes, 0);
                file.read_exact_at(&mut buffer[filled..], start_bytes + offset_bytes)
            }
            Self::Memory(bytes) => {
                buffer.extend_from_slice(&bytes[offset_bytes as usize..][..length_bytes]);
                Ok(())
            }
        }
    }
}

/// The checksum that is named by the meta header at an offset.
pub(super) fn read_meta_header(file: &File, offset_bytes: u64) -> io::Result<Checksum> {
    let mut header = [0; META_HEADER_BYTES];
    file.read_exact_at(&mut header, offset_bytes)?;
    Checksum::from_meta_header(header).and_then(|checksum| match checksum.sums_bytes(1) {
        // Every stored replica has sums, so this is damage, which would otherwise switch verification off.
        0 => Err(malformed("a meta header names no checksum")),
        _ => Ok(checksum),
    })
}

impl Source {
    pub(super) fn plain(files: ReplicaFiles, length_bytes: u64) -> io::Result<Self> {
        let mut source = Self::finalized(Arc::new(files.meta), 0, Region::File(Arc::new(files.data), 0), length_bytes)?;
        let (tail_start_bytes, mut tail_sum) = (source.checksum.chunk_start(length_bytes), Vec::new());
        source.append_sums(&mut tail_sum, tail_start_bytes, (length_bytes - tail_start_bytes) as usize)?;
        source.tail_sum = tail_sum;
        Ok(source)
    }

    pub(super) fn finalized(
        meta: Arc<File>,
        meta_start_bytes: u64,
        data: Region,
        length_bytes: u64,
    ) -> io::Result<Self> {
        let checksum = read_meta_header(&meta, meta_start_bytes)?;
        let sums = Region::File(meta, meta_start_bytes + META_HEADER_BYTES as u64);
        Ok(Self { checksum, length_bytes, data, sums, tail_sum: Vec::new() })
    }

    pub(super) fn open(extent: &Extent, data: Region, sums: Region) -> Self {
        Self { checksum: extent.checksum, length_bytes: extent.length_bytes, data, sums, tail_sum: extent.tail_sum() }
    }

    /// Appends the stored sums of a range, which starts with a chunk and ends with a chunk or the replica.
    pub(crate) fn append_sums(&self, buffer: &mut Vec<u8>, offset_bytes: u64, length_bytes: usize) -> io::Result<()> {
        let sums_bytes = self.checksum.sums_bytes(length_bytes as u64) as usize;
        self.sums.append_to(buffer, self.checksum.sums_bytes(offset_bytes), sums_bytes)?;
        if length_bytes > 0 && offset_bytes + length_bytes as u64 == self.length_bytes {
            buffer.truncate(buffer.len() - self.tail_sum.len());
            buffer.extend_from_slice(&self.tail_sum);
        }
        Ok(())
    }

    pub(crate) fn append_data(&self, buffer: &mut Vec<u8>, offset_bytes: u64, length_bytes: usize) -> io::Result<()> {
        self.data.append_to(buffer, offset_bytes, length_bytes)
    }

    /// The sums and the data of a range as for [`append_sums`](Self::append_sums), if they match.
    pub(super) fn verified(&self, offset_bytes: u64, length_bytes: usize) -> io::Result<(Vec<u8>, Vec<u8>)> {
        let (mut sums, mut data) = (Vec::new(), Vec::new());
        self.append_sums(&mut sums, offset_bytes, length_bytes)?;
        self.append_data(&mut data, offset_bytes, length_bytes)?;
        self.checksum.verify(&data, &sums).map_err(|mismatch| {
            malformed(format!("a replica is damaged at byte {}", offset_bytes + mismatch.offset_bytes as u64))
        })?;
        Ok((sums, data))
    }

    /// The extent of a prefix. Its partial chunk is verified, or the new sum over it would vouch for damage.
    pub(super) fn extent(&self, length_bytes: u64) -> io::Result<Extent> {
        let (start_bytes, mut extent) = (self.checksum.chunk_start(length_bytes), Extent::empty(self.checksum));
        if start_bytes < length_bytes {
            let chunk_bytes = (self.length_bytes - start_bytes).min(self.checksum.chunk_bytes() as u64);
            extent.tail = self.verified(start_bytes, chunk_bytes as usize)?.1;
            extent.tail.truncate((length_bytes - start_bytes) as usize);
        }
        Ok(Extent { length_bytes, ..extent })
    }

    /// Narrows the source to a prefix, which may end inside a chunk.
    pub(crate) fn prefix(self, length_bytes: u64) -> io::Result<Self> {
        if length_bytes >= self.length_bytes {
            return Ok(self);
        }
        Ok(Self::open(&self.extent(length_bytes)?, self.data, self.sums))
    }

    /// The file that holds the data, if one does, and where in it the data starts.
    pub(crate) fn data_file(&self) -> Option<(&File, u64)> {
        match &self.data {
            Region::File(file, start_bytes) => Some((file, *start_bytes)),
            Region::Memory(_) => None,
        }
    }
}
