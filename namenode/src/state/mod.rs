//! The NameNode's durable state, as a deterministic state machine.
//!
//! [`State::apply`] is the only way to change it. It reads no clock, disk or socket and never depends on the order of
//! a hash map, so the same commands give the same state whether they are served or replayed. A command that fails
//! changes nothing. Where replicas are, and who is alive, is soft state and lives in [`crate::cluster`].

mod access;
mod acl;
pub(crate) mod browse;
mod children;
mod command;
mod extras;
mod files;
mod history;
mod image;
mod inode;
mod members;
mod ops;
pub(crate) mod policy;
mod progress;
mod retries;
#[cfg(test)]
pub(crate) mod tests;
mod tree;

use std::sync::Arc;

pub(crate) use access::{Access, Intent, Visitor};
pub(crate) use acl::{ACL_ENTRIES_MAX, AclEdit, AclEntry, Class, Scope, Subject};
pub(crate) use command::{
    Claimant, Command, Create, JobDecision, Layout, Located, Modes, Operation, Outcome, Rank, User, Writer,
};
pub(crate) use extras::{Namespace, Quota, Xattr, XattrKey};
pub(crate) use files::Lease;
pub(crate) use history::LostHistory;
use howdah_wire::Exception;
pub(crate) use image::{PageKey, Restorer, StoredPage};
pub(crate) use inode::Profile;
pub(crate) use members::{Duty, Member};
pub(crate) use progress::{EntryId, Peer, PeerId, Progress, Roster};
use serde::{Deserialize, Serialize};

use self::{
    extras::Extras,
    files::{Blocks, Files},
    history::History,
    members::Members,
    retries::Retries,
    tree::Tree,
};
use crate::ids::{BlockId, BlockVersion, InodeId, NodeId};

/// The directory in the root that holds users' homes.
const HOMES: &str = "user";
/// The directory in a home to which the shell moves what it deletes.
pub(crate) const TRASH: &str = ".Trash";

#[derive(Default)]
pub(crate) struct State {
    meta: Meta,
    pub(crate) tree: Tree,
    pub(crate) files: Files,
    pub(crate) extras: Extras,
    retries: Retries,
    events: Vec<Event>,
}

/// Everything that is too small to need a table.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Meta {
    /// How many commands were applied.
    index: u64,
    progress: Progress,
    cluster_id: Arc<str>,
    permit_key: [u8; 32],
    history: History,
    members: Members,
    last_inode: u64,
    last_block: u64,
    last_stamp: u64,
}

/// A change that soft state must follow.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Event {
    /// The block's stamp and length are now final.
    Finished(BlockVersion),
    /// A finished block is being written or cut again.
    Reopened(BlockVersion),
    /// The block may have more or fewer replicas than its file wants.
    Misreplicated(BlockId),
    /// The block is gone. `pipeline` has the nodes that were still receiving it.
    Freed { block: BlockId, pipeline: Vec<NodeId> },
    /// A node was dropped from a pipeline, and may still have this older version of the block.
    LeftBehind { version: BlockVersion, node: NodeId },
    /// A node has joined, or has a new duty.
    Assigned { node: NodeId, duty: Duty },
    /// A NameNode is about to lead, so no other does.
    EpochBegan,
    /// An operator has given up the history that this NameNode lacks.
    RestoreAccepted,
}

impl State {
    pub(crate) fn apply(&mut self, command: &Command) -> Result<Outcome, Exception> {
        self.meta.index += 1;
        if let Some(earlier) = command.call.and_then(|call| self.retries.recall(call)) {
            return earlier;
        }
        let outcome = ops::run(self, command)?;
        if let Some(call) = command.call
            && outcome != Outcome::Declined
        {
            self.retries.remember(call, outcome);
        }
        Ok(outcome)
    }

    /// Hands over what happened since the last time.
    pub(crate) fn take_events(&mut self) -> impl Iterator<Item = Event> {
        self.events.drain(..)
    }

    pub(crate) fn visit<'a>(&'a self, user: &'a User) -> Visitor<'a> {
        Visitor { tree: &self.tree, user }
    }

    pub(crate) fn index(&self) -> u64 {
        self.meta.index
    }

    pub(crate) fn cluster_id(&self) -> &str {
        &self.meta.cluster_id
    }

    /// With which writers' permits are signed. Only nodes and backups get it.
    pub(crate) fn permit_key(&self) -> &[u8] {
        &self.meta.permit_key
    }

    /// Each user's trash directory.
    pub(crate) fn trash_bins(&self) -> impl Iterator<Item = InodeId> {
        let homes = self.tree.child(InodeId::ROOT, HOMES).and_then(|homes| self.tree.directory(homes));
        let bins =
            homes.into_iter().flat_map(|homes| homes.children.iter()).filter_map(|home| self.tree.child(home, TRASH));
        bins.filter(|&bin| self.tree.inode(bin).is_directory())
    }

    /// What all users' trash holds, counting every replica.
    pub(crate) fn trash_bytes(&self) -> i64 {
        self.trash_bins().map(|bin| self.files.weight(&self.tree, bin).space_bytes).fold(0, i64::saturating_add)
    }

    pub(crate) fn blocks_of(&self, file: InodeId) -> Blocks<'_> {
        self.files.blocks_of(file, self.tree.inode(file))
    }

    /// The nodes that are receiving `block`, if it is unfinished.
    pub(crate) fn pipeline_of(&self, block: BlockId) -> Option<&[NodeId]> {
        let file: InodeId = self.files.blocks.get(block)?.file;
        let pipeline = self.files.pipeline(file)?;
        (self.blocks_of(file).last() == Some(&block)).then_some(pipeline)
    }

    /// The file of a block that no writer and no recovery is going to change.
    pub(crate) fn file_at_rest(&self, block: BlockId) -> Option<InodeId> {
        let file = self.files.blocks.get(block)?.file;
        let is_unfinished = self.files.pipeline(file).is_some() || self.files.stranded.get(file).is_some();
        (!is_unfinished || self.blocks_of(file).last() != Some(&block)).then_some(file)
    }
}
