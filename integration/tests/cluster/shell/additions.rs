//! What `dfs` has beyond Hadoop's shell, and what cannot be compared with it line by line.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use howdah_integration::{Cluster, Command, Port, Signal, Site, block_on, dfs, eventually, program_path};
use serde_json::{Value, json};

use super::{HARD_NAMES, cat, local_names, paths_beneath, store, write};

fn output(site: &dyn Site, arguments: &[&str]) -> String {
    site.dfs(arguments).succeeds().text().to_owned()
}

fn objects(site: &dyn Site, arguments: &[&str]) -> Vec<Value> {
    output(site, arguments).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn json_gives_one_object_for_each_result() {
    let cluster = Cluster::start();
    let mut paths = HARD_NAMES.iter().chain(&["two\n\"lines\""]).map(|name| format!("/j/{name}")).collect::<Vec<_>>();
    paths.iter().for_each(|path| store(&cluster, path, "12345"));
    paths.sort();
    for line in [
        &["-ls", "--json", "/j"][..],
        &["--json", "-stat", "/j/*"],
        &["-du", "--json", "/j"],
        &["-find", "--json", "/j", "-name", "??*"],
    ] {
        let mut found = objects(&cluster, line);
        found.sort_by_key(|object| object["path"].as_str().map(String::from));
        assert_eq!(found.iter().map(|object| object["path"].as_str().unwrap()).collect::<Vec<_>>(), paths, "{line:?}");
        assert!(found.iter().all(|object| object["length"] == 5), "{found:?}");
    }
    let count = json!({ "path": "/j", "directories": 1, "files": 7, "length": 35, "consumed": 105, "name_quota": null, "space_quota": null });
    assert_eq!(objects(&cluster, &["-count", "-v", "--json", "/j"]), [count]);
    assert!(objects(&cluster, &["-df", "--json"])[0]["size"].as_u64().unwrap() > 0);
    let table = output(&cluster, &["-df", "-h"]);
    assert_eq!(
        table.split_whitespace().take(6).collect::<Vec<_>>(),
        ["Filesystem", "Size", "Used", "Available", "Use%", cluster.client().uri()]
    );
    let digest = objects(&cluster, &["-checksum", "--json", "/j/day=05"])[0]["checksum"].clone();
    assert!(output(&cluster, &["-checksum", "/j/day=05"]).ends_with(&format!("\t{}\n", digest.as_str().unwrap())));

    cluster.dfs(&["-setfacl", "-m", "user:ada:rwx,mask::r--", "/j"]).succeeds();
    assert_eq!(
        objects(&cluster, &["-getfacl", "--json", "/j"])[0]["entries"][1],
        json!({ "entry": "user:ada:rwx", "effective": "r--" })
    );
    for (name, value) in [("user.text", "plain"), ("user.bytes", "0xff"), ("user.tricky", "\"0x41\"")] {
        cluster.dfs(&["-setfattr", "-n", name, "-v", value, "/j"]).succeeds();
    }
    let xattrs = json!({ "user.text": "plain", "user.bytes": "0s/w==", "user.tricky": "\"0x41\"" });
    assert_eq!(objects(&cluster, &["-getfattr", "-d", "--json", "/j"])[0]["xattrs"], xattrs);
}

#[test]
fn a_dry_run_tells_all_and_changes_nothing() {
    let cluster = Cluster::start();
    for name in ["a", "b", "c", "gone"] {
        store(&cluster, &format!("/d/{name}"), "123");
    }
    write(&cluster, "d/a", "new");
    write(&cluster, "d/sub/z", "new");
    cluster.dfs(&["-mkdir", "/empty"]).succeeds();
    cluster.dfs(&["-rm", "/d/gone"]).succeeds();
    let trash = cluster.client().trash_root().unwrap();
    let state = || {
        [
            output(&cluster, &["-ls", "-R", "/"]),
            output(&cluster, &["-ls", "-R", &format!("file://{}", cluster.local_dir().display())]),
        ]
    };
    let before = state();
    for (line, told) in [
        ("-rm -r /d", "Would move /d to the trash (3 files, 9 bytes)"),
        ("-rm -skipTrash /d/a", "Would delete /d/a for good (1 file, 3 bytes)"),
        ("-rmdir /empty", "Would delete /empty"),
        ("-expunge -immediate", &format!("Would delete {trash}/Current for good (1 file, 3 bytes)")),
        ("-restore /d/gone", &format!("Would restore /d/gone from {trash}/Current/d/gone")),
        ("-truncate 1 /d/a", "Would truncate /d/a from 3 to 1 bytes"),
        ("-concat /d/a /d/b /d/c", "Would add /d/b to /d/a, and remove it\nWould add /d/c to /d/a, and remove it"),
        ("-mv /d/a /empty", "Would move /d/a to /empty/a"),
        ("-cp -f /d/a /d/b", "Would copy /d/a to /d/b, replacing 3 bytes"),
        ("-get -f /d/a d", "Would copy /d/a to d/a, replacing 3 bytes"),
        ("-getmerge /d d/a", "Would copy 3 files to d/a, replacing 3 bytes"),
        ("-getmerge /d new/merged", "Would copy 3 files to new/merged"),
        ("-put -f - /d/a", "Would copy standard input to /d/a, replacing 3 bytes"),
        (
            "-put -f d /",
            "Would copy d/a to /d/a, replacing 3 bytes\nWould make the directory /d/sub\nWould copy d/sub/z to /d/sub/z",
        ),
        ("-moveFromLocal d/a /empty", "Would move d/a to /empty/a"),
    ] {
        let outcome = cluster.dfs(&["--dry-run"]).args(line.split(' ')).succeeds();
        assert_eq!(outcome.text(), format!("{told}\n"), "{line}");
    }
    let homeless = cluster.dfs(&["-put", "--dry-run", "d/a"]).env("HADOOP_USER_NAME", "ada").succeeds();
    assert_eq!(homeless.text(), "Would copy d/a to a\n");
    cluster.dfs(&["-rm", "--dry-run", "/d"]).fails().assert_one_line(&["Is a directory"]);
    cluster.dfs(&["-cp", "--dry-run", "/d/a", "/d/b"]).fails().assert_one_line(&["File exists"]);
    assert_eq!(cluster.dfs(&["--dry-run", "-chmod", "0", "/d"]).run().code(), Some(255));
    assert_eq!(cluster.dfs(&["-rm", "/d/a", "--dry-run"]).run().code(), Some(255));
    assert_eq!(cluster.dfs(&["-expunge", "-immediate", "-fs"]).run().code(), Some(255));
    assert_eq!(state(), before);
}

#[test]
fn restore_brings_back_the_latest_and_replaces_nothing() {
    let cluster = Cluster::start();
    for content in ["old", "new"] {
        store(&cluster, "/d/f", content);
        cluster.dfs(&["-rm", "-r", "/d"]).succeeds();
        cluster.dfs(&["-expunge"]).succeeds();
    }
    assert!(output(&cluster, &["-restore", "/d/f"]).starts_with("Restored /d/f from "));
    cluster.dfs(&["-restore", "/d/f"]).fails().assert_one_line(&["/d/f", "File exists", "-mv"]);
    assert_eq!(cat(&cluster, "/d/f"), b"new");
    cluster.dfs(&["-restore", "/never"]).fails().assert_one_line(&["/never", "Not in the trash"]);

    HARD_NAMES.iter().for_each(|name| store(&cluster, &format!("logs/{name}"), *name));
    for pattern in ["logs/*", ".Trash/Current/user/*/logs/*"] {
        cluster.dfs(&["-rm", "logs/*"]).succeeds();
        cluster.dfs(&["-restore", pattern]).succeeds();
        assert_eq!(paths_beneath(&cluster, "logs"), HARD_NAMES);
    }
}

#[test]
fn tree_and_info_show_what_is_where() {
    let cluster = Cluster::builder().datanodes(2).start();
    store(&cluster, "/t/a/x", "1");
    store(&cluster, "/t/b/y/z", "");
    cluster
        .dfs(&["-D", "dfs.blocksize=1m", "-D", "dfs.replication=1", "-put", "-", "/t/big"])
        .stdin(vec![7; 3 << 19])
        .succeeds();
    let drawing = "/t/\n├── a/\n│   └── x  (1 byte)\n├── b/\n│   └── y/\n│       └── z  (0 bytes)\n└── big  (1.5 M)\n\n\
        4 directories, 3 files, 1.5 M\n";
    assert_eq!(output(&cluster, &["tree", "-h", "/t"]), drawing);
    assert_eq!(output(&cluster, &["tree", "-d", "-L", "1", "/t"]), "/t/\n├── a/\n└── b/\n\n3 directories\n");

    assert!(output(&cluster, &["-setrep", "-w", "2", "/t/big"]).ends_with(" done\n"));
    let big = &objects(&cluster, &["info", "--json", "/t/big"])[0];
    let shape = |block: &Value| {
        json!([block["offset"], block["length"], block["health"], block["replicas"].as_array().unwrap().len()])
    };
    let shapes: Value = big["blocks"].as_array().unwrap().iter().map(shape).collect();
    assert_eq!(shapes, json!([[0, 1 << 20, "healthy", 2], [1 << 20, 1 << 19, "healthy", 2]]));
    let text = output(&cluster, &["info", "/t", "/t/a/x"]);
    for part in [
        "3 directories, 3 files",
        "1 byte at 0, under-replicated",
        big["blocks"][0]["replicas"][0]["address"].as_str().unwrap(),
    ] {
        assert!(text.contains(part), "{part} in {text}");
    }
}

#[test]
fn tail_follows_appends_and_flushes() {
    let cluster = Cluster::start();
    store(&cluster, "/log", "one\n");
    let seen = write(&cluster, "seen", "");
    let tail = cluster.dfs(&["-tail", "-f", "-s", "10", "/log"]).stdout(File::create(&seen).unwrap()).spawn();
    eventually("the first line shows", || fs::read(&seen).unwrap() == b"one\n");
    cluster.dfs(&["-appendToFile", "-", "/log"]).stdin("two\n").succeeds();
    eventually("the second line shows", || fs::read(&seen).unwrap() == b"one\ntwo\n");

    let client = cluster.client();
    let mut writer = block_on(client.append(&client.resolve("/log").unwrap())).unwrap();
    block_on(writer.write_all(b"three\n")).unwrap();
    block_on(writer.hflush()).unwrap();
    eventually("the flushed line shows", || fs::read(&seen).unwrap() == b"one\ntwo\nthree\n");
    cluster.dfs(&["-appendToFile", "-", "/log"]).fails().assert_one_line(&["/log", "somebody else"]);
    assert!(output(&cluster, &["-info", "/log"]).contains("open for writing"));
    tail.end_with(Signal::TERM);
}

#[test]
fn a_move_removes_only_what_it_has_stored() {
    let cluster = Cluster::start();
    let kept = write(&cluster, "elsewhere/kept", "precious");
    write(&cluster, "m/12:30", "cannot be stored");
    write(&cluster, "m/sub/fine", "");
    symlink("../elsewhere", cluster.local_dir().join("m/link")).unwrap();
    cluster.dfs(&["-moveFromLocal", "m", "/m"]).fails();
    assert_eq!(paths_beneath(&cluster, "/m"), ["link", "link/kept", "sub", "sub/fine"]);
    assert_eq!(local_names(&cluster, "m"), ["12:30"]);
    let itself = format!("file://{}", kept.display());
    cluster.dfs(&["-moveFromLocal", "-f", "elsewhere/kept", &itself]).fails().assert_one_line(&["identical"]);
    assert_eq!(fs::read(kept).unwrap(), b"precious");
}

#[test]
fn bash_completes_commands_flags_and_remote_paths() {
    let cluster = Cluster::start();
    for path in ["/data/day=05/part", "/data/day", "/data/a b", r"/data/star\*", "/data/zebra", "notes"] {
        store(&cluster, path, "");
    }
    let complete = |line: &str, word: &str| {
        let script = r#"source <("$0" -completion bash); compopt() { echo "[$2]"; }
            COMP_LINE=$1; COMP_POINT=${#1}; _dfs "$0" "$2"; IFS=,; echo "${COMPREPLY[*]}""#;
        let bash = Command::new("bash").args(["-c", script]).arg(program_path("dfs")).args([line, word]);
        cluster.attach(bash).succeeds().text().replace("[filenames]\n", "").replace('\n', "")
    };
    for (line, word, expected) in [
        ("dfs -ch", "-ch", "-checksum,-chgrp,-chmod,-chown"),
        ("dfs -rm -s", "-s", "-skipTrash,-safely"),
        ("dfs -ls /d", "/d", "[nospace]/data/"),
        ("dfs -D a=b ls -R /data/day", "/data/day", "/data/day,/data/day=05/"),
        ("dfs -cat /data/day=05/", "05/", "05/part"),
        (r"dfs -cat /data/a\ ", r"/data/a\ ", "/data/a b"),
        ("dfs -cat '/data/s", "/data/s", r"/data/star\*"),
        ("dfs -cat '/data/a ", "/data/a ", "/data/a b"),
        ("dfs -cat ", "", "notes"),
        ("dfs -cat /none/", "/none/", ""),
        ("dfs -put -t 4 /d", "/d", "[default]"),
        ("dfs -put x /data/z", "/data/z", "/data/zebra"),
        ("dfs -get notes /d", "/d", "[default]"),
    ] {
        assert_eq!(complete(line, word), expected, "{line}");
    }
    let port = Port::reserve();
    let silent = dfs(&["-complete", &format!("dfs -fs {} -ls /", port.address())]).succeeds();
    assert_eq!((silent.text(), &*silent.stderr), ("", ""));
}
