//! The state as clients see it: statuses, located blocks and DataNodes.

use std::{
    cell::{Cell, OnceCell},
    ops::Range,
    time::Instant,
};

use howdah_gate::PermitKey;
use howdah_wire::{Exception, Kind, proto::hdfs::*, rpc::Caller};

use crate::{
    cluster::{Cluster, Node},
    core::now_ms,
    ids::{BlockId, BlockVersion, InodeId, NodeId},
    state::{Outcome, State},
};

/// Clients only hand it back, and a DataNode chooses its own volume.
const STORAGE_ID: &str = "DS-0";

const HAS_ACL_FLAG: u32 = 1;

/// The status of an inode, with no name and no locations.
pub(super) fn status(state: &State, id: InodeId) -> FileStatus {
    let (inode, profile) = (state.tree.inode(id), state.tree.profile(id));
    let child_count = if inode.is_directory() { state.tree.child_count(id) } else { 0 };
    FileStatus {
        file_type: if inode.is_directory() { FileType::Directory } else { FileType::File }.into(),
        name: Vec::new(),
        length: state.files.length_bytes(id, inode),
        permission: Permission { mode: profile.mode.into() },
        owner: String::from(&*profile.owner),
        group: String::from(&*profile.group),
        modification_time: inode.modified_ms,
        access_time: inode.accessed_ms,
        replication: Some(profile.replication.into()),
        block_size: Some(profile.block_bytes),
        locations: None,
        file_id: Some(id.get()),
        child_count: Some(i32::try_from(child_count).unwrap_or(i32::MAX)),
        storage_policy: Some(state.tree.policy(id).into()),
        flags: profile.acl.is_some().then_some(HAS_ACL_FLAG),
    }
}

/// The file that a command yielded. A repeated call may find it gone.
pub(super) fn surviving_file(state: &State, outcome: Outcome) -> Result<InodeId, Exception> {
    match outcome {
        Outcome::File(file) if state.tree.root_of(file).is_some() => Ok(file),
        _ => Err(Kind::FileNotFound.because("The file was opened, and has been deleted since")),
    }
}

/// The status of a file that was just opened.
///
/// From three replicas up, Hadoop's client insists on replacing a node that its pipeline lacks, and fails the write if
/// there is none. It goes by the replication in this status, so that says two unless a node is to spare.
pub(super) fn status_for_writer(state: &State, cluster: &Cluster, file: InodeId) -> FileStatus {
    let status = status(state, file);
    let replication = status.replication();
    let has_spare = replication < 3 || cluster.writable_nodes(0, Instant::now()).nth(replication as usize).is_some();
    FileStatus { replication: Some(if has_spare { replication } else { 2 }), ..status }
}

/// Lets its bearer write `block` at any DataNode.
pub(super) fn permit(state: &State, block: BlockId) -> Token {
    Token { password: PermitKey::new(state.permit_key()).permit(block.get()), ..Token::default() }
}

/// How `caller` reaches a node.
fn address(node: &Node, caller: &Caller) -> DatanodeInfo {
    DatanodeInfo { rack: Some(node.rack.to_string()), ..super::addresses::route(node, caller) }
}

/// How `caller` reaches a node, and how the node is doing.
pub(super) fn datanode(node: &Node, caller: &Caller) -> DatanodeInfo {
    let epoch_ms = |then: Instant| now_ms().saturating_sub(then.elapsed().as_millis() as u64);
    DatanodeInfo {
        capacity: Some(node.usage.capacity_bytes),
        used: Some(node.usage.used_bytes),
        remaining: Some(node.usage.remaining_bytes),
        used_by_cluster: Some(node.usage.used_bytes),
        used_by_others: Some(node.usage.other_bytes()),
        last_contact: Some(epoch_ms(node.last_contact)),
        last_full_report: node.has_reported.then(|| epoch_ms(node.reporting_since)),
        transfer_count: Some(node.usage.transfer_count),
        replica_count: Some(u32::try_from(node.usage.replica_count).unwrap_or(u32::MAX)),
        ..address(node, caller)
    }
}

/// Why no DataNode could take a block now, and what to do about it.
pub(super) fn obstacle_to_writing(state: &State, cluster: &Cluster, block_bytes: u64, now: Instant) -> Option<String> {
    if cluster.writable_nodes(block_bytes, now).next().is_some() {
        return None;
    }
    Some(match (state.members().len(), cluster.writable_nodes(0, now).count()) {
        (0, _) => "no DataNode has joined yet; start one with `howdah datanode`".to_owned(),
        (known, 0) => format!(
            "none of the cluster's {known} DataNodes is in service; start them, or return one with `howdah admin return`"
        ),
        _ => format!(
            "no DataNode has room for a block of {block_bytes} bytes; free some space (the trash holds {} bytes)",
            state.trash_bytes()
        ),
    })
}

