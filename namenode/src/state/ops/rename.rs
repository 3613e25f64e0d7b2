//! Hadoop's two renames. Both are atomic, and an open file stays open through either.

use howdah_wire::{DfsPath, Exception, Kind};

use super::{Applied, Change, create::check_name};
use crate::{
    ids::InodeId,
    state::{Intent, Outcome, access::Place},
};

impl Change<'_> {
    /// The first rename: it moves into a destination that is a directory, and declines where the second one fails.
    pub(super) fn move_or_decline(&mut self, source: &DfsPath, destination: &DfsPath) -> Applied {
        let (visitor, tree) = (self.visitor(), &self.state.tree);
        let from = visitor.resolve(source, Intent::Find)?;
        let mut to = visitor.resolve(destination, Intent::Create)?;
        let inside;
        if to.target().is_some_and(|id| tree.inode(id).is_directory())
            && from.target().is_none_or(|id| tree.parent(id).is_some())
        {
            inside = destination.child(from.target().map_or(source.name(), |id| tree.name(id)))?;
            to = visitor.resolve(&inside, Intent::Create)?;
        }
        visitor.require_removal(from)?;
        visitor.require_creation(to)?;

        let Some(id) = from.target().filter(|&id| tree.parent(id).is_some()) else { return Ok(Outcome::Declined) };
        if to.target() == Some(id) {
            return Ok(Outcome::Done);
        }
        if to.missing != 1 || self.is_within(to, id) {
            return Ok(Outcome::Declined);
        }
        check_name(to.path.name(), to.deepest == InodeId::ROOT)?;
        self.state.require_room(to.deepest, self.weight(id), tree.parent(id))?;
        self.relocate(id, to.deepest, to.path.name());
        Ok(Outcome::Done)
    }

    pub(super) fn rename(
        &mut self,
        source: &DfsPath,
        destination: &DfsPath,
        overwrite: bool,
        to_trash: bool,
    ) -> Applied {
        let (visitor, tree) = (self.visitor(), &self.state.tree);
        let from = visitor.resolve(source, Intent::Find)?;
        let to = visitor.resolve(destination, Intent::Create)?;
        visitor.require_removal(from)?;
        if to_trash && let Some(id) = from.target() {
            visitor.require_emptying(id)?;
        }
        visitor.require_creation(to)?;

        let id =
            from.target().ok_or_else(|| Kind::FileNotFound.because(format!("rename source {source} is not found.")))?;
        if tree.parent(id).is_none() {
            return Err(Kind::Io.because("rename source cannot be the root"));
        }
        if to.target() == Some(id) {
            return Err(Kind::FileAlreadyExists
                .because(format!("The source {source} and destination {destination} are the same")));
        }
        if self.is_within(to, id) {
            return Err(Kind::Io
                .because(format!("Rename destination {destination} is a directory or file under source {source}")));
        }
        let (parent, name) = match to.missing {
            0 => {
                let parent =
                    tree.parent(to.deepest).ok_or_else(|| Kind::Io.because("rename destination cannot be the root"))?;
                self.check_replacement(from, to, overwrite)?;
                self.state.require_room(parent, self.weight(id) - self.weight(to.deepest), tree.parent(id))?;
                let name = tree.name(to.deepest).to_owned();
                self.remove(to.deepest);
                (parent, name)
            }
            1 => {
                check_name(destination.name(), to.deepest == InodeId::ROOT)?;
                self.state.require_room(to.deepest, self.weight(id), tree.parent(id))?;
                (to.deepest, destination.name().to_owned())
            }
            _ => return Err(Kind::FileNotFound.because(format!("rename destination parent {destination} not found."))),
        };
        self.relocate(id, parent, &name);
        Ok(Outcome::Done)
    }

    fn check_replacement(&self, from: Place<'_>, to: Place<'_>, overwrite: bool) -> Result<(), Exception> {
        let (tree, source, destination) = (&self.state.tree, from.path, to.path);
        if tree.inode(from.deepest).is_directory() != tree.inode(to.deepest).is_directory() {
            return Err(
                Kind::Io.because(format!("Source {source} and destination {destination} must both be directories"))
            );
        }
        if !overwrite {
            return Err(Kind::FileAlreadyExists.because(format!("rename destination {destination} already exists")));
        }
        if tree.child_count(to.deepest) > 0 {
            return Err(Kind::Io.because(format!("rename destination directory is not empty: {destination}")));
        }
        Ok(())
    }

    fn is_within(&self, place: Place<'_>, top: InodeId) -> bool {
        self.state.tree.ancestry(place.deepest).any(|id| id == top)
    }

    pub(super) fn relocate(&mut self, id: InodeId, parent: InodeId, name: &str) {
        self.mark_modified(self.state.tree.inode(id).parent);
        self.mark_modified(parent);
        self.state.tree.relocate(id, parent, name, self.weight(id));
    }
}
