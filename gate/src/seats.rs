//! The bound on all connections of a process, in descriptors and in buffered bytes.
//!
//! Below the bound nobody is disturbed. At it, those who have been silent the longest are shown out, so idle and stalled
//! peers never keep a working one away. Insiders and the rest are each sure of half: whichever has more gives way.

use std::{
    collections::HashMap,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use tokio_util::sync::CancellationToken;

use crate::{Trust, throttle::Throttle};

/// An idle connection costs a few kilobytes.
const CONNECTIONS_MAX: usize = 65_536;
/// Eight of the largest RPC frames, or a thousand long listings that nobody reads.
const HELD_BYTES_MAX: usize = 128 << 20;
/// Smaller buffers are not counted, which keeps ordinary calls away from the shared counter.
const HELD_BYTES_MIN: usize = 16 << 10;

static HALL: LazyLock<Hall> = LazyLock::new(|| {
    // The other half is for replicas, and for connections that the process makes.
    let descriptors = getrlimit(Resource::Nofile).current.and_then(|limit| usize::try_from(limit / 2).ok());
    Hall::new(descriptors.unwrap_or(usize::MAX).min(CONNECTIONS_MAX), HELD_BYTES_MAX)
});

struct Hall {
    opened: Instant,
    connections_max: usize,
    held_bytes_max: usize,
    held_bytes: AtomicUsize,
    arrivals: AtomicU64,
    /// By number of arrival. Those who were shown out are no longer here.
    occupants: Mutex<HashMap<u64, Arc<Occupant>>>,
    warnings: Throttle,
}

#[derive(Default)]
struct Occupant {
    is_insider: AtomicBool,
    /// Since the hall opened.
    active_us: AtomicU64,
    held_bytes: AtomicUsize,
    evicted: CancellationToken,
}

/// One connection's place, which it gives back when this is dropped.
pub struct Seat {
    hall: &'static Hall,
    number: u64,
    occupant: Arc<Occupant>,
}

impl Seat {
    /// There is always one, perhaps at the cost of somebody else's.
    pub fn take(trust: Trust) -> Self {
        let seat = HALL.seat();
        seat.set_insider(trust.is_insider());
        seat
    }

    pub(crate) fn set_insider(&self, is_insider: bool) {
        self.occupant.is_insider.store(is_insider, Relaxed);
    }

    /// Notes that the peer has sent or taken something.
    pub fn touch(&self) {
        self.occupant.active_us.store(self.hall.now_us(), Relaxed);
    }

    /// How long ago that was.
    pub fn silence(&self) -> Duration {
        Duration::from_micros(self.hall.now_us().saturating_sub(self.occupant.active_us.load(Relaxed)))
    }

    /// Notes how much memory waits for the peer: to finish a request, or to take a reply.
    pub fn hold(&self, bytes: usize) {
        let bytes = if bytes < HELD_BYTES_MIN { 0 } else { bytes };
        if bytes == self.occupant.held_bytes.load(Relaxed) || self.occupant.evicted.is_cancelled() {
            return;
        }
        if self.hall.account(&self.occupant, bytes) > self.hall.held_bytes_max && bytes > 0 {
            self.hall.evict(self.hall.held_bytes_max, "bytes in buffers", |occupant| occupant.held_bytes.load(Relaxed));
        }
    }

    /// Is cancelled when the connection must end.
    pub fn eviction(&self) -> CancellationToken {
        self.occupant.evicted.clone()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.hall.occupants.lock().remove(&self.number);
        self.hall.account(&self.occupant, 0);
    }
}

impl Hall {
    fn new(connections_max: usize, held_bytes_max: usize) -> Self {
        Self {
            opened: Instant::now(),
            connections_max,
            held_bytes_max,
            held_bytes: AtomicUsize::new(0),
            arrivals: AtomicU64::new(0),
            occupants: Mutex::default(),
            warnings: Throttle::new(),
        }
    }

    fn now_us(&self) -> u64 {
        self.opened.elapsed().as_micros() as u64
    }

    fn seat(&'static self) -> Seat {
        let seat = Seat { hall: self, number: self.arrivals.fetch_add(1, Relaxed), occupant: Arc::default() };
        seat.touch();
        let mut occupants = self.occupants.lock();
        occupants.insert(seat.number, Arc::clone(&seat.occupant));
        if occupants.len() > self.connections_max {
            drop(occupants);
            self.evict(self.connections_max, "connections, half of `ulimit -n`", |_| 1);
        }
        seat
    }

    /// Returns the new total.
    fn account(&self, occupant: &Occupant, bytes: usize) -> usize {
        let change = bytes.wrapping_sub(occupant.held_bytes.swap(bytes, Relaxed));
        self.held_bytes.fetch_add(change, Relaxed).wrapping_add(change)
    }

    /// Goes an eighth below the limit, so that the search is rare.
    fn evict(&self, limit: usize, unit: &str, weight: impl Fn(&Occupant) -> usize) {
        let mut occupants = self.occupants.lock();
        let standing = occupants.iter().map(|(&number, occupant)| Standing {
            active_us: occupant.active_us.load(Relaxed),
            number,
            is_insider: occupant.is_insider.load(Relaxed),
            weight: weight(occupant),
        });
        for number in choose(standing.collect(), limit - limit / 8) {
            let occupant = occupants.remove(&number).expect("it was chosen from these");
            occupant.evicted.cancel();
            self.account(&occupant, 0);
        }
        drop(occupants);
        if self.warnings.allows() {
            tracing::warn!("closing the connections that were silent the longest, at the limit of {limit} {unit}");
        }
    }
}

/// Ordered from the longest silent.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Standing {
    active_us: u64,
    number: u64,
    is_insider: bool,
    weight: usize,
}

