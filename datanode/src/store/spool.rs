//! Where a replica that is still in memory puts the bytes that it acknowledges, so that they outlive the process.
//!
//! Each such replica has a slot in one file, and adds entries to it. The file is never synced, and slots are reused at
//! once, so all this costs is a copy into the page cache. Nothing is erased: a start passes over what a block has in a
//! better form, and what it revives of a deleted block is deleted again.
//!
//! An entry is a CRC32C, the block's id and stamp, a meta header, an offset and a length, and then data. The CRC also
//! covers the file's random salt, so data that an earlier replica left in the slot cannot pass for an entry.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::PathBuf,
    sync::Arc,
};

use bytes::{Buf, BufMut};
use howdah_wire::{
    checksum::{Checksum, META_HEADER_BYTES, crc32c},
    transfer::short_circuit::PACKED_BYTES_MAX,
};
use parking_lot::Mutex;

use super::{Block, remove_if_present};
use crate::envelope::{Format, about, is_too_new};

const FORMAT: Format = Format { name: "flushed", version: 1 };
/// The envelope's line and the salt have a page to themselves.
const SLOTS_START_BYTES: u64 = 4_096;
/// Holds the largest replica in memory, flushed in thousands of pieces. Only what is written takes space.
const SLOT_BYTES: u64 = 2 * PACKED_BYTES_MAX;
const SALT_BYTES: usize = 8;
const CRC_BYTES: usize = 4;
const FIELDS_BYTES: usize = 8 + 8 + META_HEADER_BYTES + 4 + 4;

/// What a slot holds.
#[derive(Debug, PartialEq)]
pub(super) struct Flushed {
    pub(super) block: Block,
    pub(super) checksum: Checksum,
    pub(super) data: Vec<u8>,
}

pub(super) struct Spool {
    path: PathBuf,
    /// Created when it is first needed.
    file: Mutex<Option<Arc<SpoolFile>>>,
}

struct SpoolFile {
    file: File,
    salt: [u8; SALT_BYTES],
    /// The numbers of the free slots, and how many slots there are.
    slots: Mutex<(Vec<u64>, u64)>,
}

pub(super) struct Slot {
    spool: Arc<SpoolFile>,
    number: u64,
    filled_bytes: u64,
    /// How much of the replica is here.
    data_bytes: usize,
}

impl Spool {
    /// The spool, and what the last run left in it. That stays on the disk until the spool is used or shrunk.
    pub(super) fn load(path: PathBuf) -> io::Result<(Self, Vec<Flushed>)> {
        let mut header = vec![0; FORMAT.wrap(&[0; SALT_BYTES]).len()];
        let found = File::open(&path).and_then(|file| {
            file.read_exact_at(&mut header, 0)?;
            let salt = FORMAT.open(&header)?;
            let mut slot = Vec::new();
            let starts = (SLOTS_START_BYTES..file.metadata()?.len()).step_by(SLOT_BYTES as usize);
            let read = |start_bytes| {
                slot.resize(SLOT_BYTES as usize, 0);
                let length_bytes = file.read_at(&mut slot, start_bytes).ok()?;
                decode(&slot[..length_bytes], salt)
            };
            Ok(starts.filter_map(read).collect())
        });
        let flushed = match found {
            Err(error) if is_too_new(&error) => return Err(about(&path)(error)),
            // After a power cut anything may be left, and nothing was promised.
            found => found.unwrap_or_default(),
        };
        Ok((Self { path, file: Mutex::new(None) }, flushed))
    }

    pub(super) fn slot(&self) -> io::Result<Slot> {
        let mut file = self.file.lock();
        let spool = match &*file {
            Some(spool) => Arc::clone(spool),
            None => {
                let salt = uuid::Uuid::new_v4().as_u64_pair().1.to_le_bytes();
                fs::write(&self.path, FORMAT.wrap(&salt))?;
                let opened = File::options().write(true).open(&self.path)?;
                Arc::clone(file.insert(Arc::new(SpoolFile { file: opened, salt, slots: Mutex::default() })))
            }
        };
        let (free, count) = &mut *spool.slots.lock();
        let number = free.pop().unwrap_or_else(|| std::mem::replace(count, *count + 1));
        Ok(Slot { spool: Arc::clone(&spool), number, filled_bytes: 0, data_bytes: 0 })
    }

