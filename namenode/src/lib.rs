//! The NameNode: the namespace, its blocks, and the DataNodes that hold them.
//!
//! `state` is the durable state machine, and `cluster` the soft state; both only decide. `service` turns calls into
//! reads of the two, or into commands. `consensus` takes a command from the `queue`, has the NameNodes agree on it,
//! applies it and lets it be answered; `standing` says whether this one leads. `store` keeps the journal and the
//! checkpoints on disk. `chores` is what happens unasked. `activity` and `audit` record
//! what clients did, and `backup` is the state as one file.

mod activity;
mod audit;
pub mod backup;
mod checkpointer;
mod chores;
mod cluster;
mod consensus;
mod core;
mod cores;
mod duties;
mod ids;
pub mod keys;
mod options;
mod packed;
mod queue;
mod rests;
mod room;
mod service;
#[cfg(test)]
mod simulator;
mod standing;
mod state;
mod store;
mod table;
mod topology;
mod users;

use std::{io, path::PathBuf, sync::Arc, thread, time::Duration};

use futures_util::future::BoxFuture;
use howdah_disk::{DirectoryLock, LockError};
use howdah_wire::{Exception, rpc::Router, settings::Settings};
pub use standing::Tenures;
pub use store::StoreError;

use crate::{
    audit::AuditLog,
    consensus::{Consensus, Seat},
    core::Core,
    options::Options,
    room::Room,
    state::{Peer, Roster},
    store::Store,
};

/// A start that has not been able to write for one to two of these is given up.
const START_CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub struct Config {
    /// Created if it is missing, and formatted if it is empty.
    pub dir: PathBuf,
    pub settings: Settings,
    /// The `host:port` of its RPC port, unless `peers` has a better name for that.
    pub address: String,
    pub web_port: u16,
    /// The `host:port` of each NameNode of a new group, or of some of a group that exists.
    pub peers: Vec<String>,
}

/// Where one of a cluster's NameNodes is.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub address: String,
    pub web_address: String,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Settings(#[from] howdah_wire::settings::Error),
    #[error(transparent)]
    Lock(#[from] LockError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the NameNode cannot write its journal: {0}")]
    Journal(String),
    #[error("the NameNode cannot start, because the disk of {} is full; free some space on it", .0.display())]
    Full(PathBuf),
    #[error("the NameNode cannot start: {0}")]
    Io(#[from] io::Error),
}

/// A running NameNode. It serves on whichever ports its router is given.
pub struct NameNode {
    consensus: Arc<Consensus>,
    running: Running,
}

/// Stops the threads when it is dropped, and then releases the directory.
struct Running {
    core: Arc<Core>,
    threads: Vec<thread::JoinHandle<()>>,
    audit: Option<thread::JoinHandle<()>>,
    _lock: DirectoryLock,
}

impl NameNode {
    /// Loads the state. A sole NameNode leads once this returns; one with peers needs its router served first. Needs a
    /// multi-threaded Tokio runtime.
    pub async fn start(config: Config) -> Result<Self, StartError> {
        let Config { dir, settings, address, web_port, peers } = config;
        let options = Options::read(&settings)?;
        let audit = AuditLog::new(&settings, &dir)?;
        let lock = DirectoryLock::acquire(&dir)?;
        let room = Room::new(&dir, options.reserved_bytes);
        let Store { ballot, state, entries, journal, checkpoints } =
            match tokio::task::block_in_place(|| store::open(&dir, random_u64())) {
                // A checkpoint that cannot be opened for want of room would otherwise be called damaged.
                Err(_) if room.is_exhausted() => return Err(StartError::Full(dir)),
                opened => opened?,
            };
        let journal = journal.with_segments_of(options.checkpoint_commands);
        let seat = Seat { directory: dir, ballot, journal, entries, own: Peer { address, web_port }, listed: peers };

        let core = Arc::new(Core::new(state, checkpoints, options, audit, room));
        let mut running = Running { core: Arc::clone(&core), threads: Vec::new(), audit: None, _lock: lock };
        let consensus = Consensus::start(Arc::clone(&core), seat, &mut running.threads).await?;
        let (shared, services) = ((Arc::clone(&core), Arc::clone(&consensus)), tokio::runtime::Handle::current());
        running.threads.push(spawn_thread("checkpointer", move || checkpointer::run(&shared.0, &shared.1, &services))?);
        let audited = Arc::clone(&core);
        running.audit = Some(spawn_thread("audit", move || audited.activity.audit.run(|| audited.room.check_spare()))?);
        chores::start(&core);

        let (mut tenures, mut was_stuck) = (core.standing.tenures(), false);
        while consensus.is_self_sufficient()
            && tokio::time::timeout(START_CHECK_INTERVAL, tenures.next()).await.is_err()
        {
            match consensus.obstacle() {
                Some(obstacle) if was_stuck => return Err(StartError::Journal(obstacle)),
                obstacle => was_stuck = obstacle.is_some(),
            }
        }
        tokio::spawn(core.stop.clone().run_until_cancelled_owned(room::watch(core)));
        Ok(Self { consensus, running })
    }

    pub fn tenures(&self) -> Tenures {
        self.running.core.standing.tenures()
    }

    /// A function whose future waits out an election, and fails with Hadoop's standby answer unless this NameNode leads.
    pub fn leader_check(&self) -> impl Fn() -> BoxFuture<'static, Result<(), Exception>> + use<> {
        let consensus = Arc::clone(&self.consensus);
        move || {
            let consensus = Arc::clone(&consensus);
            Box::pin(async move { consensus.await_leader().await })
        }
    }

    /// Tells of the group's members. It is empty before there is a group, and for a sole NameNode.
    pub fn locations(&self) -> Locations {
        Locations { consensus: Arc::clone(&self.consensus), roster: self.consensus.roster() }
    }

    /// Adds the NameNode's protocols to a router.
    pub fn mount(&self, router: &mut Router) {
        service::mount(&self.running.core, &self.consensus, router);
    }

    /// Lets another NameNode lead, if this one does and another can. Its router must still be served.
    pub async fn resign(&self) {
        self.consensus.resign().await;
    }

    /// Finishes the commands that are queued, and releases the directory. Dropping does the same, but blocks.
    pub async fn stop(self) {
        tokio::task::block_in_place(|| drop(self));
    }
}

/// Follows where a cluster's NameNodes are.
pub struct Locations {
    consensus: Arc<Consensus>,
    roster: Roster,
}

impl Locations {
    /// In the order of their addresses.
    pub fn current(&self) -> Vec<Location> {
        let peers = self.roster.peers.values().filter(|_| self.roster.peers.len() > 1);
        let locate = |peer: &Peer| Location { address: peer.address.clone(), web_address: peer.web_address() };
        let mut locations: Vec<_> = peers.map(locate).collect();
        locations.sort();
        locations.dedup_by(|next, last| next.address == last.address);
        locations
    }

    pub async fn changed(&mut self) {
        self.roster = self.consensus.until_roster_is_not(&self.roster).await;
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.core.stop.cancel();
        self.core.queue.close();
        self.core.checkpoints.ring();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
        // The audit log goes on until everything has been answered.
        self.core.activity.audit.close();
        drop(self.audit.take().map(thread::JoinHandle::join));
    }
}

fn spawn_thread(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<thread::JoinHandle<()>> {
    thread::Builder::new().name(name.to_owned()).spawn(body)
}

/// From the operating system's generator, and never zero.
fn random_u64() -> u64 {
    uuid::Uuid::new_v4().as_u64_pair().1
}
