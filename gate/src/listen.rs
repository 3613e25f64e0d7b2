//! Listening and accepting, the same way on every port.

use std::{io, net::SocketAddr, time::Duration};

use tokio::net::{TcpListener, TcpSocket, TcpStream};

/// Room for a burst of clients. The kernel lowers it to `net.core.somaxconn`.
const BACKLOG: u32 = 4_096;
/// Accepting fails when descriptors run out, and trying again at once would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error("{0} is already in use; stop the program that listens there, or pass --free-ports")]
    InUse(SocketAddr),
    #[error("cannot listen on {address}: {cause}; check --listen")]
    Other { address: SocketAddr, cause: io::Error },
}

/// Listens on `address`, where port 0 stands for any free port. Needs a Tokio runtime.
pub fn listen(address: SocketAddr) -> Result<TcpListener, ListenError> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
        socket.set_reuseaddr(true)?;
        // Accepted sockets inherit these two.
        socket.set_nodelay(true)?;
        socket.set_keepalive(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bind().map_err(|cause: io::Error| match cause.kind() {
        io::ErrorKind::AddrInUse => ListenError::InUse(address),
        _ => ListenError::Other { address, cause },
    })
}

/// The next connection. Failures are logged and outlasted. Cancel-safe.
pub async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(accepted) => return accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_taken_port_is_named_and_connections_send_at_once() {
        let listener = listen(([127, 0, 0, 1], 0).into()).unwrap();
        let address = listener.local_addr().unwrap();
        assert!(matches!(listen(address), Err(ListenError::InUse(named)) if named == address));
        let _client = TcpStream::connect(address).await.unwrap();
        assert!(accept(&listener).await.0.nodelay().unwrap());
    }
}
