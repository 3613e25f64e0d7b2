//! A second operating-system user, for tests of who gets in.
//!
//! Root becomes that user through `setpriv`, and anybody else through `sudo -n`. If neither works, the test fails.

use std::{
    ffi::OsStr,
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use tempfile::TempDir;

use crate::{Command, program_path};

/// `nobody`, on every Linux.
const UID: &str = "65534";

pub struct Stranger {
    /// Copies of the programs, since the build directory may be closed to other users.
    programs: TempDir,
}

impl Stranger {
    #[track_caller]
    pub fn find() -> Self {
        let programs = TempDir::with_prefix("howdah-stranger-").expect("a temporary directory");
        let open_to_all = Permissions::from_mode(0o755);
        fs::set_permissions(&programs, open_to_all).expect("a directory that others may read");
        let stranger = Self { programs };
        let identity = stranger.command("id").arg("-u").run();
        assert!(
            identity.text().trim() == UID,
            "this test needs a second operating-system user: run it as root, or where `sudo -n` works.\n{identity}"
        );
        stranger
    }

    /// Any program, run by the stranger.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let switch = if rustix::process::geteuid().is_root() {
            Command::new("setpriv").args(["--reuid", UID, "--regid", UID, "--clear-groups"])
        } else {
            // Through a shell, so that a missing `sudo` is a failed command, which `find` explains.
            Command::new("sh").args(["-c", r#"exec sudo -n "$@""#, "sh", "-u", &format!("#{UID}")])
        };
        switch.arg("--").arg(program).current_dir(&self.programs)
    }

    /// `howdah`, `dfs` or `mrjob`, run by the stranger. It cannot read a cluster's settings, so give it `-fs`.
    pub fn program(&self, name: &str) -> Command {
        self.command(self.program_path(name))
    }

    /// The stranger's copy of one of those programs.
    pub fn program_path(&self, name: &str) -> PathBuf {
        let copy = self.programs.path().join(name);
        if !copy.exists() {
            // By another process: a file that this one had open for writing while it forked could not be run.
            Command::new("install").args(["-m", "755"]).arg(program_path(name)).arg(&copy).succeeds();
        }
        copy
    }
}
