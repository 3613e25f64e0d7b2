//! What each command does. Every operation makes all of its checks, in Hadoop's order, before its first change.

mod attributes;
mod cluster;
mod create;
mod delete;
mod publish;
mod rename;
mod write;

use howdah_wire::Exception;

use super::{Command, Operation, Outcome, State, User, Visitor, tree::Totals};
use crate::ids::InodeId;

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
        Operation::Format { cluster_id, supergroup } => change.format(cluster_id, supergroup),
        Operation::BeginEpoch { epoch } => change.begin_epoch(*epoch),
        Operation::AdmitNode { uuid } => change.admit_node(uuid),
        Operation::Reap => change.reap(),
        Operation::Mkdirs { path, mode, create_parents } => change.mkdirs(path, *mode, *create_parents),
        Operation::Delete { path, recursive } => change.delete(path, *recursive),
        Operation::Move { source, destination } => change.move_or_decline(source, destination),
        Operation::Rename { source, destination, overwrite, to_trash } => {
            change.rename(source, destination, *overwrite, *to_trash)
        }
        Operation::Publish { output, sources, marker } => change.publish(output, sources, *marker),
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
    }
}

impl Change<'_> {
    fn visitor(&self) -> Visitor<'_> {
        self.state.visit(self.user)
    }

    fn weight(&self, id: InodeId) -> Totals {
        self.state.files.weight(&self.state.tree, id)
    }

    fn mark_modified(&mut self, id: InodeId) {
        self.state.tree.inode_mut(id).modified_ms = self.now_ms;
    }
}
