//! One end of a transfer connection, with no retries and no buffering of its own.

use howdah_wire::{
    checksum::Checksum,
    packet::Head,
    proto::{
        hdfs::{DatanodeId, DatanodeInfo, ExtendedBlock},
        transfer::*,
    },
    transfer::{Operation, encode_message, read_message},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::rig::soon;

pub(crate) struct Peer(pub(crate) BufReader<TcpStream>);

pub(crate) fn header(block: &ExtendedBlock) -> ClientHeader {
    ClientHeader { base: BlockHeader { block: block.clone(), token: None }, client_name: "test".into() }
}

/// Creates a block on a pipeline, when sent to its first node.
pub(crate) fn create(block: &ExtendedBlock, pipeline: &[DatanodeId]) -> WriteBlock {
    WriteBlock {
        header: header(block),
        targets: pipeline[1..].iter().map(|id| DatanodeInfo { id: id.clone(), ..DatanodeInfo::default() }).collect(),
        stage: Stage::Create.into(),
        checksum: Checksum::default().into(),
        ..WriteBlock::default()
    }
}

/// Without data, the packet is the last.
pub(crate) fn packet(sequence: i64, offset_bytes: usize, data: &[u8]) -> Vec<u8> {
    let head = Head { offset_bytes: offset_bytes as u64, sequence, last: data.is_empty(), ..Head::default() };
    packet_with(head, Checksum::default(), data)
}

pub(crate) fn packet_with(head: Head, checksum: Checksum, data: &[u8]) -> Vec<u8> {
    let (data_bytes, mut bytes) = (data.len(), Vec::new());
    Head { data_bytes, sums_bytes: checksum.sums_bytes(data_bytes as u64) as usize, ..head }.encode(&mut bytes);
    checksum.append_sums(data, &mut bytes);
    bytes.extend(data);
    bytes
}

impl Peer {
    pub(crate) async fn connect(node: &DatanodeId) -> Self {
        let stream = TcpStream::connect(node.transfer_address()).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    /// A connection on which a block has been created.
    pub(crate) async fn writing(block: &ExtendedBlock, pipeline: &[DatanodeId]) -> Self {
        let mut peer = Self::connect(&pipeline[0]).await;
        assert_eq!(peer.ask(Operation::Write(create(block, pipeline))).await, OperationResponse::success());
        peer
    }

    pub(crate) async fn send(&mut self, bytes: &[u8]) {
        soon(self.0.write_all(bytes)).await.unwrap();
    }

    pub(crate) async fn send_message(&mut self, message: &impl prost::Message) {
        let mut bytes = Vec::new();
        encode_message(message, &mut bytes);
        self.send(&bytes).await;
    }

    pub(crate) async fn receive<M: prost::Message + Default>(&mut self) -> M {
        soon(read_message(&mut self.0)).await.unwrap()
    }

    pub(crate) async fn ask(&mut self, operation: Operation) -> OperationResponse {
        let mut bytes = Vec::new();
        operation.encode(&mut bytes);
        self.send(&bytes).await;
        self.receive().await
    }

    /// Sends a packet, which so many nodes must acknowledge.
    pub(crate) async fn deliver(&mut self, packet: &[u8], node_count: usize) {
        self.send(packet).await;
        let sequence = Head::decode(packet).unwrap().unwrap().0.sequence;
        assert_eq!(self.receive::<PipelineAck>().await, PipelineAck::new(sequence, vec![Status::Success; node_count]));
    }

    /// The next failure that is reported: the place of the node in the pipeline, and its status.
    pub(crate) async fn failure(&mut self) -> (usize, Status) {
        loop {
            if let Some(failure) = self.receive::<PipelineAck>().await.failure() {
                return failure;
            }
        }
    }

    pub(crate) async fn is_closed(&mut self) -> bool {
        soon(self.0.read(&mut [0])).await.unwrap() == 0
    }

    /// Writes a whole block in one go, before any reply.
    pub(crate) async fn put(&mut self, block: &ExtendedBlock, pipeline: &[DatanodeId], data: &[u8]) {
        const PACKET_BYTES: usize = 126 * 512;
        let mut bytes = Vec::new();
        Operation::Write(create(block, pipeline)).encode(&mut bytes);
        let last = data.len().div_ceil(PACKET_BYTES) as i64;
        for (sequence, piece) in (0..).zip(data.chunks(PACKET_BYTES)) {
            bytes.extend(packet(sequence, sequence as usize * PACKET_BYTES, piece));
        }
        bytes.extend(packet(last, data.len(), &[]));
        self.send(&bytes).await;
        assert_eq!(self.receive::<OperationResponse>().await, OperationResponse::success());
        for sequence in 0..=last {
            assert_eq!(
                self.receive::<PipelineAck>().await,
                PipelineAck::new(sequence, vec![Status::Success; pipeline.len()])
            );
        }
    }

    /// Reads and verifies a range, or returns the message of the refusal.
    pub(crate) async fn read(
        &mut self,
        block: &ExtendedBlock,
        offset: usize,
        length: usize,
    ) -> Result<Vec<u8>, String> {
        let request =
            ReadBlock { header: header(block), offset: offset as u64, length: length as u64, send_checksums: None };
        let response = self.ask(Operation::Read(request)).await;
        let Some(ReadChecksumInfo { checksum, chunk_offset }) = response.read_checksum else {
            return Err(response.message.unwrap());
        };
        let (checksum, mut data) = (Checksum::try_from(checksum).unwrap(), Vec::new());
        assert!(checksum.sums_bytes(1) > 0, "the data comes without sums");
        for sequence in 0.. {
            let head = soon(Head::read(&mut self.0)).await.unwrap();
            let expected = (sequence, chunk_offset + data.len() as u64, head.data_bytes == 0);
            assert_eq!((head.sequence, head.offset_bytes, head.last), expected);
            if head.last {
                break;
            }
            let mut body = vec![0; head.body_bytes()];
            soon(self.0.read_exact(&mut body)).await.unwrap();
            checksum.verify(&body[head.sums_bytes..], &body[..head.sums_bytes]).unwrap();
            data.extend(&body[head.sums_bytes..]);
        }
        self.send_message(&ReadStatus { status: Status::ChecksumOk.into() }).await;
        Ok(data[offset - chunk_offset as usize..][..length].to_vec())
    }
}

pub(crate) async fn put(block: &ExtendedBlock, pipeline: &[DatanodeId], data: &[u8]) {
    Peer::connect(&pipeline[0]).await.put(block, pipeline, data).await;
}

pub(crate) async fn assert_stored(nodes: &[DatanodeId], block: &ExtendedBlock, data: &[u8]) {
    for node in nodes {
        let mut peer = Peer::connect(node).await;
        assert!(peer.read(block, 0, data.len()).await.unwrap() == data, "block {} differs", block.block_id);
        assert!(peer.read(block, 0, data.len() + 1).await.is_err(), "block {} is too long", block.block_id);
    }
}
