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
            // A node may refuse a long request, and hang up, before all of it is sent. Its reply still says why.
            let sent = connection.write_all(request).await;
            match read_message(&mut connection).await {
                Ok(response) => Ok((connection, response)),
                Err(error) => sent.and(Err(error)),
            }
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

#[cfg(test)]
mod tests {
    use howdah_wire::proto::transfer::Status;
    use howdah_wire::settings::Settings;
    use howdah_wire::transfer::encode_message;
    use tokio::io::AsyncReadExt;
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn a_refusal_is_heard_even_if_the_node_hangs_up_on_the_request() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let transfer_port = listener.local_addr().unwrap().port().into();
        tokio::spawn(async move {
            let (mut stream, _) = listener.accept().await.unwrap();
            let mut reply = Vec::new();
            encode_message(&OperationResponse::failure(Status::Error, "the next node is down"), &mut reply);
            stream.read_u8().await.unwrap();
            stream.write_all(&reply).await.unwrap();
        });
        let node = DatanodeId { ip_address: "127.0.0.1".into(), transfer_port, ..DatanodeId::default() };
        let (config, too_long_for_a_socket) =
            (Config::new(&Settings::default(), Default::default()).unwrap(), vec![0; 32 << 20]);
        let (_, response) = Connections::new().ask(&config, &node, &too_long_for_a_socket).await.unwrap();
        assert_eq!(response.message(), "the next node is down");
    }
}
