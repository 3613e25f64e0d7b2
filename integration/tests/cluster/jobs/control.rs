//! `list`, `status`, `logs` and `kill`; `--detach` and `--overwrite`; and what a restart keeps.

use std::fs;

use howdah_integration::{Cluster, Site, eventually};

use super::{exists, only_part, read_directory, scripted::*, store};

#[test]
fn detached_jobs_are_listed_killed_and_waited_for_and_their_history_survives_a_crash() {
    let mut cluster = Cluster::start();
    store(&cluster, "/in", "line\n");
    let detach = |output, name: &str| {
        let job = scripted(&cluster, &format!("echo größe >&2; {AT_GATE}; cat"), "/in", output).arg("--detach");
        job.arg(format!("-Dmapreduce.job.name={name}"))
            .env("HADOOP_USER_NAME", "ada")
            .succeeds()
            .text()
            .trim()
            .to_owned()
    };
    let (doomed, patient) = (detach("/tmp/doomed", "two\nlines"), detach("/tmp/patient", "<b>"));
    eventually("a running task's log shows", || cluster.mrjob(&["logs", &doomed]).succeeds().text().contains("größe"));
    let list = cluster.mrjob(&["list"]).succeeds();
    let lines: Vec<_> = list.text().lines().collect();
    assert!(lines.len() == 3 && lines[1].starts_with(&patient) && lines[2].ends_with("two\\nlines"), "{list}");

    for command in ["kill", "logs"] {
        cluster.mrjob(&[command, &doomed]).env("HADOOP_USER_NAME", "bob").fails().assert_one_line(&["Only \"ada\""]);
    }
    let as_bob = cluster.mrjob(&["status", &doomed, "--json"]).env("HADOOP_USER_NAME", "bob").succeeds();
    assert!(as_bob.text().contains("RUNNING") && !as_bob.text().contains("settings"), "{as_bob}");
    assert_eq!(cluster.mrjob(&["kill", &doomed]).succeeds().text(), format!("Killed {doomed}\n"));
    assert!(!exists(&cluster, "/tmp/doomed"));

    cluster.stop();
    open_gate(&cluster);
    cluster.restart();
    let status = json(&cluster, &["status", &patient, "--wait"]);
    assert_eq!((status["state"].as_str(), status["restarts"].as_u64()), (Some("SUCCEEDED"), Some(1)));
    assert_eq!(status["counters"]["org.apache.hadoop.mapreduce.TaskCounter"]["MAP_INPUT_RECORDS"], 1);
    assert_eq!(status["settings"]["mapreduce.job.name"], "<b>");
    assert_eq!(read_directory(&cluster, "/tmp/patient")["part-00000"], b"line\t\n");

    let everything = |cluster: &Cluster| {
        [&["list"][..], &["status", &patient], &["logs", &patient], &["logs", &doomed], &["kill", &patient]]
            .map(|command| json(cluster, command))
    };
    let before = everything(&cluster);
    assert_eq!(column(&before[0], "state"), ["SUCCEEDED", "KILLED"]);
    assert_eq!([column(&before[2], "log"), column(&before[3], "log")], [["größe\n"]; 2]);
    cluster.dfs(&["-rm", "-r", "-skipTrash", "/*"]).succeeds();
    cluster.kill();
    cluster.restart();
    assert_eq!(everything(&cluster), before);
    assert!(cluster.mrjob(&["status", &patient]).succeeds().text().contains("Map input records=1"));
    cluster.mrjob(&["status", &doomed, "--wait"]).fails();

    cluster.kill();
    cluster.set("yarn.resourcemanager.max-completed-applications", 1);
    cluster.restart();
    assert_eq!(column(&json(&cluster, &["list"]), "id"), [&patient]);
    eventually("the older job is forgotten", || {
        cluster.mrjob(&["status", &doomed]).run().stderr.contains("does not know")
    });
}

#[test]
fn overwrite_replaces_a_jobs_output_only_on_success_and_nothing_else_ever() {
    let cluster = Cluster::start();
    store(&cluster, "/in", "old words");
    let local = cluster.local_dir().join("out");
    for output in ["/out".to_owned(), format!("file://{}", local.display())] {
        let list = || cluster.dfs(&["-ls", "-C", &output]).succeeds().text().replace(&format!("{output}/"), "");
        let part = |name| cluster.dfs(&["-cat", &format!("{output}/{name}")]).succeeds().text().to_owned();
        cluster.mrjob(&["wordcount", "--overwrite", "/in", &output]).succeeds();
        let before = list();
        scripted(&cluster, "cat; exit 1", "/in", &output).arg("--overwrite").fails();
        assert_eq!((list(), part("part-r-00000").as_str()), (before, "old\t1\nwords\t1\n"));

        // The old output is the new job's input.
        scripted(&cluster, "tr a-z A-Z", &output, &output).arg("--overwrite").succeeds();
        assert_eq!(part("part-00000"), "OLD\t1\nWORDS\t1\n");
        assert!(!list().contains("part-r") && !list().contains("_temporary") && list().contains("_SUCCESS"));
    }
    let is_hidden = |entry: fs::DirEntry| entry.file_name().to_string_lossy().starts_with('.');
    assert!(!fs::read_dir(cluster.local_dir()).unwrap().flatten().any(is_hidden));

    store(&cluster, "/home/thesis", "years of work");
    for (output, cause) in [("/home", "thesis"), ("/in", "is a file"), ("/", "no _SUCCESS")] {
        cluster.mrjob(&["wordcount", "--overwrite", "/in", output]).fails().assert_one_line(&[cause, "--overwrite"]);
    }
    cluster.mrjob(&["wordcount", "/home", "/counts"]).succeeds();
    assert_eq!(only_part(&cluster, "/counts"), "of\t1\nwork\t1\nyears\t1\n");
}
