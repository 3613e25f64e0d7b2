//! How much the volumes can take, and which one gets a new replica.
//!
//! New replicas stop short of a full disk, which leaves room to log syncs, record deletions and compact. If something
//! else takes that room too, the reserve is still there. Volumes on one file system have one space between them.

use std::{
    collections::BTreeMap,
    fs::File,
    io,
    path::Path,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use howdah_disk::Reserve;
use howdah_wire::proto::node::{self, Usage};
use parking_lot::Mutex;

use super::{Error, Store, Volume, log, packed};

/// A volume with less may fill in the middle of a block, so it is passed over while another has more.
const AMPLE_BYTES: u64 = 1 << 30;
/// Ample room is trusted for this long, which spares a small file a system call. No disk fills it sooner.
const AMPLE_TIME: Duration = Duration::from_millis(50);

pub(super) struct Room {
    directory: File,
    /// What the operator leaves to others.
    reserved_bytes: u64,
    pub(super) reserve: Reserve,
    ample_until: Mutex<Instant>,
}

#[derive(Clone, Copy, Default)]
struct Space {
    capacity_bytes: u64,
    /// What new replicas may take.
    remaining_bytes: u64,
}

impl Room {
    pub(super) fn new(directory: &Path, reserved_bytes: u64) -> io::Result<Self> {
        let (reserve, ample_until) = (Reserve::new(directory, packed::ROOM_BYTES), Mutex::new(Instant::now()));
        Ok(Self { directory: File::open(directory)?, reserved_bytes, reserve, ample_until })
    }

    /// A disk that does not answer has none.
    fn space(&self) -> Space {
        let Ok(disk) = rustix::fs::fstatvfs(&self.directory) else { return Space::default() };
        let kept_bytes = self.reserved_bytes.saturating_add(log::ROOM_BYTES);
        let usable = |blocks: u64| blocks.saturating_mul(disk.f_frsize).saturating_sub(kept_bytes);
        let has_inodes = disk.f_files == 0 || disk.f_favail > 0;
        Space {
            capacity_bytes: usable(disk.f_blocks).saturating_sub(self.reserve.size_bytes()),
            remaining_bytes: if self.reserve.is_held() && has_inodes { usable(disk.f_bavail) } else { 0 },
        }
    }

    /// What new replicas may take, counted no further than is ample.
    fn spare_bytes(&self) -> u64 {
        let now = Instant::now();
        if now < *self.ample_until.lock() {
            return AMPLE_BYTES;
        }
        let spare_bytes = self.space().remaining_bytes.min(AMPLE_BYTES);
        if spare_bytes == AMPLE_BYTES {
            *self.ample_until.lock() = now + AMPLE_TIME;
        }
        spare_bytes
    }

    pub(super) fn takes(&self, length_bytes: u64) -> bool {
        self.spare_bytes() >= length_bytes.clamp(1, AMPLE_BYTES)
    }

    pub(super) fn is_exhausted(&self) -> bool {
        !self.takes(1)
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        if self.is_exhausted() { Err(Error::Full) } else { Ok(()) }
    }
}

impl Store {
    /// The next volume in turn that has ample room, or else the one with the most.
    pub(super) fn place(&self, length_bytes: u64) -> Result<&Volume, Error> {
        let (count, mut roomiest) = (self.working().count(), None);
        let first = self.placements.fetch_add(1, Ordering::Relaxed).checked_rem(count).unwrap_or(0);
        for volume in self.working().skip(first).chain(self.working().take(first)) {
            let spare_bytes = volume.room.spare_bytes();
            if spare_bytes == AMPLE_BYTES {
                return Ok(volume);
            } else if roomiest.is_none_or(|(_, most_bytes)| spare_bytes > most_bytes) {
                roomiest = Some((volume, spare_bytes));
            }
        }
        let (volume, spare_bytes) = roomiest.ok_or(Error::NoVolume)?;
        if spare_bytes >= length_bytes.max(1) { Ok(volume) } else { Err(Error::Full) }
    }

    pub(crate) fn usage(&self) -> Usage {
        let (mut usage, mut file_systems) = (Usage::default(), BTreeMap::new());
        for volume in &self.volumes {
            let (path, id) = (volume.claim.path().display().to_string(), volume.claim.id().to_owned());
            if let Some(failure) = volume.failure.get().cloned() {
                usage.volumes.push(node::Volume { path, id, failure, ..node::Volume::default() });
                continue;
            }
            let (space, (replica_count, used_bytes)) = (volume.room.space(), volume.totals());
            let Space { capacity_bytes, remaining_bytes } = space;
            let shared: &mut Space = file_systems.entry(volume.claim.device()).or_insert(space);
            shared.remaining_bytes = shared.remaining_bytes.max(remaining_bytes);
            usage.used_bytes += used_bytes;
            usage.replica_count += replica_count;
            usage.damaged_replicas += volume.damaged.count();
            usage.volumes.push(node::Volume {
                path,
                id,
                capacity_bytes,
                used_bytes,
                remaining_bytes,
                replica_count,
                is_full: remaining_bytes == 0,
                failure: String::new(),
            });
        }
        usage.volumes.extend(self.absent.iter().map(|absent| node::Volume {
            path: absent.path.display().to_string(),
            failure: absent.cause.clone(),
            ..node::Volume::default()
        }));
        usage.capacity_bytes = file_systems.values().map(|space| space.capacity_bytes).sum();
        usage.remaining_bytes = file_systems.values().map(|space| space.remaining_bytes).sum();
        usage
    }
}
