//! Jobs whose tasks are shell scripts, which a test can hold, fail and watch. Every script gets `$HERE`, the test's own
//! directory, which also marks its processes.

use std::{fs, path::PathBuf};

use howdah_integration::{Cluster, Command, Outcome, Site, eventually};
use serde_json::Value;

/// Holds a script until the test has called [`open_gate`].
pub(super) const AT_GATE: &str = r#"touch "$HERE/waiting-$mapreduce_task_attempt_id"
until [ -e "$HERE/gate" ]; do sleep 0.05; done"#;

/// A map-only job with no twins, and with one map for each file of `input`.
pub(super) fn scripted(cluster: &Cluster, script: &str, input: &str, output: &str) -> Command {
    let name = format!("{:x}.sh", fastrand::u64(..));
    fs::write(cluster.local_dir().join(&name), format!("#!/bin/sh\n{script}\n")).unwrap();
    let settings = ["mapreduce.job.reduces=0", "mapreduce.job.maps=1", "mapreduce.map.speculative=false"];
    cluster
        .mrjob(&["streaming", "-input", input, "-output", output, "-files", &name, "-mapper", &name])
        .args(["-cmdenv", &format!("HERE={}", cluster.local_dir().display())])
        .args(settings.map(|setting| format!("-D{setting}")))
}

pub(super) fn open_gate(cluster: &Cluster) {
    fs::write(cluster.local_dir().join("gate"), "").unwrap();
}

pub(super) fn wait_at_gate(cluster: &Cluster, attempt_count: usize) {
    let is_waiting = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with("waiting-");
    let count = || fs::read_dir(cluster.local_dir()).unwrap().flatten().filter(is_waiting).count();
    eventually("the tasks have started", || count() >= attempt_count);
}

/// The ids of this cluster's scripts and all that they started, and with `keepers` of their keepers too.
pub(super) fn task_processes(cluster: &Cluster, keepers: bool) -> Vec<i32> {
    let mark = format!("HERE={}", cluster.local_dir().display());
    let is_marked = |variable: &[u8]| variable == mark.as_bytes() || (keepers && variable.ends_with(mark.as_bytes()));
    let marked = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| {
        let environment = fs::read(entry.path().join("environ")).ok()?;
        entry.file_name().to_str()?.parse().ok().filter(|_| environment.split(|&byte| byte == 0).any(is_marked))
    });
    marked.collect()
}

#[track_caller]
pub(super) fn assert_nothing_is_left(cluster: &Cluster) {
    let directories = || (1..=3).filter_map(|node| fs::read_dir(cluster.datanode_dir(node).join("tasks")).ok());
    let is_a_jobs = |path: &PathBuf| !path.ends_with("executables");
    eventually("no task's process is left", || task_processes(cluster, true).is_empty());
    eventually("no job's directory is left", || {
        !directories().flatten().flatten().any(|entry| is_a_jobs(&entry.path()))
    });
}

#[track_caller]
pub(super) fn job_id(outcome: &Outcome) -> String {
    let id = outcome.stderr.lines().find_map(|line| line.strip_prefix("Running job: "));
    id.unwrap_or_else(|| panic!("no job was accepted: {outcome}")).to_owned()
}

/// What a job control command prints with `--json`.
#[track_caller]
pub(super) fn json(cluster: &Cluster, arguments: &[&str]) -> Value {
    serde_json::from_slice(&cluster.mrjob(arguments).arg("--json").succeeds().stdout).unwrap()
}

/// One field of each element of an array.
pub(super) fn column<'a>(array: &'a Value, field: &str) -> Vec<&'a str> {
    array.as_array().unwrap().iter().map(|element| element[field].as_str().unwrap()).collect()
}
