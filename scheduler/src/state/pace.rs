//! How long a job's finished attempts took, and what follows for the others: which are quick, and which straggle.

use howdah_wire::proto::worker::running_attempt::Stage;

use super::attempts::Live;

/// Below this a twin could save too little to be worth a slot.
const STRAGGLING_MS_MIN: u64 = 2_000;
/// A map this short costs about as much as the calls that launch it, so such maps are launched in batches.
const QUICK_US_MAX: u64 = 10_000;
const QUICK_EVIDENCE_MIN: u64 = 8;

/// The totals of the successful maps, or of the reduces.
#[derive(Default)]
pub(super) struct Pace {
    count: u64,
    worked_us: u64,
    input_bytes: u64,
}

impl Pace {
    pub(super) fn add(&mut self, worked_us: u64, input_bytes: u64) {
        self.count += 1;
        self.worked_us = self.worked_us.saturating_add(worked_us);
        self.input_bytes = self.input_bytes.saturating_add(input_bytes);
    }

    /// An attempt with more input than the others had is expected to take longer.
    fn expected_us(&self, input_bytes: u64) -> Option<u64> {
        let mean_us = self.worked_us.checked_div(self.count)?;
        let size = input_bytes as f64 / (self.input_bytes / self.count).max(1) as f64;
        Some((mean_us as f64 * size.max(1.0)) as u64)
    }

    pub(super) fn is_quick(&self, input_bytes: u64) -> bool {
        self.count >= QUICK_EVIDENCE_MIN && self.expected_us(input_bytes).is_some_and(|time| time <= QUICK_US_MAX)
    }

    /// Whether the attempt has taken twice as long as expected, and a twin would probably still finish first.
    pub(super) fn is_straggling(&self, now_ms: u64, live: &Live, progress: f32, input_bytes: u64) -> bool {
        let Some(expected_ms) = self.expected_us(input_bytes).map(|time| time / 1_000) else { return false };
        let worked_ms = now_ms - live.stage_ms;
        let left_ms = worked_ms as f32 * (1.0 - progress) / progress.max(f32::EPSILON);
        // A command's input can be used up long before the command is done.
        let is_stuck = now_ms - live.advanced_ms >= expected_ms.max(STRAGGLING_MS_MIN);
        live.stage == Stage::Working
            && worked_ms >= expected_ms.saturating_mul(2).max(STRAGGLING_MS_MIN)
            && (is_stuck || left_ms > expected_ms as f32)
    }
}
