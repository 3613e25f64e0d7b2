//! The shape of the namespace: which inode is where, and what lies beneath each directory.
//!
//! Only inodes are stored. Each names its parent, and the directories' entries and totals are derived from that. An
//! inode whose parent is [`InodeId::GRAVE`] was deleted with all beneath it, and waits to be freed.

use std::{collections::BTreeSet, ops};

use foldhash::HashMap;
use howdah_wire::path::SYSTEM_ROOT;

use super::{
    children::{Children, Names},
    inode::{Inode, InodeRows, Profile, Profiles},
    policy::UNSET,
};
use crate::{
    cores,
    ids::InodeId,
    table::{Slots, Table},
};

/// What a subtree holds, its top included. A change is a `Totals` too, and may be negative.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Totals {
    pub(crate) files: i64,
    pub(crate) directories: i64,
    pub(crate) open_files: i64,
    pub(crate) length_bytes: i64,
    /// The length, counting every replica, and an unfinished block as full.
    pub(crate) space_bytes: i64,
}

impl Totals {
    pub(crate) const EMPTY_DIRECTORY: Self =
        Self { files: 0, directories: 1, open_files: 0, length_bytes: 0, space_bytes: 0 };

    pub(crate) fn names(self) -> i64 {
        self.files + self.directories
    }

    fn combine(self, other: Self, operation: fn(i64, i64) -> i64) -> Self {
        Self {
            files: operation(self.files, other.files),
            directories: operation(self.directories, other.directories),
            open_files: operation(self.open_files, other.open_files),
            length_bytes: operation(self.length_bytes, other.length_bytes),
            space_bytes: operation(self.space_bytes, other.space_bytes),
        }
    }
}

// Lengths are what clients claim, so sums may wrap. Wrapping keeps them exact once the claim is deleted.
impl ops::Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, i64::wrapping_add)
    }
}

impl ops::Sub for Totals {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, i64::wrapping_sub)
    }
}

pub(crate) struct Directory {
    pub(crate) children: Children,
    pub(crate) totals: Totals,
}

type Inodes = Table<InodeId, InodeRows>;
/// What some directories hold, in no order, and the weight of the files among that.
type Entries = HashMap<InodeId, (Vec<InodeId>, Totals)>;

impl Names for Inodes {
    fn name(&self, id: InodeId) -> &str {
        let (rows, rank) = self.find(id).expect("a listed inode exists");
        rows.name(rank)
    }
}

#[derive(Default)]
pub(crate) struct Tree {
    pub(super) inodes: Inodes,
    pub(super) profiles: Profiles,
    directories: HashMap<InodeId, Directory>,
    /// The inodes whose parent is the grave.
    condemned: BTreeSet<InodeId>,
}

impl Tree {
    #[inline]
    pub(crate) fn inode(&self, id: InodeId) -> Inode {
        let (rows, rank) = self.inodes.find(id).expect("the inode was looked up before");
        rows.inodes.get(rank)
    }

    pub(super) fn edit_inode<T>(&mut self, id: InodeId, edit: impl FnOnce(&mut Inode) -> T) -> T {
        let (rows, rank) = self.inodes.find_mut(id).expect("the inode was looked up before");
        let mut inode = rows.inodes.get(rank);
        let outcome = edit(&mut inode);
        rows.inodes.set(rank, inode);
        outcome
    }

    pub(crate) fn name(&self, id: InodeId) -> &str {
        self.inodes.name(id)
    }

    pub(crate) fn profile(&self, id: InodeId) -> &Profile {
        self.profiles.get(self.inode(id).profile)
    }

    /// The id of the inode's storage policy, or else of the nearest one above it.
    pub(crate) fn policy(&self, id: InodeId) -> u8 {
        let candidates = self.ancestry(id).take_while(|_| self.profiles.has_policies);
        candidates.map(|id| self.profile(id).policy).find(|&policy| policy != UNSET).unwrap_or(UNSET)
    }

    pub(super) fn edit_profile(&mut self, id: InodeId, edit: impl FnOnce(&mut Profile)) {
        let mut profile = self.profile(id).clone();
        edit(&mut profile);
        let profile = self.profiles.intern(profile);
        self.edit_inode(id, |inode| inode.profile = profile);
    }

    /// Absent for a file.
    pub(crate) fn directory(&self, id: InodeId) -> Option<&Directory> {
        self.directories.get(&id)
    }

    pub(crate) fn child(&self, parent: InodeId, name: &str) -> Option<InodeId> {
        self.directory(parent)?.children.get(name, &self.inodes)
    }

    pub(crate) fn child_count(&self, id: InodeId) -> usize {
        self.directory(id).map_or(0, |directory| directory.children.len())
    }

    /// The entries of a directory whose names come after `name`, and how many they are.
    pub(crate) fn children_after(&self, id: InodeId, name: &[u8]) -> (impl Iterator<Item = InodeId>, usize) {
        self.directories[&id].children.after(name, &self.inodes)
    }

    /// Absent for a root, and for the top of a deleted subtree.
    pub(crate) fn parent(&self, id: InodeId) -> Option<InodeId> {
        Some(self.inode(id).parent).filter(|&parent| parent != id && parent != InodeId::GRAVE)
    }

