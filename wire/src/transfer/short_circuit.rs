//! Short-circuit reads: a DataNode hands a reader on its own host the open files of a replica.
//!
//! The two meet at an abstract Unix socket named after the node, which needs no setting and leaves nothing behind.
//! Anyone can take such a name, so the reader checks who answers, just as the node checks who asks. A connection
//! carries one request, and the descriptors arrive with the first byte of the reply.

use std::{
    fs::File,
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    os::fd::AsFd,
};

use howdah_gate::Trust;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Interest},
    net::{UnixListener, UnixStream},
};

use super::{Operation, encode_message, read_message};
use crate::{
    checksum::malformed,
    proto::{
        hdfs::ExtendedBlock,
        transfer::{BlockHeader, OperationResponse, ShortCircuitAccess},
    },
};

/// A replica of at most this size is usually packed among others, so asking for its files is a wasted round trip.
pub const PACKED_BYTES_MAX: u64 = 256 << 10;
/// The layout of the meta file.
const VERSION: u32 = 1;
const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(2));

/// A finalized replica, open for reading.
#[derive(Debug)]
pub struct ReplicaFiles {
    pub data: File,
    /// A header for [`Checksum::from_meta_header`](crate::checksum::Checksum::from_meta_header), then the sums.
    pub meta: File,
}

fn socket_name(node_uuid: &str) -> String {
    format!("\0howdah-datanode-{node_uuid}")
}

/// Opens a node's socket. Needs a Tokio runtime.
pub fn listen(node_uuid: &str) -> io::Result<UnixListener> {
    UnixListener::bind(socket_name(node_uuid))
}

/// Who is at the other end.
pub fn trust(stream: &UnixStream) -> Trust {
    stream.peer_cred().map_or(Trust::Stranger, |peer| Trust::of_uid(peer.uid()))
}

/// Asks a node for a replica's files. Whatever the failure, the caller can still read over TCP.
/// [`io::ErrorKind::ConnectionRefused`] means that the node does not run on this host.
pub async fn request(node_uuid: &str, block: &ExtendedBlock) -> io::Result<ReplicaFiles> {
    let mut stream = UnixStream::connect(socket_name(node_uuid)).await?;
    if trust(&stream) != Trust::Owner {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "another user holds the DataNode's local socket"));
    }
    let (header, mut bytes) = (BlockHeader { block: block.clone(), token: None }, Vec::new());
    Operation::ShortCircuit(ShortCircuitAccess { header, max_version: VERSION }).encode(&mut bytes);
    stream.write_all(&bytes).await?;

    let mut start = [0; 256];
    let (start_bytes, files) = stream.async_io(Interest::READABLE, || receive(&stream, &mut start)).await?;
    let response: OperationResponse = read_message(&mut start[..start_bytes].chain(stream)).await?;
    if !response.is_success() {
        return Err(io::Error::other(response.message()));
    }
    let [data, meta] = files.try_into().map_err(|_| malformed("the reply lacks the replica's two files"))?;
    Ok(ReplicaFiles { data, meta })
}

fn receive(stream: &UnixStream, buffer: &mut [u8]) -> io::Result<(usize, Vec<File>)> {
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = rustix::net::recvmsg(stream, &mut [IoSliceMut::new(buffer)], &mut control, RecvFlags::CMSG_CLOEXEC)?;
    let mut files = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(descriptors) = message {
            files.extend(descriptors.map(File::from));
        }
    }
    Ok((received.bytes, files))
}

/// Answers a request with the files, or with a failure.
pub async fn answer(stream: &mut UnixStream, outcome: Result<ReplicaFiles, OperationResponse>) -> io::Result<()> {
    let granted = OperationResponse { short_circuit_version: Some(VERSION), ..OperationResponse::success() };
    let mut bytes = Vec::new();
    encode_message(outcome.as_ref().err().unwrap_or(&granted), &mut bytes);
    let sent_bytes = match outcome {
        Ok(files) => stream.async_io(Interest::WRITABLE, || send(stream, &bytes, &files)).await?,
        Err(_) => 0,
    };
    stream.write_all(&bytes[sent_bytes..]).await
}

fn send(stream: &UnixStream, bytes: &[u8], files: &ReplicaFiles) -> io::Result<usize> {
    let descriptors = [files.data.as_fd(), files.meta.as_fd()];
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = SendAncillaryBuffer::new(&mut space);
    assert!(control.push(SendAncillaryMessage::ScmRights(&descriptors)), "there is room for two descriptors");
    Ok(rustix::net::sendmsg(stream, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL)?)
}
