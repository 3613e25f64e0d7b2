//! One node's part in a write pipeline: forward, verify, store, acknowledge.
//!
//! One thread does all of it, for as many packets at a time as have arrived. It never blocks on the next node, so it
//! keeps relaying acknowledgements, and notices in time when that node falls silent. Nothing is stored unverified, and
//! nothing is acknowledged before it is as durable as its writer asked.

use std::{
    io,
    os::fd::AsFd,
    time::{Duration, Instant},
};

use howdah_wire::{
    checksum::Checksum,
    packet::Head,
    proto::transfer::{PipelineAck, Status},
    transfer::decode_message,
};
use rustix::{event::PollFlags, net::SendFlags};

use super::{
    End,
    acks::{Acks, Fault},
    batch::Batch,
    downstream::Downstream,
    socket::Socket,
};
use crate::store::{self, Writer};

/// A small file is closed well within this time, and packed. A replica that stays open for longer is probably a log
/// whose writer is in no hurry, so it moves to files and frees its memory.
const MEMORY_TIME_MAX: Duration = Duration::from_secs(1);

pub(super) struct Pipeline<'a> {
    upstream: &'a mut Socket,
    downstream: Option<Downstream>,
    writer: Writer<'a>,
    /// What the packets carry.
    checksum: Checksum,
    sums_can_be_stored: bool,
    acks: Acks,
    /// Stored packets at the front of the upstream inbox, for which the next node had no room yet.
    unforwarded_bytes: usize,
    /// What the packet behind those still lacks, if its head has arrived.
    missing_bytes: usize,
    is_finalized: bool,
    /// Since when the peer that this node waits for has been silent.
    silent_since: Instant,
    /// When the replica must leave memory. Absent once it has.
    memory_deadline: Option<Instant>,
}

