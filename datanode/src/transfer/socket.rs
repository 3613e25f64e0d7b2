//! Sockets for threads: every wait has a deadline, and ends at once when the node stops.

use std::{
    cell::Cell,
    fs::File,
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::Arc,
    time::{Duration, Instant},
};

use howdah_gate::Seat;
use howdah_wire::{checksum::malformed, packet::PACKET_BYTES_MAX, transfer::encode_message};
use rustix::{
    event::{EventfdFlags, PollFd, PollFlags, Timespec},
    io::Errno,
    net::{RecvFlags, SendFlags},
};

use super::watch::Watch;
use crate::monitor::Traffic;

/// Holds an operation and a small file.
const INBOX_BYTES_MIN: usize = 16 << 10;
/// An inbox that keeps being filled grows to this size: few system calls, yet within the processor's cache.
const INBOX_BYTES_USUAL: usize = 512 << 10;
/// Holds the largest packet with its head.
const INBOX_BYTES_MAX: usize = PACKET_BYTES_MAX + INBOX_BYTES_MIN;

/// Wakes every waiting thread, for good.
pub(super) struct Alarm(OwnedFd);

impl Alarm {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self(rustix::event::eventfd(0, EventfdFlags::CLOEXEC)?))
    }

    /// Waits until one of two descriptors is ready as asked, and says how each is. At the deadline, neither is.
    pub(super) fn wait(
        &self,
        wanted: [Option<(BorrowedFd<'_>, PollFlags)>; 2],
        deadline: Instant,
    ) -> io::Result<[PollFlags; 2]> {
        let alarm = (self.0.as_fd(), PollFlags::IN);
        let mut polled = [wanted[0], wanted[1], None]
            .map(|it| it.unwrap_or(alarm))
            .map(|(fd, flags)| PollFd::from_borrowed_fd(fd, flags));
        rustix::io::retry_on_intr(|| {
            let timeout = Timespec::try_from(deadline.saturating_duration_since(Instant::now())).ok();
            rustix::event::poll(&mut polled, timeout.as_ref())
        })?;
        match polled.map(|it| it.revents()) {
            [first, second, alarm] if alarm.is_empty() => Ok([first, second]),
            _ => Err(io::Error::new(io::ErrorKind::Interrupted, "the DataNode is stopping")),
        }
    }
}

pub(super) struct RingOnDrop<'a>(pub(super) &'a Alarm);

impl Drop for RingOnDrop<'_> {
    fn drop(&mut self) {
        rustix::io::write(&self.0.0, &1_u64.to_ne_bytes()).expect("an event counter takes one");
    }
}

/// A non-blocking stream, and what has arrived on it and is not yet used.
pub(super) struct Socket {
    pub(super) stream: Arc<OwnedFd>,
    /// A Unix socket, rather than TCP.
    pub(super) is_local: bool,
    pub(super) alarm: Arc<Alarm>,
    /// How long the peer may stall.
    pub(super) timeout: Duration,
    /// On a connection that a peer made.
    watch: Option<Arc<Watch>>,
    inbox: Vec<u8>,
    start: usize,
    end: usize,
    received_bytes: u64,
    sent_bytes: Cell<u64>,
}

impl Socket {
    pub(super) fn new(stream: tokio::net::TcpStream, alarm: Arc<Alarm>, timeout: Duration) -> io::Result<Self> {
        Ok(Self::over(stream.into_std()?.into(), false, alarm, timeout))
    }

    pub(super) fn local(stream: tokio::net::UnixStream, alarm: Arc<Alarm>, timeout: Duration) -> io::Result<Self> {
        // TCP widens its window by itself.
        rustix::net::sockopt::set_socket_send_buffer_size(&stream, 2 * INBOX_BYTES_USUAL)?;
        Ok(Self::over(stream.into_std()?.into(), true, alarm, timeout))
    }

    fn over(stream: OwnedFd, is_local: bool, alarm: Arc<Alarm>, timeout: Duration) -> Self {
        let (stream, inbox) = (Arc::new(stream), vec![0; INBOX_BYTES_MIN]);
        Self {
            stream,
            is_local,
            alarm,
            timeout,
            watch: None,
            inbox,
            start: 0,
            end: 0,
            received_bytes: 0,
            sent_bytes: Cell::new(0),
        }
    }

    /// What has passed since the last time.
    pub(super) fn take_traffic(&mut self) -> Traffic {
        Traffic { received_bytes: std::mem::take(&mut self.received_bytes), sent_bytes: self.sent_bytes.take() }
    }

    fn note_sent(&self, bytes: usize) {
        self.sent_bytes.update(|sent_bytes| sent_bytes + bytes as u64);
    }

    pub(super) fn watch(&mut self, seat: Seat) -> Arc<Watch> {
        Arc::clone(self.watch.insert(Watch::new(seat, &self.stream)))
    }

    pub(super) fn into_stream(self) -> OwnedFd {
        Arc::into_inner(self.stream).expect("a watch holds the stream only while its connection is served")
    }

