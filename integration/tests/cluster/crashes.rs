//! SIGKILL in the middle of writes loses nothing that was acknowledged, and damages nothing.
//!
//! The page cache survives a killed process, so this proves the order of writing and replying, not that of syncing.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use fastrand::Rng;
use howdah_client::{Client, CreateOptions, DfsPath, Error};
use howdah_integration::{Cluster, Site, assert_same_bytes, block_on, eventually, seeded_bytes};
use howdah_wire::proto::hdfs::IsFileClosedRequest;
use tokio::task::JoinSet;

const BLOCK_BYTES: usize = 1 << 20;
/// The longest file of each writer: packed replicas, plain ones, and files of several blocks.
const WRITERS_BYTES_MAX: [usize; 6] = [600, 5_000, 5_000, 300_000, 2 * BLOCK_BYTES, 4 * BLOCK_BYTES];
/// Keeps a writer from filling the disk if the kill is late.
const FILES_PER_WRITER_MAX: u64 = 2_000;

/// The last thing about a file that the cluster has acknowledged, or been asked.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Stage {
    Writing,
    Closed,
    Renaming,
    Renamed,
    Deleting,
    Deleted,
}

#[derive(Debug, Clone, Copy)]
struct Entry {
    stage: Stage,
    length_bytes: usize,
}

/// What the writers know, by the seed of each file's content.
#[derive(Clone, Default)]
struct Ledger(Arc<Mutex<BTreeMap<u64, Entry>>>);

impl Ledger {
    fn note(&self, file: u64, stage: Stage, length_bytes: usize) {
        self.0.lock().unwrap().insert(file, Entry { stage, length_bytes });
    }

    fn entries(&self) -> BTreeMap<u64, Entry> {
        self.0.lock().unwrap().clone()
    }

    fn acknowledged(&self, length_bytes_min: usize) -> usize {
        let entries = self.0.lock().unwrap();
        entries.values().filter(|entry| entry.stage != Stage::Writing && entry.length_bytes >= length_bytes_min).count()
    }
}

/// Where a file is written, and where it may be moved.
fn paths(file: u64) -> [DfsPath; 2] {
    [format!("/written/{}/{file}", file / FILES_PER_WRITER_MAX), format!("/moved/{file}")]
        .map(|path| DfsPath::new(path).unwrap())
}

/// Writes files, and renames or deletes some, until a call fails.
async fn write_files(client: Client, ledger: Ledger, writer: u64, length_bytes_max: usize) -> Result<(), Error> {
    let mut rng = Rng::with_seed(writer);
    client.mkdirs(&DfsPath::new("/moved").unwrap()).await?;
    for file in writer * FILES_PER_WRITER_MAX..(writer + 1) * FILES_PER_WRITER_MAX {
        let ([path, moved], length_bytes) = (paths(file), rng.usize(..=length_bytes_max));
        let note = |stage| ledger.note(file, stage, length_bytes);
        let options = CreateOptions {
            replication: Some(rng.u16(1..=3)),
            block_size_bytes: Some(BLOCK_BYTES as u64),
            ..Default::default()
        };
        note(Stage::Writing);
        let mut stream = client.create(&path, options).await?;
        stream.write_all(&seeded_bytes(file, length_bytes)).await?;
        stream.close().await?;
        note(Stage::Closed);
        match rng.u32(..5) {
            0 => {
                note(Stage::Renaming);
                client.rename(&path, &moved).await?;
                note(Stage::Renamed);
            }
            1 => {
                note(Stage::Deleting);
                assert!(client.delete(&path, false).await?, "{path} was gone before its deletion");
                note(Stage::Deleted);
            }
            _ => {}
        }
    }
    Ok(())
}

