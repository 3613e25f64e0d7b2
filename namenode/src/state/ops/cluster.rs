//! Commands about the cluster itself.

use std::sync::Arc;

use howdah_wire::Kind;

use super::{Applied, Change};
use crate::{
    ids::InodeId,
    state::{
        Outcome,
        inode::{Content, Inode, Profile},
        tree::Totals,
    },
};

/// Block ids and stamps start where Hadoop's do, so that they look familiar.
const BLOCK_ID_BASE: u64 = 1 << 30;
const STAMP_BASE: u64 = 1_000;
/// Leaves the highest [`crate::ids::NodeId`] free to mean "none".
const NODES_MAX: usize = u16::MAX as usize;

impl Change<'_> {
    pub(super) fn format(&mut self, cluster_id: &Arc<str>, supergroup: &Arc<str>) -> Applied {
        let meta = &mut self.state.meta;
        assert_eq!(meta.index, 1, "a cluster is formatted by its first command");
        meta.cluster_id = Arc::clone(cluster_id);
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
        self.state.meta.epochs.push((epoch, self.state.meta.index));
        Ok(Outcome::Done)
    }

    pub(super) fn admit_node(&mut self, uuid: &Arc<str>) -> Applied {
        if self.state.node_id(uuid).is_none() {
            if self.state.meta.nodes.len() == NODES_MAX {
                return Err(Kind::Io.because(format!("The cluster has had its limit of {NODES_MAX} DataNodes")));
            }
            self.state.meta.nodes.push(Arc::clone(uuid));
        }
        Ok(Outcome::Done)
    }
}
