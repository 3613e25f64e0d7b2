//! Names, globs, streams and exit codes that have hurt the users of Hadoop's shell.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;

use howdah_integration::{Cluster, Port, Site, dfs};

use super::{HARD_NAMES, cat, local_names, paths_beneath, store, write};

#[test]
fn hard_names_stay_distinct_through_every_command() {
    let cluster = Cluster::start();
    cluster.dfs(&["-mkdir", "/in", "/moved"]).succeeds();
    fs::create_dir(cluster.local_dir().join("back")).unwrap();
    for name in HARD_NAMES {
        write(&cluster, name, name);
    }
    cluster.dfs(&["-put"]).args(HARD_NAMES).arg("/in").succeeds();
    assert_eq!(paths_beneath(&cluster, "/in"), HARD_NAMES);
    for name in HARD_NAMES {
        let [stored, moved, back] = ["/in", "/moved", "back"].map(|directory| format!("{directory}/{name}"));
        cluster.dfs(&["-test", "-f", &stored]).succeeds();
        cluster.dfs(&["-mv", &stored, &moved]).succeeds();
        assert_eq!(cat(&cluster, &moved), name.as_bytes());
        cluster.dfs(&["-get", &moved, &back]).succeeds();
        assert_eq!(cat(&cluster, &format!("file://{}/{back}", cluster.local_dir().display())), name.as_bytes());
        cluster.dfs(&["-rm", &moved]).succeeds();
    }
    assert_eq!(local_names(&cluster, "back"), HARD_NAMES);
    assert_eq!(paths_beneath(&cluster, ".Trash/Current/moved"), HARD_NAMES);
}

#[test]
fn a_name_that_hdfs_cannot_hold_is_refused_by_itself() {
    let cluster = Cluster::start();
    for path in ["/a:b", "a:b", "/d/12:30/x"] {
        cluster.dfs(&["-mkdir", "-p", path]).fails().assert_one_line(&["colon"]);
    }
    write(&cluster, "logs/12:30", "noon");
    write(&cluster, "logs/fine", "");
    cluster.dfs(&["-put", "logs", "/logs"]).fails().assert_one_line(&["12:30", "colon"]);
    assert_eq!(paths_beneath(&cluster, "/"), ["logs", "logs/fine", "tmp"]);

    cluster.dfs(&["-put", "logs/12:30", "/noon"]).succeeds();
    cluster.dfs(&["-get", "/noon", "at:noon"]).succeeds();
    assert_eq!(fs::read(cluster.local_dir().join("at:noon")).unwrap(), b"noon");

    let latin = OsStr::from_bytes(b"gr\xF6\xDFe");
    cluster.dfs(&["-get", "/noon"]).arg(latin).succeeds();
    cluster.dfs(&["-put"]).arg(latin).arg("/logs").fails().assert_one_line(&["UTF-8"]);
    cluster.dfs(&["-put"]).arg(latin).arg("/logs/renamed").succeeds();
    cluster.dfs(&["-cat", "/two\nlines\x1bc"]).fails().assert_one_line(&["/two?lines?c"]);
}

#[test]
fn globs_remove_only_what_they_match() {
    let cluster = Cluster::start();
    for path in ["/g/a/1", "/g/a/3", "/g/b/2", r"/h/log\*", "/h/log1"] {
        store(&cluster, path, "");
    }
    cluster.dfs(&["-rm", "/g/*/{1,2}", r"/h/log\*"]).succeeds();
    assert_eq!(paths_beneath(&cluster, "/g"), ["a", "a/3", "b"]);
    assert_eq!(paths_beneath(&cluster, "/h"), ["log1"]);
}

#[test]
fn exit_codes_tell_the_truth() {
    let cluster = Cluster::start();
    store(&cluster, "/f", "text\n");
    let answer = |arguments: &[&str]| {
        let outcome = cluster.dfs(arguments).run();
        (outcome.code().unwrap(), outcome.text().to_owned(), outcome.stderr.lines().count())
    };
    assert_eq!(answer(&["-test", "-e", "/none"]), (1, String::new(), 0));
    assert_eq!(answer(&["-rm", "-f", "/none*"]), (0, String::new(), 0));
    assert_eq!(answer(&["cat", "/f", "/none", "/f"]), (1, "text\ntext\n".to_owned(), 1));
    for command in ["-cat", "-ls"] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        cluster.dfs(&[command, "/f"]).stdout(full).fails().assert_one_line(&["No space left on device"]);
    }
}

