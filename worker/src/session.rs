//! The conversation with the scheduler: say what is here, obey the answer, and say it again.
//!
//! One call is out at a time, and it is abandoned as soon as an attempt ends. Orders are obeyed only if they answer the
//! newest status, so no attempt is started twice.

use std::{collections::HashMap, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Result;
use howdah_mrjob::engine::{self, Control};
use howdah_wire::{
    proto::worker::{AttemptId, EndedAttempt, Failure, Launch, Orders, RunningAttempt, WorkerStatus},
    rpc,
};
use tokio::{
    task::{AbortHandle, JoinError, JoinSet},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Shared,
    attempt::{self, Finished},
    shuffle::FetchError,
};

/// The first retries are quick, because roles that start together are ready within milliseconds of each other.
const RETRY_PAUSE_MIN: Duration = Duration::from_millis(2);
const RETRY_PAUSE_MAX: Duration = Duration::from_millis(200);
const FAREWELL_TIME_MAX: Duration = Duration::from_millis(200);

pub(crate) struct Session {
    shared: Arc<Shared>,
    scheduler: rpc::Client,
    /// Its `ended` grows until a call is answered. The other lists are filled in for each call.
    status: WorkerStatus,
    running: HashMap<AttemptId, Running>,
    attempts: JoinSet<(AttemptId, Result<Finished>)>,
}

/// Dropping this cancels the attempt.
struct Running {
    task: AbortHandle,
    control: Arc<Control>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
        self.control.cancel();
    }
}

impl Session {
    pub(crate) fn new(shared: Arc<Shared>, scheduler: rpc::Client, shuffle_address: SocketAddr, slots: u32) -> Self {
        let status = WorkerStatus {
            worker: shared.id,
            datanode_uuid: shared.datanode.uuid.clone(),
            shuffle_address: shuffle_address.to_string(),
            slots,
            ..WorkerStatus::default()
        };
        let scheduler = scheduler.with_patience(Duration::ZERO);
        Self { shared, scheduler, status, running: HashMap::new(), attempts: JoinSet::new() }
    }

    pub(crate) async fn run(mut self, stop: CancellationToken) {
        stop.run_until_cancelled(self.converse()).await;
        self.running.clear();
        self.shared.jobs.ids().into_iter().for_each(|job| self.shared.jobs.release(job));
        self.refresh_status();
        self.status.leaving = true;
        // If this is not heard, the scheduler notices the silence instead.
        let _ = timeout(FAREWELL_TIME_MAX, self.scheduler.call(&self.status)).await;
    }

    async fn converse(&mut self) {
        let mut pause = RETRY_PAUSE_MIN;
        let mut last_refusal = None;
        loop {
            while let Some(joined) = self.attempts.try_join_next() {
                self.handle_join(joined);
            }
            self.refresh_status();
            let answer = tokio::select! {
                biased;
                answer = self.scheduler.call(&self.status) => answer,
                Some(joined) = self.attempts.join_next() => {
                    self.handle_join(joined);
                    continue;
                }
            };
            match answer {
                Ok(orders) => {
                    self.status.ended.clear();
                    self.obey(orders);
                    pause = RETRY_PAUSE_MIN;
                }
                Err(error) => {
                    // The DataNode beside this worker already says when the NameNode is away.
                    if let rpc::Error::Remote(refusal) = error
                        && last_refusal.replace(refusal.clone()).as_ref() != Some(&refusal)
                    {
                        tracing::warn!(%refusal, "the scheduler refused this worker");
                    }
                    sleep(pause).await;
                    pause = (2 * pause).min(RETRY_PAUSE_MAX);
                }
            }
        }
    }

    fn refresh_status(&mut self) {
        let running =
            self.running.iter().map(|(&id, running)| RunningAttempt { id, progress: running.control.progress() });
        self.status.running = running.collect();
        self.status.jobs = self.shared.jobs.ids();
        self.status.sequence += 1;
    }

    fn obey(&mut self, orders: Orders) {
        orders.cancels.iter().for_each(|id| drop(self.running.remove(id)));
        orders.releases.into_iter().for_each(|job| self.shared.jobs.release(job));
        orders.launches.into_iter().for_each(|launch| self.launch(launch));
    }

    fn launch(&mut self, launch: Launch) {
        let (id, control) = (launch.id, Arc::<Control>::default());
        let job = self.shared.jobs.get_or_open(&self.shared, &launch);
        let (shared, watched) = (Arc::clone(&self.shared), Arc::clone(&control));
        let attempt = async move { attempt::run(&shared, job?, launch, watched).await };
        let task = self.attempts.spawn(async move { (id, attempt.await) });
        self.running.insert(id, Running { task, control });
    }

    fn handle_join(&mut self, joined: Result<(AttemptId, Result<Finished>), JoinError>) {
        let (id, result) = match joined {
            Ok((id, _)) if !self.running.contains_key(&id) => return,
            Ok(ended) => ended,
            Err(error) if error.is_cancelled() => return,
            Err(error) => std::panic::resume_unwind(error.into_panic()),
        };
        self.running.remove(&id);
        self.status.ended.push(match result {
            Ok(Finished { counters, map_output }) => {
                // Only here, so that a cancelled attempt never replaces the output of the one that counts.
                if let Some((output, job)) = map_output.zip(self.shared.jobs.get(id.job)) {
                    job.keep(id.task.index, output);
                }
                EndedAttempt { id, failure: None, counters: counters.to_list() }
            }
            Err(error) => {
                let cause = format!("{error:#}");
                tracing::info!(attempt = %id, cause, "an attempt failed");
                let source = error.downcast_ref::<FetchError>().map(|error| error.worker);
                let failure = Failure { cause, permanent: engine::is_permanent(&error), source };
                EndedAttempt { id, failure: Some(failure), counters: Vec::new() }
            }
        });
    }
}
