//! Ends a copy early, on a signal or a fatal failure, and leaves it time to remove its temporary files.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::failure::{Failure, Result};

/// Cleaning up takes milliseconds. A cluster that has stopped answering must not make Ctrl-C useless.
const CLEAN_UP_TIME_LIMIT: Duration = Duration::from_secs(3);

/// Holds the first reason to stop.
#[derive(Clone, Default)]
pub(super) struct Stop {
    reason: watch::Sender<Option<Failure>>,
    /// The signal that has arrived, if any. Its handler sets this, some time before a task can set the reason.
    signal: Arc<AtomicUsize>,
}

impl Stop {
    pub(super) fn on_signals() -> Result<Self> {
        let stop = Self::default();
        let hangup = Some(SignalKind::hangup()).filter(|_| !ignores_hangups());
        for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup) {
            let number = kind.as_raw_value();
            let mut arrivals = signal_hook::flag::register_usize(number, stop.signal.clone(), number as usize)
                .and_then(|_| signal(kind))
                .map_err(|cause| Failure::Fatal(format!("cannot handle signals: {cause}")))?;
            let stop = stop.clone();
            tokio::spawn(async move {
                if arrivals.recv().await.is_some() {
                    stop.because(Failure::Interrupted { signal: number as u8 });
                }
            });
        }
        Ok(stop)
    }

    pub(super) fn because(&self, failure: Failure) {
        self.reason.send_modify(|reason| *reason = reason.take().or(Some(failure)));
    }

    pub(super) fn check(&self) -> Result<()> {
        match self.signal.load(Ordering::SeqCst) {
            0 => self.reason.borrow().clone().map_or(Ok(()), Err),
            signal => Err(Failure::Interrupted { signal: signal as u8 }),
        }
    }

    /// Runs `work`, and drops it if the copy stops first.
    pub(super) async fn unless_stopped(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        tokio::select! {
            biased;
            reason = self.stopped() => Err(reason),
            outcome = work => outcome,
        }
    }

    /// Waits until the copy has been stopped for longer than cleaning up may take.
    pub(super) async fn overdue(&self) -> Failure {
        let reason = self.stopped().await;
        tokio::time::sleep(CLEAN_UP_TIME_LIMIT).await;
        reason
    }

    async fn stopped(&self) -> Failure {
        let reason = self.reason.subscribe().wait_for(Option::is_some).await.expect("the sender is held here").clone();
        reason.expect("a reason was waited for")
    }
}

/// Whether the process runs under `nohup`, whose choice a handler would undo.
fn ignores_hangups() -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and without a new action the call only writes the present one to it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
