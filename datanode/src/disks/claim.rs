//! A directory that is this node's volume, and looking at one that may be.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use parking_lot::Mutex;

use super::{
    identity::{self, Cluster, IdentityFile},
    roster::{Content, Entry, Sighting},
};
use crate::{node::now_ms, rules::Allegiance, store};

pub(crate) struct Claim {
    pub(super) entry: Entry,
    file: Mutex<IdentityFile>,
    /// Of the identity file.
    inode: (u64, u64),
    /// When the volume was last in use before this start.
    pub(crate) last_used_ms: u64,
}

impl Claim {
    pub(super) fn new(sighting: &Sighting, file: IdentityFile) -> io::Result<Self> {
        let (path, mount_point) = (sighting.path.clone(), sighting.mount_point.clone());
        Ok(Self {
            entry: Entry { id: file.identity.volume.clone(), path, mount_point },
            inode: file.inode()?,
            last_used_ms: file.identity.stored_ms,
            file: Mutex::new(file),
        })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.entry.path
    }

    pub(crate) fn id(&self) -> &str {
        &self.entry.id
    }

    /// Tells the volume's file system from others.
    pub(crate) fn device(&self) -> u64 {
        self.inode.0
    }

    pub(crate) fn store(&self, allegiance: &Allegiance) -> io::Result<()> {
        self.file.lock().store(Cluster::of(allegiance), now_ms())
    }

    /// Whether the volume is still at its path. If not, what became of it, as the rest of a sentence about it.
    pub(crate) fn check_presence(&self) -> Result<(), String> {
        match fs::metadata(identity::path_in(self.path())) {
            Ok(file) if identity::inode(&file) == self.inode => Ok(()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(super::failure(&error)),
            _ => Err(sight(self.path(), None).absence_of(&self.entry).to_string()),
        }
    }
}

/// Describes a path, given the outcome of opening its identity if it has one.
pub(super) fn sight(path: &Path, file: Option<&io::Result<IdentityFile>>) -> Sighting {
    let content = match file {
        Some(Ok(file)) => Ok(Content::Volume(file.identity.clone())),
        Some(Err(error)) => Ok(Content::Unusable(error.to_string())),
        None => path.try_exists().and_then(|exists| match exists {
            false => Ok(Content::NoDirectory),
            true if store::holds_replicas(path)? => Ok(Content::ReplicasWithoutIdentity),
            true => Ok(Content::Blank),
        }),
    };
    let content = content.unwrap_or_else(|error| Content::Unusable(error.to_string()));
    Sighting { path: path.to_owned(), mount_point: mount_point(path), content }
}

/// Where the file system is mounted that a path is on, or would be created on.
fn mount_point(path: &Path) -> PathBuf {
    let real = path.ancestors().find_map(|it| it.canonicalize().ok()).unwrap_or_default();
    let device = |path: &Path| path.metadata().ok().map(|it| it.dev());
    real.ancestors().take_while(|it| device(it) == device(&real)).last().unwrap_or(&real).to_owned()
}