enum Stop {
    /// Nobody is left to tell.
    Upstream(io::Error),
    Fault(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl From<store::Error> for Stop {
    fn from(error: store::Error) -> Self {
        Fault::here(Status::Error, error).into()
    }
}

impl<'a> Pipeline<'a> {
    pub(super) fn new(
        upstream: &'a mut Socket,
        downstream: Option<Downstream>,
        writer: Writer<'a>,
        checksum: Checksum,
    ) -> Self {
        Self {
            sums_can_be_stored: writer.checksum() == checksum,
            upstream,
            downstream,
            writer,
            checksum,
            acks: Acks::default(),
            unforwarded_bytes: 0,
            missing_bytes: 0,
            is_finalized: false,
            silent_since: Instant::now(),
            memory_deadline: Some(Instant::now() + MEMORY_TIME_MAX),
        }
    }

    /// Runs until the last packet is acknowledged, and gives the next node's connection back.
    pub(super) fn run(mut self) -> Result<Option<Downstream>, End> {
        match self.stream() {
            Ok(()) => Ok(self.downstream),
            Err(Stop::Upstream(error)) => Err(End::Lost(error)),
            Err(Stop::Fault(fault)) => {
                self.acks.handle_fault(&fault);
                self.send_acks()?;
                let next = self.downstream.map(|next| format!(" (before {})", next.address)).unwrap_or_default();
                Err(End::Failed(format!("block {}{next}: {}", self.writer.block_id(), fault.cause)))
            }
        }
    }

    fn stream(&mut self) -> Result<(), Stop> {
        while !self.is_finalized || self.acks.is_waiting() {
            if !(self.wants_packets() && self.take_packets()?) {
                self.wait()?;
            }
            if self.memory_deadline.take_if(|deadline| *deadline <= Instant::now()).is_some() {
                self.writer.leave_memory()?;
            }
            self.send_acks().map_err(Stop::Upstream)?;
        }
        Ok(())
    }

    fn wants_packets(&self) -> bool {
        !self.is_finalized && self.unforwarded_bytes == 0 && self.acks.has_room()
    }

    /// Deals with the whole packets that have arrived, and says whether there were any.
    fn take_packets(&mut self) -> Result<bool, Stop> {
        let received = self.upstream.received();
        let batch = Batch::split(received, self.checksum).map_err(|error| Fault::here(Status::ErrorInvalid, error))?;
        self.missing_bytes = batch.missing_bytes;
        let Some(&Head { last, .. }) = batch.heads.last() else { return Ok(false) };
        // The next node works while this one does. If it has failed, the next wait finds out, and learns why.
        let forwarded_bytes = self.downstream.as_ref().map_or(batch.size_bytes, |next| {
            next.socket.try_send(&received[..batch.size_bytes], SendFlags::empty()).unwrap_or(0)
        });

        batch.verify(self.checksum).map_err(|error| Fault::here(Status::ErrorChecksum, error))?;
        let Batch { heads, mut pieces, size_bytes, .. } = batch;
        if !self.sums_can_be_stored {
            pieces.iter_mut().for_each(|piece| piece.sums = &[]);
        }
        self.writer.append(&pieces)?;
        let sync = heads.iter().any(|head| head.sync);
        if last {
            self.writer.finalize(sync)?;
            (self.is_finalized, self.memory_deadline) = (true, None);
        } else if sync {
            self.writer.sync()?;
        } else {
            self.writer.flush()?;
        }

        if !self.acks.is_waiting() {
            self.silent_since = Instant::now();
        }
        heads.iter().for_each(|head| self.acks.handle_stored(head, self.downstream.is_some()));
        self.upstream.consume(forwarded_bytes);
        self.unforwarded_bytes = size_bytes - forwarded_bytes;
        Ok(true)
    }

    /// Waits until either neighbour lets this node go on.
    fn wait(&mut self) -> Result<(), Stop> {
        let awaited = self.downstream.as_ref().filter(|_| self.acks.is_waiting());
        let deadline = self.silent_since + awaited.map_or(self.upstream.timeout, |next| next.socket.timeout);
        let room = if self.unforwarded_bytes > 0 { PollFlags::OUT } else { PollFlags::empty() };
        let wanted = [
            self.wants_packets().then(|| (self.upstream.stream.as_fd(), PollFlags::IN)),
            self.downstream.as_ref().map(|next| (next.socket.stream.as_fd(), PollFlags::IN | room)),
        ];
        let wake_at = self.memory_deadline.map_or(deadline, |other| other.min(deadline));
        let [upstream, downstream] = self.upstream.alarm.wait(wanted, wake_at).map_err(Stop::Upstream)?;
        let is_late = Instant::now() >= deadline;

        if downstream.intersects(!PollFlags::OUT) {
            self.take_acks()?;
        } else if awaited.is_some() && is_late {
            return Err(Fault::next_node("it has stopped answering").into());
        } else if let Some(next) = self.downstream.as_ref().filter(|_| downstream.contains(PollFlags::OUT)) {
            let unforwarded = &self.upstream.received()[..self.unforwarded_bytes];
            let sent_bytes = next.socket.try_send(unforwarded, SendFlags::empty()).map_err(Fault::next_node)?;
            self.upstream.consume(sent_bytes);
            self.unforwarded_bytes -= sent_bytes;
        } else if upstream.is_empty() && is_late {
            return Err(Stop::Upstream(io::ErrorKind::TimedOut.into()));
        }
        if !upstream.is_empty() {
            self.upstream.receive(self.missing_bytes).map_err(Stop::Upstream)?;
        }
        Ok(())
    }

    fn take_acks(&mut self) -> Result<(), Fault> {
        let Some(Downstream { socket, .. }) = &mut self.downstream else { return Ok(()) };
        socket.receive(0).map_err(Fault::next_node)?;
        while let Some((ack, size_bytes)) =
            decode_message::<PipelineAck>(socket.received()).map_err(Fault::next_node)?
        {
            socket.consume(size_bytes);
            self.acks.handle_ack(&ack)?;
            self.silent_since = Instant::now();
        }
        Ok(())
    }

    fn send_acks(&mut self) -> io::Result<()> {
        if !self.acks.ready.is_empty() {
            // First, so that a reader whom the writer tells about these bytes finds them.
            self.writer.acknowledge(self.acks.acknowledged_bytes);
            self.upstream.send(&self.acks.ready, SendFlags::empty())?;
            self.acks.ready.clear();
        }
        Ok(())
    }
}
