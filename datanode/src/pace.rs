//! Holding background work to a rate. No I/O happens here.

use std::time::{Duration, Instant};

/// So much unused time is made up for, because sleeps overshoot.
const CREDIT_MAX: Duration = Duration::from_millis(20);

pub(crate) struct Pace {
    /// Zero is no limit.
    bytes_per_second: u64,
    /// When all that was asked for so far is paid off.
    paid_at: Option<Instant>,
}

impl Pace {
    pub(crate) fn new(bytes_per_second: u64) -> Self {
        Self { bytes_per_second, paid_at: None }
    }

    /// How long to wait on account of so many more bytes.
    pub(crate) fn delay(&mut self, now: Instant, bytes: u64) -> Duration {
        if self.bytes_per_second == 0 {
            return Duration::ZERO;
        }
        let start = self.paid_at.map_or(now, |paid_at| paid_at.max(now.checked_sub(CREDIT_MAX).unwrap_or(now)));
        let paid_at = start + Duration::from_secs_f64(bytes as f64 / self.bytes_per_second as f64);
        self.paid_at.insert(paid_at).saturating_duration_since(now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn callers_share_the_rate_and_idle_time_is_not_saved_up() {
        let (mut pace, start, second) = (Pace::new(1_000), Instant::now(), Duration::from_secs(1));
        assert_eq!([pace.delay(start, 1_000), pace.delay(start, 2_000)], [second, 3 * second]);
        assert_eq!(pace.delay(start + 60 * second, 1_000), second - CREDIT_MAX);
        assert_eq!(Pace::new(0).delay(start, u64::MAX), Duration::ZERO);
    }
}
