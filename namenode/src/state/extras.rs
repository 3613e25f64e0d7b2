//! What only a few inodes have: extended attributes and quotas. The others pay nothing for them.

use howdah_wire::{DfsPath, Exception, Kind};
use serde::{Deserialize, Serialize};

use super::{State, Visitor, access::denied, tree::Totals};
use crate::{ids::InodeId, table::RowTable};

#[derive(Default)]
pub(crate) struct Extras {
    /// Newest first, as on Hadoop.
    pub(crate) xattrs: RowTable<InodeId, Vec<Xattr>>,
    pub(crate) quotas: RowTable<InodeId, Quota>,
}

impl Extras {
    pub(super) fn forget(&mut self, id: InodeId) {
        self.xattrs.remove(id);
        self.quotas.remove(id);
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Xattr {
    pub(crate) key: XattrKey,
    pub(crate) value: Option<Vec<u8>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct XattrKey {
    pub(crate) namespace: Namespace,
    pub(crate) name: String,
}

/// Hadoop's other two namespaces are for features that Howdah lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Namespace {
    User,
    Trusted,
    Raw,
}

impl Visitor<'_> {
    /// Whether the user, coming by `path`, may know of an attribute.
    pub(crate) fn sees(&self, key: &XattrKey, path: &DfsPath) -> bool {
        match key.namespace {
            Namespace::User => true,
            Namespace::Trusted => self.is_superuser(),
            Namespace::Raw => self.is_superuser() && path.names().take(2).eq([".reserved", "raw"]),
        }
    }

    pub(crate) fn require_sight(&self, key: &XattrKey, path: &DfsPath) -> Result<(), Exception> {
        let namespace = if key.namespace == Namespace::Raw { "raw" } else { "trusted" };
        let refusal = || denied(format!("User doesn't have permission for xattr: {namespace}.{}", key.name));
        self.sees(key, path).then_some(()).ok_or_else(refusal)
    }
}

/// Limits on a directory's [`Totals`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Quota {
    pub(crate) names: Option<i64>,
    pub(crate) space_bytes: Option<i64>,
}

impl State {
    /// Checks that `directory` and those above it have room for `growth`. Those that also hold `origin`, from where
    /// something is being moved, do not grow.
    pub(super) fn require_room(
        &self,
        directory: InodeId,
        growth: Totals,
        origin: Option<InodeId>,
    ) -> Result<(), Exception> {
        if self.extras.quotas.len() == 0 {
            return Ok(());
        }
        for id in self.tree.ancestry(directory) {
            let Some(quota) = self.extras.quotas.get(id) else { continue };
            if origin.is_some_and(|origin| self.tree.ancestry(origin).any(|above| above == id)) {
                break;
            }
            let after = self.files.weight(&self.tree, id) + growth;
            if let Some(limit) = quota.names.filter(|&limit| growth.names() > 0 && after.names() > limit) {
                return Err(Kind::NameQuotaExceeded.because(format!(
                    "The NameSpace quota (directories and files) of directory {} is exceeded: quota={limit} file count={}",
                    self.tree.path_of(id),
                    after.names()
                )));
            }
            if let Some(limit) = quota.space_bytes.filter(|&limit| growth.space_bytes > 0 && after.space_bytes > limit)
            {
                return Err(Kind::SpaceQuotaExceeded.because(format!(
                    "The DiskSpace quota of {} is exceeded: quota = {limit} B but diskspace consumed = {} B \
                     (a block that is being written counts as full, and the trash holds {} B)",
                    self.tree.path_of(id),
                    after.space_bytes,
                    self.trash_bytes()
                )));
            }
        }
        Ok(())
    }
}
