//! A job's commit as one command, so that its output appears whole and with `_SUCCESS`, or not at all.

use foldhash::HashSet;
use howdah_wire::{DfsPath, Exception, Kind};

use super::{Applied, Change, create::check_name};
use crate::{
    ids::InodeId,
    state::{Access, Intent, JobDecision, Layout, Outcome, Rank},
};

const SCRATCH: &str = "_temporary";
const MARKER: &str = "_SUCCESS";
const MARKER_MODE: u16 = 0o644;

impl Change<'_> {
    /// Runs `publish` as the job's user, and renames the job's record if it succeeds. A scheduler whose record has been
    /// taken over by another therefore commits nothing.
    pub(super) fn decide(
        &mut self,
        decision: &JobDecision,
        publish: impl FnOnce(&mut Change<'_>) -> Applied,
    ) -> Applied {
        let JobDecision { user, record, decided_name } = decision;
        self.visitor().enter(InodeId::SYSTEM_ROOT)?;
        let (file, tree) = (self.visitor().file(record, Access::WRITE)?, &self.state.tree);
        let parent = tree.inode(file).parent;
        check_name(decided_name, false)?;
        let can_be_renamed =
            tree.root_of(file) == Some(InodeId::SYSTEM_ROOT) && tree.child(parent, decided_name).is_none();
        if !can_be_renamed || user.rank == Rank::System {
            return Err(Kind::HadoopIllegalArgument.because(format!("{record} is not the record of an undecided job")));
        }
        publish(&mut Change { state: self.state, user, now_ms: self.now_ms })?;
        self.relocate(file, parent, decided_name);
        Ok(Outcome::Done)
    }

    pub(super) fn publish(
        &mut self,
        output: &DfsPath,
        sources: &[DfsPath],
        marker: Option<Layout>,
        replace: bool,
    ) -> Applied {
        let (visitor, tree) = (self.visitor(), &self.state.tree);
        let scratch_path = output.child(SCRATCH)?;
        let scratch = visitor.resolve(&scratch_path, Intent::Create)?;
        let directory = visitor.entry(output, Access::WRITE)?;
        visitor.require_removal(scratch)?;
        let scratch = scratch.target();
        scratch.map_or(Ok(()), |id| visitor.require_emptying(id))?;
        let mut replaced = Vec::new();
        if replace {
            visitor.require_emptying(directory)?;
            replaced.extend(tree.children_after(directory, b"").0.filter(|&id| Some(id) != scratch));
        }

        let sources = sources.iter().map(|source| self.source(source, &scratch_path)).collect::<Result<Vec<_>, _>>()?;
        let moved: Vec<InodeId> = sources.iter().flat_map(|&id| tree.children_after(id, b"").0).collect();
        let mut names = HashSet::default();
        for name in moved.iter().map(|&id| tree.name(id)).chain(marker.map(|_| MARKER)) {
            check_name(name, directory == InodeId::ROOT)?;
            if !names.insert(name) || tree.child(directory, name).is_some_and(|id| !replace || Some(id) == scratch) {
                return Err(
                    Kind::FileAlreadyExists.because(format!("Cannot publish {output}: it would hold {name} twice"))
                );
            }
        }

        replaced.into_iter().for_each(|id| self.remove(id));
        for id in moved {
            let name = self.state.tree.name(id).to_owned();
            self.relocate(id, directory, &name);
        }
        if let Some(scratch) = scratch {
            self.remove(scratch);
        }
        if let Some(layout) = marker {
            self.add_inode(directory, MARKER, MARKER_MODE.into(), Some((layout, None)));
        }
        Ok(Outcome::Done)
    }

    fn source(&self, path: &DfsPath, scratch: &DfsPath) -> Result<InodeId, Exception> {
        let id = self.visitor().resolve(path, Intent::Find)?.existing()?;
        match self.state.tree.directory(id).filter(|_| path.starts_with(scratch)) {
            None => {
                Err(Kind::HadoopIllegalArgument
                    .because(format!("Cannot publish {path}: it is no directory in {scratch}")))
            }
            Some(source) if source.totals.open_files > 0 => {
                Err(Kind::Io.because(format!("Cannot publish {path}: a file in it is still being written")))
            }
            Some(_) => Ok(id),
        }
    }
}
