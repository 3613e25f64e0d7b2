//! Simulated DataNodes. Each has a connection of its own, registers, reports and heartbeats as a real one does, and
//! keeps only a list of its replicas. They give out loopback addresses at which nothing listens.

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use futures_util::future::{join_all, try_join};
use howdah_integration::{Site, superuser};
use howdah_wire::{
    proto::{hdfs::*, node::*},
    rpc,
};
use tokio::{runtime::Runtime, time::sleep};

use crate::{
    metadata::{open_new, pipeline},
    repair::poll,
};

const NODES_PER_RACK: usize = 40;
const CAPACITY_BYTES: u64 = 100 << 40;
/// As a real node's.
const REPLICAS_PER_REPORT: usize = 1_024;
const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// So many files are open at once, which lets each node report some sixty in a call.
const FILES_PER_BATCH: usize = 20_000;

pub(crate) struct Herd {
    nodes: Vec<Arc<Node>>,
    shared: Arc<Shared>,
    runtime: Runtime,
}

#[derive(Default)]
struct Shared {
    /// How many nodes have a registration whose full report is in.
    reported_count: AtomicUsize,
    is_held: AtomicBool,
}

struct Node {
    namenode: rpc::Client,
    number: usize,
    registration: AtomicU64,
    /// Block ids and stamps, and the ids among them that were ordered deleted.
    replicas: Mutex<(Vec<[u64; 2]>, HashSet<u64>)>,
}

/// For simulated nodes. Real ones have cores of their own, so its thread gives way at once to any other.
pub(crate) fn other_hosts() -> Runtime {
    // SAFETY: all zeros are a valid `sched_param`, which outlives the call.
    let give_way = || assert_eq!(unsafe { libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed()) }, 0);
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .on_thread_start(give_way)
        .enable_all()
        .build()
        .unwrap()
}

/// Lengths are spread over all of a block, since equal ones would take less memory.
fn describe(&[block_id, generation_stamp]: &[u64; 2]) -> Replica {
    Replica { block_id, generation_stamp, length: fastrand::Rng::with_seed(block_id).u64(1..128 << 20) }
}

impl Herd {
    /// Returns once all have joined.
    pub(crate) fn start(site: &dyn Site, count: usize) -> Self {
        let node = |number| {
            let namenode = site.rpc(&superuser()).with_patience(Duration::ZERO);
            Arc::new(Node { namenode, number, registration: 0.into(), replicas: Mutex::default() })
        };
        let herd = Self { nodes: (0..count).map(node).collect(), shared: Arc::default(), runtime: other_hosts() };
        for node in &herd.nodes {
            herd.runtime.spawn(Arc::clone(node).run(Arc::clone(&herd.shared)));
        }
        herd.await_reports();
        herd
    }

    /// While this is set, a node that has lost its NameNode stays away.
    pub(crate) fn hold(&self, is_held: bool) {
        self.shared.is_held.store(is_held, SeqCst);
        if is_held {
            self.nodes.iter().for_each(|node| node.carry_out_deletions());
        }
    }

    pub(crate) fn await_reports(&self) {
        poll(|| self.shared.reported_count.load(SeqCst) == self.nodes.len());
    }

    /// Makes files of one block each, with three replicas of which one has been scrubbed.
    pub(crate) fn write(&self, site: &dyn Site, count: usize, path: impl Fn(usize) -> String + Sync) {
        for first in (0..count).step_by(FILES_PER_BATCH) {
            let (opened, batch) = (Mutex::new(Vec::new()), FILES_PER_BATCH.min(count - first));
            let reports: Vec<_> = self.nodes.iter().map(|_| Mutex::new(ReportRequest::default())).collect();
            pipeline(site, batch, async |connection, turn| {
                let (path, file_id) = open_new(connection, path(first + turn)).await;
                let add = AddBlockRequest {
                    path,
                    client_name: connection.client_name.clone(),
                    file_id,
                    ..Default::default()
                };
                let LocatedBlock { block, locations, .. } = connection.namenode.call(&add).await.unwrap().block;
                let replica = describe(&[block.block_id, block.generation_stamp]);
                assert_eq!(locations.len(), 3);
                for (place, node) in locations.iter().enumerate() {
                    let mut report = reports[node.id.uuid.parse::<usize>().unwrap()].lock().unwrap();
                    report.finalized.push(replica);
                    report.digests.extend((place == 0).then(|| Digest { replica: Some(replica), sha256: vec![7; 32] }));
                }
                let last = Some(ExtendedBlock { length: Some(replica.length), ..block });
                opened.lock().unwrap().push(CompleteRequest {
                    path: add.path,
                    client_name: add.client_name,
                    last,
                    file_id,
                });
            });
            let mut reports: Vec<_> = reports.into_iter().map(|report| report.into_inner().unwrap()).collect();
            let digests: Vec<_> = reports.iter_mut().map(|report| std::mem::take(&mut report.digests)).collect();
            self.report(reports);
            let opened = opened.into_inner().unwrap();
            pipeline(site, batch, async |connection, turn| {
                assert!(connection.namenode.call(&opened[turn]).await.unwrap().result);
            });
            self.report(digests.into_iter().map(|digests| ReportRequest { digests, ..Default::default() }).collect());
        }
    }

