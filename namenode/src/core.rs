//! What the services, the consensus and the checkpointer share.
//!
//! Whoever needs both locks takes `state` first. Neither is held across I/O or an `await`.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::{Duration, Instant, SystemTime},
};

use howdah_wire::{Exception, Kind, rpc};
use parking_lot::RwLock;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{
    activity::Activity,
    audit::AuditLog,
    checkpointer::Schedule,
    chores::leases::Leases,
    cluster::{BEHIND, Cluster},
    options::Options,
    queue::Queue,
    room::Room,
    standing::{Standing, deposed},
    state::{Command, Operation, Outcome, State},
    store::Checkpoints,
    users::Users,
};

/// The longest that a reply is held for DataNodes' reports. Clients give up after two minutes.
pub(crate) const HOLD_TIME_MAX: Duration = Duration::from_secs(30);
/// Reports wake held calls. This only lets them notice that their time is up.
const HOLD_CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) struct Core {
    pub(crate) state: RwLock<State>,
    pub(crate) cluster: RwLock<Cluster>,
    pub(crate) queue: Queue,
    pub(crate) standing: Standing,
    pub(crate) options: Options,
    pub(crate) room: Room,
    pub(crate) users: Users,
    pub(crate) leases: Leases,
    /// While this is set, clients can change nothing.
    pub(crate) safe_mode: AtomicBool,
    /// Follows [`Cluster::is_behind`], for busy calls. While it is set, nothing changes at all.
    behind: AtomicBool,
    pub(crate) started: Instant,
    /// How many blocks were placed.
    pub(crate) placements: AtomicU64,
    /// Signalled when a DataNode has reported.
    pub(crate) reported: Notify,
    /// Signalled when there may be deletions for DataNodes.
    pub(crate) deletions_ordered: Notify,
    /// Signalled when something that was deleted is still to be freed.
    pub(crate) condemned: Notify,
    /// Signalled when DataNodes have ended a job of repair.
    pub(crate) job_ended: Notify,
    pub(crate) activity: Activity,
    pub(crate) checkpoints: Schedule,
    pub(crate) stop: CancellationToken,
}

pub(crate) fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

impl Core {
    pub(crate) fn new(state: State, checkpoints: Checkpoints, options: Options, audit: AuditLog, room: Room) -> Self {
        Self {
            room,
            state: RwLock::new(state),
            cluster: RwLock::new(Cluster::new(options.policy, Instant::now())),
            queue: Queue::default(),
            standing: Standing::default(),
            checkpoints: Schedule::new(checkpoints, options.checkpoint_commands),
            users: Users::new(&options),
            options,
            started: Instant::now(),
            placements: AtomicU64::new(0),
            reported: Notify::new(),
            deletions_ordered: Notify::new(),
            condemned: Notify::new(),
            job_ended: Notify::new(),
            leases: Leases::default(),
            safe_mode: AtomicBool::new(false),
            behind: AtomicBool::new(false),
            activity: Activity::new(audit),

            stop: CancellationToken::new(),
        }
    }

    /// Submits a command of the NameNode's own at once. The future gives its outcome, and may be dropped.
    pub(crate) fn run(&self, operation: Operation) -> impl Future<Output = Result<Outcome, Exception>> + use<> {
        self.run_command(Command { time_ms: now_ms(), user: self.users.system(), call: None, operation })
    }

    pub(crate) fn run_command(&self, command: Command) -> impl Future<Output = Result<Outcome, Exception>> + use<> {
        let (sender, outcome) = oneshot::channel();
        self.queue.submit(&command, Box::new(|outcome, _, _| drop(sender.send(outcome))));
        async { outcome.await.unwrap_or_else(|_| Err(deposed())) }
    }

    /// A new connection to another server of the cluster. Its calls are not retried.
    pub(crate) fn caller_of(&self, address: &str) -> rpc::Client {
        let client = rpc::Client::new(address, &*self.users.system().name);
        client.proving(self.options.credential.clone()).with_patience(Duration::ZERO)
    }

    /// Gives up all soft state, so that every DataNode registers and reports again.
    pub(crate) fn forget_nodes(&self) {
        let mut cluster = self.cluster.write();
        let _former = cluster.start_over(Instant::now());
        self.note_standing(&cluster);
        drop(cluster);
        self.deletions_ordered.notify_waiters();
    }

    pub(crate) fn started_ms(&self) -> u64 {
        now_ms().saturating_sub(self.started.elapsed().as_millis() as u64)
    }

    pub(crate) fn is_in_safe_mode(&self) -> bool {
        self.safe_mode.load(Ordering::Relaxed) || self.is_behind()
    }

    pub(crate) fn is_behind(&self) -> bool {
        self.behind.load(Ordering::Relaxed)
    }

    /// To be called, with the lock still held, after whatever may have shown a DataNode to be ahead.
    pub(crate) fn note_standing(&self, cluster: &Cluster) {
        self.behind.store(cluster.is_behind(), Ordering::Relaxed);
    }

    pub(crate) fn require_writable(&self) -> Result<(), Exception> {
        if self.is_behind() {
            return Err(Kind::SafeMode.because(BEHIND));
        }
        let refusal = "Name node is in safe mode. It was turned on manually; `howdah admin safe-mode off` turns it off";
        if self.is_in_safe_mode() { Err(Kind::SafeMode.because(refusal)) } else { Ok(()) }
    }

    /// Whether some DataNode's report is due any moment, so that an answer without it would mislead.
    pub(crate) fn expects_reports(&self, state: &State, cluster: &Cluster) -> bool {
        cluster.expects_reports(state, Instant::now())
    }

    /// Holds a reply rather than tell the client to try again. Runs `attempt` now, and after each report until it
    /// gives something. It is told how long it has waited, and must give in by [`HOLD_TIME_MAX`].
    pub(crate) async fn until<T>(&self, attempt: impl Fn(&Self, Duration) -> Option<T>) -> T {
        let began = Instant::now();
        loop {
            let reported = pin!(self.reported.notified());
            if let Some(value) = attempt(self, began.elapsed()) {
                return value;
            }
            let _ = tokio::time::timeout(HOLD_CHECK_INTERVAL, reported).await;
        }
    }

    /// [`Self::until`] for busy calls: it takes a task only if the first attempt gives nothing.
    pub(crate) fn hold<T>(
        self: &Arc<Self>,
        attempt: impl Fn(&Self, Duration) -> Option<T> + Send + 'static,
        then: impl FnOnce(&Self, T) + Send + 'static,
    ) {
        if let Some(value) = attempt(self, Duration::ZERO) {
            return then(self, value);
        }
        let core = Arc::clone(self);
        self.standing.spawn(async move { then(&core, core.until(attempt).await) });
    }
}
