//! The workers: what each last said that it has, and what it has been given.
//!
//! Orders are the difference between the two, so they are repeated until the worker's own status shows them obeyed.

use std::collections::{BTreeMap, HashMap};

use howdah_wire::proto::worker::{AttemptId, JobId, Launch, Orders, RunningAttempt, WorkerStatus};

/// One run of one worker. A restart gives a new id, because the map output is gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct WorkerId(pub(crate) u64);

pub(super) struct Attempt {
    /// Fixed when the attempt is made, so that a reduce is never sent with a map missing.
    launch: Launch,
    pub(super) launched_ms: u64,
}

#[derive(Default)]
pub(super) struct Worker {
    datanode_uuid: String,
    pub(super) shuffle_address: String,
    slots: usize,
    pub(super) sequence: u64,
    heard_ms: u64,
    /// A reduce could not reach it, so it gets nothing until it calls again.
    is_suspect: bool,
    pub(super) attempts: Vec<Attempt>,
    reported_attempts: Vec<RunningAttempt>,
    reported_jobs: Vec<JobId>,
}

impl Worker {
    pub(super) fn is_usable(&self) -> bool {
        !self.is_suspect && self.slots > 0
    }

    fn has_free_slot(&self) -> bool {
        self.is_usable() && self.attempts.len() < self.slots
    }

    fn was_given(&self, id: AttemptId) -> bool {
        self.attempts.iter().any(|attempt| attempt.launch.id == id)
    }

    pub(super) fn orders(&self, is_running: impl Fn(JobId) -> bool) -> Orders {
        let reported = || self.reported_attempts.iter().map(|attempt| attempt.id);
        let launches = self.attempts.iter().map(|attempt| &attempt.launch);
        Orders {
            launches: launches.filter(|launch| !reported().any(|id| id == launch.id)).cloned().collect(),
            cancels: reported().filter(|&id| !self.was_given(id)).collect(),
            releases: self.reported_jobs.iter().copied().filter(|&job| !is_running(job)).collect(),
        }
    }
}

#[derive(Default)]
pub(super) struct Workers {
    by_id: BTreeMap<WorkerId, Worker>,
    by_node: HashMap<String, WorkerId>,
}

impl Workers {
    pub(super) fn get(&self, id: WorkerId) -> Option<&Worker> {
        self.by_id.get(&id)
    }

    /// The worker beside a DataNode. Going by UUID tells nodes on one host apart.
    pub(super) fn on_node(&self, datanode_uuid: &str) -> Option<WorkerId> {
        self.by_node.get(datanode_uuid).copied()
    }

    pub(super) fn usable(&self) -> impl Iterator<Item = WorkerId> {
        self.by_id.iter().filter(|(_, worker)| worker.is_usable()).map(|(&id, _)| id)
    }

    pub(super) fn silent_since(&self, since_ms: u64) -> Vec<WorkerId> {
        self.by_id.iter().filter(|(_, worker)| worker.heard_ms < since_ms).map(|(&id, _)| id).collect()
    }

    /// The idlest first, and among equals `favorite`.
    pub(super) fn with_free_slots(&self, favorite: Option<WorkerId>) -> Vec<WorkerId> {
        let mut free: Vec<_> = self.by_id.iter().filter(|(_, worker)| worker.has_free_slot()).collect();
        free.sort_by_key(|&(&id, worker)| (worker.attempts.len(), Some(id) != favorite));
        free.into_iter().map(|(&id, _)| id).collect()
    }

    /// The attempts of a job that their workers have started.
    pub(super) fn started(&self, job: JobId) -> impl Iterator<Item = &RunningAttempt> {
        self.by_id.values().flat_map(move |worker| {
            worker.reported_attempts.iter().filter(move |attempt| attempt.id.job == job && worker.was_given(attempt.id))
        })
    }

    pub(super) fn update(&mut self, now_ms: u64, status: &WorkerStatus) {
        let id = WorkerId(status.worker);
        let worker = self.by_id.entry(id).or_insert_with(|| {
            self.by_node.insert(status.datanode_uuid.clone(), id);
            let (datanode_uuid, shuffle_address) = (status.datanode_uuid.clone(), status.shuffle_address.clone());
            Worker { datanode_uuid, shuffle_address, slots: status.slots as usize, ..Worker::default() }
        });
        worker.sequence = status.sequence;
        worker.heard_ms = now_ms;
        worker.is_suspect = false;
        worker.reported_attempts.clone_from(&status.running);
        worker.reported_jobs.clone_from(&status.jobs);
    }

    /// Returns whether that is news.
    pub(super) fn suspect(&mut self, id: WorkerId) -> bool {
        self.by_id.get_mut(&id).is_some_and(|worker| !std::mem::replace(&mut worker.is_suspect, true))
    }

    pub(super) fn remove(&mut self, id: WorkerId) -> Option<Worker> {
        self.by_id.remove(&id).inspect(|worker| {
            self.by_node.remove(&worker.datanode_uuid);
        })
    }

    /// Returns whether the worker has room for more.
    pub(super) fn assign(&mut self, now_ms: u64, id: WorkerId, launch: Launch) -> bool {
        let worker = self.by_id.get_mut(&id).expect("only known workers are given attempts");
        worker.attempts.push(Attempt { launch, launched_ms: now_ms });
        worker.has_free_slot()
    }

    pub(super) fn take_attempt(&mut self, worker: WorkerId, id: AttemptId) -> Option<Attempt> {
        self.by_id.get_mut(&worker)?.attempts.extract_if(.., |attempt| attempt.launch.id == id).next()
    }

    pub(super) fn cancel_attempts(&mut self, job: JobId) {
        self.by_id.values_mut().for_each(|worker| worker.attempts.retain(|attempt| attempt.launch.id.job != job));
    }
}
