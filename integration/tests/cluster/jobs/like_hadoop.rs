//! `mrjob wordcount` against Hadoop's example of that name, run in local mode over the same files.

use howdah_integration::{Cluster, Command, Site, assert_same_bytes};

use super::{SPLIT_BYTES, counter, read_directory, seeded_text, store};

/// The counters that depend neither on spills nor on how records are encoded.
const RECORD_COUNTERS: [&str; 8] = [
    "Map input records",
    "Map output records",
    "Combine input records",
    "Combine output records",
    "Reduce input groups",
    "Reduce input records",
    "Reduce output records",
    "Shuffled Maps ",
];

pub(super) fn gzip(text: &str) -> Vec<u8> {
    Command::new("gzip").stdin(text).succeeds().stdout
}

/// Every kind of line end and space, and every kind of invalid UTF-8.
fn awkward_bytes(seed: u64, count: usize) -> Vec<u8> {
    let whole = ["a", "B", " ", " ", "\t", "\n", "\r", "\r\n", "\x0b", "\x0c", "\0", "\u{a0}", "\u{feff}", "表", "🐘"];
    let faults = b"\x80\x90\xa0\xbf\xc0\xc2\xe0\xe8\xed\xed\xf0\xf4\xf5\xff".chunks(1);
    let pieces: Vec<&[u8]> = whole.map(str::as_bytes).into_iter().chain(faults).collect();
    let mut random = fastrand::Rng::with_seed(seed);
    (0..count).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect()
}

#[track_caller]
fn compare(cluster: &Cluster, input: &str, split_bytes: usize, reduces: usize) {
    let case = format!("{input}-{split_bytes}-{reduces}");
    let (ours, theirs) = (format!("{case}-howdah"), format!("{case}-hadoop"));
    let (split, reduces) = (format!("{SPLIT_BYTES}={split_bytes}"), format!("-Dmapreduce.job.reduces={reduces}"));
    let howdah = cluster.mrjob(&["wordcount", &split, &reduces, input, &ours]).succeeds();
    let scratch = format!("-Dhadoop.tmp.dir={}", cluster.local_dir().display());
    let local = ["-Dmapreduce.framework.name=local", "-Dmapreduce.task.io.sort.mb=8", &scratch];
    let hadoop = cluster.hadoop_example(&["wordcount", &split, &reduces]).args(local).args([input, &theirs]).succeeds();

    let (ours, theirs) = (read_directory(cluster, &ours), read_directory(cluster, &theirs));
    assert_eq!(ours.keys().collect::<Vec<_>>(), theirs.keys().collect::<Vec<_>>(), "{case}");
    for (name, bytes) in &ours {
        assert_same_bytes(bytes, &theirs[name], &format!("{case}: {name}"));
    }
    assert!(counter(&hadoop, "Map input records") > 0, "{hadoop}");
    for title in RECORD_COUNTERS {
        assert_eq!(counter(&howdah, title), counter(&hadoop, title), "{case}: {title}");
    }
}

#[test]
fn awkward_files_give_hadoops_parts_and_counters() {
    let cluster = Cluster::start();
    store(&cluster, "/in/awkward", awkward_bytes(1, 40_000));
    store(&cluster, "/in/plain", seeded_text(2, 150_000));
    store(&cluster, "/in/one-long-line", seeded_text(3, 50_000).replace('\n', " ") + &"w".repeat(20_001));
    store(&cluster, "/in/joined.GZ", [gzip("\u{feff}first mem"), gzip(&seeded_text(4, 60_000))].concat());
    store(&cluster, "/in/empty", "");
    store(&cluster, "/in/only-a-mark", "\u{feff}");
    store(&cluster, "/in/_hidden", "unseen");
    compare(&cluster, "/in", 1 << 20, 1);
    compare(&cluster, "/in", 17_001, 7);
    compare(&cluster, "/in", 60_000, 0);
}

#[test]
fn splits_at_every_byte_give_hadoops_parts_and_counters() {
    let cluster = Cluster::start();
    store(&cluster, "/in", "\u{feff}ab\r\ncd\ref\n\n\r\r\n表 gh");
    compare(&cluster, "/in", 1, 0);
    compare(&cluster, "/in", 3, 2);
}
