//! What keeps an HTTP peer from holding on for ever: a stream that tells its seat, and a body that gives up.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::body::{Body, HttpBody};
use futures_util::{StreamExt, stream};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::{Sleep, sleep, timeout},
};

use super::HEAD_BYTES_MAX;
use crate::Seat;

/// A server's stream, on which a write fails once the peer has taken nothing for `silence_max`.
pub(super) struct Watched {
    stream: TcpStream,
    seat: Seat,
    silence_max: Duration,
    /// Read since the last write. The server keeps a head until it is whole, and passes a body on.
    unanswered_bytes: usize,
    /// Runs while a write waits.
    stall: Option<Pin<Box<Sleep>>>,
}

impl Watched {
    pub(super) fn new(stream: TcpStream, seat: Seat, silence_max: Duration) -> Self {
        Self { stream, seat, silence_max, unanswered_bytes: 0, stall: None }
    }

    fn note_progress(&mut self, unanswered_bytes: usize) {
        self.unanswered_bytes = unanswered_bytes.min(HEAD_BYTES_MAX);
        self.seat.touch();
        self.seat.hold(self.unanswered_bytes);
    }
}

impl AsyncRead for Watched {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let (this, filled_bytes) = (self.get_mut(), buffer.filled().len());
        ready!(Pin::new(&mut this.stream).poll_read(context, buffer))?;
        this.note_progress(this.unanswered_bytes + buffer.filled().len() - filled_bytes);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Watched {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        let written = Pin::new(&mut this.stream).poll_write_vectored(context, slices);
        if written.is_pending() {
            ready!(this.stall.get_or_insert_with(|| Box::pin(sleep(this.silence_max))).as_mut().poll(context));
            return Poll::Ready(Err(silent(this.silence_max)));
        }
        this.stall = None;
        this.note_progress(0);
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

/// The same body, which fails if its reader has to wait `silence_max` for a piece.
pub(super) fn impatient(body: Body, silence_max: Duration) -> Body {
    if body.is_end_stream() {
        return body;
    }
    let pieces = stream::try_unfold(body.into_data_stream(), move |mut pieces| async move {
        let piece = timeout(silence_max, pieces.next()).await.map_err(|_| silent(silence_max))?;
        io::Result::Ok(piece.transpose().map_err(io::Error::other)?.map(|piece| (piece, pieces)))
    });
    Body::from_stream(pieces)
}

pub(super) fn silent(time: Duration) -> io::Error {
    io::Error::new(io::ErrorKind::TimedOut, format!("the other side was silent for {time:?}"))
}
