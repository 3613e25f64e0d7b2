//! The client: numbers calls, connects when first needed, and repeats a call whose connection broke.
//!
//! A repeated call keeps its client id and number, and counts its retries, so a server with a retry cache runs it once.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::{Duration, Instant},
};

use howdah_gate::{Credential, Trust};
use parking_lot::Mutex;
use prost::Message;

use super::{Method, connection::Connection, frame};
use crate::{
    Exception,
    proto::rpc::{
        CallHeader, ConnectionContext, MethodHeader,
        call_header::{Encoding, Part},
        connection_context::User,
    },
};

/// Long enough to ride out a restart of the server.
const PATIENCE_DEFAULT: Duration = Duration::from_secs(10);
const RETRY_PAUSE_MAX: Duration = Duration::from_millis(200);

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server answered with a failure.
    #[error(transparent)]
    Remote(#[from] Exception),
    /// The call was never sent.
    #[error("cannot connect to {address}: {cause}")]
    Unreachable { address: String, cause: io::Error },
    /// The call was sent, and may or may not have run.
    #[error("lost the connection to {address}: {cause}")]
    Interrupted { address: String, cause: io::Error },
}

impl Error {
    /// Whether the two sides could not prove the same secret, which needs an operator.
    pub fn is_about_secret(&self) -> bool {
        matches!(self, Self::Unreachable { cause, .. } if cause.kind() == io::ErrorKind::PermissionDenied)
    }
}

/// Calls one server as one user. Clones share a connection.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    patience: Duration,
    credential: Credential,
}

struct Shared {
    address: String,
    user: String,
    /// The most that the server is to trust this client.
    trust_max: Trust,
    id: [u8; 16],
    calls_made: AtomicU32,
    /// The newest connection, open or not.
    connection: Mutex<Option<Arc<Connection>>>,
    /// Held while connecting, so that concurrent calls end up on one connection.
    connecting: tokio::sync::Mutex<()>,
}

impl Client {
    /// Makes no connection yet. `address` is `host:port`, and the name is looked up at each connect.
    pub fn new(address: impl Into<String>, user: impl Into<String>) -> Self {
        Self::relaying(address, user, Trust::Owner)
    }

    /// Makes calls for somebody else. The server trusts them no more than it would a peer with `trust_max`.
    pub fn relaying(address: impl Into<String>, user: impl Into<String>, trust_max: Trust) -> Self {
        let shared = Shared {
            address: address.into(),
            user: user.into(),
            trust_max,
            id: uuid::Uuid::new_v4().into_bytes(),
            calls_made: AtomicU32::new(0),
            connection: Mutex::new(None),
            connecting: tokio::sync::Mutex::new(()),
        };
        Self { shared: Arc::new(shared), patience: PATIENCE_DEFAULT, credential: Credential::None }
    }

    /// Sets what each connection proves, to a server that must prove the same.
    pub fn proving(self, credential: Credential) -> Self {
        Self { credential, ..self }
    }

    pub fn credential(&self) -> &Credential {
        &self.credential
    }

    /// Sets how long a call is repeated once the server is lost. A server that was never reached fails a call at once.
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    pub fn address(&self) -> &str {
        &self.shared.address
    }

    pub fn user(&self) -> &str {
        &self.shared.user
    }

    /// Makes a call. Dropping the future forgets the call, which may still run.
    pub async fn call<M: Method>(&self, request: &M) -> Result<M::Response, Error> {
        let number = self.shared.calls_made.fetch_add(1, Ordering::Relaxed).cast_signed() & i32::MAX;
        let mut sends = 0;
        let mut first_failure = None;
        loop {
            let cause = match self.connection(M::PROTOCOL).await {
                Err(cause) => cause,
                Ok(connection) => {
                    let header = self.header(number, sends);
                    sends += 1;
                    match connection.exchange(number, |buffer| write_call(buffer, &header, request)).await {
                        Err(cause) => cause,
                        Ok(answer) => match M::Response::decode_length_delimited(&answer?[..]) {
                            Ok(response) => return Ok(response),
                            Err(error) => io::Error::new(io::ErrorKind::InvalidData, error),
                        },
                    }
                }
            };
            let waited = first_failure.get_or_insert_with(Instant::now).elapsed();
            let hopeless = matches!(cause.kind(), io::ErrorKind::InvalidData | io::ErrorKind::PermissionDenied)
                || self.shared.connection.lock().is_none();
            if hopeless || waited >= self.patience {
                let address = self.shared.address.clone();
                return Err(if sends == 0 {
                    Error::Unreachable { address, cause }
                } else {
                    Error::Interrupted { address, cause }
                });
            }
            tokio::time::sleep(waited.min(RETRY_PAUSE_MAX)).await;
        }
    }

    async fn connection(&self, protocol: &str) -> io::Result<Arc<Connection>> {
        let current = || self.shared.connection.lock().clone().filter(|connection| connection.is_open());
        if let Some(connection) = current() {
            return Ok(connection);
        }
        let _connecting = self.shared.connecting.lock().await;
        if let Some(connection) = current() {
            return Ok(connection);
        }
        let real = match self.shared.trust_max {
            Trust::Owner | Trust::Node => None,
            Trust::Task => Some(frame::TASK.to_owned()),
            Trust::Stranger => Some(frame::STRANGER.to_owned()),
        };
        let user = User { effective: Some(self.shared.user.clone()), real };
        let context = ConnectionContext { user: Some(user), protocol: Some(protocol.to_owned()) };
        let opening = Connection::open(&self.shared.address, &self.credential, |buffer| {
            frame::put(buffer, &self.header(frame::CONTEXT_ID, -1));
            frame::put(buffer, &context);
        });
        // Boxed, so that the rare connect does not enlarge the future of every call.
        let connection = Arc::new(Box::pin(opening).await?);
        *self.shared.connection.lock() = Some(Arc::clone(&connection));
        Ok(connection)
    }

    fn header(&self, call_id: i32, retry_count: i32) -> CallHeader {
        CallHeader {
            encoding: Some(Encoding::Protobuf.into()),
            part: Some(Part::Whole.into()),
            call_id,
            client_id: self.shared.id.to_vec(),
            retry_count: Some(retry_count),
        }
    }
}

fn write_call<M: Method>(buffer: &mut Vec<u8>, header: &CallHeader, request: &M) {
    frame::put(buffer, header);
    frame::put(buffer, &MethodHeader { method: M::NAME.into(), protocol: M::PROTOCOL.into(), protocol_version: 1 });
    frame::put(buffer, request);
}

impl std::fmt::Debug for Client {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "rpc::Client({}@{})", self.shared.user, self.shared.address)
    }
}
