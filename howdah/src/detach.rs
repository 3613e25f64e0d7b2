//! `howdah up --detach`. The launcher starts the server as its child, and passes on what that prints. Once it is ready
//! the server lets go of the pipe and the terminal, which is how the launcher knows to return.

use std::{
    ffi::OsString,
    fs::File,
    io,
    os::unix::fs::OpenOptionsExt,
    path::Path,
    process::{Command, ExitCode, Stdio},
};

use anyhow::{Context, Result};

use crate::process::say;

const LOG_FILE: &str = "howdah.log";

pub(crate) fn launch(arguments: Vec<OsString>) -> Result<ExitCode> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(arguments).arg("--detached").stdin(Stdio::null()).stdout(Stdio::piped());
    let mut server = command.spawn().context("cannot start the server")?;
    let greeting = io::read_to_string(server.stdout.take().expect("it was piped"))?;
    if greeting.is_empty() {
        // It has said why on standard error.
        server.wait()?;
        return Ok(ExitCode::FAILURE);
    }
    say(&greeting).map(|()| ExitCode::SUCCESS)
}

/// Until this, Ctrl-C on the launcher also stops the server.
pub(crate) fn leave_terminal(dir: &Path) -> Result<()> {
    let log = File::options().create(true).append(true).mode(0o600).open(dir.join(LOG_FILE))?;
    rustix::process::setsid()?;
    rustix::stdio::dup2_stderr(&log)?;
    Ok(rustix::stdio::dup2_stdout(&log)?)
}
