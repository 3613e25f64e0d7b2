//! Workers, tasks and the scheduler are killed at random points of seeded jobs. Each output must be exact, or absent
//! with a named cause, and nothing may be left behind. `JOBS_SEED` chooses another seed.

use std::{collections::BTreeMap, fs, path::PathBuf, thread, time::Duration};

use fastrand::Rng;
use howdah_integration::{Cluster, Process, Site, block_on, eventually};
use rustix::process::{Pid, Signal, kill_process};

use super::{SPLIT_BYTES, count_words, path, read_directory, scripted::*, seeded_text, store};

/// Jobs run side by side, so that faults find them at different stages.
const JOBS_AT_ONCE: usize = 2;
/// Slow enough to be interrupted, and written a piece at a time, so that a killed attempt leaves half an output.
const MAPPER: &str = "tr ' ' '\\n' | grep . | { dd bs=1 count=500 status=none; sleep 0.1; cat; } | cat";
const REDUCER: &str = "sh -c 'uniq -c | while read count word; do echo \"$word\t$count\"; done'";
/// Every failure that the faults can cause.
const CAUSES: [&str; 4] = ["its last: ", "was lost 10 times", "cannot store the job", "No cluster answers"];

#[test]
fn a_few_jobs_end_rightly_under_random_kills() {
    run(6);
}

#[test]
#[ignore = "integration/soak runs it"]
fn soak_of_200_jobs_under_random_kills() {
    run(200);
}

struct Job {
    output: String,
    /// The sorted lines that were there before, if it overwrites.
    earlier: Option<Vec<String>>,
    expected: Vec<String>,
    process: Process,
}

fn run(job_count: usize) {
    let seed = std::env::var("JOBS_SEED").map_or(1, |seed| seed.parse().expect("JOBS_SEED is a number"));
    let (mut random, mut tally) = (Rng::with_seed(seed), BTreeMap::<String, usize>::new());
    let mut cluster = Cluster::builder().separate_roles().setting("howdah.scheduler.locality-wait", "100ms").start();
    let text = seeded_text(seed, 6_000);
    store(&cluster, "/in", &text);
    for round in 0..job_count / JOBS_AT_ONCE {
        let jobs: Vec<_> =
            (0..JOBS_AT_ONCE).map(|place| start(&cluster, &mut random, &text, round * JOBS_AT_ONCE + place)).collect();
        for _ in 0..random.usize(1..4) {
            // From the first milliseconds of a submission to the end of the slowest job.
            thread::sleep(Duration::from_micros(random.u64(..500_000) >> random.u32(..6)));
            let is_in_time = jobs.iter().any(|job| job.process.is_running());
            let fault = inject(&mut cluster, &mut random);
            *tally.entry(format!("killed {fault}{}", if is_in_time { "" } else { ", too late" })).or_default() += 1;
        }
        for job in jobs {
            *tally.entry(check(&cluster, job, seed)).or_default() += 1;
        }
    }
    println!("{tally:#?}");
    assert!(!column(&json(&cluster, &["list"]), "state").contains(&"RUNNING"), "seed {seed}");
    assert_nothing_is_left(&cluster);
    eventually("the ledger is empty", || {
        cluster.dfs(&["-ls", "/.reserved/system/jobs/*/ledger"]).succeeds().stdout.is_empty()
    });
    let is_hidden = |entry: fs::DirEntry| entry.file_name().to_string_lossy().starts_with('.');
    assert!(!fs::read_dir(cluster.local_dir()).unwrap().flatten().any(is_hidden), "seed {seed}");
}

