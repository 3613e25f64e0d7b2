//! The bytes of a segment: a header, then records back to back. No I/O happens here.
//!
//! A record is 40 bytes of header, then a replica's meta file and its data. It may cancel one earlier record, so a
//! replica is deleted, moved or restamped by a single record, which is either there or not. The header's CRC also
//! covers the segment's random salt and the record's offset, so no stored data can pass for a record, and a scan can
//! pick up again after damage. The body is covered by its own sums.

use std::io;

use bytes::{Buf, BufMut};
use howdah_wire::checksum::{Checksum, crc32c, malformed};

use crate::{envelope::Format, store::Block};

const SEGMENT_FORMAT: Format = Format { name: "segment", version: 1 };
const LISTING_FORMAT: Format = Format { name: "segment-listing", version: 1 };
/// The envelope's line and the salt.
pub(in crate::store) const SEGMENT_HEADER_BYTES: u32 = 34;
pub(in crate::store) const RECORD_HEADER_BYTES: u32 = 40;
const MARK: &[u8; 4] = b"\xFFRec";
const FIELDS_BYTES: usize = 32;

/// Where a record starts. Segments are numbered from one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::store) struct Location {
    pub(in crate::store) segment: u32,
    pub(in crate::store) offset_bytes: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::store) struct Record {
    pub(in crate::store) block: Block,
    /// Zero in a record that holds no replica, and only cancels.
    pub(in crate::store) meta_bytes: u32,
    pub(in crate::store) data_bytes: u32,
    pub(in crate::store) cancels: Option<Location>,
}

/// The records of a segment, each with its offset.
pub(in crate::store) type Listing = Vec<(u32, Record)>;

impl Record {
    pub(in crate::store) fn deletion(block: Block, of: Location) -> Self {
        Self { block, meta_bytes: 0, data_bytes: 0, cancels: Some(of) }
    }

    pub(in crate::store) fn holds_replica(&self) -> bool {
        self.meta_bytes > 0
    }

    pub(in crate::store) fn size_bytes(&self) -> u32 {
        RECORD_HEADER_BYTES + self.meta_bytes + self.data_bytes
    }

    pub(in crate::store) fn header(&self, salt: u64, offset_bytes: u32) -> [u8; RECORD_HEADER_BYTES as usize] {
        // The salt and the offset stand in for the mark and the CRC while that is computed.
        let mut header = [0; RECORD_HEADER_BYTES as usize];
        header[..8].copy_from_slice(&(salt ^ u64::from(offset_bytes)).to_le_bytes());
        self.put_fields(&mut &mut header[8..]);
        let crc = crc32c(&header);
        header[..4].copy_from_slice(MARK);
        header[4..8].copy_from_slice(&crc.to_le_bytes());
        header
    }

    fn put_fields(&self, bytes: &mut impl BufMut) {
        let cancels = self.cancels.unwrap_or(Location { segment: 0, offset_bytes: 0 });
        bytes.put_u64_le(self.block.id);
        bytes.put_u64_le(self.block.stamp);
        for field in [self.meta_bytes, self.data_bytes, cancels.segment, cancels.offset_bytes] {
            bytes.put_u32_le(field);
        }
    }

    fn take_fields(bytes: &mut &[u8]) -> Self {
        let block = Block { id: bytes.get_u64_le(), stamp: bytes.get_u64_le() };
        let [meta_bytes, data_bytes, segment, offset_bytes] = std::array::from_fn(|_| bytes.get_u32_le());
        Self { block, meta_bytes, data_bytes, cancels: (segment > 0).then_some(Location { segment, offset_bytes }) }
    }

    /// The record at an offset, if its header and its body are intact.
    fn decode(segment: &[u8], salt: u64, offset_bytes: usize) -> Option<Self> {
        let (header, rest) = segment[offset_bytes..].split_first_chunk()?;
        let record = Self::take_fields(&mut &header[8..]);
        if *header != record.header(salt, offset_bytes.try_into().ok()?) {
            return None;
        }
        if record.holds_replica() {
            let (meta, rest) = rest.split_at_checked(record.meta_bytes as usize)?;
            let (meta_header, sums) = meta.split_first_chunk()?;
            let checksum = Checksum::from_meta_header(*meta_header).ok()?;
            (checksum.sums_bytes(record.data_bytes.into()) == sums.len() as u64).then_some(())?;
            checksum.verify(rest.get(..record.data_bytes as usize)?, sums).ok()?;
        }
        (record.holds_replica() || record.data_bytes == 0).then_some(record)
    }
}

pub(in crate::store) fn segment_header(salt: u64) -> Vec<u8> {
    SEGMENT_FORMAT.wrap(&salt.to_le_bytes())
}

