//! A path in either kind of file system, and what can be done to it.
//!
//! What both kinds can do is here and in [`crate::stream`]. For the rest, a command calls the cluster's client itself.

use std::ffi::OsStr;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use howdah_client::{Client, ContentSummary, FileStatus, QuotaUsage};
use howdah_wire::DfsPath;
use howdah_wire::settings::Settings;

use crate::failure::{Failure, Fault, Result};
use crate::local;

#[derive(Clone)]
pub(crate) enum Location {
    /// An absolute path on this machine.
    Local(PathBuf),
    Cluster(Client, DfsPath),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    File,
    Directory,
    /// A pipe, socket or device on this machine.
    Special,
}

#[derive(Debug, Clone)]
pub(crate) struct Status {
    pub(crate) kind: Kind,
    pub(crate) length_bytes: u64,
    pub(crate) mode: u16,
    pub(crate) replication: u16,
    pub(crate) block_size_bytes: u64,
    pub(crate) has_acl: bool,
    pub(crate) owner: String,
    pub(crate) group: String,
    pub(crate) modified_ms: u64,
    pub(crate) accessed_ms: u64,
    /// The device and inode, which are the same whichever link leads to a file.
    pub(crate) identity: (u64, u64),
}

/// How much lies at or beneath a path, and how much may.
#[derive(Debug, Default)]
pub(crate) struct Extent {
    pub(crate) directories: u64,
    pub(crate) files: u64,
    pub(crate) bytes: u64,
    /// With all replicas.
    pub(crate) consumed_bytes: u64,
    pub(crate) name_quota: Option<u64>,
    pub(crate) space_quota_bytes: Option<u64>,
}

impl From<ContentSummary> for Extent {
    fn from(summary: ContentSummary) -> Self {
        let ContentSummary { name_quota, space_quota, space_consumed, .. } = summary;
        let quotas = Self::from(QuotaUsage { name_count: 0, name_quota, space_quota, space_consumed });
        Self { directories: summary.directory_count, files: summary.file_count, bytes: summary.length, ..quotas }
    }
}

/// A usage does not tell directories from files, so all its names count as files.
impl From<QuotaUsage> for Extent {
    fn from(usage: QuotaUsage) -> Self {
        let limit = |quota: u64| Some(quota).filter(|quota| quota.cast_signed() >= 0);
        Self {
            files: usage.name_count,
            consumed_bytes: usage.space_consumed,
            name_quota: limit(usage.name_quota).filter(|&quota| quota > 0),
            space_quota_bytes: limit(usage.space_quota),
            ..Self::default()
        }
    }
}

/// The space of a whole file system.
pub(crate) struct Capacity {
    pub(crate) total_bytes: u64,
    pub(crate) used_bytes: u64,
    pub(crate) free_bytes: u64,
}

/// Each has the value of its permission bit.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Access {
    Read = 4,
    Write = 2,
}

impl Location {
    pub(crate) fn found(client: &Client, found: FileStatus) -> (Self, Status) {
        let status = Status {
            kind: if found.is_directory() { Kind::Directory } else { Kind::File },
            length_bytes: found.length_bytes,
            mode: found.mode,
            replication: found.replication,
            block_size_bytes: found.block_size_bytes,
            has_acl: found.has_acl,
            owner: found.owner,
            group: found.group,
            modified_ms: found.modified_ms,
            accessed_ms: found.accessed_ms,
            identity: (0, found.file_id),
        };
        (Self::Cluster(client.clone(), found.path), status)
    }

    /// The absolute path, without the file system.
    pub(crate) fn path(&self) -> &OsStr {
        match self {
            Self::Local(path) => path.as_os_str(),
            Self::Cluster(_, path) => path.as_str().as_ref(),
        }
    }

    /// The last name, which is empty for a root.
    pub(crate) fn name(&self) -> &OsStr {
        std::path::Path::new(self.path()).file_name().unwrap_or_default()
    }

    pub(crate) fn file_system(&self) -> &str {
        match self {
            Self::Local(_) => "file:",
            Self::Cluster(client, _) => client.uri(),
        }
    }

    pub(crate) fn uri(&self) -> String {
        format!("{}{}", self.file_system(), self.path().display())
    }

    /// Whether this is `other` or lies beneath it.
    pub(crate) fn is_within(&self, other: &Self) -> bool {
        self.file_system() == other.file_system() && std::path::Path::new(self.path()).starts_with(other.path())
    }

    pub(crate) fn is_home(&self) -> bool {
        matches!(self, Self::Cluster(client, path) if client.home().is_ok_and(|home| home == *path))
    }

    pub(crate) fn parent(&self) -> Option<Self> {
        match self {
            Self::Local(path) => Some(Self::Local(path.parent()?.to_owned())),
            Self::Cluster(client, path) => Some(Self::Cluster(client.clone(), path.parent()?)),
        }
    }

    pub(crate) fn child(&self, name: &OsStr) -> Result<Self> {
        match self {
            Self::Local(path) => Ok(Self::Local(path.join(name))),
            Self::Cluster(client, path) => Ok(Self::Cluster(client.clone(), path.child(utf8(name)?)?)),
        }
    }

    /// Where `path` leads from here, by its text alone.
    pub(crate) fn resolve(&self, path: &str) -> Result<Self> {
        match self {
            Self::Local(base) => Ok(Self::Local(local::resolve(base, path.as_ref()))),
            Self::Cluster(client, base) => Ok(Self::Cluster(client.clone(), base.resolve(path)?)),
        }
    }

    /// Whether the last name is a symbolic link.
    pub(crate) fn is_link(&self) -> bool {
        matches!(self, Self::Local(path) if path.is_symlink())
    }

