//! Sorted and filtered pages of a directory, and the sizes of all files beneath one.
//!
//! No index is kept for these, so they cost nothing until somebody looks. Each is a series of short steps, between
//! which the state may change: as in a listing, what is moved meanwhile may be seen twice or not at all.

mod filter;
mod selection;
mod sweep;
#[cfg(test)]
mod tests;

use howdah_wire::{
    Exception,
    proto::howdah::{BrowseRequest, BrowsedEntry, BrowsedPage, DirectoryUsage, browse_request::Order},
};

use self::{filter::NameFilter, selection::Selection, sweep::Sweep};
use super::{Access, State, Visitor, inode::Inode};
use crate::ids::InodeId;

/// Describing this many takes about as long as one step.
const PAGE_ENTRIES_MAX: u32 = 200;

/// Work that lets go of the state now and then.
pub(crate) trait Steps {
    type Result;

    /// Works for some tens of microseconds. Gives the result after the last step.
    fn step(&mut self, state: &State, visitor: Visitor<'_>) -> Result<Option<Self::Result>, Exception>;
}

/// The making of one page of a directory that the visitor may list.
pub(crate) struct Browsing {
    directory: InodeId,
    order: Order,
    filter: NameFilter,
    sweep: Sweep,
    selection: Selection,
}

impl Browsing {
    pub(crate) fn new(directory: InodeId, request: BrowseRequest) -> Self {
        Self {
            directory,
            order: request.order(),
            filter: NameFilter::new(&request.filter),
            sweep: Sweep::of(directory),
            selection: Selection::new(BrowseRequest { limit: request.limit.min(PAGE_ENTRIES_MAX), ..request }),
        }
    }

    /// The page, if it is a run of the directory's own order and so needs no sweep.
    pub(crate) fn at_once(&self, state: &State, visitor: Visitor<'_>) -> Option<BrowsedPage> {
        let (past, limit) = self.selection.in_listing_order().filter(|_| self.filter.is_empty())?;
        let (ids, later_count) = state.tree.children_after(self.directory, past.as_bytes());
        let count = state.tree.child_count(self.directory);
        Some(BrowsedPage {
            entries: ids.take(limit).map(|id| describe(state, id, may_weigh(state, visitor, id))).collect(),
            matching_count: count as u64,
            passed_count: (count - later_count) as u64,
        })
    }
}

impl Steps for Browsing {
    type Result = BrowsedPage;

    fn step(&mut self, state: &State, visitor: Visitor<'_>) -> Result<Option<BrowsedPage>, Exception> {
        let Self { directory, order, filter, sweep, selection } = self;
        for (rows, chosen) in sweep.step(&state.tree) {
            filter.load(rows.names());
            chosen.for_each(|id, rank| {
                let (id, inode) = (InodeId::new(id), rows.inodes.get(rank));
                if inode.parent == *directory && filter.passes(rows.name_range(rank)) {
                    let key = match order {
                        Order::Name => 0,
                        Order::Size if inode.is_directory() && !may_weigh(state, visitor, id) => 0,
                        Order::Size => length_bytes(state, id, inode),
                        Order::Modified => inode.modified_ms,
                    };
                    selection.offer(key, rows.name_bytes(rank));
                }
            });
        }
        Ok(sweep.is_over().then(|| {
            let ids = selection.names().filter_map(|name| state.tree.child(*directory, name));
            let entries = ids.map(|id| describe(state, id, may_weigh(state, visitor, id))).collect();
            BrowsedPage { entries, matching_count: selection.offered_count, passed_count: selection.passed_count }
        }))
    }
}

/// A look at everything beneath a directory that the visitor may list. Like `du`, it fails at one that they may not.
pub(crate) struct Survey {
    top: InodeId,
    sweep: Sweep,
    largest: Selection,
    file_counts: [u64; u64::BITS as usize + 1],
}

impl Survey {
    pub(crate) fn new(top: InodeId, limit: u32) -> Self {
        let (order, limit) = (Order::Size.into(), limit.min(PAGE_ENTRIES_MAX));
        let largest = Selection::new(BrowseRequest { order, is_descending: true, limit, ..BrowseRequest::default() });
        Self { top, sweep: Sweep::of(top), largest, file_counts: [0; _] }
    }
}

impl Steps for Survey {
    type Result = DirectoryUsage;

    fn step(&mut self, state: &State, visitor: Visitor<'_>) -> Result<Option<DirectoryUsage>, Exception> {
        let Self { top, sweep, largest, file_counts } = self;
        let mut directories = Vec::new();
        for (rows, chosen) in sweep.step(&state.tree) {
            chosen.for_each(|id, rank| {
                let (id, inode) = (InodeId::new(id), rows.inodes.get(rank));
                let length_bytes = length_bytes(state, id, inode);
                if inode.is_directory() {
                    directories.push(id);
                } else {
                    file_counts[(u64::BITS - length_bytes.leading_zeros()) as usize] += 1;
                }
                if inode.parent == *top {
                    largest.offer(length_bytes, rows.name_bytes(rank));
                }
            });
        }
        for directory in directories {
            visitor.require(directory, Access::READ_EXECUTE)?;
            sweep.add(directory);
        }
        Ok(sweep.is_over().then(|| {
            let totals = state.tree.directory(*top).map(|directory| directory.totals).unwrap_or_default();
            let ids = largest.names().filter_map(|name| state.tree.child(*top, name));
            DirectoryUsage {
                length_bytes: totals.length_bytes.cast_unsigned(),
                space_bytes: totals.space_bytes.cast_unsigned(),
                file_count: totals.files.cast_unsigned(),
                directory_count: totals.directories.cast_unsigned().saturating_sub(1),
                largest: ids.map(|id| describe(state, id, true)).collect(),
                file_counts: file_counts.to_vec(),
            }
        }))
    }
}

/// Of a file, or of all beneath a directory.
#[inline]
fn length_bytes(state: &State, id: InodeId, inode: Inode) -> u64 {
    match inode.is_directory() {
        true => state.files.weight(&state.tree, id).length_bytes.cast_unsigned(),
        false => state.files.length_bytes(id, inode),
    }
}

/// Whether the visitor may know an entry's totals, as far as that can be told without a walk.
fn may_weigh(state: &State, visitor: Visitor<'_>, id: InodeId) -> bool {
    visitor.is_superuser()
        || (state.tree.directory(id))
            .is_none_or(|it| it.totals.directories == 1 && visitor.require(id, Access::READ_EXECUTE).is_ok())
}

fn describe(state: &State, id: InodeId, with_totals: bool) -> BrowsedEntry {
    let (inode, profile) = (state.tree.inode(id), state.tree.profile(id));
    let totals = with_totals.then(|| state.files.weight(&state.tree, id));
    BrowsedEntry {
        name: state.tree.name(id).to_owned(),
        is_directory: inode.is_directory(),
        length_bytes: totals.map(|totals| totals.length_bytes.cast_unsigned()),
        file_count: totals.map(|totals| totals.files.cast_unsigned()),
        entry_count: state.tree.child_count(id) as u64,
        replication: profile.replication.into(),
        mode: profile.mode.into(),
        owner: profile.owner.to_string(),
        group: profile.group.to_string(),
        modified_ms: inode.modified_ms,
        is_open: state.files.leases.get(id).is_some(),
    }
}
