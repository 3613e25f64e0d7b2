//! A copy leaves its target either as it was or complete, whatever happens to it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileTypeExt, symlink};
use std::thread;

use howdah_integration::{
    Cluster, Command, Process, Signal, Site, assert_same_bytes, eventually, program_path, seeded_bytes,
};
use rustix::fs::{CWD, Mode, mkfifoat};

use super::{cat, local_names, paths_beneath, store, write};

/// Starts a `-put` whose input does not end while the returned pipe is held, and waits until its file appears.
fn start_endless_put(cluster: &Cluster, flags: &[&str], target: &str, draft: &str) -> (Process, File) {
    let path = cluster.local_dir().join("pipe");
    mkfifoat(CWD, &path, Mode::RWXU).unwrap();
    let pipe = File::options().read(true).write(true).open(&path).unwrap();
    let mut feed = pipe.try_clone().unwrap();
    let feeding = thread::spawn(move || feed.write_all(&seeded_bytes(1, 3 << 20)).unwrap());
    let put = cluster.dfs(&["-put"]).args(flags).args(["pipe", target]).spawn();
    put.wait_until("it had read its input", || feeding.is_finished().then_some(()));
    cluster.dfs(&["-test", "-e", draft]).succeeds();
    fs::remove_file(path).unwrap();
    (put, pipe)
}

#[test]
fn an_interrupted_put_cleans_up_and_keeps_the_old_file() {
    let cluster = Cluster::start();
    store(&cluster, "/d/old", "precious");
    for (signal, code, flags, target, draft) in [
        (Signal::INT, 130, &[][..], "/d/new", "/d/new._COPYING_"),
        (Signal::TERM, 143, &["-f"], "/d/old", "/d/old._COPYING_"),
        (Signal::INT, 130, &["-d"], "/d/new", "/d/new"),
        (Signal::INT, 130, &["-f", "-d"], "/d/old", "/d/old._COPYING_"),
    ] {
        let (put, pipe) = start_endless_put(&cluster, flags, target, draft);
        put.signal(signal);
        // Ctrl-C ends the whole pipeline, so the input ends at the same moment.
        drop(pipe);
        let outcome = put.wait();
        outcome.assert_one_line(&["put: Interrupted"]);
        assert_eq!(outcome.code(), Some(code));
        assert_eq!(paths_beneath(&cluster, "/d"), ["old"]);
        assert_eq!(cat(&cluster, "/d/old"), b"precious");
    }
}

#[test]
fn an_interrupted_append_leaves_the_file_free_for_the_next() {
    let cluster = Cluster::start();
    store(&cluster, "/log", "old");
    let path = cluster.local_dir().join("pipe");
    mkfifoat(CWD, &path, Mode::RWXU).unwrap();
    let _pipe = File::options().read(true).write(true).open(&path).unwrap();
    let append = cluster.dfs(&["-appendToFile", "pipe", "/log"]).spawn();
    eventually("the file is open", || cluster.dfs(&["-info", "/log"]).succeeds().text().contains("open for writing"));
    assert_eq!(append.end_with(Signal::INT).code(), Some(130));
    cluster.dfs(&["-appendToFile", "-", "/log"]).stdin(" and new").succeeds();
    assert_eq!(cat(&cluster, "/log"), b"old and new");
}

#[test]
fn the_next_put_removes_what_a_killed_one_left() {
    let cluster = Cluster::start();
    cluster.dfs(&["-mkdir", "/d"]).succeeds();
    let (put, _pipe) = start_endless_put(&cluster, &[], "/d/f", "/d/f._COPYING_");
    put.end_with(Signal::KILL);
    assert_eq!(paths_beneath(&cluster, "/d"), ["f._COPYING_"]);
    store(&cluster, "/d/f", "whole");
    assert_eq!(paths_beneath(&cluster, "/d"), ["f"]);
    assert_eq!(cat(&cluster, "/d/f"), b"whole");
}

