//! A job's output directory.
//!
//! Each attempt writes in `_temporary/<job>/<attempt>`, where nothing reads it. The scheduler picks one attempt of each
//! task, and publishes them all in one step.

use anyhow::{Result, bail, ensure};
use howdah_wire::proto::worker::{AttemptId, JobDefinition, JobId};

use crate::storage::{Location, Storage};

pub const TEMPORARY: &str = "_temporary";
const MARKER: &str = "_SUCCESS";

/// The paths within one job's output.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OutputDirectory(pub Location);

/// The job was refused because something is where its output would go.
#[derive(Debug, thiserror::Error)]
#[error("Output directory {0:?} already exists; name a new one, or add --overwrite if it is old output")]
pub struct OutputExists(String);

impl OutputDirectory {
    pub fn of(definition: &JobDefinition) -> Result<Self> {
        Location::parse(&definition.output).map(Self)
    }

    /// What holds everything that `job` has written until it commits.
    pub(crate) fn of_job(&self, job: JobId) -> Result<Location> {
        self.0.child(TEMPORARY)?.child(&job.to_string())
    }

    pub fn attempt(&self, attempt: AttemptId) -> Result<Location> {
        self.of_job(attempt.job)?.child(&attempt.to_string())
    }

    pub fn already_exists(&self) -> OutputExists {
        OutputExists(self.0.to_string())
    }

    /// Whether a job would have to replace something, if it may.
    ///
    /// Only a directory that looks like a job's output is ever replaced, so that a slip of the hand costs no data.
    pub(crate) async fn check(&self, storage: &Storage, overwrite: bool) -> Result<bool> {
        if !storage.exists(&self.0).await? {
            return Ok(false);
        }
        ensure!(overwrite, self.already_exists());
        let names: Option<Vec<String>> = match &self.0 {
            Location::Cluster(path) if storage.client()?.stat(path).await?.is_directory() => {
                Some(storage.client()?.list(path).await?.iter().map(|entry| entry.name().to_owned()).collect())
            }
            Location::Local(path) if path.is_dir() => {
                Some(path.read_dir()?.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect())
            }
            _ => None,
        };
        let output = self.0.to_string();
        let Some(names) = names else { bail!("Output {output:?} is a file; --overwrite replaces only a job's output") };
        if let Some(name) = foreign(&names) {
            bail!("Output {output:?} holds {name:?} and no {MARKER}; --overwrite replaces only a job's output");
        }
        Ok(true)
    }
}

fn foreign(names: &[String]) -> Option<&String> {
    let is_a_jobs = |name: &&String| name.trim_start_matches('.').starts_with("part-") || *name == TEMPORARY;
    names.iter().find(|name| !is_a_jobs(name)).filter(|_| !names.iter().any(|name| name == MARKER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_looks_like_a_jobs_output_may_be_replaced() {
        let may_replace =
            |names: &[&str]| foreign(&names.iter().map(|&name| name.into()).collect::<Vec<_>>()).is_none();
        assert!(may_replace(&[]) && may_replace(&["_SUCCESS", "totals-r-00000"]));
        assert!(may_replace(&["part-00000", ".part-00000.crc", "_temporary"]));
        assert!(!may_replace(&["part-00000", "thesis.tex"]) && !may_replace(&[".ssh"]));
    }
}
