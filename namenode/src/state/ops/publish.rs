//! A job's commit as one command, so that its output appears whole and with `_SUCCESS`, or not at all.

use foldhash::HashSet;
use howdah_wire::{DfsPath, Exception, Kind};

use super::{Applied, Change, create::check_name};
use crate::{
    ids::InodeId,
    state::{Access, Intent, Layout, Outcome},
};

const SCRATCH: &str = "_temporary";
const MARKER: &str = "_SUCCESS";
const MARKER_MODE: u16 = 0o644;

impl Change<'_> {
    pub(super) fn publish(&mut self, output: &DfsPath, sources: &[DfsPath], marker: Option<Layout>) -> Applied {
        let (visitor, tree) = (self.visitor(), &self.state.tree);
        let scratch_path = output.child(SCRATCH)?;
        let scratch = visitor.resolve(&scratch_path, Intent::Create)?;
        let directory = visitor.entry(output, Access::WRITE)?;
        visitor.require_removal(scratch)?;
        let scratch = scratch.target();
        scratch.map_or(Ok(()), |id| visitor.require_emptying(id))?;

        let sources = sources.iter().map(|source| self.source(source, &scratch_path)).collect::<Result<Vec<_>, _>>()?;
        let moved: Vec<InodeId> = sources.iter().flat_map(|&id| tree.children_after(id, b"").0).collect();
        let mut names = HashSet::default();
        for name in moved.iter().map(|&id| tree.name(id)).chain(marker.map(|_| MARKER)) {
            check_name(name, directory == InodeId::ROOT)?;
            if !names.insert(name) || tree.child(directory, name).is_some() {
                return Err(
                    Kind::FileAlreadyExists.because(format!("Cannot publish {output}: it would hold {name} twice"))
                );
            }
        }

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
