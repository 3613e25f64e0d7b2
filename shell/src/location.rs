//! A path in either kind of file system, and what can be done to it.
//!
//! This is the only place, with [`crate::stream`], that tells the two kinds apart for a command.

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;

use howdah_client::{Client, FileStatus};
use howdah_wire::DfsPath;
use howdah_wire::proto::hdfs::{Action, CheckAccessRequest};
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
    pub(crate) owner: String,
    pub(crate) group: String,
    pub(crate) modified_ms: u64,
    pub(crate) accessed_ms: u64,
    /// The device and inode, which are the same whichever link leads to a file.
    pub(crate) identity: (u64, u64),
}

/// How much lies at or beneath a path.
#[derive(Debug, Default)]
pub(crate) struct Extent {
    pub(crate) files: u64,
    pub(crate) bytes: u64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Access {
    Read,
    Write,
}

impl Location {
    pub(crate) fn found(client: &Client, found: FileStatus) -> (Self, Status) {
        let status = Status {
            kind: if found.is_directory() { Kind::Directory } else { Kind::File },
            length_bytes: found.length_bytes,
            mode: found.mode,
            replication: found.replication,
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
            Self::Cluster(client, path) => {
                let summary = client.content_summary(path).await?;
                Ok(Extent { files: summary.file_count, bytes: summary.length })
            }
        }
    }

    pub(crate) async fn allows(&self, access: Access) -> Result<bool, Fault> {
        match self {
            Self::Local(path) => Ok(local::allows(path, access)),
            Self::Cluster(client, path) => {
                let action = match access {
                    Access::Read => Action::Read,
                    Access::Write => Action::Write,
                };
                let request = CheckAccessRequest { path: path.to_string(), action: action.into() };
                match client.rpc().call(&request).await.map_err(howdah_client::Error::from) {
                    Ok(_) => Ok(true),
                    Err(howdah_client::Error::Denied(_)) => Ok(false),
                    Err(error) => Err(error.into()),
                }
            }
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

    /// Returns where the path went, or nothing if the trash is off or holds it already.
    pub(crate) async fn move_to_trash(&self, settings: &Settings) -> Result<Option<Self>> {
        let moved = match self {
            Self::Local(_) if settings.number("fs.trash.interval", 0.0)? <= 0.0 => Ok(None),
            Self::Local(path) => local::move_to_trash(path).map(|moved| moved.map(Self::Local)).map_err(Fault::from),
            Self::Cluster(client, path) => {
                let moved = client.trash(path).await.map_err(Fault::from);
                moved.map(|moved| moved.map(|path| Self::Cluster(client.clone(), path)))
            }
        };
        moved.map_err(|fault| fault.at(self.path().display()))
    }

    /// Gives the path the times, mode and owner in `status`. The owner comes last, since it is the one often refused.
    pub(crate) async fn set_attributes(&self, status: &Status) -> Result<(), Fault> {
        match self {
            Self::Local(path) => Ok(local::set_attributes(path, status)?),
            Self::Cluster(client, path) => {
                client.set_times(path, Some(status.modified_ms), Some(status.accessed_ms)).await?;
                client.set_permission(path, status.mode).await?;
                Ok(client.set_owner(path, Some(&status.owner), Some(&status.group)).await?)
            }
        }
    }
}

/// Names in HDFS are UTF-8, while local ones may be any bytes.
pub(crate) fn utf8(name: &OsStr) -> Result<&str> {
    name.to_str().ok_or_else(|| Failure::Path(format!("{name:?} is not UTF-8, as a name in HDFS must be; rename it")))
}
