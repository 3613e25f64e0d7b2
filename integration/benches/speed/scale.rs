//! Memory and restarts at large sizes, and at none.

use std::{
    thread,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream};
use howdah_client::DfsPath;
use howdah_integration::{ApacheCluster, Cluster, Process, Site, block_on, eventually, superuser, tools};
use howdah_wire::proto::hdfs::{DeleteRequest, GetFileInfoRequest, SaveNamespaceRequest};

use crate::{
    herd::Herd,
    metadata::{create_numbered, pipeline},
    probes::{Kind, Latencies},
    repair::{brief_status, poll},
    report::{figure, time},
    rounds::{Gauge, Scale, median, settle},
};

const FILES: usize = 10_000_000;
const DATANODES: usize = 1_000;
const BYTES_PER_FILE_MAX: f64 = 100.0;
/// Each takes four commands, so these leave nearly the most that a start can have to replay.
const LAST_REPLACED_FILES: usize = 240_000;
const HDFS_FILES: usize = 1_000_000;
const REPLICAS: usize = 2_000_000;
/// The allocator gives freed memory back after about a second.
const PURGE_TIME: Duration = Duration::from_secs(3);
const IDLE_TIME: Duration = Duration::from_secs(20);

impl Gauge {
    fn of(what: &str, found: String) -> Self {
        eprintln!("  {what}: {found}");
        Self { what: what.to_owned(), found, goal: None }
    }

    pub(crate) fn at_most(what: &str, value: f64, bound: f64, unit: &str) -> Self {
        Self { goal: Some((format!("at most {bound}{unit}"), value <= bound)), ..Self::of(what, figure(value) + unit) }
    }

    pub(crate) fn at_least(what: &str, value: f64, bound: f64, unit: &str) -> Self {
        Self { goal: Some((format!("at least {bound}{unit}"), value >= bound)), ..Self::of(what, figure(value) + unit) }
    }

    pub(crate) fn latency(what: &str, busy: &mut Latencies, idle: &mut Latencies) -> Self {
        let [busy, idle] = busy.worst_beside(idle);
        let found = format!("{}; idle {}", time(busy.as_secs_f64()), time(idle.as_secs_f64()));
        Self { goal: Some(("within 2x".to_owned(), busy <= 2 * idle)), ..Self::of(what, found) }
    }
}

/// The name has 12 bytes.
fn path_of(file: usize) -> String {
    format!("/scale/{}/file-{file:07}", file / 1_000)
}

fn resident_bytes_each(process: &Process, count: usize) -> f64 {
    settle();
    thread::sleep(PURGE_TIME);
    process.resident_memory_bytes() as f64 / count as f64
}

/// One real NameNode, with one-block files on simulated DataNodes.
pub(crate) fn namenode(scale: Scale) -> Vec<Gauge> {
    let (files, mut howdah) = (scale.of(FILES), Cluster::builder().separate_roles().datanodes(0).start());
    let [mut idle, mut beating, mut reporting] = [(); 3].map(|()| Latencies::of(&[Kind::Stat, Kind::Mkdir]));
    (0..5).for_each(|_| idle.record_idle(&howdah));
    let (herd, began) = (Herd::start(&howdah, DATANODES), Instant::now());
    herd.write(&howdah, files, path_of);
    let rate = files as f64 / began.elapsed().as_secs_f64();
    let mut gauges = vec![Gauge::of(
        "Files written, each with a block placed among 1,000 DataNodes",
        format!("{}k/s", figure(rate / 1e3)),
    )];
    let memory = |howdah: &Cluster, what| {
        block_on(howdah.rpc(&superuser()).call(&SaveNamespaceRequest::default())).unwrap();
        Gauge::at_most(what, resident_bytes_each(howdah.peer(1), files), BYTES_PER_FILE_MAX, " B")
    };
    gauges.push(memory(&howdah, "Resident memory for each of 10 million files"));

    let mut random = fastrand::Rng::with_seed(1);
    let half = Vec::from_iter((0..files).filter(|_| random.bool()));
    replace(&howdah, &herd, &half);
    gauges.push(memory(&howdah, "… after a random half was replaced"));
    let peak = howdah.peer(1).peak_memory_bytes() as f64 / files as f64;
    gauges.push(Gauge::at_most(
        "… at the most, with checkpoints under full load",
        peak,
        1.5 * BYTES_PER_FILE_MAX,
        " B",
    ));
    (0..5).for_each(|_| beating.record_idle(&howdah));
    gauges.push(Gauge::latency("Client p99 while 1,000 DataNodes heartbeat", &mut beating, &mut idle));

    replace(&howdah, &herd, &half[..scale.of(LAST_REPLACED_FILES)]);
    herd.hold(true);
    let restart = time_restart(&mut howdah, &path_of(half[0])).as_secs_f64();
    gauges.push(Gauge::of("From SIGKILL to the first correct stat, with 960,000 commands to replay", time(restart)));

    let began = Instant::now();
    reporting.record(&howdah, || {
        herd.hold(false);
        herd.await_reports();
    });
    gauges.push(Gauge::of("All 30 million replicas reported again", time(began.elapsed().as_secs_f64())));
    gauges.push(Gauge::latency("Client p99 meanwhile", &mut reporting, &mut idle));
    gauges.push(memory(&howdah, "Resident memory for each file after that"));
    let status = howdah.status();
    assert_eq!(
        (status.block_count, status.missing_block_count, status.under_replicated_block_count),
        (files as u64, 0, 0)
    );

    herd.hold(true);
    let load = time_restart(&mut howdah, &path_of(half[0])).as_secs_f64();
    gauges.push(Gauge::of("From SIGKILL to the first correct stat, just after a checkpoint", time(load)));

    drop((herd, howdah));
    let on_hdfs = hdfs_load_time(scale.of(HDFS_FILES)).as_secs_f64();
    gauges.push(Gauge::of("HDFS loads an image of a million empty files", time(on_hdfs)));
    for (what, seconds) in [("Howdah's restart beside that, for each file", load), ("… with the replay", restart)] {
        gauges.push(Gauge::at_least(what, on_hdfs * (FILES / HDFS_FILES) as f64 / seconds, 15.0, "x"));
    }
    gauges
}

