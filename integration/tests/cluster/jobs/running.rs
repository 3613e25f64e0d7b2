//! Tasks that fail, hang, straggle, detach, or hold every slot.

use std::{collections::BTreeSet, fs};

use howdah_integration::{Cluster, Signal, Site, eventually};

use super::{exists, only_part, read_directory, scripted::*, store, wait_for_workers};

const FIRST_ATTEMPT: &str = r#"[ "${mapreduce_task_attempt_id##*_}" = 0 ]"#;

#[test]
fn a_failed_attempt_is_retried_elsewhere_and_the_last_failure_is_shown_whole() {
    let cluster = Cluster::start();
    wait_for_workers(&cluster);
    store(&cluster, "/in", "line\n");
    let script = format!("cat; if {FIRST_ATTEMPT}; then echo flaky >&2; kill -9 $$; fi");
    let job = job_id(&scripted(&cluster, &script, "/in", "/out").succeeds());
    assert_eq!(read_directory(&cluster, "/out")["part-00000"], b"line\t\n");
    let attempts = json(&cluster, &["logs", &job]);
    assert_eq!([column(&attempts, "state"), column(&attempts, "log")], [["FAILED", "SUCCEEDED"], ["flaky\n", ""]]);
    assert_eq!(BTreeSet::from_iter(column(&attempts, "worker")).len(), 2);
    assert!(column(&attempts, "note")[0].contains("signal"), "{attempts}");

    let script = r"yes noise | head -c 200000 >&2; printf '\nbad \033[2J row\n' >&2; exit 3";
    let failed = scripted(&cluster, script, "/in", "/failed").fails();
    for part in ["attempt 4, its last", ".sh", "status 3", "\"/in\"", "0 to 5", "    bad \\u{1b}[2J row"] {
        assert!(failed.stderr.contains(part) && failed.stderr.len() < 4_000, "{part}: {failed}");
    }
    let log = cluster.mrjob(&["logs", &job_id(&failed).replace("job", "attempt")]).fails();
    assert_eq!(log.code(), Some(2));
    let log = cluster.mrjob(&["logs", &(job_id(&failed).replace("job", "attempt") + "_m_000000_3")]).succeeds();
    assert!(log.text().contains("[the first 134478 bytes were not kept]\n"), "{}", &log.text()[..300]);
    assert!(!exists(&cluster, "/failed"));
}

#[test]
fn a_hung_task_says_so_and_times_out_and_a_straggler_loses_to_its_twin() {
    let cluster = Cluster::start();
    wait_for_workers(&cluster);
    ["/in/a", "/in/b"].into_iter().for_each(|name| store(&cluster, name, name));
    let limits = ["-Dmapreduce.task.timeout=3500", "-Dmapreduce.map.maxattempts=1"];
    let hung = scripted(&cluster, "echo stuck >&2; sleep 600", "/in/a", "/hung").args(limits).spawn();

    let script = format!("cat; if {FIRST_ATTEMPT} && [ $mapreduce_task_partition = 1 ]; then sleep 600; fi");
    let local = cluster.local_dir().join("out");
    let racing = ["/out".to_owned(), format!("file://{}", local.display())]
        .map(|output| scripted(&cluster, &script, "/in", &output).arg("-Dmapreduce.map.speculative=true").spawn());
    for job in racing.map(|job| job_id(&job.wait().success())) {
        let attempts = json(&cluster, &["status", &job])["attempts"].take();
        assert!(column(&attempts, "note").contains(&"its twin finished first"), "{attempts}");
    }
    let parts = read_directory(&cluster, "/out");
    assert_eq!(parts.values().cloned().collect::<Vec<_>>().concat(), b"/in/a\t\n/in/b\t\n");
    assert!(parts.iter().all(|(name, content)| fs::read(local.join(name)).unwrap() == *content));
    assert_eq!(fs::read_dir(&local).unwrap().count(), 6, "the parts, the marker and their checksums");

    let hung = hung.wait();
    for part in ["nothing for 3.5 s", "mapreduce.task.timeout", "\"/in/a\"", "    stuck"] {
        assert!(hung.code() == Some(1) && hung.stderr.contains(part), "{part}: {hung}");
    }
    assert_nothing_is_left(&cluster);
}

#[test]
fn nothing_outlives_a_job_not_a_detached_child_nor_the_tasks_of_a_killed_worker() {
    let mut cluster = Cluster::builder().separate_roles().datanodes(1).start();
    store(&cluster, "/in", "line\n");
    let detach = "(setsid sh -c 'trap \"\" TERM HUP; sleep 600 & sleep 600' &); mkdir -p tmp/a/b; chmod 0 tmp/a";
    scripted(&cluster, &format!("{detach}; cat"), "/in", "/done").succeeds();
    assert_nothing_is_left(&cluster);

    let script = format!("{detach}; {AT_GATE}; cat");
    let interrupted = scripted(&cluster, &script, "/in", "/interrupted").spawn();
    interrupted.wait_for_output("Waiting for map 0 of \"/in\"");
    assert_eq!(interrupted.end_with(Signal::INT).code(), Some(130));
    assert_nothing_is_left(&cluster);

    let orphaned = scripted(&cluster, &script, "/in", "/orphaned").spawn();
    eventually("the task and its children run", || task_processes(&cluster, false).len() >= 3);
    orphaned.wait_for_output("Running job");
    cluster.kill_datanode(1);
    assert_nothing_is_left(&cluster);
    open_gate(&cluster);
    cluster.restart();
    orphaned.wait().success();
    assert_eq!(read_directory(&cluster, "/orphaned")["part-00000"], b"line\t\n");
}

#[test]
fn a_tiny_job_does_not_wait_for_a_large_one_that_holds_every_slot() {
    let cluster = Cluster::builder().datanodes(1).setting("yarn.nodemanager.resource.cpu-vcores", 2).start();
    (0..6).for_each(|number| store(&cluster, &format!("/in/{number}"), "word\n"));
    let large = scripted(&cluster, &format!("{AT_GATE}; cat"), "/in", "/large").spawn();
    wait_at_gate(&cluster, 2);
    cluster.mrjob(&["wordcount", "/in", "/counts"]).succeeds();
    assert_eq!(only_part(&cluster, "/counts"), "word\t6\n");
    scripted(&cluster, "cat", "/in/0", "/tiny").succeeds();
    assert!(large.is_running());
    open_gate(&cluster);
    assert_eq!(super::counter(&large.wait().success(), "Launched map tasks"), 6);
}

#[test]
fn a_job_that_no_worker_could_take_is_refused() {
    let cluster = Cluster::builder().separate_roles().datanodes(0).start();
    cluster.mrjob(&["teragen", "10", "/out"]).fails().assert_one_line(&["cannot store the job", "DataNode"]);
    assert!(!exists(&cluster, "/out"));
    assert_eq!(json(&cluster, &["list"]), serde_json::json!([]));
}
