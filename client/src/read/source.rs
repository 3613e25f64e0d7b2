//! Any range of one replica, from a supplier that deals only in whole verified chunks.
//!
//! Whole chunks go straight into the caller's buffer. Ragged edges pass through a small buffer, the carry.

use std::ops::Range;

use howdah_wire::checksum::Checksum;

use super::Failure;
use super::local::LocalChunks;
use super::remote::RemoteChunks;

/// A small read at an odd offset fits whole. A large one has copied only this much before it is aligned.
const CARRY_BYTES_MAX: usize = 64 << 10;
/// Reading through a gap of this size costs about as much as a new connection.
const SKIP_BYTES_MAX: u64 = 256 << 10;

pub(super) enum Chunks {
    Local(LocalChunks),
    Remote(Box<RemoteChunks>),
}

impl Chunks {
    fn checksum(&self) -> Checksum {
        match self {
            Chunks::Local(local) => local.checksum,
            Chunks::Remote(remote) => remote.checksum,
        }
    }

    /// Where the next read on the way to `offset_bytes` starts.
    fn start_towards(&self, offset_bytes: u64) -> u64 {
        match self {
            Chunks::Local(local) => local.checksum.chunk_start(offset_bytes),
            Chunks::Remote(remote) => remote.offset_bytes,
        }
    }

    async fn read(&mut self, start_bytes: u64, buffer: &mut [u8]) -> Result<usize, Failure> {
        match self {
            Chunks::Local(local) => local.read(start_bytes, buffer).await,
            Chunks::Remote(remote) => remote.read(buffer).await,
        }
    }
}

/// Offsets here count from the start of the block. After a failed or cancelled read, a source must be dropped.
pub(super) struct Source {
    /// Absent if the carry holds the whole block.
    chunks: Option<Chunks>,
    carry: Vec<u8>,
    /// What the start of `carry` holds.
    carried: Range<u64>,
}

impl Source {
    pub(super) fn new(chunks: Chunks) -> Source {
        Source { chunks: Some(chunks), carry: Vec::new(), carried: 0..0 }
    }

    /// A block that is verified and in memory.
    pub(super) fn whole(data: Vec<u8>) -> Source {
        Source { chunks: None, carried: 0..data.len() as u64, carry: data }
    }

    pub(super) fn is_local(&self) -> bool {
        matches!(self.chunks, Some(Chunks::Local(_)))
    }

    /// Whether this source is a good way to the byte at `offset_bytes`.
    pub(super) fn reaches(&self, offset_bytes: u64) -> bool {
        let Some(Chunks::Remote(remote)) = &self.chunks else { return true };
        let ahead = remote.offset_bytes..remote.end_bytes.min(remote.offset_bytes + SKIP_BYTES_MAX);
        self.carried.contains(&offset_bytes) || ahead.contains(&offset_bytes)
    }

    /// Reads at least one byte, from an offset that the source [reaches](Self::reaches), into a buffer with room.
    pub(super) async fn read(&mut self, offset_bytes: u64, buffer: &mut [u8]) -> Result<usize, Failure> {
        while !self.carried.contains(&offset_bytes) {
            let chunks = self.chunks.as_mut().expect("a whole block is carried");
            let (chunk_bytes, start_bytes) = (chunks.checksum().chunk_bytes(), chunks.start_towards(offset_bytes));
            if start_bytes == offset_bytes && buffer.len() >= chunk_bytes {
                let whole_bytes = buffer.len() - buffer.len() % chunk_bytes;
                return chunks.read(start_bytes, &mut buffer[..whole_bytes]).await;
            }
            let wanted_bytes = (offset_bytes - start_bytes) as usize + buffer.len();
            self.carry.resize(wanted_bytes.min(CARRY_BYTES_MAX).next_multiple_of(chunk_bytes), 0);
            let read_bytes = chunks.read(start_bytes, &mut self.carry).await?;
            self.carried = start_bytes..start_bytes + read_bytes as u64;
            if read_bytes % chunk_bytes != 0 && self.carried.end <= offset_bytes {
                // Only a replica's last chunk is short, so this one ends before its block does.
                return Err(Failure::Damaged);
            }
        }
        let carried = &self.carry[(offset_bytes - self.carried.start) as usize..];
        let length_bytes = buffer.len().min((self.carried.end - offset_bytes) as usize);
        buffer[..length_bytes].copy_from_slice(&carried[..length_bytes]);
        Ok(length_bytes)
    }
}

#[cfg(test)]
mod tests {
    use howdah_wire::proto::hdfs::ChecksumType;

    use super::*;
    use crate::read::DiskWait;

    /// Reads on from `offset` in buffers of random sizes. Returns what came, which is all up to the first failure.
    async fn read_on(source: &mut Source, offset: usize, end: usize, random: &mut fastrand::Rng) -> Vec<u8> {
        let mut bytes = Vec::new();
        while offset + bytes.len() < end {
            let size_max = (end - offset - bytes.len()).min(1 << random.u32(8..20));
            let mut buffer = vec![0; random.usize(1..=size_max)];
            let outcome = source.read((offset + bytes.len()) as u64, &mut buffer).await;
            let read_bytes = *outcome.as_ref().unwrap_or(&0);
            assert!(buffer[read_bytes..].iter().all(|&byte| byte == 0), "unverified bytes were left in the buffer");
            bytes.extend(&buffer[..read_bytes]);
            if outcome.is_err() {
                break;
            }
        }
        bytes
    }

    #[tokio::test]
    async fn a_reader_gets_every_byte_before_the_damaged_chunk_and_none_from_it() {
        for seed in 0..90 {
            let mut random = fastrand::Rng::with_seed(seed);
            let checksum =
                Checksum::new(ChecksumType::Crc32c, random.choice([512, 512, 100, 70_000]).unwrap()).unwrap();
            let mut written = vec![0; random.usize(1..600_000)];
            random.fill(&mut written);
            let (mut stored, spot) = (written.clone(), random.usize(..written.len()));
            let mut good_bytes = checksum.chunk_start(spot as u64) as usize;
            match seed % 3 {
                0 => good_bytes = written.len(),
                1 => stored[spot] ^= 1,
                _ => stored.truncate(spot),
            }
            let disk_wait = random.choice([DiskWait::InPlace, DiskWait::Elsewhere]).unwrap();
            let mut source = Source::new(Chunks::Local(LocalChunks::for_test(checksum, &written, &stored, disk_wait)));

            let offset = random.usize(..=good_bytes);
            let bytes = read_on(&mut source, offset, written.len(), &mut random).await;
            assert!(bytes == written[offset..good_bytes], "seed {seed}");
        }
    }
}
