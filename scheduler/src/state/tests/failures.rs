//! Attempts that fail, hang or straggle, and workers that are lost.

use super::*;
use crate::state::attempts::JOB_LOG_BYTES_MAX;

#[test]
fn a_failed_task_tries_every_other_worker_first_and_its_last_failure_tells_all() {
    let mut world = World::new(3, 1);
    let job = world.start("/out", &[1], 1);
    assert_eq!(world.exchange_all(), ["", "m0", ""]);
    assert_eq!(world.fail(1, "first\nmore"), ["m0", "", ""]);
    assert_eq!(world.summary(job).diagnostics, "Trying again after attempt_1000_0001_m_000000_0 failed: first");
    assert_eq!(world.fail(0, "second"), ["", "", "m0"]);
    assert_eq!(world.fail(2, "third"), ["", "", "m0"]);
    world.report(2).log = log(&("noise\n".repeat(99) + "bad row\n"));
    world.fail(2, "exit status 3");
    let cause = world.failure(job);
    let start = "map 0 of \"/in\" (bytes 0 to 9) failed on attempt 4, its last: exit status 3\n\
                 The standard error of attempt_1000_0001_m_000000_3, on node2:1, ended with:\n    noise\n";
    assert!(cause.starts_with(start) && cause.ends_with("    bad row") && cause.lines().count() == 27, "{cause}");
}

#[test]
fn a_permanent_failure_is_not_retried_and_cancels_the_rest() {
    let mut world = World::new(2, 1);
    let job = world.start("/out", &[0, 1], 1);
    world.exchange_all();
    world.end(0, Some(Failure { cause: "\"/in\" is truncated".into(), permanent: true, source: None }));
    assert_eq!(world.exchange_all(), ["", ""]);
    assert_eq!(world.failure(job), "map 0: \"/in\" is truncated");
    assert!(world.workers.iter().all(|worker| worker.status.jobs.is_empty()));
}

#[test]
fn only_an_attempt_that_works_without_a_sign_of_life_times_out() {
    let mut world = World::new(1, 1);
    let settings = [("mapreduce.task.timeout", "3000"), ("mapreduce.map.maxattempts", "1")];
    let job = world.start_record(record("/out", &[0], 1, &settings));
    world.exchange(0);
    for (stage, reason) in [(Stage::Localizing, "to fetch and unpack"), (Stage::Queued, "for a core")] {
        world.report(0).stage = stage.into();
        world.advance(9_000);
        assert!(world.summary(job).diagnostics.contains(reason));
    }
    world.report(0).stage = Stage::Working.into();
    for activity in 1..5 {
        (world.report(0).activity, world.report(0).status) = (activity, "thinking".into());
        assert_eq!(world.advance(2_750), ["m0"]);
    }
    assert_eq!(world.summary(job).diagnostics, "Waiting for map 0 of \"/in\" (bytes 0 to 9), which says: thinking");
    world.report(0).log = log("last words");
    assert_eq!(world.advance(250), [""]);
    let cause = world.failure(job);
    assert!(cause.contains("nothing for 3 s") && cause.ends_with("last words"), "{cause}");
}

/// A map-only job whose first map has taken a second, and whose second is running on worker 1.
fn with_one_map_left(settings: &[(&str, &str)]) -> (World, JobId) {
    let mut world = World::new(2, 1);
    let job = world.start_record(record("/out", &[0, 1], 0, settings));
    world.exchange_all();
    world.succeed(0);
    (world, job)
}

#[test]
fn a_straggler_gets_a_twin_elsewhere_and_the_first_to_finish_is_the_one_that_commits() {
    for (winner, committed) in [(0, "m1.1"), (1, "m1.0")] {
        let (mut world, job) = with_one_map_left(&[]);
        assert_eq!([world.advance(1_750), world.advance(250)], [["", "m1"], ["m1", "m1"]]);
        assert!(world.workers[0].running[0].0.is_twin);
        (0..2).for_each(|node| world.end(node, None));
        [winner, 1 - winner].into_iter().for_each(|node| drop(world.exchange(node)));
        assert_eq!(world.commit(), ["m0.0", committed]);
        assert_eq!([BuiltIn::MapInputRecords, BuiltIn::KilledMaps].map(|each| world.counter(job, each)), [2, 1]);
    }
}

