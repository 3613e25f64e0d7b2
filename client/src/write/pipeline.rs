//! The connection to the first node of a write pipeline, and who is to blame when it fails.

use std::io;
use std::time::Duration;

use bytes::{Buf, BytesMut};
use futures_util::FutureExt;
use howdah_wire::checksum::malformed;
use howdah_wire::proto::hdfs::DatanodeInfo;
use howdah_wire::proto::transfer::PipelineAck;
use howdah_wire::transfer::decode_message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::Client;
use crate::connections::Connection;
use crate::error::{cause_only, within};

/// Each node waits this much longer than the one after it, so the node next to a silent one notices first, and says so.
const PATIENCE_PER_NODE: Duration = Duration::from_secs(5);
/// Holds hundreds of acknowledgements.
const INBOX_BYTES: usize = 4 << 10;

/// A pipeline has failed.
#[derive(Debug)]
pub(super) struct Fault {
    /// The place in the pipeline of the node at fault. `None` if the connection just broke, which any node can cause.
    pub(super) culprit: Option<usize>,
    pub(super) cause: String,
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
        let is_first_node = matches!(error.kind(), io::ErrorKind::TimedOut | io::ErrorKind::InvalidData);
        Fault { culprit: is_first_node.then_some(0), cause: cause_only(&error) }
    }
}

pub(super) struct Pipeline {
    stream: Connection,
    inbox: BytesMut,
    node_count: usize,
    patience: Duration,
}

impl Pipeline {
    /// Sets up a pipeline through `nodes`, of which there is at least one. `request` is the encoded operation, and any
    /// packets that need not wait for its reply. A failure always has a culprit.
    pub(super) async fn open(client: &Client, nodes: &[DatanodeInfo], request: &[u8]) -> Result<Pipeline, Fault> {
        let patience = client.config().socket_timeout.saturating_add(PATIENCE_PER_NODE * nodes.len() as u32);
        let set_up = client.connections().ask(client.config(), &nodes[0].id, request);
        let (culprit, error) = match within(patience, set_up).await {
            Ok((stream, response)) if response.is_success() => {
                return Ok(Pipeline { stream, inbox: BytesMut::new(), node_count: nodes.len(), patience });
            }
            Ok((_, response)) => {
                let named = nodes.iter().position(|node| node.id.transfer_address() == response.first_bad_link());
                (named.unwrap_or(0), io::Error::other(response.message.unwrap_or_else(|| "refused".to_owned())))
            }
            Err(error) => (0, error),
        };
        Err(Fault { culprit: Some(culprit), cause: cause_only(&error) })
    }

    /// The connection, once the last packet is acknowledged.
    pub(super) fn into_connection(self) -> Connection {
        self.stream
    }

    /// Sends a packet's two parts in one call.
    pub(super) async fn send(&mut self, prefix: &[u8], data: &[u8]) -> Result<(), Fault> {
        let Err(error) = within(self.patience, self.stream.write_all_buf(&mut Buf::chain(prefix, data))).await else {
            return Ok(());
        };
        // Before it stopped reading, the first node may have said which node failed.
        while let Some(outcome) = self.ready_acknowledgement() {
            match outcome {
                Ok(_) => {}
                Err(fault) if fault.culprit.is_some() => return Err(fault),
                Err(_) => break,
            }
        }
        Err(error.into())
    }

    /// The number of the next packet that all nodes have taken.
    pub(super) async fn acknowledgement(&mut self) -> Result<i64, Fault> {
        let acknowledgement = within(self.patience, self.receive()).await?;
        judge(&acknowledgement, self.node_count)
    }

    /// Like [`acknowledgement`](Self::acknowledgement), but only if one has arrived.
    pub(super) fn ready_acknowledgement(&mut self) -> Option<Result<i64, Fault>> {
        let received = self.receive().now_or_never()?;
        Some(received.map_err(Fault::from).and_then(|acknowledgement| judge(&acknowledgement, self.node_count)))
    }

    /// Cancel-safe.
    async fn receive(&mut self) -> io::Result<PipelineAck> {
        loop {
            if let Some((message, size_bytes)) = decode_message(&self.inbox)? {
                self.inbox.advance(size_bytes);
                return Ok(message);
            }
            self.inbox.reserve(INBOX_BYTES);
            if self.stream.read_buf(&mut self.inbox).await? == 0 {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the node closed the connection"));
            }
        }
    }
}

/// The packet's number, if every node took it.
fn judge(acknowledgement: &PipelineAck, node_count: usize) -> Result<i64, Fault> {
    let reply_count = acknowledgement.replies.len();
    match acknowledgement.failure() {
        Some((node, status)) if node < node_count => {
            Err(Fault { culprit: Some(node), cause: format!("a packet failed with {}", status.as_str_name()) })
        }
        None if reply_count == node_count => Ok(acknowledgement.sequence),
        _ => Err(malformed(format!("{reply_count} replies came from {node_count} nodes")).into()),
    }
}

#[cfg(test)]
mod tests {
    use howdah_wire::proto::transfer::Status::{self, Error, Success};

    use super::*;

    #[test]
    fn a_packet_counts_only_if_every_node_took_it() {
        let verdict = |statuses: &[Status]| judge(&PipelineAck::new(7, statuses.to_vec()), 2).map_err(|f| f.culprit);
        assert_eq!(verdict(&[Success, Success]), Ok(7));
        assert_eq!(verdict(&[Success, Error]), Err(Some(1)));
        assert_eq!(verdict(&[Error]), Err(Some(0)));
        assert_eq!(verdict(&[Success]), Err(Some(0)));
        assert_eq!(verdict(&[Success, Success, Error]), Err(Some(0)));
    }
}
