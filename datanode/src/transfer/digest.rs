//! A block's part in a file's checksum. It comes from the stored sums; data is read only for a chunk that is cut.

use std::io;

use howdah_wire::{
    checksum::{Composite, SUM_BYTES, malformed},
    proto::transfer::{BlockChecksum, BlockChecksumResponse, BlockChecksumType, OperationResponse, Status},
};
use md5::{Digest, Md5};

use super::{End, refuse, socket::Socket};
use crate::{node::Node, store::Source};

/// Reads 64 KiB of sums at a time.
const CHUNKS_PER_STEP: u64 = 16 << 10;
/// The CRCs of so many stripes still fit a reply.
const STRIPES_MAX: u64 = 32 << 10;

pub(super) fn serve(node: &Node, socket: &Socket, request: &BlockChecksum) -> Result<(), End> {
    let block_checksum = compute(node, request).map_err(|error| {
        let cause = format!("cannot give the checksum of block {}: {error}", request.header.block.block_id);
        refuse(socket, &OperationResponse::failure(Status::Error, cause))
    })?;
    Ok(socket
        .send_message(&OperationResponse { block_checksum: Some(block_checksum), ..OperationResponse::success() })?)
}

fn compute(node: &Node, request: &BlockChecksum) -> io::Result<BlockChecksumResponse> {
    let (block, options) = (&request.header.block, request.options.unwrap_or_default());
    let source = node.block(block).and_then(|block| node.store.read(block)).map_err(io::Error::other)?;
    if source.length_bytes < block.length() {
        return Err(malformed(format!("the replica has {} bytes, not {}", source.length_bytes, block.length())));
    }
    let (checksum, crc_count) = (source.checksum, source.checksum.sums_bytes(source.length_bytes) / SUM_BYTES as u64);
    let source = source.prefix(block.length())?;
    let digest = match options.checksum_type() {
        BlockChecksumType::Md5OfCrcs => {
            let mut md5 = Md5::new();
            visit_sums(&source, |sums| md5.update(sums))?;
            md5.finalize().to_vec()
        }
        BlockChecksumType::CompositeCrc => composite_crcs(&source, options.stripe_length())?,
    };
    Ok(BlockChecksumResponse {
        bytes_per_crc: checksum.chunk_bytes() as u32,
        crc_count,
        digest,
        crc_type: Some(checksum.kind().into()),
        options: Some(options),
    })
}

/// The CRC of each stripe. A stripe length of zero stands for the whole.
fn composite_crcs(source: &Source, stripe_bytes: u64) -> io::Result<Vec<u8>> {
    let (chunk_bytes, length_bytes) = (source.checksum.chunk_bytes() as u64, source.length_bytes);
    let is_striped = (1..length_bytes).contains(&stripe_bytes);
    if is_striped && (!stripe_bytes.is_multiple_of(chunk_bytes) || length_bytes / stripe_bytes > STRIPES_MAX) {
        return Err(malformed(format!("stripes must be whole chunks, and at most {STRIPES_MAX}")));
    }
    let mut composite = Composite::new(source.checksum.kind()).expect("every stored replica has sums");
    let (mut crcs, mut done_bytes) = (Vec::new(), 0);
    visit_sums(source, |sums| {
        for &sum in sums.as_chunks().0 {
            let covered_bytes = chunk_bytes.min(length_bytes - done_bytes);
            composite.append(u32::from_be_bytes(sum), covered_bytes);
            done_bytes += covered_bytes;
            if done_bytes == length_bytes || (is_striped && done_bytes.is_multiple_of(stripe_bytes)) {
                crcs.extend(composite.take().to_be_bytes());
            }
        }
    })?;
    Ok(crcs)
}

fn visit_sums(source: &Source, mut visit: impl FnMut(&[u8])) -> io::Result<()> {
    let (step_bytes, mut sums) = (CHUNKS_PER_STEP * source.checksum.chunk_bytes() as u64, Vec::new());
    for offset_bytes in (0..source.length_bytes).step_by(step_bytes as usize) {
        sums.clear();
        source.append_sums(&mut sums, offset_bytes, step_bytes.min(source.length_bytes - offset_bytes) as usize)?;
        visit(&sums);
    }
    Ok(())
}
