//! The tasks of one job: which to launch next, and what follows when an attempt ends or a worker is lost.
//!
//! A failure counts against a task's attempts, and is retried on a worker that has not failed it yet. A setback, which
//! is the loss of a worker or of map output, is not the task's fault and has a larger limit of its own.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use howdah_mrjob::{Counters, REDUCES_MAX, counters::BuiltIn};
use howdah_wire::{
    proto::worker::{
        AttemptId, EndedAttempt, Failure, JobDefinition, JobId, Launch, ShuffleSource, Split, Submission, TaskId,
    },
    settings::Settings,
};

use super::{
    backlog::Backlog,
    workers::{WorkerId, Workers},
};

/// Ends a job whose task takes down every worker that runs it, or whose workers cannot reach each other.
const SETBACKS_MAX: u32 = 10;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Waiting,
    Running(WorkerId),
    Done(WorkerId),
}

#[derive(Clone, Default)]
struct Task {
    stage: Stage,
    /// The last one is the only one that counts.
    attempt_count: u32,
    failed_on: Vec<WorkerId>,
    setback_count: u32,
    /// Whether its counters are in the job's, so that running it again does not add them twice.
    is_counted: bool,
}

/// Pairs are for maps and reduces, in that order.
pub(super) struct Tasks {
    job: JobId,
    user: String,
    definition: JobDefinition,
    splits: Vec<Split>,
    nodes: Vec<String>,
    failures_max: [usize; 2],
    /// The maps, then the reduces. Each waiting one is in exactly one of the next three.
    tasks: Vec<Task>,
    maps: Backlog,
    reduces: BTreeSet<usize>,
    retries: Vec<usize>,
    done_counts: [usize; 2],
    pub(super) running_count: usize,
    pub(super) counters: Counters,
}

impl Tasks {
    pub(super) fn new(job: JobId, user: String, submission: Submission, settings: &Settings) -> Result<Self> {
        let Submission { definition, splits, nodes } = submission;
        ensure!(definition.reduces <= REDUCES_MAX, "A job may have at most {REDUCES_MAX} reduces");
        let is_sound = |split: &Split| {
            split.start.checked_add(split.length).is_some()
                && split.nodes.iter().all(|&node| (node as usize) < nodes.len())
        };
        ensure!(splits.iter().all(is_sound), "The job has a malformed split");
        let task_count = splits.len() + definition.reduces as usize;
        let mut maps = Backlog::default();
        (0..splits.len()).for_each(|map| maps.insert(map, Vec::new()));
        Ok(Self {
            failures_max: [
                settings.number("mapreduce.map.maxattempts", 4)?,
                settings.number("mapreduce.reduce.maxattempts", 4)?,
            ],
            tasks: vec![Task::default(); task_count],
            maps,
            reduces: (splits.len()..task_count).collect(),
            retries: Vec::new(),
            done_counts: [0; 2],
            running_count: 0,
            counters: Counters::default(),
            job,
            user,
            definition,
            splits,
            nodes,
        })
    }

    /// The last attempt of each task that writes output: the reduces, or the maps if there are none.
    pub(super) fn writers(&self) -> impl ExactSizeIterator<Item = AttemptId> {
        let first = if self.definition.reduces == 0 { 0 } else { self.splits.len() };
        (first..self.tasks.len()).map(|index| self.last_attempt(index))
    }

    pub(super) fn is_complete(&self) -> bool {
        self.done_counts[usize::from(self.definition.reduces > 0)] == self.writers().len()
    }

    pub(super) fn progress(&self, workers: &Workers) -> [f32; 2] {
        let mut done = self.done_counts.map(|count| count as f32);
        for attempt in workers.started(self.job) {
            done[usize::from(attempt.id.task.is_reduce)] += attempt.progress.clamp(0.0, 1.0);
        }
        [done[0] / self.splits.len().max(1) as f32, done[1] / self.definition.reduces.max(1) as f32]
    }

    pub(super) fn passed_over_since(&self, worker: WorkerId) -> Option<u64> {
        self.maps.passed_over_since(worker)
    }

    /// Sorts the waiting maps again by the workers that there are now.
    pub(super) fn requeue(&mut self, workers: &Workers) {
        for map in self.maps.drain() {
            self.maps.insert(map, self.holders(map, workers));
        }
    }

    /// Makes an attempt for a free slot of `worker`, if a task suits it.
    pub(super) fn launch(&mut self, now_ms: u64, wait_ms: u64, worker: WorkerId, workers: &Workers) -> Option<Launch> {
        let maps_are_done = self.done_counts[0] == self.splits.len();
        let may_retry = |&mut index: &mut usize| {
            let has_failed = |worker| self.tasks[index].failed_on.contains(&worker);
            (index < self.splits.len() || maps_are_done) && (!has_failed(worker) || workers.usable().all(has_failed))
        };
        let retry = self.retries.extract_if(.., may_retry).next();
        let index = retry.or_else(|| {
            if maps_are_done { self.reduces.pop_first() } else { self.maps.take(now_ms, wait_ms, worker) }
        })?;

        self.tasks[index].stage = Stage::Running(worker);
        self.tasks[index].attempt_count += 1;
        self.running_count += 1;
        self.count(index, [BuiltIn::LaunchedMaps, BuiltIn::LaunchedReduces], 1);
        let split = self.splits.get(index).cloned();
        if split.is_some() {
            let is_local = self.holders(index, workers).contains(&worker);
            self.counters.add(if is_local { BuiltIn::DataLocalMaps } else { BuiltIn::OtherLocalMaps }, 1);
        }
        let sources = if split.is_none() { self.sources(workers) } else { Vec::new() };
        let (user, definition) = (self.user.clone(), self.definition.clone());
        Some(Launch { id: self.last_attempt(index), user, definition, split, sources })
    }

