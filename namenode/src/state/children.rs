//! A directory's entries in listing order, at eight bytes each, and as quick at millions as at ten.
//!
//! Entries sit in sorted leaves. Names stay with their inodes: an entry holds the inode's id and 16 bits of its name's
//! hash, so a lookup picks a leaf, scans it for those bits, and usually reads one name. No leaf is empty.

use std::{cmp::Ordering, hash::BuildHasher};

use crate::ids::InodeId;

/// Large enough to make a leaf's own bytes negligible, and small enough to scan in a few cache lines.
const LEAF_ENTRIES_MAX: usize = 128;

/// Hadoop lists names in the order of their bytes taken as signed, so that `é` comes before `a`.
#[inline]
pub(crate) fn listing_order(mut left: &[u8], mut right: &[u8]) -> Ordering {
    const SIGNS: u64 = u64::from_ne_bytes([0x80; 8]);
    while let (Some((ours, our_rest)), Some((theirs, their_rest))) =
        (left.split_first_chunk(), right.split_first_chunk())
    {
        if ours != theirs {
            return (u64::from_be_bytes(*ours) ^ SIGNS).cmp(&(u64::from_be_bytes(*theirs) ^ SIGNS));
        }
        (left, right) = (our_rest, their_rest);
    }
    left.iter().map(|byte| byte.cast_signed()).cmp(right.iter().map(|byte| byte.cast_signed()))
}

/// The start of a name as a number, which is never above that of a name that is listed later.
fn head(name: &[u8]) -> u64 {
    name.iter().zip((0..8).rev()).map(|(&byte, place)| u64::from(byte ^ 0x80) << (8 * place)).sum()
}

/// Finds the name of an inode.
pub(crate) trait Names {
    fn name(&self, id: InodeId) -> &str;
}

#[derive(Clone, Copy)]
struct Entry {
    id: InodeId,
    hash: u16,
}

fn hash(name: &str) -> u16 {
    foldhash::fast::FixedState::default().hash_one(name) as u16
}

struct Leaf {
    /// No name in this leaf is below it, and every name in the leaves before is. The first leaf's is not consulted.
    floor: Box<str>,
    entries: Vec<Entry>,
}

#[derive(Default)]
pub(crate) struct Children {
    leaves: Vec<Leaf>,
    len: usize,
}

