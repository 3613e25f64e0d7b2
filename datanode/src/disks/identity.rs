//! The `identity` file of a volume: which volume it is, of which node, and what that node has seen of its cluster.
//!
//! Every volume has one, so any of them may fail. The file is two slots that are overwritten in turn, so storing a
//! position takes one sync and no new space, and a torn write leaves the position before it.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
};

use howdah_wire::{checksum::malformed, proto::node::Position};
use serde::{Deserialize, Serialize};

use crate::{
    envelope::{Format, about, is_too_new},
    rules::Allegiance,
};

const FORMAT: Format = Format { name: "datanode-identity", version: 1 };
/// A page, so that writing one slot cannot tear the other.
const SLOT_BYTES: usize = 4_096;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Identity {
    pub(super) node: String,
    pub(super) volume: String,
    /// When this was stored. It orders the slots, which positions cannot, since a restore sets them back.
    pub(super) stored_ms: u64,
    /// Absent until the node first registers.
    pub(super) cluster: Option<Cluster>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Cluster {
    pub(super) id: String,
    epoch: u64,
    pub(super) index: u64,
}

impl Cluster {
    pub(super) fn of(allegiance: &Allegiance) -> Option<Self> {
        allegiance.seen.map(|Position { epoch, index }| Self { id: allegiance.cluster_id.clone(), epoch, index })
    }

    pub(super) fn allegiance(self) -> Allegiance {
        let seen = Some(Position { epoch: self.epoch, index: self.index });
        Allegiance { cluster_id: self.id, seen, registration: None }
    }
}

impl Identity {
    fn slot(&self) -> io::Result<Vec<u8>> {
        let mut body = serde_json::to_vec(self)?;
        let body_bytes = SLOT_BYTES - FORMAT.wrap(&[]).len();
        if body.len() > body_bytes {
            return Err(malformed("the cluster's id is too long"));
        }
        body.resize(body_bytes, b' ');
        Ok(FORMAT.wrap(&body))
    }

    /// The later of the intact slots, and which one that is.
    fn latest(file: &[u8]) -> io::Result<(Self, usize)> {
        let decode = |slot: usize| {
            let bytes = file.chunks(SLOT_BYTES).nth(slot).unwrap_or_default();
            Ok((serde_json::from_slice::<Self>(FORMAT.open(bytes)?).map_err(malformed)?, slot))
        };
        match (decode(0), decode(1)) {
            (Err(error), _) | (_, Err(error)) if is_too_new(&error) => Err(error),
            (Ok(first), Ok(second)) => Ok(std::cmp::max_by_key(first, second, |(it, _)| it.stored_ms)),
            (first, second) => first.or(second),
        }
    }
}

pub(super) fn path_in(directory: &Path) -> PathBuf {
    directory.join("identity")
}

/// Tells one file from every other, for as long as it is open.
pub(super) fn inode(file: &fs::Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

pub(super) struct IdentityFile {
    pub(super) identity: Identity,
    file: File,
    latest_slot: usize,
}

impl IdentityFile {
    pub(super) fn open(directory: &Path) -> io::Result<Self> {
        let path = path_in(directory);
        let open = || {
            let file = File::options().write(true).open(&path)?;
            howdah_disk::settle(&file)?;
            let (identity, latest_slot) = Identity::latest(&fs::read(&path)?)?;
            Ok(Self { identity, file, latest_slot })
        };
        open().map_err(about(&path))
    }

    pub(super) fn create(directory: &Path, identity: &Identity) -> io::Result<Self> {
        let path = path_in(directory);
        howdah_disk::replace_file(&path, &identity.slot()?.repeat(2)).map_err(about(&path))?;
        Self::open(directory)
    }

    pub(super) fn inode(&self) -> io::Result<(u64, u64)> {
        Ok(inode(&self.file.metadata()?))
    }

    /// A new cluster or epoch goes into both slots, so that damage to one costs at most a heartbeat's progress.
    pub(super) fn store(&mut self, cluster: Option<Cluster>, now_ms: u64) -> io::Result<()> {
        let epoch = |cluster: &Option<Cluster>| cluster.as_ref().map(|cluster| cluster.epoch);
        let slot_count = if epoch(&cluster) == epoch(&self.identity.cluster) { 1 } else { 2 };
        let stored_ms = now_ms.max(self.identity.stored_ms + 1);
        let identity = Identity { cluster, stored_ms, ..self.identity.clone() };
        for _ in 0..slot_count {
            let slot = 1 - self.latest_slot;
            self.file.write_all_at(&identity.slot()?, (slot * SLOT_BYTES) as u64)?;
            self.file.sync_data()?;
            self.latest_slot = slot;
        }
        self.identity = identity;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(epoch: u64, index: u64) -> Option<Cluster> {
        Some(Cluster { id: "c".into(), epoch, index })
    }

    #[test]
    fn a_damaged_slot_costs_one_position_and_never_the_cluster() {
        let directory = tempfile::tempdir().unwrap();
        let identity = Identity { node: "n".into(), volume: "v".into(), ..Identity::default() };
        let mut file = IdentityFile::create(directory.path(), &identity).unwrap();
        let mut survivors = |cluster| {
            file.store(cluster, 0).unwrap();
            let intact = fs::read(path_in(directory.path())).unwrap();
            assert_eq!(Identity::latest(&intact).unwrap().0, file.identity);
            [100, SLOT_BYTES + 100].map(|position| {
                let mut damaged = intact.clone();
                damaged[position] ^= 1;
                Identity::latest(&damaged).unwrap().0.cluster
            })
        };
        assert_eq!(survivors(at(1, 2)), [at(1, 2), at(1, 2)]);
        assert_eq!(survivors(at(1, 3)), [at(1, 2), at(1, 3)]);
        assert_eq!(survivors(at(1, 4)), [at(1, 4), at(1, 3)]);
    }

    #[test]
    fn version_one_keeps_its_text_and_a_newer_slot_is_not_passed_over() {
        let slot = Identity { node: "n".into(), volume: "v".into(), stored_ms: 3, cluster: at(1, 2) }.slot().unwrap();
        let (_, text) = str::from_utf8(&slot).unwrap().trim_end().split_once('\n').unwrap();
        assert_eq!(text, r#"{"node":"n","volume":"v","stored_ms":3,"cluster":{"id":"c","epoch":1,"index":2}}"#);
        let newer = Format { version: 2, ..FORMAT }.wrap(b"");
        assert!(is_too_new(&Identity::latest(&[slot, newer].concat()).unwrap_err()));
    }
}
