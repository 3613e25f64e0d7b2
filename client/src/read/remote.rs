//! Reading a range of a replica over TCP. A packet's data goes from the socket straight into the caller's buffer.
//!
//! Packets must follow one another without a gap, each from the start of a chunk. A connection goes back to the cache
//! only once its range has been read to the end and found good.

use std::io;
use std::ops::Range;

use howdah_wire::checksum::{Checksum, malformed};
use howdah_wire::packet::Head;
use howdah_wire::proto::hdfs::{DatanodeId, LocatedBlock};
use howdah_wire::proto::transfer::{BlockHeader, ClientHeader, ReadBlock, ReadStatus, Status};
use howdah_wire::transfer::{Operation, encode_message};
use tokio::io::AsyncReadExt;

use super::{Failure, PIECE_BYTES, keep_good_part};
use crate::Client;
use crate::connections::Connection;
use crate::error::{one_line, within};

pub(super) struct RemoteChunks {
    client: Client,
    node_uuid: String,
    /// Gone once the range is finished, or has failed.
    connection: Option<Connection>,
    pub(super) checksum: Checksum,
    /// Where in the block the next byte from the socket belongs.
    pub(super) offset_bytes: u64,
    /// The end of the range that was asked for. The node sends on to the end of that chunk.
    pub(super) end_bytes: u64,
    /// The part of the block that the current packet covers, and its sums.
    packet: Range<u64>,
    sums: Vec<u8>,
    /// The chunk at `offset_bytes` was bad.
    damaged: bool,
}

impl RemoteChunks {
    /// Asks a node for a range of a block.
    pub(super) async fn open(
        client: &Client,
        block: &LocatedBlock,
        node: &DatanodeId,
        range: Range<u64>,
        verify: bool,
    ) -> Result<RemoteChunks, Failure> {
        let base = BlockHeader { block: block.block.clone(), token: Some(block.token.clone()) };
        let header = ClientHeader { base, client_name: client.lease().holder().to_owned() };
        let (offset, length) = (range.start, range.end - range.start);
        let mut request = Vec::new();
        Operation::Read(ReadBlock { header, offset, length, send_checksums: Some(verify) }).encode(&mut request);
        // The node wants this before the next request, and makes nothing of it. Sent now, it wakes nobody.
        encode_message(&ReadStatus { status: Status::Success.into() }, &mut request);

        let (connection, response) =
            within(client.config().socket_timeout, client.connections().ask(client.config(), node, &request)).await?;
        if !response.is_success() {
            return Err(Failure::Refused(one_line(response.message())));
        }
        let info = response.read_checksum.ok_or_else(|| malformed("the reply names no checksum"))?;
        let checksum = Checksum::try_from(info.checksum)?;
        let offset_bytes = checksum.chunk_start(offset);
        if info.chunk_offset != offset_bytes {
            return Err(malformed(format!("the reply starts at byte {}, not {offset_bytes}", info.chunk_offset)).into());
        }
        Ok(RemoteChunks {
            client: client.clone(),
            node_uuid: node.uuid.clone(),
            connection: Some(connection),
            checksum,
            offset_bytes,
            end_bytes: range.end,
            packet: offset_bytes..offset_bytes,
            sums: Vec::new(),
            damaged: false,
        })
    }

    /// Reads the next verified chunks, at least one, into a buffer of whole chunks.
    pub(super) async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Failure> {
        let Some(mut connection) = self.connection.take() else {
            return Err(if self.damaged { Failure::Damaged } else { malformed("the read has ended").into() });
        };
        let limit = self.client.config().socket_timeout;
        if self.offset_bytes == self.packet.end {
            within(limit, self.start_packet(&mut connection)).await?;
        }
        let piece_bytes = PIECE_BYTES.next_multiple_of(self.checksum.chunk_bytes());
        let length_bytes = buffer.len().min(piece_bytes).min((self.packet.end - self.offset_bytes) as usize);
        let data = &mut buffer[..length_bytes];
        if let Err(error) = within(limit, connection.read_exact(data)).await {
            return keep_good_part(data, 0, error.into());
        }
        let sums = &self.sums[self.checksum.sums_bytes(self.offset_bytes - self.packet.start) as usize..];
        if let Err(mismatch) = self.checksum.verify(data, sums) {
            self.damaged = true;
            self.offset_bytes += mismatch.offset_bytes as u64;
            return keep_good_part(data, mismatch.offset_bytes, Failure::Damaged);
        }

        self.offset_bytes += length_bytes as u64;
        if self.offset_bytes < self.end_bytes {
            self.connection = Some(connection);
        } else if self.offset_bytes == self.packet.end && within(limit, finish(&mut connection)).await.is_ok() {
            self.client.connections().keep(self.node_uuid.clone(), connection);
        }
        Ok(length_bytes)
    }

