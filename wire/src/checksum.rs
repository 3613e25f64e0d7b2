//! Checksums as HDFS keeps them: one big-endian CRC for each chunk of a block, of which only the last may be short.
//!
//! The same bytes travel in packets and lie in a replica's meta file, so a sum is computed once, by the writer.

mod composite;

use std::io;

pub use self::composite::Composite;

use crate::proto::{hdfs::ChecksumType, transfer};

/// The size of one stored CRC.
pub const SUM_BYTES: usize = 4;
/// What precedes the sums in a meta file: a version, the type of checksum and the size of a chunk.
pub const META_HEADER_BYTES: usize = 7;
const META_VERSION: u16 = 1;
/// A chunk is held whole in memory and in one packet.
const CHUNK_BYTES_MAX: u32 = 8 << 20;

/// A type of CRC, and how many bytes each one covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Checksum {
    kind: ChecksumType,
    chunk_bytes: u32,
}

/// A chunk differs from its sum.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the chunk at byte {offset_bytes} does not match its checksum")]
pub struct Mismatch {
    /// Where the first bad chunk starts in the data that was checked.
    pub offset_bytes: usize,
}

impl Default for Checksum {
    fn default() -> Self {
        Self { kind: ChecksumType::Crc32c, chunk_bytes: 512 }
    }
}

impl Checksum {
    pub fn new(kind: ChecksumType, chunk_bytes: u32) -> io::Result<Self> {
        if !(1..=CHUNK_BYTES_MAX).contains(&chunk_bytes) {
            return Err(malformed(format!("a checksum covers 1 to {CHUNK_BYTES_MAX} bytes, not {chunk_bytes}")));
        }
        Ok(Self { kind, chunk_bytes })
    }

    fn from_code(code: i32, chunk_bytes: u32) -> io::Result<Self> {
        let kind = ChecksumType::try_from(code).map_err(|_| malformed(format!("unknown checksum type {code}")))?;
        Self::new(kind, chunk_bytes)
    }

    pub fn kind(self) -> ChecksumType {
        self.kind
    }

    /// The same chunks under another type of CRC.
    pub fn with_kind(self, kind: ChecksumType) -> Self {
        Self { kind, ..self }
    }

    pub fn chunk_bytes(self) -> usize {
        self.chunk_bytes as usize
    }

    /// The start of the chunk that holds the byte at `offset_bytes`.
    pub fn chunk_start(self, offset_bytes: u64) -> u64 {
        offset_bytes - offset_bytes % u64::from(self.chunk_bytes)
    }

    /// The size of the sums over `data_bytes` of data. For the start of a chunk, that is also where its sum starts.
    pub fn sums_bytes(self, data_bytes: u64) -> u64 {
        match self.kind {
            ChecksumType::None => 0,
            _ => data_bytes.div_ceil(self.chunk_bytes.into()) * SUM_BYTES as u64,
        }
    }

    /// Appends the sum of each chunk of `data` to `sums`.
    pub fn append_sums(self, data: &[u8], sums: &mut Vec<u8>) {
        let start = sums.len();
        sums.resize(start + self.sums_bytes(data.len() as u64) as usize, 0);
        self.compute(data, sums[start..].as_chunks_mut().0);
    }

    /// Checks each chunk of `data`. A chunk without a sum is bad, and sums past the data are ignored.
    pub fn verify(self, data: &[u8], sums: &[u8]) -> Result<(), Mismatch> {
        /// Few enough for the stack, and enough that comparing them costs nothing.
        const CHUNKS_PER_STEP: usize = 128;
        let expected = sums.as_chunks::<SUM_BYTES>().0;
        let mut computed = [[0; SUM_BYTES]; CHUNKS_PER_STEP];
        for (step, data) in data.chunks(CHUNKS_PER_STEP * self.chunk_bytes()).enumerate() {
            let computed = &mut computed[..self.sums_bytes(data.len() as u64) as usize / SUM_BYTES];
            self.compute(data, computed);
            let expected = expected.get(step * CHUNKS_PER_STEP..).unwrap_or_default();
            if !expected.starts_with(computed) {
                let good = computed.iter().zip(expected).take_while(|(computed, expected)| computed == expected);
                return Err(Mismatch { offset_bytes: (step * CHUNKS_PER_STEP + good.count()) * self.chunk_bytes() });
            }
        }
        Ok(())
    }

