//! The job scheduler. It answers YARN's client protocol, and is itself the master of every job.
//!
//! `state` decides, with no socket or clock. `driver` feeds it events, `chores` and `committer` carry out what it asks
//! for, `store` keeps jobs across restarts, `calls` translates the protocols, and `intake` a submission. Nothing
//! polls: every event is followed at once by whatever it makes possible.

mod calls;
mod chain;
mod chores;
mod committer;
mod driver;
mod intake;
pub mod keys;
mod local_output;
mod paths;
mod post;
mod state;
mod store;

use std::net::SocketAddr;

use howdah_client::Client;
use howdah_wire::settings::{self, Settings};

pub use crate::post::Scheduler;
use crate::{state::Timing, store::Retention};

/// The scheduler's settings. They are read apart, so that a bad one is found before anything starts.
#[derive(Clone, Copy)]
pub struct Options {
    timing: Timing,
    retention: Retention,
}

impl Options {
    pub fn read(settings: &Settings) -> Result<Self, settings::Error> {
        let milliseconds = |setting: settings::Setting| setting.duration(settings).map(|time| time.as_millis() as u64);
        let timing = Timing {
            worker_expiry_ms: milliseconds(keys::WORKER_EXPIRY)?,
            locality_wait_ms: milliseconds(keys::LOCALITY_WAIT)?,
        };
        let retention = Retention {
            age_ms: milliseconds(keys::HISTORY_AGE_MAX)?,
            job_count: keys::HISTORY_JOBS_MAX.number(settings)?,
        };
        Ok(Self { timing, retention })
    }
}

/// What a scheduler starts from.
struct Config {
    /// A client of the NameNode, as the cluster itself.
    client: Client,
    /// Where the router that the scheduler is mounted on listens.
    rpc_address: SocketAddr,
    web_address: SocketAddr,
}
