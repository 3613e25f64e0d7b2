//! A worker: runs the attempts that the scheduler gives it beside one DataNode, and serves their map output.
//!
//! It keeps nothing that matters. Map output is in memory or in files without names, and whatever is lost with the
//! worker is run again elsewhere.

mod attempt;
mod jobs;
mod session;
mod shuffle;

use std::{
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use anyhow::Result;
use howdah_client::Client;
use howdah_gate::{Audience, Gate};
use howdah_mrjob::engine::{MemoryBudget, Scratch};
use howdah_wire::{proto::hdfs::DatanodeId, rpc, settings::Settings};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::{jobs::Jobs, session::Session, shuffle::Fetcher};

/// What is sorted, merged or kept beyond this goes to disk.
const MEMORY: &str = "howdah.worker.memory";
const MEMORY_DEFAULT_BYTES: u64 = 512 << 20;

/// What a worker starts from.
pub struct Config {
    /// An existing directory, on whose disk intermediate data goes when memory is short. No name appears in it.
    pub dir: PathBuf,
    /// Map output is served on a free port of this address.
    pub listen: IpAddr,
    /// The scheduler's `host:port`, which is the NameNode's.
    pub scheduler: String,
    pub datanode: DatanodeId,
    pub client: Client,
    pub settings: Settings,
    pub gate: Gate,
    /// How many attempts to take at once. The number of cores suits, however many workers the process has: they take
    /// turns at the cores.
    pub slots: usize,
}

/// A running worker.
pub struct Worker {
    stop: CancellationToken,
    session: JoinHandle<()>,
}

/// What a worker's attempts and its HTTP server share.
struct Shared {
    /// Chosen at random at each start.
    id: u64,
    datanode: DatanodeId,
    client: Client,
    dir: PathBuf,
    budget: MemoryBudget,
    jobs: Jobs,
    fetcher: Fetcher,
}

impl Shared {
    fn new_scratch(&self) -> Scratch {
        Scratch::new(self.dir.clone(), self.budget.clone())
    }
}

impl Worker {
    /// Needs a multi-thread Tokio runtime. Returns without waiting for the scheduler.
    pub fn start(config: Config) -> Result<Self> {
        let Config { dir, listen, scheduler, datanode, client, settings, gate, slots } = config;
        let budget = MemoryBudget::new(settings.size(MEMORY, MEMORY_DEFAULT_BYTES)?.try_into()?, slots);
        let listener = howdah_gate::listen(SocketAddr::new(listen, 0))?;
        let shuffle_address = listener.local_addr()?;
        let scheduler = rpc::Client::new(scheduler, client.user()).proving(gate.credential());
        let (id, jobs, fetcher) = (uuid::Uuid::new_v4().as_u64_pair().0, Jobs::default(), Fetcher(gate.credential()));
        let shared = Arc::new(Shared { id, datanode, client, dir, budget, jobs, fetcher });

        let stop = CancellationToken::new();
        let router = shuffle::router(Arc::clone(&shared));
        tokio::spawn(howdah_gate::http::serve(listener, router, gate, Audience::Nodes, stop.clone()));
        let session = Session::new(shared, scheduler, shuffle_address, slots.try_into()?);
        Ok(Self { session: tokio::spawn(session.run(stop.clone())), stop })
    }

    /// Cancels the attempts, and tells the scheduler so that it need not wait to notice.
    pub async fn stop(self) {
        self.stop.cancel();
        self.session.await.expect("the session does not panic");
    }
}