#[test]
fn a_twin_that_fails_leaves_the_first_attempt_running() {
    let (mut world, _) = with_one_map_left(&[]);
    world.advance(2_000);
    assert_eq!(world.fail(0, "bad disk"), ["", "m1"]);
    assert_eq!(world.advance(9_000), ["", "m1"], "no twin goes where one has failed");
    world.succeed(1);
    assert_eq!(world.commit(), ["m0.0", "m1.0"]);
}

#[test]
fn no_twin_is_made_if_it_could_not_win_or_is_not_wanted() {
    let (mut world, _) = with_one_map_left(&[]);
    for tenth in 1..10 {
        world.report(1).progress = 0.9 + tenth as f32 / 100.0;
        assert_eq!(world.advance(1_000), ["", "m1"]);
    }
    assert_eq!(with_one_map_left(&[("mapreduce.map.speculative", "false")]).0.advance(9_000), ["", "m1"]);

    let (mut world, mut uneven) = (World::new(2, 1), record("/out", &[0, 1], 0, &[]));
    uneven.submission.as_mut().unwrap().splits[1].length = 900;
    world.start_record(uneven);
    world.exchange_all();
    world.succeed(0);
    assert_eq!(world.advance(60_000), ["", "m1"], "a hundred times the input takes longer");
}

#[test]
fn a_silent_workers_attempts_get_twins_and_then_its_map_output_is_made_again() {
    let mut world = World::new(2, 1);
    let job = world.start("/out", &[0, 0], 1);
    world.exchange_all();
    world.worked_us *= 60;
    assert_eq!(world.succeed(0), "m1");
    world.workers[0].is_silent = true;
    assert_eq!(world.advance(2_000), [""]);
    assert_eq!(world.summary(job).diagnostics, "Waiting for the worker at node0:1, which has stopped answering");
    assert_eq!(world.advance(750), ["m1"]);
    world.advance(7_500);
    assert_eq!(world.summary(job).maps.unwrap().done, 0);
    assert_eq!([world.succeed(1), world.succeed(1), world.succeed(1)], ["m0", "r0", ""]);
    assert_eq!(world.commit(), ["r0.0"]);
    assert_eq!(world.counter(job, BuiltIn::MapInputRecords), 2);
}

#[test]
fn a_reduce_that_cannot_fetch_has_the_maps_run_again_without_waiting_for_the_expiry() {
    let mut world = World::new(2, 1);
    let job = world.start("/out", &[0, 1], 1);
    world.exchange_all();
    assert_eq!([world.succeed(0), world.succeed(1)], ["", "r0"]);
    world.workers[0].is_silent = true;
    assert_eq!([world.succeed(1), world.succeed(1), world.succeed(1)], ["m0", "r0", ""]);
    assert_eq!(world.commit(), ["r0.1"]);
    assert_eq!([BuiltIn::FailedShuffles, BuiltIn::FailedReduces].map(|each| world.counter(job, each)), [1, 0]);
}

#[test]
fn finished_parts_outlive_their_worker_but_a_task_that_keeps_killing_workers_fails() {
    let mut world = World::new(1, 1);
    let job = world.start("/out", &[0, 0], 0);
    world.exchange(0);
    world.succeed(0);
    for expected in ["m1"; 9].into_iter().chain([""]) {
        world.restart(0);
        assert_eq!(world.exchange(0), expected);
    }
    assert!(world.failure(job).ends_with("was lost 10 times, last because the worker at node0:1 was restarted"));
}

#[test]
fn successful_attempts_logs_cannot_crowd_out_a_failures() {
    let (text, mut world) = ("x".repeat(64 << 10), World::new(1, 1));
    let kept_count = JOB_LOG_BYTES_MAX / text.len();
    let job = world.start("/out", &vec![0; kept_count + 2], 0);
    world.exchange(0);
    for failure in std::iter::repeat_n(None, kept_count + 1).chain([fault("bad")]) {
        world.report(0).log = log(&text);
        world.end(0, failure);
        world.exchange(0);
    }
    let logs =
        world.state.detail(job).unwrap().attempts.into_iter().skip(kept_count - 1).flat_map(|attempt| attempt.log);
    assert!(logs.map(|log| (log.tail.len() >> 10, log.total_bytes >> 10)).eq([(64, 64), (0, 64), (64, 64)]));
}
