//! A map for ids that count up, in which a row costs its own bytes and nothing more.
//!
//! Each run of 256 ids shares a page: a bitmap of the ids in use, and their rows side by side in id order. The id is
//! the row's address, so no key, hash slot or free list is stored. No page is empty.
//!
//! Pages are copy-on-write. A checkpoint holds them while the table moves on, and a page that has changed since is a
//! different allocation, which is how the next checkpoint knows what to write.

use std::{
    collections::{VecDeque, hash_map::Entry},
    hint::black_box,
    marker::PhantomData,
    sync::Arc,
};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

pub(crate) const PAGE_ROWS: u64 = 256;

/// The rows of one page.
pub(crate) trait Rows: Clone + Default {
    type Row;
    fn insert(&mut self, rank: usize, row: Self::Row);
    fn remove(&mut self, rank: usize) -> Self::Row;
    fn shrink_to_fit(&mut self);
    /// Reads the memory in which the row is, or would be.
    fn touch(&self, _rank: usize) {}
}

impl<T: Clone> Rows for Vec<T> {
    type Row = T;

    fn insert(&mut self, rank: usize, row: T) {
        if self.len() == self.capacity() {
            // Rows may come in any order, and then nothing tells when to give back what doubling has wasted.
            self.reserve_exact(self.len().clamp(4, 32).min(PAGE_ROWS as usize - self.len()));
        }
        self.insert(rank, row);
    }

    fn remove(&mut self, rank: usize) -> T {
        self.remove(rank)
    }

    fn shrink_to_fit(&mut self) {
        self.shrink_to_fit();
    }

    fn touch(&self, rank: usize) {
        black_box(self.get(rank).cloned());
    }
}

/// For rows that mostly leave in the order in which they came. It is stored as a `Vec` is.
impl<T: Clone> Rows for VecDeque<T> {
    type Row = T;

    fn insert(&mut self, rank: usize, row: T) {
        self.insert(rank, row);
    }

    fn remove(&mut self, rank: usize) -> T {
        self.remove(rank).expect("the rank is that of a row")
    }

