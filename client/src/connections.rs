//! Connections to DataNodes. One whose read or write ended well is kept for a moment, for the next of either.

use std::io;
use std::time::Duration;

use howdah_wire::proto::hdfs::DatanodeId;
use howdah_wire::proto::transfer::OperationResponse;
use howdah_wire::transfer::read_message;
use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::config::Config;
use crate::idle::IdleCache;

/// Stays well below the usual limit of 1,024 descriptors.
const IDLE_MAX: usize = 128;
/// DataNodes close a connection after four idle seconds.
const LIFETIME: Duration = Duration::from_secs(3);

/// The buffer serves heads and small replies. Larger reads bypass it.
pub(crate) type Connection = BufReader<TcpStream>;

/// Idle connections, by the uuid of their node.
pub(crate) struct Connections(IdleCache<String, Connection>);

impl Connections {
    pub(crate) fn new() -> Connections {
        Connections(IdleCache::new(IDLE_MAX, LIFETIME))
    }

    /// Sends a request and reads the reply. The node may have closed a kept connection, so that gets a second try.
    pub(crate) async fn ask(
        &self,
        config: &Config,
        node: &DatanodeId,
        request: &[u8],
    ) -> io::Result<(Connection, OperationResponse)> {
        let exchange = |mut connection: Connection| async move {
            connection.write_all(request).await?;
            read_message(&mut connection).await.map(|response| (connection, response))
        };
        if let Some(connection) = self.0.take(&node.uuid)
            && let Ok(answered) = exchange(connection).await
        {
            return Ok(answered);
        }
        exchange(BufReader::new(config.dial(node).await?)).await
    }

    pub(crate) fn keep(&self, node_uuid: String, connection: Connection) {
        self.0.put(node_uuid, connection);
    }
}
