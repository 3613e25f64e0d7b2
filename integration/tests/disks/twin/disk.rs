//! A file system in memory that knows what is durable, and promises no more than POSIX does.
//!
//! - A write is durable once its file is synced. Until then each of its sectors may reach the disk or not, and so may
//!   the file's new length.
//! - A name is durable once its directory is synced, whatever happens to its file. Until then a directory keeps any
//!   first few of its changes, regardless of other directories.
//! - After a failed sync the file's unsynced sectors count as clean, as on Linux: they stay readable, and no later sync
//!   writes them.

use std::{collections::BTreeMap, sync::Arc};

use fastrand::Rng;

pub(super) const SECTOR_BYTES: usize = 512;

pub(super) type Inode = usize;
pub(super) const ROOT: Inode = 1;

/// Clones are cheap, and share whatever neither has changed.
#[derive(Clone)]
pub(super) struct Disk(Vec<Arc<Node>>);

#[derive(Clone)]
pub(super) enum Node {
    File(File),
    Directory(Directory),
}

#[derive(Clone, Default)]
pub(super) struct File {
    pub(super) cached: Vec<u8>,
    durable: Arc<Vec<u8>>,
    unsynced: Vec<Change>,
    /// Whether a sync has failed since the file was last empty.
    pub(super) has_failed: bool,
}

#[derive(Clone)]
enum Change {
    /// Whole sectors, but for the file's last.
    Write {
        offset: usize,
        sectors: Arc<[u8]>,
    },
    Resize(usize),
}

/// Names that change in one step, each to a node or to none.
type Relink = Vec<(String, Option<Inode>)>;

#[derive(Clone, Default)]
pub(super) struct Directory {
    pub(super) cached: BTreeMap<String, Inode>,
    durable: BTreeMap<String, Inode>,
    unsynced: Vec<Relink>,
}

impl Disk {
    pub(super) fn empty() -> Self {
        Self((0..=ROOT).map(|_| Arc::new(Node::Directory(Directory::default()))).collect())
    }

    pub(super) fn add(&mut self, node: Node) -> Inode {
        self.0.push(Arc::new(node));
        self.0.len() - 1
    }

    pub(super) fn node(&self, inode: Inode) -> &Node {
        &self.0[inode]
    }

    pub(super) fn entries(&self, inode: Inode) -> Option<&BTreeMap<String, Inode>> {
        if let Node::Directory(directory) = self.node(inode) { Some(&directory.cached) } else { None }
    }

    pub(super) fn file(&mut self, inode: Inode) -> &mut File {
        let Node::File(file) = Arc::make_mut(&mut self.0[inode]) else { panic!("{inode} is no file") };
        file
    }

    pub(super) fn directory(&mut self, inode: Inode) -> &mut Directory {
        let Node::Directory(directory) = Arc::make_mut(&mut self.0[inode]) else { panic!("{inode} is no directory") };
        directory
    }

    /// Every node that has a name, with its path from the root.
    pub(super) fn walk(&self) -> Vec<(String, Inode)> {
        let (mut found, mut next) = (vec![(".".to_owned(), ROOT)], 0);
        while let Some((parent, inode)) = found.get(next).cloned() {
            let children = self.entries(inode).into_iter().flatten();
            found.extend(children.map(|(name, &child)| (format!("{parent}/{name}"), child)));
            next += 1;
        }
        found
    }

