//! A file that is being written, and has yet to take its final name.
//!
//! A draft is created only where nothing is, so two copies to one target cannot mix their bytes. Another copy may
//! remove it as a leftover, and a third reuse its name. So a copy publishes and discards its draft by identity, never
//! by name alone. A leftover is removed by name alone, because by identity it might be a finished file by then.

use std::ffi::{OsStr, OsString};
use std::fs::{File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use howdah_wire::DfsPath;
use howdah_wire::path::NAME_BYTES_MAX;

use crate::failure::{EXISTS, Failure, Fault, Result};
use crate::item::Item;
use crate::location::Location;
use crate::stream::{Sink, SinkOptions};

/// Hadoop's mark on a file that is being copied.
const TEMPORARY_SUFFIX: &str = "._COPYING_";
/// Leaves room in a temporary name for a random part, the suffix, and the affixes of its `.crc` file.
const STEM_BYTES_MAX: usize = NAME_BYTES_MAX - 32;

pub(super) struct Draft {
    location: Location,
    claim: Claim,
    /// What was in the way of the usual temporary name, and its identity: most likely the remains of a killed copy.
    leftover: Option<(Location, (u64, u64))>,
}

/// What tells a draft from any later file of the same name.
enum Claim {
    /// The file, kept open and locked, which shows other copies that it is no leftover.
    Local(Arc<File>),
    /// The path that leads to the file's inode, whatever its name.
    Cluster(Location),
}

impl Draft {
    /// Creates a draft at exactly `location`.
    pub(super) async fn create(location: Location, options: SinkOptions) -> Result<(Self, Sink), Fault> {
        let sink = Sink::create(&location, options).await?;
        let claim = match (&sink, &location) {
            (Sink::Local(local), _) => {
                // Where there are no locks, the check before the rename has to do.
                let _ = local.file().try_lock();
                Claim::Local(local.file().clone())
            }
            (Sink::Cluster(writer), Location::Cluster(client, _)) => {
                Claim::Cluster(Location::Cluster(client.clone(), DfsPath::of_inode(writer.file_id())))
            }
            (Sink::Cluster(_), Location::Local(_)) => unreachable!("a sink is of its location's kind"),
        };
        Ok((Self { location, claim, leftover: None }, sink))
    }

    /// Creates a draft under a temporary name beside `destination`.
    pub(super) async fn beside(destination: &Location, target: &Item, options: SinkOptions) -> Result<(Self, Sink)> {
        let directory = destination.parent().ok_or_else(|| target.failure(EXISTS))?;
        let mut leftover = None;
        let name = destination.name();
        if name.len() <= STEM_BYTES_MAX {
            let usual = directory.child(&OsString::from_iter([name, TEMPORARY_SUFFIX.as_ref()]))?;
            match Self::create(usual.clone(), options).await {
                Err(fault) if fault.is_already_exists() => leftover = identity(&usual).await.map(|id| (usual, id)),
                outcome => return outcome.map_err(target.blame()),
            }
        }
        let stem = name.to_string_lossy();
        let stem = &stem[..stem.floor_char_boundary(STEM_BYTES_MAX)];
        let random = format!("{stem}.{:016x}{TEMPORARY_SUFFIX}", RandomState::new().hash_one(()));
        let (draft, sink) = Self::create(directory.child(random.as_ref())?, options).await.map_err(target.blame())?;
        Ok((Self { leftover, ..draft }, sink))
    }

    /// Gives the finished draft its final name, or else discards it.
    pub(super) async fn publish(self, destination: &Location, target: &Item, replace: bool) -> Result<()> {
        let outcome = match self.own_path().await {
            Some(own) => own.rename(destination, replace).await,
            None => Err(Fault::Local(io::ErrorKind::NotFound.into())),
        };
        match outcome.map_err(target.blame()) {
            Ok(()) => {
                self.remove_leftover().await;
                Ok(())
            }
            // The rename may have happened, and then the draft is the only file left.
            Err(lost @ Failure::Fatal(_)) => Err(lost),
            Err(failure) => Err(self.discard(target, failure).await),
        }
    }

    /// Removes the draft of a copy that failed, and returns the failure to report.
    pub(super) async fn discard(self, target: &Item, failure: Failure) -> Failure {
        let was_there = match self.own_path().await {
            Some(own) => match own.delete(false).await {
                Err(Fault::Cluster(howdah_client::Error::NotFound(_))) => false,
                outcome => outcome.unwrap_or(true),
            },
            None => false,
        };
        match failure {
            Failure::Path(_) if !was_there => {
                target.failure("The unfinished copy was removed, most likely by another copy to the same name")
            }
            failure => failure,
        }
    }

    /// A path that leads to this draft and to no other file, unless the draft is known to be gone.
    async fn own_path(&self) -> Option<&Location> {
        match &self.claim {
            Claim::Cluster(by_inode) => Some(by_inode),
            Claim::Local(file) => {
                let own = file.metadata().ok()?;
                (identity(&self.location).await? == (own.dev(), own.ino())).then_some(&self.location)
            }
        }
    }

    async fn remove_leftover(&self) {
        let Some((location, first_seen)) = &self.leftover else { return };
        let file = match location {
            Location::Local(path) if path.is_file() => File::open(path).ok(),
            _ => None,
        };
        let is_in_use = file.as_ref().is_some_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)));
        if !is_in_use && identity(location).await == Some(*first_seen) {
            // The copy itself has succeeded.
            let _ = location.delete(false).await;
        }
    }
}

async fn identity(location: &Location) -> Option<(u64, u64)> {
    Some(location.status().await.ok()??.identity)
}

/// Whether a file of this name could collide with another file's temporary one.
pub(super) fn looks_temporary(name: &OsStr) -> bool {
    name.as_encoded_bytes().ends_with(TEMPORARY_SUFFIX.as_bytes())
}
