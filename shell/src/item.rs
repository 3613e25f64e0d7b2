//! A path that a command works on: where it is, how to show it, and what was found there.

use std::ffi::OsStr;

use howdah_client::{Client, DfsPath};

use crate::failure::{Failure, Fault, IS_A_DIRECTORY, NOT_FOUND, Result};
use crate::location::{Access, Extent, Kind, Location, Status};
use crate::operand;

#[derive(Clone)]
pub(crate) struct Item {
    /// The path in the style in which the user wrote it: relative, absolute or as a URI.
    pub(crate) shown: String,
    pub(crate) location: Location,
    /// What was there when the shell last looked.
    pub(crate) status: Option<Status>,
}

impl Item {
    /// The item with its present status.
    pub(crate) async fn looked_up(self) -> Result<Self> {
        Ok(Self { status: self.location.status().await.map_err(self.blame())?, ..self })
    }

    /// The status of an item that must exist.
    pub(crate) fn found(&self) -> Result<&Status> {
        self.status.as_ref().ok_or_else(|| self.failure(NOT_FOUND))
    }

    pub(crate) fn is(&self, kind: Kind) -> bool {
        self.status.as_ref().is_some_and(|status| status.kind == kind)
    }

    pub(crate) fn failure(&self, reason: &str) -> Failure {
        Failure::at(&self.shown, reason)
    }

    /// The failure of a path whose parent is missing.
    pub(crate) fn nowhere(&self) -> Failure {
        match self.location.uri() {
            uri if uri == self.shown => self.failure(NOT_FOUND),
            uri => self.failure(&format!("{NOT_FOUND}: `{uri}'")),
        }
    }

    /// Turns a fault into a failure of this item, for `map_err`.
    pub(crate) fn blame<E: Into<Fault>>(&self) -> impl Fn(E) -> Failure {
        |fault| fault.into().at(&self.shown)
    }

    /// The same, with what was being done to the item.
    pub(crate) fn blame_while(&self, doing: &str) -> impl Fn(Fault) -> Failure {
        move |fault| {
            let cause = match fault {
                Fault::Local(error) => Failure::Path(howdah_client::cause_only(&error)),
                Fault::Cluster(error) => error.into(),
            };
            match cause {
                Failure::Path(cause) => Failure::Path(format!("{doing} '{}': {cause}", self.shown)),
                fatal => fatal,
            }
        }
    }

    /// Where the item is, for `features` that only a cluster has.
    pub(crate) fn in_cluster(&self, features: &str) -> Result<(&Client, &DfsPath)> {
        match &self.location {
            Location::Cluster(client, path) => Ok((client, path)),
            Location::Local(_) => Err(self.failure(&format!("{features} are supported only in a cluster"))),
        }
    }

    pub(crate) async fn measure(&self) -> Result<Extent> {
        self.location.measure().await.map_err(self.blame())
    }

    pub(crate) async fn check_readable_file(&self) -> Result<()> {
        match self.found()?.kind {
            Kind::Directory => Err(self.failure(IS_A_DIRECTORY)),
            _ if self.location.allows(Access::Read).await.map_err(self.blame())? => Ok(()),
            _ => Err(self.failure("Permission denied")),
        }
    }

    /// The entry of this directory called `name`, not yet looked up.
    pub(crate) fn child(&self, name: &OsStr) -> Result<Self> {
        Ok(self.entry(self.location.child(name)?, None))
    }

    /// The entries of this directory, in the order of their names' bytes.
    pub(crate) async fn children(&self) -> Result<Vec<Self>> {
        let entries = self.location.list().await.map_err(self.blame())?;
        Ok(entries.into_iter().map(|(location, status)| self.entry(location, status)).collect())
    }

    /// The same without local links that lead nowhere, which Hadoop leaves out.
    pub(crate) async fn entries(&self) -> Result<Vec<Self>> {
        let mut entries = self.children().await?;
        entries.retain(|entry| entry.status.is_some());
        Ok(entries)
    }

    fn entry(&self, location: Location, status: Option<Status>) -> Self {
        Self { shown: operand::show_child(&self.shown, &location.name().to_string_lossy()), location, status }
    }

    /// Whether `next` is a later entry of the same directory, so that work on one cannot affect the other.
    pub(crate) fn is_independent_of(&self, next: &Self) -> bool {
        let [this, next] = [self, next].map(|item| std::path::Path::new(item.location.path()));
        this.parent() == next.parent() && this < next
    }
}

/// Puts items in Hadoop's order.
pub(crate) fn sort(items: &mut [Item]) {
    items.sort_by_cached_key(|item| operand::sort_key(&item.location.path().to_string_lossy()));
}
