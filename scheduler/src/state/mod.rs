//! Every decision of the scheduler. Time is an argument, and what must be done outside is returned as data.
//!
//! - A task has at most one attempt that counts. A report on any other attempt changes nothing.
//! - A reduce is launched only while the output of every map is on a known worker.
//! - A job commits once, with exactly one successful attempt of each task that writes output.
//! - No two unfinished jobs share an output directory.

mod backlog;
mod job;
mod tasks;
#[cfg(test)]
mod tests;
mod workers;

use std::collections::{BTreeMap, VecDeque};

use howdah_wire::{
    Exception, Kind,
    proto::worker::{JobId, Orders, Submission, WorkerStatus},
};
use job::Job;
pub(crate) use job::{Action, Chore, Description, Outcome, Status};
pub(crate) use workers::WorkerId;
use workers::Workers;

/// Each holds its splits in memory.
const UNFINISHED_JOBS_MAX: usize = 1_000;
/// Each holds only its status and counters.
const FINISHED_JOBS_MAX: usize = 1_000;
/// A worker with attempts calls this often, which is how progress gets here.
const BUSY_HOLD_MS: u64 = 200;
const IDLE_HOLD_MS: u64 = 1_000;
/// A worker is lost only after it has missed several calls.
const HOLDS_PER_EXPIRY_MIN: u64 = 4;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Timing {
    /// A worker that is silent for this long is lost.
    pub(crate) worker_expiry_ms: u64,
    /// How long a free slot waits before it takes a map whose block is on another worker's node.
    pub(crate) locality_wait_ms: u64,
}

pub(crate) struct State {
    /// Part of every job's id, so that ids do not repeat after a restart.
    started_ms: u64,
    timing: Timing,
    jobs_numbered: u32,
    /// The unfinished ones, by number.
    jobs: BTreeMap<u32, Job>,
    /// Oldest first.
    finished: VecDeque<Status>,
    workers: Workers,
}

impl State {
    pub(crate) fn new(started_ms: u64, timing: Timing) -> Self {
        let (jobs, finished, workers) = Default::default();
        Self { started_ms, timing, jobs_numbered: 0, jobs, finished, workers }
    }

    pub(crate) fn new_job_id(&mut self) -> JobId {
        self.jobs_numbered += 1;
        JobId { scheduler_started_ms: self.started_ms, number: self.jobs_numbered }
    }

    /// Accepts a job. Submitting it again changes nothing.
    pub(crate) fn handle_submit(&mut self, description: Description, submission: Submission) -> Result<(), Exception> {
        let id = description.id;
        if id.scheduler_started_ms != self.started_ms || !(1..=self.jobs_numbered).contains(&id.number) {
            return Err(
                Kind::Yarn.because(format!("This scheduler did not give out the id {id}; submit the job again"))
            );
        }
        if self.status(description.submitted_ms, id).is_some() {
            return Ok(());
        }
        if self.jobs.len() >= UNFINISHED_JOBS_MAX {
            return Err(Kind::Yarn.because(format!("{UNFINISHED_JOBS_MAX} jobs are unfinished; wait for some to end")));
        }
        let job = Job::new(description, submission).map_err(|cause| Kind::Yarn.because(cause.to_string()))?;
        if self.jobs.values().any(|other| other.output() == job.output()) {
            return Err(Kind::Yarn.because(job.output().already_exists()));
        }
        self.jobs.insert(id.number, job);
        Ok(())
    }

    pub(crate) fn handle_kill(&mut self, id: JobId, cause: String) {
        if let Some(job) = self.jobs.get_mut(&id.number).filter(|job| job.id() == id) {
            job.abort(Outcome::Killed(cause), &mut self.workers);
        }
    }

    /// Takes the result of the job's [`Chore`].
    pub(crate) fn handle_chore_end(&mut self, now_ms: u64, id: JobId, result: Result<(), String>) {
        let job = self.jobs.get_mut(&id.number).expect("a job lasts until its chore ends");
        if let Some(status) = job.handle_chore_end(now_ms, result, &mut self.workers) {
            self.jobs.remove(&id.number);
            if self.finished.len() == FINISHED_JOBS_MAX {
                self.finished.pop_front();
            }
            self.finished.push_back(status);
        }
        self.assign(now_ms, None);
    }

