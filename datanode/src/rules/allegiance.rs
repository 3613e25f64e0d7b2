//! Which NameNode a node obeys.
//!
//! A node joins one cluster, once, and goes back in that cluster's history only on an operator's word. The NameNode
//! makes these checks too, but they guard data, so the node does not rely on that. What a node has seen is durable
//! before it acts on it.

use howdah_wire::proto::node::{HeartbeatResponse, Position, RegisterResponse};

/// The cluster whose replicas a node holds, and the newest point of its history that the node has seen.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Allegiance {
    /// Empty until the node first registers.
    pub cluster_id: String,
    pub seen: Option<Position>,
    /// The registration under which orders and calls are obeyed. It ends with the link, and is not stored.
    pub registration: Option<u64>,
}

/// Why the node must register again before it hears any more.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    #[error("it serves cluster {theirs}, but these replicas belong to {ours}; check --namenode, or use another --dir")]
    OtherCluster { ours: String, theirs: String },
    #[error("it is at command {theirs}, but this node has seen command {ours}; was it restored from an older copy?")]
    Behind { ours: u64, theirs: u64 },
    /// Only a registration shows a NameNode what the node has seen.
    #[error("it has restarted")]
    Restarted,
}

impl Allegiance {
    /// The allegiance after a NameNode has accepted a registration. One that names no position admits that it is
    /// behind: it gets reports, and no obedience.
    pub fn hear_registration(&self, response: &RegisterResponse) -> Result<Self, Distrust> {
        let RegisterResponse { cluster_id, position, registration, forgiven, .. } = response;
        if !self.cluster_id.is_empty() && self.cluster_id != *cluster_id {
            return Err(Distrust::OtherCluster { ours: self.cluster_id.clone(), theirs: cluster_id.clone() });
        }
        let Some(position) = *position else { return Ok(Self { registration: None, ..self.clone() }) };
        if *forgiven != self.seen {
            self.check_progress(position)?;
        }
        Ok(Self { cluster_id: cluster_id.clone(), seen: Some(position), registration: Some(*registration) })
    }

    /// The allegiance under which a heartbeat's orders are obeyed, once it is stored. Without one, they are not.
    pub fn hear_heartbeat(&self, response: &HeartbeatResponse) -> Result<Option<Self>, Distrust> {
        let Some(position) = response.position else { return Ok(None) };
        if self.registration.is_none() || self.seen.is_none_or(|seen| seen.epoch != position.epoch) {
            return Err(Distrust::Restarted);
        }
        self.check_progress(position)?;
        Ok(Some(Self { seen: Some(position), ..self.clone() }))
    }

    /// Whether a NameNode's call that names this registration is carried out.
    pub fn obeys(&self, registration: u64) -> bool {
        self.registration == Some(registration)
    }

    fn check_progress(&self, position: Position) -> Result<(), Distrust> {
        match self.seen {
            Some(seen) if seen.index > position.index => {
                Err(Distrust::Behind { ours: seen.index, theirs: position.index })
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(epoch: u64, index: u64) -> Option<Position> {
        Some(Position { epoch, index })
    }

    fn welcome(cluster_id: &str, position: Option<Position>) -> RegisterResponse {
        RegisterResponse { cluster_id: cluster_id.into(), position, registration: 5, ..RegisterResponse::default() }
    }

    fn beat(position: Option<Position>) -> HeartbeatResponse {
        HeartbeatResponse { position, ..HeartbeatResponse::default() }
    }

    #[test]
    fn a_node_joins_one_cluster_and_never_goes_back_in_its_history() {
        let joined = Allegiance::default().hear_registration(&welcome("a", at(7, 10))).unwrap();
        assert!(joined.obeys(5) && !joined.obeys(4));
        assert_eq!(joined.hear_registration(&welcome("a", at(8, 11))).unwrap().seen, at(8, 11));
        assert!(matches!(joined.hear_registration(&welcome("b", at(7, 10))), Err(Distrust::OtherCluster { .. })));
        assert_eq!(joined.hear_registration(&welcome("a", at(9, 4))), Err(Distrust::Behind { ours: 10, theirs: 4 }));
        assert_eq!(joined.hear_heartbeat(&beat(at(7, 12))).unwrap().unwrap().seen, at(7, 12));
        assert_eq!(joined.hear_heartbeat(&beat(at(8, 12))), Err(Distrust::Restarted));
    }

    #[test]
    fn a_namenode_that_is_behind_is_obeyed_only_once_exactly_that_loss_is_forgiven() {
        let joined = Allegiance::default().hear_registration(&welcome("a", at(7, 10))).unwrap();
        let wary = joined.hear_registration(&welcome("a", None)).unwrap();
        assert_eq!((wary.seen, wary.obeys(5), wary.hear_heartbeat(&beat(None))), (at(7, 10), false, Ok(None)));
        assert_eq!(wary.hear_heartbeat(&beat(at(7, 11))), Err(Distrust::Restarted));
        let forgiving = |forgiven| wary.hear_registration(&RegisterResponse { forgiven, ..welcome("a", at(9, 4)) });
        assert!(forgiving(at(7, 9)).is_err());
        assert_eq!(forgiving(at(7, 10)).unwrap().seen, at(9, 4));
    }
}
