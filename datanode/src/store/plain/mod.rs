//! Replicas as plain files: the data in one, and its sums beside it in Hadoop's layout.
//!
//! The directory is the only record. A meta file is created before its data and removed after it, so a crash can
//! orphan only a meta file, and data that is found without one is left alone. The caller lets one change to a block
//! happen at a time.

mod files;
mod name;

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use howdah_wire::{checksum::Checksum, proto::node::Replica, transfer::short_circuit::ReplicaFiles};
use parking_lot::RwLock;

pub(super) use self::files::OpenFiles;
use self::name::Name;
use super::{Block, extent::Extent, log::Stretch, remove_if_present};
use crate::{envelope::about, rules::Held};

pub(super) struct PlainReplicas {
    root: Arc<Path>,
    index: RwLock<Index>,
}

/// The finalized replicas.
#[derive(Default)]
struct Index {
    replicas: BTreeMap<u64, Replica>,
    data_bytes: u64,
}

impl Index {
    fn insert(&mut self, replica: Replica) {
        self.remove(replica.block_id);
        self.data_bytes += replica.length;
        self.replicas.insert(replica.block_id, replica);
    }

    fn remove(&mut self, block_id: u64) {
        self.data_bytes -= self.replicas.remove(&block_id).map_or(0, |replica| replica.length);
    }
}

fn finalized_name(replica: Replica) -> Name {
    Name { block: replica.into(), is_finalized: true }
}

impl PlainReplicas {
    /// Loads the finalized replicas, and lists the open ones.
    pub(super) fn load(root: PathBuf) -> io::Result<(Self, Vec<Block>)> {
        let (mut index, mut unfinished) = (Index::default(), Vec::new());
        let mut names = list(&root).map_err(about(&root))?;
        // A crash can leave a replaced meta file beside its successor. Of equals the open one stays, and is verified.
        names.sort_unstable_by_key(|name| (name.block.id, Reverse(name.block.stamp), name.is_finalized));
        for pair in names.windows(2).filter(|pair| pair[0].block.id == pair[1].block.id) {
            remove_if_present(&pair[1].meta(&root))?;
        }
        names.dedup_by_key(|name| name.block.id);
        for name in names {
            let data = name.data(&root);
            match fs::metadata(&data) {
                Ok(data) if name.is_finalized => index.insert(name.block.with_length(data.len())),
                Ok(_) => unfinished.push(name.block),
                Err(error) if error.kind() == io::ErrorKind::NotFound => remove(&root, name)?,
                Err(error) => return Err(about(&data)(error)),
            }
        }
        Ok((Self { root: root.into(), index: RwLock::new(index) }, unfinished))
    }

    /// Reopens what a crash left of an open replica, if anything.
    pub(super) fn salvage(&self, block: Block, logged: &[Stretch]) -> io::Result<Option<(OpenFiles, Extent)>> {
        OpenFiles::salvage(Arc::clone(&self.root), block, logged)
    }

    /// Starts an open replica with what it had in memory.
    pub(super) fn create(&self, block: Block, checksum: Checksum, data: &[u8], sums: &[u8]) -> io::Result<OpenFiles> {
        OpenFiles::create(Arc::clone(&self.root), block, checksum, data, sums)
    }

    /// Takes in durable files from elsewhere on this disk, in place of the block's open or finalized ones.
    pub(super) fn adopt(&self, files: &mut OpenFiles, new: Held, old_open: Option<Block>) -> io::Result<()> {
        let Held { replica, is_finalized } = new;
        let old = old_open.map(|block| Name { block, is_finalized: false });
        let old = old.or_else(|| self.get(replica.block_id).map(finalized_name));
        files.move_to(Arc::clone(&self.root), Name { block: replica.into(), is_finalized }, old, replica.length)?;
        let mut index = self.index.write();
        if is_finalized {
            index.insert(replica)
        } else {
            index.remove(replica.block_id)
        }
        Ok(())
    }

    /// Gives a block's files second names under another root, durably, and says whether it has any.
    pub(super) fn link_into(&self, root: &Path, block: Block) -> io::Result<bool> {
        let names = [true, false].map(|is_finalized| Name { block, is_finalized });
        let Some(name) = names.into_iter().find(|name| name.meta(&self.root).exists()) else { return Ok(false) };
        howdah_disk::create_directory(&name.directory(root))?;
        for file in [Name::data, Name::meta] {
            remove_if_present(&file(name, root))?;
            fs::hard_link(file(name, &self.root), file(name, root))?;
        }
        howdah_disk::sync_directory(&name.directory(root)).map(|()| true)
    }

