//! How an inode is stored: five packed numbers and its name. What many inodes have in common is interned as a
//! [`Profile`], and what few have lives in side tables under the inode's id.

use std::{ops::Range, sync::Arc};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{acl::AclEntry, policy::UNSET};
use crate::{
    ids::{BlockId, InodeId},
    packed::{MARKS, Numbers, Packed},
    table::{RowTable, Rows},
};

#[derive(Clone, Copy)]
pub(crate) struct Inode {
    /// A root is its own parent.
    pub(crate) parent: InodeId,
    pub(crate) profile: ProfileId,
    pub(crate) modified_ms: u64,
    pub(crate) accessed_ms: u64,
    pub(crate) content: Content,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    Directory,
    NoBlocks,
    OneBlock(BlockId),
    /// The list is in a side table.
    ManyBlocks,
}

impl Inode {
    #[inline]
    pub(crate) fn is_directory(&self) -> bool {
        self.content == Content::Directory
    }
}

impl Numbers<5> for Inode {
    #[inline]
    fn to_numbers(self) -> [u64; 5] {
        let content = match self.content {
            Content::Directory => 0,
            Content::NoBlocks => 1,
            Content::ManyBlocks => 2,
            Content::OneBlock(block) => MARKS + block.get(),
        };
        [self.parent.get(), self.profile.0.into(), self.modified_ms, self.accessed_ms, content]
    }

    #[inline]
    fn from_numbers([parent, profile, modified_ms, accessed_ms, content]: [u64; 5]) -> Self {
        let content = match content {
            0 => Content::Directory,
            1 => Content::NoBlocks,
            2 => Content::ManyBlocks,
            block => Content::OneBlock(BlockId::new(block - MARKS)),
        };
        Self { parent: InodeId::new(parent), profile: ProfileId(profile as u32), modified_ms, accessed_ms, content }
    }
}

/// A page of inodes, with their names end to end. A name has at most 255 bytes, so 256 of them fit 16-bit offsets.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct InodeRows {
    pub(crate) inodes: Packed<Inode, 5>,
    name_ends: Vec<u16>,
    names: String,
}

impl InodeRows {
    pub(crate) fn name(&self, rank: usize) -> &str {
        &self.names[self.name_range(rank)]
    }

    /// Unlike [`Self::name`], this does not read the name.
    #[inline]
    pub(crate) fn name_bytes(&self, rank: usize) -> &[u8] {
        &self.names.as_bytes()[self.name_range(rank)]
    }

    /// All the names, end to end.
    pub(crate) fn names(&self) -> &str {
        &self.names
    }

    /// Where a name is among [`Self::names`].
    #[inline]
    pub(crate) fn name_range(&self, rank: usize) -> Range<usize> {
        self.name_start(rank)..usize::from(self.name_ends[rank])
    }

    pub(super) fn rename(&mut self, rank: usize, name: &str) {
        let (former, length) = (self.name_range(rank), u8::try_from(name.len()).expect("names are checked first"));
        let growth = i16::from(length) - former.len() as i16;
        // A little room is kept, and no more: nothing tells whether the names will change again.
        let needed_bytes = self.names.len() + name.len() - former.len();
        let room_bytes = needed_bytes / 8 + 64;
        if needed_bytes > self.names.capacity() {
            self.names.reserve_exact(needed_bytes + room_bytes - self.names.len());
        }
        self.names.replace_range(former, name);
        if self.names.capacity() > needed_bytes + 2 * room_bytes {
            self.names.shrink_to(needed_bytes + room_bytes);
        }
        self.name_ends[rank..].iter_mut().for_each(|end| *end = end.wrapping_add_signed(growth));
    }

    #[inline]
    fn name_start(&self, rank: usize) -> usize {
        rank.checked_sub(1).map_or(0, |before| usize::from(self.name_ends[before]))
    }
}

impl Rows for InodeRows {
    type Row = (Inode, String);

    fn insert(&mut self, rank: usize, (inode, name): Self::Row) {
        self.inodes.insert(rank, inode);
        self.name_ends.insert(rank, self.name_start(rank) as u16);
        self.rename(rank, &name);
    }

    fn remove(&mut self, rank: usize) -> Self::Row {
        let name = self.name(rank).to_owned();
        self.rename(rank, "");
        self.name_ends.remove(rank);
        (self.inodes.remove(rank), name)
    }

    fn shrink_to_fit(&mut self) {
        self.inodes.shrink_to_fit();
        self.name_ends.shrink_to_fit();
        self.names.shrink_to_fit();
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Profile {
    pub(crate) owner: Arc<str>,
    pub(crate) group: Arc<str>,
    /// Nine permission bits and the sticky bit.
    pub(crate) mode: u16,
    /// Zero for a directory, as is the block size.
    pub(crate) replication: u16,
    pub(crate) block_bytes: u64,
    /// The id of its own storage policy, or [`super::policy::UNSET`].
    pub(crate) policy: u8,
    pub(crate) acl: Option<Arc<[AclEntry]>>,
}

impl Profile {
    /// That of a directory with nothing special about it.
    pub(super) fn plain(owner: &Arc<str>, group: &Arc<str>, mode: u16) -> Self {
        let (owner, group) = (Arc::clone(owner), Arc::clone(group));
        Self { owner, group, mode, replication: 0, block_bytes: 0, policy: UNSET, acl: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ProfileId(u32);

/// Every profile that was ever used. There are few, so none is freed.
#[derive(Default)]
pub(crate) struct Profiles {
    pub(super) table: RowTable<u64, Profile>,
    ids: HashMap<Profile, ProfileId>,
    /// Until some profile has a storage policy, none needs looking for.
    pub(super) has_policies: bool,
}

impl Profiles {
    pub(crate) fn get(&self, id: ProfileId) -> &Profile {
        self.table.get(id.0.into()).expect("profiles are never freed")
    }

    pub(crate) fn intern(&mut self, profile: Profile) -> ProfileId {
        self.has_policies |= profile.policy != UNSET;
        *self.ids.entry(profile).or_insert_with_key(|profile| {
            let id = u32::try_from(self.table.len()).expect("memory ends before profile ids do");
            self.table.insert(id.into(), profile.clone());
            ProfileId(id)
        })
    }

    pub(super) fn reindex(&mut self) {
        self.has_policies = self.table.iter().any(|(_, profile)| profile.policy != UNSET);
        self.ids = self.table.iter().map(|(id, profile)| (profile.clone(), ProfileId(id as u32))).collect();
    }
}
