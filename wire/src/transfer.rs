//! Operations on a DataNode's transfer port: a version, a code, and a message with its size in front.
//!
//! Replies and acknowledgements are such messages too. A connection carries one operation at a time, and after one
//! that succeeded it may carry another.

pub mod short_circuit;

use std::io;

use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::{
    checksum::malformed,
    proto::transfer::{
        BlockChecksum, OperationResponse, ReadBlock, ShortCircuitAccess, Status, TransferBlock, WriteBlock,
    },
};

const VERSION: u16 = 28;
/// The largest honest message lists a pipeline's nodes, at about 200 bytes each.
const MESSAGE_BYTES_MAX: usize = 256 << 10;
/// Enough seven-bit groups to state [`MESSAGE_BYTES_MAX`].
const SIZE_BYTES_MAX: usize = 3;

/// What a client asks of a DataNode.
#[derive(Debug, Clone, PartialEq)]
pub enum Operation {
    Write(WriteBlock),
    Read(ReadBlock),
    Checksum(BlockChecksum),
    Transfer(TransferBlock),
    ShortCircuit(ShortCircuitAccess),
}

impl Operation {
    const WRITE: u8 = 80;
    const READ: u8 = 81;
    const CHECKSUM: u8 = 85;
    const TRANSFER: u8 = 86;
    const SHORT_CIRCUIT: u8 = 87;

    pub fn encode(&self, buffer: &mut Vec<u8>) {
        fn put(buffer: &mut Vec<u8>, code: u8, message: &impl Message) {
            buffer.extend(VERSION.to_be_bytes());
            buffer.push(code);
            encode_message(message, buffer);
        }
        match self {
            Self::Write(message) => put(buffer, Self::WRITE, message),
            Self::Read(message) => put(buffer, Self::READ, message),
            Self::Checksum(message) => put(buffer, Self::CHECKSUM, message),
            Self::Transfer(message) => put(buffer, Self::TRANSFER, message),
            Self::ShortCircuit(message) => put(buffer, Self::SHORT_CIRCUIT, message),
        }
    }

    /// The operation at the start of `bytes` and its size, or `None` if more bytes are needed. One that Howdah lacks
    /// fails as [`io::ErrorKind::Unsupported`].
    pub fn decode(bytes: &[u8]) -> io::Result<Option<(Self, usize)>> {
        fn take<M: Message + Default>(
            bytes: &[u8],
            wrap: fn(M) -> Operation,
        ) -> io::Result<Option<(Operation, usize)>> {
            Ok(decode_message(bytes)?.map(|(message, size)| (wrap(message), size + 3)))
        }
        let Some((&[high, low, code], rest)) = bytes.split_first_chunk() else { return Ok(None) };
        let lacking = match (u16::from_be_bytes([high, low]), code) {
            (VERSION, Self::WRITE) => return take(rest, Self::Write),
            (VERSION, Self::READ) => return take(rest, Self::Read),
            (VERSION, Self::CHECKSUM) => return take(rest, Self::Checksum),
            (VERSION, Self::TRANSFER) => return take(rest, Self::Transfer),
            (VERSION, Self::SHORT_CIRCUIT) => return take(rest, Self::ShortCircuit),
            (VERSION, 83 | 84) => "the moves of Hadoop's balancer".to_owned(),
            (VERSION, 90) => "erasure coding".to_owned(),
            (VERSION, code) => format!("transfer operation {code}"),
            (0xDEAD, 0xBE) => "SASL on the transfer port; unset dfs.data.transfer.protection".to_owned(),
            _ => return Err(malformed(format!("this is a DataNode's transfer port, which speaks version {VERSION}"))),
        };
        Err(io::Error::new(io::ErrorKind::Unsupported, format!("Howdah does not implement {lacking}")))
    }
}

pub fn encode_message(message: &impl Message, buffer: &mut Vec<u8>) {
    message.encode_length_delimited(buffer).expect("a vector grows");
}

