//! The life of one job.
//!
//! ```text
//! Preparing ──> Running ──> Committing ──> succeeded
//!     └────────────┴────────────┴──> Aborting ──> failed or killed
//! ```
//!
//! Every phase but `Running` has one chore in the file system, and ends only when that does. So a job is reported as
//! ended only once its output is whole or gone. A kill cannot stop a commit that has begun.
//!
//! The job's record is stored meanwhile, so that a small job does not wait for it twice. The submitter is answered
//! once both the record and the output directory exist, and no commit or abort begins before that.

use anyhow::{Result, ensure};
use howdah_mrjob::job_settings;
use howdah_wire::proto::{
    history::{JobDetail, JobHistory, JobRecord, JobSummary, State},
    worker::{AttemptId, JobDefinition, JobId, JobOpening, Submission},
};

use super::{
    attempts::shortened,
    tasks::{Plan, Tasks},
    workers::Workers,
};

/// The commit is one call, which must stay under the largest that the NameNode reads.
const COMMIT_BYTES_MAX: usize = 15 << 20;
/// What the name of an attempt's directory adds to that of the output, at most.
const ATTEMPT_PATH_BYTES: usize = 96;
/// Summaries are listed a thousand at a time.
const NAME_BYTES_MAX: usize = 1 << 10;
const DIAGNOSTICS_BYTES_MAX: usize = 16 << 10;
/// A job that has stood still for this long says why. A report takes a moment more to reach the terminal.
const SILENT_WAIT_MS: u64 = 1_700;

/// What must be done outside for a job.
#[derive(Debug, PartialEq)]
pub(crate) enum Chore {
    /// Tell the submitter that the job is accepted, or why not. This one has no end to report.
    Answer(Result<(), String>),
    Prepare,
    Commit {
        attempts: Vec<AttemptId>,
        history: Box<JobHistory>,
    },
    /// A job that was refused has no history.
    Abort {
        has_output: bool,
        history: Option<Box<JobHistory>>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Preparing,
    Running,
    Committing,
    Aborting,
}

pub(super) struct Job {
    id: JobId,
    /// Its state is the outcome that the job is heading for. Counts and counters are filled in when it is asked for.
    summary: JobSummary,
    definition: JobDefinition,
    phase: Phase,
    phase_ms: u64,
    has_output: bool,
    /// Whether the record is durable, once that is known.
    is_stored: Option<bool>,
    is_accepted: bool,
    /// The phase's chore has not been given out yet.
    is_chore_due: bool,
    is_answer_due: bool,
    pub(super) tasks: Tasks,
}

/// The summary of a job that has done nothing yet.
pub(crate) fn summarize(id: JobId, record: &JobRecord, restarts: u32) -> JobSummary {
    let JobRecord { user, name, queue, submitted_ms, submission } = record;
    let output = submission.as_ref().map(|submission| submission.definition.output.clone()).unwrap_or_default();
    let (id, user, name, queue) = (Some(id), user.clone(), name.clone(), queue.clone());
    JobSummary { id, user, name, queue, submitted_ms: *submitted_ms, restarts, output, ..JobSummary::default() }
}

impl Job {
    /// With `restarts`, an earlier scheduler has accepted the job.
    pub(super) fn new(now_ms: u64, id: JobId, record: JobRecord, restarts: u32) -> Result<Self> {
        let summary = summarize(id, &record, restarts);
        let text_bytes = summary.name.len().max(summary.queue.len());
        ensure!(text_bytes <= NAME_BYTES_MAX, "The job's name or queue is over {NAME_BYTES_MAX} bytes; shorten it");
        let submission = record.submission.unwrap_or_default();
        let is_local = crate::paths::is_local(&submission);
        let Submission { definition, splits, nodes, .. } = submission;
        let plan = Plan { job: id, restarts, splits, nodes, reduces: definition.reduces, is_local };
        let tasks = Tasks::new(now_ms, plan, &job_settings(&definition))?;
        let commit_bytes = tasks.part_count() * (definition.output.len() + ATTEMPT_PATH_BYTES);
        ensure!(commit_bytes <= COMMIT_BYTES_MAX, "{} parts are too many to commit; use fewer", tasks.part_count());
        let is_rerun = restarts > 0;
        Ok(Self {
            id,
            summary,
            definition,
            phase: Phase::Preparing,
            phase_ms: now_ms,
            has_output: is_rerun,
            is_stored: is_rerun.then_some(true),
            is_accepted: is_rerun,
            is_chore_due: true,
            is_answer_due: !is_rerun,
            tasks,
        })
    }

    pub(super) fn user(&self) -> &str {
        &self.summary.user
    }

    pub(super) fn output(&self) -> &str {
        &self.summary.output
    }

    pub(super) fn is_running(&self) -> bool {
        self.phase == Phase::Running
    }

    pub(super) fn is_accepted(&self) -> bool {
        self.is_accepted
    }

    pub(super) fn opening(&self) -> JobOpening {
        JobOpening { id: self.id, user: self.summary.user.clone(), definition: self.definition.clone() }
    }

    /// As clients see it, so it is running until its last chore has ended.
    pub(super) fn summary(&self, now_ms: u64, workers: &Workers) -> JobSummary {
        let since_ms = now_ms.saturating_sub(SILENT_WAIT_MS);
        let waiting = match self.phase {
            Phase::Running => self.tasks.why_still(since_ms, workers),
            _ if self.phase_ms > since_ms => None,
            Phase::Preparing => Some("Waiting for the file system to make the output directory".into()),
            Phase::Committing => Some("Waiting for the file system to commit the output; see `howdah status`".into()),
            Phase::Aborting => Some("Waiting for the file system to remove the output; see `howdah status`".into()),
        };
        let restart = (self.summary.restarts > 0).then_some("The scheduler has restarted, so the job runs again");
        let lines = [restart, Some(self.tasks.last_mishap()), waiting.as_deref()].into_iter().flatten();
        let diagnostics = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        JobSummary { state: State::Running.into(), diagnostics, finished_ms: 0, ..self.last_summary() }
    }

