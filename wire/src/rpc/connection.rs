//! A client's connection: a task that sends what gathers in the outbox, and hands each reply to its waiting call.

use std::{io, sync::Arc, time::Duration};

use foldhash::HashMap;
use howdah_gate::{Credential, Protocol};
use parking_lot::Mutex;
use prost::Message;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::oneshot,
    task::AbortHandle,
    time::timeout,
};

use super::{
    frame::{self, Inbox},
    outbox::Outbox,
};
use crate::{
    Exception, Kind,
    proto::rpc::{ReplyHeader, reply_header::Outcome},
};

/// Hadoop's own limit on a reply.
const REPLY_BYTES_MAX: usize = 128 << 20;
const CONNECT_TIME_MAX: Duration = Duration::from_secs(20);
/// A server that owes a reply and sends nothing at all is given up after one to two of these.
const SILENCE_TIME_MAX: Duration = Duration::from_secs(60);

/// The encoded response, or what the server threw.
pub(super) type Answer = Result<Vec<u8>, Exception>;

pub(super) struct Connection {
    shared: Arc<Shared>,
    task: AbortHandle,
}

struct Shared {
    outbox: Outbox,
    /// The calls that await a reply, or why the connection ended.
    waiting: Mutex<io::Result<HashMap<i32, oneshot::Sender<Answer>>>>,
}

impl Connection {
    /// Connects, and queues the preamble and the frame that `context` writes.
    pub(super) async fn open(
        address: &str,
        credential: &Credential,
        context: impl FnOnce(&mut Vec<u8>),
    ) -> io::Result<Self> {
        let mut stream = timeout(CONNECT_TIME_MAX, credential.connect(address, Protocol::Rpc)).await??;
        howdah_gate::notice_lost_host(&stream)?;
        let mut opening = [&frame::MAGIC[..], &[frame::VERSION, 0, 0]].concat();
        frame::append(&mut opening, context);
        stream.write_all(&opening).await?;

        let shared = Arc::new(Shared { outbox: Outbox::default(), waiting: Mutex::new(Ok(HashMap::default())) });
        let task = tokio::spawn(Driver(Arc::clone(&shared)).run(stream)).abort_handle();
        Ok(Self { shared, task })
    }

    pub(super) fn is_open(&self) -> bool {
        self.shared.waiting.lock().is_ok()
    }

    /// Sends the frame that `write` produces, and waits for the reply to call `number`.
    pub(super) async fn exchange(&self, number: i32, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<Answer> {
        let (sender, receiver) = oneshot::channel();
        if let Ok(waiting) = &mut *self.shared.waiting.lock() {
            waiting.insert(number, sender);
        } else {
            drop(sender);
        }
        self.shared.outbox.push(write);
        receiver.await.map_err(|_| match &*self.shared.waiting.lock() {
            Err(cause) => io::Error::new(cause.kind(), cause.to_string()),
            Ok(_) => io::Error::other("two calls had the same number"),
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// The connection's task. However it ends, even with its runtime, the calls that wait are told.
struct Driver(Arc<Shared>);

impl Driver {
    async fn run(self, mut stream: TcpStream) {
        let (reader, writer) = stream.split();
        let Err(cause) = tokio::select! {
            biased;
            ended = self.receive(reader) => ended,
            ended = self.send(writer) => ended,
        };
        *self.0.waiting.lock() = Err(cause);
    }

    async fn send(&self, mut writer: WriteHalf<'_>) -> io::Result<std::convert::Infallible> {
        let mut batch = Vec::new();
        loop {
            self.0.outbox.filled().await;
            // Tokio runs a woken task next, so each call would get a write of its own. Let other callers go first.
            if self.0.waiting.lock().as_ref().is_ok_and(|waiting| waiting.len() > 1) {
                tokio::task::yield_now().await;
            }
            self.0.outbox.take(&mut batch);
            writer.write_all(&batch).await?;
        }
    }

    async fn receive(&self, mut reader: ReadHalf<'_>) -> io::Result<std::convert::Infallible> {
        let mut inbox = Inbox::default();
        let mut watchdog = tokio::time::interval(SILENCE_TIME_MAX);
        watchdog.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        watchdog.reset();
        let mut overdue = false;
        loop {
            tokio::select! {
                biased;
                read = reader.read_buf(inbox.spare()) => {
                    if read? == 0 {
                        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the server closed the connection"));
                    }
                    overdue = false;
                }
                _ = watchdog.tick() => {
                    if overdue {
                        return Err(io::Error::new(io::ErrorKind::TimedOut, "the server stopped answering"));
                    }
                    overdue = self.0.waiting.lock().as_ref().is_ok_and(|waiting| !waiting.is_empty());
                }
            }
            while let Some(frame) = inbox.peek(REPLY_BYTES_MAX).map_err(not_rpc)? {
                self.deliver(frame)?;
                inbox.consume(frame.len());
            }
        }
    }

    fn deliver(&self, mut frame: &[u8]) -> io::Result<()> {
        let header = ReplyHeader::decode_length_delimited(&mut frame).map_err(not_rpc)?;
        let answer = match Outcome::try_from(header.outcome).map_err(not_rpc)? {
            Outcome::Success => Ok(frame.to_vec()),
            Outcome::Error => {
                Err(Kind::from_class(header.exception_class()).because(without_stack_trace(header.message())))
            }
            Outcome::Fatal => {
                return Err(io::Error::new(io::ErrorKind::InvalidData, without_stack_trace(header.message())));
            }
        };
        let number = header.call_id.cast_signed();
        let call = self.0.waiting.lock().as_mut().ok().and_then(|waiting| waiting.remove(&number));
        // The call may have been cancelled, and then nobody wants the answer.
        let _ = call.map(|call| call.send(answer));
        Ok(())
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let mut waiting = self.0.waiting.lock();
        if waiting.is_ok() {
            *waiting = Err(io::ErrorKind::ConnectionAborted.into());
        }
    }
}

/// Apache's servers append their stack to the message.
fn without_stack_trace(message: &str) -> &str {
    message.split_once("\n\tat ").map_or(message, |(cause, _)| cause)
}

fn not_rpc(cause: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the reply is not Hadoop RPC: {cause}"))
}