async fn check_file(client: &Client, file: u64, entry: Entry) {
    let [path, moved] = paths(file);
    let found = [client.try_stat(&path).await.unwrap().is_some(), client.try_stat(&moved).await.unwrap().is_some()];
    let possible = match entry.stage {
        Stage::Writing | Stage::Deleting => !found[1],
        Stage::Closed => found == [true, false],
        Stage::Renaming => found[0] != found[1],
        Stage::Renamed => found == [false, true],
        Stage::Deleted => found == [false, false],
    };
    assert!(possible, "after {entry:?}, whether {path} and {moved} exist is {found:?}");
    let path = match found {
        [true, _] => path,
        [_, true] => moved,
        _ => return,
    };
    let (read, written) = (client.read(&path).await, seeded_bytes(file, entry.length_bytes));
    let is_closed = client.rpc().call(&IsFileClosedRequest { path: path.to_string() }).await.unwrap().result;
    match read {
        Ok(bytes) if is_closed => assert_same_bytes(&bytes, &written, path.as_str()),
        // Nothing was promised about a file that is still open, except that it never gives other bytes.
        _ if !is_closed => {
            assert_eq!(entry.stage, Stage::Writing, "{path} is open again");
            assert!(written.starts_with(&read.unwrap_or_default()), "{path} holds bytes that were never written");
        }
        failed => panic!("after {entry:?}, reading {path} gives {failed:?}"),
    }
}

/// Each round starts writers, calls `crash` while they are busy, restarts, and checks the files of every round so far.
fn write_through_crashes(mut cluster: Cluster, rounds: u64, crash: impl Fn(&mut Cluster, u64)) {
    let ledger = Ledger::default();
    for round in 0..rounds {
        let (files, large_files) = (ledger.acknowledged(0), ledger.acknowledged(BLOCK_BYTES));
        let mut writers = block_on(async {
            let numbers = round * WRITERS_BYTES_MAX.len() as u64..;
            let writers = WRITERS_BYTES_MAX.into_iter().zip(numbers);
            JoinSet::from_iter(
                writers.map(|(most, number)| write_files(cluster.client(), ledger.clone(), number, most)),
            )
        });
        let goal = files + Rng::with_seed(round).usize(30..120);
        eventually("the writers are under way", || {
            if let Some(ended) = writers.try_join_next() {
                ended.unwrap().expect("a write before the crash");
            }
            ledger.acknowledged(0) >= goal && ledger.acknowledged(BLOCK_BYTES) > large_files
        });
        crash(&mut cluster, round);
        writers.abort_all();
        while let Some(ended) = block_on(writers.join_next()) {
            assert!(!ended.is_err_and(|error| error.is_panic()), "a writer panicked");
        }
        cluster.restart();
        let client = cluster.client();
        for (file, entry) in ledger.entries() {
            block_on(check_file(&client, file, entry));
        }
        eventually("every finished block has a replica", || cluster.status().missing_block_count == 0);
    }
}

#[test]
fn killing_the_cluster_during_writes_loses_no_acknowledged_file() {
    write_through_crashes(Cluster::start(), 6, |cluster, _| cluster.kill());
}

#[test]
fn killing_the_cluster_while_it_writes_checkpoints_loses_no_acknowledged_file() {
    let cluster = Cluster::builder().setting("dfs.namenode.checkpoint.txns", 20).start();
    write_through_crashes(cluster, 5, |cluster, _| cluster.kill());
}

#[test]
fn killing_the_roles_one_after_another_loses_no_acknowledged_file() {
    write_through_crashes(Cluster::builder().separate_roles().start(), 4, |cluster, round| {
        match round as usize {
            0 => cluster.kill_namenode(),
            number => cluster.kill_datanode(number),
        }
        // The survivors go on for as long as this takes, and whatever they acknowledge counts too.
        cluster.howdah(&["status"]).run();
        cluster.kill();
    });
}

#[test]
fn killing_the_cluster_while_it_starts_loses_nothing() {
    let mut cluster = Cluster::start();
    let content = seeded_bytes(1, 3 * BLOCK_BYTES);
    for (path, length) in [("/small", 100), ("/large", content.len())] {
        cluster.dfs(&["-put", "-", path]).stdin(&content[..length]).succeeds();
    }
    cluster.kill();
    // The sleep picks the moment of the kill; the result must not depend on it.
    for delay_ms in (0..120).step_by(4) {
        let up = cluster.howdah(&["up", "--free-ports", "--dir"]).arg(cluster.dir()).spawn();
        std::thread::sleep(std::time::Duration::from_millis(delay_ms));
        assert!(up.is_running(), "{}", up.output());
    }
    cluster.restart();
    let read = cluster.dfs(&["-cat", "/small", "/large"]).succeeds().stdout;
    assert_same_bytes(&read, &[&content[..100], &content].concat(), "both files");
}
