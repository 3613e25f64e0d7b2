//! Changing ACLs, extended attributes, quotas and storage policies.

use howdah_wire::{DfsPath, Exception, Kind, mode::STICKY};

use super::{Applied, Change};
use crate::{
    ids::InodeId,
    state::{Access, AclEdit, Intent, Namespace, Outcome, Quota, Xattr, XattrKey, policy::LAZY_PERSIST},
};

/// On one inode.
const XATTRS_MAX: usize = 32;

impl Change<'_> {
    pub(super) fn edit_acl(&mut self, path: &DfsPath, edit: &AclEdit) -> Applied {
        let id = self.owned(path)?;
        let edited = (self.state.tree.profile(id).with_acl_edit(edit, self.state.tree.inode(id).is_directory()))
            .map_err(|fault| Kind::Acl.because(format!("Invalid ACL: {fault} Path: {path}")))?;
        self.state.tree.edit_profile(id, |profile| *profile = edited);
        Ok(Outcome::Done)
    }

    pub(super) fn set_xattr(&mut self, path: &DfsPath, xattr: &Xattr, may_create: bool, may_replace: bool) -> Applied {
        let id = self.xattr_holder(path, &xattr.key)?;
        let old = self.state.extras.xattrs.get(id).map_or(&[][..], Vec::as_slice);
        let name = &xattr.key.name;
        match old.iter().any(|old| old.key == xattr.key) {
            true if !may_replace => {
                return Err(
                    Kind::Io.because(format!("XAttr: {name} already exists. The REPLACE flag must be specified."))
                );
            }
            false if !may_create => {
                return Err(
                    Kind::Io.because(format!("XAttr: {name} does not exist. The CREATE flag must be specified."))
                );
            }
            false if old.len() >= XATTRS_MAX => {
                return Err(Kind::Io
                    .because(format!("Cannot add additional XAttr to inode, would exceed limit of {XATTRS_MAX}")));
            }
            _ => {}
        }
        let kept = self.state.extras.xattrs.remove(id).into_iter().flatten().filter(|old| old.key != xattr.key);
        self.state.extras.xattrs.insert(id, std::iter::once(xattr.clone()).chain(kept).collect());
        Ok(Outcome::Done)
    }

    pub(super) fn remove_xattr(&mut self, path: &DfsPath, key: &XattrKey) -> Applied {
        let id = self.xattr_holder(path, key)?;
        let xattrs = &mut self.state.extras.xattrs;
        let position = (xattrs.get(id).and_then(|list| list.iter().position(|xattr| xattr.key == *key)))
            .ok_or_else(|| Kind::Io.because("No matching attributes found for remove operation"))?;
        let list = xattrs.get_mut(id).expect("it was just read");
        list.remove(position);
        if list.is_empty() {
            xattrs.remove(id);
        }
        Ok(Outcome::Done)
    }

    /// The inode at `path`, if the user may change this attribute of it.
    fn xattr_holder(&self, path: &DfsPath, key: &XattrKey) -> Result<InodeId, Exception> {
        let (visitor, tree) = (self.visitor(), &self.state.tree);
        visitor.require_sight(key, path)?;
        let id = visitor.resolve(path, Intent::Find)?.existing()?;
        match key.namespace {
            Namespace::User if tree.inode(id).is_directory() && tree.profile(id).mode & STICKY != 0 => {
                visitor.require_ownership(id)?
            }
            Namespace::User => visitor.require(id, Access::WRITE)?,
            Namespace::Trusted | Namespace::Raw => {}
        }
        Ok(id)
    }

    pub(super) fn set_quota(
        &mut self,
        path: &DfsPath,
        names: Option<Option<i64>>,
        space_bytes: Option<Option<i64>>,
    ) -> Applied {
        self.visitor().require_superuser()?;
        let place = self.visitor().resolve(path, Intent::Find)?;
        let id =
            place.target().ok_or_else(|| Kind::FileNotFound.because(format!("Directory does not exist: {path}")))?;
        if !self.state.tree.inode(id).is_directory() {
            return Err(Kind::NotADirectory.because(format!("`{path}': Is not a directory")));
        }
        let old = self.state.extras.quotas.remove(id).unwrap_or_default();
        let quota = Quota { names: names.unwrap_or(old.names), space_bytes: space_bytes.unwrap_or(old.space_bytes) };
        if quota != Quota::default() {
            self.state.extras.quotas.insert(id, quota);
        }
        Ok(Outcome::Done)
    }

    pub(super) fn set_policy(&mut self, path: &DfsPath, policy: u8) -> Applied {
        let place = self.visitor().resolve(path, Intent::Find)?;
        let id = place
            .target()
            .ok_or_else(|| Kind::FileNotFound.because(format!("File/Directory does not exist: {path}")))?;
        self.visitor().require(id, Access::WRITE)?;
        if policy == LAZY_PERSIST && !self.state.tree.inode(id).is_directory() {
            return Err(Kind::HadoopIllegalArgument.because("Policy LAZY_PERSIST cannot be set after file creation."));
        }
        self.state.tree.edit_profile(id, |profile| profile.policy = policy);
        Ok(Outcome::Done)
    }
}
