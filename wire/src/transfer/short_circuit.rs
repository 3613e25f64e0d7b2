//! A DataNode's local socket, where it hands a reader on its own host the open files of a replica.
//!
//! It is an abstract Unix socket named after the node, which needs no setting and leaves nothing behind. Anyone can
//! take such a name, so the caller checks who answers, just as the node checks who asks. The descriptors arrive with
//! the first byte of the reply. The socket takes the transfer port's operations too, at half the cost of TCP.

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
        hdfs::{DatanodeId, ExtendedBlock},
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

/// The port tells a node from one that runs on a copy of its directory, whose blocks have the same ids.
fn socket_name(node: &DatanodeId) -> String {
    format!("\0howdah-datanode-{}-{}", node.uuid, node.transfer_port)
}

/// Opens a node's socket. Needs a Tokio runtime.
pub fn listen(node: &DatanodeId) -> io::Result<UnixListener> {
    UnixListener::bind(socket_name(node))
}

/// Connects to a node that runs on this host as this user. [`io::ErrorKind::ConnectionRefused`] means that it does not
/// run on this host, and [`io::ErrorKind::PermissionDenied`] that another user holds its name.
pub async fn connect(node: &DatanodeId) -> io::Result<UnixStream> {
    let stream = UnixStream::connect(socket_name(node)).await?;
    if stream.peer_cred()?.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "another user holds the DataNode's local socket"));
    }
    Ok(stream)
}

/// Who is at the other end.
pub fn trust(stream: &UnixStream) -> Trust {
    stream.peer_cred().map_or(Trust::Stranger, |peer| Trust::of_uid(peer.uid()))
}

/// Asks a node for a replica's files. Whatever the failure, the caller can still read over TCP.
pub async fn request(node: &DatanodeId, block: &ExtendedBlock) -> io::Result<ReplicaFiles> {
    let mut stream = connect(node).await?;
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

/// Answers a request with the files. The reply is a few bytes, for which a peer that reads its replies has room.
pub fn grant(stream: impl AsFd, files: &ReplicaFiles) -> io::Result<()> {
    let granted = OperationResponse { short_circuit_version: Some(VERSION), ..OperationResponse::success() };
    let mut bytes = Vec::new();
    encode_message(&granted, &mut bytes);
    let descriptors = [files.data.as_fd(), files.meta.as_fd()];
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = SendAncillaryBuffer::new(&mut space);
    assert!(control.push(SendAncillaryMessage::ScmRights(&descriptors)), "there is room for two descriptors");
    let sent_bytes = rustix::net::sendmsg(stream, &[IoSlice::new(&bytes)], &mut control, SendFlags::NOSIGNAL)?;
    if sent_bytes == bytes.len() { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
}
