//! The calls that DataNodes make.
//!
//! Every NameNode takes them. One that may be behind what a node says catches up before it judges that, and orders go out
//! only once a majority has confirmed their leader.
//!
//! A node of another cluster is refused, and so gets no orders. What is done with the rest is for [`crate::cluster`].

use std::{
    collections::BTreeMap,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use howdah_wire::{
    Exception, Kind,
    proto::node::*,
    rpc::{Call, Caller, Method, Service},
};
use parking_lot::Mutex;

use super::{
    addresses::{self, Whereabouts},
    namespace::identifier,
};
use crate::{
    cluster::{Contact, can_judge, entries, objection},
    consensus::Consensus,
    core::Core,
    rests::Rests,
    state::State,
};

/// Lets a burst of deletions gather into one reply.
const DELETION_DELAY: Duration = Duration::from_millis(20);
/// In a large cluster the delay is longer, so that all nodes together make a thousand heartbeats a second at most.
const DELAY_PER_NODE: Duration = Duration::from_millis(1);
/// A follower whose node has not been admitted by then lets it try again. By that time it may lead itself.
const ADMISSION_TIME_MAX: Duration = Duration::from_millis(500);
const ADMISSION_CHECK_INTERVAL: Duration = Duration::from_millis(2);
/// Clients and commands get the locks between two steps.
const ENTRIES_PER_STEP_MAX: usize = 128;

pub(super) struct NodeService {
    core: Arc<Core>,
    consensus: Arc<Consensus>,
    /// Why each node that is being turned away is, by uuid.
    refusals: Mutex<BTreeMap<String, String>>,
    /// Pages of full reports take turns, so that a client waits for one step of one, however many nodes report.
    pages: tokio::sync::Mutex<()>,
}

impl Service for NodeService {
    fn call(self: Arc<Self>, call: Call<'_>) {
        match call.method() {
            RegisterRequest::NAME => call.spawn(|request: RegisterRequest, caller| self.register(request, caller)),
            HeartbeatRequest::NAME => call.spawn(|request: HeartbeatRequest, _| self.heartbeat(request)),
            ReportRequest::NAME => call.defer(|request: ReportRequest, reply| {
                let mut report = Box::pin(async move { reply.send(self.report(&request).await) });
                // Most are a few changes, and are done with at once.
                if (&mut report).now_or_never().is_none() {
                    tokio::spawn(report);
                }
            }),
            _ => call.unknown(),
        }
    }
}

impl NodeService {
    pub(super) fn new(core: Arc<Core>, consensus: Arc<Consensus>) -> Self {
        Self { core, consensus, refusals: Mutex::default(), pages: Default::default() }
    }

    pub(super) fn refusals(&self) -> Vec<String> {
        self.refusals.lock().values().cloned().collect()
    }

    async fn register(
        self: Arc<Self>,
        mut request: RegisterRequest,
        caller: Arc<Caller>,
    ) -> Result<RegisterResponse, Exception> {
        let core = &self.core;
        let namenode_id = self.consensus.id();
        if request.linked_namenodes.contains(&namenode_id) {
            return Ok(RegisterResponse { namenode_id, ..RegisterResponse::default() });
        }
        self.consensus.catch_up().await?;
        let id = request.id.as_mut().ok_or_else(|| Kind::IllegalArgument.because("A registration needs an id"))?;
        let Whereabouts { ip, shares_namenode_address } = (addresses::locate(&id.ip_address, &caller).await)
            .map_err(|objection| self.refuse(&id.uuid, &caller.address.ip().to_string(), &objection))?;
        id.ip_address = ip.to_string();

        // Not even a leader has a namespace before its first tenure.
        self.until_known(|state| state.index() > 1).await?;
        let objection = objection(&core.state.read(), &request.cluster_id);
        if let Some(objection) = objection {
            return Err(self.refuse(&id.uuid, &id.transfer_address(), &objection));
        }
        let admission = core.state.read().admission(&identifier("A uuid", id.uuid.clone())?, &id.transfer_address());
        if let Some(admission) = admission.filter(|_| core.standing.leads()) {
            core.run(admission).await?;
        }
        self.until_known(|state| state.node_id(&id.uuid).is_some()).await?;
        self.refusals.lock().remove(&id.uuid);
        tracing::debug!(address = id.transfer_address(), "a DataNode registered");

        let contact =
            Contact { ip, shares_namenode_address, rack: core.options.topology.rack_of(id, &request.rack).await };
        let (response, pages) = {
            let state = core.state.read();
            let mut cluster = core.cluster.write();
            let registered = cluster.register(&state, contact, request, crate::random_u64(), Instant::now());
            core.note_standing(&cluster);
            registered
        };
        let mut rests = Rests::new();
        for page in pages {
            core.cluster.write().forget_page(response.registration, page)?;
            rests.take().await;
        }
        Ok(RegisterResponse { namenode_id, namenodes: self.consensus.namenodes(), ..response })
    }

    /// Waits a little for what only the leader can bring about.
    async fn until_known(&self, is_known: impl Fn(&State) -> bool) -> Result<(), Exception> {
        let began = Instant::now();
        while !is_known(&self.core.state.read()) {
            if began.elapsed() > ADMISSION_TIME_MAX {
                return Err(
                    Kind::Standby.because("This NameNode is a standby, and the leader has not admitted the node")
                );
            }
            tokio::time::sleep(ADMISSION_CHECK_INTERVAL).await;
        }
        Ok(())
    }

    async fn heartbeat(self: Arc<Self>, mut request: HeartbeatRequest) -> Result<HeartbeatResponse, Exception> {
        let (core, registration, seen) = (&self.core, request.registration, request.seen);
        let known = std::mem::take(&mut request.namenodes);
        core.cluster.write().handle_heartbeat(request, Instant::now())?;
        let deadline = tokio::time::Instant::now() + core.options.policy.heartbeat_interval;
        loop {
            let ordered = pin!(core.deletions_ordered.notified());
            let (response, tenure) = {
                let state = core.state.read();
                (core.cluster.write().take_orders(&state, registration, seen)?, core.standing.tenure())
            };
            let has_orders = response.has_orders();
            if has_orders {
                core.standing.confirm(tenure).await?;
            }
            let is_new_leader = response.position.is_some_and(|ours| seen.is_none_or(|seen| seen.epoch != ours.epoch));
            let namenodes = self.consensus.namenodes();
            if has_orders || is_new_leader || namenodes != known || tokio::time::Instant::now() >= deadline {
                return Ok(HeartbeatResponse { namenodes, ..response });
            }
            if tokio::time::timeout_at(deadline, ordered).await.is_ok() {
                let delay = DELETION_DELAY.max(DELAY_PER_NODE * core.cluster.read().node_count() as u32);
                tokio::time::sleep_until(deadline.min(tokio::time::Instant::now() + delay)).await;
            }
        }
    }

    async fn report(&self, request: &ReportRequest) -> Result<ReportResponse, Exception> {
        let core = &self.core;
        if !core.standing.is_alone() && !can_judge(&core.state.read(), request) {
            self.consensus.catch_up().await?;
        }
        let is_page = request.finalized.len() + request.digests.len() > ENTRIES_PER_STEP_MAX;
        let _turn = if is_page { Some(self.pages.lock().await) } else { None };
        if let Some(usage) = request.usage.clone() {
            let heartbeat =
                HeartbeatRequest { registration: request.registration, usage: Some(usage), ..Default::default() };
            core.cluster.write().handle_heartbeat(heartbeat, Instant::now())?;
        }
        let mut entries = entries(request).peekable();
        let has_orders = loop {
            let has_orders = {
                let (state, mut cluster) = (core.state.read(), core.cluster.write());
                let step = entries.by_ref().take(ENTRIES_PER_STEP_MAX);
                let has_orders = cluster.handle_report(&state, request.registration, step, Instant::now())?;
                core.note_standing(&cluster);
                has_orders
            };
            if entries.peek().is_none() {
                break has_orders;
            }
            // A client's thread that waits for this core would otherwise do so until the end of a time slice.
            std::thread::yield_now();
            tokio::task::yield_now().await;
        };
        if has_orders {
            core.deletions_ordered.notify_waiters();
        }
        core.reported.notify_waiters();
        Ok(ReportResponse {})
    }

    fn refuse(&self, uuid: &str, address: &str, objection: &str) -> Exception {
        let message = format!("The DataNode at {address} is refused, and keeps its data: {objection}");
        if self.refusals.lock().insert(uuid.to_owned(), message.clone()).is_none() {
            tracing::warn!("{message}");
        }
        Kind::Io.because(message)
    }
}