    /// The length of the longest prefix of one chunk that has the first of `sums`, or zero.
    pub fn matching_prefix(self, chunk: &[u8], sums: &[u8]) -> usize {
        self.longest_prefix(chunk, |sum| sums.starts_with(&sum))
    }

    /// The length of the longest prefix of one chunk whose sum `fits`, or zero.
    pub fn longest_prefix(self, chunk: &[u8], fits: impl Fn([u8; SUM_BYTES]) -> bool) -> usize {
        let mut digest = crc_fast::Digest::new(match self.kind {
            ChecksumType::None => return chunk.len(),
            ChecksumType::Crc32 => crc_fast::CrcAlgorithm::Crc32IsoHdlc,
            ChecksumType::Crc32c => crc_fast::CrcAlgorithm::Crc32Iscsi,
        });
        let matches = (1..).zip(chunk).filter_map(|(length_bytes, &byte)| {
            digest.update(&[byte]);
            fits((digest.finalize() as u32).to_be_bytes()).then_some(length_bytes)
        });
        matches.max().unwrap_or(0)
    }

    fn compute(self, data: &[u8], sums: &mut [[u8; SUM_BYTES]]) {
        let (crc, done): (fn(&[u8]) -> u32, _) = match self.kind {
            ChecksumType::None => return,
            ChecksumType::Crc32 => (crc_fast::crc32_iso_hdlc, 0),
            ChecksumType::Crc32c => (crc32c, interleaved::compute(data, self.chunk_bytes(), sums)),
        };
        for (chunk, sum) in data.chunks(self.chunk_bytes()).zip(sums).skip(done) {
            *sum = crc(chunk).to_be_bytes();
        }
    }

    pub fn meta_header(self) -> [u8; META_HEADER_BYTES] {
        let ([high, low], [a, b, c, d]) = (META_VERSION.to_be_bytes(), self.chunk_bytes.to_be_bytes());
        [high, low, self.kind as u8, a, b, c, d]
    }

    pub fn from_meta_header([high, low, code, chunk_bytes @ ..]: [u8; META_HEADER_BYTES]) -> io::Result<Self> {
        match u16::from_be_bytes([high, low]) {
            META_VERSION => Self::from_code(code.into(), u32::from_be_bytes(chunk_bytes)),
            other => Err(malformed(format!("unknown meta file version {other}"))),
        }
    }
}

impl From<Checksum> for transfer::Checksum {
    fn from(checksum: Checksum) -> Self {
        Self { checksum_type: checksum.kind.into(), bytes_per_checksum: checksum.chunk_bytes }
    }
}

impl TryFrom<transfer::Checksum> for Checksum {
    type Error = io::Error;

    fn try_from(message: transfer::Checksum) -> io::Result<Self> {
        Self::from_code(message.checksum_type, message.bytes_per_checksum)
    }
}

/// The CRC32C of any bytes.
pub fn crc32c(bytes: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(bytes)
}

/// The error for bytes, from a peer or a disk, that break their format.
pub fn malformed(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}

/// CRC32C of several chunks at once. The processor's instruction must wait for its own last result, and one chunk is
/// too short to split profitably, but chunks are independent of each other.
#[cfg(target_arch = "x86_64")]
mod interleaved {
    use std::arch::x86_64::_mm_crc32_u64;

    use super::SUM_BYTES;

    /// Hadoop's default, which is all that needs to be fast.
    const CHUNK_BYTES: usize = 512;
    /// The instruction takes three cycles, and one can start in each.
    const LANES: usize = 4;