    fn last_summary(&self) -> JobSummary {
        let [maps, reduces] = self.tasks.counts().map(|mut counts| {
            counts.progress = if self.summary.state() == State::Succeeded { 1.0 } else { counts.progress };
            Some(counts)
        });
        JobSummary { maps, reduces, counters: self.tasks.counters.to_list(), ..self.summary.clone() }
    }

    pub(super) fn detail(&self) -> JobDetail {
        JobDetail {
            program: self.definition.program.clone(),
            settings: self.definition.settings.clone(),
            inputs: self.tasks.inputs(),
            attempts: self.tasks.attempts.all.clone(),
            workers: self.tasks.attempts.workers.clone(),
        }
    }

    pub(super) fn poll_chore(&mut self) -> Option<Chore> {
        if self.is_accepted && std::mem::take(&mut self.is_answer_due) {
            return Some(Chore::Answer(Ok(())));
        }
        let may_begin = self.phase == Phase::Preparing || self.is_stored.is_some();
        if !may_begin || !std::mem::take(&mut self.is_chore_due) {
            return None;
        }
        let history = || Box::new(JobHistory { summary: Some(self.last_summary()), detail: Some(self.detail()) });
        match self.phase {
            Phase::Preparing => Some(Chore::Prepare),
            Phase::Running => None,
            Phase::Committing => Some(Chore::Commit { attempts: self.tasks.winners()?, history: history() }),
            Phase::Aborting => {
                Some(Chore::Abort { has_output: self.has_output, history: self.is_accepted.then(history) })
            }
        }
    }

    pub(super) fn handle_stored(&mut self, now_ms: u64, result: Result<(), String>, workers: &mut Workers) {
        self.is_stored = Some(result.is_ok());
        self.is_accepted = result.is_ok() && self.has_output;
        if let Err(cause) = result {
            // Its commit cannot have begun.
            self.phase = if self.phase == Phase::Committing { Phase::Running } else { self.phase };
            self.abort(now_ms, State::Failed, cause, workers);
        }
    }

    /// Returns the job's last summary if this ends it.
    pub(super) fn handle_chore_end(
        &mut self,
        now_ms: u64,
        result: Result<(), String>,
        workers: &mut Workers,
    ) -> Option<JobSummary> {
        match (self.phase, result) {
            (Phase::Preparing, result) => {
                self.has_output |= result.is_ok();
                self.is_accepted = self.has_output && self.is_stored == Some(true);
                (self.phase, self.tasks.changed_ms) = (Phase::Running, now_ms);
                let (state, cause) = (self.summary.state(), std::mem::take(&mut self.summary.diagnostics));
                match result {
                    Err(cause) => self.abort(now_ms, State::Failed, cause, workers),
                    Ok(()) if state != State::Running => self.abort(now_ms, state, cause, workers),
                    Ok(()) => self.proceed(now_ms, Ok(()), workers),
                }
                None
            }
            (Phase::Committing, Err(cause)) => {
                self.phase = Phase::Running;
                self.abort(now_ms, State::Failed, format!("cannot commit: {cause}"), workers);
                None
            }
            (Phase::Aborting, Err(more)) => {
                self.summary.diagnostics += &format!("\nIts _temporary directory is left, because {more}");
                Some(self.last_summary())
            }
            (Phase::Committing | Phase::Aborting, Ok(())) => Some(self.last_summary()),
            (Phase::Running, _) => unreachable!("a running job has no chore"),
        }
    }

    /// Fails a job that no worker could ever have taken.
    pub(super) fn check_placeable(&mut self, now_ms: u64, workers: &mut Workers) {
        let is_new = self.summary.restarts == 0 && self.tasks.attempts.all.is_empty();
        let is_only_for_others = workers.iter().any(|(_, worker)| worker.is_usable())
            && workers.iter().all(|(_, worker)| !worker.is_local)
            && self.tasks.why_unplaced(workers).is_some();
        if is_new && is_only_for_others && now_ms >= self.phase_ms + SILENT_WAIT_MS {
            let cause = "its file: paths need a worker on the NameNode's host, and there is none; \
                         store the files with `dfs -put`, or start `howdah datanode` on that host";
            self.abort(now_ms, State::Failed, cause.into(), workers);
        }
    }

    pub(super) fn abort(&mut self, now_ms: u64, state: State, cause: String, workers: &mut Workers) {
        if matches!(self.phase, Phase::Preparing | Phase::Running) {
            (self.summary.state, self.summary.diagnostics) = (state.into(), shortened(cause, DIAGNOSTICS_BYTES_MAX));
        }
        if self.is_running() {
            self.wind_up(now_ms, Phase::Aborting, workers);
        }
    }

    /// Takes the result of an event in the job's tasks.
    pub(super) fn proceed(&mut self, now_ms: u64, result: Result<()>, workers: &mut Workers) {
        if let Err(cause) = result {
            self.abort(now_ms, State::Failed, cause.to_string(), workers);
        } else if self.tasks.winners().is_some() {
            self.summary.state = State::Succeeded.into();
            self.wind_up(now_ms, Phase::Committing, workers);
        }
    }

    fn wind_up(&mut self, now_ms: u64, phase: Phase, workers: &mut Workers) {
        self.tasks.cancel_all(now_ms, workers);
        workers.release(self.id);
        (self.phase, self.phase_ms, self.is_chore_due) = (phase, now_ms, true);
        self.summary.finished_ms = now_ms;
    }
}
