//! Damage that no reader meets is found and repaired.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use howdah_integration::{Cluster, eventually};
use howdah_wire::checksum::Checksum;

use crate::volumes::{assert_readable, file, quick, usages, write};

const RATE: &str = "dfs.block.scanner.volume.bytes.per.second";
const PERIOD: &str = "dfs.datanode.scan.period.hours";

/// Each place beneath a path that holds these bytes. Files may vanish meanwhile.
fn places_of(bytes: &[u8], path: &Path) -> Vec<(PathBuf, u64)> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().flat_map(|entry| places_of(bytes, &entry.path())).collect(),
        Err(_) if path.ends_with("flushed") => Vec::new(),
        Err(_) => {
            let content = fs::read(path).unwrap_or_default();
            memchr::memmem::find_iter(&content, bytes).map(|at| (path.to_owned(), at as u64)).collect()
        }
    }
}

fn overwrite(directory: &Path, old: &[u8], new: &[u8]) {
    let [(path, position)] = places_of(old, directory).try_into().unwrap();
    File::options().write(true).open(path).unwrap().write_all_at(new, position).unwrap();
}

fn sums_of(data: &[u8]) -> Vec<u8> {
    let mut sums = Vec::new();
    Checksum::default().append_sums(data, &mut sums);
    sums
}

fn scrubbed_replicas(cluster: &Cluster) -> u64 {
    usages(cluster).iter().map(|usage| usage.scrubbed_replicas).sum()
}

#[test]
fn rot_and_a_replica_that_disagrees_under_matching_crcs_are_repaired_unasked() {
    let mut cluster = quick().setting(RATE, 0).start();
    write(&cluster, 0..5);
    cluster.stop();
    let directory = cluster.datanode_dir(2);
    let starts = [0, 1, 3, 4].map(|number| file(number).1[..1_024].to_vec());
    starts[..2].iter().for_each(|start| overwrite(&directory, start, b"rot"));
    for (start, forged) in starts[2..].iter().zip([[3; 1_024], [4; 1_024]]) {
        overwrite(&directory, start, &forged);
        overwrite(&directory, &sums_of(start), &sums_of(&forged));
    }

    cluster.set(RATE, "64m");
    cluster.set(PERIOD, "200ms");
    cluster.restart();
    eventually("the node has the right bytes again", || starts.iter().all(|it| !places_of(it, &directory).is_empty()));
    eventually("nothing counts as damaged", || usages(&cluster).iter().all(|usage| usage.damaged_replicas == 0));
    assert_readable(&cluster, 0..5);
}

#[test]
fn files_that_grew_shrank_or_vanished_are_restored() {
    let mut cluster = quick().datanodes(2).setting(RATE, "64m").setting(PERIOD, "200ms").start();
    write(&cluster, 0..10);
    cluster.stop();
    let contents = [0, 3, 6, 9].map(|number| file(number).1);
    let paths = contents.each_ref().map(|content| places_of(content, &cluster.datanode_dir(1)).remove(0).0);
    let resize = |path, length_bytes| File::options().write(true).open(path).unwrap().set_len(length_bytes).unwrap();
    resize(&paths[0], 400_000);
    resize(&paths[1], 1_024);
    cluster.restart();
    resize(&paths[2], 1_000);
    fs::remove_file(&paths[3]).unwrap();
    for (path, content) in paths.iter().zip(contents) {
        eventually(&format!("{} is whole", path.display()), || fs::read(path).is_ok_and(|found| found == content));
    }
}

#[test]
fn a_restart_goes_on_with_the_pass() {
    let mut cluster = quick().datanodes(1).start();
    write(&cluster, 0..4);
    eventually("all is scrubbed", || scrubbed_replicas(&cluster) == 4);
    cluster.kill();
    cluster.restart();
    write(&cluster, 4..5);
    eventually("the new replica is scrubbed", || scrubbed_replicas(&cluster) > 0);
    assert_eq!(usages(&cluster)[0].scrubbed_bytes, file(4).1.len() as u64);
}
