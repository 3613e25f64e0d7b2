//! Counts and times operations on a hot path.
//!
//! Recording takes two additions and no lock. Threads add to separate cache lines, which a reading sums.

use std::{
    sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use crate::proto::howdah::Timing;

/// Bucket `n` ends at 2^n µs, so the last but one ends at 17 s. The last has no end.
const BUCKETS: usize = 26;
/// Beyond this many busy threads some share a line, which only costs time.
const SHARDS: usize = 8;

/// The durations of one kind of operation.
#[derive(Default)]
pub struct Meter([Shard; SHARDS]);

#[derive(Default)]
#[repr(align(128))]
struct Shard {
    total_ns: AtomicU64,
    failures: AtomicU64,
    buckets: [AtomicU64; BUCKETS],
}

impl Meter {
    pub fn record(&self, elapsed: Duration, has_failed: bool) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SHARD: usize = THREADS.fetch_add(1, Relaxed) % SHARDS);

        let (shard, elapsed_ns) = (&self.0[SHARD.with(|&shard| shard)], elapsed.as_nanos() as u64);
        let bucket = elapsed_ns.div_ceil(1_000).next_power_of_two().ilog2() as usize;
        shard.buckets[bucket.min(BUCKETS - 1)].fetch_add(1, Relaxed);
        shard.total_ns.fetch_add(elapsed_ns, Relaxed);
        if has_failed {
            shard.failures.fetch_add(1, Relaxed);
        }
    }

    /// All that was recorded so far.
    pub fn read(&self, operation: &str) -> Timing {
        let sum = |counter: &dyn Fn(&Shard) -> &AtomicU64| {
            self.0.iter().map(|shard| counter(shard).load(Relaxed)).fold(0, u64::wrapping_add)
        };
        Timing {
            operation: operation.to_owned(),
            failures: sum(&|shard| &shard.failures),
            total_ns: sum(&|shard| &shard.total_ns),
            buckets: (0..BUCKETS).map(|bucket| sum(&|shard| &shard.buckets[bucket])).collect(),
        }
    }
}

impl Timing {
    pub fn count(&self) -> u64 {
        self.buckets.iter().sum()
    }

    /// For each bucket its end, which the last one lacks, and how many operations took at most that long.
    pub fn cumulative(&self) -> impl Iterator<Item = (Option<Duration>, u64)> {
        self.buckets.iter().take(BUCKETS).enumerate().scan(0, |so_far, (bucket, count)| {
            *so_far += count;
            Some(((bucket + 1 < BUCKETS).then(|| Duration::from_micros(1 << bucket)), *so_far))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_includes_its_end_and_every_thread_counts() {
        let meter = &Meter::default();
        std::thread::scope(|scope| {
            for elapsed_ns in [0, 1_000, 1_001, 2_000, 2_001, 3_600_000_000_000] {
                scope.spawn(move || meter.record(Duration::from_nanos(elapsed_ns), elapsed_ns == 0));
            }
        });
        let timing = meter.read("stat");
        assert_eq!((timing.count(), timing.failures, timing.total_ns), (6, 1, 3_600_000_006_002));
        let within = |micros, count| (Some(Duration::from_micros(micros)), count);
        let cumulative: Vec<_> = timing.cumulative().collect();
        assert_eq!(cumulative[..3], [within(1, 2), within(2, 4), within(4, 5)]);
        assert_eq!(cumulative[BUCKETS - 2..], [within(1 << 24, 5), (None, 6)]);
    }
}
