//! Which NameNode a node obeys.
//!
//! A node joins one cluster, once, and never goes back in that cluster's history. The NameNode makes these checks too,
//! but they guard data, so the node does not rely on that. What a node has seen is durable before it acts on it.

use howdah_wire::proto::node::Position;

/// The cluster whose replicas a node holds, and the newest point of its history that the node has seen.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Allegiance {
    /// Empty until the node first registers.
    pub cluster_id: String,
    pub seen: Option<Position>,
}

/// Why a NameNode must not be obeyed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    #[error("it serves cluster {theirs}, but these replicas belong to {ours}; check --namenode, or use another --dir")]
    OtherCluster { ours: String, theirs: String },
    #[error("it is at command {theirs}, but this node has seen command {ours}; was it restored from an older copy?")]
    Behind { ours: u64, theirs: u64 },
    /// Only a registration shows a NameNode what the node has seen, so the node must register again.
    #[error("it has restarted")]
    Restarted,
}

impl Allegiance {
    /// The allegiance after a NameNode has accepted a registration.
    pub fn hear_registration(&self, cluster_id: &str, position: Position) -> Result<Self, Distrust> {
        if !self.cluster_id.is_empty() && self.cluster_id != cluster_id {
            return Err(Distrust::OtherCluster { ours: self.cluster_id.clone(), theirs: cluster_id.to_owned() });
        }
        match self.seen {
            Some(seen) if seen.index > position.index => {
                Err(Distrust::Behind { ours: seen.index, theirs: position.index })
            }
            _ => Ok(Self { cluster_id: cluster_id.to_owned(), seen: Some(position) }),
        }
    }

    /// The allegiance after the reply to a heartbeat, whose orders may be obeyed once that is stored.
    pub fn hear_heartbeat(&self, position: Position) -> Result<Self, Distrust> {
        if self.seen.is_none_or(|seen| seen.epoch != position.epoch) {
            return Err(Distrust::Restarted);
        }
        self.hear_registration(&self.cluster_id, position)
    }

    /// Whether a request that names this cluster is served. Every cluster counts its blocks from the same start, so a
    /// block's number alone says nothing.
    pub fn serves(&self, cluster_id: &str) -> bool {
        !cluster_id.is_empty() && self.cluster_id == cluster_id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_joins_one_cluster_and_never_goes_back_in_its_history() {
        let at = |epoch, index| Position { epoch, index };
        let joined = Allegiance::default().hear_registration("a", at(7, 10)).unwrap();
        assert!(joined.serves("a") && !joined.serves("b") && !Allegiance::default().serves(""));
        assert_eq!(joined.hear_registration("a", at(8, 11)).unwrap().seen, Some(at(8, 11)));
        assert!(matches!(joined.hear_registration("b", at(7, 10)), Err(Distrust::OtherCluster { .. })));
        assert_eq!(joined.hear_registration("a", at(9, 4)), Err(Distrust::Behind { ours: 10, theirs: 4 }));
        assert_eq!(joined.hear_heartbeat(at(7, 12)).unwrap().seen, Some(at(7, 12)));
        assert_eq!(joined.hear_heartbeat(at(8, 12)), Err(Distrust::Restarted));
    }
}