#[test]
fn an_interrupted_get_cleans_up_and_keeps_the_old_file() {
    let cluster = Cluster::builder().datanodes(1).separate_roles().start();
    store(&cluster, "/f", "new");
    let old = write(&cluster, "f", "precious");
    cluster.datanode(1).signal(Signal::STOP);
    let get = cluster.dfs(&["-get", "-f", "/f"]).spawn();
    eventually("the copy began", || local_names(&cluster, ".").len() == 2);
    assert_eq!(get.end_with(Signal::INT).code(), Some(130));
    assert_eq!(local_names(&cluster, "."), ["f"]);
    assert_eq!(fs::read(old).unwrap(), b"precious");
}

#[test]
fn a_copy_that_fails_midway_keeps_the_old_file() {
    let mut cluster = Cluster::builder().datanodes(1).separate_roles().start();
    store(&cluster, "/d/f", seeded_bytes(2, 3 << 20));
    let old = write(&cluster, "f", "precious");
    let limited = Command::new("sh").args(["-c", "trap '' XFSZ; ulimit -f 100; exec \"$0\" -get -f /d/f"]);
    cluster.attach(limited.arg(program_path("dfs"))).fails().assert_one_line(&["`f': File too large"]);
    assert_eq!(local_names(&cluster, "."), ["f"]);
    assert_eq!(fs::read(old).unwrap(), b"precious");

    let (put, pipe) = start_endless_put(&cluster, &["-f"], "/d/f", "/d/f._COPYING_");
    cluster.kill_datanode(1);
    drop(pipe);
    assert_eq!(put.wait().code(), Some(1));
    cluster.restart();
    assert_eq!(paths_beneath(&cluster, "/d"), ["f"]);
    assert_same_bytes(&cat(&cluster, "/d/f"), &seeded_bytes(2, 3 << 20), "the old file");
}

#[test]
fn of_racing_puts_one_wins_whole() {
    let cluster = Cluster::start();
    let contents: Vec<_> = (0..8).map(|seed| seeded_bytes(seed, 300_000)).collect();
    let puts: Vec<_> =
        contents.iter().map(|bytes| cluster.dfs(&["-put", "-", "/d/f"]).stdin(&**bytes).spawn()).collect();
    let winners: Vec<_> = puts
        .into_iter()
        .zip(&contents)
        .filter_map(|(put, bytes)| put.wait().status.success().then_some(bytes))
        .collect();
    assert_eq!(winners.len(), 1);
    assert_same_bytes(&cat(&cluster, "/d/f"), winners[0], "the winner's file");
    assert_eq!(paths_beneath(&cluster, "/d"), ["f"]);
}

#[test]
fn a_put_whose_draft_was_taken_neither_publishes_nor_removes_anothers() {
    let cluster = Cluster::start();
    cluster.dfs(&["-mkdir", "/d"]).succeeds();
    let (first, first_pipe) = start_endless_put(&cluster, &["-f"], "/d/f", "/d/f._COPYING_");
    cluster.dfs(&["-put", "-f", "-", "/d/f"]).stdin("second").succeeds();
    let (third, third_pipe) = start_endless_put(&cluster, &["-f"], "/d/f", "/d/f._COPYING_");
    drop(first_pipe);
    let outcome = first.wait();
    outcome.assert_one_line(&["/d/f", "another copy"]);
    assert_eq!((outcome.code(), cat(&cluster, "/d/f")), (Some(1), b"second".to_vec()));
    drop(third_pipe);
    third.wait().success();
    assert_same_bytes(&cat(&cluster, "/d/f"), &seeded_bytes(1, 3 << 20), "the last put's file");
    assert_eq!(paths_beneath(&cluster, "/d"), ["f"]);
}

#[test]
fn a_local_draft_is_spared_while_its_writer_lives() {
    let cluster = Cluster::start();
    store(&cluster, "/f", "quick");
    let target = format!("file://{}/f", cluster.local_dir().display());
    let (slow, pipe) = start_endless_put(&cluster, &["-f"], &target, &format!("{target}._COPYING_"));
    cluster.dfs(&["-get", "-f", "/f"]).succeeds();
    drop(pipe);
    slow.wait().success();
    assert_same_bytes(&cat(&cluster, &target), &seeded_bytes(1, 3 << 20), "the slow copy");
    assert_eq!(local_names(&cluster, "."), ["f"]);
}

