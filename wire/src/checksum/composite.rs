//! The CRC of a whole from the CRCs of its parts, without the data.
//!
//! A CRC is a polynomial modulo the generator. Appending `n` bytes multiplies it by x^(8n), and adds their own CRC.

use crate::proto::hdfs::ChecksumType;

/// Both CRCs are bit-reflected, so the highest bit is the constant term.
const ONE: u32 = 1 << 31;
const X_TO_THE_EIGHTH: u32 = ONE >> 8;

/// The CRC of all parts so far.
#[derive(Debug, Clone, Copy)]
pub struct Composite {
    generator: u32,
    crc: u32,
    /// The size of the last part, and its factor. Most parts are as long as the one before.
    shift: (u64, u32),
}

impl Composite {
    /// Nothing, if the type is no CRC.
    pub fn new(kind: ChecksumType) -> Option<Self> {
        let generator = match kind {
            ChecksumType::None => return None,
            ChecksumType::Crc32 => 0xEDB8_8320,
            ChecksumType::Crc32c => 0x82F6_3B78,
        };
        Some(Self { generator, crc: 0, shift: (0, ONE) })
    }

    pub fn append(&mut self, crc: u32, length_bytes: u64) {
        if self.shift.0 != length_bytes {
            let factor = (0..u64::BITS).rev().fold(ONE, |power, bit| {
                let square = self.multiply(power, power);
                if length_bytes >> bit & 1 == 1 { self.multiply(square, X_TO_THE_EIGHTH) } else { square }
            });
            self.shift = (length_bytes, factor);
        }
        self.crc = self.multiply(self.crc, self.shift.1) ^ crc;
    }

    /// The CRC so far. The next part starts a new whole.
    pub fn take(&mut self) -> u32 {
        std::mem::take(&mut self.crc)
    }

    fn multiply(&self, left: u32, mut right: u32) -> u32 {
        let mut product = 0;
        for bit in (0..u32::BITS).rev() {
            product ^= right * (left >> bit & 1);
            right = (right >> 1) ^ (self.generator * (right & 1));
        }
        product
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_of_any_sizes_give_the_crc_of_the_whole() {
        let data: Vec<u8> = (0..5_000_u32).map(|number| (number * number / 7) as u8).collect();
        type Crc = fn(&[u8]) -> u32;
        let crcs: [(_, Crc); 2] =
            [(ChecksumType::Crc32, crc_fast::crc32_iso_hdlc), (ChecksumType::Crc32c, crc_fast::crc32_iscsi)];
        for (kind, crc) in crcs {
            let mut composite = Composite::new(kind).unwrap();
            for part_bytes in [1, 512, 4_999, 5_000] {
                data.chunks(part_bytes).for_each(|part| composite.append(crc(part), part.len() as u64));
                assert_eq!(composite.take(), crc(&data));
            }
        }
    }
}
