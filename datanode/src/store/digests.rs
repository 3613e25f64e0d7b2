//! The SHA-256 of each replica of a volume, as the scrubber last found it. None of this is held in memory.
//!
//! The scrubber goes through the blocks in the order of their ids, and appends to `scrubbing`. So that file is sorted,
//! and its end is where a restart goes on. A finished pass is renamed to `scrubbed`, which answers for the blocks that
//! the next has not reached. Neither is synced: each record has a CRC, and one that is lost is only computed again.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use bytes::{Buf, BufMut};
use howdah_wire::{
    checksum::crc32c,
    proto::node::{Digest, Replica},
};
use parking_lot::Mutex;

use crate::envelope::{Format, about, is_too_new};

const FORMAT: Format = Format { name: "digests", version: 1 };
const CURRENT: &str = "scrubbing";
const PREVIOUS: &str = "scrubbed";
/// The envelope's line, and when the pass began.
const HEADER_BYTES: usize = 34;
/// The block's id, the stamp, the length, the SHA-256 and a CRC32C.
const RECORD_BYTES: usize = 60;

pub(super) type Sha256 = [u8; 32];

pub(crate) struct Digests {
    directory: PathBuf,
    passes: Mutex<Passes>,
}

struct Passes {
    current: Option<Pass>,
    previous: Option<Pass>,
}

struct Pass {
    file: File,
    began_ms: u64,
    count: u64,
    /// One above the last record's block id.
    end_id: u64,
}

fn encode(replica: Replica, sha256: &Sha256) -> Vec<u8> {
    let mut record = Vec::with_capacity(RECORD_BYTES);
    [replica.block_id, replica.generation_stamp, replica.length].into_iter().for_each(|it| record.put_u64_le(it));
    record.put_slice(sha256);
    record.put_u32_le(crc32c(&record));
    record
}

fn decode(record: &[u8; RECORD_BYTES]) -> Option<(Replica, Sha256)> {
    let mut fields = &record[..];
    let [block_id, generation_stamp, length] = std::array::from_fn(|_| fields.get_u64_le());
    let (replica, sha256) = (Replica { block_id, generation_stamp, length }, *fields.first_chunk()?);
    (encode(replica, &sha256) == record).then_some((replica, sha256))
}

fn offset_of(number: u64) -> u64 {
    HEADER_BYTES as u64 + number * RECORD_BYTES as u64
}

impl Pass {
    fn load(path: &Path) -> io::Result<Option<Self>> {
        let open = || {
            let (file, mut header) = (File::options().read(true).write(true).open(path)?, [0; HEADER_BYTES]);
            file.read_exact_at(&mut header, 0)?;
            let began_ms = FORMAT.open(&header)?.try_get_u64_le()?;
            let count = (file.metadata()?.len() - HEADER_BYTES as u64) / RECORD_BYTES as u64;
            let mut pass = Self { file, began_ms, count, end_id: 0 };
            let last = (0..count).rev().find_map(|number| Some((number + 1, pass.get(number)?.0.block_id)));
            (pass.count, pass.end_id) = last.map_or((0, 0), |(count, block_id)| (count, block_id.saturating_add(1)));
            Ok(pass)
        };
        match open() {
            Err(error) if is_too_new(&error) => Err(about(path)(error)),
            pass => Ok(pass.ok()),
        }
    }

    fn get(&self, number: u64) -> Option<(Replica, Sha256)> {
        let mut record = [0; RECORD_BYTES];
        self.file.read_exact_at(&mut record, offset_of(number)).ok()?;
        decode(&record)
    }

    /// The number of the first record from a block id on. Damaged records are stepped over.
    fn seek(&self, block_id: u64) -> u64 {
        let (mut low, mut high) = (if block_id < self.end_id { 0 } else { self.count }, self.count);
        while low < high {
            let middle = low.midpoint(high);
            match (middle..high).find_map(|number| Some((number, self.get(number)?.0))) {
                Some((number, replica)) if replica.block_id < block_id => low = number + 1,
                _ => high = middle,
            }
        }
        low
    }

    fn find(&self, block_id: u64) -> Option<(u64, Replica, Sha256)> {
        let (number, (replica, sha256)) =
            (self.seek(block_id)..self.count).find_map(|number| Some((number, self.get(number)?)))?;
        (replica.block_id == block_id).then_some((number, replica, sha256))
    }
}

impl Passes {
    /// The pass that answers for a block.
    fn covering(&self, block_id: u64) -> Option<&Pass> {
        self.current.as_ref().filter(|pass| block_id < pass.end_id).or(self.previous.as_ref())
    }
}

