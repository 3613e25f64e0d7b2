//! What arriving packets add to a replica. No I/O happens here.
//!
//! Writers repeat themselves: Java resends a partial chunk from its start, and everybody resends after a failure. Go
//! starts in the middle of a chunk, with a sum over the new bytes alone. Whatever arrives, a stored byte never changes,
//! and each stored sum covers its chunk from the start.

use std::io::IoSlice;

use howdah_wire::checksum::{Checksum, SUM_BYTES};

use super::Error;

/// The verified content of one packet.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Piece<'a> {
    pub(crate) offset_bytes: u64,
    pub(crate) data: &'a [u8],
    /// Over chunks counted from the start of `data`. Empty if they are not of the replica's type.
    pub(crate) sums: &'a [u8],
}

/// How far an open replica reaches.
#[derive(Debug, Clone)]
pub(super) struct Extent {
    pub(super) checksum: Checksum,
    pub(super) length_bytes: u64,
    /// The bytes of the last chunk, if that is partial.
    pub(super) tail: Vec<u8>,
}

/// What to write so that a replica reaches further.
pub(super) struct Growth<'a> {
    /// Follows the stored data.
    pub(super) data: Vec<IoSlice<'a>>,
    /// Follows the sums of the whole chunks, and so replaces that of a partial one.
    pub(super) sums: Vec<u8>,
    pub(super) extent: Extent,
}

impl Extent {
    pub(super) fn empty(checksum: Checksum) -> Self {
        Self { checksum, length_bytes: 0, tail: Vec::new() }
    }

    pub(super) fn whole_chunks_bytes(&self) -> u64 {
        self.length_bytes - self.tail.len() as u64
    }

    pub(super) fn whole_sums_bytes(&self) -> u64 {
        self.checksum.sums_bytes(self.whole_chunks_bytes())
    }

    /// The sum of the partial chunk, or nothing.
    pub(super) fn tail_sum(&self) -> Vec<u8> {
        let mut sum = Vec::with_capacity(SUM_BYTES);
        self.checksum.append_sums(&self.tail, &mut sum);
        sum
    }

    pub(super) fn grow<'a>(&self, pieces: &[Piece<'a>]) -> Result<Growth<'a>, Error> {
        let mut growth = Growth { data: Vec::new(), sums: Vec::new(), extent: self.clone() };
        pieces.iter().try_for_each(|&piece| growth.add(piece))?;
        self.checksum.append_sums(&growth.extent.tail, &mut growth.sums);
        Ok(growth)
    }
}

impl<'a> Growth<'a> {
    /// Writes the growth to a replica in memory.
    pub(super) fn apply(&self, before: &Extent, data: &mut Vec<u8>, sums: &mut Vec<u8>) {
        self.data.iter().for_each(|slice| data.extend_from_slice(slice));
        sums.truncate(before.whole_sums_bytes() as usize);
        sums.extend_from_slice(&self.sums);
    }

    /// Adds a piece's new bytes, and the sums of the chunks that they complete.
    fn add(&mut self, Piece { offset_bytes, data, sums }: Piece<'a>) -> Result<(), Error> {
        let Extent { checksum, length_bytes, ref mut tail } = self.extent;
        let known_bytes = length_bytes.checked_sub(offset_bytes).ok_or(Error::Gap { offset_bytes, length_bytes })?;
        let Some(mut new @ [_, ..]) = data.get(known_bytes as usize..) else { return Ok(()) };
        self.data.push(IoSlice::new(new));
        self.extent.length_bytes += new.len() as u64;

        if !tail.is_empty() {
            let (filling, rest) = new.split_at(new.len().min(checksum.chunk_bytes() - tail.len()));
            tail.extend_from_slice(filling);
            new = rest;
            if tail.len() == checksum.chunk_bytes() {
                checksum.append_sums(tail, &mut self.sums);
                tail.clear();
            }
        }
        let (whole, partial) = new.split_at(checksum.chunk_start(new.len() as u64) as usize);
        if checksum.chunk_start(offset_bytes) == offset_bytes && !sums.is_empty() {
            let [skipped, wanted] =
                [data.len() - new.len(), whole.len()].map(|bytes| checksum.sums_bytes(bytes as u64));
            self.sums.extend_from_slice(&sums[skipped as usize..][..wanted as usize]);
        } else {
            checksum.append_sums(whole, &mut self.sums);
        }
        tail.extend_from_slice(partial);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use howdah_wire::proto::hdfs::ChecksumType;
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::store::tests::{bytes, sums_of};

    #[test]
    fn a_gap_is_refused() {
        let piece = Piece { offset_bytes: 1, data: b"x", sums: &[] };
        let refused = Extent::empty(Checksum::default()).grow(&[piece]);
        assert!(matches!(refused, Err(Error::Gap { offset_bytes: 1, length_bytes: 0 })));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        /// Each packet steps back some bytes from the end, and has a length and maybe sums.
        #[test]
        fn any_overlapping_packets_give_the_data_and_sums_of_one_write(
            batches in vec(vec((0..20_usize, 0..40_usize, any::<bool>()), 1..4), 1..12),
        ) {
            let checksum = Checksum::new(ChecksumType::Crc32c, 8).unwrap();
            let (content, mut extent) = (bytes(0, 2_000), Extent::empty(checksum));
            let (mut data, mut sums, mut sent) = (Vec::new(), Vec::new(), 0_usize);
            for batch in batches {
                let packets: Vec<_> = batch.into_iter().map(|(back, length, has_sums)| {
                    let range = sent.saturating_sub(back)..sent.saturating_sub(back) + length;
                    sent = sent.max(range.end);
                    (range.clone(), if has_sums { sums_of(checksum, &content[range]) } else { Vec::new() })
                }).collect();
                let pieces: Vec<_> = packets.iter().map(|(range, sums)| {
                    Piece { offset_bytes: range.start as u64, data: &content[range.clone()], sums }
                }).collect();
                let growth = extent.grow(&pieces).unwrap();
                growth.apply(&extent, &mut data, &mut sums);
                extent = growth.extent;
                prop_assert_eq!(&data, &content[..sent]);
                prop_assert_eq!(&sums, &sums_of(checksum, &data));
            }
        }
    }
}
