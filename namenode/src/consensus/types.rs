//! The types that `openraft` is given, and their translation to and from the stored ones.

use std::{fmt, sync::Arc};

use openraft::{EntryPayload, impls::leader_id_adv::LeaderId, type_config::alias};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{
    queue::Answer,
    state::{EntryId, Peer, PeerId, Progress, Roster},
    store::{self, Commands, Content},
};

openraft::declare_raft_types!(pub(crate) Types: D = Proposal, R = (), NodeId = PeerId, Node = Peer);

pub(super) type Entry = alias::EntryOf<Types>;
pub(super) type LogId = alias::LogIdOf<Types>;
pub(super) type Vote = alias::VoteOf<Types>;
pub(super) type Membership = openraft::Membership<PeerId, Peer>;
pub(super) type StoredMembership = alias::StoredMembershipOf<Types>;

/// Those who wait for a group's commands. Whoever takes them out answers them, or drops them.
pub(super) type Waiting = Arc<Mutex<Vec<Answer>>>;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Proposal {
    pub(super) commands: Commands,
    /// Only on the NameNode that proposed it.
    #[serde(skip)]
    pub(super) waiting: Option<Waiting>,
}

impl fmt::Display for Proposal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} bytes of commands", self.commands.0.len())
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

pub(super) fn log_id(id: EntryId) -> LogId {
    LogId::new(LeaderId { term: id.term, node_id: id.leader }, id.index)
}

pub(super) fn stored_membership(progress: &Progress) -> StoredMembership {
    StoredMembership::new(progress.roster_entry.map(log_id), membership(progress.roster.clone()))
}

fn membership(roster: Roster) -> Membership {
    Membership::new(roster.voters, roster.peers).expect("a stored roster has an address for each voter")
}

pub(super) fn roster(membership: &Membership) -> Roster {
    let peers = membership.nodes().map(|(&id, peer)| (id, peer.clone())).collect();
    Roster { voters: membership.get_joint_config().clone(), peers }
}

pub(super) fn from_stored(entry: store::Entry) -> Entry {
    let payload = match entry.content {
        Content::Blank => EntryPayload::Blank,
        Content::Commands(commands) => EntryPayload::Normal(Proposal { commands, waiting: None }),
        Content::Roster(roster) => EntryPayload::Membership(membership(roster)),
    };
    Entry { log_id: log_id(entry.id), payload }
}

pub(super) fn to_stored(entry: &Entry) -> store::Entry {
    let content = match &entry.payload {
        EntryPayload::Blank => Content::Blank,
        EntryPayload::Normal(proposal) => Content::Commands(proposal.commands.clone()),
        EntryPayload::Membership(membership) => Content::Roster(roster(membership)),
    };
    let LogId { leader_id: LeaderId { term, node_id: leader }, index } = entry.log_id;
    store::Entry { id: EntryId { term, leader, index }, content }
}

pub(super) fn vote_from_stored(vote: store::Vote) -> Vote {
    Vote { leader_id: LeaderId { term: vote.term, node_id: vote.candidate }, committed: vote.is_won }
}

pub(super) fn vote_to_stored(vote: &Vote) -> store::Vote {
    store::Vote { term: vote.leader_id.term, candidate: vote.leader_id.node_id, is_won: vote.committed }
}

/// About what an entry takes in memory, or in a message.
pub(super) fn weight_bytes(entry: &Entry) -> usize {
    let commands = if let EntryPayload::Normal(proposal) = &entry.payload { proposal.commands.0.len() } else { 0 };
    size_of::<Entry>() + commands
}
