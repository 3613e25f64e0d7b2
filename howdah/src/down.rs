//! `howdah down`: asks the process that holds a cluster's directory to stop, and waits until it has.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use howdah_disk::DirectoryLock;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal},
};

use crate::{
    arguments::{Down, default_directory},
    process::say,
};

const STOP_TIME_MAX: Timespec = Timespec { tv_sec: 60, tv_nsec: 0 };

pub(crate) fn run(down: Down) -> Result<()> {
    let dir = down.dir.or_else(directory_of_settings).map_or_else(default_directory, Ok)?;
    let cannot = || format!("cannot stop the cluster on {}", dir.display());
    let Some(holder) = DirectoryLock::holder(&dir).with_context(cannot)? else {
        return say(&format!("No cluster is running on {}.\n", dir.display()));
    };
    let process = pidfd_open(Pid::from_raw(holder.cast_signed()).with_context(cannot)?, PidfdFlags::empty())
        .with_context(cannot)?;
    pidfd_send_signal(&process, Signal::TERM).with_context(cannot)?;
    let has_ended = poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&STOP_TIME_MAX))? > 0;
    ensure!(
        has_ended,
        "process {holder} has not stopped within a minute; killing it loses nothing that was acknowledged"
    );
    say(&format!("Stopped the cluster on {}.\n", dir.display()))
}

fn directory_of_settings() -> Option<PathBuf> {
    let conf = std::path::absolute(std::env::var_os("HADOOP_CONF_DIR")?).ok()?;
    conf.parent().map(PathBuf::from)
}