    /// The inode itself, then each directory above it.
    pub(crate) fn ancestry(&self, id: InodeId) -> impl Iterator<Item = InodeId> {
        std::iter::successors(Some(id), |&id| self.parent(id))
    }

    /// The root above an inode, unless the inode is unknown or was deleted.
    pub(crate) fn root_of(&self, id: InodeId) -> Option<InodeId> {
        self.inodes.find(id)?;
        self.ancestry(id).last().filter(|&top| top == InodeId::ROOT || top == InodeId::SYSTEM_ROOT)
    }

    pub(crate) fn path_of(&self, id: InodeId) -> String {
        let name = |id| if id == InodeId::SYSTEM_ROOT { SYSTEM_ROOT } else { self.name(id) };
        let mut names: Vec<&str> = self.ancestry(id).map(name).collect();
        names.reverse();
        if id == InodeId::ROOT { "/".to_owned() } else { names.join("/") }
    }

    /// Adds an inode to the parent that it names. `weight` is what it adds to the totals above it.
    pub(super) fn insert(&mut self, id: InodeId, name: &str, inode: Inode, weight: Totals) {
        if inode.is_directory() {
            self.directories.insert(id, Directory { children: Children::default(), totals: weight });
        }
        self.inodes.insert(id, (inode, name.to_owned()));
        if inode.parent != id {
            self.link(id, inode.parent, name, weight);
        }
    }

    pub(super) fn relocate(&mut self, id: InodeId, parent: InodeId, name: &str, weight: Totals) {
        self.unlink(id, weight);
        let (rows, rank) = self.inodes.find_mut(id).expect("the inode was just unlinked");
        rows.inodes.set(rank, Inode { parent, ..rows.inodes.get(rank) });
        rows.rename(rank, name);
        self.link(id, parent, name, weight);
    }

    /// Takes a subtree out of sight, at a cost that does not depend on its size.
    pub(super) fn condemn(&mut self, id: InodeId, weight: Totals) {
        self.unlink(id, weight);
        self.edit_inode(id, |inode| inode.parent = InodeId::GRAVE);
        self.condemned.insert(id);
    }

    /// The top of some deleted subtree.
    pub(crate) fn next_condemned(&self) -> Option<InodeId> {
        self.condemned.last().copied()
    }

    /// Frees a condemned inode that has no children.
    pub(super) fn free(&mut self, id: InodeId) {
        assert!(self.condemned.remove(&id) && self.child_count(id) == 0, "only what is out of sight is freed");
        self.directories.remove(&id);
        self.inodes.remove(id);
    }

    /// Adds `change` to the totals of `directory` and of all above it.
    pub(super) fn adjust(&mut self, directory: InodeId, change: Totals) {
        let mut next = Some(directory);
        while let Some(id) = next {
            let totals = &mut self.directories.get_mut(&id).expect("a parent is a directory").totals;
            *totals = *totals + change;
            next = self.parent(id);
        }
    }

    fn link(&mut self, id: InodeId, parent: InodeId, name: &str, weight: Totals) {
        self.directories.get_mut(&parent).expect("a parent is a directory").children.insert(name, id, &self.inodes);
        self.adjust(parent, weight);
    }

    fn unlink(&mut self, id: InodeId, weight: Totals) {
        let parent = self.parent(id).expect("a root is never unlinked");
        self.directories.get_mut(&parent).expect("a parent is a directory").children.remove(self.inodes.name(id), id);
        self.adjust(parent, Totals::default() - weight);
    }

    /// Derives everything from restored inodes. `weigh` gives the weight of a file.
    pub(super) fn reindex(&mut self, weigh: impl Fn(&Self, InodeId, Inode) -> Totals + Sync) {
        self.profiles.reindex();
        let mut parts = cores::fold(self.inodes.page_numbers().into_iter(), |entries: &mut Entries, number| {
            let (rows, all) = self.inodes.choose(number, Slots::ALL).expect("the page was just listed");
            all.for_each(|id, rank| {
                let (id, inode) = (InodeId::new(id), rows.inodes.get(rank));
                if inode.is_directory() {
                    entries.entry(id).or_default();
                }
                if inode.parent != id {
                    let (ids, files) = entries.entry(inode.parent).or_default();
                    ids.push(id);
                    if !inode.is_directory() {
                        *files = *files + weigh(self, id, inode);
                    }
                }
            });
        });
        let mut entries = parts.pop().expect("one thread at least has worked");
        for (parent, (more_ids, more_files)) in parts.into_iter().flatten() {
            let (ids, files) = entries.entry(parent).or_default();
            ids.extend(more_ids);
            *files = *files + more_files;
        }
        self.condemned = entries.remove(&InodeId::GRAVE).into_iter().flat_map(|(ids, _)| ids).collect();

        let sorted = cores::fold(entries.into_iter(), |sorted: &mut Vec<_>, (id, (ids, files))| {
            sorted.push((id, Children::from_unsorted(&ids, &self.inodes), files));
        });
        let mut weights = Vec::new();
        for (id, children, files) in sorted.into_iter().flatten() {
            self.directories.insert(id, Directory { children, totals: Totals::default() });
            weights.push((id, files + Totals::EMPTY_DIRECTORY));
        }
        weights.into_iter().for_each(|(id, weight)| self.adjust(id, weight));
    }
}
