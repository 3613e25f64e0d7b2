//! What both ends of the small-block protocol know: which blocks it carries, and how their content is checked.

use std::io;

use crate::{
    checksum::{Checksum, malformed},
    proto::{hdfs::ChecksumType, small_block::Content},
};

/// A larger block would hold up the calls behind it, and gains little from sharing a connection.
pub const SMALL_BLOCK_BYTES_MAX: u64 = 32 << 10;
/// A cluster's id is its blocks' pool id, so this tells Howdah's blocks from Apache's, whose pools start with `BP-`.
pub const CLUSTER_ID_PREFIX: &str = "howdah-";

impl Content {
    pub fn new(data: Vec<u8>) -> Self {
        let (checksum, mut sums) = (Checksum::default(), Vec::new());
        checksum.append_sums(&data, &mut sums);
        Self { checksum: checksum.into(), sums, data }
    }

    /// The kind of the sums, if the data is small and matches them.
    pub fn verify(&self) -> io::Result<Checksum> {
        let (checksum, length_bytes) = (Checksum::try_from(self.checksum)?, self.data.len() as u64);
        if !(1..=SMALL_BLOCK_BYTES_MAX).contains(&length_bytes) {
            return Err(malformed(format!("a small block has 1 to {SMALL_BLOCK_BYTES_MAX} bytes, not {length_bytes}")));
        }
        if checksum.kind() == ChecksumType::None || self.sums.len() as u64 != checksum.sums_bytes(length_bytes) {
            return Err(malformed("a small block needs one sum for each chunk"));
        }
        let mismatch = |_| malformed("a small block does not match its sums");
        checksum.verify(&self.data, &self.sums).map(|()| checksum).map_err(mismatch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_small_content_with_all_its_sums_passes() {
        let verdict = |length_bytes: u64, spoil: fn(&mut Content)| {
            let mut content = Content::new(vec![7; length_bytes as usize]);
            spoil(&mut content);
            content.verify().is_ok()
        };
        assert!(verdict(1, |_| {}) && verdict(SMALL_BLOCK_BYTES_MAX, |_| {}));
        assert!(!verdict(0, |_| {}) && !verdict(SMALL_BLOCK_BYTES_MAX + 1, |_| {}));
        assert!(!verdict(700, |content| content.data[699] ^= 1));
        assert!(!verdict(700, |content| content.sums.truncate(4)));
        assert!(!verdict(700, |content| content.data.truncate(512)));
        assert!(!verdict(700, |content| {
            content.checksum = Checksum::default().with_kind(ChecksumType::None).into();
            content.sums.clear();
        }));
    }
}