/// Says where blocks are, to one caller at one moment.
pub(super) struct Locator<'a> {
    pub(super) state: &'a State,
    cluster: &'a Cluster,
    caller: &'a Caller,
    now: Instant,
    missed_any: Cell<bool>,
    reader_rack: OnceCell<Option<&'a str>>,
}

impl<'a> Locator<'a> {
    pub(super) fn new(state: &'a State, cluster: &'a Cluster, caller: &'a Caller) -> Self {
        Self { state, cluster, caller, now: Instant::now(), missed_any: Cell::new(false), reader_rack: OnceCell::new() }
    }

    /// Whether some block so far had no location.
    pub(super) fn missed_any(&self) -> bool {
        self.missed_any.get()
    }

    pub(super) fn located_status(&self, id: InodeId) -> FileStatus {
        let status = status(self.state, id);
        let is_file = status.file_type() == FileType::File;
        FileStatus { locations: is_file.then(|| self.blocks(id, 0..u64::MAX)), ..status }
    }

    /// The blocks that hold `range`, or its start if it is empty, and the file's last block.
    pub(super) fn blocks(&self, file: InodeId, range: Range<u64>) -> LocatedBlocks {
        let (files, inode) = (&self.state.files, self.state.tree.inode(file));
        let (length, last) = (files.length_bytes(file, inode), files.last_block(file, inode));
        let last_offset = length - last.map_or(0, |last| last.length.get());
        let is_unfinished = files.pipeline(file).is_some();

        let (mut blocks, mut offset) = (Vec::new(), 0);
        for id in files.blocks_of(file, inode).into_ids() {
            let block = files.version(id);
            let end = offset + block.length.get();
            if offset >= range.end && offset > range.start {
                break;
            }
            if end > range.start || length == 0 {
                blocks.push(self.for_reading(block, offset));
            }
            offset = end;
        }
        let mut located = LocatedBlocks {
            file_length: if is_unfinished { last_offset } else { length },
            blocks,
            under_construction: files.leases.get(file).is_some(),
            last_block: last.map(|last| self.for_reading(last, last_offset)),
            last_block_complete: last.is_some() && !is_unfinished,
            encryption: None,
        };
        // A stranded block may hold more synced bytes than are known. A reader fixes the length when it opens a file,
        // and may still be waiting when the block comes back. Told of a full block, it fails rather than ends early.
        if length > last_offset && files.stranded.get(file).is_some() {
            let block_bytes = self.state.tree.profile(file).block_bytes;
            located.file_length = last_offset + block_bytes;
            let stranded = located.blocks.iter_mut().chain(&mut located.last_block);
            stranded.filter(|it| it.offset == last_offset).for_each(|it| it.block.length = Some(block_bytes));
        }
        located
    }

    /// The last block of a file that has one, with its pipeline in order.
    pub(super) fn for_writing(&self, file: InodeId) -> LocatedBlock {
        let block = self.state.last_block(file).expect("the caller saw the block");
        let offset = self.state.files.length_bytes(file, self.state.tree.inode(file)) - block.length.get();
        let located = self.located(block, offset, self.state.files.pipeline(file).unwrap_or_default());
        LocatedBlock { token: permit(self.state, block.id), ..located }
    }

    fn for_reading(&self, block: BlockVersion, offset: u64) -> LocatedBlock {
        let (mut nodes, corrupt) = self.cluster.readable_at(self.state, block.id, self.now);
        self.missed_any.set(self.missed_any() || nodes.is_empty());
        let reader = self.caller.address.ip();
        let rack = *self.reader_rack.get_or_init(|| self.cluster.rack_at(reader));
        self.cluster.sort_for_reader(&mut nodes, block.id, reader, rack, self.now);
        LocatedBlock { corrupt, ..self.located(block, offset, &nodes) }
    }

    pub(super) fn located(&self, block: BlockVersion, offset: u64, nodes: &[NodeId]) -> LocatedBlock {
        let locations: Vec<_> =
            nodes.iter().filter_map(|&id| self.cluster.node(id)).map(|node| address(node, self.caller)).collect();
        LocatedBlock {
            block: ExtendedBlock {
                pool_id: self.state.cluster_id().to_owned(),
                block_id: block.id.get(),
                generation_stamp: block.stamp.get(),
                length: Some(block.length.get()),
            },
            offset,
            corrupt: false,
            token: Token::default(),
            cached: vec![false; locations.len()],
            storage_types: vec![StorageType::Disk.into(); locations.len()],
            storage_ids: vec![STORAGE_ID.to_owned(); locations.len()],
            locations,
        }
    }
}
