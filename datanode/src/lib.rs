//! The DataNode: it stores replicas, passes them along write pipelines, and serves them to readers.
//!
//! `disks` finds the volumes, `store` owns what is on them, `transfer` moves blocks, `services` answers the IPC port,
//! `link` keeps the NameNode informed, `upkeep` does what it asks, and `chores` is what happens unasked. `rules` decides
//! for all of them. Waiting for peers happens on Tokio; whatever may wait for the disk has a thread.

mod addresses;
mod chores;
mod disks;
mod envelope;
pub mod keys;
mod link;
mod monitor;
mod node;
mod pace;
pub mod rules;
mod scrubber;
mod services;
mod small_blocks;
mod store;
mod transfer;
mod tuning;
mod upkeep;

use std::{io, net::SocketAddr, path::PathBuf, sync::Arc};

use howdah_disk::LockError;
use howdah_gate::{Gate, ListenError};
use howdah_wire::{
    proto::{hdfs::DatanodeId, howdah::DatanodeActivity},
    rpc::Route,
    settings::{self, Settings},
};
use tokio::task::JoinHandle;
use tokio_util::sync::DropGuard;

pub use crate::addresses::{Advertised, Advertising};
pub use crate::tuning::named_volumes;
use crate::{
    disks::{Absent, Disks},
    link::Links,
    node::{Node, blocking},
    store::Store,
    tuning::Tuning,
};

pub struct Config {
    /// The node's home, which is also its volume unless the settings name others.
    pub dir: PathBuf,
    /// Where blocks are transferred. Port 0 stands for any free port.
    pub listen: SocketAddr,
    pub advertising: Advertising,
    /// Where the caller serves [`DataNode::probe`], which the NameNode tells monitors.
    pub http_port: u16,
    /// Some or all of them. The node adds those that it hears of.
    pub namenodes: Route,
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
    #[error("the DataNode has no volume that it can use: {0}")]
    NoVolume(String),
    #[error("{} and {} belong to different DataNodes; name only this node's volumes", .0[0].display(), .0[1].display())]
    MixedVolumes([PathBuf; 2]),
    #[error("cannot start the DataNode: {0}")]
    Io(#[from] io::Error),
}

/// A running DataNode. Dropping it stops it too, but without waiting.
pub struct DataNode {
    node: Arc<Node>,
    stop: DropGuard,
    stopped: JoinHandle<()>,
}

impl DataNode {
    /// Opens the directory and the ports. The node registers as soon as its NameNode answers.
    pub async fn start(config: Config) -> Result<Self, Error> {
        let Config { dir, listen, advertising, http_port, namenodes, settings, gate } = config;
        let tuning = Tuning::from_settings(&settings)?;
        let transfer_port = howdah_gate::listen(listen)?;
        let ipc_port = howdah_gate::listen(addresses::ipc_address(&settings, listen)?)?;
        let volumes = named_volumes(&settings)?;
        let Disks { node_uuid, allegiance, claims, absent, locks } =
            blocking(move || disks::open(&dir, &volumes)).await?;
        let store = blocking(move || Store::open(claims, absent, tuning.policy)).await.map_err(no_volume)?;
        let bound = DatanodeId {
            ip_address: listen.ip().to_string(),
            host_name: addresses::host_name(listen.ip()),
            uuid: node_uuid,
            transfer_port: transfer_port.local_addr()?.port().into(),
            http_port: http_port.into(),
            ipc_port: ipc_port.local_addr()?.port().into(),
        };
        let (id, outside) = advertising.apply(bound, tuning.host_name.clone());

        let node = Arc::new(Node::new(id, outside, store, tuning, gate, allegiance));
        let transfers = transfer::Server::new(Arc::clone(&node))?;
        node.spawn(Arc::clone(&transfers).serve(transfer_port));
        transfers.open_local_socket();
        node.spawn(services::serve_ipc(Arc::clone(&node), transfers, ipc_port));
        Links::start(Arc::clone(&node), namenodes);
        chores::start(&node);

        let stop = node.stop.clone().drop_guard();
        let ending = Arc::clone(&node).run_to_end();
        let stopped = tokio::spawn(async move {
            ending.await;
            drop(locks);
        });
        Ok(Self { node, stop, stopped })
    }

    pub fn id(&self) -> DatanodeId {
        self.node.id.clone()
    }

    /// A function that says how the node is doing. It may wait for the disks.
    pub fn probe(&self) -> impl Fn() -> DatanodeActivity + use<> {
        let node = Arc::clone(&self.node);
        move || monitor::activity(&node)
    }

    /// Ends every transfer, closes the ports and releases the directory.
    pub async fn stop(self) {
        drop(self.stop);
        self.stopped.await.expect("stopping does not panic");
    }
}

fn no_volume(absent: Vec<Absent>) -> Error {
    let causes: Vec<_> = absent.iter().map(|Absent { path, cause }| format!("{} {cause}", path.display())).collect();
    Error::NoVolume(causes.join(". "))
}