#[test]
fn a_tree_makes_the_round_trip_and_complaints_come_in_order() {
    let cluster = Cluster::start();
    let mut names: Vec<String> = (0..300).map(|number| format!("{}/{}/{number:03}", number % 3, number % 7)).collect();
    names.extend(["n".repeat(255), "表".repeat(85), "x".to_owned(), "x._COPYING_".to_owned()]);
    names.sort();
    let content =
        |index: usize| seeded_bytes(index as u64, if index.is_multiple_of(100) { 1_500_000 } else { index * 37 });
    for (index, name) in names.iter().enumerate() {
        write(&cluster, &format!("tree/{name}"), content(index));
    }
    cluster.dfs(&["-put", "tree", "/"]).succeeds();
    cluster.dfs(&["-get", "/tree", "back"]).succeeds();
    for (index, name) in names.iter().enumerate() {
        assert_same_bytes(&fs::read(cluster.local_dir().join("back").join(name)).unwrap(), &content(index), name);
    }
    let expected: String = names.iter().map(|name| format!("put: `/tree/{name}': File exists\n")).collect();
    assert_eq!(cluster.dfs(&["-put", "tree", "/"]).fails().stderr, expected);
}

#[test]
fn links_and_pipes_neither_hang_a_copy_nor_are_replaced() {
    let cluster = Cluster::start();
    let tree = write(&cluster, "tree/file", "old").with_file_name("");
    for (target, name) in [("file", "link"), (".", "loop"), ("none", "nowhere")] {
        symlink(target, tree.join(name)).unwrap();
    }
    mkfifoat(CWD, tree.join("pipe"), Mode::RWXU).unwrap();
    let complaints = "put: `tree/loop': Is a link to a directory that contains it\n\
        put: `tree/nowhere': No such file or directory\n\
        put: `tree/pipe': Is not a regular file\n";
    assert_eq!(cluster.dfs(&["-put", "tree", "/tree"]).fails().stderr, complaints);
    assert_eq!(paths_beneath(&cluster, "/tree"), ["file", "link"]);

    store(&cluster, "/new", "new");
    cluster.dfs(&["-get", "-f", "/new", "tree/link"]).succeeds();
    assert!(tree.join("link").is_symlink());
    assert_eq!(fs::read(tree.join("file")).unwrap(), b"new");
    let reader = cluster.attach(Command::new("cat").arg("tree/pipe")).spawn();
    cluster.dfs(&["-get", "-f", "/new", "tree/pipe"]).succeeds();
    assert_eq!(reader.wait().text(), "new");
    assert!(tree.join("pipe").metadata().unwrap().file_type().is_fifo());
}

#[test]
fn a_slow_copy_shows_progress_on_a_terminal() {
    let cluster = Cluster::start();
    let gate = cluster.local_dir().join("gate");
    mkfifoat(CWD, &gate, Mode::RWXU).unwrap();
    let line = "(head -c 3145728 /dev/zero; cat gate) | \"$DFS\" -put - /f";
    let terminal = Command::new("script").args(["--quiet", "--return", "--command", line, "/dev/null"]);
    let put =
        cluster.attach(terminal.env("DFS", program_path("dfs")).env("TERM", "xterm").env("SHELL", "/bin/sh")).spawn();
    put.wait_for_output("3.00 MiB");
    fs::write(gate, "").unwrap();
    assert!(put.wait().success().text().ends_with("\x1b[2K"), "the bar is erased");
}

#[test]
fn a_damaged_file_is_copied_only_on_request() {
    let cluster = Cluster::builder().datanodes(1).start();
    let mut content = seeded_bytes(3, 1 << 20);
    store(&cluster, "/f", content.clone());
    let blocks = fs::read_dir(cluster.datanode_dir(1).join("blocks")).unwrap();
    let mut files =
        blocks.flat_map(|shelf| fs::read_dir(shelf.unwrap().path()).unwrap()).map(|file| file.unwrap().path());
    let replica = files.find(|file| fs::read(file).unwrap() == content).unwrap();
    content[700_000] ^= 1;
    fs::write(replica, &content).unwrap();

    cluster.dfs(&["-get", "/f"]).fails().assert_one_line(&["/f", "checksum"]);
    assert!(local_names(&cluster, ".").is_empty());
    assert_same_bytes(&cluster.dfs(&["-cat", "-ignoreCrc", "/f"]).succeeds().stdout, &content, "the salvaged file");
}