    /// Reads all of a packet but its data.
    async fn start_packet(&mut self, connection: &mut Connection) -> io::Result<()> {
        let head = Head::read(connection).await?;
        if head.data_bytes == 0 {
            return Err(malformed(format!("the replica ends early, at byte {}", self.offset_bytes)));
        }
        if head.offset_bytes != self.offset_bytes
            || head.offset_bytes != self.checksum.chunk_start(head.offset_bytes)
            || head.sums_bytes as u64 != self.checksum.sums_bytes(head.data_bytes as u64)
        {
            return Err(malformed(format!("a packet does not fit at byte {}", self.offset_bytes)));
        }
        self.packet = head.offset_bytes..head.offset_bytes + head.data_bytes as u64;
        self.sums.resize(head.sums_bytes, 0);
        connection.read_exact(&mut self.sums).await?;
        Ok(())
    }
}

/// Ends a read, which readies the connection for another.
async fn finish(connection: &mut Connection) -> io::Result<()> {
    let head = Head::read(connection).await?;
    if !head.last || head.body_bytes() > 0 {
        return Err(malformed("the node sent more than was asked for"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use howdah_wire::proto::transfer::{OperationResponse, ReadChecksumInfo};
    use howdah_wire::settings::Settings;
    use tokio::io::AsyncWriteExt;
    use tokio::net::TcpListener;

    use super::*;

    const DATA: [u8; 2_048] = [7; 2_048];

    /// A successful reply, then these ranges of [`DATA`] with heads that `spoil` may change, then the last packet.
    fn reply(ranges: &[Range<usize>], spoil: fn(&mut Head)) -> Vec<u8> {
        let (checksum, mut bytes) = (Checksum::default(), Vec::new());
        let read_checksum = Some(ReadChecksumInfo { checksum: checksum.into(), chunk_offset: 0 });
        encode_message(&OperationResponse { read_checksum, ..OperationResponse::success() }, &mut bytes);
        for range in ranges {
            let (data, mut sums) = (&DATA[range.clone()], Vec::new());
            checksum.append_sums(data, &mut sums);
            let (offset_bytes, sums_bytes, data_bytes) = (range.start as u64, sums.len(), data.len());
            let mut head = Head { offset_bytes, sums_bytes, data_bytes, ..Head::default() };
            spoil(&mut head);
            head.encode(&mut bytes);
            bytes.extend([&sums[..head.sums_bytes], data].concat());
        }
        Head { last: true, ..Head::default() }.encode(&mut bytes);
        bytes
    }

    /// A node that sends one script on each connection, whatever it is asked, and then accepts no more.
    async fn scripted_node(scripts: Vec<Vec<u8>>) -> DatanodeId {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let transfer_port = listener.local_addr().unwrap().port().into();
        tokio::spawn(async move {
            for script in scripts {
                let (mut stream, _) = listener.accept().await.unwrap();
                stream.write_all(&script).await.and(stream.shutdown().await).unwrap();
                tokio::spawn(async move { stream.read_to_end(&mut Vec::new()).await });
            }
        });
        DatanodeId { ip_address: "127.0.0.1".into(), transfer_port, ..DatanodeId::default() }
    }

    /// How many bytes of [`DATA`] arrive before the first failure.
    async fn delivered_bytes(client: &Client, node: &DatanodeId) -> usize {
        let range = 0..DATA.len() as u64;
        let mut chunks = RemoteChunks::open(client, &LocatedBlock::default(), node, range, true).await.unwrap();
        let (mut buffer, mut length_bytes) = ([0; DATA.len()], 0);
        while let Ok(read_bytes) = chunks.read(&mut buffer[length_bytes..]).await {
            length_bytes += read_bytes;
        }
        assert_eq!(buffer[..length_bytes], DATA[..length_bytes]);
        assert!(buffer[length_bytes..].iter().all(|&byte| byte == 0), "unverified bytes were left in the buffer");
        length_bytes
    }

    #[tokio::test]
    async fn a_connection_serves_reads_until_the_node_closes_it() {
        let whole = reply(&[0..1_024, 1_024..2_048], |_| {});
        let node = scripted_node(vec![whole.repeat(3), whole]).await;
        let client = Client::new(&Settings::default()).unwrap();
        for _ in 0..4 {
            assert_eq!(delivered_bytes(&client, &node).await, DATA.len());
        }
    }

    #[tokio::test]
    async fn nothing_is_taken_from_a_packet_that_does_not_fit() {
        let halves = [0..1_024, 1_024..2_048];
        let whole = reply(&halves, |_| {});
        let cases = [
            ("a gap", reply(&[0..512, 1_024..2_048], |_| {}), 512),
            ("a repeat", reply(&[0..1_024, 512..2_048], |_| {}), 1_024),
            ("an early end", reply(&halves[..1], |_| {}), 1_024),
            ("a split chunk", reply(&[0..700, 700..2_048], |_| {}), 700),
            ("no sums", reply(&halves, |head| head.sums_bytes = 0), 0),
            ("a broken connection", whole[..whole.len() - 500].to_vec(), 1_024),
        ];
        for (fault, script, good_bytes) in cases {
            let client = Client::new(&Settings::default()).unwrap();
            assert_eq!(delivered_bytes(&client, &scripted_node(vec![script]).await).await, good_bytes, "{fault}");
        }
    }
}