    pub(crate) async fn status(&self) -> Result<Option<Status>, Fault> {
        match self {
            Self::Local(path) => Ok(local::status(path)?),
            Self::Cluster(client, path) => Ok(client.try_stat(path).await?.map(|found| Self::found(client, found).1)),
        }
    }

    /// A directory's entries, in the order of their names' bytes. A link that leads nowhere has no status.
    pub(crate) async fn list(&self) -> Result<Vec<(Self, Option<Status>)>, Fault> {
        Ok(match self {
            Self::Local(path) => {
                local::list(path)?.into_iter().map(|(path, status)| (Self::Local(path), status)).collect()
            }
            Self::Cluster(client, path) => {
                let entries = client.list(path).await?.into_iter().map(|found| Self::found(client, found));
                entries.map(|(location, status)| (location, Some(status))).collect()
            }
        })
    }

    pub(crate) async fn measure(&self) -> Result<Extent, Fault> {
        match self {
            Self::Local(path) => {
                let path = path.clone();
                Ok(tokio::task::spawn_blocking(move || local::measure(path)).await.map_err(io::Error::from)?)
            }
            Self::Cluster(client, path) => Ok(client.content_summary(path).await?.into()),
        }
    }

    /// Whether a directory has no entries.
    pub(crate) async fn is_empty(&self) -> Result<bool, Fault> {
        match self {
            Self::Local(path) => Ok(path.read_dir()?.next().is_none()),
            Self::Cluster(client, path) => Ok(client.list_page(path, "").await?.entries.is_empty()),
        }
    }

    pub(crate) async fn capacity(&self) -> Result<Capacity, Fault> {
        match self {
            Self::Local(path) => Ok(local::capacity(path)?),
            Self::Cluster(client, _) => {
                let stats = client.fs_stats().await?;
                Ok(Capacity { total_bytes: stats.capacity, used_bytes: stats.used, free_bytes: stats.remaining })
            }
        }
    }

    pub(crate) async fn allows(&self, access: Access) -> Result<bool, Fault> {
        match self {
            Self::Local(path) => Ok(local::allows(path, access)),
            Self::Cluster(client, path) => match client.check_access(path, access as u8).await {
                Err(howdah_client::Error::Denied(_)) => Ok(false),
                outcome => Ok(outcome.map(|()| true)?),
            },
        }
    }

    /// Makes a directory, and any that are missing above it.
    pub(crate) async fn make_directories(&self) -> Result<(), Fault> {
        match self {
            Self::Local(path) => Ok(std::fs::create_dir_all(path)?),
            Self::Cluster(client, path) => Ok(client.mkdirs(path).await?),
        }
    }

    /// Renames in one step, within one file system. Unless told to `replace`, it fails if the target exists.
    pub(crate) async fn rename(&self, target: &Self, replace: bool) -> Result<(), Fault> {
        match (self, target) {
            (Self::Local(from), Self::Local(to)) => Ok(local::rename(from, to, replace)?),
            (Self::Cluster(client, from), Self::Cluster(_, to)) if replace => {
                Ok(client.rename_overwriting(from, to).await?)
            }
            (Self::Cluster(client, from), Self::Cluster(_, to)) => Ok(client.rename(from, to).await?),
            _ => Err(Fault::Local(io::ErrorKind::CrossesDevices.into())),
        }
    }

    /// Returns false if the path is a root, or was not there.
    pub(crate) async fn delete(&self, recursive: bool) -> Result<bool, Fault> {
        match self {
            Self::Local(path) => Ok(local::delete(path, recursive)?),
            Self::Cluster(client, path) => Ok(client.delete(path, recursive).await?),
        }
    }

    /// Returns where the path went, or nothing if the trash is off or holds it already. A `dry_run` moves nothing.
    pub(crate) async fn move_to_trash(&self, settings: &Settings, dry_run: bool) -> Result<Option<Self>> {
        let moved = match self {
            Self::Local(_) if settings.number("fs.trash.interval", 0.0)? <= 0.0 => Ok(None),
            Self::Local(path) => {
                let moved = if dry_run { local::place_in_trash(path) } else { local::move_to_trash(path) };
                moved.map(|moved| moved.map(Self::Local)).map_err(Fault::from)
            }
            Self::Cluster(client, path) => {
                let moved = if dry_run { client.place_in_trash(path).await } else { client.trash(path).await };
                moved.map(|moved| moved.map(|path| Self::Cluster(client.clone(), path))).map_err(Fault::from)
            }
        };
        moved.map_err(|fault| fault.at(self.path().display()))
    }

    pub(crate) async fn set_mode(&self, mode: u16) -> Result<(), Fault> {
        match self {
            Self::Local(path) => Ok(std::fs::set_permissions(path, Permissions::from_mode(mode.into()))?),
            Self::Cluster(client, path) => Ok(client.set_permission(path, mode).await?),
        }
    }

    pub(crate) async fn set_owner(&self, owner: Option<&str>, group: Option<&str>) -> Result<(), Fault> {
        match self {
            Self::Local(path) => Ok(local::set_owner(path, owner, group)?),
            Self::Cluster(client, path) => Ok(client.set_owner(path, owner, group).await?),
        }
    }

    pub(crate) async fn set_times(&self, modified_ms: Option<u64>, accessed_ms: Option<u64>) -> Result<(), Fault> {
        match self {
            Self::Local(path) => Ok(local::set_times(path, modified_ms, accessed_ms)?),
            Self::Cluster(client, path) => Ok(client.set_times(path, modified_ms, accessed_ms).await?),
        }
    }
}

/// Names in HDFS are UTF-8, while local ones may be any bytes.
pub(crate) fn utf8(name: &OsStr) -> Result<&str> {
    name.to_str().ok_or_else(|| Failure::Path(format!("{name:?} is not UTF-8, as a name in HDFS must be; rename it")))
}