fn start(cluster: &Cluster, random: &mut Rng, text: &str, number: usize) -> Job {
    let root = if random.u8(..4) == 0 { format!("file://{}", cluster.local_dir().display()) } else { String::new() };
    let (output, reduces, overwrite) = (format!("{root}/out-{number}"), random.u32(..4), random.u8(..4) == 0);
    if overwrite {
        cluster.dfs(&["-mkdir", &output]).succeeds();
        cluster.dfs(&["-put", "-", &format!("{output}/part-9")]).stdin("old\n").succeeds();
        cluster.dfs(&["-touchz", &format!("{output}/_SUCCESS")]).succeeds();
    }
    let mut command = match random.bool() && reduces > 0 {
        true => cluster.mrjob(&["wordcount", &format!("{SPLIT_BYTES}={}", random.u32(50..2_000)), "/in", &output]),
        false if reduces == 0 => scripted(cluster, MAPPER, "/in", &output),
        false => scripted(cluster, MAPPER, "/in", &output).args(["-reducer", REDUCER]),
    };
    let (maps, attempts) = (random.u32(1..8), random.choice([1, 4, 4]).unwrap());
    command = command.args([format!("-Dmapreduce.job.reduces={reduces}"), format!("-Dmapreduce.job.maps={maps}")]);
    command =
        command.args([format!("-Dmapreduce.map.maxattempts={attempts}"), "-Dmapreduce.map.speculative=true".into()]);
    let expected = match reduces {
        0 => text.split_ascii_whitespace().map(|word| format!("{word}\t\n")).collect(),
        _ => count_words(text),
    };
    let process = command.args(overwrite.then_some("--overwrite")).spawn();
    Job { output, earlier: overwrite.then(|| vec!["old".into()]), expected: sorted_lines(&expected), process }
}

fn inject(cluster: &mut Cluster, random: &mut Rng) -> &'static str {
    let fault = random.choice(["the scheduler", "a worker", "a worker", "tasks", "everything"]).unwrap();
    match fault {
        "the scheduler" => cluster.kill_namenode(),
        "a worker" => cluster.kill_datanode(random.usize(1..=3)),
        "everything" => cluster.kill(),
        // Only the commands themselves: a shell takes no notice if the first stage of its pipeline dies.
        _ => {
            let processes = task_processes(cluster, false).into_iter().filter_map(Pid::from_raw);
            let commands = processes.filter(|&id| rustix::process::getpgid(Some(id)) == Ok(id));
            for id in commands {
                // It may just have ended.
                let _ = kill_process(id, Signal::KILL);
            }
        }
    }
    cluster.restart();
    fault
}

/// Returns how the job ended.
fn check(cluster: &Cluster, job: Job, seed: u64) -> String {
    let outcome = job.process.wait();
    let context = format!("seed {seed}, {}: {outcome}", job.output);
    let found = read_output(cluster, &job.output, &context);
    if outcome.status.success() {
        assert!(found == Some(job.expected), "{context}");
        return "exact".into();
    }
    assert!(found == job.earlier, "{context}");
    let cause = CAUSES.iter().find(|cause| outcome.stderr.contains(**cause));
    format!("absent: {}", cause.unwrap_or_else(|| panic!("an unknown cause; {context}")))
}

/// The lines of an output, which must hold nothing but parts and its marker.
fn read_output(cluster: &Cluster, output: &str, context: &str) -> Option<Vec<String>> {
    let mut files = match output.strip_prefix("file://") {
        Some(directory) => {
            let entries = fs::read_dir(directory).ok()?.map(Result::unwrap);
            let read = |path: PathBuf| fs::read(&path).unwrap_or_else(|error| panic!("{path:?}: {error}; {context}"));
            entries.map(|entry| (entry.file_name().into_string().unwrap(), read(entry.path()))).collect()
        }
        None => block_on(cluster.client().try_stat(&path(output))).unwrap().map(|_| read_directory(cluster, output))?,
    };
    files.retain(|name, _| !name.ends_with(".crc"));
    assert!(files.remove("_SUCCESS").is_some() && files.keys().all(|name| name.starts_with("part-")), "{context}");
    Some(sorted_lines(str::from_utf8(&files.into_values().collect::<Vec<_>>().concat()).unwrap()))
}

fn sorted_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<_> = text.lines().map(String::from).collect();
    lines.sort();
    lines
}
