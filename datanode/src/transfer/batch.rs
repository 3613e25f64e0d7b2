//! Cutting what has arrived on a connection into packets. No I/O happens here.

use std::io;

use howdah_wire::{
    checksum::{Checksum, malformed},
    packet::Head,
};

use crate::store::Piece;

/// The whole packets at the front of some bytes, up to the last one of the block.
#[derive(Default)]
pub(super) struct Batch<'a> {
    pub(super) heads: Vec<Head>,
    pub(super) pieces: Vec<Piece<'a>>,
    pub(super) size_bytes: usize,
    pub(super) missing_bytes: usize,
}

impl<'a> Batch<'a> {
    pub(super) fn split(bytes: &'a [u8], checksum: Checksum) -> io::Result<Self> {
        let mut batch = Self::default();
        while let Some((head, head_bytes)) = Head::decode(&bytes[batch.size_bytes..])? {
            if head.sums_bytes as u64 != checksum.sums_bytes(head.data_bytes as u64) {
                return Err(malformed(format!(
                    "a packet has {} bytes of sums for {} of data",
                    head.sums_bytes, head.data_bytes
                )));
            }
            let rest = &bytes[batch.size_bytes + head_bytes..];
            let Some(body) = rest.get(..head.body_bytes()) else {
                batch.missing_bytes = head.body_bytes() - rest.len();
                break;
            };
            let (sums, data) = body.split_at(head.sums_bytes);
            batch.heads.push(head);
            batch.pieces.push(Piece { offset_bytes: head.offset_bytes, data, sums });
            batch.size_bytes += head_bytes + body.len();
            if head.last {
                break;
            }
        }
        Ok(batch)
    }

    pub(super) fn verify(&self, checksum: Checksum) -> io::Result<()> {
        self.pieces.iter().try_for_each(|piece| {
            checksum.verify(piece.data, piece.sums).map_err(|mismatch| {
                let offset_bytes = piece.offset_bytes + mismatch.offset_bytes as u64;
                malformed(format!("the chunk at byte {offset_bytes} arrived damaged"))
            })
        })
    }
}
