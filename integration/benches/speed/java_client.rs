//! Small files and `hsync` through Hadoop's own client, with three replicas.
//!
//! One JVM drives both sides, each with the client settings that its cluster gives out. HDFS runs with its defaults,
//! so it does not sync a file that is closed; Howdah does.

use howdah_integration::{ApacheCluster, Cluster, Process, Site, tools};

use crate::{
    files::{SMALL_FILE_BYTES, check_files, unused_directory},
    rounds::{Amount, Comparison, Sample, Scale, timed_by},
};

const THREADS: usize = 16;
/// Few, since HDFS takes seconds over them.
const FILES: usize = 640;
/// The client's code is compiled after some ten thousand files, which only Howdah takes quickly enough.
const CLIENT_WARM_UP_FILES: usize = 15_000;
const READS_PER_FILE: usize = 12;
/// An entry in a write-ahead log.
const RECORD_BYTES: usize = 200;

pub(crate) fn write(scale: Scale) -> Comparison {
    let (sides, files) = (Sides::start(SMALL_FILE_BYTES), scale.of(FILES));
    let round = |site: &dyn Site, files| {
        let directory = unused_directory();
        let sample = sides.run(site, &directory, "write", files, 1);
        check_files(site, &directory, files, SMALL_FILE_BYTES);
        sample
    };
    round(&sides.howdah, scale.of(CLIENT_WARM_UP_FILES));
    let amount = Amount::Operations(files);
    scale.rounds(1, 3).compare(amount, || round(&sides.howdah, files), || round(&sides.hdfs, files))
}

pub(crate) fn read(scale: Scale) -> Comparison {
    let (sides, files) = (Sides::start(SMALL_FILE_BYTES), scale.of(FILES));
    let directory = unused_directory();
    sides.run(&sides.howdah, &directory, "write", files, 1);
    sides.run(&sides.hdfs, &directory, "write", files, 1);
    let round = |site: &dyn Site| sides.run(site, &directory, "read", files, READS_PER_FILE);
    let amount = Amount::Operations(files * READS_PER_FILE);
    scale.rounds(2, 3).compare(amount, || round(&sides.howdah), || round(&sides.hdfs))
}

pub(crate) fn hsync_from_one_writer(scale: Scale) -> Comparison {
    hsync(scale, 1, scale.of(2_500))
}

pub(crate) fn hsync_from_many_writers(scale: Scale) -> Comparison {
    hsync(scale, THREADS, scale.of(400))
}

/// Each writer has a file of its own.
fn hsync(scale: Scale, writers: usize, syncs_per_writer: usize) -> Comparison {
    let sides = Sides::start(RECORD_BYTES);
    let round = |site: &dyn Site| {
        let directory = unused_directory();
        let sample = sides.run(site, &directory, "hsync", writers, syncs_per_writer);
        check_files(site, &directory, writers, syncs_per_writer * RECORD_BYTES);
        sample
    };
    let amount = Amount::Operations(writers * syncs_per_writer);
    scale.rounds(2, 3).compare(amount, || round(&sides.howdah), || round(&sides.hdfs))
}

struct Sides {
    driver: Process,
    howdah: Cluster,
    hdfs: ApacheCluster,
}

impl Sides {
    fn start(write_bytes: usize) -> Self {
        let driver = tools::java("SmallWrites").args([THREADS, write_bytes].map(|number| number.to_string()));
        let (howdah, hdfs) = (Cluster::start(), ApacheCluster::builder().datanodes(3).start());
        Self { driver: driver.interactive().spawn(), howdah, hdfs }
    }

    fn run(&self, site: &dyn Site, directory: &str, verb: &str, files: usize, times: usize) -> Sample {
        let request = format!("{verb} {files} {times} {directory} {}", site.conf_dir().display());
        timed_by(&self.driver, &site.servers(), &request)
    }
}
