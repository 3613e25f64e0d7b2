//! Which directories are a node's volumes.
//!
//! `--dir` is the node's home. It is the one volume unless others are named, and a volume for as long as it has an
//! identity. Named volumes are remembered there, in the `roster`. Each volume has an `identity` and a lock of its own.
//! A directory that cannot be used is left untouched and named, and the node starts with the rest.

mod claim;
mod identity;
mod roster;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use howdah_disk::{DirectoryLock, LockError};
use howdah_wire::checksum::malformed;

pub(crate) use self::claim::Claim;
use self::{
    identity::{Identity, IdentityFile},
    roster::{Absence, Content, Roster, Verdict},
};
use crate::{
    Error,
    envelope::{Format, about},
    rules::Allegiance,
};

const ROSTER_FORMAT: Format = Format { name: "datanode-volumes", version: 1 };

/// A volume that is not in use, and why, as the rest of a sentence about it.
pub(crate) struct Absent {
    pub(crate) path: PathBuf,
    pub(crate) cause: String,
}

pub(crate) struct Disks {
    pub(crate) node_uuid: String,
    pub(crate) allegiance: Allegiance,
    pub(crate) claims: Vec<Claim>,
    pub(crate) absent: Vec<Absent>,
    pub(crate) locks: Vec<DirectoryLock>,
}

/// What is said of a volume after an error of its disk.
pub(crate) fn failure(error: &io::Error) -> String {
    Absence::Failed(error.to_string()).to_string()
}

/// Locks the home and the volumes, and gives an identity to those that are new.
pub(crate) fn open(home: &Path, named: &[PathBuf]) -> Result<Disks, Error> {
    let mut locks = Locks { home: std::path::absolute(home)?, held: vec![DirectoryLock::acquire(home)?] };
    let roster_path = home.join("volumes");
    let stored = load_roster(&roster_path)?;
    let paths = candidates(&locks.home, named, stored.as_ref())?;
    let files = paths.iter().map(|path| locks.open_identity(path)).collect::<Result<Vec<_>, _>>()?;
    let sightings: Vec<_> = paths.iter().zip(&files).map(|(path, file)| claim::sight(path, file.as_ref())).collect();
    let before = match stored.clone() {
        Some(roster) => roster,
        None => {
            let node = roster::majority(&sightings).map_err(Error::MixedVolumes)?;
            Roster { node: node.unwrap_or_else(random_id), volumes: Vec::new() }
        }
    };
    let cluster = before.cluster(&sightings).cloned();

    let (mut claims, mut absent) = (Vec::new(), Vec::new());
    for (sighting, file) in sightings.iter().zip(files) {
        let (path, verdict) = (&sighting.path, before.judge(sighting, &sightings));
        remark(path, &verdict);
        let file = match (verdict, file) {
            (Verdict::Out(absence), _) => Err(absence.to_string()),
            (_, Some(file)) => file.map_err(|error| failure(&error)),
            (_, None) => {
                let identity =
                    Identity { node: before.node.clone(), volume: random_id(), stored_ms: 0, cluster: cluster.clone() };
                locks.take(path)?.and_then(|()| IdentityFile::create(path, &identity)).map_err(|error| failure(&error))
            }
        };
        match file.and_then(|file| Claim::new(sighting, file).map_err(|error| failure(&error))) {
            Ok(claim) => claims.push(claim),
            Err(cause) => absent.push(Absent { path: path.clone(), cause }),
        }
    }
    if !claims.is_empty() && (stored.is_some() || !named.is_empty()) {
        let after = next_roster(&before, &claims, &absent);
        if let Err(error) = if after == before { Ok(()) } else { store_roster(&roster_path, &after) } {
            tracing::warn!(%error, "cannot record the volumes, so the next start will not know what has changed");
        }
    }
    let allegiance = cluster.map(identity::Cluster::allegiance).unwrap_or_default();
    Ok(Disks { node_uuid: before.node, allegiance, claims, absent, locks: locks.held })
}

struct Locks {
    home: PathBuf,
    held: Vec<DirectoryLock>,
}

impl Locks {
    /// A directory in another server's hands ends the start. Any other failure is only that volume's.
    fn take(&mut self, path: &Path) -> Result<io::Result<()>, LockError> {
        if path != self.home {
            match DirectoryLock::acquire(path) {
                Ok(lock) => self.held.push(lock),
                Err(LockError::Io { cause, .. }) => return Ok(Err(cause)),
                Err(held) => return Err(held),
            }
        }
        Ok(Ok(()))
    }

    /// Locking writes, so a directory without an identity is not locked until it is judged to be new.
    fn open_identity(&mut self, path: &Path) -> Result<Option<io::Result<IdentityFile>>, LockError> {
        match identity::path_in(path).try_exists() {
            Ok(false) => Ok(None),
            Ok(true) => Ok(Some(self.take(path)?.and_then(|()| IdentityFile::open(path)))),
            Err(error) => Ok(Some(Err(error))),
        }
    }
}

/// The directories to look at, each once, and the home under its own name.
fn candidates(home: &Path, named: &[PathBuf], roster: Option<&Roster>) -> io::Result<Vec<PathBuf>> {
    let remembered = roster.iter().flat_map(|roster| &roster.volumes).map(|entry| entry.path.clone());
    let mut paths: Vec<_> = if named.is_empty() { remembered.collect() } else { named.to_vec() };
    let was_volume = identity::path_in(home).exists() || !matches!(claim::sight(home, None).content, Content::Blank);
    if paths.is_empty() || was_volume {
        paths.insert(0, home.to_owned());
    }
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut distinct: Vec<PathBuf> = Vec::new();
    for path in paths {
        let path = if real(&path) == real(home) { home.to_owned() } else { std::path::absolute(path)? };
        if !distinct.iter().any(|known| real(known) == real(&path)) {
            distinct.push(path);
        }
    }
    Ok(distinct)
}

fn remark(path: &Path, verdict: &Verdict) {
    let path = path.display();
    match verdict {
        Verdict::Swapped(old) => {
            tracing::warn!("the volume {path} was swapped: it was at {}, and is used where it is", old.display());
        }
        Verdict::Replaced => tracing::warn!("the volume {path} was replaced by an empty one, which is now in use"),
        Verdict::Known | Verdict::New | Verdict::Out(_) => {}
    }
}

/// A volume that is out stays expected at its path, for as long as that is named.
fn next_roster(before: &Roster, claims: &[Claim], absent: &[Absent]) -> Roster {
    let expected = absent.iter().filter_map(|absent| before.at(&absent.path));
    let volumes: Vec<_> = claims.iter().map(|claim| &claim.entry).chain(expected).cloned().collect();
    for old in before.volumes.iter().filter(|old| !volumes.iter().any(|it| it.id == old.id || it.path == old.path)) {
        tracing::warn!("the volume {} is no longer named, so its replicas are not used", old.path.display());
    }
    Roster { node: before.node.clone(), volumes }
}

fn load_roster(path: &Path) -> io::Result<Option<Roster>> {
    let loaded = fs::read(path).and_then(|file| serde_json::from_slice(ROSTER_FORMAT.open(&file)?).map_err(malformed));
    match loaded {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        loaded => loaded.map(Some).map_err(about(path)),
    }
}

fn store_roster(path: &Path, roster: &Roster) -> io::Result<()> {
    howdah_disk::replace_file(path, &ROSTER_FORMAT.wrap(&serde_json::to_vec(roster)?))
}

fn random_id() -> String {
    uuid::Uuid::new_v4().to_string()
}
