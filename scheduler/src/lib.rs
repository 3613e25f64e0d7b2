//! The job scheduler. It answers YARN's client protocol, and is itself the master of every job.
//!
//! `state` decides, with no socket or clock. `driver` feeds it events and carries out what it asks for, and `calls`
//! translates the three protocols. Nothing polls: every event is followed at once by whatever it makes possible.

mod calls;
mod committer;
mod driver;
mod state;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use howdah_client::Client;
use howdah_gate::Audience;
use howdah_wire::{
    proto::{mapreduce::JobReportRequest, worker::WorkerStatus, yarn::SubmitRequest},
    rpc::{Method, Router},
    settings::{self, Settings},
};

use crate::{
    calls::{ApplicationCalls, JobCalls, WorkerCalls},
    driver::Driver,
    state::Timing,
};

/// What a scheduler starts from.
pub struct Config {
    /// A client of the NameNode, as the superuser.
    pub client: Client,
    pub settings: Settings,
    /// Where the router that the scheduler is mounted on listens.
    pub rpc_address: SocketAddr,
    pub web_address: SocketAddr,
}

/// A running scheduler.
pub struct Scheduler(Arc<Driver>);

impl Scheduler {
    /// Needs a Tokio runtime. It touches the NameNode only once it has a job.
    pub fn start(config: Config) -> Result<Self, settings::Error> {
        let milliseconds = |key, default_ms| {
            let unit = Duration::from_millis(1);
            config.settings.duration(key, unit, default_ms * unit).map(|duration| duration.as_millis() as u64)
        };
        let timing = Timing {
            worker_expiry_ms: milliseconds("yarn.nm.liveness-monitor.expiry-interval-ms", 10_000)?,
            locality_wait_ms: milliseconds("howdah.scheduler.locality-wait", 2_000)?,
        };
        Ok(Self(Driver::start(config, timing)))
    }

    pub fn mount(&self, router: &mut Router) {
        router.mount(SubmitRequest::PROTOCOL, Audience::Jobs, Arc::new(ApplicationCalls(Arc::clone(&self.0))));
        router.mount(JobReportRequest::PROTOCOL, Audience::Jobs, Arc::new(JobCalls(Arc::clone(&self.0))));
        router.mount(WorkerStatus::PROTOCOL, Audience::Nodes, Arc::new(WorkerCalls(Arc::clone(&self.0))));
    }

    /// Kills the jobs that are running and removes what they wrote, so call it while the NameNode still answers.
    pub async fn stop(self) {
        self.0.stop().await;
    }
}
