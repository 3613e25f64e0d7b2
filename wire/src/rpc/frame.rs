//! Framing: a big-endian length, then messages that each carry a varint length.

use bytes::{Buf, BytesMut};
use prost::Message;

pub(super) const MAGIC: &[u8; 4] = b"hrpc";
pub(super) const VERSION: u8 = 9;
/// The magic, the version, a service class and an authentication protocol.
pub(super) const PREAMBLE_BYTES: usize = 7;

/// Call ids that mark frames which are not calls.
pub(super) const INVALID_ID: i32 = -2;
pub(super) const CONTEXT_ID: i32 = -3;
pub(super) const PING_ID: i32 = -4;
pub(super) const SASL_ID: i32 = -33;

/// As a connection's real user, this gives up the trust that the peer has. No account's name holds a colon.
pub(super) const STRANGER: &str = "howdah:stranger";
/// Likewise, but keeps a task's.
pub(super) const TASK: &str = "howdah:task";

const LENGTH_BYTES: usize = 4;
/// What a connection keeps between calls, in each direction.
pub(super) const BUFFER_BYTES_IDLE_MAX: usize = 128 << 10;

/// Appends one frame, whose content `write` produces.
pub(super) fn append(buffer: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = buffer.len();
    buffer.extend_from_slice(&[0; LENGTH_BYTES]);
    write(buffer);
    let length = u32::try_from(buffer.len() - start - LENGTH_BYTES).expect("messages are far below 4 GiB");
    buffer[start..start + LENGTH_BYTES].copy_from_slice(&length.to_be_bytes());
}

pub(super) fn put(buffer: &mut Vec<u8>, message: &impl Message) {
    message.encode_length_delimited(buffer).expect("a Vec grows as needed");
}

#[derive(Debug, thiserror::Error)]
#[error("a frame of {length} bytes is over the limit of {limit}")]
pub(super) struct Oversized {
    length: usize,
    limit: usize,
}

/// Bytes received and not yet handled. It grows with what arrives, never with what a length field promises.
#[derive(Default)]
pub(super) struct Inbox(BytesMut);

impl Inbox {
    /// The content of the first frame, once all of it is here.
    pub(super) fn peek(&self, limit: usize) -> Result<Option<&[u8]>, Oversized> {
        let Some((length, rest)) = self.0.split_first_chunk() else { return Ok(None) };
        let length = u32::from_be_bytes(*length) as usize;
        if length > limit { Err(Oversized { length, limit }) } else { Ok(rest.get(..length)) }
    }

    /// Drops the first frame, whose content has `length` bytes.
    pub(super) fn consume(&mut self, length: usize) {
        self.0.advance(LENGTH_BYTES + length);
        if length > BUFFER_BYTES_IDLE_MAX && self.0.len() < length {
            self.shrink();
        }
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Keeps only the memory that the content needs.
    pub(super) fn shrink(&mut self) {
        self.0 = BytesMut::from(&self.0[..]);
    }

    /// The buffer to read into.
    pub(super) fn spare(&mut self) -> &mut BytesMut {
        self.0.reserve(16 << 10);
        &mut self.0
    }
}