    /// Fills in the first sums, and returns how many.
    pub(super) fn compute(data: &[u8], chunk_bytes: usize, sums: &mut [[u8; SUM_BYTES]]) -> usize {
        if chunk_bytes != CHUNK_BYTES || !is_x86_feature_detected!("sse4.2") {
            return 0;
        }
        let groups = data.as_chunks().0.as_chunks().0;
        for (chunks, sums) in groups.iter().zip(sums.as_chunks_mut().0) {
            // SAFETY: the processor has SSE 4.2, as checked above.
            *sums = unsafe { compute_group(chunks) };
        }
        groups.len() * LANES
    }

    #[target_feature(enable = "sse4.2")]
    fn compute_group(chunks: &[[u8; CHUNK_BYTES]; LANES]) -> [[u8; SUM_BYTES]; LANES] {
        let mut states = [u64::from(u32::MAX); LANES];
        for word in 0..CHUNK_BYTES / 8 {
            // By index: without link-time optimization `zip` is not inlined here, and costs more than the CRC.
            for lane in 0..LANES {
                states[lane] = _mm_crc32_u64(states[lane], u64::from_le_bytes(chunks[lane].as_chunks().0[word]));
            }
        }
        states.map(|state| (!state as u32).to_be_bytes())
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod interleaved {
    pub(super) fn compute(_data: &[u8], _chunk_bytes: usize, _sums: &mut [[u8; super::SUM_BYTES]]) -> usize {
        0
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};

    use super::*;

    fn sums(checksum: Checksum, data: &[u8]) -> Vec<u8> {
        let mut sums = Vec::new();
        checksum.append_sums(data, &mut sums);
        sums
    }

    #[test]
    fn each_type_gives_its_published_check_value() {
        let of = |kind| sums(Checksum::default().with_kind(kind), b"123456789");
        assert_eq!(of(ChecksumType::Crc32c), [0xE3, 0x06, 0x92, 0x83]);
        assert_eq!(of(ChecksumType::Crc32), [0xCB, 0xF4, 0x39, 0x26]);
        assert_eq!(of(ChecksumType::None), [0; 0]);
    }

    #[test]
    fn meta_headers_have_hadoops_layout_and_bad_ones_are_refused() {
        assert_eq!(Checksum::default().meta_header(), [0, 1, 2, 0, 0, 2, 0]);
        assert_eq!(Checksum::from_meta_header([0, 1, 2, 0, 0, 2, 0]).unwrap(), Checksum::default());
        for bad in [[0, 2, 2, 0, 0, 2, 0], [0, 1, 9, 0, 0, 2, 0], [0, 1, 2, 0, 0, 0, 0], [0, 1, 2, 255, 0, 0, 0]] {
            assert!(Checksum::from_meta_header(bad).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn a_chunk_without_a_sum_is_bad() {
        let (checksum, data) = (Checksum::default(), [7; 1_025]);
        assert_eq!(checksum.verify(&data, &sums(checksum, &data)[..11]), Err(Mismatch { offset_bytes: 1_024 }));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn sums_equal_those_of_single_chunks_and_locate_a_flipped_bit(
            mut data in vec(any::<u8>(), 1..80_000),
            chunk_bytes in prop_oneof![Just(512), 1..700_u32],
            flipped: Index,
        ) {
            let checksum = Checksum::new(ChecksumType::Crc32c, chunk_bytes).unwrap();
            let single = data.chunks(checksum.chunk_bytes()).flat_map(|chunk| crc32c(chunk).to_be_bytes());
            let sums = sums(checksum, &data);
            prop_assert_eq!(&sums, &single.collect::<Vec<_>>());
            prop_assert_eq!(checksum.verify(&data, &sums), Ok(()));
            let flipped = flipped.index(data.len());
            data[flipped] ^= 0x10;
            let offset_bytes = checksum.chunk_start(flipped as u64) as usize;
            prop_assert_eq!(checksum.verify(&data, &sums), Err(Mismatch { offset_bytes }));
        }
    }
}
