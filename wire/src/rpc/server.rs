//! The server: accepts connections, and routes each call to the service of its protocol.
//!
//! A call reaches a service only if the gate admits its caller to that service's audience. Bad bytes end the
//! connection that sent them and nothing else.

use std::{
    io,
    net::SocketAddr,
    pin::pin,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use howdah_gate::{Audience, Gate, Protocol, Seat, Trust, Visit};
use prost::Message;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    Method, annex,
    call::{self, Call, CallId, Caller, Session},
    frame::{self, Inbox},
    outbox::Outbox,
};
use crate::{
    Exception, Kind,
    proto::peer::Envelope,
    proto::rpc::{CallHeader, ConnectionContext, MethodHeader, Sasl, reply_header::Outcome, sasl::Step},
};

/// Far above any real call: paths are at most 8,000 characters, and reports come in pages.
const FRAME_BYTES_MAX: usize = 16 << 20;
/// One NameNode passes the largest call on to another, with something added.
const PEER_FRAME_BYTES_MAX: usize = 2 * FRAME_BYTES_MAX;
/// Enough for a peer that is not admitted to send a call and be told so.
const UNADMITTED_FRAME_BYTES_MAX: usize = 64 << 10;
const USER_NAME_BYTES_MAX: usize = 255;
/// With more than this outstanding, a connection is not read, so that one client cannot fill the server's memory.
const UNANSWERED_CALLS_MAX: usize = 4_096;
const UNSENT_BYTES_MAX: usize = 256 << 10;
/// How long a peer may take over its preamble, or leave a batch of replies unread.
const STALL_TIME_MAX: Duration = Duration::from_secs(60);
/// A connection that is silent for one to two of these gives up its buffers.
const DOZE_TIME: Duration = Duration::from_secs(1);
/// Closing a socket with unread bytes resets it, and the peer may then miss the reason.
const LINGER_TIME: Duration = Duration::from_secs(1);

const HTTP_HINT: &[u8] = b"HTTP/1.1 404 Not Found\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n\
    This is Howdah's RPC port, for hdfs:// addresses. The web view has its own port, 9870 by default.\n";

/// The calls of one protocol.
pub trait Service: Send + Sync + 'static {
    /// Runs on the connection's task, so it must not block.
    fn call(self: Arc<Self>, call: Call<'_>);
}

