//! A worker: runs the attempts that the scheduler gives it beside one DataNode, and serves their map output.
//!
//! It keeps nothing that matters. Map output is in memory or in files without names, keepers remove its tasks'
//! processes and directories even if it is killed, and whatever is lost with it is run again elsewhere.

mod account;
mod attempt;
mod java;
mod jobs;
pub mod keys;
mod localize;
mod session;
mod shuffle;
mod turns;

use std::{
    fs::{self, Permissions},
    net::{IpAddr, SocketAddr},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use account::task_account;
use anyhow::{Context, Result, ensure};
use howdah_client::Client;
use howdah_gate::{Audience, Gate};
pub use howdah_java::keys as java_keys;
pub use howdah_mrjob::workplace::{Account, serve_if_keeper};
use howdah_mrjob::{
    engine::{MemoryBudget, Scratch},
    workplace::remove_tree,
};
use howdah_wire::{proto::hdfs::DatanodeId, rpc, settings::Settings};
use tokio::{sync::Notify, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use crate::{jobs::Jobs, session::Session, shuffle::Fetcher, turns::Turns};

const SLOTS_MAX: usize = 4_096;

/// What a worker starts from. Its program must call [`serve_if_keeper`] before anything else.
pub struct Config {
    /// An existing directory, on whose disk intermediate data goes when memory is short.
    pub dir: PathBuf,
    /// Map output is served on this address.
    pub listen: IpAddr,
    pub datanode: DatanodeId,
    /// The scheduler is wherever this finds the NameNode.
    pub client: Client,
    pub settings: Settings,
    pub gate: Gate,
    /// From [`task_account`], for the name in [`keys::TASK_USER`].
    pub account: Option<Account>,
    /// Where to look for Hadoop's jars, if neither [`java_keys::HADOOP_CLASS_PATH`] nor `HADOOP_HOME` is set.
    pub default_hadoop_home: Option<PathBuf>,
}

/// A running worker.
pub struct Worker {
    stop: CancellationToken,
    session: JoinHandle<()>,
    tasks_dir: PathBuf,
    java: Arc<howdah_java::Host>,
}

/// What a worker's attempts and its HTTP server share.
struct Shared {
    /// Chosen at random at each start.
    id: u64,
    datanode: DatanodeId,
    client: Client,
    gate: Gate,
    account: Option<Account>,
    dir: PathBuf,
    /// Holds a directory for each job that needs one.
    tasks_dir: PathBuf,
    budget: MemoryBudget,
    slots: Arc<Turns>,
    jobs: Jobs,
    fetcher: Fetcher,
    java: Arc<howdah_java::Host>,
    /// Tells the session of something that cannot wait for the next call.
    news: Notify,
}

impl Shared {
    fn new_scratch(&self) -> Scratch {
        Scratch::new(self.dir.clone(), self.budget.clone())
    }
}

impl Worker {
    /// Needs a multi-thread Tokio runtime. Returns without waiting for the scheduler.
    pub fn start(config: Config) -> Result<Self> {
        let Config { dir, listen, datanode, client, settings, gate, account, default_hadoop_home } = config;
        // The number of cores suits, however many workers the process has: they take turns.
        let slots = settings.number(keys::SLOTS.key, std::thread::available_parallelism().map_or(1, usize::from))?;
        ensure!(slots <= SLOTS_MAX, settings.invalid(keys::SLOTS.key, format!("at most {SLOTS_MAX}")));
        let memory_bytes = MemoryBudget::configured_bytes(&settings, slots)?;
        ensure!(
            account.is_none() || gate.ticket(client.user()).is_some(),
            "--task-user needs --secret-file, from which tasks get their tickets to the cluster's files"
        );
        let tasks_dir = tasks_directory(&dir, &datanode, &settings, account.as_ref())?;
        let listener = howdah_gate::listen(SocketAddr::new(listen, keys::SHUFFLE_PORT.number(&settings)?))?;
        let shuffle_address = advertised(listener.local_addr()?, &datanode);
        let scheduler = rpc::Client::new(client.rpc().route().clone(), client.user()).proving(gate.credential());
        let id = uuid::Uuid::new_v4().as_u64_pair().0;
        let java = java::host(howdah_java::Config {
            directory: tasks_dir.join(format!("java-{id:x}")),
            archives: std::path::absolute(dir.join("java-classes"))?,
            directions: client.directions(),
            default_hadoop_home,
            settings: &settings,
            gate: gate.clone(),
            account: account.clone(),
            cores: attempt::CORES.limit,
        })?;
        let shared = Arc::new(Shared {
            id,
            tasks_dir: tasks_dir.clone(),
            budget: MemoryBudget::new(memory_bytes.try_into()?, slots),
            slots: Turns::new(slots),
            jobs: Jobs::default(),
            fetcher: Fetcher(gate.credential()),
            java: Arc::clone(&java),
            news: Notify::new(),
            gate: gate.clone(),
            datanode,
            client,
            account,
            dir,
        });

        let stop = CancellationToken::new();
        let router = shuffle::router(Arc::clone(&shared));
        tokio::spawn(howdah_gate::http::serve(listener, router, gate, Audience::Nodes, stop.clone()));
        let session = tokio::spawn(Session::new(shared, scheduler, shuffle_address).run(stop.clone()));
        Ok(Self { stop, session, tasks_dir, java })
    }

    /// Cancels the attempts, and tells the scheduler so that it need not wait to notice.
    pub async fn stop(self) {
        self.stop.cancel();
        self.session.await.expect("the session does not panic");
        // What a task is still writing goes with its job's directory, and the rest at the next start.
        let _ = tokio::task::spawn_blocking(move || {
            self.java.stop();
            remove_tree(&self.tasks_dir)
        })
        .await;
    }
}

/// The DataNode's host, unless it leaves that to the NameNode.
fn advertised(bound: SocketAddr, datanode: &DatanodeId) -> String {
    match datanode.ip_address.parse::<IpAddr>() {
        Ok(address) => SocketAddr::new(address, bound.port()).to_string(),
        Err(_) => format!("{}:{}", datanode.ip_address, bound.port()),
    }
}

/// Clears away what an earlier start left. An account for tasks cannot enter the DataNode's directory, so then they
/// work elsewhere.
fn tasks_directory(dir: &Path, node: &DatanodeId, settings: &Settings, account: Option<&Account>) -> Result<PathBuf> {
    let key = keys::LOCAL_DIRECTORY.key;
    let elsewhere = settings.trimmed(key).or(account.map(|_| "/var/tmp".into()));
    let Some(parent) = elsewhere else {
        let directory = std::path::absolute(dir.join("tasks"))?;
        // The keepers of a killed worker may be at it too.
        let _ = remove_tree(&directory);
        return Ok(directory);
    };
    ensure!(!parent.contains(','), settings.invalid(key, "one directory"));
    let directory = std::path::absolute(parent)?.join(format!("howdah-tasks-{}", node.uuid));
    // Others may write in the parent, so only a directory that is made here and now is trusted.
    let made = remove_tree(&directory).or_else(|_| remove_tree(&directory)).and_then(|()| fs::create_dir(&directory));
    let mode = if account.is_some() { 0o711 } else { 0o700 };
    made.and_then(|()| fs::set_permissions(&directory, Permissions::from_mode(mode)))
        .with_context(|| format!("cannot make {directory:?} for tasks; name another place with {key}"))?;
    if let Some(account) = account {
        let is_reachable = account::can_reach(account, &directory)?;
        ensure!(is_reachable, "{:?} cannot reach {directory:?}; name another place with {key}", account.name);
    }
    Ok(directory)
}
