//! A path that a command works on: where it is, how to show it, and what was found there.

use std::ffi::OsStr;

use crate::failure::{Failure, Fault, NOT_FOUND, Result};
use crate::location::{Kind, Location, Status};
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

    /// Turns a fault into a failure of this item, for `map_err`.
    pub(crate) fn blame(&self) -> impl Fn(Fault) -> Failure {
        |fault| fault.at(&self.shown)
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
