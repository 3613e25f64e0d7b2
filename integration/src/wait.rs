//! Waiting: for a future, and for a condition that another process brings about.

use std::{
    panic,
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use tokio::runtime::{Handle, Runtime};

/// Short enough not to show in a measured start-up, long enough to leave the cores to the servers.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// Conditions come true in milliseconds; the rest is for a machine that is busy with other tests.
const PATIENCE: Duration = Duration::from_secs(60);

/// Runs a future on a runtime that lives as long as the program, so a client may be used across calls.
pub fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("a runtime"));
    if Handle::try_current().is_err() {
        return RUNTIME.block_on(future);
    }
    // tokio refuses to block a thread that belongs to a runtime.
    thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(future)).join())
        .unwrap_or_else(|cause| panic::resume_unwind(cause))
}

/// Waits until `condition` holds, and fails if it does not within a minute.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "waited {PATIENCE:?} in vain until {what}");
        thread::sleep(POLL_INTERVAL.max(started.elapsed() / 10));
    }
}
