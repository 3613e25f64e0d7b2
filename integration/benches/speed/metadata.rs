//! NameNode calls over RPC. One load generator serves both sides, since both speak the same protocol.
//!
//! A round takes its files through their whole life, and times each step. The rows share one HDFS, which gets a million
//! calls before it is measured: a JVM needs that to reach its full speed.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::Duration,
};

use futures_util::{StreamExt, stream::FuturesUnordered};
use howdah_integration::{ApacheCluster, Cluster, Site, block_on, superuser, tools};
use howdah_wire::{proto::hdfs::*, rpc};

use crate::{
    kept,
    rounds::{Amount, Comparison, Lap, Sample, Scale, timed},
};

const FILES_PER_DIRECTORY: usize = 1_000;
/// Each is a client of its own, unless there are more connections.
const THREADS: usize = 4;
const WARM_UP_FILES: usize = 170_000;
pub(crate) const ROOT: &str = "/bench";

#[derive(Clone, Copy)]
pub(crate) enum Step {
    /// Two calls, each journaled and synced: `create` and `complete`.
    Create,
    Stat,
    Open,
    Rename,
    Delete,
}

/// Who makes the calls, and on which names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Load {
    /// 4 connections with 64 calls in flight each. The next three are pipelined too.
    Pipelined,
    /// Names of about 240 bytes in several scripts, which share their first 200.
    LongNames,
    /// 50 directories down.
    DeepTree,
    /// 256 users, none of them the superuser, each with a connection and one call in flight.
    ManyOwners,
    /// 64 connections with one call in flight each.
    Crowd,
    /// As `Pipelined`, on three NameNodes that are each a process, and share the cores and the disk.
    ThreeNamenodes,
}

impl Load {
    fn files(self) -> usize {
        match self {
            Self::Pipelined | Self::ThreeNamenodes => 100_000,
            Self::Crowd => 40_000,
            _ => 20_000,
        }
    }

    /// How many connections, and how many calls in flight on each.
    fn shape(self) -> (usize, usize) {
        match self {
            Self::Crowd => (64, 1),
            Self::ManyOwners => (256, 1),
            _ => (THREADS, 64),
        }
    }

    fn path(self, file: usize) -> String {
        let directory = file / FILES_PER_DIRECTORY;
        match self {
            Self::LongNames => format!("{ROOT}/{directory}/{}{file:x}", "größe表данные_".repeat(10)),
            Self::DeepTree => format!("{ROOT}{}/{directory}/file-{file}", "/level".repeat(48)),
            Self::ManyOwners => format!("{ROOT}/file-{file}"),
            _ => path_of(file),
        }
    }

    /// Every step but the first takes the files in random order.
    fn round(self, site: &dyn Site, files: usize) -> [Sample; 5] {
        let (namenode, mut order) = (site.rpc(&superuser()), Vec::from_iter(0..files));
        fastrand::Rng::with_seed(1).shuffle(&mut order);
        let open_to_all =
            MkdirsRequest { path: ROOT.into(), permission: Permission { mode: 0o777 }, ..Default::default() };
        block_on(namenode.call(&open_to_all)).unwrap();
        let samples = [Step::Create, Step::Stat, Step::Open, Step::Rename, Step::Delete].map(|step| {
            let path = |turn: usize| self.path(if let Step::Create = step { turn } else { order[turn] });
            timed(&site.servers(), || self.drive(site, files, async |line, turn| step.take(line, path(turn)).await)).0
        });
        let summary = block_on(namenode.call(&GetContentSummaryRequest { path: ROOT.into() })).unwrap().summary;
        assert_eq!(summary.file_count, 0);
        assert!(block_on(namenode.call(&DeleteRequest { path: ROOT.into(), recursive: true })).unwrap().result);
        samples
    }

    fn drive(self, site: &dyn Site, count: usize, operation: impl AsyncFn(&Connection, usize) + Sync) {
        let ((connections, calls_in_flight), next) = (self.shape(), AtomicUsize::new(0));
        let take_turns = async |connection: &Connection| {
            while let turn = next.fetch_add(1, Ordering::Relaxed)
                && turn < count
            {
                let _lap = Lap::of(turn);
                operation(connection, turn).await;
            }
        };
        let connect = |number: usize| {
            let user = if self == Self::ManyOwners { format!("user-{number}") } else { superuser() };
            Connection { namenode: site.rpc(&user), client_name: format!("bench-{number}") }
        };
        let client = |thread: usize| {
            let own: Vec<_> = (thread..connections).step_by(THREADS).map(connect).collect();
            let lanes = own.iter().flat_map(|connection| (0..calls_in_flight).map(|_| take_turns(connection)));
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            // Without a budget, since tokio's would cut every batch of calls short.
            runtime.block_on(tokio::task::unconstrained(FuturesUnordered::from_iter(lanes).collect::<()>()));
        };
        thread::scope(|scope| {
            for thread in 0..THREADS {
                scope.spawn(move || client(thread));
            }
        });
    }
}

