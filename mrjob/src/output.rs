//! A job's output directory, laid out as Hadoop's file committer lays it out.
//!
//! Each attempt writes in a directory of its own beneath `_temporary`, where nothing reads it. The scheduler picks one
//! attempt of each task, and publishes them all in one step.

use howdah_wire::{DfsPath, path::PathError, proto::worker::AttemptId};

/// The paths within one job's output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OutputDirectory(pub DfsPath);

impl OutputDirectory {
    pub fn temporary(&self) -> Result<DfsPath, PathError> {
        self.0.child("_temporary")
    }

    /// The parent of the attempts' directories. Only the scheduler creates it, so that an attempt which outlives its
    /// job cannot bring it back.
    pub fn attempts(&self) -> Result<DfsPath, PathError> {
        self.temporary()?.resolve("1/_temporary")
    }

    pub fn attempt(&self, attempt: AttemptId) -> Result<DfsPath, PathError> {
        self.attempts()?.child(&attempt.to_string())
    }

    /// The file that `attempt` writes.
    pub fn part(&self, attempt: AttemptId) -> Result<DfsPath, PathError> {
        let kind = if attempt.task.is_reduce { 'r' } else { 'm' };
        self.attempt(attempt)?.child(&format!("part-{kind}-{:05}", attempt.task.index))
    }

    /// Why a job cannot write here if the path is taken.
    pub fn already_exists(&self) -> String {
        format!(
            "Output directory {:?} already exists; name a new one, or `dfs -rm -r` it if it is old output",
            self.0.as_str()
        )
    }
}
