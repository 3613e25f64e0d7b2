//! Runs the state machine: gives it the time, starts its chores, and answers held calls when it has news for them.
//!
//! A held call occupies no thread, and the lock is never held across a wait.

use std::{
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
    time::{Duration, SystemTime},
};

use howdah_wire::{
    proto::worker::{JobId, Orders, WorkerStatus},
    rpc::Reply,
};
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Config, committer,
    state::{Chore, Outcome, State, Status, Timing, WorkerId},
};

/// How often silent workers are looked for. Nothing else waits for it.
const TICK: Duration = Duration::from_millis(250);
/// How long a stop waits for killed jobs to be cleaned up.
const STOP_TIME_MAX: Duration = Duration::from_secs(3);

pub(crate) struct Driver {
    pub(crate) config: Config,
    /// The wall clock is read once, so that a change to it cannot expire workers.
    started: (u64, Instant),
    locked: Mutex<Locked>,
    /// Signalled when any job starts or ends.
    milestones: watch::Sender<()>,
    stop: CancellationToken,
}

struct Locked {
    state: State,
    /// Each worker's unanswered call, with its sequence number.
    held: HashMap<WorkerId, (u64, Reply<Orders>)>,
}

impl Driver {
    pub(crate) fn start(config: Config, timing: Timing) -> Arc<Self> {
        let started_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let driver = Arc::new(Self {
            config,
            started: (started_ms, Instant::now()),
            locked: Mutex::new(Locked { state: State::new(started_ms, timing), held: HashMap::new() }),
            milestones: watch::Sender::new(()),
            stop: CancellationToken::new(),
        });
        let ticking = Arc::clone(&driver);
        tokio::spawn(driver.stop.clone().run_until_cancelled_owned(async move {
            loop {
                sleep(TICK).await;
                ticking.update(|state, now_ms| state.handle_tick(now_ms));
            }
        }));
        driver
    }

    pub(crate) async fn stop(self: &Arc<Self>) {
        self.stop.cancel();
        let jobs = self.update(|state, _| {
            let jobs = state.unfinished_jobs();
            jobs.iter().for_each(|&job| state.handle_kill(job, "the cluster was stopped".to_owned()));
            jobs
        });
        let cleaned = async {
            for job in jobs {
                self.status_when(job, |status| status.end.is_some()).await;
            }
        };
        if timeout(STOP_TIME_MAX, cleaned).await.is_err() {
            tracing::warn!("stopped before every job's _temporary directory was removed");
        }
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.stop.is_cancelled()
    }

    fn now_ms(&self) -> u64 {
        self.started.0 + self.started.1.elapsed().as_millis() as u64
    }

    /// Gives the state an event, and acts on whatever follows from it.
    pub(crate) fn update<T>(self: &Arc<Self>, event: impl FnOnce(&mut State, u64) -> T) -> T {
        let mut locked = self.locked.lock();
        let result = event(&mut locked.state, self.now_ms());
        self.act(&mut locked);
        result
    }

    fn act(self: &Arc<Self>, Locked { state, held }: &mut Locked) {
        for chore in state.poll_chores() {
            tokio::spawn(Arc::clone(self).perform(chore));
        }
        let ordered: Vec<_> = held.keys().filter_map(|&worker| Some((worker, state.orders(worker)?))).collect();
        for (worker, orders) in ordered {
            held.remove(&worker).expect("it was just found").1.send(Ok(orders));
        }
    }

    async fn perform(self: Arc<Self>, chore: Chore) {
        let job = chore.job;
        let result = committer::perform(&self.config.client, chore).await.map_err(|error| format!("{error:#}"));
        self.update(|state, now_ms| state.handle_chore_end(now_ms, job, result));
        self.milestones.send_replace(());
        match self.status(job).and_then(|status| status.end) {
            Some((Outcome::Succeeded, _)) => tracing::debug!(%job, "a job succeeded"),
            Some((Outcome::Failed(cause), _)) => tracing::info!(%job, cause, "a job failed"),
            Some((Outcome::Killed(cause), _)) => tracing::info!(%job, cause, "a job was killed"),
            None => {}
        }
    }

    /// Takes a worker's call, and holds it until there are orders or the worker should call again.
    pub(crate) fn exchange(self: &Arc<Self>, status: WorkerStatus, reply: Reply<Orders>) {
        let (worker, sequence) = (WorkerId(status.worker), status.sequence);
        let mut locked = self.locked.lock();
        let now_ms = self.now_ms();
        if !locked.state.handle_status(now_ms, status) {
            return reply.send(Ok(Orders::default()));
        }
        if let Some((_, abandoned)) = locked.held.insert(worker, (sequence, reply)) {
            abandoned.send(Ok(Orders::default()));
        }
        self.act(&mut locked);
        if locked.held.contains_key(&worker) {
            let hold = Duration::from_millis(locked.state.hold_ms(now_ms, worker));
            tokio::spawn(Arc::clone(self).release_after(hold, worker, sequence));
        }
    }

    async fn release_after(self: Arc<Self>, hold: Duration, worker: WorkerId, sequence: u64) {
        sleep(hold).await;
        if let Entry::Occupied(held) = self.locked.lock().held.entry(worker)
            && held.get().0 == sequence
        {
            held.remove().1.send(Ok(Orders::default()));
        }
    }

    pub(crate) fn status(&self, job: JobId) -> Option<Status> {
        self.locked.lock().state.status(self.now_ms(), job)
    }

    /// Waits until the job has started or ended in a way that satisfies `is_awaited`, or is unknown.
    pub(crate) async fn status_when(&self, job: JobId, is_awaited: impl Fn(&Status) -> bool) -> Option<Status> {
        let mut milestones = self.milestones.subscribe();
        loop {
            let status = self.status(job)?;
            if is_awaited(&status) {
                return Some(status);
            }
            milestones.changed().await.ok()?;
        }
    }
}
