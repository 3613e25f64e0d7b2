//! Making directories and files. Anyone may make their own home directory, and `/user` on the way to it.

use std::sync::Arc;

use howdah_wire::{DfsPath, Exception, Kind, path::NAME_BYTES_MAX};

use super::{Applied, Change};
use crate::{
    ids::InodeId,
    state::{
        Access, Create, HOMES, Intent, Layout, Outcome,
        access::Place,
        files::Lease,
        inode::{Content, Inode, Profile},
        tree::Totals,
    },
};

const HOMES_MODE: u16 = 0o755;

impl Change<'_> {
    pub(super) fn mkdirs(&mut self, path: &DfsPath, mode: u16, create_parents: bool) -> Applied {
        let place = self.visitor().resolve(path, Intent::Create)?;
        match place.target() {
            Some(id) if self.state.tree.inode(id).is_directory() => return Ok(Outcome::Done),
            Some(_) => return Err(Kind::FileAlreadyExists.because(format!("Path is not a directory: {path}"))),
            None => {}
        }
        if !self.starts_own_home(place, false) {
            self.visitor().require_creation(place)?;
        }
        check_new_names(place, create_parents)?;
        let parent = self.add_parents(place, mode);
        self.add_directory(parent, path.name(), mode);
        Ok(Outcome::Done)
    }

    pub(super) fn create(&mut self, create: &Create) -> Applied {
        let place = self.visitor().resolve(&create.path, Intent::Create)?;
        if !self.starts_own_home(place, true) {
            self.visitor().require_creation(place)?;
        }
        let parent = match place.target() {
            Some(old) => {
                self.check_overwrite(old, create)?;
                let parent = self.state.tree.inode(old).parent;
                self.remove(old);
                parent
            }
            None => {
                check_new_names(place, create.create_parents)?;
                if !create.may_be_new {
                    return Err(Kind::FileNotFound.because(format!("Can't overwrite non-existent {}", create.path)));
                }
                self.add_parents(place, self.state.tree.profile(place.deepest).mode)
            }
        };
        let lease = Lease { holder: Arc::clone(&create.holder), host: create.host, pipeline: None };
        Ok(Outcome::File(self.add_inode(parent, create.path.name(), create.mode, Some((create.layout, Some(lease))))))
    }

    fn check_overwrite(
        &self,
        old: InodeId,
        Create { path, holder, host, overwrite, .. }: &Create,
    ) -> Result<(), Exception> {
        if self.state.tree.inode(old).is_directory() {
            return Err(Kind::FileAlreadyExists.because(format!("{path} already exists as a directory")));
        }
        if *overwrite {
            return self.visitor().require(old, Access::WRITE);
        }
        let reason = match self.state.files.leases.get(old) {
            None => return Err(Kind::FileAlreadyExists.because(format!("{path} for client {host} already exists"))),
            Some(lease) if lease.holder == *holder => format!("{holder} is already the current lease holder."),
            Some(lease) => format!("this file lease is currently owned by {} on {}", lease.holder, lease.host),
        };
        Err(Kind::AlreadyBeingCreated
            .because(format!("Failed to CREATE_FILE {path} for {holder} on {host} because {reason}")))
    }

    /// Whether the first missing names are the directories `/user` or the user's own home.
    fn starts_own_home(&self, place: Place<'_>, ends_in_file: bool) -> bool {
        let mut names = place.path.names();
        let leads_home = names.next() == Some(HOMES) && names.next().is_none_or(|name| *name == *self.user.name);
        let depth = || place.path.names().count();
        leads_home && place.missing > 0 && depth() - place.missing <= 1 && (depth() > 2 || !ends_in_file)
    }

    /// Makes the missing directories above `place`, and returns the last. Like Hadoop, it lets their owner in.
    fn add_parents(&mut self, place: Place<'_>, mode: u16) -> InodeId {
        let names: Vec<&str> = place.path.names().rev().take(place.missing).skip(1).collect();
        names.into_iter().rev().fold(place.deepest, |parent, name| {
            let mode = if is_homes(parent, name) { HOMES_MODE } else { mode & 0o777 | 0o300 };
            self.add_directory(parent, name, mode)
        })
    }

    fn add_directory(&mut self, parent: InodeId, name: &str, mode: u16) -> InodeId {
        let id = self.add_inode(parent, name, mode, None);
        if is_homes(parent, name) && !self.visitor().is_superuser() {
            // Whoever comes first must not gain power over everybody's home.
            let owner = Arc::clone(&self.state.tree.profile(InodeId::ROOT).owner);
            self.state.tree.edit_profile(id, |profile| (profile.owner, profile.mode) = (owner, HOMES_MODE));
        }
        id
    }

    /// Adds a directory, or an empty file that is open or closed. It takes the group of its parent.
    pub(super) fn add_inode(
        &mut self,
        parent: InodeId,
        name: &str,
        mode: u16,
        file: Option<(Layout, Option<Lease>)>,
    ) -> InodeId {
        self.state.meta.last_inode += 1;
        let id = InodeId::new(self.state.meta.last_inode);
        let (owner, group) = (Arc::clone(&self.user.name), Arc::clone(&self.state.tree.profile(parent).group));
        let mut profile = Profile { owner, group, mode, replication: 0, block_bytes: 0 };
        let (content, accessed_ms, weight) = match file {
            None => (Content::Directory, 0, Totals::EMPTY_DIRECTORY),
            Some((Layout::Replicated { replication, block_bytes }, lease)) => {
                (profile.replication, profile.block_bytes) = (replication, block_bytes);
                let weight = Totals { files: 1, open_files: lease.is_some().into(), ..Totals::default() };
                if let Some(lease) = lease {
                    self.state.files.leases.insert(id, lease);
                }
                (Content::NoBlocks, self.now_ms, weight)
            }
        };
        let profile = self.state.tree.profiles.intern(profile);
        self.state.tree.insert(
            id,
            name,
            Inode { parent, profile, modified_ms: self.now_ms, accessed_ms, content },
            weight,
        );
        self.mark_modified(parent);
        id
    }
}

fn is_homes(parent: InodeId, name: &str) -> bool {
    parent == InodeId::ROOT && name == HOMES
}

fn check_new_names(place: Place<'_>, create_parents: bool) -> Result<(), Exception> {
    if place.missing > 1 && !create_parents {
        let parent = place.path.parent().expect("the root is never missing");
        return Err(Kind::FileNotFound.because(format!("Parent directory doesn't exist: {parent}")));
    }
    (place.path.names().rev().zip(1..=place.missing))
        .try_for_each(|(name, depth)| check_name(name, depth == place.missing && place.deepest == InodeId::ROOT))
}

/// Checks a name that is about to enter a directory.
pub(super) fn check_name(name: &str, in_root: bool) -> Result<(), Exception> {
    if name == ".snapshot" || (name == ".reserved" && in_root) {
        return Err(Kind::HadoopIllegalArgument.because(format!("\"{name}\" is a reserved name.")));
    }
    if name.len() > NAME_BYTES_MAX {
        let length = name.len();
        return Err(Kind::NameTooLong.because(format!(
            "The maximum path component name limit of {name} is exceeded: limit={NAME_BYTES_MAX} length={length}"
        )));
    }
    Ok(())
}
