//! The way from Apache HDFS to Howdah, as docs/migrating.md gives it: DistCp, again and again, on Howdah's workers.

use howdah_integration::{ApacheCluster, Cluster, HARD_NAMES, Site, assert_same_bytes, block_on, seeded_bytes, tools};

use super::oracle::{assert_in_history, short_lived};

const BLOCK_BYTES: usize = 1 << 20;

/// All that a copy must keep, a line for each path, and the bytes of every file.
fn contents(site: &dyn Site) -> (String, Vec<u8>) {
    let client = site.client();
    let (mut lines, mut bytes, mut directories) = (String::new(), Vec::new(), vec![client.resolve("/data").unwrap()]);
    while let Some(directory) = directories.pop() {
        for entry in block_on(client.list(&directory)).unwrap() {
            lines += &format!("{} {}:{} {:o}\n", entry.path, entry.owner, entry.group, entry.mode);
            if entry.is_directory() {
                directories.push(entry.path);
            } else {
                lines += &format!("  {} {}\n", entry.block_size_bytes, entry.modified_ms);
                bytes.extend(block_on(client.read(&entry.path)).unwrap());
            }
        }
    }
    for command in
        [&["-getfacl", "/data/large"][..], &["-getfattr", "-d", "/data/large"], &["-checksum", "/data/large"]]
    {
        lines += site.dfs(command).succeeds().text();
    }
    (lines, bytes)
}

#[test]
fn distcp_copies_a_real_hdfs_and_then_only_what_changed() {
    let old = ApacheCluster::start();
    let new = Cluster::builder().datanodes(1).hadoop_home(tools::hadoop_home()).start();
    let client = old.client();
    let write = |name: &str, bytes: &[u8]| {
        old.dfs(&["-D", &format!("dfs.blocksize={BLOCK_BYTES}"), "-put", "-f", "-", name]).stdin(bytes).succeeds();
    };
    old.dfs(&["-mkdir", "-p", "/data/names", "/data/hollow"]).succeeds();
    for name in HARD_NAMES {
        block_on(client.write(&client.resolve(&format!("/data/names/{name}")).unwrap(), name.as_bytes())).unwrap();
    }
    write("/data/large", &seeded_bytes(1, 3 * BLOCK_BYTES + 5));
    write("/data/empty", b"");
    write("/data/edited", b"before");
    old.dfs(&["-chown", "ada:staff", "/data/large", "/data/hollow"]).succeeds();
    old.dfs(&["-setfacl", "-m", "user:bo:r--,other::---", "/data/large"]).succeeds();
    old.dfs(&["-setfattr", "-n", "user.origin", "-v", "old", "/data/large"]).succeeds();

    let source = format!("hdfs://{}/data", old.address());
    let copy = |expected: &[&str]| {
        let job = short_lived(new.hadoop(&["distcp", "-update", "-delete", "-pbugpaxt", "-m", "3", &source, "/data"]));
        let job = job.succeeds();
        assert!(expected.iter().all(|counter| job.stderr.contains(&format!("\t{counter}\n"))), "{job}");
        assert_in_history(&new, &job.stderr);
        let [(our_lines, our_bytes), (their_lines, their_bytes)] = [contents(&new), contents(&old)];
        assert_eq!(our_lines, their_lines);
        assert_same_bytes(&our_bytes, &their_bytes, "the copied files");
    };
    copy(&["Files Copied=21"]);
    // Of the same length, so that only its time or its checksum can tell.
    write("/data/edited", b"after!");
    write("/data/added", b"new");
    old.dfs(&["-rm", "/data/empty"]).succeeds();
    copy(&["Files Copied=2", "Files Skipped=19"]);
}
