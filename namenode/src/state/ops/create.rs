//! Making directories and files. Anyone may make their own home directory, and `/user` on the way to it.

use std::{borrow::Cow, sync::Arc};

use howdah_wire::{DfsPath, Exception, Kind, path::NAME_BYTES_MAX};

use super::{Applied, Change};
use crate::{
    ids::InodeId,
    state::{
        Access, Create, HOMES, Intent, Layout, Modes, Outcome,
        access::Place,
        files::Lease,
        inode::{Content, Inode, Profile},
        policy::UNSET,
        tree::Totals,
    },
};

const HOMES_MODE: u16 = 0o755;
const OWNER_MAY_ENTER: u16 = 0o300;

impl Change<'_> {
    pub(super) fn mkdirs(&mut self, path: &DfsPath, modes: Modes, create_parents: bool) -> Applied {
        let place = self.visitor().resolve(path, Intent::Create)?;
        match place.target() {
            Some(id) if self.state.tree.inode(id).is_directory() => return Ok(Outcome::Done),
            Some(_) => return Err(Kind::FileAlreadyExists.because(format!("Path is not a directory: {path}"))),
            None => {}
        }
        self.require_right_to_make(place, false)?;
        self.check_new_names(place, create_parents)?;
        let parent = self.add_parents(place, modes);
        self.add_directory(parent, path.name(), modes);
        Ok(Outcome::Done)
    }

    pub(super) fn create(&mut self, create: &Create) -> Applied {
        let place = self.visitor().resolve(&create.path, Intent::Create)?;
        self.require_right_to_make(place, true)?;
        let (parent, name) = match place.target() {
            Some(old) => {
                self.check_overwrite(old, create)?;
                let taken_over = (self.state.tree.inode(old).parent, Cow::Owned(self.state.tree.name(old).to_owned()));
                self.remove(old);
                taken_over
            }
            None => {
                self.check_new_names(place, create.create_parents)?;
                if !create.may_be_new {
                    return Err(Kind::FileNotFound.because(format!("Can't overwrite non-existent {}", create.path)));
                }
                let inherited = self.state.tree.profile(place.deepest).mode & 0o777 | OWNER_MAY_ENTER;
                (self.add_parents(place, inherited.into()), Cow::Borrowed(create.path.name()))
            }
        };
        let file =
            self.add_inode(parent, &name, create.modes, Some((create.layout, Some(Lease::new(&create.claimant)))));
        if create.policy != UNSET {
            self.state.tree.edit_profile(file, |profile| profile.policy = create.policy);
        }
        Ok(Outcome::File(file))
    }

    fn check_overwrite(
        &self,
        old: InodeId,
        Create { path, claimant, overwrite, .. }: &Create,
    ) -> Result<(), Exception> {
        if self.state.tree.inode(old).is_directory() {
            return Err(Kind::FileAlreadyExists.because(format!("{path} already exists as a directory")));
        }
        if *overwrite {
            return self.visitor().require(old, Access::WRITE);
        }
        self.require_closed(old, "CREATE_FILE", claimant)?;
        Err(Kind::FileAlreadyExists.because(format!("{path} for client {} already exists", claimant.host)))
    }

    fn check_new_names(&self, place: Place<'_>, create_parents: bool) -> Result<(), Exception> {
        if place.missing > 1 && !create_parents {
            let parent = place.path.parent().expect("the root is never missing");
            return Err(Kind::FileNotFound.because(format!("Parent directory doesn't exist: {parent}")));
        }
        for (name, depth) in place.path.names().rev().zip(1..=place.missing) {
            check_name(name, depth == place.missing && place.deepest == InodeId::ROOT)?;
        }
        self.state.require_room(place.deepest, Totals { directories: place.missing as i64, ..Totals::default() }, None)
    }

    fn require_right_to_make(&self, place: Place<'_>, is_file: bool) -> Result<(), Exception> {
        match self.starts_own_home(place, is_file) {
            true => self.visitor().require_unstaged(place.deepest, place.path.names().rev().take(place.missing)),
            false => self.visitor().require_creation(place),
        }
    }

    /// Whether the first missing names are the directories `/user` or the user's own home.
    fn starts_own_home(&self, place: Place<'_>, ends_in_file: bool) -> bool {
        let mut names = place.path.names();
        let leads_home = names.next() == Some(HOMES) && names.next().is_none_or(|name| *name == *self.user.name);
        let depth = || place.path.names().count();
        leads_home && place.missing > 0 && depth() - place.missing <= 1 && (depth() > 2 || !ends_in_file)
    }

    /// Makes the missing directories above `place`, and returns the last. Like Hadoop, it lets their owner in.
    fn add_parents(&mut self, place: Place<'_>, modes: Modes) -> InodeId {
        let names: Vec<&str> = place.path.names().rev().take(place.missing).skip(1).collect();
        names.into_iter().rev().fold(place.deepest, |parent, name| {
            let masked = if is_homes(parent, name) { HOMES_MODE } else { modes.masked & 0o777 | OWNER_MAY_ENTER };
            self.add_directory(parent, name, Modes { masked, ..modes })
        })
    }

    fn add_directory(&mut self, parent: InodeId, name: &str, modes: Modes) -> InodeId {
        let id = self.add_inode(parent, name, modes, None);
        if is_homes(parent, name) && !self.visitor().is_superuser() {
            // Whoever comes first must not gain power over everybody's home.
            let owner = Arc::clone(&self.state.tree.profile(InodeId::ROOT).owner);
            self.state.tree.edit_profile(id, |profile| (profile.owner, profile.mode) = (owner, HOMES_MODE));
        }
        id
    }

    /// Adds a directory, or an empty file that is open or closed. It takes its parent's group and default ACL.
    pub(super) fn add_inode(
        &mut self,
        parent: InodeId,
        name: &str,
        modes: Modes,
        file: Option<(Layout, Option<Lease>)>,
    ) -> InodeId {
        self.state.meta.last_inode += 1;
        let id = InodeId::new(self.state.meta.last_inode);
        let above = self.state.tree.profile(parent);
        let mut profile = Profile::plain(&self.user.name, &above.group, modes.masked);
        profile.inherit_acl(above, modes.unmasked, file.is_none());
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