/// Who must go for the rest to weigh at most `target`.
fn choose(mut all: Vec<Standing>, target: usize) -> Vec<u64> {
    all.retain(|standing| standing.weight > 0);
    all.sort_unstable();
    let side = |is_insider: bool| all.iter().filter(move |standing| standing.is_insider == is_insider);
    let mut queues = [side(false), side(true)];
    let mut weights = queues.clone().map(|queue| queue.map(|standing| standing.weight).sum::<usize>());
    let mut chosen = Vec::new();
    while weights[0] + weights[1] > target {
        let heavier = usize::from(weights[1] > weights[0]);
        let next = queues[heavier].next().expect("a side that has weight has members");
        weights[heavier] -= next.weight;
        chosen.push(next.number);
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hall(connections_max: usize, held_bytes_max: usize) -> &'static Hall {
        Box::leak(Box::new(Hall::new(connections_max, held_bytes_max)))
    }

    fn evicted(seats: &[Seat]) -> Vec<u64> {
        seats.iter().filter(|seat| seat.eviction().is_cancelled()).map(|seat| seat.number).collect()
    }

    #[test]
    fn the_longest_silent_make_room() {
        let hall = hall(8, 0);
        let mut seats: Vec<_> = (0..8).map(|_| hall.seat()).collect();
        assert!(evicted(&seats).is_empty());
        seats[0].occupant.active_us.store(u64::MAX, Relaxed);
        seats.push(hall.seat());
        assert_eq!(evicted(&seats), [1, 2]);
        drop(seats);
        assert!(hall.occupants.lock().is_empty());
    }

    #[test]
    fn a_crowd_of_one_side_does_not_displace_the_other() {
        for is_insider in [false, true] {
            let hall = hall(16, 0);
            let seat = |is_insider| {
                let seat = hall.seat();
                seat.set_insider(is_insider);
                seat
            };
            let few: Vec<_> = (0..6).map(|_| seat(is_insider)).collect();
            let crowd: Vec<_> = (0..100).map(|_| seat(!is_insider)).collect();
            assert!(evicted(&few).is_empty());
            assert!(evicted(&crowd).len() >= 90);
        }
    }

    #[test]
    fn only_those_who_hold_memory_give_way_for_it() {
        let hall = hall(100, 8 << 20);
        let seats: Vec<_> = (0..6).map(|_| hall.seat()).collect();
        seats[1..].iter().for_each(|seat| seat.hold(2 << 20));
        assert_eq!(evicted(&seats), [1, 2]);
        assert_eq!(hall.held_bytes.load(Relaxed), 6 << 20);
        drop(seats);
        assert_eq!(hall.held_bytes.load(Relaxed), 0);
    }
}