/// Every intact record of a segment, and how many marks began something else. Records are independent of each other, so
/// a torn write or a flipped bit costs only those that it touches.
pub(in crate::store) fn scan(segment: &[u8]) -> io::Result<(Listing, usize)> {
    let mut position = segment.len().min(SEGMENT_HEADER_BYTES as usize);
    let salt = u64::from_le_bytes(SEGMENT_FORMAT.open(&segment[..position])?.try_into().map_err(malformed)?);
    let (mut listing, mut broken_count) = (Vec::new(), 0);
    let marks = memchr::memmem::Finder::new(MARK);
    while let Some(distance) = marks.find(&segment[position..]) {
        position += distance;
        if let Some(record) = Record::decode(segment, salt, position) {
            listing.push((position as u32, record));
            position += record.size_bytes() as usize;
        } else {
            broken_count += 1;
            position += MARK.len();
        }
    }
    Ok((listing, broken_count))
}

pub(in crate::store) fn encode_listing(listing: &Listing) -> Vec<u8> {
    let mut body = Vec::with_capacity(listing.len() * (4 + FIELDS_BYTES));
    for (offset_bytes, record) in listing {
        body.put_u32_le(*offset_bytes);
        record.put_fields(&mut body);
    }
    LISTING_FORMAT.wrap(&body)
}

pub(in crate::store) fn decode_listing(file: &[u8]) -> io::Result<Listing> {
    let entries = LISTING_FORMAT.open(file)?.chunks_exact(4 + FIELDS_BYTES);
    Ok(entries.map(|mut entry| (entry.get_u32_le(), Record::take_fields(&mut entry))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::tests::sums_of;

    const SALT: u64 = 0x0123_4567_89AB_CDEF;

    /// A replica for each of `contents`, then the deletion of the first.
    fn segment_of(contents: &[&[u8]]) -> (Vec<u8>, Listing) {
        let (mut segment, mut listing) = (segment_header(SALT), Listing::new());
        let mut push = |record: Record, body: &[u8]| {
            listing.push((segment.len() as u32, record));
            segment.extend([&record.header(SALT, segment.len() as u32), body].concat());
        };
        for (id, data) in (1..).zip(contents) {
            let meta = [&Checksum::default().meta_header()[..], &sums_of(Checksum::default(), data)].concat();
            let (meta_bytes, data_bytes) = (meta.len() as u32, data.len() as u32);
            push(
                Record { block: Block { id, stamp: 7 }, meta_bytes, data_bytes, cancels: None },
                &[&meta, *data].concat(),
            );
        }
        push(
            Record::deletion(Block { id: 1, stamp: 7 }, Location { segment: 1, offset_bytes: SEGMENT_HEADER_BYTES }),
            &[],
        );
        (segment, listing)
    }

    #[test]
    fn version_one_stays_readable() {
        let (segment, listing) = segment_of(&[b"first", b"second"]);
        assert_eq!(segment, include_bytes!("fixtures/version-1.segment"));
        assert_eq!(scan(&segment).unwrap(), (listing.clone(), 0));
        assert_eq!(decode_listing(include_bytes!("fixtures/version-1.listing")).unwrap(), listing);
        assert_eq!(decode_listing(&encode_listing(&listing)).unwrap(), listing);
    }

    #[test]
    fn a_cut_keeps_exactly_the_records_before_it() {
        let (segment, listing) = segment_of(&[b"first", &[0; 600], b"third"]);
        for cut in SEGMENT_HEADER_BYTES..segment.len() as u32 {
            let whole: Listing =
                listing.iter().filter(|(at, record)| at + record.size_bytes() <= cut).copied().collect();
            assert_eq!(scan(&segment[..cut as usize]).unwrap().0, whole, "cut at {cut}");
        }
    }

    #[test]
    fn a_flipped_bit_costs_only_its_own_record() {
        let (segment, listing) = segment_of(&[b"first", &[1; 600], b"third"]);
        let (start, record) = listing[1];
        for position in start..start + record.size_bytes() {
            let mut damaged = segment.clone();
            damaged[position as usize] ^= 2;
            assert_eq!(scan(&damaged).unwrap().0, [listing[0], listing[2], listing[3]], "flipped at {position}");
        }
    }

    #[test]
    fn a_record_that_claims_data_without_sums_is_left_out() {
        let record = Record { block: Block { id: 1, stamp: 7 }, meta_bytes: 0, data_bytes: u32::MAX, cancels: None };
        let segment = [&segment_header(SALT)[..], &record.header(SALT, SEGMENT_HEADER_BYTES)].concat();
        assert_eq!(scan(&segment).unwrap(), (Listing::new(), 1));
    }

    #[test]
    fn a_stored_copy_of_a_segment_is_not_taken_for_records() {
        let (inner, _) = segment_of(&[b"first", b"second"]);
        let (mut outer, listing) = segment_of(&[&inner]);
        outer[SEGMENT_HEADER_BYTES as usize + 9] ^= 1;
        assert_eq!(scan(&outer).unwrap().0, listing[1..]);
    }
}
