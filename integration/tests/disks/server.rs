//! `howdah up` on a directory whose disk may keep it from starting, or end it at any moment.

use std::{path::Path, time::Duration};

use howdah_client::{Client, Settings};
use howdah_integration::{Port, Process, Signal, block_on, howdah, superuser};

/// Only a hang takes this long, even on a busy machine.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// Where sled panics if the sync with which it closes fails. That ends the server, as a failed sync of the journal does.
const SLED_CLOSING: &str = "sled-0.34.7/src/pagecache/logger.rs:467";

pub(crate) struct Server {
    process: Process,
    port: Port,
}

impl Server {
    pub(crate) fn spawn(dir: &Path, arguments: &[&str]) -> Self {
        let port = Port::reserve();
        let up = howdah(&["up", "--free-ports", "--listen", &port.address(), "--dir"]).arg(dir).args(arguments);
        Self { process: up.spawn(), port }
    }

    /// It reads over TCP, so that only the server touches the disk.
    pub(crate) fn client(&self) -> Client {
        let address = self.port.address();
        let settings = Settings::from_iter([("fs.defaultFS", &*address), ("dfs.client.read.shortcircuit", "false")]);
        Client::new(&settings).unwrap().as_user(&superuser())
    }

    /// Runs `work`, unless the server ends or the time passes first.
    pub(crate) fn within<T: Send>(&self, time: Duration, work: impl Future<Output = T> + Send) -> Result<T, String> {
        block_on(async {
            tokio::select! {
                biased;
                done = tokio::time::timeout(time, work) => done.map_err(|_| format!("no end after {time:?}")),
                () = until(|| !self.process.is_running()) => Err("the server ended".to_owned()),
            }
        })
    }

    pub(crate) fn is_up(&self) -> bool {
        self.process.output().contains("Howdah is up")
    }

    /// Asks it to stop, as Ctrl-C does.
    pub(crate) fn stop(&self) {
        self.process.signal(Signal::INT);
        assert!(self.within(PATIENCE, until(|| false)).is_err_and(|_| !self.process.is_running()), "it did not stop");
    }

    /// Sends SIGKILL, and does not wait.
    pub(crate) fn cut_short(&self) {
        self.process.signal(Signal::KILL);
    }

    /// Ends it with SIGKILL. A failed `outcome` gains its log, and a panic in the log is a failure too.
    pub(crate) fn kill<T>(self, outcome: Result<T, String>) -> Result<T, String> {
        let log = self.process.end_with(Signal::KILL).stderr;
        let has_panicked = log.lines().any(|line| line.contains("panicked at") && !line.contains(SLED_CLOSING));
        let outcome = if has_panicked { Err("the server panicked".to_owned()) } else { outcome };
        outcome.map_err(|cause| format!("{cause}\nThe server printed:\n{log}"))
    }
}

pub(crate) async fn until(mut condition: impl FnMut() -> bool) {
    while !condition() {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
