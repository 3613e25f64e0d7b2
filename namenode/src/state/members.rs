//! The DataNodes that have ever joined, and what the operator wants of each. No member is ever removed, so a
//! [`NodeId`] is a place in the list.

use std::sync::Arc;

use howdah_wire::{Exception, Kind};
use serde::{Deserialize, Serialize};

use super::{Event, Operation, State};
use crate::ids::{InodeId, NodeId};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Member {
    pub(crate) uuid: Arc<str>,
    /// Where it last registered, as `host:port`.
    pub(crate) address: Arc<str>,
    pub(crate) duty: Duty,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Duty {
    InService,
    /// It gets no new replicas, and those that it has go on counting while it is away.
    Maintenance {
        until_ms: u64,
    },
    /// Its replicas no longer count, so they are copied to other nodes.
    Retiring,
    /// No block needs it any more.
    Retired,
    /// A new node has taken its address. It is in service again if it comes back.
    Replaced,
}

impl Duty {
    /// Whether the cluster counts on the node to hold replicas, though it may be dead or away.
    pub(crate) fn is_counted(self) -> bool {
        matches!(self, Self::InService | Self::Maintenance { .. })
    }

    /// Whether nothing is expected of the node any more.
    pub(crate) fn has_left(self) -> bool {
        matches!(self, Self::Retired | Self::Replaced)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Members {
    pub(super) list: Vec<Member>,
    /// How many of them have a duty that is counted.
    pub(super) counted: usize,
}

impl State {
    pub(crate) fn members(&self) -> impl ExactSizeIterator<Item = (NodeId, &Member)> {
        self.meta.members.list.iter().enumerate().map(|(place, member)| (NodeId(place as u16), member))
    }

    pub(crate) fn member(&self, id: NodeId) -> &Member {
        &self.meta.members.list[usize::from(id.0)]
    }

    pub(crate) fn node_id(&self, uuid: &str) -> Option<NodeId> {
        self.members().find(|(_, member)| *member.uuid == *uuid).map(|(id, _)| id)
    }

    /// The one member that has this uuid, address or host. One that was replaced answers only to its uuid.
    pub(crate) fn find_member(&self, name: &str) -> Result<NodeId, Exception> {
        let is_named = |member: &Member| {
            let host = member.address.rsplit_once(':').map(|(host, _)| host.trim_matches(['[', ']']));
            *member.uuid == *name || (member.duty != Duty::Replaced && (*member.address == *name || host == Some(name)))
        };
        match self.members().filter(|(_, member)| is_named(member)).collect::<Vec<_>>()[..] {
            [(id, _)] => Ok(id),
            [] => Err(format!("No DataNode is called {name:?}; `howdah admin nodes` lists them")),
            ref several => Err(format!(
                "{} DataNodes are called {name:?}; name one by its uuid, which `howdah admin nodes` shows",
                several.len()
            )),
        }
        .map_err(|refusal| Kind::IllegalArgument.because(refusal))
    }

    /// What must be journaled before a node can register at this address, if anything.
    pub(crate) fn admission(&self, uuid: &str, address: &str) -> Option<Operation> {
        let member = self.node_id(uuid).map(|id| self.member(id));
        (member.is_none_or(|member| *member.address != *address || member.duty == Duty::Replaced))
            .then(|| Operation::AdmitNode { uuid: uuid.into(), address: address.into() })
    }

    /// A block is fully replicated at the lesser of its file's replication and the DataNodes that are counted on.
    pub(crate) fn replicas_wanted(&self, file: InodeId) -> usize {
        usize::from(self.tree.profile(file).replication).min(self.meta.members.counted).max(1)
    }

    pub(super) fn assign(&mut self, node: NodeId, duty: Duty) {
        let members = &mut self.meta.members;
        members.list[usize::from(node.0)].duty = duty;
        members.counted = members.list.iter().filter(|member| member.duty.is_counted()).count();
        self.events.push(Event::Assigned { node, duty });
    }
}
