//! Choosing the nodes for a new block.
//!
//! Nodes that the writer favors come first. Otherwise the first replica stays on the writer's host, taking turns among
//! the nodes there, and the others go to nodes drawn at random. Stale nodes are a last resort.

use std::{net::IpAddr, time::Instant};

use super::{Cluster, Health, Node};
use crate::ids::NodeId;

pub(crate) struct Wish<'a> {
    pub(crate) replication: u16,
    pub(crate) block_bytes: u64,
    pub(crate) writer: IpAddr,
    /// Each as `host:port`.
    pub(crate) favored: &'a [String],
    /// Uuids.
    pub(crate) excluded: &'a [&'a str],
}

impl Cluster {
    /// The pipeline for a block, which is shorter than wished if too few nodes can take it. `turn` counts placements.
    pub(crate) fn place(&self, wish: &Wish<'_>, turn: u64, now: Instant) -> Vec<NodeId> {
        let mut candidates: Vec<(NodeId, &Node)> = (self.writable_nodes(wish.block_bytes, now))
            .filter(|(_, node)| !wish.excluded.contains(&node.id.uuid.as_str()))
            .collect();
        let is_live = |node: &Node| node.health(now, self.patience) == Health::Live;
        let mut nearest: Vec<_> =
            candidates.iter().filter(|(_, node)| is_live(node) && node.is_beside(wish.writer)).collect();
        if nearest.is_empty() {
            nearest.extend(candidates.iter().filter(|(_, node)| is_live(node)));
        }
        let first = turn.checked_rem(nearest.len() as u64).map(|position| nearest[position as usize].0);

        fastrand::Rng::with_seed(turn).shuffle(&mut candidates);
        candidates.sort_by_cached_key(|&(id, node)| {
            let favor = wish.favored.iter().position(|address| is_at(node, address)).unwrap_or(usize::MAX);
            (!is_live(node), favor, Some(id) != first)
        });
        candidates.into_iter().take(wish.replication.into()).map(|(id, _)| id).collect()
    }

    /// The nodes that could take a block now.
    pub(crate) fn writable_nodes(&self, block_bytes: u64, now: Instant) -> impl Iterator<Item = (NodeId, &Node)> {
        self.living_nodes(now).filter(move |(_, node)| node.has_reported && node.usage.remaining_bytes >= block_bytes)
    }
}

fn is_at(node: &Node, address: &str) -> bool {
    address.rsplit_once(':').is_some_and(|(host, port)| {
        port.parse() == Ok(node.id.transfer_port)
            && (node.shares_namenode_address || host == node.id.ip_address || host == node.id.host_name)
    })
}