    fn shrink_to_fit(&mut self) {
        // It would copy what is about to leave.
        if self.capacity() > 4 * self.len() || self.len() == PAGE_ROWS as usize {
            self.shrink_to_fit();
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Page<R> {
    used: [u64; 4],
    rows: R,
}

impl<R> Page<R> {
    fn has(&self, slot: u8) -> bool {
        self.used[usize::from(slot / 64)] >> (slot % 64) & 1 == 1
    }

    fn flip(&mut self, slot: u8) {
        self.used[usize::from(slot / 64)] ^= 1 << (slot % 64);
    }

    /// How many rows come before `slot`.
    #[inline]
    fn rank(&self, slot: u8) -> usize {
        if self.used == [u64::MAX; 4] {
            return slot.into();
        }
        let word = usize::from(slot / 64);
        let before: u32 = self.used[..word].iter().map(|bits| bits.count_ones()).sum();
        (before + (self.used[word] & ((1 << (slot % 64)) - 1)).count_ones()) as usize
    }

    fn len(&self) -> usize {
        self.used.iter().map(|bits| bits.count_ones() as usize).sum()
    }
}

/// Some of the keys of one page.
#[derive(Clone, Copy, Default)]
pub(crate) struct Slots([u64; 4]);

impl Slots {
    pub(crate) const ALL: Self = Self([u64::MAX; 4]);

    /// Adds `key` to a set of keys that is kept by page number.
    #[inline]
    pub(crate) fn note(pages: &mut HashMap<u64, Self>, key: impl Into<u64>) {
        let (number, slot) = address(key);
        let add = |slots: &mut Self| slots.0[usize::from(slot / 64)] |= 1 << (slot % 64);
        // Several times as quick as `entry` for a page that is there.
        match pages.get_mut(&number) {
            Some(slots) => add(slots),
            None => add(pages.entry(number).or_default()),
        }
    }

    pub(crate) fn count(self) -> usize {
        self.0.iter().map(|bits| bits.count_ones() as usize).sum()
    }
}

/// Some of the rows of one page.
pub(crate) struct Chosen {
    first_key: u64,
    used: [u64; 4],
    slots: Slots,
}

impl Chosen {
    /// Gives `visit` the key and rank of each, in order. An iterator would take twice as long over a million.
    #[inline]
    pub(crate) fn for_each(self, mut visit: impl FnMut(u64, usize)) {
        let mut first_rank = 0;
        for (first_key, (used, slots)) in (self.first_key..).step_by(64).zip(self.used.into_iter().zip(self.slots.0)) {
            let mut left = used & slots;
            while left != 0 {
                let bit = left.trailing_zeros();
                let rank = if used == u64::MAX { bit } else { (used & !(u64::MAX << bit)).count_ones() };
                visit(first_key + u64::from(bit), first_rank + rank as usize);
                left &= left - 1;
            }
            first_rank += used.count_ones() as usize;
        }
    }
}

pub(crate) struct Table<K, R> {
    pages: HashMap<u64, Arc<Page<R>>>,
    len: usize,
    key: PhantomData<K>,
}

/// A table of plain rows.
pub(crate) type RowTable<K, T> = Table<K, Vec<T>>;

impl<K, R> Default for Table<K, R> {
    fn default() -> Self {
        Self { pages: HashMap::default(), len: 0, key: PhantomData }
    }
}

#[inline]
fn address(key: impl Into<u64>) -> (u64, u8) {
    let key = key.into();
    (key / PAGE_ROWS, (key % PAGE_ROWS) as u8)
}

impl<K: Into<u64> + TryFrom<u64>, R: Rows> Table<K, R> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The rows around `key`, and its rank among them.
    #[inline]
    pub(crate) fn find(&self, key: K) -> Option<(&R, usize)> {
        let (number, slot) = address(key);
        let page = self.pages.get(&number).filter(|page| page.has(slot))?;
        Some((&page.rows, page.rank(slot)))
    }

    pub(crate) fn find_mut(&mut self, key: K) -> Option<(&mut R, usize)> {
        let (number, slot) = address(key);
        let page = Arc::make_mut(self.pages.get_mut(&number).filter(|page| page.has(slot))?);
        let rank = page.rank(slot);
        Some((&mut page.rows, rank))
    }

    /// Brings rows into the processor's cache. Each stage is a short loop of its own, whose misses overlap.
    pub(crate) fn prefetch(&self, keys: impl Iterator<Item = K>) {
        let pages = keys.map(address).filter_map(|(number, slot)| Some((&**self.pages.get(&number)?, slot)));
        let ranks = Vec::from_iter(pages).into_iter().map(|(page, slot)| (&page.rows, page.rank(slot)));
        Vec::from_iter(ranks).into_iter().for_each(|(rows, rank)| rows.touch(rank));
    }

    /// Adds a row under a key that has none.
    pub(crate) fn insert(&mut self, key: K, row: R::Row) {
        let (number, slot) = address(key);
        let page = Arc::make_mut(self.pages.entry(number).or_default());
        assert!(!page.has(slot), "an id was used twice");
        let rank = page.rank(slot);
        page.rows.insert(rank, row);
        page.flip(slot);
        if slot == u8::MAX {
            page.rows.shrink_to_fit();
        }
        self.len += 1;
    }

    pub(crate) fn remove(&mut self, key: K) -> Option<R::Row> {
        let (number, slot) = address(key);
        let Entry::Occupied(mut entry) = self.pages.entry(number) else { return None };
        if !entry.get().has(slot) {
            return None;
        }
        let page = Arc::make_mut(entry.get_mut());
        let rank = page.rank(slot);
        let row = page.rows.remove(rank);
        page.flip(slot);
        match page.len() {
            0 => drop(entry.remove()),
            left if left % 16 == 0 || left == 2 => page.rows.shrink_to_fit(),
            _ => {}
        }
        self.len -= 1;
        Some(row)
    }

    /// The numbers of all pages, in order. With [`Self::keys_of_page`], a long scan can let go of its lock on the way.
    pub(crate) fn page_numbers(&self) -> Vec<u64> {
        let mut numbers: Vec<u64> = self.pages.keys().copied().collect();
        numbers.sort_unstable();
        numbers
    }

    pub(crate) fn keys_of_page(&self, number: u64) -> impl Iterator<Item = K> + use<K, R> {
        let used = Page { used: self.pages.get(&number).map_or([0; 4], |page| page.used), rows: () };
        (0..=u8::MAX)
            .filter(move |&slot| used.has(slot))
            .filter_map(move |slot| K::try_from(number * PAGE_ROWS + u64::from(slot)).ok())
    }

    /// The rows of a page, and those of its `slots` that are in use.
    pub(crate) fn choose(&self, number: u64, slots: Slots) -> Option<(&R, Chosen)> {
        let page = self.pages.get(&number)?;
        Some((&page.rows, Chosen { first_key: number * PAGE_ROWS, used: page.used, slots }))
    }

    /// All keys, in order.
    pub(crate) fn keys(&self) -> impl Iterator<Item = K> {
        self.page_numbers().into_iter().flat_map(|number| self.keys_of_page(number))
    }

    pub(crate) fn pages(&self) -> impl Iterator<Item = (u64, &Arc<Page<R>>)> {
        self.pages.iter().map(|(&number, page)| (number, page))
    }

    /// Puts back a page that was stored.
    pub(crate) fn restore_page(&mut self, number: u64, page: Page<R>) {
        self.len += page.len();
        assert!(self.pages.insert(number, Arc::new(page)).is_none(), "a page was restored twice");
    }
}

impl<K: Into<u64> + TryFrom<u64> + Copy, T: Clone> RowTable<K, T> {
    pub(crate) fn get(&self, key: K) -> Option<&T> {
        self.find(key).map(|(rows, rank)| &rows[rank])
    }

    pub(crate) fn get_mut(&mut self, key: K) -> Option<&mut T> {
        self.find_mut(key).map(|(rows, rank)| &mut rows[rank])
    }

    /// All rows, in the order of their keys.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (K, &T)> {
        self.page_numbers().into_iter().flat_map(|number| self.keys_of_page(number).zip(&self.pages[&number].rows))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn behaves_as_a_sorted_map() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut table, mut model) = (RowTable::<u64, u32>::default(), BTreeMap::new());
        for step in 0..20_000 {
            let key = random.u64(..1_000);
            assert_eq!(table.get(key), model.get(&key));
            assert_eq!(table.remove(key), model.remove(&key));
            if random.u32(..20_000) > step {
                table.insert(key, step);
                model.insert(key, step);
            }
        }
        assert_eq!(table.len(), model.len());
        assert!(table.iter().eq(model.iter().map(|(&key, row)| (key, row))));
        model.into_keys().for_each(|key| assert!(table.remove(key).is_some()));
        assert_eq!(table.pages().count(), 0);
    }

    #[test]
    fn a_changed_page_is_another_allocation() {
        let mut table = RowTable::<u64, &str>::default();
        table.insert(1, "old");
        let page = |table: &RowTable<u64, &'static str>| Arc::clone(table.pages().next().unwrap().1);
        let held = page(&table);
        *table.get_mut(1).unwrap() = "new";
        assert_eq!(held.rows, ["old"]);

        let remembered = Arc::downgrade(&page(&table));
        assert!(table.get_mut(2).is_none() && table.remove(2).is_none());
        assert_eq!(remembered.as_ptr(), Arc::as_ptr(&page(&table)));
        *table.get_mut(1).unwrap() = "newer";
        assert_ne!(remembered.as_ptr(), Arc::as_ptr(&page(&table)));
    }
}