impl Step {
    async fn take(self, connection: &Connection, path: String) {
        let namenode = &connection.namenode;
        let is_right = match self {
            Self::Create => return create(connection, path).await,
            Self::Stat => namenode.call(&GetFileInfoRequest { path }).await.unwrap().status.is_some(),
            Self::Open => {
                let open = GetBlockLocationsRequest { path, offset: 0, length: 1 << 30 };
                namenode.call(&open).await.unwrap().locations.is_some()
            }
            Self::Rename => {
                namenode
                    .call(&RenameRequest { destination: format!("{path}.done"), source: path })
                    .await
                    .unwrap()
                    .result
            }
            Self::Delete => {
                namenode.call(&DeleteRequest { path: path + ".done", recursive: false }).await.unwrap().result
            }
        };
        assert!(is_right);
    }
}

struct Sides {
    howdah: Cluster,
    hdfs: ApacheCluster,
    measured: BTreeMap<Load, [Comparison; 5]>,
}

impl Sides {
    fn with<R>(scale: Scale, row: impl FnOnce(&mut Self) -> R) -> R {
        let start = || {
            let (howdah, hdfs) = (Cluster::start(), ApacheCluster::builder().datanodes(3).start());
            for site in [&howdah as &dyn Site, &hdfs] {
                Load::Pipelined.round(site, scale.of(WARM_UP_FILES));
            }
            Self { howdah, hdfs, measured: BTreeMap::new() }
        };
        kept::with(start, row)
    }
}

pub(crate) fn calls(load: Load, step: Step, scale: Scale) -> Comparison {
    let comparison = Sides::with(scale, |Sides { howdah, hdfs, measured }| {
        let (files, is_new_to_it) = (scale.of(load.files()), load != Load::Pipelined && load != Load::ThreeNamenodes);
        measured.entry(load).or_insert_with(|| {
            let three = (load == Load::ThreeNamenodes).then(|| Cluster::builder().namenodes(3).start());
            let (howdah, rounds) = (three.as_ref().unwrap_or(howdah), scale.rounds(is_new_to_it.into(), 3));
            rounds.compare_each(Amount::Operations(files), || load.round(howdah, files), || load.round(hdfs, files))
        })[step as usize]
    });
    match (step, load.shape()) {
        (Step::Stat | Step::Open, (connections, 1)) => comparison.within_round_trips(THREADS, connections),
        _ => comparison,
    }
}

/// Hadoop's NNThroughputBenchmark in remote mode, with 32 threads, by its own clock. The servers' CPU also covers the
/// files that it makes beforehand.
pub(crate) fn throughput(operation: &str, scale: Scale) -> Comparison {
    let files = scale.of(30_000);
    let round = |site: &dyn Site| {
        let class = "org.apache.hadoop.hdfs.server.namenode.NNThroughputBenchmark";
        let line = format!("{class} -fs {} -op {operation} -threads 32 -files {files} -logLevel INFO", site.uri());
        let command = site.hadoop(&[]).args(line.split(' ')).env("HADOOP_CLASSPATH", tools::hdfs_tests());
        let (sample, outcome) = timed(&site.servers(), || command.succeeds());
        let printed = outcome.text().to_owned() + &outcome.stderr;
        assert!(printed.contains(&format!("# operations: {files}\n")), "{outcome}");
        let elapsed_ms = printed.lines().find_map(|line| line.split_once("Elapsed Time: ")?.1.parse().ok());
        Sample { elapsed: Duration::from_millis(elapsed_ms.unwrap()), ..sample }
    };
    Sides::with(scale, |sides| {
        scale.rounds(0, 1).compare(Amount::Operations(files), || round(&sides.howdah), || round(&sides.hdfs))
    })
}

pub(crate) fn path_of(file: usize) -> String {
    format!("{ROOT}/directory-{}/file-{file}", file / FILES_PER_DIRECTORY)
}

pub(crate) async fn create_numbered(connection: &Connection, file: usize) {
    create(connection, path_of(file)).await;
}

pub(crate) struct Connection {
    pub(crate) namenode: rpc::Client,
    pub(crate) client_name: String,
}

/// An empty file, and its parents.
pub(crate) async fn create(connection: &Connection, path: String) {
    let (path, file_id) = open_new(connection, path).await;
    let complete = CompleteRequest { path, client_name: connection.client_name.clone(), last: None, file_id };
    assert!(connection.namenode.call(&complete).await.unwrap().result);
}

/// Returns the path, and the file's id.
pub(crate) async fn open_new(Connection { namenode, client_name }: &Connection, path: String) -> (String, Option<u64>) {
    let create = CreateRequest {
        path,
        permission: Permission { mode: 0o644 },
        client_name: client_name.clone(),
        flags: CreateFlag::Create as u32,
        create_parent: true,
        replication: 3,
        block_size: 128 << 20,
        ..Default::default()
    };
    let file_id = namenode.call(&create).await.unwrap().status.unwrap().file_id;
    (create.path, file_id)
}

/// Runs `operation` for each number below `count`, as [`Load::Pipelined`].
pub(crate) fn pipeline(site: &dyn Site, count: usize, operation: impl AsyncFn(&Connection, usize) + Sync) {
    Load::Pipelined.drive(site, count, operation);
}