/// The message at the start of `bytes` and its size, or `None` if more bytes are needed. With a buffer, this gives a
/// cancel-safe reader.
pub fn decode_message<M: Message + Default>(bytes: &[u8]) -> io::Result<Option<(M, usize)>> {
    let Some((message_bytes, size_bytes)) = decode_size(bytes)? else { return Ok(None) };
    let Some(message) = bytes[size_bytes..].get(..message_bytes) else { return Ok(None) };
    Ok(Some((M::decode(message).map_err(malformed)?, size_bytes + message_bytes)))
}

/// Reads a message and not a byte more, in small reads that want a buffered reader. Not cancel-safe.
pub async fn read_message<M: Message + Default>(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<M> {
    let mut bytes = Vec::new();
    loop {
        bytes.push(reader.read_u8().await?);
        if let Some((message_bytes, _)) = decode_size(&bytes)? {
            bytes.resize(message_bytes, 0);
            reader.read_exact(&mut bytes).await?;
            return M::decode(&bytes[..]).map_err(malformed);
        }
    }
}

/// The size of the message that follows, and of the size itself.
fn decode_size(bytes: &[u8]) -> io::Result<Option<(usize, usize)>> {
    match bytes.iter().take(SIZE_BYTES_MAX).position(|byte| byte & 0x80 == 0) {
        None if bytes.len() < SIZE_BYTES_MAX => return Ok(None),
        None => {}
        Some(last) => {
            let message_bytes = prost::decode_length_delimiter(bytes).map_err(malformed)?;
            if message_bytes <= MESSAGE_BYTES_MAX {
                return Ok(Some((message_bytes, last + 1)));
            }
        }
    }
    Err(malformed(format!("a message is larger than {MESSAGE_BYTES_MAX} bytes")))
}

impl OperationResponse {
    /// The first bad link is always present, because the Go client hangs on a reply of under five bytes.
    pub fn success() -> Self {
        Self { status: Status::Success.into(), first_bad_link: Some(String::new()), ..Self::default() }
    }

    pub fn failure(status: Status, cause: impl ToString) -> Self {
        Self { status: status.into(), message: Some(cause.to_string()), ..Self::success() }
    }

    /// Unlike `status()`, this does not take a status that has no name here for success.
    pub fn is_success(&self) -> bool {
        self.status == i32::from(Status::Success)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operation_decodes_only_once_it_is_whole() {
        let mut read = ReadBlock { offset: 5, length: 9, ..ReadBlock::default() };
        read.header.client_name = "long enough for a size of two bytes ".repeat(5);
        let (operation, mut bytes) = (Operation::Read(read), Vec::new());
        operation.encode(&mut bytes);
        assert_eq!(bytes[..3], [0, 28, 81]);
        assert!((0..bytes.len()).all(|cut| Operation::decode(&bytes[..cut]).unwrap().is_none()));
        assert_eq!(Operation::decode(&bytes).unwrap(), Some((operation, bytes.len())));
    }

    #[test]
    fn what_is_lacking_differs_from_what_is_malformed() {
        let kind = |bytes: &[u8]| Operation::decode(bytes).unwrap_err().kind();
        assert_eq!(kind(&[0, 28, 90]), io::ErrorKind::Unsupported);
        assert_eq!(kind(b"GET / HTTP/1.1"), io::ErrorKind::InvalidData);
        assert_eq!(kind(&[0, 28, 80, 0xFF, 0xFF, 0x7F]), io::ErrorKind::InvalidData);
        assert_eq!(kind(&[0, 28, 80, 0xFF, 0xFF, 0xFF]), io::ErrorKind::InvalidData);
    }

    #[tokio::test]
    async fn reading_a_message_leaves_what_follows() {
        let (sent, mut bytes) = (OperationResponse::failure(Status::Error, "x".repeat(300)), Vec::new());
        encode_message(&sent, &mut bytes);
        bytes.push(42);
        let mut reader = &bytes[..];
        assert_eq!(read_message::<OperationResponse>(&mut reader).await.unwrap(), sent);
        assert_eq!(reader, [42]);
    }
}
