//! Writing a file: adding blocks, repairing their pipelines, and closing. Only the lease's holder may.
//!
//! That a finished block has a replica is soft state, so the service checks it before it submits these commands.

use howdah_wire::{Exception, Kind};

use super::{Applied, Change};
use crate::{
    ids::{BlockId, BlockLength, BlockVersion, GenerationStamp, InodeId, NodeId},
    state::{Event, Intent, Outcome, State, User, Writer, files::Lease},
};

impl State {
    /// The file that `writer` names, if it holds that file's lease.
    pub(crate) fn leased_file(&self, user: &User, writer: &Writer) -> Result<InodeId, Exception> {
        let file = self.named_file(user, writer)?;
        self.visit(user).require_unstaged(file, [])?;
        let refusal = match self.files.leases.get(file) {
            Some(lease) if lease.recovery.is_some() => "The lease is being recovered:".to_owned(),
            Some(lease) if lease.holder == writer.holder => return Ok(file),
            Some(lease) => format!("Client (={}) is not the lease owner (={}):", writer.holder, lease.holder),
            None if self.tree.inode(file).is_directory() => "INode is not a regular file:".to_owned(),
            None => "File is not open for writing:".to_owned(),
        };
        Err(Kind::LeaseExpired.because(format!("{refusal} {} (inode {file:?})", self.tree.path_of(file))))
    }

    fn named_file(&self, user: &User, writer: &Writer) -> Result<InodeId, Exception> {
        let visitor = self.visit(user);
        let Some(file) = writer.file else { return visitor.resolve(&writer.path, Intent::Find)?.existing() };
        let gone = || Kind::FileNotFound.because(format!("File does not exist: {} (inode {file:?})", writer.path));
        visitor.enter(self.tree.root_of(file).ok_or_else(gone)?)?;
        Ok(file)
    }

    pub(crate) fn last_block(&self, file: InodeId) -> Option<BlockVersion> {
        self.files.last_block(file, self.tree.inode(file))
    }
}

/// Whether both name the same block under the same stamp, or no block.
fn same(left: Option<BlockVersion>, right: Option<BlockVersion>) -> bool {
    left.map(|block| (block.id, block.stamp)) == right.map(|block| (block.id, block.stamp))
}

