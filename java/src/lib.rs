//! Runs the tasks of unmodified Hadoop jobs, in JVMs that stay warm from one job to the next.
//!
//! The JVMs run `host/`, a small program around Hadoop's own `MapTask` and `ReduceTask`. Its jar is embedded here.
//!
//! | Module | Job |
//! |---|---|
//! | `installation`, `recipe` | Finding Java and Hadoop; what a job asks of its JVMs |
//! | `pool`, `jvm`, `archive` | Starting JVMs, starting them sooner, and keeping them between attempts |
//! | `files`, `cache` | A job's files and class path; keeping them for later jobs |
//! | `job` | Choosing a JVM for an attempt, and describing the attempt to it |
//! | `link`, `sorting`, `key_order` | The conversation with a JVM; the records in it; their keys as bytes that sort |

mod archive;
mod cache;
mod files;
mod installation;
mod job;
mod jvm;
mod key_order;
pub mod keys;
mod link;
mod pool;
mod recipe;
mod sorting;

use std::{
    path::PathBuf,
    sync::{Arc, Once, Weak},
    thread,
    time::Duration,
};

use anyhow::Result;
pub use files::Fetch;
use howdah_gate::Gate;
use howdah_mrjob::workplace::Account;
use howdah_wire::settings::Settings;
pub use job::{Attempt, Job, Supervisor};

use crate::{cache::Cache, installation::Finder, jvm::Home, pool::Pool};

/// Making a class archive takes a core for some seconds, which no job should have to share.
const ARCHIVE_QUIET_TIME: Duration = Duration::from_secs(30);
/// So that a JVM which has ended by itself is soon cleared away too.
const SWEEP_PAUSE: Duration = Duration::from_secs(1);

pub struct Config<'a> {
    /// It does not exist yet, and is removed when this process ends.
    pub directory: PathBuf,
    /// Where something that speeds later starts up is kept. It is made when needed, and may be lost.
    pub archives: PathBuf,
    /// The way to the cluster, for what a task starts.
    pub directions: Settings,
    /// Where Hadoop may be, if neither the settings nor the environment say.
    pub default_hadoop_home: Option<PathBuf>,
    pub settings: &'a Settings,
    pub gate: Gate,
    pub account: Option<Account>,
    pub cores: usize,
}

/// The JVMs of one process, and the files that are kept for them. Nothing is started or stored until a job needs it.
pub struct Host {
    finder: Finder,
    pool: Pool,
    cache: Cache,
    /// Declared last, so that its directory outlasts the others.
    home: Home,
    idle_time: Duration,
    sweeper: Once,
}

impl Host {
    pub fn new(config: Config<'_>) -> Result<Arc<Self>> {
        let Config { directory, archives, directions, default_hadoop_home, settings, gate, account, cores } = config;
        Ok(Arc::new(Self {
            finder: Finder::new(settings, default_hadoop_home),
            pool: Pool::new(cores),
            cache: Cache::default(),
            home: Home::new(directory, archives, directions, gate, account),
            idle_time: keys::IDLE_TIME.duration(settings)?,
            sweeper: Once::new(),
        }))
    }

    /// Why Java jobs cannot run here now, with the next step.
    pub fn lack(&self) -> Option<String> {
        self.finder.lack()
    }

    /// Ends the JVMs that have nothing to do.
    pub fn stop(&self) {
        self.pool.sweep(Duration::ZERO);
    }

    fn start_sweeping(self: &Arc<Self>) {
        let sweep = |host: Weak<Self>| {
            while let Some(host) = host.upgrade() {
                host.pool.sweep(host.idle_time);
                host.cache.sweep(host.idle_time);
                if let Some(archive) = &host.home.archive
                    && host.pool.has_rested(ARCHIVE_QUIET_TIME.min(host.idle_time))
                {
                    archive.make(&host.home);
                }
                drop(host);
                thread::sleep(SWEEP_PAUSE);
            }
        };
        let host = Arc::downgrade(self);
        self.sweeper.call_once(|| drop(thread::spawn(move || sweep(host))));
    }
}
