//! The life of one job.
//!
//! ```text
//! Preparing ──> Running ──> Committing ──> succeeded
//!     │  └─────────┴────────────┴──> Aborting ──> failed or killed
//!     └──> failed, with nothing to remove
//! ```
//!
//! Every phase but `Running` has one chore in the file system, and ends only when that does. So a job is reported as
//! ended only once its output is whole or gone. A kill cannot stop a commit that has begun.

use anyhow::{Result, ensure};
use howdah_mrjob::{Counters, OutputDirectory, job_settings};
use howdah_wire::{
    DfsPath,
    proto::worker::{AttemptId, EndedAttempt, JobId, Launch, Submission},
    settings::Settings,
};

use super::{
    tasks::Tasks,
    workers::{WorkerId, Workers},
};

/// The commit is one call, which must stay under the largest that the NameNode reads.
const COMMIT_BYTES_MAX: usize = 15 << 20;
/// Finished jobs are remembered, so what they hold is bounded.
const TEXT_BYTES_MAX: usize = 16 << 10;
/// A job that has had nothing running for this long says why.
const SILENT_WAIT_MS: u64 = 2_000;

#[derive(Debug, Clone)]
pub(crate) struct Description {
    pub(crate) id: JobId,
    pub(crate) user: String,
    pub(crate) name: String,
    pub(crate) queue: String,
    pub(crate) submitted_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Outcome {
    Succeeded,
    Failed(String),
    Killed(String),
}

/// What clients are told about a job.
#[derive(Debug, Clone)]
pub(crate) struct Status {
    pub(crate) description: Description,
    /// Whether the job has made its output directory.
    pub(crate) has_started: bool,
    /// With the time.
    pub(crate) end: Option<(Outcome, u64)>,
    pub(crate) waiting_for: Option<&'static str>,
    /// Of the maps and of the reduces, from 0 to 1.
    pub(crate) progress: [f32; 2],
    pub(crate) counters: Counters,
}

/// Work on a job's output directory, to be done as its user.
#[derive(Debug)]
pub(crate) struct Chore {
    pub(crate) job: JobId,
    pub(crate) user: String,
    pub(crate) settings: Settings,
    pub(crate) output: OutputDirectory,
    pub(crate) action: Action,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Prepare,
    Commit { attempts: Vec<AttemptId>, mark_success: bool },
    Abort,
}

enum Phase {
    /// With the outcome that awaits it, if it was killed meanwhile.
    Preparing(Option<Outcome>),
    Running,
    Committing,
    Aborting(Outcome),
}

pub(super) struct Job {
    description: Description,
    settings: Settings,
    output: OutputDirectory,
    mark_success: bool,
    phase: Phase,
    /// The phase's chore, until it is given out.
    action: Option<Action>,
    tasks: Tasks,
    last_launch_ms: u64,
}

impl Job {
    pub(super) fn new(description: Description, submission: Submission) -> Result<Self> {
        let text_bytes = description.name.len() + description.queue.len();
        ensure!(
            text_bytes <= TEXT_BYTES_MAX,
            "The job's name and queue take over {TEXT_BYTES_MAX} bytes; shorten them"
        );
        let settings = job_settings(&submission.definition);
        let output = OutputDirectory(DfsPath::new(&submission.definition.output)?);
        let tasks = Tasks::new(description.id, description.user.clone(), submission, &settings)?;
        let part_bytes = tasks.writers().next().map_or(Ok(0), |id| output.part(id).map(|part| part.as_str().len()))?;
        let part_count = tasks.writers().len();
        ensure!(part_count * part_bytes <= COMMIT_BYTES_MAX, "{part_count} parts are too many to commit; use fewer");
        Ok(Self {
            mark_success: settings.boolean("mapreduce.fileoutputcommitter.marksuccessfuljobs", true)?,
            phase: Phase::Preparing(None),
            action: Some(Action::Prepare),
            last_launch_ms: description.submitted_ms,
            description,
            settings,
            output,
            tasks,
        })
    }

    pub(super) fn id(&self) -> JobId {
        self.description.id
    }

    pub(super) fn output(&self) -> &OutputDirectory {
        &self.output
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Running)
    }

    pub(super) fn running_count(&self) -> usize {
        self.tasks.running_count
    }

    pub(super) fn passed_over_since(&self, worker: WorkerId) -> Option<u64> {
        self.tasks.passed_over_since(worker)
    }

