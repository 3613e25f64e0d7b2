//! Where tasks run: their directories, the files that they bring along, their processes and their logs.
//!
//! ```text
//! <job>/files/<name>      each side file, and each archive unpacked; read-only
//! <job>/<attempt>/<name>  a link to it, in the attempt's working directory
//! <job>/<attempt>/tmp/
//! <job>/core-site.xml     names the cluster
//! ```
//!
//! A directory is made when it is first needed, so a built-in job touches no disk here. A keeper removes it.

mod archive;
mod companion;
mod keeper;
mod log;
mod process;
mod side_files;

use std::{
    fs::{self, Permissions},
    io,
    os::unix::fs::{PermissionsExt, lchown, symlink},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

pub use companion::Companion;
use howdah_wire::settings::Settings;
pub use keeper::{remove_tree, serve_if_keeper};
pub use log::{LOG_BYTES_MAX, TaskLog};
use parking_lot::Mutex;
use process::Switch;
pub use process::{Account, Launcher, TEMPORARY, TaskProcess, inherited_variables};
pub(crate) use side_files::localize_here;
pub(crate) use side_files::{Origin, SideFile};
pub use side_files::{archive_packing, install, unpack_job_jar};

use crate::{engine::Control, task::Host};

/// As on Hadoop, every side file can be executed.
const READ_ONLY: u32 = 0o555;
pub const SHARED_DIRECTORY: u32 = 0o755;
const PRIVATE_DIRECTORY: u32 = 0o700;

/// Whatever the umask.
pub fn make_directory(path: &Path, mode: u32) -> io::Result<()> {
    fs::create_dir(path).and_then(|()| set_mode(path, mode))
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// One job's place on one worker. Dropping it removes the directory, in the background.
#[derive(Debug)]
pub struct JobDirectory {
    path: PathBuf,
    launcher: Launcher,
    /// The way to the cluster, for `dfs` in a script.
    directions: Settings,
    /// Present once the directory may exist.
    keeper: Mutex<Option<Child>>,
}

impl JobDirectory {
    /// `path` is absolute, and does not exist.
    pub fn new(path: PathBuf, mut launcher: Launcher, directions: Settings) -> Self {
        launcher.environment.push(("HADOOP_CONF_DIR".into(), path.clone().into()));
        Self { path, launcher, directions, keeper: Mutex::default() }
    }

    pub(crate) fn directions(&self) -> &Settings {
        &self.directions
    }

    /// Where the side files go.
    pub fn files(&self) -> PathBuf {
        self.path.join("files")
    }

    /// May be repeated.
    pub fn create(&self) -> io::Result<&Path> {
        let mut keeper = self.keeper.lock();
        if keeper.is_none() {
            *keeper = Some(keeper::of_directory(&self.path).spawn()?);
        }
        if !self.files().exists() {
            let site = self.path.join("core-site.xml");
            fs::create_dir_all(&self.path).and_then(|()| set_mode(&self.path, SHARED_DIRECTORY))?;
            fs::write(&site, self.directions.to_xml())?;
            set_mode(&site, 0o644)?;
            make_directory(&self.files(), SHARED_DIRECTORY)?;
        }
        Ok(&self.path)
    }

    /// Starts a process that outlasts attempts, in a new `directory` within this one. The caller removes that.
    pub fn spawn_in(&self, directory: &Path, command: &Command, stdio: [Stdio; 3]) -> io::Result<TaskProcess> {
        self.furnish(directory)?;
        self.launcher.spawn(command, directory, stdio)
    }

    fn furnish(&self, directory: &Path) -> io::Result<()> {
        self.create()?;
        let temporary = directory.join(TEMPORARY);
        make_directory(directory, PRIVATE_DIRECTORY)?;
        make_directory(&temporary, PRIVATE_DIRECTORY)?;
        for file in fs::read_dir(self.files())? {
            let file = file?;
            symlink(file.path(), directory.join(file.file_name()))?;
        }
        // Last, and from the inside out, so that the account cannot redirect any of this.
        let Some(Account { uid, gid, .. }) = self.launcher.account else { return Ok(()) };
        [&temporary, directory].into_iter().try_for_each(|directory| lchown(directory, Some(uid), Some(gid)))
    }
}

impl Drop for JobDirectory {
    fn drop(&mut self) {
        if let Some(mut keeper) = self.keeper.get_mut().take() {
            // Waiting closes the pipe, and lasts as long as the removal.
            let _ = std::thread::Builder::new().spawn(move || keeper.wait());
        }
    }
}

/// What an attempt shares with the worker that watches it.
#[derive(Debug, Default)]
pub struct Oversight {
    pub control: Control,
    pub log: TaskLog,
    switches: Mutex<Vec<Switch>>,
}

impl Oversight {
    /// Ends the attempt's processes, and any that it starts later.
    pub fn cancel(&self) {
        self.control.cancel();
        self.switches.lock().drain(..).for_each(|switch| switch.stop());
    }

    /// Makes [`cancel`](Self::cancel) end this process too.
    pub fn watch(&self, process: &TaskProcess) {
        let mut switches = self.switches.lock();
        switches.retain(Switch::is_live);
        switches.push(process.switch());
        if self.control.check().is_err() {
            process.switch().stop();
        }
    }

    /// Takes [`watch`](Self::watch) back, unless it is too late.
    pub fn unwatch(&self) -> io::Result<()> {
        self.switches.lock().clear();
        self.control.check()
    }
}

/// One attempt's working directory. Dropping it removes the directory.
#[derive(Debug)]
pub struct Workplace<'a> {
    job: &'a JobDirectory,
    oversight: &'a Oversight,
    path: PathBuf,
    is_created: Mutex<bool>,
}

impl<'a> Workplace<'a> {
    /// No other workplace of the job has this `name` at the same time.
    pub fn new(job: &'a JobDirectory, name: &str, oversight: &'a Oversight) -> Self {
        Self { job, oversight, path: job.path.join(name), is_created: Mutex::default() }
    }

    pub(crate) fn create(&self) -> io::Result<&Path> {
        let mut is_created = self.is_created.lock();
        if !*is_created {
            self.job.furnish(&self.path).map_err(|error| {
                let _ = remove_tree(&self.path);
                io::Error::new(error.kind(), format!("cannot make {}: {error}", self.path.display()))
            })?;
            *is_created = true;
        }
        Ok(&self.path)
    }

    pub(crate) fn spawn_on(&self, command: &Command, stdio: [Stdio; 3]) -> io::Result<TaskProcess> {
        let process = self.job.launcher.spawn(command, self.create()?, stdio)?;
        self.oversight.watch(&process);
        Ok(process)
    }
}

impl Host for Workplace<'_> {
    fn spawn(&self, command: &Command) -> io::Result<TaskProcess> {
        self.spawn_on(command, [(); 3].map(|()| Stdio::piped()))
    }

    fn directory(&self) -> &Path {
        // `spawn` reports a failure.
        self.create().unwrap_or(&self.path)
    }

    fn log(&self, bytes: &[u8]) {
        self.oversight.log.append(bytes);
    }
}

impl Drop for Workplace<'_> {
    fn drop(&mut self) {
        if *self.is_created.get_mut() {
            // What is left goes with the job's directory.
            let _ = remove_tree(&self.path);
        }
    }
}