impl Digests {
    pub(super) fn load(directory: &Path) -> io::Result<Self> {
        let (current, previous) = (Pass::load(&directory.join(CURRENT))?, Pass::load(&directory.join(PREVIOUS))?);
        Ok(Self { directory: directory.to_owned(), passes: Mutex::new(Passes { current, previous }) })
    }

    /// When the current pass began, and the block id at which it goes on.
    pub(crate) fn progress(&self) -> Option<(u64, u64)> {
        self.passes.lock().current.as_ref().map(|pass| (pass.began_ms, pass.end_id))
    }

    /// Ends the current pass, if there is one, and begins the next.
    pub(super) fn begin_pass(&self, now_ms: u64) -> io::Result<()> {
        let (mut passes, path) = (self.passes.lock(), self.directory.join(CURRENT));
        if passes.current.is_some() {
            fs::rename(&path, self.directory.join(PREVIOUS))?;
            passes.previous = passes.current.take();
        }
        fs::write(&path, FORMAT.wrap(&now_ms.to_le_bytes()))?;
        passes.current = Pass::load(&path)?;
        Ok(())
    }

    /// What is on record for exactly this replica.
    pub(super) fn get(&self, replica: Replica) -> Option<Sha256> {
        let (_, recorded, sha256) = self.passes.lock().covering(replica.block_id)?.find(replica.block_id)?;
        (recorded == replica).then_some(sha256)
    }

    /// Adds to the current pass, unless that is past the block.
    pub(super) fn record(&self, replica: Replica, sha256: &Sha256) -> io::Result<()> {
        if let Some(pass) = self.passes.lock().current.as_mut().filter(|pass| pass.end_id <= replica.block_id) {
            pass.file.write_all_at(&encode(replica, sha256), offset_of(pass.count))?;
            (pass.count, pass.end_id) = (pass.count + 1, replica.block_id.saturating_add(1));
        }
        Ok(())
    }

    /// Voids a block's record, because a copy arrives that may rightly differ from what was here.
    pub(super) fn forget(&self, block_id: u64) -> io::Result<()> {
        let passes = self.passes.lock();
        let Some((pass, (number, ..))) = passes.covering(block_id).and_then(|it| Some((it, it.find(block_id)?))) else {
            return Ok(());
        };
        pass.file
            .write_all_at(&encode(Replica { block_id, ..Replica::default() }, &Sha256::default()), offset_of(number))
    }

    /// Up to `count` records from a block id on, whether or not their replicas still exist. None are left once this
    /// returns none.
    pub(super) fn page(&self, first_id: u64, count: usize) -> Vec<Digest> {
        let passes = self.passes.lock();
        let Some(pass) = passes.covering(first_id) else { return Vec::new() };
        let first = pass.seek(first_id);
        let mut bytes = vec![0; count.min((pass.count - first) as usize) * RECORD_BYTES];
        let records = pass.file.read_exact_at(&mut bytes, offset_of(first)).map_or(&[][..], |()| bytes.as_chunks().0);
        records.iter().filter_map(decode).map(|(replica, sha256)| digest(replica, &sha256)).collect()
    }
}

pub(super) fn digest(replica: Replica, sha256: &Sha256) -> Digest {
    Digest { replica: Some(replica), sha256: sha256.to_vec() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replica(block_id: u64) -> Replica {
        Replica { block_id, generation_stamp: 1, length: 9 }
    }

    #[test]
    fn a_pass_goes_on_after_a_restart_and_the_one_before_answers_for_the_rest() {
        let directory = tempfile::tempdir().unwrap();
        let digests = Digests::load(directory.path()).unwrap();
        for (pass, last_id) in [(1, 100), (2, 50)] {
            digests.begin_pass(pass.into()).unwrap();
            (2..=last_id).step_by(2).for_each(|id| digests.record(replica(id), &[pass; 32]).unwrap());
        }
        digests.forget(20).unwrap();
        digests.forget(80).unwrap();
        let current = File::options().write(true).open(directory.path().join(CURRENT)).unwrap();
        [12, 24].into_iter().for_each(|number| current.write_all_at(b"torn", offset_of(number)).unwrap());

        let digests = Digests::load(directory.path()).unwrap();
        assert_eq!(digests.progress(), Some((2, 49)));
        for id in 0..110 {
            let is_known = id % 2 == 0 && (2..=100).contains(&id) && ![20, 26, 80].contains(&id);
            assert_eq!(digests.get(replica(id)), is_known.then_some([if id < 49 { 2 } else { 1 }; 32]), "{id}");
        }
        assert_eq!(digests.get(Replica { length: 10, ..replica(2) }), None);
        assert_eq!([0, 47, 49, 101].map(|first_id| digests.page(first_id, 99).len()), [23, 1, 26, 0]);
    }
}
