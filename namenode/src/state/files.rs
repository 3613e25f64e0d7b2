//! What files hold: their blocks, and who is writing them.
//!
//! A block belongs to exactly one file. Only the last block of an open or a stranded file can be unfinished.

use std::{net::IpAddr, ops::Deref, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Claimant,
    inode::{Content, Inode},
    tree::{Totals, Tree},
};
use crate::{
    ids::{BlockId, BlockLength, BlockVersion, GenerationStamp, InodeId, NodeId},
    packed::{Numbers, Packed},
    table::{RowTable, Table},
};

#[derive(Clone, Copy)]
pub(crate) struct Block {
    pub(crate) file: InodeId,
    pub(crate) stamp: GenerationStamp,
    /// While the block is unfinished, the length that its writer last told of.
    pub(crate) length: BlockLength,
}

impl Numbers<3> for Block {
    #[inline]
    fn to_numbers(self) -> [u64; 3] {
        [self.file.get(), self.stamp.get(), self.length.get()]
    }

    #[inline]
    fn from_numbers([file, stamp, length]: [u64; 3]) -> Self {
        Self { file: InodeId::new(file), stamp: GenerationStamp::new(stamp), length: BlockLength::new(length) }
    }
}

/// A file's blocks, in order.
pub(crate) enum Blocks<'a> {
    Lone(BlockId),
    Listed(&'a [BlockId]),
}

impl Deref for Blocks<'_> {
    type Target = [BlockId];

    fn deref(&self) -> &[BlockId] {
        match self {
            Self::Lone(block) => std::slice::from_ref(block),
            Self::Listed(blocks) => blocks,
        }
    }
}

