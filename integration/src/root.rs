//! Commands that only root may run. Anybody else runs them through `sudo -n`, and if that does not work the test fails.

use std::ffi::OsStr;

use crate::Command;

/// Any program, run by root.
#[track_caller]
pub fn as_root(program: impl AsRef<OsStr>) -> Command {
    if rustix::process::geteuid().is_root() {
        return Command::new(program);
    }
    // Through a shell, so that a missing `sudo` is a failed command too.
    let probe = Command::new("sh").args(["-c", "sudo -n true"]).run();
    assert!(probe.status.success(), "this test needs root: run `sudo -v` first, or see docs/testing.md.\n{probe}");
    Command::new("sudo").args(["-n", "--"]).arg(program)
}