/// Services by the name of their protocol.
#[derive(Clone, Default)]
pub struct Router(Vec<(&'static str, Audience, Arc<dyn Service>)>);

impl Router {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn mount(&mut self, protocol: &'static str, audience: Audience, service: Arc<impl Service>) {
        self.0.push((protocol, audience, service));
    }

    /// The service of a protocol, for one that stands in for it.
    pub fn service(&self, protocol: &str) -> Option<Arc<dyn Service>> {
        self.find(protocol).map(|(_, service)| Arc::clone(service))
    }

    fn find(&self, protocol: &str) -> Option<(Audience, &Arc<dyn Service>)> {
        self.0.iter().find(|(name, ..)| *name == protocol).map(|(_, audience, service)| (*audience, service))
    }

    fn route(&self, protocol: &str, gate: &Gate, lacks_secret: bool, call: Call<'_>) {
        let Some((audience, service)) = self.find(protocol) else {
            return call.refuse(Kind::NoSuchProtocol.because(format!("This port does not serve {protocol:?}")));
        };
        match gate.admit(call.caller().trust, audience) {
            Ok(()) if lacks_secret && audience == Audience::Nodes => call.refuse(
                Kind::AccessControl.because("This cluster has a secret; start every node with its --secret-file"),
            ),
            Ok(()) => Arc::clone(service).call(call),
            Err(refusal) => call.refuse(Kind::AccessControl.because(refusal.to_string())),
        }
    }
}

/// Serves until `stop` is cancelled, which also ends every connection.
pub async fn serve(listener: TcpListener, router: Router, gate: Gate, stop: CancellationToken) {
    let (router, rules) = (Arc::new(router), gate.clone());
    let places = Arc::new(Semaphore::new(annex::NODES_AMONG_CLIENTS_MAX));
    let attend = move |Visit { stream, peer, trust, task_user, lacks_secret, seat }| {
        let (router, gate) = (Arc::clone(&router), rules.clone());
        Connection {
            stream,
            peer,
            trust,
            task_user,
            lacks_secret,
            seat,
            router,
            gate,
            places: Arc::clone(&places),
            lodging: Lodging::AmongClients { _place: None },
            outbox: Arc::default(),
            session: None,
            headers: Default::default(),
        }
        .run()
    };
    gate.serve(listener, Protocol::Rpc, &stop, attend).await;
}

struct Connection {
    stream: TcpStream,
    peer: SocketAddr,
    trust: Trust,
    task_user: Option<String>,
    lacks_secret: bool,
    seat: Seat,
    router: Arc<Router>,
    gate: Gate,
    /// For the nodes' connections that share the clients' threads.
    places: Arc<Semaphore>,
    lodging: Lodging,
    outbox: Arc<Outbox>,
    /// Set once the client has sent its context.
    session: Option<Arc<Session>>,
    /// Those of the last call, whose allocations serve the next.
    headers: (CallHeader, MethodHeader),
}

/// Which threads serve a connection.
enum Lodging {
    AmongClients { _place: Option<OwnedSemaphorePermit> },
    Moving,
    Annex,
}

impl Connection {
    async fn run(mut self) -> io::Result<()> {
        let mut preamble = [0; frame::PREAMBLE_BYTES];
        timeout(STALL_TIME_MAX, self.stream.read_exact(&mut preamble)).await??;
        if preamble.starts_with(b"GET ") {
            return self.close(HTTP_HINT).await;
        }
        if !preamble.starts_with(frame::MAGIC) || preamble[4] != frame::VERSION {
            let message = format!("This port speaks version {} of Hadoop RPC, and the client does not", frame::VERSION);
            return self.fail(Kind::VersionMismatch.because(message)).await;
        }

        let mut inbox = Inbox::default();
        self.converse(&mut inbox).await?;
        let Lodging::Moving = self.lodging else { return Ok(()) };
        // Boxed, so that it does not enlarge the future of every connection.
        annex::run(Box::pin(async move {
            (self.stream, self.lodging) = (TcpStream::from_std(self.stream.into_std()?)?, Lodging::Annex);
            self.converse(&mut inbox).await
        }))
        .await
    }

    /// Returns when the peer has gone, or the connection is to move.
    async fn converse(&mut self, inbox: &mut Inbox) -> io::Result<()> {
        let mut batch = Vec::new();
        let mut doze = pin!(sleep(DOZE_TIME));
        loop {
            let wants_bytes = match self.handle_frames(inbox) {
                Ok(_) if matches!(self.lodging, Lodging::Moving) => return Ok(()),
                Ok(wants_bytes) => wants_bytes,
                Err(exception) => return self.fail(exception).await,
            };
            self.outbox.take(&mut batch);
            self.seat.hold(inbox.len() + batch.len());
            if !batch.is_empty() {
                // Most go out at once, and need no timer. A failure shows again in the second attempt.
                let unsent = &batch[self.stream.try_write(&batch).unwrap_or(0)..];
                if !unsent.is_empty() {
                    timeout(STALL_TIME_MAX, self.stream.write_all(unsent)).await??;
                }
                self.seat.touch();
                continue;
            }
            tokio::select! {
                biased;
                read = self.stream.read_buf(inbox.spare()), if wants_bytes => match read? {
                    0 => return Ok(()),
                    _ => self.seat.touch(),
                },
                () = self.outbox.filled() => {}
                () = &mut doze => {
                    if self.seat.silence() >= DOZE_TIME {
                        self.doze(inbox, &mut batch, wants_bytes).await?;
                    }
                    doze.set(sleep(DOZE_TIME));
                }
            }
        }
    }

    /// Waits for something to do, without buffers.
    async fn doze(&mut self, inbox: &mut Inbox, batch: &mut Vec<u8>, wants_bytes: bool) -> io::Result<()> {
        self.headers = Default::default();
        inbox.shrink();
        batch.shrink_to_fit();
        self.outbox.shrink();
        tokio::select! {
            readable = self.stream.readable(), if wants_bytes => readable,
            () = self.outbox.filled() => Ok(()),
        }
    }

    /// Handles frames while there is room for their replies. Returns true if it stopped for lack of a whole frame.
    fn handle_frames(&mut self, inbox: &mut Inbox) -> Result<bool, Exception> {
        let limit = match self.gate.admit(self.trust, Audience::Files) {
            Ok(()) if self.session.as_ref().is_some_and(|session| session.is_peer) => PEER_FRAME_BYTES_MAX,
            Ok(()) => FRAME_BYTES_MAX,
            Err(_) => UNADMITTED_FRAME_BYTES_MAX,
        };
        while self.has_room() && !matches!(self.lodging, Lodging::Moving) {
            let Some(frame) = inbox.peek(limit).map_err(malformed)? else { return Ok(true) };
            self.handle_frame(frame)?;
            inbox.consume(frame.len());
        }
        Ok(false)
    }

    fn has_room(&self) -> bool {
        let unanswered = self.session.as_ref().map_or(0, |session| session.unanswered.load(Ordering::Relaxed));
        unanswered < UNANSWERED_CALLS_MAX && self.outbox.len() < UNSENT_BYTES_MAX
    }

    fn handle_frame(&mut self, mut frame: &[u8]) -> Result<(), Exception> {
        let (header, called) = &mut self.headers;
        header.clear();
        header.merge_length_delimited(&mut frame).map_err(malformed)?;
        match (header.call_id, &self.session) {
            (number @ 0.., Some(session)) => {
                called.clear();
                called.merge_length_delimited(&mut frame).map_err(malformed)?;
                let is_retry = header.retry_count() > 0;
                let id = header.client_id[..].try_into().ok().map(|client| CallId { client, number, is_retry });
                let call = Call { method: &called.method, body: frame, number, id, session };
                self.router.route(&called.protocol, &self.gate, self.lacks_secret, call);
            }
            (frame::PING_ID, _) => {}
            // Java negotiates whenever its user holds any token. Success at once tells it to go on without.
            (frame::SASL_ID, None) => call::send(&self.outbox, frame::SASL_ID, Ok(Sasl { step: Step::Success.into() })),
            (frame::CONTEXT_ID, None) => {
                let context = ConnectionContext::decode_length_delimited(frame).map_err(malformed)?;
                let is_for_nodes = matches!(self.router.find(context.protocol()), Some((Audience::Nodes, _)));
                let session = self.open_session(context)?;
                if is_for_nodes && session.caller.trust.is_insider() && !session.is_peer {
                    let among_clients = |place| Lodging::AmongClients { _place: Some(place) };
                    self.lodging = Arc::clone(&self.places).try_acquire_owned().map_or(Lodging::Moving, among_clients);
                }
                self.session = Some(Arc::new(session));
            }
            (number, _) => return Err(malformed(format_args!("call {number} is out of place"))),
        }
        Ok(())
    }

    fn open_session(&self, context: ConnectionContext) -> Result<Session, Exception> {
        let is_peer = self.trust.is_insider() && context.protocol() == Envelope::PROTOCOL;
        let claimed = context.user.unwrap_or_default();
        let trust = match claimed.real() {
            frame::STRANGER => Trust::Stranger,
            frame::TASK if self.trust.is_insider() => Trust::Task,
            _ => self.trust,
        };
        let user = self.task_user.clone().or(claimed.effective).unwrap_or_default();
        if user.is_empty() || user.len() > USER_NAME_BYTES_MAX {
            return Err(malformed(format_args!("a user name must have 1 to {USER_NAME_BYTES_MAX} bytes")));
        }
        let caller = Caller {
            user: user.into(),
            trust,
            address: self.peer,
            local_address: self.stream.local_addr().map_err(malformed)?,
            is_outside: self.gate.faces_outside(),
            is_barred_from_jobs: trust == Trust::Stranger && self.gate.admit(trust, Audience::Jobs).is_err(),
        };
        Ok(Session { caller: Arc::new(caller), outbox: Arc::clone(&self.outbox), unanswered: 0.into(), is_peer })
    }

    async fn fail(&mut self, exception: Exception) -> io::Result<()> {
        let error = io::Error::other(exception.message.clone());
        call::send_failure(&self.outbox, frame::INVALID_ID, Outcome::Fatal, exception);
        let mut batch = Vec::new();
        self.outbox.take(&mut batch);
        self.close(&batch).await.and(Err(error))
    }

    async fn close(&mut self, last_words: &[u8]) -> io::Result<()> {
        let goodbye = async {
            self.stream.write_all(last_words).await?;
            self.stream.shutdown().await?;
            tokio::io::copy(&mut self.stream, &mut tokio::io::sink()).await.map(drop)
        };
        timeout(LINGER_TIME, goodbye).await?
    }
}

fn malformed(cause: impl std::fmt::Display) -> Exception {
    Kind::RpcServer.because(format!("Bad RPC frame: {cause}"))
}
