//! What an attempt writes to its standard error. Only the end is kept, since that is where the cause of a failure is.

use std::collections::VecDeque;

use howdah_wire::proto::worker::Log;
use parking_lot::Mutex;

/// Several stack traces, and little enough to travel with the attempt's report.
pub const LOG_BYTES_MAX: usize = 64 << 10;

/// The last bytes, and how many there have been.
#[derive(Debug, Default)]
pub struct TaskLog(Mutex<(VecDeque<u8>, u64)>);

impl TaskLog {
    pub fn append(&self, bytes: &[u8]) {
        let (tail, total_bytes) = &mut *self.0.lock();
        *total_bytes += bytes.len() as u64;
        let bytes = &bytes[bytes.len().saturating_sub(LOG_BYTES_MAX)..];
        tail.drain(..(tail.len() + bytes.len()).saturating_sub(LOG_BYTES_MAX));
        tail.extend(bytes);
    }

    /// Its last `bytes_max` bytes, if it has grown past `known_bytes`.
    pub fn end(&self, known_bytes: u64, bytes_max: usize) -> Option<Log> {
        let (tail, total_bytes) = &*self.0.lock();
        let end = tail.range(tail.len().saturating_sub(bytes_max)..);
        (*total_bytes > known_bytes).then(|| Log { tail: end.copied().collect(), total_bytes: *total_bytes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_is_kept_and_the_rest_counted() {
        let log = TaskLog::default();
        assert_eq!(log.end(0, 9), None);
        log.append(&vec![b'-'; 2 * LOG_BYTES_MAX]);
        log.append(b"cause");
        let total_bytes = 2 * LOG_BYTES_MAX as u64 + 5;
        assert_eq!(log.end(0, 7), Some(Log { tail: b"--cause".into(), total_bytes }));
        assert_eq!(log.end(0, usize::MAX).unwrap().tail.len(), LOG_BYTES_MAX);
        assert_eq!(log.end(total_bytes, 7), None);
    }
}
