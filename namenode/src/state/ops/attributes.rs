//! Changing owners, modes and times.

use std::sync::Arc;

use howdah_wire::{DfsPath, Exception, Kind};

use super::{Applied, Change};
use crate::{
    ids::InodeId,
    state::{Access, Intent, Outcome, access::denied},
};

impl Change<'_> {
    pub(super) fn set_mode(&mut self, path: &DfsPath, mode: u16) -> Applied {
        let id = self.owned(path)?;
        self.state.tree.edit_profile(id, |profile| profile.mode = mode);
        Ok(Outcome::Done)
    }

    pub(super) fn set_owner(&mut self, path: &DfsPath, owner: Option<&Arc<str>>, group: Option<&Arc<str>>) -> Applied {
        let id = self.owned(path)?;
        let (visitor, user) = (self.visitor(), &self.user.name);
        if !visitor.is_superuser() {
            if owner.is_some_and(|owner| owner != user) {
                return Err(denied(format!("User {user} is not a super user (non-super user cannot change owner).")));
            }
            if let Some(group) = group.filter(|group| !visitor.is_in(group)) {
                return Err(denied(format!("User {user} does not belong to {group}")));
            }
        }
        self.state.tree.edit_profile(id, |profile| {
            profile.owner = Arc::clone(owner.unwrap_or(&profile.owner));
            profile.group = Arc::clone(group.unwrap_or(&profile.group));
        });
        Ok(Outcome::Done)
    }

    pub(super) fn set_times(&mut self, path: &DfsPath, modified_ms: Option<u64>, accessed_ms: Option<u64>) -> Applied {
        let place = self.visitor().resolve(path, Intent::Find)?;
        let id = place
            .target()
            .ok_or_else(|| Kind::FileNotFound.because(format!("File/Directory {path} does not exist.")))?;
        self.visitor().require(id, Access::WRITE)?;
        self.state.tree.edit_inode(id, |inode| {
            inode.modified_ms = modified_ms.unwrap_or(inode.modified_ms);
            inode.accessed_ms = accessed_ms.unwrap_or(inode.accessed_ms);
        });
        Ok(Outcome::Done)
    }

    pub(super) fn touch(&mut self, file: InodeId) -> Applied {
        if self.state.tree.root_of(file).is_none() {
            return Ok(Outcome::Declined);
        }
        self.state.tree.edit_inode(file, |inode| inode.accessed_ms = self.now_ms);
        Ok(Outcome::Done)
    }

    pub(super) fn owned(&self, path: &DfsPath) -> Result<InodeId, Exception> {
        let place = self.visitor().resolve(path, Intent::Find)?;
        let id = place
            .target()
            .ok_or_else(|| Kind::FileNotFound.because(format!("Directory/File does not exist {path}")))?;
        self.visitor().require_ownership(id).map(|()| id)
    }
}
