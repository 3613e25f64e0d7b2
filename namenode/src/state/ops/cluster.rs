//! Commands about the cluster itself.

use std::sync::Arc;

use howdah_wire::Kind;

use super::{Applied, Change};
use crate::{
    ids::{InodeId, NodeId},
    state::{
        Duty, Event, LostHistory, Member, Outcome,
        history::Epoch,
        inode::{Content, Inode, Profile},
        tree::Totals,
    },
};

/// Block ids and stamps start where Hadoop's do, so that they look familiar.
const BLOCK_ID_BASE: u64 = 1 << 30;
const STAMP_BASE: u64 = 1_000;
/// Leaves the highest [`crate::ids::NodeId`] free to mean "none".
const NODES_MAX: usize = u16::MAX as usize;
/// A start skips at least this many stamps, and up to sixteen times as many more. That leaves room for thirty million
/// starts. An accepted restore also skips this many block ids, for nodes that have not reported yet.
const SKIP_MIN: u64 = 1 << 20;

impl Change<'_> {
    pub(super) fn format(&mut self, cluster_id: &Arc<str>, supergroup: &Arc<str>, permit_key: [u8; 32]) -> Applied {
        let meta = &mut self.state.meta;
        if meta.index > 1 {
            return Ok(Outcome::Declined);
        }
        (meta.cluster_id, meta.permit_key) = (Arc::clone(cluster_id), permit_key);
        (meta.last_inode, meta.last_block, meta.last_stamp) = (InodeId::ROOT.get(), BLOCK_ID_BASE, STAMP_BASE);

        for (id, mode) in [(InodeId::SYSTEM_ROOT, 0o700), (InodeId::ROOT, 0o755)] {
            let profile = self.state.tree.profiles.intern(Profile::plain(&self.user.name, supergroup, mode));
            let root =
                Inode { parent: id, profile, modified_ms: self.now_ms, accessed_ms: 0, content: Content::Directory };
            self.state.tree.insert(id, "", root, Totals::EMPTY_DIRECTORY);
        }
        self.add_inode(InodeId::ROOT, "tmp", 0o1777.into(), None);
        Ok(Outcome::Done)
    }

    pub(super) fn begin_epoch(&mut self, epoch: u64) -> Applied {
        self.begin_epoch_after(epoch, 0);
        self.state.events.push(Event::EpochBegan);
        Ok(Outcome::Done)
    }

    pub(super) fn accept_restore(&mut self, epoch: u64, lost: &LostHistory) -> Applied {
        self.begin_epoch_after(epoch, lost.last_stamp);
        let meta = &mut self.state.meta;
        meta.last_block = meta.last_block.max(lost.last_block) + SKIP_MIN;
        meta.history.forgiven_epochs.extend(&lost.epochs);
        meta.history.forgiven_stamp = meta.last_stamp;
        self.state.events.push(Event::RestoreAccepted);
        Ok(Outcome::Done)
    }

    fn begin_epoch_after(&mut self, name: u64, foreign_stamp: u64) {
        let meta = &mut self.state.meta;
        let first_skipped = meta.last_stamp + 1;
        if !meta.history.epochs.is_empty() {
            meta.last_stamp = meta.last_stamp.max(foreign_stamp) + SKIP_MIN + name % (16 * SKIP_MIN);
        }
        meta.history.epochs.push(Epoch { name, index: meta.index, skipped_stamps: first_skipped..meta.last_stamp + 1 });
    }

    pub(super) fn admit_node(&mut self, uuid: &Arc<str>, address: &Arc<str>) -> Applied {
        let Some(node) = self.state.node_id(uuid) else { return self.add_member(uuid, address) };
        let member = &mut self.state.meta.members.list[usize::from(node.0)];
        member.address = Arc::clone(address);
        if member.duty == Duty::Replaced {
            self.state.assign(node, Duty::InService);
        }
        Ok(Outcome::Done)
    }

    fn add_member(&mut self, uuid: &Arc<str>, address: &Arc<str>) -> Applied {
        let count = self.state.members().len();
        if count == NODES_MAX {
            return Err(Kind::Io.because(format!("The cluster has had its limit of {NODES_MAX} DataNodes")));
        }
        let replaced = self.state.members().filter(|(_, old)| old.address == *address && old.duty.is_counted());
        for node in replaced.map(|(node, _)| node).collect::<Vec<_>>() {
            self.state.assign(node, Duty::Replaced);
        }
        let member = Member { uuid: Arc::clone(uuid), address: Arc::clone(address), duty: Duty::InService };
        self.state.meta.members.list.push(member);
        self.state.assign(NodeId(count as u16), Duty::InService);
        Ok(Outcome::Done)
    }

    pub(super) fn set_duty(&mut self, node: NodeId, duty: Duty) -> Applied {
        let Member { address, duty: old, .. } = self.state.member(node);
        let is_last = old.is_counted() && self.state.meta.members.counted == 1;
        let refusal = match duty {
            Duty::Retiring if old.has_left() => return Ok(Outcome::Done),
            Duty::Retiring if is_last => "is the only one in service; add another first",
            Duty::Maintenance { .. } if !old.is_counted() => "is out of service; return it to service first",
            Duty::Retired | Duty::Replaced => "must be drained first; retire it",
            _ => {
                self.state.assign(node, duty);
                return Ok(Outcome::Done);
            }
        };
        Err(Kind::Io.because(format!("The DataNode at {address} {refusal}")))
    }

    pub(super) fn end_duty(&mut self, node: NodeId, duty: Duty) -> Applied {
        if self.state.member(node).duty != duty {
            return Ok(Outcome::Declined);
        }
        self.state.assign(node, if duty == Duty::Retiring { Duty::Retired } else { Duty::InService });
        Ok(Outcome::Done)
    }
}