    /// One for each node.
    fn report(&self, reports: Vec<ReportRequest>) {
        let calls = self.nodes.iter().zip(reports).map(async |(node, report)| {
            let added = report.finalized.iter().map(|replica| [replica.block_id, replica.generation_stamp]);
            node.replicas.lock().unwrap().0.extend(added);
            let report = ReportRequest { registration: node.registration.load(SeqCst), ..report };
            node.namenode.call(&report).await.unwrap();
        });
        self.runtime.block_on(join_all(calls));
    }
}

impl Node {
    fn carry_out_deletions(&self) {
        let (replicas, deleted) = &mut *self.replicas.lock().unwrap();
        replicas.retain(|[block_id, _]| !deleted.contains(block_id));
        *deleted = HashSet::new();
    }

    async fn run(self: Arc<Self>, shared: Arc<Shared>) {
        let mut seen = None;
        loop {
            if !shared.is_held.load(SeqCst) {
                let mut has_reported = false;
                let _lost = self.serve(&shared, &mut seen, &mut has_reported).await;
                shared.reported_count.fetch_sub(has_reported.into(), SeqCst);
            }
            sleep(RETRY_PAUSE).await;
        }
    }

    async fn serve(
        &self,
        shared: &Shared,
        seen: &mut Option<Position>,
        has_reported: &mut bool,
    ) -> Result<(), rpc::Error> {
        let (rack, place) = (self.number / NODES_PER_RACK, self.number % NODES_PER_RACK);
        let ip_address = format!("127.1.{rack}.{}", place + 1);
        let id = DatanodeId {
            host_name: ip_address.clone(),
            ip_address,
            uuid: self.number.to_string(),
            transfer_port: 1,
            http_port: 1,
            ipc_port: 1,
        };
        let usage = Some(Usage { capacity_bytes: CAPACITY_BYTES, remaining_bytes: CAPACITY_BYTES, ..Usage::default() });
        let request = RegisterRequest {
            id: Some(id),
            seen: *seen,
            usage: usage.clone(),
            rack: format!("/rack-{rack}"),
            ..Default::default()
        };
        let RegisterResponse { registration, position, .. } = self.namenode.call(&request).await?;
        self.registration.store(registration, SeqCst);
        *seen = position;
        let report = async {
            self.report_all(registration).await?;
            *has_reported = true;
            shared.reported_count.fetch_add(1, SeqCst);
            Ok::<(), rpc::Error>(())
        };
        let heartbeat = async {
            loop {
                let request =
                    HeartbeatRequest { registration, usage: usage.clone(), seen: *seen, namenodes: Vec::new() };
                let orders = self.namenode.call(&request).await?;
                assert!(orders.drop.is_empty() && orders.quarantine.is_empty(), "a healthy replica was given up");
                self.replicas.lock().unwrap().1.extend(orders.delete.iter().map(|order| order.block_id));
                *seen = orders.position;
            }
        };
        try_join(report, heartbeat).await.map(|((), ())| ())
    }

    /// With a pause after each page, as long as the page took.
    async fn report_all(&self, registration: u64) -> Result<(), rpc::Error> {
        for first in (0..).step_by(REPLICAS_PER_REPORT) {
            let finalized: Vec<_> =
                self.replicas.lock().unwrap().0[first..].iter().take(REPLICAS_PER_REPORT).map(describe).collect();
            let (completes_full_report, began) = (finalized.len() < REPLICAS_PER_REPORT, Instant::now());
            self.namenode
                .call(&ReportRequest { registration, finalized, completes_full_report, ..Default::default() })
                .await?;
            if completes_full_report {
                break;
            }
            sleep(began.elapsed()).await;
        }
        Ok(())
    }
}
