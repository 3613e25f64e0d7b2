//! What is known about each DataNode since this NameNode started.

use std::{
    net::IpAddr,
    time::{Duration, Instant},
};

use howdah_wire::proto::{hdfs::DatanodeId, node};

/// How long a node may be silent.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    /// After this it gets no writes if others can, and readers try it last.
    pub(crate) stale: Duration,
    /// After this its replicas no longer count.
    pub(crate) dead: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Health {
    Live,
    Stale,
    Dead,
}

pub(crate) struct Node {
    /// As it is given to clients.
    pub(crate) id: DatanodeId,
    /// As it is given to clients beyond the network of the nodes, if that differs.
    pub(crate) outside: Option<DatanodeId>,
    pub(crate) ip: IpAddr,
    /// Whether it listens on every address of the NameNode's host, so that a client finds it wherever it found that.
    pub(crate) shares_namenode_address: bool,
    /// Names its current registration.
    pub(crate) registration: u64,
    pub(crate) usage: node::Usage,
    pub(crate) last_contact: Instant,
    /// Whether its full report is in.
    pub(crate) has_reported: bool,
    /// Deletions that it has not been told of yet.
    pub(crate) deletions: Vec<node::Replica>,
}

impl Node {
    pub(crate) fn health(&self, now: Instant, patience: Patience) -> Health {
        match now.saturating_duration_since(self.last_contact) {
            silence if silence >= patience.dead => Health::Dead,
            silence if silence >= patience.stale => Health::Stale,
            _ => Health::Live,
        }
    }

    /// Whether a client at `client` is on this node's host.
    pub(crate) fn is_beside(&self, client: IpAddr) -> bool {
        self.ip == client || (client.is_loopback() && (self.ip.is_loopback() || self.shares_namenode_address))
    }
}
