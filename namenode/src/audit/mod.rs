//! The audit log: who did what to which path, in Hadoop's line format.
//!
//! A call only queues its line, and a thread of its own writes it. No call waits for the log: when the
//! queue is full or the disk refuses, entries are dropped and counted, and the log says how many. It is not synced.

mod files;
mod line;

use std::{
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use howdah_wire::settings::{Error, Settings};
pub(crate) use line::{Entry, Permissions, Subject};
use parking_lot::{Condvar, Mutex};

use self::{files::Files, line::Lines};
use crate::keys::{AUDIT_DIRECTORY, AUDIT_LEVEL, AUDIT_SIZE};

/// About 100,000 entries: most of a second of the fastest stream of changes.
const QUEUED_BYTES_MAX: usize = 16 << 20;
/// Lets entries gather into one write. A `kill -9` loses those of this long.
const GATHERING_TIME: Duration = Duration::from_millis(20);

/// Which calls are logged. Each level includes the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Off,
    /// Changes, administration, and whatever was denied.
    Changes,
    All,
}

pub(crate) struct AuditLog {
    pub(crate) level: Level,
    directory: PathBuf,
    bytes_max: u64,
    queue: Mutex<Queue>,
    changed: Condvar,
    dropped: AtomicU64,
}

#[derive(Default)]
struct Queue {
    lines: Lines,
    entry_count: u64,
    is_closed: bool,
}

impl AuditLog {
    /// Touches no file until there is an entry.
    pub(crate) fn new(settings: &Settings, namenode_directory: &Path) -> Result<Self, Error> {
        let level = AUDIT_LEVEL.parsed(settings, "`changes`, `all` or `off`", |text| match text {
            "off" => Some(Level::Off),
            "changes" => Some(Level::Changes),
            "all" => Some(Level::All),
            _ => None,
        })?;
        Ok(Self {
            level,
            directory: namenode_directory.join(AUDIT_DIRECTORY.text(settings)),
            bytes_max: AUDIT_SIZE.size(settings)?,
            queue: Mutex::default(),
            changed: Condvar::new(),
            dropped: AtomicU64::new(0),
        })
    }

    pub(crate) fn add(&self, entry: &Entry<'_>) {
        let mut queue = self.queue.lock();
        if queue.lines.size_bytes() >= QUEUED_BYTES_MAX {
            self.dropped.fetch_add(1, Ordering::Relaxed);
            return;
        }
        queue.lines.push(entry);
        queue.entry_count += 1;
        if queue.entry_count == 1 {
            self.changed.notify_one();
        }
    }

    /// How many entries never reached the log.
    pub(crate) fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    /// Lets the writer end once it has written what is queued.
    pub(crate) fn close(&self) {
        self.queue.lock().is_closed = true;
        self.changed.notify_one();
    }

    /// The body of the writer's thread.
    pub(crate) fn run(&self, check_room: impl Fn() -> std::io::Result<()>) {
        let mut files = Files::new(self.directory.clone(), self.bytes_max);
        let (mut confessed, mut is_failing) = (0, false);
        while let Some((mut lines, entry_count)) = self.take() {
            let dropped = self.dropped();
            if dropped > confessed {
                lines.push_gap(dropped - confessed);
            }
            let text = lines.take();
            let written = check_room().and_then(|()| files.append(text.as_bytes()));
            match &written {
                Ok(()) => confessed = dropped,
                Err(error) => {
                    self.dropped.fetch_add(entry_count, Ordering::Relaxed);
                    if !is_failing {
                        tracing::warn!(directory = %self.directory.display(), %error, "cannot write the audit log");
                    }
                }
            }
            is_failing = written.is_err();
        }
    }

    /// Waits for lines, unless there will be no more. Also says how many they are.
    fn take(&self) -> Option<(Lines, u64)> {
        let mut queue = self.queue.lock();
        self.changed.wait_while(&mut queue, |queue| queue.entry_count == 0 && !queue.is_closed);
        self.changed.wait_while_for(&mut queue, |queue| !queue.is_closed, GATHERING_TIME);
        (queue.entry_count > 0).then(|| (std::mem::take(&mut queue.lines), std::mem::take(&mut queue.entry_count)))
    }
}

#[cfg(test)]
mod tests {
    use super::{line::tests::entry, *};

    #[test]
    fn a_writer_that_lags_costs_entries_and_the_log_says_so() {
        let root = tempfile::tempdir().unwrap();
        let log = AuditLog::new(&Settings::default(), root.path()).unwrap();
        let long_path = "/".repeat(QUEUED_BYTES_MAX / 2);
        (0..5).for_each(|_| log.add(&entry("ada", &long_path)));
        log.close();
        log.run(|| Ok(()));
        let text = std::fs::read_to_string(root.path().join("audit/hdfs-audit.log")).unwrap();
        assert_eq!((log.dropped(), text.lines().count()), (3, 3));
        assert!(text.ends_with(" WARN FSNamesystem.audit: 3 entries were dropped\n"));
    }
}
