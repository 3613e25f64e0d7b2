//! What another user of the host can do to jobs, and what a task under `--task-user` can do to the cluster.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
};

use howdah_integration::{Cluster, Site, Stranger, as_root, program_path, seeded_bytes, superuser};

use super::{exists, scripted::*, store};

#[test]
fn with_files_open_a_stranger_can_neither_submit_a_job_nor_alter_one() {
    let builder = Cluster::builder().separate_roles().datanodes(1).arguments(&["--open-to-anyone", "files"]);
    let (mut cluster, stranger) = (builder.start(), Stranger::find());
    store(&cluster, "/in", "line\n");
    fs::write(cluster.local_dir().join("table"), seeded_bytes(1, 200_000)).unwrap();
    let script = format!("{AT_GATE}; cat");
    let job = scripted(&cluster, &script, "/in", "/out").args(["-files", "table", "--detach"]).succeeds();
    let job = job.text().trim();
    wait_at_gate(&cluster, 1);

    let uri = format!("hdfs://{}", cluster.address());
    let as_superuser = |program| {
        stranger.command("env").arg(format!("HADOOP_USER_NAME={}", superuser())).arg(stranger.program_path(program))
    };
    for arguments in [&["wordcount", "/in", "/theirs"][..], &["kill", job], &["logs", job], &["list"]] {
        as_superuser("mrjob").args(arguments).args(["-fs", &uri]).fails().assert_one_line(&["files,jobs"]);
    }
    let dfs = |arguments: &[&str]| as_superuser("dfs").args(["-fs", &uri]).args(arguments);
    let ledger = || cluster.dfs(&["-ls", "-C", "/.reserved/system/jobs/*/ledger"]).succeeds().text().trim().to_owned();
    let record = ledger();
    assert!(record.contains(job), "{record}");
    for arguments in [&["-cat"][..], &["-rm", "-skipTrash"], &["-put", "-f", "-"], &["-mv", "/in"], &["-truncate", "0"]]
    {
        dfs(arguments).arg(&record).fails();
    }
    assert_eq!(ledger(), record);

    // A staged file is a file like any other. A new worker fetches it again, and will not use it.
    let staged = format!("/tmp/howdah-staging-{}/{job}/1", superuser());
    dfs(&["-put", "-f", "-", &staged]).stdin(seeded_bytes(2, 200_000)).succeeds();
    cluster.kill_datanode(1);
    assert_nothing_is_left(&cluster);
    open_gate(&cluster);
    cluster.restart();
    let status = cluster.mrjob(&["status", job, "--wait"]).fails();
    assert!(status.text().contains("its SHA-256 is not the one that was submitted"), "{status}");
    assert!(!exists(&cluster, "/out") && !exists(&cluster, &staged));
}

#[test]
fn under_task_user_a_task_reads_neither_replicas_nor_the_secret_but_still_its_own_files_in_the_cluster() {
    let (stranger, root) = (Stranger::find(), tempfile::tempdir().unwrap());
    fs::set_permissions(&root, Permissions::from_mode(0o755)).unwrap();
    let [dir, secret] = ["cluster", "secret"].map(|name| root.path().join(name).display().to_string());
    let shell = |script: &str| as_root("sh").args(["-c", script]).current_dir(&root);
    shell("umask 037; head -c 32 /dev/urandom | base64 >secret; chgrp \"$(id -g nobody)\" secret").succeeds();
    let port = howdah_integration::Port::reserve();
    let up = || {
        as_root(program_path("howdah"))
            .args(["up", "--datanodes", "1", "--free-ports", "--listen", &port.address(), "--task-user", "nobody"])
            .args(["--dir", &dir, "--secret-file", &secret])
            .arg(format!("-Dyarn.nodemanager.local-dirs={}", root.path().display()))
    };
    up().fails().assert_one_line(&["\"nobody\" could read", "secret"]);
    shell("chmod 600 secret").succeeds();
    let server = up().spawn();
    server.wait_for_output("Howdah is up");

    let client = |program: &str, arguments: &[&str]| {
        let generic = ["-fs".to_owned(), format!("hdfs://{}", port.address())];
        let (name, rest) = arguments.split_at(usize::from(program == "mrjob"));
        let command = as_root("env").arg("HADOOP_USER_NAME=ada").arg(program_path(program));
        command.args(name).args(generic).args(rest).current_dir(&root)
    };
    client("dfs", &["-put", "-", "in"]).stdin("ada's own words\n").succeeds();
    let script = format!(
        "#!/bin/sh\nid -un; id -G | wc -w; touch own tmp/own && echo writes\n\
         for path in {secret} {dir}/datanode-1/identity /proc/$PPID/environ; do cat $path && echo leaked; done\n\
         echo >>probe.sh && echo altered; kill -0 $PPID && echo signalled\n\
         {dfs} -cat in; HADOOP_USER_NAME=root {dfs} -mkdir /theirs && echo superuser\n\
         {mrjob} list && echo jobs; exit 0\n",
        dfs = stranger.program_path("dfs").display(),
        mrjob = stranger.program_path("mrjob").display(),
    );
    fs::write(root.path().join("probe.sh"), script).unwrap();
    let job = ["streaming", "-Dmapreduce.job.maps=1", "-files", "probe.sh", "-mapper", "probe.sh", "-reducer", "NONE"];
    client("mrjob", &job).args(["-input", "in", "-output", "out"]).succeeds();
    assert_eq!(
        client("dfs", &["-cat", "out/part-*"]).succeeds().text(),
        "nobody\t\n1\t\nwrites\t\nada's own words\t\n"
    );
    shell("grep -rq \"ada's own words\" cluster/datanode-1").succeeds();

    as_root(program_path("howdah")).args(["down", "--dir", &dir]).succeeds();
    server.wait().success();
    assert!(!shell("ls; rm -r cluster").succeeds().text().contains("howdah-tasks"));
}
