//! What each command does. Every operation makes all of its checks, in Hadoop's order, before its first change.

mod attributes;
mod cluster;
mod create;
mod delete;
mod extras;
mod publish;
mod recover;
mod rename;
mod reshape;
mod write;

use howdah_wire::Exception;

use super::{Command, Operation, Outcome, State, User, Visitor, tree::Totals};
use crate::ids::{BlockVersion, InodeId};

type Applied = Result<Outcome, Exception>;

/// The state, while one user's command changes it.
struct Change<'a> {
    state: &'a mut State,
    user: &'a User,
    now_ms: u64,
}

pub(super) fn run(state: &mut State, command: &Command) -> Applied {
    let mut change = Change { state, user: &command.user, now_ms: command.time_ms };
    match &command.operation {
        Operation::Format { cluster_id, supergroup, permit_key } => change.format(cluster_id, supergroup, *permit_key),
        Operation::BeginEpoch { epoch } => change.begin_epoch(*epoch),
        Operation::AdmitNode { uuid, address } => change.admit_node(uuid, address),
        Operation::Reap => change.reap(),
        Operation::Mkdirs { path, modes, create_parents } => change.mkdirs(path, *modes, *create_parents),
        Operation::Delete { path, recursive } => change.delete(path, *recursive),
        Operation::Move { source, destination } => change.move_or_decline(source, destination),
        Operation::Rename { source, destination, overwrite, to_trash } => {
            change.rename(source, destination, *overwrite, *to_trash)
        }
        Operation::Publish { output, sources, marker, replace, decision } => match decision {
            Some(decision) => change.decide(decision, |change| change.publish(output, sources, *marker, *replace)),
            None => change.publish(output, sources, *marker, *replace),
        },
        Operation::SetMode { path, mode } => change.set_mode(path, *mode),
        Operation::SetOwner { path, owner, group } => change.set_owner(path, owner.as_ref(), group.as_ref()),
        Operation::SetTimes { path, modified_ms, accessed_ms } => change.set_times(path, *modified_ms, *accessed_ms),
        Operation::Touch { file } => change.touch(*file),
        Operation::Create(create) => change.create(create),
        Operation::AddBlock { writer, previous, pipeline } => change.add_block(writer, *previous, pipeline),
        Operation::AbandonBlock { writer, block } => change.abandon_block(writer, *block),
        Operation::Flush { writer, last_block_length } => change.flush(writer, *last_block_length),
        Operation::MintStamp { holder, block } => change.mint_stamp(holder, *block),
        Operation::UpdatePipeline { holder, block, pipeline } => change.update_pipeline(holder, *block, pipeline),
        Operation::Complete { writer, last } => change.complete(writer, *last),
        Operation::Append { path, claimant, new_block, located } => {
            change.append(path, claimant, *new_block, located.as_ref())
        }
        Operation::Truncate { path, claimant, length_bytes, located } => {
            change.truncate(path, claimant, *length_bytes, located.as_ref())
        }
        Operation::Concat { target, sources, blocks_max } => change.concat(target, sources, *blocks_max),
        Operation::SetReplication { path, replication } => change.set_replication(path, *replication),
        Operation::Revoke { file, holder } => change.revoke(*file, holder),
        Operation::CloseRecovered { file, stamp, length, nodes } => {
            change.close_recovered(*file, *stamp, *length, nodes)
        }
        Operation::EditAcl { path, edit } => change.edit_acl(path, edit),
        Operation::SetXattr { path, xattr, may_create, may_replace } => {
            change.set_xattr(path, xattr, *may_create, *may_replace)
        }
        Operation::RemoveXattr { path, key } => change.remove_xattr(path, key),
        Operation::SetQuota { path, names, space_bytes } => change.set_quota(path, *names, *space_bytes),
        Operation::SetPolicy { path, policy } => change.set_policy(path, *policy),
        Operation::SetDuty { node, duty } => change.set_duty(*node, *duty),
        Operation::EndDuty { node, duty } => change.end_duty(*node, *duty),
        Operation::AcceptRestore { epoch, lost } => change.accept_restore(*epoch, lost),
        Operation::Strand { file, stamp } => change.strand(*file, *stamp),
        Operation::Resume { file } => change.resume(*file),
    }
}

impl Change<'_> {
    fn visitor(&self) -> Visitor<'_> {
        self.state.visit(self.user)
    }

    fn weight(&self, id: InodeId) -> Totals {
        self.state.files.weight(&self.state.tree, id)
    }

    /// Changes a file, and keeps the totals above it right.
    fn edit(&mut self, file: InodeId, edit: impl FnOnce(&mut Self)) {
        let before = self.weight(file);
        edit(self);
        self.state.tree.adjust(self.state.tree.inode(file).parent, self.weight(file) - before);
    }

    /// Checks that the quotas above a file let each of its replicas grow by `bytes`.
    fn require_space(&self, file: InodeId, bytes: u64) -> Result<(), Exception> {
        let space_bytes = bytes.cast_signed().saturating_mul(self.state.tree.profile(file).replication.into());
        self.state.require_room(self.state.tree.inode(file).parent, Totals { space_bytes, ..Totals::default() }, None)
    }

    fn mark_modified(&mut self, id: InodeId) {
        self.state.tree.edit_inode(id, |inode| inode.modified_ms = self.now_ms);
    }

    fn push_block(&mut self, file: InodeId, block: BlockVersion) {
        self.state.tree.edit_inode(file, |inode| self.state.files.push_block(file, inode, block));
    }

    fn pop_block(&mut self, file: InodeId) -> Option<BlockVersion> {
        self.state.tree.edit_inode(file, |inode| self.state.files.pop_block(file, inode))
    }
}