    pub(super) fn status(&self, now_ms: u64, workers: &Workers) -> Status {
        let is_stalled =
            self.is_running() && self.running_count() == 0 && now_ms >= self.last_launch_ms + SILENT_WAIT_MS;
        Status {
            description: self.description.clone(),
            has_started: !matches!(self.phase, Phase::Preparing(_)),
            end: None,
            waiting_for: is_stalled.then(|| match workers.usable().next() {
                Some(_) => "Waiting for a free slot: other jobs have them all",
                None => "Waiting for a worker: none is running; start one with `howdah datanode`",
            }),
            progress: self.tasks.progress(workers),
            counters: self.tasks.counters.clone(),
        }
    }

    pub(super) fn poll_chore(&mut self) -> Option<Chore> {
        self.action.take().map(|action| Chore {
            job: self.id(),
            user: self.description.user.clone(),
            settings: self.settings.clone(),
            output: self.output.clone(),
            action,
        })
    }

    /// Returns the job's last status if this ends it.
    pub(super) fn handle_chore_end(
        &mut self,
        now_ms: u64,
        result: Result<(), String>,
        workers: &mut Workers,
    ) -> Option<Status> {
        let outcome = match (&mut self.phase, result) {
            (Phase::Preparing(killed), Ok(())) => {
                let killed = killed.take();
                self.phase = Phase::Running;
                self.requeue(workers);
                match killed {
                    Some(outcome) => self.abort(outcome, workers),
                    None => self.proceed(Ok(()), workers),
                }
                return None;
            }
            (Phase::Committing, Err(cause)) => {
                self.begin(Phase::Aborting(failed(format!("cannot commit: {cause}"))), Action::Abort, workers);
                return None;
            }
            (Phase::Preparing(_), Err(cause)) => failed(cause),
            (Phase::Committing, Ok(())) => Outcome::Succeeded,
            (Phase::Aborting(outcome), result) => {
                if let (Outcome::Failed(cause) | Outcome::Killed(cause), Err(more)) = (&mut *outcome, result) {
                    *cause += &format!("; its _temporary directory is left, because {more}");
                }
                outcome.clone()
            }
            (Phase::Running, _) => unreachable!("a running job has no chore"),
        };
        let status = self.status(now_ms, workers);
        let progress = if outcome == Outcome::Succeeded { [1.0; 2] } else { status.progress };
        Some(Status { end: Some((outcome, now_ms)), progress, ..status })
    }

    pub(super) fn launch(&mut self, now_ms: u64, wait_ms: u64, worker: WorkerId, workers: &Workers) -> Option<Launch> {
        self.tasks.launch(now_ms, wait_ms, worker, workers).inspect(|_| self.last_launch_ms = now_ms)
    }

    pub(super) fn handle_attempt_end(
        &mut self,
        worker: WorkerId,
        run_ms: u64,
        ended: EndedAttempt,
        workers: &mut Workers,
    ) {
        let result = self.tasks.handle_end(worker, run_ms, ended, workers);
        self.proceed(result, workers);
    }

    pub(super) fn handle_worker_loss(&mut self, worker: WorkerId, cause: &str, workers: &mut Workers) {
        if self.is_running() {
            let result = self.tasks.handle_loss(worker, cause, workers);
            self.proceed(result, workers);
        }
    }

    pub(super) fn requeue(&mut self, workers: &Workers) {
        self.tasks.requeue(workers);
    }

    pub(super) fn abort(&mut self, outcome: Outcome, workers: &mut Workers) {
        match &mut self.phase {
            Phase::Preparing(killed) => *killed = Some(outcome),
            Phase::Running => self.begin(Phase::Aborting(outcome), Action::Abort, workers),
            Phase::Committing | Phase::Aborting(_) => {}
        }
    }

    fn proceed(&mut self, result: Result<()>, workers: &mut Workers) {
        if let Err(cause) = result {
            self.abort(failed(cause.to_string()), workers);
        } else if self.tasks.is_complete() {
            let action = Action::Commit { attempts: self.tasks.writers().collect(), mark_success: self.mark_success };
            self.begin(Phase::Committing, action, workers);
        }
    }

    fn begin(&mut self, phase: Phase, action: Action, workers: &mut Workers) {
        workers.cancel_attempts(self.id());
        (self.phase, self.action) = (phase, Some(action));
    }
}

fn failed(mut cause: String) -> Outcome {
    cause.truncate(cause.floor_char_boundary(TEXT_BYTES_MAX));
    Outcome::Failed(cause)
}