    /// Takes a worker's call. Returns false if a later one has overtaken it.
    pub(crate) fn handle_status(&mut self, now_ms: u64, status: WorkerStatus) -> bool {
        let worker = WorkerId(status.worker);
        if self.workers.get(worker).is_some_and(|known| status.sequence < known.sequence) {
            return false;
        }
        let was_usable = self.workers.get(worker).is_some_and(|known| known.is_usable());
        if !was_usable && let Some(earlier) = self.workers.on_node(&status.datanode_uuid).filter(|&id| id != worker) {
            self.lose_worker(earlier, "was restarted");
        }
        self.workers.update(now_ms, &status);
        if !was_usable {
            self.requeue();
        }
        for ended in status.ended {
            let Some(attempt) = self.workers.take_attempt(worker, ended.id) else { continue };
            let unreachable = ended.failure.as_ref().and_then(|failure| failure.source);
            let job = self.jobs.get_mut(&ended.id.job.number).expect("only running jobs have attempts");
            job.handle_attempt_end(worker, now_ms.saturating_sub(attempt.launched_ms), ended, &mut self.workers);
            if unreachable.is_some_and(|source| self.workers.suspect(WorkerId(source))) {
                self.requeue();
            }
        }
        if status.leaving {
            self.lose_worker(worker, "was stopped");
        }
        self.assign(now_ms, Some(worker));
        true
    }

    /// Gives up on the workers that have been silent for too long.
    pub(crate) fn handle_tick(&mut self, now_ms: u64) {
        for worker in self.workers.silent_since(now_ms.saturating_sub(self.timing.worker_expiry_ms)) {
            self.lose_worker(worker, "stopped answering");
        }
        self.assign(now_ms, None);
    }

    /// What must be done in the file system. Each chore is given out once.
    pub(crate) fn poll_chores(&mut self) -> Vec<Chore> {
        self.jobs.values_mut().filter_map(Job::poll_chore).collect()
    }

    /// How the worker's last status differs from what it should be, if it does.
    pub(crate) fn orders(&self, worker: WorkerId) -> Option<Orders> {
        let is_running = |id: JobId| self.job(id).is_some_and(Job::is_running);
        Some(self.workers.get(worker)?.orders(is_running)).filter(|orders| *orders != Orders::default())
    }

    /// How long the worker's call may be held if no orders come.
    pub(crate) fn hold_ms(&self, now_ms: u64, worker: WorkerId) -> u64 {
        let Some(known) = self.workers.get(worker) else { return 0 };
        let waits = self.jobs.values().filter_map(|job| job.passed_over_since(worker));
        let wait_ends = waits.filter_map(|since_ms| (since_ms + self.timing.locality_wait_ms).checked_sub(now_ms + 1));
        let usual_ms = if known.attempts.is_empty() { IDLE_HOLD_MS } else { BUSY_HOLD_MS };
        wait_ends
            .map(|left_ms| left_ms + 1)
            .fold(usual_ms, u64::min)
            .min(self.timing.worker_expiry_ms / HOLDS_PER_EXPIRY_MIN)
    }

    pub(crate) fn status(&self, now_ms: u64, id: JobId) -> Option<Status> {
        match self.job(id) {
            Some(job) => Some(job.status(now_ms, &self.workers)),
            None => self.finished.iter().rev().find(|status| status.description.id == id).cloned(),
        }
    }

    pub(crate) fn unfinished_jobs(&self) -> Vec<JobId> {
        self.jobs.values().map(Job::id).collect()
    }

    fn job(&self, id: JobId) -> Option<&Job> {
        self.jobs.get(&id.number).filter(|job| job.id() == id)
    }

    fn lose_worker(&mut self, id: WorkerId, how: &str) {
        let Some(worker) = self.workers.remove(id) else { return };
        let cause = format!("the worker at {} {how}", worker.shuffle_address);
        for job in self.jobs.values_mut() {
            job.handle_worker_loss(id, &cause, &mut self.workers);
        }
        self.requeue();
    }

    /// Called when the usable workers change, since those decide which maps have a place to wait for.
    fn requeue(&mut self) {
        self.jobs.values_mut().for_each(|job| job.requeue(&self.workers));
    }

    /// Fills free slots a round at a time, the idlest worker and the job with the fewest attempts first.
    ///
    /// Among equals `caller` goes first. It has just ended an attempt, so a small job's reduce finds its input there.
    fn assign(&mut self, now_ms: u64, caller: Option<WorkerId>) {
        let mut free = self.workers.with_free_slots(caller);
        let mut jobs: Vec<&mut Job> = self.jobs.values_mut().filter(|job| job.is_running()).collect();
        while !free.is_empty() {
            free.retain(|&worker| {
                jobs.sort_by_key(|job| job.running_count());
                let wait_ms = self.timing.locality_wait_ms;
                let launch = jobs.iter_mut().find_map(|job| job.launch(now_ms, wait_ms, worker, &self.workers));
                launch.is_some_and(|launch| self.workers.assign(now_ms, worker, launch))
            });
        }
    }
}
