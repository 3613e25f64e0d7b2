//! Ties a connection that a thread serves to its seat at the gate, so that a stalled peer can be shown out.
//!
//! Only a peer that has stalled inside an unusually large packet is charged for memory. Ordinary writers are bounded
//! by their number, and must outlast a disk that stalls.

use std::{
    os::fd::OwnedFd,
    pin::pin,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use howdah_gate::Seat;
use rustix::net::{Shutdown, shutdown};

/// A writer sends each packet in one piece, so a pause this long inside one is a stall.
const STALL_TIME: Duration = Duration::from_secs(1);
/// Twice the packet of Howdah's client, and far above that of Hadoop's.
const UNCHARGED_BYTES_MAX: usize = 2 << 20;

pub(super) struct Watch {
    seat: Seat,
    stream: Weak<OwnedFd>,
    unused_bytes: AtomicUsize,
}

impl Watch {
    pub(super) fn new(seat: Seat, stream: &Arc<OwnedFd>) -> Arc<Self> {
        Arc::new(Self { seat, stream: Arc::downgrade(stream), unused_bytes: AtomicUsize::new(0) })
    }

    /// The peer has sent or taken something, and `unused_bytes` of what it sent are waiting for the rest.
    pub(super) fn note_progress(&self, unused_bytes: usize) {
        self.seat.touch();
        self.unused_bytes.store(unused_bytes, Relaxed);
    }

    /// Waits for `serving`. If the seat is needed first, the stream is shut, which ends whatever waits for it.
    pub(super) async fn during<T>(&self, serving: impl Future<Output = T>) -> T {
        let (mut serving, eviction) = (pin!(serving), self.seat.eviction());
        loop {
            match eviction.run_until_cancelled(tokio::time::timeout(STALL_TIME, &mut serving)).await {
                Some(Ok(served)) => return served,
                Some(Err(_)) if self.seat.silence() < STALL_TIME => self.seat.hold(0),
                Some(Err(_)) => self.seat.hold(self.unused_bytes.load(Relaxed).saturating_sub(UNCHARGED_BYTES_MAX)),
                None => break,
            }
        }
        if let Some(stream) = self.stream.upgrade() {
            // Fails only if the peer has gone already.
            let _ = shutdown(&stream, Shutdown::Both);
        }
        serving.await
    }
}
