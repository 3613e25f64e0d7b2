//! A [`Disk`] as a mounted file system, with a watcher that sees each change before it is made, and may fail it.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use fastrand::Rng;
use howdah_integration::{Command, as_root};
use rustix::{
    io::Errno,
    process::{getegid, geteuid},
};
use tempfile::TempDir;

use super::{
    disk::{Disk, Inode, Node, SECTOR_BYTES},
    fuse,
};

/// Is told a call, as a verb and a path, and the disk before it.
type Watcher = Box<dyn FnMut(&str, &Disk) -> Result<(), Errno> + Send>;

pub(super) struct Mount {
    point: TempDir,
    machine: Arc<Mutex<Machine>>,
}

/// One run of a program on a disk.
pub(super) struct Machine {
    pub(super) disk: Disk,
    /// Each file that was synced again after its sync had failed.
    pub(super) retried: Vec<String>,
    /// What each opened directory held at that time.
    pub(super) listings: Vec<Vec<(String, Inode)>>,
    /// The last name that each node had.
    paths: HashMap<Inode, String>,
    /// Files that are read through the kernel's page cache.
    in_kernel: HashSet<Inode>,
    watcher: Watcher,
    luck: Rng,
}

impl Mount {
    pub(super) fn new(disk: Disk, seed: u64, watcher: Watcher) -> Self {
        let point = TempDir::with_prefix("howdah-twin-").unwrap();
        let (user, group) = (geteuid().as_raw(), getegid().as_raw());
        let options = format!("fd=0,rootmode=40000,user_id={user},group_id={group}");
        let mount = as_root("mount").args(["--internal-only", "-t", "fuse", "-o", &options, "twin"]).arg(point.path());
        let device = File::options().read(true).write(true).open("/dev/fuse").expect("this test needs /dev/fuse");
        let mounted = mount.into_std().stdin(device.try_clone().unwrap()).output().unwrap();
        assert!(mounted.status.success(), "cannot mount the twin: {mounted:?}");

        let (retried, listings, in_kernel, luck) = (Vec::new(), Vec::new(), HashSet::new(), Rng::with_seed(seed));
        let paths = disk.walk().into_iter().map(|(path, inode)| (inode, path)).collect();
        let machine = Arc::new(Mutex::new(Machine { disk, retried, listings, paths, in_kernel, watcher, luck }));
        let served = Arc::clone(&machine);
        thread::spawn(move || fuse::serve(device, |request| request.run(&mut served.lock().unwrap())));
        let mount = Self { point, machine };
        mount.hand_lost_writes_to_the_kernel();
        mount
    }

    pub(super) fn path(&self) -> &Path {
        self.point.path()
    }

    pub(super) fn machine(&self) -> MutexGuard<'_, Machine> {
        self.machine.lock().unwrap()
    }

    /// What a failed sync has lost stays readable until a program evicts it, which only the kernel hears of. So from
    /// here on the kernel's cache holds those bytes, and the twin the truth.
    fn hand_lost_writes_to_the_kernel(&self) {
        let disk = self.machine().disk.clone();
        for (path, inode) in disk.walk() {
            if matches!(disk.node(inode), Node::File(file) if file.has_failed) {
                self.machine().in_kernel.insert(inode);
                // By another process: one that waits for its own file system cannot be killed.
                Command::new("cat").arg(self.path().join(path)).succeeds();
                self.machine().disk.file(inode).evict();
            }
        }
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        as_root("umount").args(["--lazy", "--no-canonicalize"]).arg(self.path()).run();
    }
}

impl Machine {
    pub(super) fn is_in_kernel(&self, inode: Inode) -> bool {
        self.in_kernel.contains(&inode)
    }

    pub(super) fn child(&self, parent: Inode, name: &str) -> Result<Inode, Errno> {
        self.disk.entries(parent).and_then(|entries| entries.get(name)).copied().ok_or(Errno::NOENT)
    }

    pub(super) fn open_listing(&mut self, directory: Inode) -> usize {
        self.listings.push(self.disk.entries(directory).cloned().into_iter().flatten().collect());
        self.listings.len() - 1
    }

    pub(super) fn create(&mut self, parent: Inode, name: &str, node: Node) -> Result<Inode, Errno> {
        let path = format!("{}/{name}", self.path_of(parent));
        self.announce("create", &path)?;
        let inode = self.disk.add(node);
        self.paths.insert(inode, path);
        self.disk.directory(parent).relink(vec![(name.to_owned(), Some(inode))]);
        Ok(inode)
    }

    pub(super) fn remove(&mut self, parent: Inode, name: &str) -> Result<(), Errno> {
        let inode = self.child(parent, name)?;
        if self.disk.entries(inode).is_some_and(|entries| !entries.is_empty()) {
            return Err(Errno::NOTEMPTY);
        }
        self.announce("remove", &self.path_of(inode))?;
        self.disk.directory(parent).relink(vec![(name.to_owned(), None)]);
        Ok(())
    }

    pub(super) fn rename(&mut self, from: (Inode, &str), to: (Inode, &str)) -> Result<(), Errno> {
        let inode = self.child(from.0, from.1)?;
        self.announce("rename", &self.path_of(inode))?;
        self.paths.insert(inode, format!("{}/{}", self.path_of(to.0), to.1));
        let (old, new) = ((from.1.to_owned(), None), (to.1.to_owned(), Some(inode)));
        if from.0 == to.0 {
            self.disk.directory(from.0).relink(vec![old, new]);
        } else {
            self.disk.directory(from.0).relink(vec![old]);
            self.disk.directory(to.0).relink(vec![new]);
        }
        Ok(())
    }

    pub(super) fn resize(&mut self, inode: Inode, length: usize) -> Result<(), Errno> {
        self.announce("resize", &self.path_of(inode)).map(|()| self.disk.file(inode).resize(length))
    }

    /// A write that fails may have been made up to the end of any sector. Linux finds room for a page, and reads it,
    /// before it copies a byte into it, so it stops at fewer places than that.
    pub(super) fn write(&mut self, inode: Inode, offset: usize, bytes: &[u8]) -> Result<(), Errno> {
        let outcome = self.announce("write", &self.path_of(inode));
        let made_bytes = match outcome {
            Ok(()) => bytes.len(),
            Err(_) => {
                let sectors = offset / SECTOR_BYTES..=(offset + bytes.len()).div_ceil(SECTOR_BYTES);
                (self.luck.usize(sectors) * SECTOR_BYTES).saturating_sub(offset).min(bytes.len())
            }
        };
        self.disk.file(inode).write(offset, &bytes[..made_bytes]);
        outcome
    }

    pub(super) fn sync(&mut self, inode: Inode) -> Result<(), Errno> {
        let path = self.path_of(inode);
        let outcome = self.announce("sync", &path);
        match (self.disk.node(inode), outcome) {
            (Node::Directory(_), Ok(())) => self.disk.directory(inode).sync(),
            (Node::Directory(_), Err(_)) => {}
            (Node::File(file), Ok(())) => {
                self.retried.extend(file.has_failed.then_some(path));
                self.disk.file(inode).sync();
            }
            (Node::File(_), Err(_)) => self.disk.file(inode).fail_sync(&mut self.luck),
        }
        outcome
    }

    fn announce(&mut self, verb: &str, path: &str) -> Result<(), Errno> {
        (self.watcher)(&format!("{verb} {path}"), &self.disk)
    }

    fn path_of(&self, inode: Inode) -> String {
        self.paths[&inode].clone()
    }
}