#[test]
fn a_closed_pipe_ends_a_command_quietly_but_not_a_removal() {
    let cluster = Cluster::start();
    (0..3).for_each(|number| store(&cluster, &format!("/d/{number}"), vec![b'x'; 100_000]));
    for arguments in
        [&["-cat", "/d/*"][..], &["-ls", "-R", "/"], &["--help"], &["-rm", "-skipTrash", "/d/2", "/d/1", "/d/0"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(cluster.dfs(arguments).stdout(OwnedFd::from(writer).into()).succeeds().stderr, "");
    }
    assert!(paths_beneath(&cluster, "/d").is_empty());
}

#[test]
fn standard_input_is_stored_exactly_and_once() {
    let cluster = Cluster::start();
    let every_byte: Vec<u8> = (0..=255).collect();
    store(&cluster, "/p", every_byte.clone());
    assert_eq!(cluster.dfs(&["-put", "-", "/p"]).stdin("other").fails().code(), Some(1));
    assert_eq!(cat(&cluster, "/p"), every_byte);
    store(&cluster, "/empty", "");
    cluster.dfs(&["-test", "-z", "/empty"]).succeeds();
}

#[test]
fn the_first_write_beneath_a_home_directory_creates_it() {
    let cluster = Cluster::start();
    write(&cluster, "f", "text");
    let run = |user: &str, arguments: &[&str]| cluster.dfs(arguments).env("HADOOP_USER_NAME", user);
    run("ada", &["-ls"]).fails().assert_one_line(&["`.': No such file or directory"]);
    run("ada", &["-put", "none"]).fails().assert_one_line(&["`none': No such file or directory"]);
    run("ada", &["-mkdir", "a/b"]).fails();
    cluster.dfs(&["-test", "-e", "/user"]).fails();

    run("ada", &["-put", "f"]).succeeds();
    run("bob", &["-mkdir", "input"]).succeeds();
    run("cyd", &["-put", "f", "/user/cyd"]).succeeds();
    run("dee", &["-put", "-", "piped"]).succeeds();
    run("eve", &["-put", "f", "/tmp/f"]).succeeds();
    run("eve", &["-mv", "/tmp/f", "g"]).succeeds();
    let expected = ["ada", "ada/f", "bob", "bob/input", "cyd", "cyd/f", "dee", "dee/piped", "eve", "eve/g"];
    assert_eq!(paths_beneath(&cluster, "/user"), expected);
}

#[test]
fn without_a_cluster_each_command_says_so_once() {
    let (port, directory) = (Port::reserve(), tempfile::tempdir().unwrap());
    fs::write(directory.path().join("f"), "").unwrap();
    for line in
        ["-ls /a /b", "-mkdir /a /b", "-put f /a", "-get /a /b .", "-cat /a*", "-mv /a /b", "-rm -f /a", "-test -e /a"]
    {
        let outcome = dfs(&["-fs", &port.address()]).args(line.split(' ')).current_dir(&directory).fails();
        outcome.assert_one_line(&[&port.address(), "howdah up"]);
    }
}

#[test]
fn help_needs_neither_a_cluster_nor_good_settings() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("core-site.xml"), "<configuration>").unwrap();
    let run = |arguments: &[&str]| dfs(arguments).env("HADOOP_CONF_DIR", directory.path());
    assert!(run(&["--help"]).succeeds().text().contains("-copyFromLocal"));
    assert_eq!(run(&["-help", "rm"]).succeeds().stdout, run(&["rm", "--help"]).succeeds().stdout);
    assert_eq!(run(&["-usage", "mv"]).succeeds().text(), "Usage: dfs [generic options] -mv <src> ... <dst>\n");
    assert_eq!(run(&["--version"]).succeeds().text(), format!("dfs {}\n", env!("CARGO_PKG_VERSION")));
    run(&["-createSnapshot", "/d"]).fails().assert_one_line(&["createSnapshot", "not supported"]);
    run(&["-ls", "file:///"]).fails().assert_one_line(&["core-site.xml"]);
}