    fn note_progress(&self) {
        if let Some(watch) = &self.watch {
            watch.note_progress(self.received().len());
        }
    }

    pub(super) fn received(&self) -> &[u8] {
        &self.inbox[self.start..self.end]
    }

    pub(super) fn consume(&mut self, bytes: usize) {
        self.start += bytes;
        self.note_progress();
    }

    /// Takes in what has arrived, without waiting. `missing_bytes` is what the caller knows to be on its way.
    pub(super) fn receive(&mut self, missing_bytes: usize) -> io::Result<()> {
        // Reading far past the end of a large packet would leave much of the next one to be moved to the front.
        let wanted_bytes =
            if self.received().len() + missing_bytes > INBOX_BYTES_USUAL / 4 { missing_bytes + 64 } else { usize::MAX };
        self.make_room()?;
        let room = &mut self.inbox[self.end..];
        let room_bytes = room.len().min(wanted_bytes);
        match rustix::net::recv(&self.stream, &mut room[..room_bytes], RecvFlags::empty()) {
            Ok((0, _)) => return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the connection was closed")),
            Ok((bytes, _)) => {
                self.end += bytes;
                self.received_bytes += bytes as u64;
                self.note_progress();
            }
            Err(Errno::AGAIN | Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    /// Like [`receive`](Self::receive), but waits for something to arrive.
    pub(super) fn await_more(&mut self, missing_bytes: usize) -> io::Result<()> {
        self.wait(PollFlags::IN, Instant::now() + self.timeout)?;
        self.receive(missing_bytes)
    }

    /// The inbox grows with what has really arrived, never with what a peer announces.
    fn make_room(&mut self) -> io::Result<()> {
        let (size_bytes, was_filled) = (self.inbox.len(), self.end == self.inbox.len());
        if self.start > 0 {
            self.inbox.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.end - self.start);
        }
        if self.end == INBOX_BYTES_MAX {
            return Err(malformed("the peer sends more than was asked for"));
        }
        if self.end == size_bytes || (was_filled && size_bytes < INBOX_BYTES_USUAL) {
            self.inbox.resize((size_bytes * 2).min(INBOX_BYTES_MAX), 0);
        }
        Ok(())
    }

    /// Waits for the next whole item, and takes it out of the inbox.
    pub(super) fn read<T>(
        &mut self,
        timeout: Duration,
        decode: impl Fn(&[u8]) -> io::Result<Option<(T, usize)>>,
    ) -> io::Result<T> {
        let deadline = Instant::now() + timeout;
        loop {
            if let Some((item, size_bytes)) = decode(self.received())? {
                self.consume(size_bytes);
                return Ok(item);
            }
            self.wait(PollFlags::IN, deadline)?;
            self.receive(0)?;
        }
    }

    /// Sends what the stream takes without waiting, and says how much that was.
    pub(super) fn try_send(&self, bytes: &[u8], flags: SendFlags) -> io::Result<usize> {
        match rustix::net::send(&self.stream, bytes, flags | SendFlags::NOSIGNAL) {
            Err(Errno::AGAIN | Errno::INTR) => Ok(0),
            sent => Ok(sent.inspect(|&bytes| self.note_sent(bytes))?),
        }
    }

    pub(super) fn send(&self, mut bytes: &[u8], flags: SendFlags) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[self.try_send(bytes, flags)?..];
            if !bytes.is_empty() {
                self.wait(PollFlags::OUT, Instant::now() + self.timeout)?;
            }
        }
        Ok(())
    }

    pub(super) fn send_message(&self, message: &impl prost::Message) -> io::Result<()> {
        let mut bytes = Vec::new();
        encode_message(message, &mut bytes);
        self.send(&bytes, SendFlags::empty())
    }

    /// Sends part of a file straight from the page cache.
    pub(super) fn send_file(&self, file: &File, mut offset_bytes: u64, length_bytes: usize) -> io::Result<()> {
        let end_bytes = offset_bytes + length_bytes as u64;
        while offset_bytes < end_bytes {
            self.note_progress();
            let left_bytes = (end_bytes - offset_bytes) as usize;
            match rustix::fs::sendfile(&self.stream, file, Some(&mut offset_bytes), left_bytes) {
                Ok(0) => return Err(malformed("the replica's file has been cut short")),
                Ok(bytes) => self.note_sent(bytes),
                Err(Errno::INTR) => {}
                Err(Errno::AGAIN) => self.wait(PollFlags::OUT, Instant::now() + self.timeout)?,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Does nothing for a while, unless the node stops.
    pub(super) fn rest(&self, duration: Duration) -> io::Result<()> {
        if duration.is_zero() { Ok(()) } else { self.alarm.wait([None, None], Instant::now() + duration).map(drop) }
    }

    fn wait(&self, flags: PollFlags, deadline: Instant) -> io::Result<()> {
        let [ready, _] = self.alarm.wait([Some((self.stream.as_fd(), flags)), None], deadline)?;
        if ready.is_empty() { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
    }
}