impl Change<'_> {
    /// Finishes `previous` and starts a block after it. The outcome is the file, whose last block is the new one.
    pub(super) fn add_block(
        &mut self,
        writer: &Writer,
        previous: Option<BlockVersion>,
        pipeline: &[NodeId],
    ) -> Applied {
        let file = self.state.leased_file(self.user, writer)?;
        let (files, last) = (&self.state.files, self.state.last_block(file));
        // A client that appends after a full block is not told of that block.
        if !same(previous, last) && (previous.is_some() || files.pipeline(file).is_some()) {
            let before_last = self.state.blocks_of(file).iter().copied().nth_back(1);
            let is_unused = files.pipeline(file).is_some() && last.is_some_and(|last| last.length.get() == 0);
            if is_unused && (previous.is_none() || same(previous, before_last.map(|id| files.version(id)))) {
                return Ok(Outcome::File(file)); // A repeat of the call that added the last block.
            }
            return Err(mismatch("allocate a block in", writer, previous, last));
        }
        self.require_no_loss(writer, file, previous)?;
        // An unfinished block already counts as full, so only what the one before it holds is new.
        let block_bytes = self.state.tree.profile(file).block_bytes;
        self.require_space(
            file,
            previous.filter(|_| files.pipeline(file).is_some()).map_or(block_bytes, |block| block.length.get()),
        )?;
        self.edit(file, |change| {
            change.finish_block(file, previous);
            change.state.meta.last_block += 1;
            let id = BlockId::new(change.state.meta.last_block);
            let block = BlockVersion { id, stamp: change.next_stamp(), length: BlockLength::new(0) };
            change.push_block(file, block);
            change.lease(file).pipeline = Some(pipeline.to_vec());
        });
        Ok(Outcome::File(file))
    }

    pub(super) fn abandon_block(&mut self, writer: &Writer, block: BlockVersion) -> Applied {
        let file = self.state.leased_file(self.user, writer)?;
        // A block that has bytes was flushed or appended to, and those must not go.
        if self.unfinished_block(file).is_some_and(|last| last.id == block.id && last.length.get() == 0) {
            self.edit(file, |change| change.discard_block(file));
        }
        Ok(Outcome::Done)
    }

    pub(super) fn flush(&mut self, writer: &Writer, length: Option<BlockLength>) -> Applied {
        let file = self.state.leased_file(self.user, writer)?;
        if let (Some(last), Some(length)) = (self.unfinished_block(file), length) {
            let length = length.max(last.length);
            self.edit(file, |change| change.state.files.revise_last_block(BlockVersion { length, ..last }));
        }
        Ok(Outcome::Done)
    }

    pub(super) fn mint_stamp(&mut self, holder: &str, block: BlockVersion) -> Applied {
        self.file_receiving(block, holder)?;
        Ok(Outcome::Stamp(self.next_stamp()))
    }

    pub(super) fn update_pipeline(&mut self, holder: &str, block: BlockVersion, pipeline: &[NodeId]) -> Applied {
        let file = self.file_receiving(block, holder)?;
        let old = self.state.files.version(block.id);
        if block.stamp <= old.stamp || block.stamp.get() > self.state.meta.last_stamp || block.length < old.length {
            return Err(
                Kind::Io.because(format!("Cannot update {old} to {block}: it needs a new stamp and no fewer bytes"))
            );
        }
        self.edit(file, |change| change.state.files.revise_last_block(block));
        self.replace_pipeline(file, old, pipeline);
        Ok(Outcome::Done)
    }

    pub(super) fn complete(&mut self, writer: &Writer, last: Option<BlockVersion>) -> Applied {
        let file = self.state.named_file(self.user, writer)?;
        let actual = self.state.last_block(file);
        let is_closed = self.state.files.leases.get(file).is_none() && !self.state.tree.inode(file).is_directory();
        if is_closed && (last == actual || last.is_none()) {
            return Ok(Outcome::Done); // A repeat of the call that closed it.
        }
        self.state.leased_file(self.user, writer)?;
        // A client that appended nothing may name no block.
        let last = last.or(self.unfinished_block(file).filter(|block| block.length.get() > 0));
        if !same(last, actual) && (last.is_some() || self.unfinished_block(file).is_some()) {
            return Err(mismatch("close", writer, last, actual));
        }
        self.require_no_loss(writer, file, last)?;
        self.close(file, last);
        Ok(Outcome::Done)
    }

    /// Refuses to finish a block with fewer bytes than it is known to have.
    fn require_no_loss(&self, writer: &Writer, file: InodeId, claimed: Option<BlockVersion>) -> Result<(), Exception> {
        match claimed.zip(self.unfinished_block(file)) {
            Some((claimed, known)) if claimed.length < known.length => Err(Kind::Io.because(format!(
                "Cannot finish {claimed} of {} at {:?} bytes: it has {:?}",
                writer.path, claimed.length, known.length
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn close(&mut self, file: InodeId, last: Option<BlockVersion>) {
        self.edit(file, |change| {
            change.finish_block(file, last);
            change.state.files.leases.remove(file);
        });
        self.mark_modified(file);
    }

    /// The nodes that drop out may be left with a replica of `old`.
    pub(super) fn replace_pipeline(&mut self, file: InodeId, old: BlockVersion, pipeline: &[NodeId]) {
        let dropped = self
            .lease(file)
            .pipeline
            .replace(pipeline.to_vec())
            .into_iter()
            .flatten()
            .filter(|node| !pipeline.contains(node));
        self.state.events.extend(dropped.map(|node| Event::LeftBehind { version: old, node }));
    }

    /// Fixes the last block as `version`, unless it is finished already. No finished block is empty.
    fn finish_block(&mut self, file: InodeId, version: Option<BlockVersion>) {
        let Some(version) = version.filter(|_| self.state.files.pipeline(file).is_some()) else { return };
        if version.length.get() == 0 {
            return self.discard_block(file);
        }
        let lease = self.lease(file);
        (lease.pipeline, lease.inherited_bytes) = (None, 0);
        self.state.files.revise_last_block(version);
        self.state.events.push(Event::Finished(version));
    }

    fn discard_block(&mut self, file: InodeId) {
        let pipeline = self.lease(file).pipeline.take().expect("only an unfinished block is discarded");
        let block = self.pop_block(file).expect("a pipeline has a block");
        self.state.events.push(Event::Freed { block: block.id, pipeline });
    }

    fn unfinished_block(&self, file: InodeId) -> Option<BlockVersion> {
        self.state.files.pipeline(file).and(self.state.last_block(file))
    }

    pub(super) fn lease(&mut self, file: InodeId) -> &mut Lease {
        self.state.files.leases.get_mut(file).expect("the lease was checked")
    }

    /// The file of an unfinished block, if `holder` is writing it.
    fn file_receiving(&self, block: BlockVersion, holder: &str) -> Result<InodeId, Exception> {
        let file = (self.state.pipeline_of(block.id).and(self.state.files.blocks.get(block.id)))
            .ok_or_else(|| Kind::Io.because(format!("{block} does not exist, or is not being written")))?
            .file;
        let root = self
            .state
            .tree
            .root_of(file)
            .ok_or_else(|| Kind::Io.because(format!("The file of {block} was deleted")))?;
        self.visitor().enter(root)?;
        self.visitor().require_unstaged(file, [])?;
        if self.state.files.leases.get(file).is_none_or(|lease| *lease.holder != *holder || lease.recovery.is_some()) {
            return Err(Kind::LeaseExpired
                .because(format!("Lease mismatch: {block} is accessed by a non lease holder {holder}")));
        }
        Ok(file)
    }

    pub(super) fn next_stamp(&mut self) -> GenerationStamp {
        self.state.meta.last_stamp += 1;
        GenerationStamp::new(self.state.meta.last_stamp)
    }
}

fn mismatch(action: &str, writer: &Writer, claimed: Option<BlockVersion>, actual: Option<BlockVersion>) -> Exception {
    let [claimed, actual] =
        [claimed, actual].map(|block| block.map_or("no block".to_owned(), |block| block.to_string()));
    Kind::Io.because(format!(
        "Cannot {action} {}: the client says that it ends in {claimed}, but it ends in {actual}",
        writer.path
    ))
}
