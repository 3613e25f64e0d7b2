//! Packets, in which a block's bytes travel, and the acknowledgements that come back along a write pipeline.
//!
//! A packet is a head, then sums, then data. The head is coded apart from the other two, so that data goes between a
//! socket and its owner's buffer without a copy. A head that decodes describes a packet within [`PACKET_BYTES_MAX`].

use std::io;

use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::{
    checksum::malformed,
    proto::transfer::{PacketHeader, PipelineAck, Status},
};

/// Hadoop's own limit. HBase comes nearest, with 12 MiB.
pub const PACKET_BYTES_MAX: usize = 16 << 20;
/// Marks an empty packet that only keeps an idle pipeline alive, and its acknowledgement.
pub const HEARTBEAT_SEQUENCE: i64 = -1;
/// Marks an acknowledgement that reports a failure, and belongs to no packet.
pub const FAILURE_SEQUENCE: i64 = -2;
/// A head opens with the size of what follows the header (plus four, for that field itself) and the header's size.
const LENGTHS_BYTES: usize = 6;
/// A header takes 25 or 27 bytes. The rest is room for fields that Hadoop may add.
const HEADER_BYTES_MAX: usize = 128;

/// All that precedes a packet's sums and data.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Head {
    /// Where the data starts in its block.
    pub offset_bytes: u64,
    pub sequence: i64,
    pub sums_bytes: usize,
    pub data_bytes: usize,
    /// Ends the block, or the read.
    pub last: bool,
    /// Asks that the block be durable before this packet is acknowledged.
    pub sync: bool,
}

impl Head {
    pub fn heartbeat() -> Self {
        Self { sequence: HEARTBEAT_SEQUENCE, ..Self::default() }
    }

    /// The size of the sums and data that follow.
    pub fn body_bytes(&self) -> usize {
        self.sums_bytes + self.data_bytes
    }

    pub fn encode(&self, buffer: &mut Vec<u8>) {
        assert!(self.body_bytes() <= PACKET_BYTES_MAX, "a packet outgrew its limit");
        let header = PacketHeader {
            offset_in_block: self.offset_bytes.cast_signed(),
            sequence: self.sequence,
            last: self.last,
            data_length: self.data_bytes as i32,
            sync: self.sync.then_some(true),
        };
        buffer.extend((self.body_bytes() as u32 + 4).to_be_bytes());
        buffer.extend((header.encoded_len() as u16).to_be_bytes());
        header.encode(buffer).expect("a vector grows");
    }

    /// The head at the start of `bytes` and its size, or `None` if more bytes are needed.
    pub fn decode(bytes: &[u8]) -> io::Result<Option<(Self, usize)>> {
        let Some((lengths, rest)) = bytes.split_first_chunk() else { return Ok(None) };
        let (header_bytes, body_bytes) = decode_lengths(*lengths)?;
        let Some(header) = rest.get(..header_bytes) else { return Ok(None) };
        Ok(Some((Self::from_header(header, body_bytes)?, LENGTHS_BYTES + header_bytes)))
    }

    /// Reads a head and not a byte more. Not cancel-safe.
    pub async fn read(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let (mut lengths, mut header) = ([0; LENGTHS_BYTES], [0; HEADER_BYTES_MAX]);
        reader.read_exact(&mut lengths).await?;
        let (header_bytes, body_bytes) = decode_lengths(lengths)?;
        reader.read_exact(&mut header[..header_bytes]).await?;
        Self::from_header(&header[..header_bytes], body_bytes)
    }

    fn from_header(header: &[u8], body_bytes: usize) -> io::Result<Self> {
        let header = PacketHeader::decode(header).map_err(malformed)?;
        let (offset, length) = (header.offset_in_block, header.data_length);
        match (u64::try_from(offset), usize::try_from(length)) {
            (Ok(offset_bytes), Ok(data_bytes)) if data_bytes <= body_bytes => Ok(Self {
                offset_bytes,
                sequence: header.sequence,
                sums_bytes: body_bytes - data_bytes,
                data_bytes,
                last: header.last,
                sync: header.sync(),
            }),
            _ => Err(malformed(format!("a packet of {body_bytes} bytes claims {length} bytes at offset {offset}"))),
        }
    }
}

/// The sizes of the header and of the body.
fn decode_lengths([payload @ .., high, low]: [u8; LENGTHS_BYTES]) -> io::Result<(usize, usize)> {
    let (payload_bytes, header_bytes) = (u32::from_be_bytes(payload) as usize, u16::from_be_bytes([high, low]).into());
    match payload_bytes.checked_sub(4) {
        Some(body_bytes @ ..=PACKET_BYTES_MAX) if header_bytes <= HEADER_BYTES_MAX => Ok((header_bytes, body_bytes)),
        _ => Err(malformed(format!(
            "a packet claims {payload_bytes} bytes and a header of {header_bytes}; \
             the limits are {PACKET_BYTES_MAX} and {HEADER_BYTES_MAX}"
        ))),
    }
}

impl PipelineAck {
    /// An acknowledgement with one status for each node, starting with the sender.
    pub fn new(sequence: i64, statuses: impl IntoIterator<Item = Status>) -> Self {
        Self { sequence, replies: statuses.into_iter().map(i32::from).collect(), flags: Vec::new() }
    }

    /// Each node's status, starting with the sender. One that has no name here is an error.
    pub fn statuses(&self) -> impl Iterator<Item = Status> {
        self.replies.iter().enumerate().map(|(node, &reply)| {
            let code = self.flags.get(node).map_or(reply, |flag| (flag & 0xF).cast_signed());
            Status::try_from(code).unwrap_or(Status::Error)
        })
    }

    /// The first node that failed, counted from the sender, and how.
    pub fn failure(&self) -> Option<(usize, Status)> {
        self.statuses().enumerate().find(|&(_, status)| status != Status::Success)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD: Head = Head { offset_bytes: 512, sequence: 3, sums_bytes: 4, data_bytes: 9, last: false, sync: true };

    fn encoded() -> Vec<u8> {
        let mut bytes = Vec::new();
        HEAD.encode(&mut bytes);
        bytes
    }

    #[tokio::test]
    async fn a_head_decodes_only_once_it_is_whole() {
        let bytes = encoded();
        assert_eq!(bytes[..LENGTHS_BYTES], [0, 0, 0, 17, 0, 27]);
        assert!((0..bytes.len()).all(|cut| Head::decode(&bytes[..cut]).unwrap().is_none()));
        assert_eq!(Head::decode(&bytes).unwrap(), Some((HEAD, bytes.len())));
        assert_eq!(Head::read(&mut &bytes[..]).await.unwrap(), HEAD);
    }

    #[test]
    fn impossible_sizes_are_refused_before_the_packet_arrives() {
        for lengths in [[0, 0, 0, 3, 0, 25], [1, 0, 0, 5, 0, 25], [0, 0, 0, 4, 1, 0]] {
            assert!(Head::decode(&lengths).is_err(), "{lengths:?}");
        }
        let mut shorter_than_its_data = encoded();
        shorter_than_its_data[3] = 12;
        assert!(Head::decode(&shorter_than_its_data).is_err());
    }

    #[test]
    fn flags_replace_replies() {
        let mut ack = PipelineAck::new(0, [Status::Success; 2]);
        assert_eq!(ack.failure(), None);
        ack.flags = vec![0x20, 0x22];
        assert_eq!(ack.failure(), Some((1, Status::ErrorChecksum)));
    }
}