    /// Takes the end of a task's current attempt. An error fails the job.
    pub(super) fn handle_end(
        &mut self,
        worker: WorkerId,
        run_ms: u64,
        ended: EndedAttempt,
        workers: &Workers,
    ) -> Result<()> {
        let TaskId { is_reduce, index } = ended.id.task;
        let index = index as usize + if is_reduce { self.splits.len() } else { 0 };
        self.count(index, [BuiltIn::MapMilliseconds, BuiltIn::ReduceMilliseconds], run_ms);
        match ended.failure {
            None => {
                self.running_count -= 1;
                self.done_counts[usize::from(is_reduce)] += 1;
                self.tasks[index].stage = Stage::Done(worker);
                if !std::mem::replace(&mut self.tasks[index].is_counted, true) {
                    for counter in ended.counters {
                        self.counters.add_named(&counter.group, &counter.name, counter.value)?;
                    }
                }
            }
            Some(Failure { cause, source: Some(source), .. }) => {
                self.counters.add(BuiltIn::FailedShuffles, 1);
                self.set_back(index, &cause, workers)?;
                self.set_back_all(|stage| stage == Stage::Done(WorkerId(source)), &cause, workers)?;
            }
            Some(Failure { cause, permanent, source: None }) => {
                self.running_count -= 1;
                self.count(index, [BuiltIn::FailedMaps, BuiltIn::FailedReduces], 1);
                self.tasks[index].failed_on.push(worker);
                let failure_count = self.tasks[index].failed_on.len();
                ensure!(!permanent, "{}: {cause}", self.describe(index));
                if failure_count >= self.failures_max[usize::from(is_reduce)] {
                    bail!("{} failed on attempt {failure_count}, its last: {cause}", self.describe(index));
                }
                self.wait(index, workers);
            }
        }
        Ok(())
    }

    /// Runs again what a lost worker was running, and the maps whose output it held. An error fails the job.
    pub(super) fn handle_loss(&mut self, worker: WorkerId, cause: &str, workers: &Workers) -> Result<()> {
        self.set_back_all(|stage| stage == Stage::Running(worker) || stage == Stage::Done(worker), cause, workers)
    }

    fn set_back_all(&mut self, is_lost: impl Fn(Stage) -> bool, cause: &str, workers: &Workers) -> Result<()> {
        for index in 0..self.tasks.len() {
            let stage = self.tasks[index].stage;
            let writes_output = self.definition.reduces == 0 || index >= self.splits.len();
            // A part of the output is in the file system, and outlives the worker that wrote it.
            if is_lost(stage) && !(writes_output && matches!(stage, Stage::Done(_))) {
                self.set_back(index, cause, workers)?;
            }
        }
        Ok(())
    }

    fn set_back(&mut self, index: usize, cause: &str, workers: &Workers) -> Result<()> {
        match self.tasks[index].stage {
            Stage::Running(_) => self.running_count -= 1,
            Stage::Done(_) => self.done_counts[0] -= 1,
            Stage::Waiting => unreachable!("a waiting task has nothing to lose"),
        }
        self.count(index, [BuiltIn::KilledMaps, BuiltIn::KilledReduces], 1);
        self.tasks[index].setback_count += 1;
        if self.tasks[index].setback_count >= SETBACKS_MAX {
            bail!("{} was lost {SETBACKS_MAX} times, last because {cause}", self.describe(index));
        }
        self.wait(index, workers);
        Ok(())
    }

    fn wait(&mut self, index: usize, workers: &Workers) {
        self.tasks[index].stage = Stage::Waiting;
        if !self.tasks[index].failed_on.is_empty() {
            self.retries.push(index);
        } else if index < self.splits.len() {
            self.maps.insert(index, self.holders(index, workers));
        } else {
            self.reduces.insert(index);
        }
    }

    /// The usable workers whose node holds the map's block.
    fn holders(&self, map: usize, workers: &Workers) -> Vec<WorkerId> {
        let on_nodes = self.splits[map].nodes.iter().filter_map(|&node| workers.on_node(&self.nodes[node as usize]));
        on_nodes.filter(|&id| workers.get(id).is_some_and(|worker| worker.is_usable())).collect()
    }

    fn sources(&self, workers: &Workers) -> Vec<ShuffleSource> {
        let mut maps_by_worker = BTreeMap::<_, Vec<_>>::new();
        for (map, task) in (0..).zip(&self.tasks[..self.splits.len()]) {
            let Stage::Done(worker) = task.stage else { unreachable!("reduces wait for every map") };
            maps_by_worker.entry(worker).or_default().push(map);
        }
        let source = |(id, maps): (WorkerId, _)| {
            let worker = workers.get(id).expect("a lost worker's maps are not done");
            ShuffleSource { worker: id.0, address: worker.shuffle_address.clone(), maps }
        };
        maps_by_worker.into_iter().map(source).collect()
    }

    fn last_attempt(&self, index: usize) -> AttemptId {
        let reduce = index.checked_sub(self.splits.len());
        let task = TaskId { is_reduce: reduce.is_some(), index: reduce.unwrap_or(index) as u32 };
        AttemptId { job: self.job, task, number: self.tasks[index].attempt_count.saturating_sub(1) }
    }

    fn count(&mut self, index: usize, counters: [BuiltIn; 2], amount: u64) {
        self.counters.add(counters[usize::from(index >= self.splits.len())], amount);
    }

    fn describe(&self, index: usize) -> String {
        match self.splits.get(index) {
            Some(Split { path, start, length, .. }) => {
                format!("map {index} of {path:?} (bytes {start} to {})", start + length)
            }
            None => format!("reduce {}", index - self.splits.len()),
        }
    }
}
