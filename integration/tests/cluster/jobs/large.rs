//! Data far larger than a worker's memory.

use std::{fs, time::Duration};

use howdah_integration::{Cluster, Site};

use super::{counter, only_part, store};

const TIME_LIMIT: Duration = Duration::from_secs(60 * 60);
/// What a process takes beside its worker's budget: the program, its DataNode, and blocks on their way to disk.
const OVERHEAD_BYTES: u64 = 192 << 20;

/// The most memory that a process has ever had.
fn peak_resident_bytes(process_id: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{process_id}/status")).unwrap();
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")).unwrap();
    kilobytes.parse::<u64>().unwrap() << 10
}

/// Generates, sorts and validates so many rows of 100 bytes, on three workers in processes of their own.
fn sort_and_validate(rows: u64, memory_bytes: u64, reduces: u32) {
    let cluster = Cluster::builder().separate_roles().setting("howdah.worker.memory", memory_bytes).start();
    let run =
        |arguments: &[&str]| cluster.mrjob(arguments).arg("-Ddfs.replication=1").time_limit(TIME_LIMIT).succeeds();
    let generated = run(&["teragen", "-Dmapreduce.job.maps=6", &rows.to_string(), "/rows"]);
    let sorted = run(&["terasort", &format!("-Dmapreduce.job.reduces={reduces}"), "/rows", "/sorted"]);
    assert_eq!(counter(&sorted, "Reduce output records"), rows, "{sorted}");
    run(&["teravalidate", "/sorted", "/report"]);
    assert_eq!(only_part(&cluster, "/report"), format!("checksum\t{:x}\n", counter(&generated, "CHECKSUM")));

    let peaks_bytes = [1, 2, 3].map(|node| peak_resident_bytes(cluster.datanode(node).id()));
    println!("{}\nPeak resident MiB: {:?}", sorted.stderr, peaks_bytes.map(|bytes| bytes >> 20));
    assert!(peaks_bytes.iter().all(|&bytes| bytes < memory_bytes + OVERHEAD_BYTES), "{peaks_bytes:?}");
}

#[test]
fn rows_are_sorted_in_a_tenth_of_their_size() {
    sort_and_validate(100_000, 1 << 20, 2);
}

/// `SOAK_SORT_MEGABYTES` makes it smaller. It takes a little over three times that on the disk.
#[test]
#[ignore = "integration/soak runs it"]
fn soak_sorts_ten_gigabytes_with_256_mb_per_worker() {
    let megabytes = std::env::var("SOAK_SORT_MEGABYTES").map_or(10_000, |text| text.parse().unwrap());
    sort_and_validate(megabytes * 10_000, 256_000_000, 20);
}

/// A gigabyte under one key: as distinct values for a command, and as equal lines for a job in Rust.
#[test]
#[ignore = "integration/soak runs it"]
fn soak_streams_one_key_group_of_thirty_times_the_memory() {
    const MEMORY_BYTES: u64 = 32 << 20;
    let builder = Cluster::builder().separate_roles().datanodes(1);
    let cluster = builder.setting("howdah.worker.memory", MEMORY_BYTES).start();
    let run = |arguments: &[&str]| cluster.mrjob(arguments).time_limit(TIME_LIMIT).succeeds();
    store(&cluster, "/start", "x");
    let mapper = "seq -f 'k\t%097.0f' 10000000";
    run(&["streaming", "-input", "/start", "-output", "/lines", "-mapper", mapper, "-reducer", "wc -l"]);
    assert_eq!(cluster.dfs(&["-cat", "/lines/part-00000"]).succeeds().text(), "10000000\t\n");

    let mut compressor = howdah_formats::Compressor::new(howdah_formats::Codec::Zstandard, Vec::new()).unwrap();
    compressor.write_all(format!("{:099}\n", 0).repeat(10_000).as_bytes()).unwrap();
    store(&cluster, "/equal.zst", compressor.finish().unwrap().repeat(1_000));
    assert_eq!(counter(&run(&["sort", "/equal.zst", "/sorted"]), "Reduce output records"), 10_000_000);
    let peak_bytes = peak_resident_bytes(cluster.datanode(1).id());
    assert!(peak_bytes < MEMORY_BYTES + OVERHEAD_BYTES, "{peak_bytes}");
}

/// The line would be gigabytes long, and is never stored.
#[test]
fn a_line_past_the_limit_fails_the_job_by_name() {
    let cluster = Cluster::start();
    let mut compressor = howdah_formats::Compressor::new(howdah_formats::Codec::Zstandard, Vec::new()).unwrap();
    compressor.write_all(&[b'x'; 1 << 20]).unwrap();
    store(&cluster, "/endless.zst", compressor.finish().unwrap().repeat(8_000));
    let job = cluster.mrjob(&["sort", "/endless.zst", "/out"]).time_limit(TIME_LIMIT).fails();
    assert!(job.stderr.contains("/endless.zst") && job.stderr.contains("longer than the limit of 268435456"), "{job}");
}
