//! Hadoop's `VInt` and `VLong`, which share one encoding.
//!
//! Values from -112 to 127 are one byte. Otherwise the first byte gives the sign and the count of big-endian bytes
//! that follow, and a negative value is stored complemented.

const SMALLEST_IN_ONE_BYTE: i64 = -112;
/// The first byte is one of these, less the count of bytes that follow.
const POSITIVE_BASE: i8 = -112;
const NEGATIVE_BASE: i8 = -120;

/// The length of `value`'s encoding.
#[inline]
pub fn encoded_bytes(value: i64) -> usize {
    if (SMALLEST_IN_ONE_BYTE..=127).contains(&value) {
        return 1;
    }
    let magnitude = if value < 0 { !value } else { value };
    9 - magnitude.leading_zeros() as usize / 8
}

/// Appends `value`.
#[inline]
pub fn write(value: i64, into: &mut Vec<u8>) {
    let count = encoded_bytes(value) - 1;
    if count == 0 {
        return into.push(value as u8);
    }
    let (base, magnitude) = if value < 0 { (NEGATIVE_BASE, !value) } else { (POSITIVE_BASE, value) };
    into.push((base - count as i8).cast_unsigned());
    into.extend_from_slice(&magnitude.to_be_bytes()[8 - count..]);
}

/// Takes one value off the front of `bytes`. Returns `None` if they end inside it.
#[inline]
pub fn read(bytes: &mut &[u8]) -> Option<i64> {
    let first = bytes.split_off_first()?.cast_signed();
    if first >= POSITIVE_BASE {
        return Some(first.into());
    }
    let negative = first < NEGATIVE_BASE;
    let count = if negative { NEGATIVE_BASE } else { POSITIVE_BASE } - first;
    let magnitude = bytes.split_off(..count as usize)?.iter().fold(0, |value, &byte| value << 8 | i64::from(byte));
    Some(if negative { !magnitude } else { magnitude })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(value: i64) -> Vec<u8> {
        let mut bytes = Vec::new();
        write(value, &mut bytes);
        bytes
    }

    #[test]
    fn the_bytes_are_hadoops() {
        assert_eq!(encode(127), [0x7f]);
        assert_eq!(encode(-112), [0x90]);
        assert_eq!(encode(128), [0x8f, 0x80]);
        assert_eq!(encode(-113), [0x87, 0x70]);
        assert_eq!(encode(256), [0x8e, 0x01, 0x00]);
        assert_eq!(encode(i64::MIN), [0x80, 0x7f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff]);
    }

    #[test]
    fn every_width_reads_back_and_a_cut_one_does_not() {
        for value in (0..64).map(|shift| 1_i64 << shift).flat_map(|bit| [bit, !bit, bit.wrapping_sub(1)]) {
            let bytes = encode(value);
            assert_eq!(bytes.len(), encoded_bytes(value));
            let mut rest = &bytes[..];
            assert_eq!((read(&mut rest), rest.len()), (Some(value), 0));
            assert_eq!(read(&mut &bytes[..bytes.len() - 1]), None);
        }
    }
}