    /// Of a finalized replica's data.
    pub(super) fn inode(&self, block_id: u64) -> Option<u64> {
        Some(fs::metadata(finalized_name(self.get(block_id)?).data(&self.root)).ok()?.ino())
    }

    /// Opens a finalized replica for writing under a stamp. It stays listed until `publish` has its files.
    pub(super) fn reopen<T>(&self, old: Replica, stamp: u64, publish: impl FnOnce(OpenFiles) -> T) -> io::Result<T> {
        let files = OpenFiles::reopen(Arc::clone(&self.root), finalized_name(old), old.length, stamp)?;
        let published = publish(files);
        self.index.write().remove(old.block_id);
        Ok(published)
    }

    pub(super) fn finalize(&self, files: &mut OpenFiles, length_bytes: u64, durably: bool) -> io::Result<()> {
        let block = files.finalize(durably)?;
        self.index.write().insert(block.with_length(length_bytes));
        Ok(())
    }

    pub(super) fn get(&self, block_id: u64) -> Option<Replica> {
        self.index.read().replicas.get(&block_id).copied()
    }

    pub(super) fn page(&self, first_id: u64, count: usize) -> Vec<Replica> {
        self.index.read().replicas.range(first_id..).take(count).map(|(_, &replica)| replica).collect()
    }

    /// The number of replicas, and about how many bytes they take with their sums.
    pub(super) fn totals(&self) -> (usize, u64) {
        let index = self.index.read();
        (index.replicas.len(), index.data_bytes + Checksum::default().sums_bytes(index.data_bytes))
    }

    /// Opens a replica for reading. This may fail while the replica is being changed.
    pub(super) fn files(&self, block_id: u64) -> io::Result<Option<(Replica, ReplicaFiles)>> {
        let Some(replica) = self.get(block_id) else { return Ok(None) };
        let name = finalized_name(replica);
        let [data, meta] =
            [name.data(&self.root), name.meta(&self.root)].map(|path| File::open(&path).map_err(about(&path)));
        Ok(Some((replica, ReplicaFiles { data: data?, meta: meta? })))
    }

    /// Drops the entry of a replica whose files have vanished.
    pub(super) fn forget(&self, block_id: u64) {
        self.index.write().remove(block_id);
    }

    /// Gives a replica its new stamp, and says whether there was one.
    pub(super) fn restamp(&self, block: Block) -> io::Result<bool> {
        let Some(old) = self.get(block.id) else { return Ok(false) };
        let new = Replica { generation_stamp: block.stamp, ..old };
        let name = finalized_name(old);
        // The close that failed may not have asked for a sync, and this one cannot say.
        [name.data(&self.root), name.meta(&self.root)].iter().try_for_each(|path| File::open(path)?.sync_data())?;
        fs::rename(name.meta(&self.root), finalized_name(new).meta(&self.root))?;
        self.index.write().insert(new);
        howdah_disk::sync_directory(&name.directory(&self.root))?;
        Ok(true)
    }

    /// Deletes a replica, unless its stamp is newer. If a crash brings it back, the next full report removes it again.
    pub(super) fn delete(&self, block: Block) -> io::Result<()> {
        if let Some(replica) = self.get(block.id).filter(|replica| block.condemns(replica.generation_stamp)) {
            remove(&self.root, finalized_name(replica))?;
            self.index.write().remove(block.id);
        }
        Ok(())
    }
}

/// The meta files that lie where they belong.
fn list(root: &Path) -> io::Result<Vec<Name>> {
    howdah_disk::open_directory(root)?;
    let mut names = Vec::new();
    for directory in fs::read_dir(root)? {
        let directory = directory?.path();
        if !directory.is_dir() {
            continue;
        }
        howdah_disk::sync_directory(&directory)?;
        for file in fs::read_dir(&directory)? {
            let name = file?.file_name().to_str().and_then(Name::parse);
            names.extend(name.filter(|name| name.directory(root) == directory));
        }
    }
    Ok(names)
}

fn remove(root: &Path, name: Name) -> io::Result<()> {
    [name.data(root), name.meta(root)].iter().try_for_each(|path| remove_if_present(path))
}
