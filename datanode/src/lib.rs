//! The DataNode: it stores replicas, passes them along write pipelines, and serves them to readers.
//!
//! `store` owns the disk, `transfer` moves blocks, `services` answers the IPC port, `link` keeps
//! the NameNode informed, and `upkeep` does what it asks. Waiting for peers happens on Tokio; whatever may wait for
//! the disk has a thread.

mod addresses;
mod envelope;
mod identity;
mod link;
mod node;
pub mod rules;
mod services;
mod store;
mod transfer;
mod tuning;
mod upkeep;

use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use howdah_disk::{DirectoryLock, LockError};
use howdah_gate::{Gate, ListenError};
use howdah_wire::{
    proto::hdfs::DatanodeId,
    settings::{self, Settings},
};
use tokio::{sync::mpsc, task::JoinHandle};
use tokio_util::sync::DropGuard;

pub use crate::addresses::{Advertised, Advertising};
use crate::{
    identity::Identity,
    link::Link,
    node::{Node, blocking},
    store::{Policy, Store},
    tuning::Tuning,
};

pub struct Config {
    pub dir: PathBuf,
    /// Where blocks are transferred. Port 0 stands for any free port.
    pub listen: SocketAddr,
    pub advertising: Advertising,
    /// The NameNode's `host:port`.
    pub namenode: String,
    pub settings: Settings,
    pub gate: Gate,
}

/// Why a DataNode did not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Settings(#[from] settings::Error),
    #[error(transparent)]
    Lock(#[from] LockError),
    #[error(transparent)]
    Listen(#[from] ListenError),
    #[error(
        "{} is missing, so nothing says which cluster the replicas beside it belong to; \
         restore it, or choose another --dir",
        .0.display()
    )]
    NoIdentity(PathBuf),
    #[error("cannot start the DataNode: {0}")]
    Io(#[from] io::Error),
}

/// A running DataNode. Dropping it stops it too, but without waiting.
pub struct DataNode {
    id: DatanodeId,
    stop: DropGuard,
    stopped: JoinHandle<()>,
}

impl DataNode {
    /// Opens the directory and the ports. The node registers as soon as its NameNode answers.
    pub async fn start(Config { dir, listen, advertising, namenode, settings, gate }: Config) -> Result<Self, Error> {
        let tuning = Tuning::from_settings(&settings)?;
        let transfer_port = howdah_gate::listen(listen)?;
        let ipc_port = howdah_gate::listen(addresses::ipc_address(&settings, listen)?)?;
        let (changed, changes) = mpsc::unbounded_channel();
        let identity_path = Identity::path(&dir);
        let (lock, store, identity) = blocking(move || open_directory(&dir, tuning.policy, changed)).await?;
        let bound = DatanodeId {
            ip_address: listen.ip().to_string(),
            host_name: addresses::host_name(listen.ip()),
            uuid: identity.uuid.clone(),
            transfer_port: transfer_port.local_addr()?.port().into(),
            http_port: 0,
            ipc_port: ipc_port.local_addr()?.port().into(),
        };
        let (id, outside) = advertising.apply(bound, tuning.host_name.clone());

        let node = Arc::new(Node::new(id.clone(), outside, store, tuning, gate, &identity));
        let transfers = transfer::Server::new(Arc::clone(&node))?;
        node.spawn(Arc::clone(&transfers).serve(transfer_port));
        transfers.open_local_socket();
        node.spawn(services::serve_ipc(Arc::clone(&node), transfers, ipc_port));

        Link::start(Arc::clone(&node), namenode, identity, identity_path, changes);

        let stop = node.stop.clone().drop_guard();
        let stopped = tokio::spawn(async move {
            node.run_to_end().await;
            drop(lock);
        });
        Ok(Self { id, stop, stopped })
    }

    pub fn id(&self) -> DatanodeId {
        self.id.clone()
    }

    /// Ends every transfer, closes the ports and releases the directory.
    pub async fn stop(self) {
        drop(self.stop);
        self.stopped.await.expect("stopping does not panic");
    }
}

fn open_directory(
    directory: &Path,
    policy: Policy,
    changed: mpsc::UnboundedSender<u64>,
) -> Result<(DirectoryLock, Store, Identity), Error> {
    let lock = DirectoryLock::acquire(directory)?;
    let path = Identity::path(directory);
    let identity = Identity::load(&path)?;
    let store = Store::open(directory, policy, changed)?;
    let identity = match identity {
        Some(identity) => identity,
        // A new identity would join any cluster, whose NameNode would then have every replica deleted as unknown.
        None if store.usage().replica_count > 0 => return Err(Error::NoIdentity(path)),
        None => {
            let identity = Identity::random();
            identity.save(&path)?;
            identity
        }
    };
    Ok((lock, store, identity))
}
