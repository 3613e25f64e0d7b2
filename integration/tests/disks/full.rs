//! A disk that fills: from Howdah's own writes, and to the last byte from somebody else's.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use howdah_client::{CreateOptions, DfsPath};
use howdah_integration::{Cluster, LoopDisk, Site, block_on, eventually, seeded_bytes};

use crate::volumes::{VOLUMES, assert_readable, file, list, quick, usages, volume, write};

/// Takes all the room that is left, and returns the file that has it.
fn fill(disk: &Path) -> PathBuf {
    let path = disk.join("filler");
    let mut filler = File::options().create(true).append(true).open(&path).unwrap();
    // A sync frees what the file system had set aside for delayed allocation.
    for piece_bytes in [1 << 20, 4_096, 4_096] {
        while filler.write_all(&vec![0; piece_bytes]).is_ok() {}
        filler.sync_all().unwrap();
    }
    path
}

fn put(cluster: &Cluster, path: &str) -> howdah_integration::Outcome {
    cluster.dfs(&["-put", "-", path]).stdin("hello\n").run()
}

#[test]
fn a_datanode_that_fills_up_says_so_and_takes_writes_again_once_the_trash_is_emptied() {
    let disk = LoopDisk::new(56 << 20);
    let cluster = quick().separate_roles().datanodes(1).setting(VOLUMES, disk.path().display()).start();
    write(&cluster, 0..3);
    let large = |block_bytes: &str| {
        let size = format!("dfs.blocksize={block_bytes}");
        cluster.dfs(&["-D", &size, "-D", "dfs.replication=1", "-put", "-", "/large"])
    };
    large("1m").stdin(seeded_bytes(1, 4 << 20)).succeeds();
    cluster.dfs(&["-rm", "/large"]).succeeds();
    let trash = format!("the trash holds {} bytes", 4 << 20);
    large("1m").stdin(vec![1; 30 << 20]).fails().assert_one_line(&["free some space", &trash]);

    // Here the disk fills in the middle of a block.
    eventually("the draft is gone", || usages(&cluster)[0].remaining_bytes > 2 << 20);
    let client = cluster.client();
    let mut writer = block_on(client.create(&DfsPath::new("/log").unwrap(), CreateOptions::default())).unwrap();
    block_on(writer.write_all(&[1; 300_000])).and_then(|()| block_on(writer.hsync())).unwrap();
    let filler = fill(&disk.path());
    let error =
        block_on(writer.write_all(&[2; 300_000])).and_then(|()| block_on(writer.hsync())).unwrap_err().to_string();
    assert!(error.contains("disk is full") && error.contains(&trash), "{error}");
    drop(writer);
    eventually("the file closes", || block_on(client.recover_lease(&DfsPath::new("/log").unwrap())).unwrap());
    assert_eq!(cluster.dfs(&["-cat", "/log"]).succeeds().stdout[..300_000], [1; 300_000]);
    assert_readable(&cluster, 0..3);

    let used_bytes = usages(&cluster)[0].used_bytes;
    cluster.dfs(&["-expunge", "-immediate"]).succeeds();
    eventually("the trash's space is free", || usages(&cluster)[0].used_bytes <= used_bytes - (4 << 20));
    fs::remove_file(filler).unwrap();
    eventually("a write succeeds", || put(&cluster, "/after").status.success());
    assert_eq!(volume(&cluster, &disk.path()).failure, "");
}

#[test]
fn a_datanode_with_no_byte_free_starts_and_deletes_and_compacts() {
    let (disk, spare) = (LoopDisk::new(56 << 20), LoopDisk::new(56 << 20));
    let mut cluster = quick().separate_roles().datanodes(1).setting(VOLUMES, disk.path().display()).start();
    write(&cluster, 0..60);
    cluster.kill_datanode(1);
    fill(&disk.path());
    cluster.set(VOLUMES, list(&[disk.path(), spare.path()]));
    cluster.restart();
    eventually("the volume is full", || volume(&cluster, &disk.path()).is_full);
    write(&cluster, 60..64);

    let client = cluster.client();
    for (path, _) in (6..60).filter(|number| number % 3 != 0).map(file) {
        block_on(client.delete(&path, false)).unwrap();
    }
    eventually("the segment is compacted", || usages(&cluster)[0].compacted_segments > 0);
    eventually("each has its own", || [&disk, &spare].map(|it| volume(&cluster, &it.path()).replica_count) == [24, 4]);
    assert_readable(&cluster, 0..7);
    let usage = usages(&cluster).remove(0);
    assert_eq!(usage.capacity_bytes, usage.volumes.iter().map(|volume| volume.capacity_bytes).sum::<u64>());
}

#[test]
fn a_cluster_with_no_byte_free_refuses_writes_serves_reads_and_deletes_and_recovers_by_itself() {
    let disk = LoopDisk::new(72 << 20);
    let mut cluster = quick().datanodes(1).within(&disk.path()).setting("dfs.namenode.checkpoint.txns", 20).start();
    write(&cluster, 0..9);
    let filler = fill(&disk.path());
    for (round, doomed) in ["/files/7", "/files/8"].into_iter().enumerate() {
        eventually("it is not ready", || cluster.status().not_writable.contains("NameNode's disk is full"));
        put(&cluster, "/refused").assert_one_line(&["NameNode's disk is full", "the trash holds"]);
        cluster.dfs(&["-rm", doomed]).succeeds();
        let refusal = cluster.dfs(&["-mkdir", "/refused"]).fails().stderr;
        assert!(refusal.contains(&format!("the trash holds {} bytes", (round + 1) * 9_000)), "{refusal}");
        // Long names take the journal past the room that it had already filled with zeros.
        let (client, absent) =
            (cluster.client(), DfsPath::new(format!("/{}", vec!["x".repeat(250); 30].join("/"))).unwrap());
        (0..40).for_each(|_| drop(block_on(client.delete(&absent, false))));
        cluster.dfs(&["-rm", "-skipTrash", &format!("/files/{}", 5 + round)]).succeeds();
        assert!(!cluster.dir().join("namenode/reserve").exists(), "the journal never ran out of room");
        assert_readable(&cluster, 0..5);
        if round == 0 {
            cluster.kill();
            cluster.spawn_all();
            eventually("it serves again", || cluster.dfs(&["-cat", "/files/0"]).run().status.success());
        }
    }
    fs::remove_file(filler).unwrap();
    cluster.wait_until_ready();
    write(&cluster, 20..23);
    cluster.dfs(&["-test", "-e", "/files/5"]).fails();
}