impl Children {
    /// Builds from entries with distinct names, in any order.
    pub(crate) fn from_unsorted(ids: &[InodeId], names: &impl Names) -> Self {
        let named = Vec::from_iter(ids.iter().map(|&id| names.name(id)));
        let shared = named.iter().fold(named.first().map_or(&[][..], |first| first.as_bytes()), |shared, name| {
            &shared[..shared.iter().zip(name.bytes()).take_while(|&(&ours, theirs)| ours == theirs).count()]
        });
        // Sorting numbers is several times as quick, and leaves few ties.
        let mut order = Vec::from_iter(named.iter().map(|name| head(&name.as_bytes()[shared.len()..])).zip(0..));
        order.sort_unstable_by_key(|&(head, _)| head);
        let name_at = |&(_, index): &(u64, usize)| named[index].as_bytes();
        for ties in order.chunk_by_mut(|left, right| left.0 == right.0) {
            ties.sort_unstable_by(|left, right| listing_order(name_at(left), name_at(right)));
        }
        let leaf = |run: &[(u64, usize)]| Leaf {
            floor: named[run[0].1].into(),
            entries: run.iter().map(|&(_, index)| Entry { id: ids[index], hash: hash(named[index]) }).collect(),
        };
        Self { leaves: order.chunks(LEAF_ENTRIES_MAX).map(leaf).collect(), len: ids.len() }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn get(&self, name: &str, names: &impl Names) -> Option<InodeId> {
        let hash = hash(name);
        let entries = &self.leaves.get(self.leaf_for(name.as_bytes()))?.entries;
        entries.iter().find(|entry| entry.hash == hash && names.name(entry.id) == name).map(|entry| entry.id)
    }

    /// Adds an entry under a name that is free.
    pub(crate) fn insert(&mut self, name: &str, id: InodeId, names: &impl Names) {
        if self.leaves.is_empty() {
            self.leaves = vec![Leaf { floor: "".into(), entries: Vec::new() }];
        }
        let index = self.leaf_for(name.as_bytes());
        let is_last_leaf = index + 1 == self.leaves.len();
        let entries = &mut self.leaves[index].entries;
        let position = count_up_to(entries, name.as_bytes(), names);
        if entries.len() == entries.capacity() {
            // Doubling would waste a quarter of all entries' memory on average.
            entries.reserve_exact(entries.len().clamp(2, 16));
        }
        entries.insert(position, Entry { id, hash: hash(name) });
        self.len += 1;

        if entries.len() > LEAF_ENTRIES_MAX {
            // Names that arrive in order leave full leaves behind them.
            let kept = if is_last_leaf && position == LEAF_ENTRIES_MAX { position } else { LEAF_ENTRIES_MAX / 2 };
            let upper = entries.split_off(kept);
            entries.shrink_to_fit();
            let floor = if upper[0].id == id { name } else { names.name(upper[0].id) };
            self.leaves.insert(index + 1, Leaf { floor: floor.into(), entries: upper });
        }
    }

    pub(crate) fn remove(&mut self, name: &str, id: InodeId) {
        let index = self.leaf_for(name.as_bytes());
        let entries = &mut self.leaves[index].entries;
        entries.remove(entries.iter().position(|entry| entry.id == id).expect("an inode is listed in its parent"));
        self.len -= 1;
        if entries.is_empty() {
            self.leaves.remove(index);
        } else if entries.capacity() - entries.len() > 24 {
            entries.shrink_to_fit();
        }
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = InodeId> {
        self.leaves.iter().flat_map(|leaf| &leaf.entries).map(|entry| entry.id)
    }

    /// The entries whose names come after `name`, and how many they are.
    pub(crate) fn after<N: Names>(
        &self,
        name: &[u8],
        names: &N,
    ) -> (impl Iterator<Item = InodeId> + use<'_, N>, usize) {
        let leaves = &self.leaves[self.leaf_for(name)..];
        let skipped = leaves.first().map_or(0, |leaf| count_up_to(&leaf.entries, name, names));
        let count = leaves.iter().map(|leaf| leaf.entries.len()).sum::<usize>() - skipped;
        (leaves.iter().flat_map(|leaf| &leaf.entries).skip(skipped).map(|entry| entry.id), count)
    }

    fn leaf_for(&self, name: &[u8]) -> usize {
        let later = self.leaves.get(1..).unwrap_or_default();
        later.partition_point(|leaf| listing_order(leaf.floor.as_bytes(), name).is_le())
    }
}

/// How many of `entries` have `name` or one before it.
fn count_up_to(entries: &[Entry], name: &[u8], names: &impl Names) -> usize {
    entries.partition_point(|entry| listing_order(names.name(entry.id).as_bytes(), name).is_le())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    impl Names for Vec<String> {
        fn name(&self, id: InodeId) -> &str {
            &self[id.get() as usize]
        }
    }

    #[test]
    fn behaves_as_a_map_in_signed_byte_order() {
        let mut random = fastrand::Rng::with_seed(2);
        let names: Vec<String> = (0..2_000)
            .map(|number| format!("{}{}{number}", "-".repeat(number % 10), ["a", "é", "Z"][number % 3]))
            .collect();
        let key = |name: &str| name.bytes().map(u8::cast_signed).collect::<Vec<_>>();
        let (mut children, mut model) = (Children::default(), BTreeMap::new());
        for step in 0..30_000 {
            let id = InodeId::new(random.u64(..2_000));
            let name = names.name(id);
            assert_eq!(children.get(name, &names), model.get(&key(name)).copied());
            if model.remove(&key(name)).is_some() {
                children.remove(name, id);
            }
            if step % 10_000 < 3_000 {
                children.insert(name, id, &names);
                model.insert(key(name), id);
            }
            if step % 500 == 0 {
                let expected: Vec<_> =
                    model.iter().filter(|(other, _)| **other > key(name)).map(|(_, &id)| id).collect();
                let rebuilt = Children::from_unsorted(&children.iter().rev().collect::<Vec<_>>(), &names);
                for (after, count) in [&children, &rebuilt].map(|index| index.after(name.as_bytes(), &names)) {
                    assert_eq!((after.collect::<Vec<_>>(), count), (expected.clone(), expected.len()));
                }
                assert_eq!(children.len(), model.len());
            }
        }
    }
}
