//! Jobs that are interrupted. A frozen worker keeps its maps unfinished, which holds a job still for as long as a test
//! needs.

use howdah_integration::{Cluster, Process, Signal, Site};

use super::{SPLIT_BYTES, count_words, counter, exists, only_part, seeded_text, store, wait_for_workers};

const FROZEN: usize = 3;

/// A job that is past the middle of its maps and cannot finish them, with its input.
fn stalled_job(worker_expiry: &str) -> (Cluster, Process, String) {
    let builder = Cluster::builder().separate_roles();
    let cluster = builder.setting("yarn.nm.liveness-monitor.expiry-interval-ms", worker_expiry).start();
    wait_for_workers(&cluster);
    let text = seeded_text(7, 300_000);
    store(&cluster, "/in", &text);
    cluster.datanode(FROZEN).signal(Signal::STOP);
    let job = cluster.mrjob(&["wordcount", &format!("{SPLIT_BYTES}=10000"), "/in", "/out"]).spawn();
    job.wait_until("most maps are done", || {
        let percent = |line: &str| line.strip_prefix(" map ")?.split_once('%')?.0.parse::<u32>().ok();
        job.output().lines().filter_map(percent).find(|&percent| percent >= 60)
    });
    (cluster, job, text)
}

#[test]
fn the_maps_of_a_killed_worker_run_again_and_no_word_is_counted_twice() {
    let (mut cluster, job, text) = stalled_job("3s");
    cluster.kill_datanode(1);
    cluster.datanode(FROZEN).signal(Signal::CONT);
    let job = job.wait().success();
    assert!(only_part(&cluster, "/out") == count_words(&text));
    assert!(counter(&job, "Launched map tasks") > 30, "{job}");
    assert_eq!(counter(&job, "Map input records"), text.lines().count() as u64);
}

#[test]
fn ctrl_c_kills_the_job_and_leaves_nothing() {
    let (cluster, job, text) = stalled_job("10m");
    assert!(exists(&cluster, "/out/_temporary"));
    let job = job.end_with(Signal::INT);
    assert!(job.code() == Some(130) && job.stderr.contains("was killed"), "{job}");
    assert!(!exists(&cluster, "/out"));

    // The thawed worker starts attempts of the dead job, while the next job writes to the same place.
    cluster.datanode(FROZEN).signal(Signal::CONT);
    cluster.mrjob(&["wordcount", "/in", "/out"]).succeeds();
    assert!(only_part(&cluster, "/out") == count_words(&text));
}

#[test]
fn a_restarted_scheduler_says_that_it_lost_the_job_and_does_not_reuse_its_id() {
    let (mut cluster, job, text) = stalled_job("10m");
    cluster.kill_namenode();
    cluster.datanode(FROZEN).signal(Signal::CONT);
    cluster.restart();
    let lost = job.wait();
    assert!(lost.code() == Some(1) && lost.stderr.contains("has restarted"), "{lost}");
    assert!(!exists(&cluster, "/out/_SUCCESS"));

    let next = cluster.mrjob(&["wordcount", "/in", "/next"]).succeeds();
    assert_ne!(next.stderr.lines().next(), lost.stderr.lines().next());
    assert!(only_part(&cluster, "/next") == count_words(&text));
}