    /// The disk after a power cut. Of what was unsynced it keeps nothing, or else what `luck` picks.
    pub(super) fn cut_power(&self, mut luck: Option<&mut Rng>) -> Self {
        let survivor = |node: &Arc<Node>| match &**node {
            Node::File(file) if file.unsynced.is_empty() && !file.has_failed && file.cached == *file.durable => {
                Arc::clone(node)
            }
            Node::File(file) => {
                let content = luck.as_mut().map_or_else(|| file.durable.to_vec(), |luck| file.torn(luck));
                Arc::new(Node::File(File { durable: Arc::new(content.clone()), cached: content, ..File::default() }))
            }
            Node::Directory(Directory { durable, unsynced, .. }) => {
                let (mut entries, kept) = (durable.clone(), luck.as_mut().map_or(0, |it| it.usize(..=unsynced.len())));
                unsynced[..kept].iter().for_each(|relink| apply(relink, &mut entries));
                Arc::new(Node::Directory(Directory { durable: entries.clone(), cached: entries, unsynced: vec![] }))
            }
        };
        Self(self.0.iter().map(survivor).collect())
    }
}

impl File {
    pub(super) fn write(&mut self, offset: usize, bytes: &[u8]) {
        overwrite(&mut self.cached, offset, bytes);
        let end = (offset + bytes.len()).next_multiple_of(SECTOR_BYTES).min(self.cached.len());
        let offset = offset - offset % SECTOR_BYTES;
        self.unsynced.push(Change::Write { offset, sectors: self.cached[offset..end].into() });
    }

    pub(super) fn resize(&mut self, length: usize) {
        resize(&mut self.cached, length);
        self.unsynced.push(Change::Resize(length));
        self.has_failed &= length > 0;
    }

    pub(super) fn sync(&mut self) {
        self.durable = Arc::new(self.written_back());
        self.unsynced.clear();
    }

    pub(super) fn fail_sync(&mut self, luck: &mut Rng) {
        self.durable = Arc::new(self.torn(luck));
        self.unsynced = vec![Change::Resize(self.cached.len())];
        self.has_failed = true;
    }

    /// Drops the clean sectors from the cache, and with them what a failed sync has lost.
    pub(super) fn evict(&mut self) {
        (self.cached, self.has_failed) = (self.written_back(), false);
    }

    fn written_back(&self) -> Vec<u8> {
        self.after(|| true)
    }

    fn torn(&self, luck: &mut Rng) -> Vec<u8> {
        // Keeping all of one file and none of another is as telling as shredding both.
        let share = [0.0, 0.5, 0.5, 1.0][luck.usize(..4)];
        let mut content = self.after(|| luck.f32() < share);
        if luck.bool() && content.len() < self.cached.len() {
            resize(&mut content, self.cached.len());
        }
        content
    }

    /// The durable content, with each unsynced sector and change of length that `arrives`.
    fn after(&self, mut arrives: impl FnMut() -> bool) -> Vec<u8> {
        let mut content = self.durable.to_vec();
        for change in &self.unsynced {
            match change {
                Change::Resize(length) if arrives() => resize(&mut content, *length),
                Change::Resize(_) => {}
                Change::Write { offset, sectors } => {
                    for (number, sector) in sectors.chunks(SECTOR_BYTES).enumerate().filter(|_| arrives()) {
                        overwrite(&mut content, offset + number * SECTOR_BYTES, sector);
                    }
                }
            }
        }
        content
    }
}

impl Directory {
    pub(super) fn relink(&mut self, relink: Relink) {
        apply(&relink, &mut self.cached);
        self.unsynced.push(relink);
    }

    pub(super) fn sync(&mut self) {
        self.durable = self.cached.clone();
        self.unsynced.clear();
    }
}

fn apply(relink: &Relink, entries: &mut BTreeMap<String, Inode>) {
    for (name, inode) in relink {
        match inode {
            Some(inode) => entries.insert(name.clone(), *inode),
            None => entries.remove(name),
        };
    }
}

/// `Vec::resize` goes byte by byte in a build without optimization.
fn resize(content: &mut Vec<u8>, length: usize) {
    content.truncate(length);
    content.extend_from_slice(&vec![0; length - content.len()]);
}

fn overwrite(content: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    if content.len() < offset + bytes.len() {
        resize(content, offset + bytes.len());
    }
    content[offset..][..bytes.len()].copy_from_slice(bytes);
}
