//! The health of files, block by block, as far as the NameNode knows it. No data is read.
//!
//! A tree is walked in the order of its names, a bounded piece for each call, and nothing is kept between two calls.
//! As in a listing, what is moved meanwhile may be seen twice or not at all.

use std::{sync::Arc, time::Instant};

use howdah_wire::{
    DfsPath, Kind,
    proto::howdah::{
        BlockHealth, CheckBlockRequest, CheckFilesRequest, CheckTotals, CheckedFiles, FileHealth, Health, ReplicaHealth,
    },
    rpc::Caller,
};

use super::{members, read::Read};
use crate::{
    cluster::{self, Cluster, Condition},
    core::{Core, HOLD_TIME_MAX},
    ids::{BlockId, InodeId, NodeId},
    state::{Access, State, Visitor},
};

/// Entries and blocks that one call looks at, which takes a fraction of a millisecond. A file is never split.
const STEPS_PER_PAGE: usize = 1_000;
/// Describing an entry or a block costs about this many times as much as finding it healthy.
const STEPS_PER_DESCRIPTION: usize = 4;

pub(super) async fn check_files(
    core: Arc<Core>,
    request: CheckFilesRequest,
    caller: Arc<Caller>,
) -> Read<CheckedFiles> {
    let (path, user) = (DfsPath::new(request.path.as_str())?, core.users.identify(&caller));
    core.until(|core, waited| {
        let state = core.state.read();
        let cluster = core.cluster.read();
        let page = Inspector::new(&state, &cluster).page(state.visit(&user), &path, &request);
        // Just after a start, a block's replicas may only be unreported.
        let is_troubled = page.as_ref().is_ok_and(|page| page.files.iter().any(FileHealth::is_affected));
        (!(is_troubled && waited < HOLD_TIME_MAX && core.expects_reports(&state, &cluster))).then_some(page)
    })
    .await
}

pub(super) fn check_block(core: &Core, request: CheckBlockRequest, caller: &Caller) -> Read<FileHealth> {
    let user = core.users.identify(caller);
    let state = core.state.read();
    let visitor = state.visit(&user);
    visitor.require_superuser()?;
    let found = BlockId::try_from(request.block_id).ok().and_then(|id| Some((id, state.files.blocks.get(id)?.file)));
    let (id, file) = (found.filter(|&(_, file)| is_visible(visitor, file)))
        .ok_or_else(|| Kind::FileNotFound.because(format!("No file has block {}", request.block_id)))?;
    let cluster = core.cluster.read();
    let inspector = Inspector::new(&state, &cluster);
    Ok(FileHealth { blocks: vec![inspector.block(id)], ..inspector.summary(file) })
}

/// Whether the file is still there, in a tree that the visitor may enter.
pub(super) fn is_visible(visitor: Visitor<'_>, file: InodeId) -> bool {
    visitor.entry(&DfsPath::of_inode(file.get()), Access::NONE).is_ok()
}

/// Looks at files at one moment.
pub(super) struct Inspector<'a> {
    state: &'a State,
    cluster: &'a Cluster,
    now: Instant,
}

impl<'a> Inspector<'a> {
    pub(super) fn new(state: &'a State, cluster: &'a Cluster) -> Self {
        Self { state, cluster, now: Instant::now() }
    }

    fn page(&self, visitor: Visitor<'_>, path: &DfsPath, request: &CheckFilesRequest) -> Read<CheckedFiles> {
        let (tree, top) = (&self.state.tree, visitor.entry(path, Access::NONE)?);
        let (mut files, mut totals, mut steps) = (Vec::new(), request.totals.unwrap_or_default(), 0);

        // What is left of each directory on the way down to the last entry, and of that entry if it is one.
        let mut pending = Vec::new();
        let mut next = Some(top).filter(|_| request.after.is_empty());
        let mut directory = Some(top).filter(|_| next.is_none());
        for name in request.after.iter().map(String::as_str).chain([""]) {
            let Some(id) = directory.filter(|&id| tree.inode(id).is_directory()) else { break };
            visitor.require(id, Access::READ_EXECUTE)?;
            pending.push(tree.children_after(id, name.as_bytes()).0);
            directory = tree.child(id, name);
        }

        while let Some(id) = next.take().or_else(|| next_of(&mut pending)) {
            let is_listed = if tree.inode(id).is_directory() {
                visitor.require(id, Access::READ_EXECUTE)?;
                pending.push(tree.children_after(id, b"").0);
                totals.directories += 1;
                request.lists_all
            } else {
                visitor.require(id, Access::READ)?;
                self.count(id, request, &mut totals)
            };
            steps += (1 + self.state.blocks_of(id).len()) * if is_listed { STEPS_PER_DESCRIPTION } else { 1 };
            if is_listed {
                let blocks = self.state.blocks_of(id).iter().map(|&block| self.block(block)).collect();
                files.push(FileHealth { blocks, ..self.summary(id) });
            }
            if steps >= STEPS_PER_PAGE && id != top {
                let way_up = tree.ancestry(id).take_while(|&id| id != top);
                let mut last: Vec<_> = way_up.map(|id| tree.name(id).to_owned()).collect();
                last.reverse();
                return Ok(CheckedFiles { files, totals: Some(totals), last });
            }
        }
        Ok(CheckedFiles { files, totals: Some(totals), last: Vec::new() })
    }

