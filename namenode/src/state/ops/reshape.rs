//! Changing a file that was closed: appending, truncating, joining, and changing its replication.

use foldhash::HashSet;
use howdah_wire::{DfsPath, Exception, Kind};

use super::{Applied, Change};
use crate::{
    ids::{BlockLength, BlockVersion, InodeId},
    state::{
        Access, Claimant, Event, Intent, Located, Outcome, State,
        files::{Lease, Recovery},
        tree::Totals,
    },
};

impl State {
    /// The block that an append would continue: the last, if it has room.
    pub(crate) fn partial_block(&self, file: InodeId) -> Option<BlockVersion> {
        self.last_block(file).filter(|last| last.length.get() < self.tree.profile(file).block_bytes)
    }

    /// The block that a cut at `length` would go through, and how much of it would stay.
    pub(crate) fn block_cut_at(&self, file: InodeId, length: u64) -> Option<(BlockVersion, BlockLength)> {
        let mut left = length;
        for block in self.blocks_of(file).iter().map(|&id| self.files.version(id)) {
            if left < block.length.get() {
                return (left > 0).then(|| (block, BlockLength::new(left)));
            }
            left -= block.length.get();
        }
        None
    }
}

impl Change<'_> {
    /// Declines if `located` is out of date.
    pub(super) fn append(
        &mut self,
        path: &DfsPath,
        claimant: &Claimant,
        new_block: bool,
        located: Option<&Located>,
    ) -> Applied {
        let Some(file) = self.visitor().resolve(path, Intent::Find)?.target() else {
            return Err(Kind::FileNotFound
                .because(format!("Failed to append to non-existent file {path} for client {}", claimant.host)));
        };
        if self.state.tree.inode(file).is_directory() {
            return Err(Kind::FileAlreadyExists
                .because(format!("Cannot append to directory {path}; already exists as a directory.")));
        }
        self.visitor().require(file, Access::WRITE)?;
        self.require_closed(file, "APPEND_FILE", claimant)?;
        self.require_known_end(file)?;

        let mut lease = Lease::new(claimant);
        let reopened = self.state.partial_block(file).filter(|_| !new_block);
        if let Some(block) = reopened {
            let Some(located) = current(located, block, path)? else { return Ok(Outcome::Declined) };
            self.require_space(file, self.state.tree.profile(file).block_bytes - block.length.get())?;
            lease.pipeline = Some(located.nodes.clone());
            lease.inherited_bytes = block.length.get();
        }
        self.edit(file, |change| change.state.files.leases.insert(file, lease));
        self.state.events.extend(reopened.map(Event::Reopened));
        Ok(Outcome::File(file))
    }

    /// Yields the file if the cut goes through a block, which is then left to recovery. Declines as `append` does.
    pub(super) fn truncate(
        &mut self,
        path: &DfsPath,
        claimant: &Claimant,
        length: u64,
        located: Option<&Located>,
    ) -> Applied {
        let file = self.writable_file(path)?;
        self.require_closed(file, "TRUNCATE_FILE", claimant)?;
        self.require_known_end(file)?;
        let old_length = self.state.files.length_bytes(file, self.state.tree.inode(file));
        if length > old_length {
            return Err(Kind::HadoopIllegalArgument.because(format!(
                "Cannot truncate to a larger file size. Current size: {old_length}, truncate size: {length}."
            )));
        }
        if length == old_length {
            return Ok(Outcome::Done);
        }
        let cut = match self.state.block_cut_at(file, length) {
            None => None,
            Some((block, kept)) => match current(located, block, path)? {
                None => return Ok(Outcome::Declined),
                Some(located) => Some((located, kept)),
            },
        };

        let kept_length = length + cut.map_or(0, |(located, kept)| located.block.length.get() - kept.get());

        self.edit(file, |change| {
            while change.state.files.length_bytes(file, change.state.tree.inode(file)) > kept_length {
                let block = change.pop_block(file).expect("bytes are in blocks");
                change.state.events.push(Event::Freed { block: block.id, pipeline: Vec::new() });
            }
            if let Some((Located { block, nodes }, kept)) = cut {
                let recovery = Some(Recovery { stamp: change.next_stamp(), is_cut: true });
                let (pipeline, inherited_bytes) = (Some(nodes.clone()), kept.get());
                change
                    .state
                    .files
                    .leases
                    .insert(file, Lease { pipeline, inherited_bytes, recovery, ..Lease::new(claimant) });
                change.state.files.revise_last_block(BlockVersion { length: kept, ..*block });
                change.state.events.push(Event::Reopened(*block));
            }
        });
        self.mark_modified(file);
        Ok(if cut.is_some() { Outcome::File(file) } else { Outcome::Done })
    }

    pub(super) fn concat(&mut self, target: &DfsPath, sources: &[DfsPath], blocks_max: usize) -> Applied {
        let file = self.writable_file(target)?;
        if self.state.files.leases.get(file).is_some() {
            return Err(
                Kind::HadoopIllegalArgument.because(format!("concat: target file {target} is under construction"))
            );
        }
        let sources = sources.iter().map(|path| self.concat_source(path, file)).collect::<Result<Vec<_>, _>>()?;
        if sources.iter().collect::<HashSet<_>>().len() < sources.len() {
            return Err(Kind::HadoopIllegalArgument.because("concat: at least two of the source files are the same"));
        }
        sources.iter().chain([&file]).try_for_each(|&id| self.require_known_end(id))?;
        let block_count = |&id| self.state.blocks_of(id).len();
        if sources.iter().chain([&file]).map(block_count).sum::<usize>() > blocks_max {
            return Err(
                Kind::Io.because(format!("concat: {target} would have more than the limit of {blocks_max} blocks"))
            );
        }
        let moved = sources.iter().fold(Totals::default(), |sum, &id| sum + self.weight(id));
        let replication = self.state.tree.profile(file).replication;
        let space_bytes = moved.length_bytes.wrapping_mul(replication.into()).wrapping_sub(moved.space_bytes);
        self.state.require_room(
            self.state.tree.inode(file).parent,
            Totals { space_bytes, ..Totals::default() },
            None,
        )?;

        for source in sources {
            let mut blocks = Vec::new();
            self.edit(source, |change| blocks.extend(std::iter::from_fn(|| change.pop_block(source))));
            if self.state.tree.profile(source).replication != replication {
                self.state.events.extend(blocks.iter().map(|block| Event::Misreplicated(block.id)));
            }
            self.remove(source);
            self.edit(file, |change| {
                blocks.into_iter().rev().for_each(|block| change.push_block(file, block));
            });
        }
        self.mark_modified(file);
        Ok(Outcome::Done)
    }

    /// A stranded block can still turn out longer, so its file must stay as it is.
    fn require_known_end(&self, file: InodeId) -> Result<(), Exception> {
        self.state.files.stranded.get(file).map_or(Ok(()), |_| {
            Err(Kind::Io.because(format!(
                "Cannot change {}: its last block was being written to DataNodes that are gone. Bring one of them \
                 back, or delete the file",
                self.state.tree.path_of(file)
            )))
        })
    }

    /// A directory that the user may not write is refused for that, and not for being a directory.
    fn writable_file(&self, path: &DfsPath) -> Result<InodeId, Exception> {
        self.visitor().entry(path, Access::WRITE)?;
        self.visitor().file(path, Access::NONE)
    }

    fn concat_source(&self, path: &DfsPath, target: InodeId) -> Result<InodeId, Exception> {
        let (visitor, tree) = (self.visitor(), &self.state.tree);
        let place = visitor.resolve(path, Intent::Find)?;
        place.target().map_or(Ok(()), |id| visitor.require(id, Access::READ))?;
        visitor.require_removal(place)?;
        let source = visitor.file(path, Access::NONE)?;
        let fault = if tree.parent(source) != tree.parent(target) {
            "is not in the same directory with the target"
        } else if source == target {
            "is the same with the target file"
        } else if self.state.files.leases.get(source).is_some() || self.state.last_block(source).is_none() {
            "is empty or under construction, and cannot join"
        } else if tree.profile(source).block_bytes > tree.profile(target).block_bytes {
            "has a greater preferred block size than"
        } else {
            return Ok(source);
        };
        Err(Kind::HadoopIllegalArgument.because(format!("concat: source file {path} {fault} {}", tree.path_of(target))))
    }

    pub(super) fn set_replication(&mut self, path: &DfsPath, replication: u16) -> Applied {
        let Some(file) = self.visitor().resolve(path, Intent::Find)?.target() else { return Ok(Outcome::Declined) };
        self.visitor().require(file, Access::WRITE)?;
        if self.state.tree.inode(file).is_directory() {
            return Ok(Outcome::Declined);
        }
        let old = i64::from(self.state.tree.profile(file).replication);
        let space_bytes = (self.weight(file).space_bytes / old).wrapping_mul(i64::from(replication) - old);
        self.state.require_room(
            self.state.tree.inode(file).parent,
            Totals { space_bytes, ..Totals::default() },
            None,
        )?;
        self.edit(file, |change| change.state.tree.edit_profile(file, |profile| profile.replication = replication));
        let State { files, tree, events, .. } = self.state;
        events.extend(files.blocks_of(file, tree.inode(file)).iter().map(|&block| Event::Misreplicated(block)));
        Ok(Outcome::Done)
    }

    /// Refuses `action` on a file that somebody has open.
    pub(super) fn require_closed(
        &self,
        file: InodeId,
        action: &str,
        Claimant { holder, host }: &Claimant,
    ) -> Result<(), Exception> {
        let (kind, reason) = match self.state.files.leases.get(file) {
            None => return Ok(()),
            Some(Lease { recovery: Some(_), .. }) => {
                (Kind::RecoveryInProgress, "lease recovery is in progress. Try again later.".to_owned())
            }
            Some(lease) if lease.holder == *holder => {
                (Kind::AlreadyBeingCreated, format!("{holder} is already the current lease holder."))
            }
            Some(lease) => (
                Kind::AlreadyBeingCreated,
                format!("this file lease is currently owned by {} on {}", lease.holder, lease.host),
            ),
        };
        Err(kind.because(format!(
            "Failed to {action} {} for {holder} on {host} because {reason}",
            self.state.tree.path_of(file)
        )))
    }
}

/// What the NameNode found of a block's replicas, unless that was of another block or version.
fn current<'a>(
    located: Option<&'a Located>,
    block: BlockVersion,
    path: &DfsPath,
) -> Result<Option<&'a Located>, Exception> {
    match located.filter(|located| located.block == block) {
        Some(located) if located.nodes.is_empty() => {
            Err(Kind::Io.because(format!("Cannot change {path}: no living DataNode has a good replica of {block}")))
        }
        located => Ok(located),
    }
}
