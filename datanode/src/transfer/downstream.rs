//! Connections to the next node of a pipeline. One that has carried a whole block is kept for a moment, because for a
//! small file, connecting costs more than all the rest.

use std::{
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use howdah_gate::Protocol;
use howdah_wire::{
    proto::{
        hdfs::DatanodeId,
        transfer::{OperationResponse, Status, WriteBlock},
    },
    transfer::{Operation, decode_message, short_circuit},
};
use parking_lot::Mutex;
use rustix::net::SendFlags;
use tokio::runtime::Handle;

use super::socket::{Alarm, Socket};
use crate::node::Node;

/// Each one holds a thread on the other node.
const IDLE_CONNECTIONS_MAX: usize = 256;

/// A connection to the next node.
pub(super) struct Downstream {
    pub(super) socket: Socket,
    /// The `ip:port` that was dialled.
    pub(super) address: String,
}

pub(super) struct Neighbours {
    node: Arc<Node>,
    alarm: Arc<Alarm>,
    runtime: Handle,
    /// Oldest first.
    idle: Mutex<Vec<(Instant, Downstream)>>,
}

impl Neighbours {
    pub(super) fn new(node: Arc<Node>, alarm: Arc<Alarm>) -> Self {
        Self { node, alarm, runtime: Handle::current(), idle: Mutex::default() }
    }

    /// Passes a request on, if this node is not the last. A failure names the first node that is at fault.
    pub(super) fn extend_pipeline(&self, request: &WriteBlock) -> Result<Option<Downstream>, Box<OperationResponse>> {
        let Some(next) = request.targets.first() else { return Ok(None) };
        let mut operation = Vec::new();
        Operation::Write(for_next_node(request)).encode(&mut operation);
        let (inside, address) = (next.inside_id(), next.id.transfer_address());
        let timeout = self.node.tuning.pipeline_timeout(request.targets.len());
        let mut response = match self.ask(&inside, &operation, timeout) {
            Ok((socket, response)) if response.is_success() => {
                return Ok(Some(Downstream { socket, address: inside.transfer_address() }));
            }
            Ok((_, response)) => response,
            Err(error) => {
                OperationResponse::failure(Status::Error, format!("cannot reach the DataNode {address}: {error}"))
            }
        };
        if response.first_bad_link().is_empty() {
            response.first_bad_link = Some(address);
        }
        Err(Box::new(response))
    }

    pub(super) fn keep(&self, downstream: Option<Downstream>) {
        let Some(downstream) = downstream.filter(|it| it.socket.received().is_empty()) else { return };
        let mut idle = self.idle.lock();
        if idle.len() < IDLE_CONNECTIONS_MAX {
            idle.push((Instant::now(), downstream));
        }
    }

    /// Sends an encoded operation, and reads its reply.
    pub(super) fn ask(
        &self,
        node: &DatanodeId,
        operation: &[u8],
        timeout: Duration,
    ) -> io::Result<(Socket, OperationResponse)> {
        let exchange = |mut socket: Socket| {
            socket.timeout = timeout;
            socket.send(operation, SendFlags::empty())?;
            socket.read(timeout, decode_message).map(|response| (socket, response))
        };
        match self.take_idle(&node.transfer_address()).map(exchange) {
            Some(Ok(answer)) => Ok(answer),
            Some(Err(error)) if error.kind() == io::ErrorKind::TimedOut => Err(error),
            // The other side may have closed an idle connection, which says nothing against it.
            Some(Err(_)) | None => exchange(self.connect(node, timeout)?),
        }
    }

    fn take_idle(&self, address: &str) -> Option<Socket> {
        let mut idle = self.idle.lock();
        let expired = idle.partition_point(|(since, _)| since.elapsed() > self.node.tuning.keepalive / 2);
        idle.drain(..expired);
        let newest = idle.iter().rposition(|(_, downstream)| downstream.address == address)?;
        Some(idle.remove(newest).1.socket)
    }

    fn connect(&self, node: &DatanodeId, timeout: Duration) -> io::Result<Socket> {
        let port = u16::try_from(node.transfer_port).map_err(io::Error::other)?;
        self.runtime.block_on(async {
            if let Ok(stream) = short_circuit::connect(node).await {
                return Socket::local(stream, Arc::clone(&self.alarm), timeout);
            }
            let credential = self.node.gate.credential();
            let connecting = credential.connect((node.ip_address.as_str(), port), Protocol::Transfer);
            let connecting = tokio::time::timeout(timeout, connecting);
            let stream =
                self.node.stop.run_until_cancelled(connecting).await.ok_or(io::ErrorKind::Interrupted)???;
            Socket::new(stream, Arc::clone(&self.alarm), timeout)
        })
    }
}

fn for_next_node(request: &WriteBlock) -> WriteBlock {
    fn shift<T>(list: &mut Vec<T>) -> Option<T> {
        (!list.is_empty()).then(|| list.remove(0))
    }
    let mut next = request.clone();
    shift(&mut next.targets);
    next.storage_type = shift(&mut next.target_storage_types);
    next.storage_id = shift(&mut next.target_storage_ids);
    next
}
