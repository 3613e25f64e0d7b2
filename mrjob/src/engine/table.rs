//! The combiner's hash table: one total for each distinct key.
//!
//! A key of up to 15 bytes lives in its slot, so a lookup touches one cache line. Records wait in a short queue while
//! that line is fetched, which overlaps the misses that would otherwise be most of a word count's time.
//!
//! The table is never more than half full, and probes linearly. Its hash is seeded at random.

use std::hash::BuildHasher;

use anyhow::Result;
use foldhash::fast::RandomState;

use super::key::{Head, prefetch};

/// About as many misses as a core can have under way, several times over.
const QUEUE_RECORDS: usize = 64;
const SLOTS_MIN: usize = 4 * QUEUE_RECORDS;
/// Keeps a few huge keys from waiting in the queue.
const QUEUED_KEY_BYTES_MAX: usize = 64 << 10;

/// A key as a slot holds it. Its last byte tells which form it has.
///
/// | Last byte | Key | First word | Rest of the second word |
/// |---|---|---|---|
/// | 0 | none | | |
/// | 1 to 16 | short: its [`Head`], plus 1 | | |
/// | 255 | long | its hash | where it is among the long keys |
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Tag(u64, u64);

impl Tag {
    const LONG: u8 = 0xff;

    #[inline(always)]
    fn short(head: Head) -> Self {
        Self((head.0 >> 64) as u64, head.0 as u64 + 1)
    }

    fn long(hash: u64, offset: usize) -> Self {
        Self(hash, (offset as u64) << 8 | u64::from(Self::LONG))
    }

    #[inline(always)]
    fn is_empty(self) -> bool {
        self.1 == 0
    }

    #[inline(always)]
    fn is_long(self) -> bool {
        self.1 as u8 == Self::LONG
    }
}

/// Long keys end to end, each after its length.
#[derive(Default)]
struct LongKeys(Vec<u8>);

impl LongKeys {
    fn push(&mut self, hash: u64, key: &[u8]) -> Tag {
        let tag = Tag::long(hash, self.0.len());
        self.0.extend_from_slice(&key.len().to_ne_bytes());
        self.0.extend_from_slice(key);
        tag
    }

    fn get(&self, tag: Tag) -> &[u8] {
        let (length, rest) = self.0[(tag.1 >> 8) as usize..].split_first_chunk().expect("a key follows its length");
        &rest[..usize::from_ne_bytes(*length)]
    }

    fn prefetch(&self, tag: Tag) {
        prefetch(self.0.as_ptr().wrapping_add((tag.1 >> 8) as usize));
    }
}

#[derive(Default)]
struct Slot<T> {
    tag: Tag,
    total: T,
}

pub(crate) struct Table<T> {
    /// A power of two of them.
    slots: Vec<Slot<T>>,
    /// Turns a hash into a slot's index. Using the top bits lets growth fill the new table from front to back.
    shift: u32,
    key_count: usize,
    long_keys: LongKeys,
    /// Records with their hashes.
    queue: [(Slot<T>, u64); QUEUE_RECORDS],
    queued: usize,
    queued_long_keys: LongKeys,
    hasher: RandomState,
    seeds: [u64; 2],
}

impl<T: Default> Slot<T> {
    fn empty(count: usize) -> Vec<Self> {
        std::iter::repeat_with(Self::default).take(count).collect()
    }

    #[inline(always)]
    fn give(self, long_keys: &LongKeys, take: &mut impl FnMut(&[u8], usize, &T) -> Result<()>) -> Result<()> {
        let head = (u128::from(self.tag.0) << 64 | u128::from(self.tag.1 - 1)).to_be_bytes();
        let (onward, key_bytes) = match self.tag.is_long() {
            true => (long_keys.get(self.tag), long_keys.get(self.tag).len()),
            false => (&head[..], usize::from(head[15])),
        };
        take(onward, key_bytes, &self.total)
    }
}

impl<T: Default> Table<T> {
    pub(crate) fn new() -> Self {
        let hasher = RandomState::default();
        Self {
            slots: Slot::empty(SLOTS_MIN),
            shift: u64::BITS - SLOTS_MIN.ilog2(),
            key_count: 0,
            long_keys: LongKeys::default(),
            queue: std::array::from_fn(|_| Default::default()),
            queued: 0,
            queued_long_keys: LongKeys::default(),
            seeds: [hasher.hash_one(0), hasher.hash_one(1)],
            hasher,
        }
    }

    /// Queues a record. If this returns true, call [`Self::settle`] and [`Self::make_room`] before the next.
    #[inline(always)]
    pub(crate) fn enqueue(&mut self, head: Head, key: &[u8], total: T) -> bool {
        let (tag, is_heavy) = if head.is_partial() { self.queue_long_key(key) } else { (Tag::short(head), false) };
        let hash = self.hash(tag);
        let slot = self.slots.as_ptr().wrapping_add((hash >> self.shift) as usize);
        prefetch(slot);
        prefetch(slot.wrapping_add(1).wrapping_byte_add(size_of::<Tag>() - 1));
        self.queue[self.queued % QUEUE_RECORDS] = (Slot { tag, total }, hash);
        self.queued += 1;
        self.queued == QUEUE_RECORDS || is_heavy
    }

