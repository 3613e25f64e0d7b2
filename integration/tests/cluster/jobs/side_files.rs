//! What a job brings along, and what its tasks find around them.

use std::fs;

use howdah_integration::{Cluster, Command, Site, block_on, seeded_bytes};

use super::{path, read_directory, scripted::*, store};

#[test]
fn files_directories_and_archives_are_in_each_tasks_directory_and_go_with_the_job() {
    let cluster = Cluster::start();
    store(&cluster, "/in", "");
    store(&cluster, "/stored", "from the cluster\n");
    let local = cluster.local_dir();
    fs::create_dir_all(local.join("tree/deep")).unwrap();
    fs::write(local.join("tree/deep/größe 表"), "leaf\n").unwrap();
    fs::write(local.join("large"), seeded_bytes(1, 300_000)).unwrap();
    let pack = "tar cf a.tar tree && tar czf a.tgz tree && python3 -m zipfile -c a.zip tree && cp a.zip a.jar";
    Command::new("sh").args(["-c", &format!("{pack} && head -c 100 a.tgz >cut.tgz")]).current_dir(local).succeeds();

    let script = r#"cat stored tree/deep/* a.tar/tree/deep/* env/tree/deep/* a.zip/tree/deep/* a.jar/tree/deep/*
cmp big "$HERE/large" && [ "$TMPDIR" = "$PWD/tmp" ] && touch own tmp/own && echo "${OF_THE_SUBMITTER-clean}""#;
    let brought = ["-files", "large#big,tree,hdfs:///stored", "-archives", "a.tar,a.tgz#env,a.zip,a.jar"];
    scripted(&cluster, script, "/in", "/out").args(brought).env("OF_THE_SUBMITTER", "leaked").succeeds();
    let expected = format!("from the cluster\t\n{}clean\t\n", "leaf\t\n".repeat(5));
    assert_eq!(String::from_utf8_lossy(&read_directory(&cluster, "/out")["part-00000"]), expected);

    let cut = scripted(&cluster, "cat", "/in", "/cut").args(["-files", "large", "-archives", "cut.tgz"]).fails();
    assert!(cut.stderr.contains("\"cut.tgz\"") && cut.stderr.contains("truncated"), "{cut}");
    assert_eq!(json(&cluster, &["status", &job_id(&cut)])["attempts"].as_array().unwrap().len(), 1);
    let missing = scripted(&cluster, "cat", "/in", "/missing").args(["-files", "large,absent"]).fails();
    missing.assert_one_line(&["absent", "No such file"]);

    let staging = path(&format!("/tmp/howdah-staging-{}", howdah_integration::superuser()));
    assert!(block_on(cluster.client().list(&staging)).unwrap().is_empty());
    assert_nothing_is_left(&cluster);
}

#[test]
fn an_executable_is_sent_once_and_kept_by_its_digest_and_never_run_altered() {
    let mut cluster = Cluster::builder().datanodes(1).start();
    store(&cluster, "/in", "Ada,F,200\n");
    let job = |cluster: &Cluster, output| cluster.example("minutes", &["-Dgender=F", "/in", output]);
    job(&cluster, "/first").succeeds();
    let kept = path(&format!("/tmp/howdah-staging-{}/executables", howdah_integration::superuser()));
    let [staged] = &block_on(cluster.client().list(&kept)).unwrap()[..] else { panic!("one executable is kept") };

    // Neither the submitter nor the worker reads this copy again, until the worker has lost its own.
    store(&cluster, staged.path.as_str(), vec![0; staged.length_bytes as usize]);
    job(&cluster, "/second").succeeds();
    assert_eq!(read_directory(&cluster, "/second")["part-r-00000"], b"Ada\t200\n");
    assert_nothing_is_left(&cluster);
    cluster.stop();
    cluster.restart();
    let refused = job(&cluster, "/third").fails();
    assert!(refused.stderr.contains(staged.path.as_str()) && refused.stderr.contains("SHA-256"), "{refused}");
}
