//! A small ext4 file system on a loop device, which a test can fill, or cut the power to. Mounting it takes root.
//!
//! The image holds what the kernel has handed to the device, and nothing that is only in the file system's cache. So a
//! copy of it is what a disk would hold after a power cut.

use std::{
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustix::{
    fs::{major, minor},
    process::{getegid, geteuid},
};
use tempfile::TempDir;

use crate::{Command, as_root, eventually};

/// ext4 would otherwise commit its journal every five seconds, and hide a missing sync.
const MOUNT_OPTIONS: &str = "loop,commit=600,noinit_itable";
/// The place of the number of requests under way, in a block device's `stat` file.
const IN_FLIGHT_FIELD: usize = 8;

pub struct LoopDisk {
    root: TempDir,
}

impl LoopDisk {
    /// An empty file system that the caller owns. None of it is reserved for root.
    #[track_caller]
    pub fn new(size_bytes: u64) -> Self {
        let disk = Self { root: TempDir::with_prefix("howdah-disk-").expect("a temporary directory") };
        File::create(disk.image()).and_then(|image| image.set_len(size_bytes)).expect("a sparse image");
        fs::create_dir(disk.path()).expect("a mount point");
        let owner = format!("root_owner={}:{}", geteuid().as_raw(), getegid().as_raw());
        as_root("mkfs.ext4").args(["-q", "-T", "default", "-m", "0", "-E", &owner]).arg(disk.image()).succeeds();
        disk.mount();
        disk
    }

    /// Where it is mounted.
    pub fn path(&self) -> PathBuf {
        self.root.path().join("mounted")
    }

    /// Loses all that has not reached the device, and mounts what has. Whatever uses the disk must be killed first.
    #[track_caller]
    pub fn cut_power(&self) {
        let copy = self.root.path().join("copy");
        // Write-back may still be under way, and a copy that it overtakes is of no single moment.
        eventually("the image is copied while its device is at rest", || {
            let before = self.traffic();
            Command::new("cp").arg("--sparse=always").args([&self.image(), &copy]).succeeds();
            before.split_whitespace().nth(IN_FLIGHT_FIELD) == Some("0") && self.traffic() == before
        });
        self.unmount().succeeds();
        fs::rename(copy, self.image()).expect("the copy takes the image's place");
        self.mount();
    }

    fn image(&self) -> PathBuf {
        self.root.path().join("image")
    }

    fn traffic(&self) -> String {
        let device = fs::metadata(self.path()).expect("a mounted disk").dev();
        fs::read_to_string(format!("/sys/dev/block/{}:{}/stat", major(device), minor(device))).expect("its counters")
    }

    #[track_caller]
    fn mount(&self) {
        as_root("mount").args(["-t", "ext4", "-o", MOUNT_OPTIONS]).args([self.image(), self.path()]).succeeds();
    }

    /// Lazily, because a process that another test has just forked may hold a descriptor. The device goes with the mount.
    fn unmount(&self) -> Command {
        as_root("umount").arg("--lazy").arg(self.path())
    }
}

impl Drop for LoopDisk {
    fn drop(&mut self) {
        let device = |path: &Path| path.metadata().ok().map(|metadata| metadata.dev());
        if device(&self.path()) != device(self.root.path()) {
            self.unmount().run();
        }
    }
}