/// Deletes the files and writes them again, some at a time. Returns once the former ones are freed.
fn replace(howdah: &Cluster, herd: &Herd, files: &[usize]) {
    for batch in files.chunks(100_000) {
        pipeline(howdah, batch.len(), async |connection, turn| {
            let delete = DeleteRequest { path: path_of(batch[turn]), recursive: false };
            assert!(connection.namenode.call(&delete).await.unwrap().result);
        });
        herd.write(howdah, batch.len(), |turn| path_of(batch[turn]));
    }
    eventually("all is freed", || {
        let status = brief_status(howdah);
        status.block_count <= status.file_count && status.datanodes.iter().all(|node| node.deletions_pending == 0)
    });
}

/// The median of three, each with the same journal to replay.
fn time_restart(howdah: &mut Cluster, path: &str) -> Duration {
    let stat = GetFileInfoRequest { path: path.to_owned() };
    let before = block_on(howdah.rpc(&superuser()).call(&stat)).unwrap();
    median((0..3).map(|_| {
        howdah.kill_namenode();
        let began = Instant::now();
        howdah.spawn_namenode();
        let after = howdah.peer(1).wait_until("it answered", || block_on(howdah.rpc(&superuser()).call(&stat)).ok());
        assert_eq!(after, before);
        began.elapsed()
    }))
}

fn hdfs_load_time(files: usize) -> Duration {
    let mut hdfs = ApacheCluster::builder().datanodes(0).start();
    pipeline(&hdfs, files, create_numbered);
    hdfs.time_image_load()
}

/// One real DataNode.
pub(crate) fn datanode(scale: Scale) -> Vec<Gauge> {
    const WRITERS: usize = 512;
    const CONTENT: &[u8] = &[7; 100];
    let (replicas, mut howdah) = (scale.of(REPLICAS), Cluster::builder().separate_roles().datanodes(1).start());
    let (client, path) = (&howdah.client(), |file| DfsPath::new(path_of(file)).unwrap());
    let write = |file| async move { client.write(&path(file), CONTENT).await.unwrap() };
    block_on(stream::iter(0..replicas).for_each_concurrent(WRITERS, write));
    let memory =
        |howdah: &Cluster, what| Gauge::at_most(what, resident_bytes_each(howdah.datanode(1), replicas), 64.0, " B");
    let mut gauges = vec![memory(&howdah, "A DataNode's resident memory for each of 2 million small replicas")];

    howdah.kill_datanode(1);
    let (former, began) = (brief_status(&howdah).datanodes[0].address.clone(), Instant::now());
    howdah.spawn_datanode(1);
    poll(|| brief_status(&howdah).datanodes.iter().any(|node| node.live && node.address != former));
    assert_eq!(block_on(client.read(&path(replicas - 1))).unwrap(), CONTENT);
    gauges.push(Gauge::at_most(
        "From its SIGKILL until it has reported all, and serves the last",
        began.elapsed().as_secs_f64(),
        3.0,
        " s",
    ));
    gauges.push(memory(&howdah, "Its memory for each after that"));
    gauges
}

/// With three DataNodes, and Hadoop's jars for its workers to watch.
pub(crate) fn idle(scale: Scale) -> Vec<Gauge> {
    let howdah = Cluster::builder().hadoop_home(tools::hadoop_home()).start();
    let (process, duration) = (howdah.servers()[0], if scale == Scale::Full { IDLE_TIME } else { IDLE_TIME / 20 });
    settle();
    let before = process.cpu_time();
    thread::sleep(duration);
    let share = (process.cpu_time() - before).div_duration_f64(duration);
    vec![
        Gauge::at_most("Idle `howdah up`: resident memory", process.resident_memory_bytes() as f64 / 1e6, 40.0, " MB"),
        Gauge::at_most("… its share of a core", 100.0 * share, 0.5, "%"),
    ]
}
