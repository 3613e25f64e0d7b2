//! Reads. Data goes out with the sums that its writer computed, and the reader verifies it: this node never looks.

use std::{io, ops::Range, time::Duration};

use howdah_wire::{
    checksum::{Checksum, SUM_BYTES},
    packet::Head,
    proto::{
        hdfs::ChecksumType,
        transfer::{OperationResponse, ReadBlock, ReadChecksumInfo, ReadStatus, Status},
    },
    transfer::{decode_message, encode_message},
};
use rustix::net::SendFlags;

use super::{End, refuse, socket::Socket};
use crate::{node::Node, store::Source};

/// Large enough that the three system calls for a packet hardly count, and small enough for a reader's cache.
const PACKET_DATA_BYTES: usize = 256 << 10;
/// Up to this size a copy is cheaper than `sendfile`, and lets the whole reply go out in one call.
const COPIED_BYTES_MAX: usize = 16 << 10;

pub(super) fn serve(node: &Node, socket: &mut Socket, request: &ReadBlock) -> Result<(), End> {
    let block = &request.header.base.block;
    let failure = |cause| refuse(socket, &OperationResponse::failure(Status::Error, cause));
    let source =
        node.block(block).and_then(|block| node.store.read(block)).map_err(|error| failure(error.to_string()))?;
    let Some(range) = chunks_of(request, source.checksum, source.length_bytes) else {
        return Err(failure(format!(
            "cannot read {} bytes at offset {} of block {}: the replica has {} bytes",
            request.length, request.offset, block.block_id, source.length_bytes
        )));
    };
    send(socket, &source, range, request.send_checksums()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe
        | io::ErrorKind::ConnectionReset
        | io::ErrorKind::TimedOut
        | io::ErrorKind::Interrupted => End::Lost(error),
        _ => {
            node.store.suspects.add(block.block_id);
            End::Failed(format!("cannot read the replica of block {}: {error}", block.block_id))
        }
    })?;
    drop(source);
    socket.read(socket.timeout, decode_message::<ReadStatus>)?;
    Ok(())
}

/// The whole chunks that cover a request, if the replica does. A negative length asks for all the rest.
fn chunks_of(request: &ReadBlock, checksum: Checksum, length_bytes: u64) -> Option<Range<u64>> {
    let rest_bytes = length_bytes.checked_sub(request.offset)?;
    let wanted_bytes = if request.length.cast_signed() < 0 { rest_bytes } else { request.length };
    (wanted_bytes <= rest_bytes).then(|| {
        let end_bytes = (request.offset + wanted_bytes).next_multiple_of(checksum.chunk_bytes() as u64);
        checksum.chunk_start(request.offset)..end_bytes.min(length_bytes)
    })
}

fn send(socket: &Socket, source: &Source, range: Range<u64>, with_sums: bool) -> io::Result<()> {
    let checksum = if with_sums { source.checksum } else { source.checksum.with_kind(ChecksumType::None) };
    let read_checksum = Some(ReadChecksumInfo { checksum: checksum.into(), chunk_offset: range.start });
    let mut buffer = Vec::with_capacity(COPIED_BYTES_MAX + PACKET_DATA_BYTES / 512 * SUM_BYTES);
    encode_message(&OperationResponse { read_checksum, ..OperationResponse::success() }, &mut buffer);
    send_packets(socket, buffer, source, range, checksum, |_| Duration::ZERO)
}

/// Sends what `buffer` holds, then a range of whole chunks, and then the empty last packet. `delay` says how long a
/// packet of so many bytes must wait.
pub(super) fn send_packets(
    socket: &Socket,
    mut buffer: Vec<u8>,
    source: &Source,
    range: Range<u64>,
    checksum: Checksum,
    delay: impl Fn(u64) -> Duration,
) -> io::Result<()> {
    let packet_bytes = PACKET_DATA_BYTES.next_multiple_of(checksum.chunk_bytes());
    let mut sequence = 0;
    for offset_bytes in range.clone().step_by(packet_bytes) {
        let data_bytes = (range.end - offset_bytes).min(packet_bytes as u64) as usize;
        let sums_bytes = checksum.sums_bytes(data_bytes as u64) as usize;
        socket.rest(delay(data_bytes as u64))?;
        Head { offset_bytes, sequence, sums_bytes, data_bytes, ..Head::default() }.encode(&mut buffer);
        sequence += 1;
        if sums_bytes > 0 {
            source.append_sums(&mut buffer, offset_bytes, data_bytes)?;
        }
        match source.data_file() {
            Some((file, start_bytes)) if data_bytes > COPIED_BYTES_MAX => {
                socket.send(&buffer, SendFlags::MORE)?;
                buffer.clear();
                socket.send_file(file, start_bytes + offset_bytes, data_bytes)?;
            }
            _ => source.append_data(&mut buffer, offset_bytes, data_bytes)?,
        }
    }
    Head { offset_bytes: range.end, sequence, last: true, ..Head::default() }.encode(&mut buffer);
    socket.send(&buffer, SendFlags::empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_widen_to_chunks_and_never_past_the_replica() {
        let of = |offset, length| {
            chunks_of(&ReadBlock { offset, length, ..ReadBlock::default() }, Checksum::default(), 1_300)
        };
        assert_eq!(of(511, 2), Some(0..1_024));
        assert_eq!(of(512, 512), Some(512..1_024));
        assert_eq!(of(1_024, 1), Some(1_024..1_300));
        assert_eq!(of(600, u64::MAX), Some(512..1_300));
        assert_eq!([of(1_301, 0), of(1, 1_300), of(u64::MAX, 2), of(2, i64::MAX as u64)], [const { None }; 4]);
    }
}
