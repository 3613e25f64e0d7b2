//! Deleting. A subtree of any size vanishes in one step, and is then freed a little at a time.

use howdah_wire::{DfsPath, Kind};

use super::{Applied, Change};
use crate::{
    ids::InodeId,
    state::{Event, Intent, Outcome},
};

/// Keeps a huge delete from holding up other commands and readers. Changing it changes what old commands mean.
const FREED_PER_STEP_MAX: usize = 500;

impl Change<'_> {
    pub(super) fn delete(&mut self, path: &DfsPath, recursive: bool) -> Applied {
        let visitor = self.visitor();
        let place = visitor.resolve(path, Intent::Find)?;
        visitor.require_removal(place)?;
        let Some(id) = place.target() else { return Ok(Outcome::Declined) };
        visitor.require_emptying(id)?;
        if !recursive && self.state.tree.child_count(id) > 0 {
            return Err(Kind::DirectoryNotEmpty.because(format!("`{path} is non empty': Directory is not empty")));
        }
        if self.state.tree.parent(id).is_none() {
            return Ok(Outcome::Declined);
        }
        self.remove(id);
        Ok(Outcome::Done)
    }

    /// Deletes an inode that is not a root, with all beneath it.
    pub(super) fn remove(&mut self, id: InodeId) {
        self.mark_modified(self.state.tree.inode(id).parent);
        self.state.tree.condemn(id, self.weight(id));
        self.free_some_of(id);
    }

    pub(super) fn reap(&mut self) -> Applied {
        let mut freed = 0;
        while freed < FREED_PER_STEP_MAX
            && let Some(top) = self.state.tree.next_condemned()
        {
            freed += self.free_some_of(top);
        }
        Ok(Outcome::Done)
    }

    /// Frees a deleted subtree from the leaves up, until it is gone or the step is used up. Returns the work done.
    fn free_some_of(&mut self, top: InodeId) -> usize {
        let mut work = 0;
        let mut pending = vec![top];
        while work < FREED_PER_STEP_MAX
            && let Some(&id) = pending.last()
        {
            work += 1;
            match self.state.tree.directory(id).and_then(|directory| directory.children.iter().next_back()) {
                Some(child) => {
                    self.state.tree.condemn(child, self.weight(child));
                    pending.push(child);
                }
                None => {
                    work += self.free(id);
                    pending.pop();
                }
            }
        }
        work
    }

    /// Frees one childless inode, and returns how many blocks went with it.
    fn free(&mut self, id: InodeId) -> usize {
        let mut inode = self.state.tree.inode(id);
        let lease = self.state.files.leases.remove(id).or_else(|| self.state.files.stranded.remove(id));
        let mut pipeline = lease.and_then(|lease| lease.pipeline);
        let mut count = 0;
        while let Some(block) = self.state.files.pop_block(id, &mut inode) {
            self.state.events.push(Event::Freed { block: block.id, pipeline: pipeline.take().unwrap_or_default() });
            count += 1;
        }
        self.state.extras.forget(id);
        self.state.tree.free(id);
        count
    }
}
