//! Every row of the benchmark. A row is a function and a line here, and checks what both sides produced.

use crate::{
    clients::{self, Driver},
    commands, crew, failover, jars, jobs, latency,
    metadata::{self, Load, Step},
    repair,
    rounds::{Comparison, Gauge, Scale},
    scale, seaweed, sorting, streaming, streams,
    text::Shape,
    web_view, webhdfs, wide_directory, word_count,
};

pub(crate) struct Row {
    /// Chooses the row on the command line.
    pub(crate) name: &'static str,
    pub(crate) work: &'static str,
    pub(crate) peer: &'static str,
    /// How many times faster than the peer Howdah means to be. A row that only informs has no goal.
    pub(crate) goal: Option<f64>,
    pub(crate) measure: fn(Scale) -> Comparison,
}

/// The name and the function of a row that gives several figures, none of them a race.
pub(crate) type Survey = (&'static str, fn(Scale) -> Vec<Gauge>);

pub(crate) const SEAWEEDFS: &str = "SeaweedFS, unsynced blobs";
const SPARK: &str = "warm Spark, on HDFS";
const IDLE: &str = "Howdah, idle";
/// Within three times of idle.
const LATENCY_GOAL: Option<f64> = Some(0.333);
/// These run only when they are named: the first needs over 30 GB of disk, and Hadoop takes minutes over the second.
pub(crate) const ON_REQUEST: [&str; 2] = ["terasort-10gb", "put"];

/// These run only with `--all`. Each is a larger size, or another case, of something that a usual row has.
#[rustfmt::skip]
pub(crate) const FURTHER: [&str; 18] = [
    "wordcount-scripts", "join", "group-distinct", "nnthroughput-open", "wide-rename", "failover-silent", "hsync",
    "go-write-large", "go-read-large", "native-write-large", "native-read-large", "web-5gb",
    "p99-scrub", "p99-report", "p99-delete", "p99-pages", "scale-datanode", "scale-namenode",
];

pub(crate) const SURVEYS: [Survey; 4] = [
    ("idle", scale::idle),
    ("scale-scheduler", crew::scheduler),
    ("scale-datanode", scale::datanode),
    ("scale-namenode", scale::namenode),
];

/// The rows of a section may share their clusters.
#[rustfmt::skip]
pub(crate) const SECTIONS: &[(&str, &[Row])] = &[
    ("Jobs", &[
        Row { name: "wordcount", work: "Word count of 1 GB, HDFS to HDFS", peer: "DuckDB, local files", goal: Some(2.0), measure: |scale| word_count::beside_duckdb(Shape::Usual, scale) },
        Row { name: "wordcount-skewed", work: "… of 200 MB, nine words in ten the same", peer: "DuckDB, local files", goal: Some(2.0), measure: |scale| word_count::beside_duckdb(Shape::Skewed, scale) },
        Row { name: "wordcount-distinct", work: "… of 200 MB, no word twice", peer: "DuckDB, local files", goal: Some(2.0), measure: |scale| word_count::beside_duckdb(Shape::Distinct, scale) },
        Row { name: "wordcount-lines", work: "… of 200 MB, in lines of 1 MB", peer: "DuckDB, local files", goal: Some(2.0), measure: |scale| word_count::beside_duckdb(Shape::LongLines, scale) },
        Row { name: "wordcount-scripts", work: "… of 200 MB, in Cyrillic and Chinese", peer: "DuckDB, local files", goal: Some(2.0), measure: |scale| word_count::beside_duckdb(Shape::OtherScripts, scale) },
        Row { name: "wordcount-small", work: "Word count of 1 kB, whole command", peer: SPARK, goal: Some(10.0), measure: word_count::small_beside_spark },
        Row { name: "wordcount-yarn", work: "Word count of 1 GB, HDFS to HDFS", peer: "Hadoop on YARN", goal: Some(40.0), measure: word_count::large_beside_yarn },
        Row { name: "wordcount-files", work: "Word count of 10,000 files of 4 kB", peer: SPARK, goal: Some(10.0), measure: jobs::count_small_files },
        Row { name: "sort", work: "`mrjob sort` of 1 GB of lines", peer: "the better of DuckDB and GNU sort, local files", goal: Some(2.0), measure: sorting::lines },
        Row { name: "terasort-yarn", work: "TeraSort of 1 GB", peer: "Hadoop on YARN", goal: Some(20.0), measure: sorting::tera_beside_yarn },
        Row { name: "terasort-10gb", work: "TeraSort of 10 GB", peer: "Howdah, at 1 GB", goal: Some(0.5), measure: sorting::tera_at_ten_times },
        Row { name: "grep", work: "`mrjob grep` of 1 GB", peer: SPARK, goal: Some(5.0), measure: jobs::grep },
        Row { name: "join", work: "Join of 1 and 10 million rows of CSV", peer: SPARK, goal: Some(5.0), measure: jobs::join },
        Row { name: "group-few", work: "Totals of 10 million rows of CSV, by 1,000 keys", peer: SPARK, goal: Some(5.0), measure: jobs::group_by::<1_000> },
        Row { name: "group-distinct", work: "Totals of 10 million rows of CSV, all keys distinct", peer: SPARK, goal: Some(5.0), measure: jobs::group_by::<0> },
        Row { name: "streaming-yarn", work: "Streaming word count in Python, 200 MB", peer: "Hadoop on YARN", goal: Some(3.0), measure: streaming::word_count_beside_yarn },
        Row { name: "streaming", work: "Streaming word count in Python, 200 MB", peer: "its scripts' CPU time, over the cores", goal: Some(0.84), measure: streaming::word_count_beside_its_scripts },
        Row { name: "streaming-small-yarn", work: "Streaming `cat` of 1 kB, whole command", peer: "Hadoop on YARN", goal: Some(250.0), measure: streaming::cat_beside_yarn },
    ]),
    ("Hadoop's jars", &[
        Row { name: "jar-small-yarn", work: "`hadoop jar`: word count of 1 kB", peer: "Hadoop on YARN", goal: Some(5.0), measure: jars::small },
        Row { name: "jar-uber-yarn", work: "`hadoop jar`: word count of 1 kB", peer: "YARN's uber mode", goal: Some(3.0), measure: jars::small_beside_uber_mode },
        Row { name: "jar-first-yarn", work: "`hadoop jar`: the same, as a cluster's first job", peer: "Hadoop on YARN", goal: None, measure: jars::first },
        Row { name: "jar-wordcount-yarn", work: "`hadoop jar`: word count of 1 GB", peer: "Hadoop on YARN", goal: Some(5.0), measure: jars::large },
        Row { name: "jar-terasort-yarn", work: "`hadoop jar`: TeraSort of 1 GB", peer: "Hadoop on YARN", goal: Some(5.0), measure: jars::terasort },
        Row { name: "jar-maps-yarn", work: "`hadoop jar`: 200 maps of 1 kB", peer: "Hadoop on YARN", goal: Some(20.0), measure: jars::tiny_maps },
        Row { name: "jar-hive-yarn", work: "A small Hive query, in a warm session", peer: "Hadoop on YARN", goal: Some(8.0), measure: jars::hive },
        Row { name: "dfsio-yarn", work: "TestDFSIO: 1 GB written and read", peer: "Hadoop on YARN", goal: Some(2.0), measure: jars::dfsio },
        Row { name: "nnbench-yarn", work: "NNBench: 10,000 creates", peer: "Hadoop on YARN", goal: Some(2.0), measure: jars::nnbench },
    ]),
    ("The namespace", &[
        Row { name: "create", work: "Durable creates, pipelined", peer: "HDFS", goal: Some(8.0), measure: |scale| metadata::calls(Load::Pipelined, Step::Create, scale) },
        Row { name: "stat", work: "Stats, pipelined", peer: "HDFS", goal: Some(10.0), measure: |scale| metadata::calls(Load::Pipelined, Step::Stat, scale) },
        Row { name: "open", work: "Opens, pipelined", peer: "HDFS", goal: Some(10.0), measure: |scale| metadata::calls(Load::Pipelined, Step::Open, scale) },
        Row { name: "rename", work: "Durable renames, pipelined", peer: "HDFS", goal: Some(5.0), measure: |scale| metadata::calls(Load::Pipelined, Step::Rename, scale) },
        Row { name: "delete", work: "Durable deletes, pipelined", peer: "HDFS", goal: Some(5.0), measure: |scale| metadata::calls(Load::Pipelined, Step::Delete, scale) },
        Row { name: "crowd-create", work: "Creates from 64 connections, one call each", peer: "HDFS", goal: Some(2.0), measure: |scale| metadata::calls(Load::Crowd, Step::Create, scale) },
        Row { name: "crowd-stat", work: "Stats from 64 connections, one call each", peer: "HDFS", goal: Some(2.0), measure: |scale| metadata::calls(Load::Crowd, Step::Stat, scale) },
        Row { name: "crowd-open", work: "Opens from 64 connections, one call each", peer: "HDFS", goal: Some(2.0), measure: |scale| metadata::calls(Load::Crowd, Step::Open, scale) },
        Row { name: "crowd-rename", work: "Renames from 64 connections, one call each", peer: "HDFS", goal: Some(2.0), measure: |scale| metadata::calls(Load::Crowd, Step::Rename, scale) },
        Row { name: "crowd-delete", work: "Deletes from 64 connections, one call each", peer: "HDFS", goal: Some(2.0), measure: |scale| metadata::calls(Load::Crowd, Step::Delete, scale) },
        Row { name: "names-create", work: "Creates of long names in other scripts", peer: "HDFS", goal: Some(2.0), measure: |scale| metadata::calls(Load::LongNames, Step::Create, scale) },
        Row { name: "names-stat", work: "Stats of long names in other scripts", peer: "HDFS", goal: Some(2.0), measure: |scale| metadata::calls(Load::LongNames, Step::Stat, scale) },
        Row { name: "deep-create", work: "Creates 50 directories down", peer: "HDFS", goal: Some(2.0), measure: |scale| metadata::calls(Load::DeepTree, Step::Create, scale) },
        Row { name: "deep-stat", work: "Stats 50 directories down", peer: "HDFS", goal: Some(2.0), measure: |scale| metadata::calls(Load::DeepTree, Step::Stat, scale) },
        Row { name: "owners-create", work: "Creates by 256 users", peer: "HDFS", goal: Some(2.0), measure: |scale| metadata::calls(Load::ManyOwners, Step::Create, scale) },
        Row { name: "owners-stat", work: "Stats by 256 users", peer: "HDFS", goal: Some(2.0), measure: |scale| metadata::calls(Load::ManyOwners, Step::Stat, scale) },
        Row { name: "nnthroughput-create", work: "NNThroughputBenchmark: creates", peer: "HDFS", goal: Some(2.0), measure: |scale| metadata::throughput("create", scale) },
        Row { name: "nnthroughput-open", work: "NNThroughputBenchmark: opens", peer: "HDFS", goal: Some(2.0), measure: |scale| metadata::throughput("open", scale) },
        Row { name: "create-three", work: "Durable creates on three NameNodes", peer: "HDFS, one NameNode", goal: Some(2.0), measure: |scale| metadata::calls(Load::ThreeNamenodes, Step::Create, scale) },
        Row { name: "stat-three", work: "Stats on three NameNodes", peer: "HDFS, one NameNode", goal: Some(2.0), measure: |scale| metadata::calls(Load::ThreeNamenodes, Step::Stat, scale) },
    ]),
    ("One huge directory", &[
        Row { name: "wide-create", work: "Creates in a directory of a million", peer: "Howdah, in an empty directory", goal: Some(0.5), measure: wide_directory::creates },
        Row { name: "wide-rename", work: "Renames in a directory of a million", peer: "Howdah, in an empty directory", goal: Some(0.5), measure: wide_directory::renames },
    ]),
    ("Three NameNodes", &[
        Row { name: "failover", work: "From SIGKILL of the leader until a file is written", peer: "HDFS, automatic failover; warm Java client", goal: Some(5.0), measure: failover::after_a_kill },
        Row { name: "failover-silent", work: "From SIGSTOP of the leader until a file is written", peer: "Hadoop's ZooKeeper session timeout", goal: None, measure: failover::after_silence },
    ]),
    ("Large files", &[
        Row { name: "write", work: "1 GB written, synced, one replica", peer: "HDFS, syncing; warm Java client", goal: Some(2.0), measure: streams::write },
        Row { name: "read", work: "1 GB read", peer: "HDFS; warm Java client", goal: Some(2.0), measure: streams::read },
        Row { name: "read-cold", work: "1 GB read from the disk", peer: "HDFS; warm Java client", goal: Some(1.0), measure: streams::read_cold },
        Row { name: "pread", work: "Random reads of 4 kB, 8 at a time", peer: "HDFS; warm Java client", goal: Some(10.0), measure: streams::read_at_random },
        Row { name: "put-large", work: "`dfs -put` of 1 GB, one replica", peer: "`hadoop fs -put`, syncing", goal: Some(2.0), measure: streams::put },
        Row { name: "cat-large", work: "`dfs -cat` of 1 GB", peer: "`hadoop fs -cat`", goal: Some(2.0), measure: streams::cat },
        Row { name: "write-three", work: "1 GB written, synced, three replicas", peer: "HDFS, not syncing; warm Java client", goal: Some(1.0), measure: streams::write_three_copies },
    ]),
    ("Other clients", &[
        Row { name: "java-write", work: "4 kB files written by Hadoop's client", peer: "HDFS", goal: Some(8.0), measure: |scale| clients::write(Driver::Java, scale) },
        Row { name: "java-read", work: "4 kB files read by Hadoop's client", peer: "HDFS", goal: Some(2.0), measure: |scale| clients::read(Driver::Java, scale) },
        Row { name: "go-write", work: "4 kB files written by Go's client", peer: "HDFS", goal: Some(2.0), measure: |scale| clients::write(Driver::Go, scale) },
        Row { name: "go-read", work: "4 kB files read by Go's client", peer: "HDFS", goal: Some(2.0), measure: |scale| clients::read(Driver::Go, scale) },
        Row { name: "native-write", work: "4 kB files written by `hdfs-native`", peer: "HDFS", goal: Some(2.0), measure: |scale| clients::write(Driver::Native, scale) },
        Row { name: "native-read", work: "4 kB files read by `hdfs-native`", peer: "HDFS", goal: Some(2.0), measure: |scale| clients::read(Driver::Native, scale) },
        Row { name: "hsync", work: "`hsync` from one Java writer", peer: "HDFS", goal: Some(1.3), measure: |scale| clients::hsync(scale, 1, 2_500) },
        Row { name: "hsync-16", work: "`hsync` from 16 Java writers", peer: "HDFS", goal: Some(4.0), measure: |scale| clients::hsync(scale, 16, 400) },
        Row { name: "java-write-large", work: "64 MB files written by Hadoop's client", peer: "HDFS, syncing", goal: Some(1.0), measure: |scale| clients::write_large(Driver::Java, scale) },
        Row { name: "java-read-large", work: "64 MB files read by Hadoop's client", peer: "HDFS", goal: Some(1.0), measure: |scale| clients::read_large(Driver::Java, scale) },
        Row { name: "go-write-large", work: "64 MB files written by Go's client", peer: "HDFS, syncing", goal: Some(1.0), measure: |scale| clients::write_large(Driver::Go, scale) },
        Row { name: "go-read-large", work: "64 MB files read by Go's client", peer: "HDFS", goal: Some(1.0), measure: |scale| clients::read_large(Driver::Go, scale) },
        Row { name: "native-write-large", work: "64 MB files written by `hdfs-native`", peer: "HDFS, syncing", goal: Some(1.0), measure: |scale| clients::write_large(Driver::Native, scale) },
        Row { name: "native-read-large", work: "64 MB files read by `hdfs-native`", peer: "HDFS", goal: Some(1.0), measure: |scale| clients::read_large(Driver::Native, scale) },
    ]),
    ("Small files and commands", &[
        Row { name: "blob-write", work: "4 kB files written, synced, one replica", peer: SEAWEEDFS, goal: Some(2.0), measure: seaweed::write },
        Row { name: "blob-read", work: "4 kB files read, one replica", peer: SEAWEEDFS, goal: Some(2.0), measure: seaweed::read },
        Row { name: "put", work: "`dfs -put` of 10,000 files of 4 kB", peer: "`hadoop fs -put`", goal: Some(30.0), measure: commands::put::<10_000> },
        Row { name: "put-1000", work: "`dfs -put` of 1,000 files of 4 kB", peer: "`hadoop fs -put`", goal: Some(30.0), measure: commands::put::<1_000> },
        Row { name: "ls", work: "`dfs -ls`", peer: "`hadoop fs -ls`", goal: Some(200.0), measure: commands::list },
        Row { name: "start", work: "`howdah up` until ready", peer: "HDFS", goal: Some(150.0), measure: commands::start },
    ]),
    ("WebHDFS and the web view", &[
        Row { name: "web-write", work: "256 MB written over WebHDFS, synced", peer: "HDFS, syncing", goal: Some(2.0), measure: webhdfs::write },
        Row { name: "web-read", work: "256 MB read over WebHDFS", peer: "HDFS", goal: Some(2.0), measure: webhdfs::read },
        Row { name: "web-list", work: "Entries listed over WebHDFS", peer: "HDFS", goal: Some(2.0), measure: webhdfs::list },
        Row { name: "pages", work: "The web view's slowest page, with a million entries and 10,000 tasks", peer: "HDFS, `LISTSTATUS` of 100,000", goal: Some(10.0), measure: web_view::pages },
        Row { name: "web-5gb", work: "5 GB up and down through the web view", peer: "Howdah, at 500 MB", goal: Some(0.5), measure: web_view::transfer },
    ]),
    ("Repair and background work", &[
        Row { name: "repair-small", work: "10,000 replicas of 4 kB restored after a death", peer: "the goal of 5 s", goal: Some(1.0), measure: repair::small },
        Row { name: "repair-large", work: "1 GB of large replicas restored after a death", peer: "the disk: a plain file, synced", goal: Some(0.6), measure: repair::large },
        Row { name: "p99-repair", work: "Client p99 during repair", peer: IDLE, goal: LATENCY_GOAL, measure: latency::during_repair },
        Row { name: "p99-scrub", work: "Client p99 during scrubbing", peer: IDLE, goal: LATENCY_GOAL, measure: latency::during_scrubbing },
        Row { name: "p99-checkpoint", work: "Client p99 during a checkpoint of a million files", peer: IDLE, goal: LATENCY_GOAL, measure: latency::during_checkpoint },
        Row { name: "p99-report", work: "Client p99 during a full report of 200,000 replicas", peer: IDLE, goal: LATENCY_GOAL, measure: latency::during_full_report },
        Row { name: "p99-delete", work: "Client p99 during the delete of a million files", peer: IDLE, goal: LATENCY_GOAL, measure: latency::during_delete },
        Row { name: "p99-pages", work: "Client p99 while a million entries are sorted and filtered", peer: IDLE, goal: LATENCY_GOAL, measure: latency::during_pages },
    ]),
];