    /// Removes the file if no slot is in use, so that its pages never reach the disk.
    pub(super) fn shrink(&self) {
        let mut file = self.file.lock();
        if file.as_ref().is_none_or(|spool| Arc::strong_count(spool) == 1) && remove_if_present(&self.path).is_ok() {
            *file = None;
        }
    }
}

impl Slot {
    /// Adds what is new of a replica's data, and says whether it had room for that.
    pub(super) fn catch_up(&mut self, block: Block, checksum: Checksum, data: &[u8]) -> io::Result<bool> {
        let new = &data[self.data_bytes..];
        let mut entry = Vec::with_capacity(SALT_BYTES + FIELDS_BYTES + new.len());
        entry.put_slice(&self.spool.salt);
        entry.put_u64_le(block.id);
        entry.put_u64_le(block.stamp);
        entry.put_slice(&checksum.meta_header());
        entry.put_u32_le(self.data_bytes as u32);
        entry.put_u32_le(new.len() as u32);
        entry.put_slice(new);
        let crc = crc32c(&entry);
        let entry = &mut entry[SALT_BYTES - CRC_BYTES..];
        entry[..CRC_BYTES].copy_from_slice(&crc.to_le_bytes());
        if self.filled_bytes + entry.len() as u64 > SLOT_BYTES {
            return Ok(false);
        }
        self.spool.file.write_all_at(entry, SLOTS_START_BYTES + self.number * SLOT_BYTES + self.filled_bytes)?;
        (self.filled_bytes, self.data_bytes) = (self.filled_bytes + entry.len() as u64, data.len());
        Ok(true)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.spool.slots.lock().0.push(self.number);
    }
}

/// What the entries at the front of a slot add up to.
fn decode(mut slot: &[u8], salt: &[u8]) -> Option<Flushed> {
    let mut flushed = None::<Flushed>;
    while let Some((offset_bytes, next)) = take_entry(&mut slot, salt) {
        match &mut flushed {
            None if offset_bytes == 0 => flushed = Some(next),
            Some(it) if it.block.id == next.block.id && it.data.len() == offset_bytes => {
                it.block = next.block;
                it.data.extend(next.data);
            }
            _ => break,
        }
    }
    flushed
}

fn take_entry(slot: &mut &[u8], salt: &[u8]) -> Option<(usize, Flushed)> {
    let (crc, fields) = (slot.try_get_u32_le().ok()?, slot.split_off(..FIELDS_BYTES)?);
    let mut rest = fields;
    let block = Block { id: rest.get_u64_le(), stamp: rest.get_u64_le() };
    let checksum = Checksum::from_meta_header(std::array::from_fn(|_| rest.get_u8())).ok()?;
    let offset_bytes = rest.get_u32_le() as usize;
    let data = slot.split_off(..rest.get_u32_le() as usize)?;
    (crc32c(&[salt, fields, data].concat()) == crc)
        .then(|| (offset_bytes, Flushed { block, checksum, data: data.to_vec() }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reused_slot_holds_only_its_last_replica_and_a_torn_entry_costs_only_itself() {
        let directory = tempfile::tempdir().unwrap();
        let (path, checksum) = (directory.path().join("flushed"), Checksum::default());
        let (spool, _) = Spool::load(path.clone()).unwrap();
        let flush = |id, pieces: &[(u64, &[u8])]| {
            let mut slot = spool.slot().unwrap();
            pieces
                .iter()
                .for_each(|&(stamp, data)| assert!(slot.catch_up(Block { id, stamp }, checksum, data).unwrap()));
            Spool::load(path.clone()).unwrap().1
        };
        let only = |id, stamp, data: &[u8]| [Flushed { block: Block { id, stamp }, checksum, data: data.to_vec() }];
        assert_eq!(flush(1, &[(1, b"ab"), (1, b"abcd")]), only(1, 1, b"abcd"));
        assert_eq!(flush(2, &[(1, b"xy")]), only(2, 1, b"xy"));
        assert_eq!(flush(3, &[(1, b"ab"), (2, b"abcde")]), only(3, 2, b"abcde"));
        let whole = fs::read(&path).unwrap();
        fs::write(&path, &whole[..whole.len() - 1]).unwrap();
        assert_eq!(Spool::load(path.clone()).unwrap().1, only(3, 1, b"ab"));
        spool.shrink();
        assert!(!path.exists());
    }
}