    #[inline(never)]
    fn queue_long_key(&mut self, key: &[u8]) -> (Tag, bool) {
        let tag = self.queued_long_keys.push(self.hasher.hash_one(key), key);
        (tag, self.queued_long_keys.0.len() > QUEUED_KEY_BYTES_MAX)
    }

    #[inline(always)]
    fn hash(&self, tag: Tag) -> u64 {
        let rest = if tag.is_long() { 0 } else { tag.1 };
        let product = u128::from(tag.0 ^ self.seeds[0]) * u128::from(rest ^ self.seeds[1]);
        // The golden ratio carries every bit of the folded product into the top ones.
        (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    /// Folds the queued records into the table.
    #[inline]
    pub(crate) fn settle(&mut self, add: impl Fn(&mut T, T)) {
        let queue = &mut self.queue[..std::mem::take(&mut self.queued)];
        let (slots, mask) = (&mut self.slots[..], (1 << (u64::BITS - self.shift)) - 1);
        if !self.queued_long_keys.0.is_empty() {
            let likely_tags = queue.iter().map(|&(_, hash)| slots[(hash >> self.shift) as usize].tag);
            likely_tags.filter(|tag| tag.is_long()).for_each(|tag| self.long_keys.prefetch(tag));
        }
        for &mut (Slot { tag, ref mut total }, hash) in queue {
            let total = std::mem::take(total);
            let long_key = tag.is_long().then(|| self.queued_long_keys.get(tag));
            let mut index = (hash >> self.shift) as usize;
            loop {
                let slot = &mut slots[index];
                let is_match = match long_key {
                    None => slot.tag == tag,
                    Some(key) => slot.tag.0 == tag.0 && slot.tag.is_long() && self.long_keys.get(slot.tag) == key,
                };
                if is_match {
                    add(&mut slot.total, total);
                    break;
                }
                if slot.tag.is_empty() {
                    *slot = Slot { tag: long_key.map_or(tag, |key| self.long_keys.push(tag.0, key)), total };
                    self.key_count += 1;
                    break;
                }
                index = (index + 1) & mask;
            }
        }
        self.queued_long_keys.0.clear();
    }

    /// Instead of settling: gives the queued records to `take` as they are, in the form that [`Self::drain`] has.
    pub(crate) fn pass_queue_on(&mut self, mut take: impl FnMut(&[u8], usize, &T) -> Result<()>) -> Result<()> {
        for (slot, _) in &mut self.queue[..std::mem::take(&mut self.queued)] {
            std::mem::take(slot).give(&self.queued_long_keys, &mut take)?;
        }
        self.queued_long_keys.0.clear();
        Ok(())
    }

    pub(crate) fn key_count(&self) -> usize {
        self.key_count
    }

    fn must_grow(&self) -> bool {
        2 * (self.key_count + QUEUE_RECORDS) > self.slots.len()
    }

    /// The memory that the table takes once it has made room, and that its keys would take at `bytes_per_key` more.
    pub(crate) fn bytes_needed(&self, bytes_per_key: usize) -> usize {
        let slot_bytes = size_of_val(&self.slots[..]) << usize::from(self.must_grow());
        slot_bytes + 2 * self.long_keys.0.len() + self.key_count * bytes_per_key
    }

    /// Makes sure that a full queue of new keys would fit.
    pub(crate) fn make_room(&mut self) {
        if !self.must_grow() {
            return;
        }
        let mut slots = Slot::empty(2 * self.slots.len());
        self.shift -= 1;
        for slot in std::mem::take(&mut self.slots).into_iter().filter(|slot| !slot.tag.is_empty()) {
            let mut index = (self.hash(slot.tag) >> self.shift) as usize;
            while !slots[index].tag.is_empty() {
                index = (index + 1) & (slots.len() - 1);
            }
            slots[index] = slot;
        }
        self.slots = slots;
    }

    /// Empties a settled table, giving `take` bytes that begin with each key, the key's length, and its total.
    pub(crate) fn drain(&mut self, mut take: impl FnMut(&[u8], usize, &T) -> Result<()>) -> Result<()> {
        for slots in self.slots.chunks_mut(QUEUE_RECORDS) {
            slots.iter().filter(|slot| slot.tag.is_long()).for_each(|slot| self.long_keys.prefetch(slot.tag));
            // Which slots are taken is a coin toss, so they are found without a branch.
            let mut taken = slots.iter().rev().fold(0_u64, |bits, slot| bits << 1 | u64::from(!slot.tag.is_empty()));
            while taken != 0 {
                std::mem::take(&mut slots[taken.trailing_zeros() as usize]).give(&self.long_keys, &mut take)?;
                taken &= taken - 1;
            }
        }
        self.key_count = 0;
        self.long_keys.0.clear();
        Ok(())
    }
}