impl Blocks<'_> {
    pub(crate) fn into_ids(self) -> impl Iterator<Item = BlockId> {
        (0..self.len()).map(move |index| self[index])
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct BlockList {
    blocks: Vec<BlockId>,
    /// The length of all but the last.
    leading_bytes: u64,
}

/// A write lease. An open file has exactly one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub(crate) holder: Arc<str>,
    pub(crate) host: IpAddr,
    /// The nodes that are receiving the last block, if that is unfinished.
    pub(crate) pipeline: Option<Vec<NodeId>>,
    /// How much of that block an earlier writer had finished. No recovery gives those bytes up.
    pub(crate) inherited_bytes: u64,
    /// Once this is set, the holder may no longer write.
    pub(crate) recovery: Option<Recovery>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Recovery {
    /// The stamp that the last block will end with.
    pub(crate) stamp: GenerationStamp,
    /// Whether the block's length is already decided, as by a truncate.
    pub(crate) is_cut: bool,
}

impl Lease {
    pub(crate) fn new(claimant: &Claimant) -> Self {
        Self {
            holder: Arc::clone(&claimant.holder),
            host: claimant.host,
            pipeline: None,
            inherited_bytes: 0,
            recovery: None,
        }
    }
}

#[derive(Default)]
pub(crate) struct Files {
    pub(crate) blocks: Table<BlockId, Packed<Block, 3>>,
    pub(super) lists: RowTable<InodeId, BlockList>,
    pub(crate) leases: RowTable<InodeId, Lease>,
    /// The recoveries of files that were closed while no node that could end their last block was left.
    pub(crate) stranded: RowTable<InodeId, Lease>,
}

impl Files {
    pub(crate) fn blocks_of(&self, file: InodeId, inode: Inode) -> Blocks<'_> {
        match inode.content {
            Content::Directory | Content::NoBlocks => Blocks::Listed(&[]),
            Content::OneBlock(block) => Blocks::Lone(block),
            Content::ManyBlocks => Blocks::Listed(&self.list(file).blocks),
        }
    }

    #[inline]
    pub(crate) fn version(&self, id: BlockId) -> BlockVersion {
        let block = self.blocks.get(id).expect("a file's blocks exist");
        BlockVersion { id, stamp: block.stamp, length: block.length }
    }

    pub(crate) fn last_block(&self, file: InodeId, inode: Inode) -> Option<BlockVersion> {
        self.blocks_of(file, inode).last().map(|&id| self.version(id))
    }

    #[inline]
    pub(crate) fn length_bytes(&self, file: InodeId, inode: Inode) -> u64 {
        let length_of = |block| self.version(block).length.get();
        match inode.content {
            Content::Directory | Content::NoBlocks => 0,
            Content::OneBlock(block) => length_of(block),
            Content::ManyBlocks => {
                let BlockList { blocks, leading_bytes } = self.list(file);
                leading_bytes + blocks.last().copied().map_or(0, length_of)
            }
        }
    }

    /// The nodes that are receiving the file's last block, if that is unfinished.
    pub(crate) fn pipeline(&self, file: InodeId) -> Option<&[NodeId]> {
        self.leases.get(file)?.pipeline.as_deref()
    }

    /// What an inode adds to the totals of the directories above it.
    pub(crate) fn weight(&self, tree: &Tree, id: InodeId) -> Totals {
        let inode = tree.inode(id);
        if inode.is_directory() {
            return tree.directory(id).expect("every directory is indexed").totals;
        }
        self.weight_of_file(tree, id, inode)
    }

    #[inline]
    pub(super) fn weight_of_file(&self, tree: &Tree, id: InodeId, inode: Inode) -> Totals {
        let (profile, lease) = (tree.profiles.get(inode.profile), self.leases.get(id));
        let length_bytes = self.length_bytes(id, inode);
        let unfinished = lease.filter(|lease| lease.pipeline.is_some()).and_then(|_| self.last_block(id, inode));
        let reserved_bytes = unfinished.map_or(0, |block| profile.block_bytes.saturating_sub(block.length.get()));
        Totals {
            files: 1,
            directories: 0,
            open_files: lease.is_some().into(),
            length_bytes: length_bytes.cast_signed(),
            space_bytes: (length_bytes + reserved_bytes).cast_signed().wrapping_mul(profile.replication.into()),
        }
    }

    pub(super) fn push_block(&mut self, file: InodeId, inode: &mut Inode, block: BlockVersion) {
        let leading_bytes = self.length_bytes(file, *inode);
        self.blocks.insert(block.id, Block { file, stamp: block.stamp, length: block.length });
        let content = match inode.content {
            Content::Directory => unreachable!("a directory has no lease"),
            Content::NoBlocks => Content::OneBlock(block.id),
            Content::OneBlock(first) => {
                self.lists.insert(file, BlockList { blocks: vec![first, block.id], leading_bytes });
                Content::ManyBlocks
            }
            Content::ManyBlocks => {
                let list = self.lists.get_mut(file).expect("the inode says that it has a list");
                list.blocks.push(block.id);
                list.leading_bytes = leading_bytes;
                Content::ManyBlocks
            }
        };
        inode.content = content;
    }

    pub(super) fn pop_block(&mut self, file: InodeId, inode: &mut Inode) -> Option<BlockVersion> {
        let last = self.last_block(file, *inode)?;
        self.blocks.remove(last.id);
        let content = match self.lists.get_mut(file) {
            None => Content::NoBlocks,
            Some(BlockList { blocks, .. }) if blocks.len() == 2 => {
                let first = blocks[0];
                self.lists.remove(file);
                Content::OneBlock(first)
            }
            Some(BlockList { blocks, leading_bytes }) => {
                blocks.pop();
                *leading_bytes -=
                    self.blocks.get(blocks[blocks.len() - 1]).expect("a file's blocks exist").length.get();
                Content::ManyBlocks
            }
        };
        inode.content = content;
        Some(last)
    }

    /// Gives the last block of its file a new stamp and length.
    pub(super) fn revise_last_block(&mut self, BlockVersion { id, stamp, length }: BlockVersion) {
        self.blocks.edit(id, |block| Block { stamp, length, ..block });
    }

    fn list(&self, file: InodeId) -> &BlockList {
        self.lists.get(file).expect("the inode says that it has a list")
    }
}
