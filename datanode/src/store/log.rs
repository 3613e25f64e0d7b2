//! The log that makes an `hsync` one sync, shared with every other writer's, instead of one for each of two files.
//!
//! A record holds a stretch of an open replica from the start of a chunk. The same bytes are in the replica's files,
//! unsynced, and a start writes them there again. A record counts only under the stamp that it was written with,
//! because within one stamp a replica's bytes never change. A full segment is removed once the files are synced.

use std::{
    collections::HashMap,
    io, mem,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use howdah_wire::checksum::{Checksum, malformed};

use super::{
    Block,
    segment::{Group, GroupCommit, GrowingSegment, Segments, record::RECORD_HEADER_BYTES},
};
use crate::envelope::about;

/// Bounds what a start replays, and makes the syncs that end a segment rare. Tests use tiny ones.
const SEGMENT_BYTES: u32 = if cfg!(test) { 8 << 10 } else { 32 << 20 };
/// Space that new replicas leave free for the log.
pub(super) const ROOM_BYTES: u64 = SEGMENT_BYTES as u64;
/// Beyond this, writing a stretch twice costs more than a second sync.
pub(super) const STRETCH_BYTES_MAX: u64 = 256 << 10;

/// Bytes of a replica, from the start of a chunk.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Stretch {
    pub(super) offset_bytes: u64,
    pub(super) data: Vec<u8>,
}

pub(super) struct SyncLog {
    segments: Segments,
    head: GroupCommit<Head>,
    /// Spares each sync a wait for the head, to learn that nothing is retired.
    wants_trimming: AtomicBool,
}

struct Head {
    /// Created when it is first needed.
    growing: Option<GrowingSegment>,
    last_number: u32,
    /// Segments that take no more records.
    retired: Vec<u32>,
}

impl SyncLog {
    /// Opens the log, and returns what it holds of each block in the order of writing. All of that is retired.
    pub(super) fn load(directory: PathBuf) -> io::Result<(Self, HashMap<Block, Vec<Stretch>>)> {
        let (segments, mut logged) = (Segments(directory), HashMap::<_, Vec<_>>::new());
        let retired = segments.numbers().map_err(about(&segments.0))?;
        for &number in &retired {
            let (bytes, listing) = segments.read(number)?;
            for (start_bytes, record) in listing {
                let body = &bytes[(start_bytes + RECORD_HEADER_BYTES + record.meta_bytes) as usize..];
                let (offset, data) = (body[..record.data_bytes as usize].split_first_chunk())
                    .ok_or_else(|| about(&segments.0)(malformed("a record of the log has no offset")))?;
                extend(logged.entry(record.block).or_default(), u64::from_le_bytes(*offset), data);
            }
        }
        let wants_trimming = AtomicBool::new(!retired.is_empty());
        let head = Head { growing: None, last_number: retired.last().copied().unwrap_or(0), retired };
        Ok((Self { segments, head: GroupCommit::new(head), wants_trimming }, logged))
    }

    /// Returns once the stretch is durable.
    pub(super) fn commit(&self, block: Block, stretch: &Stretch) -> io::Result<()> {
        let (body, mut sums) = ([&stretch.offset_bytes.to_le_bytes()[..], &stretch.data].concat(), Vec::new());
        Checksum::default().append_sums(&body, &mut sums);
        let add = |group: &mut Group| group.push_data(block, Checksum::default(), (&sums, &body), None);
        self.head.commit(true, add, |head, group| self.write(head, group))
    }

    fn write(&self, head: &mut Head, group: Group) -> io::Result<()> {
        let mut growing = match head.growing.take() {
            Some(growing) => growing,
            None => {
                head.last_number += 1;
                self.segments.create(head.last_number)?
            }
        };
        let outcome = growing.append(group).map(drop);
        if outcome.is_ok() && growing.end_bytes < SEGMENT_BYTES {
            head.growing = Some(growing);
        } else {
            self.retire(head, &growing);
        }
        outcome
    }

    /// Retires the growing segment.
    pub(super) fn end(&self) {
        let mut head = self.head.lock();
        if let Some(growing) = head.growing.take() {
            self.retire(&mut head, &growing);
        }
    }

    fn retire(&self, head: &mut Head, segment: &GrowingSegment) {
        head.retired.push(segment.number);
        self.wants_trimming.store(true, Ordering::Relaxed);
    }

    /// Removes the retired segments, if there are any, once `sync_files` says that all that is logged is durable in
    /// files. If it is not, they wait for the next segment's end, or the next start's replay.
    pub(super) fn trim(&self, sync_files: impl FnOnce() -> bool) -> io::Result<()> {
        if !self.wants_trimming.swap(false, Ordering::Relaxed) {
            return Ok(());
        }
        let retired = mem::take(&mut self.head.lock().retired);
        if !sync_files() {
            self.head.lock().retired.extend(retired);
            return Ok(());
        }
        retired.into_iter().try_for_each(|number| self.segments.remove(number))
    }
}

/// Joins a stretch to the one before if they touch, so that a replay writes few large pieces.
fn extend(stretches: &mut Vec<Stretch>, offset_bytes: u64, data: &[u8]) {
    match stretches.last_mut() {
        Some(last) if (last.offset_bytes..=last.offset_bytes + last.data.len() as u64).contains(&offset_bytes) => {
            let known_bytes = last.data.len() - (offset_bytes - last.offset_bytes) as usize;
            last.data.extend_from_slice(data.get(known_bytes..).unwrap_or_default());
        }
        _ => stretches.push(Stretch { offset_bytes, data: data.to_vec() }),
    }
}