    /// Adds a file to the totals, and says whether it is to be listed.
    fn count(&self, file: InodeId, request: &CheckFilesRequest, totals: &mut CheckTotals) -> bool {
        let add = |total: &mut u64, amount: u64| *total = total.wrapping_add(amount);
        let (files, blocks) = (&self.state.files, self.state.blocks_of(file).len() as u64);
        let length_bytes = files.length_bytes(file, self.state.tree.inode(file));
        if request.skips_open_files && files.leases.get(file).is_some() {
            add(&mut totals.skipped_files, 1);
            add(&mut totals.skipped_bytes, length_bytes);
            add(&mut totals.skipped_blocks, blocks);
            return false;
        }
        let mut troubles = FileHealth::default();
        for (id, block) in self.finished_blocks(file) {
            note(&mut troubles, &block);
            let replicas = block.good + block.retiring + block.in_maintenance;
            add(&mut totals.replicas, replicas as u64);
            add(&mut totals.wanted_replicas, block.wanted as u64);
            add(&mut totals.retiring_replicas, block.retiring as u64);
            add(&mut totals.maintenance_replicas, block.in_maintenance as u64);
            add(&mut totals.over_replicated_blocks, block.is_over_replicated().into());
            if block.is_missing() {
                let (bytes, is_corrupt) = (files.version(id).length.get(), u64::from(block.damaged > 0));
                add(&mut totals.missing_bytes, bytes);
                add(&mut totals.corrupt_blocks, is_corrupt);
                add(&mut totals.corrupt_bytes, is_corrupt * bytes);
            } else if block.is_under_replicated() {
                add(&mut totals.lacking_replicas, block.wanted.saturating_sub(replicas) as u64);
            }
        }
        add(&mut totals.files, 1);
        add(&mut totals.length_bytes, length_bytes);
        add(&mut totals.blocks, blocks);
        add(&mut totals.affected_files, troubles.is_affected().into());
        add(&mut totals.unreadable_files, (troubles.missing_blocks > 0).into());
        add(&mut totals.missing_blocks, troubles.missing_blocks.into());
        add(&mut totals.under_replicated_blocks, troubles.under_replicated_blocks.into());
        add(&mut totals.damaged_replicas, troubles.damaged_replicas.into());
        add(&mut totals.silent_replicas, troubles.silent_replicas.into());
        add(&mut totals.misplaced_blocks, troubles.misplaced_blocks.into());
        request.lists_all || troubles.is_affected() || troubles.misplaced_blocks > 0
    }

    /// A file or directory, without its blocks.
    pub(super) fn summary(&self, id: InodeId) -> FileHealth {
        let (State { tree, files, .. }, inode) = (self.state, self.state.tree.inode(id));
        let mut summary = FileHealth {
            path: tree.path_of(id),
            id: id.get(),
            is_directory: inode.is_directory(),
            is_open: files.leases.get(id).is_some(),
            length_bytes: files.length_bytes(id, inode),
            replication: tree.profile(id).replication.into(),
            ..FileHealth::default()
        };
        self.finished_blocks(id).for_each(|(_, block)| note(&mut summary, &block));
        summary
    }

    pub(super) fn block(&self, id: BlockId) -> BlockHealth {
        let (version, health) = (self.state.files.version(id), self.cluster.block_health(self.state, id, self.now));
        let sound = self.state.pipeline_of(id).map_or_else(|| self.cluster.replicas.holders(id).collect(), Vec::from);
        let damaged = self
            .cluster
            .replicas
            .claims(id)
            .iter()
            .filter(|claim| matches!(claim.condition, Condition::Damaged | Condition::Suspect));
        let replicas = sound.into_iter().map(|node| (node, false)).chain(damaged.map(|claim| (claim.node, true)));
        BlockHealth {
            id: id.get(),
            generation_stamp: version.stamp.get(),
            length_bytes: version.length.get(),
            wanted: health.wanted as u32,
            good: health.good as u32,
            racks: health.racks as u32,
            is_open: health.is_open,
            is_missing: health.is_missing(),
            is_under_replicated: health.is_under_replicated(),
            is_misplaced: health.is_misplaced,
            replicas: replicas.filter_map(|(node, is_damaged)| self.replica(node, is_damaged)).collect(),
        }
    }

    fn replica(&self, id: NodeId, is_damaged: bool) -> Option<ReplicaHealth> {
        let (node, health) = (self.cluster.node(id)?, members::health(self.cluster, id, self.now));
        (health != Health::Dead).then(|| ReplicaHealth {
            address: self.state.member(id).address.to_string(),
            host_name: node.id.host_name.clone(),
            rack: node.rack.to_string(),
            health: health.into(),
            duty: members::duty(self.state, self.cluster, id).into(),
            is_damaged,
        })
    }

    fn finished_blocks(&self, file: InodeId) -> impl Iterator<Item = (BlockId, cluster::BlockHealth)> {
        let blocks =
            self.state.blocks_of(file).into_ids().map(|id| (id, self.cluster.block_health(self.state, id, self.now)));
        blocks.filter(|(_, block)| !block.is_open)
    }
}

/// The next entry of the deepest directory that has one left.
fn next_of(pending: &mut Vec<impl Iterator<Item = InodeId>>) -> Option<InodeId> {
    loop {
        match pending.last_mut()?.next() {
            None => drop(pending.pop()),
            found => return found,
        }
    }
}

fn note(file: &mut FileHealth, block: &cluster::BlockHealth) {
    file.missing_blocks += u32::from(block.is_missing());
    file.under_replicated_blocks += u32::from(block.is_under_replicated());
    file.damaged_replicas += block.damaged as u32;
    file.silent_replicas += block.silent as u32;
    file.misplaced_blocks += u32::from(block.is_misplaced);
}
