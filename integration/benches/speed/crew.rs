//! The real scheduler with a thousand simulated workers, and a job of 100,000 maps whose blocks are on three each.
//!
//! The workers speak its protocol, each on a connection of its own, and only pretend to run what they are given.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use howdah_integration::{Cluster, Site, block_on, superuser};
use howdah_wire::{
    proto::{
        mapreduce::KillRequest,
        worker::{AttemptId, EndedAttempt, JobDefinition, RunningAttempt, Split, Submission, WorkerStatus},
        yarn::{
            ClusterMetricsRequest, LaunchContext, NamedBytes, NewApplicationRequest, SubmissionContext, SubmitRequest,
        },
    },
    rpc,
};
use prost::Message;
use tokio::time::sleep_until;

use crate::{
    herd::other_hosts,
    probes::{Kind, Latencies},
    repair::poll,
    rounds::{Gauge, Scale},
};

const WORKERS: usize = 1_000;
const SLOTS: u32 = 4;
const TASKS: usize = 100_000;
/// On average, in the second job, which so keeps the scheduler at 20,000 tasks a second.
const TASK_TIME: Duration = Duration::from_millis(200);

pub(crate) fn scheduler(scale: Scale) -> Vec<Gauge> {
    // The one real DataNode stores the job, and runs none of it.
    let builder = || Cluster::builder().separate_roles().datanodes(1);
    // A cluster for each job, since the first job's workers would be given tasks until they count as lost.
    let start = || builder().setting("yarn.nodemanager.resource.cpu-vcores", 0).start();
    let (rate, local_share) = run(&start(), scale, Duration::ZERO, |job| job());
    let (howdah, [mut idle, mut busy]) = (start(), [(); 2].map(|()| Latencies::of(&[Kind::Stat, Kind::Mkdir])));
    (0..5).for_each(|_| idle.record_idle(&howdah));
    run(&howdah, scale, TASK_TIME, |job| busy.record(&howdah, job));
    vec![
        Gauge::at_least("Tasks placed on 1,000 workers, of a job of 100,000", rate / 1e3, 20.0, "k/s"),
        Gauge::at_least("… on a node with their block", 100.0 * local_share, 99.0, "%"),
        Gauge::latency("Client p99 while 20,000 a second are placed", &mut busy, &mut idle),
    ]
}

/// What the workers share.
struct Job {
    task_time: Duration,
    /// Of each map.
    holders: Vec<Vec<u32>>,
    first_launch: OnceLock<Instant>,
    last_launch: OnceLock<Instant>,
    launched_count: AtomicUsize,
    local_count: AtomicUsize,
}

/// Returns the rate of launches, and the share that were local. `watch` is given the wait for the last launch.
fn run(howdah: &Cluster, scale: Scale, task_time: Duration, watch: impl FnOnce(&dyn Fn())) -> (f64, f64) {
    let (tasks, workers, mut random) = (scale.of(TASKS), scale.of(WORKERS), fastrand::Rng::with_seed(1));
    let holders = (0..tasks).map(|_| random.choose_multiple(0..workers as u32, 3)).collect();
    let (first_launch, last_launch, launched_count, local_count) = Default::default();
    let job = Arc::new(Job { task_time, holders, first_launch, last_launch, launched_count, local_count });
    let runtime = other_hosts();
    for number in 0..workers as u32 {
        runtime.spawn(work(howdah.rpc(&superuser()), number, Arc::clone(&job)));
    }
    let scheduler = howdah.rpc(&superuser());
    let active_count = || block_on(scheduler.call(&ClusterMetricsRequest {})).unwrap().metrics.unwrap().active_count();
    poll(|| active_count() > workers as i32);

    let id = block_on(scheduler.call(&NewApplicationRequest {})).unwrap().id;
    let split = |nodes: &Vec<u32>| Split { path: "/input".into(), length: 1, nodes: nodes.clone(), ..Split::default() };
    let submission = Submission {
        definition: JobDefinition {
            program: "wordcount".into(),
            output: crate::files::unused_directory(),
            ..Default::default()
        },
        splits: job.holders.iter().map(split).collect(),
        nodes: (0..workers).map(|number| number.to_string()).collect(),
        ..Submission::default()
    };
    let entry = NamedBytes { name: Some("howdah.submission.v1".into()), bytes: Some(submission.encode_to_vec()) };
    let launch = Some(LaunchContext { service_data: vec![entry], ..LaunchContext::default() });
    let context = SubmissionContext { id, launch, application_type: Some("MAPREDUCE".into()), ..Default::default() };
    watch(&|| {
        block_on(scheduler.call(&SubmitRequest { context: Some(context.clone()) })).unwrap();
        poll(|| job.last_launch.get().is_some());
    });
    let id: howdah_wire::proto::worker::JobId = id.unwrap().into();
    block_on(scheduler.call(&KillRequest { id: Some(id.into()) })).unwrap();
    let elapsed = *job.last_launch.wait() - *job.first_launch.wait();
    (tasks as f64 / elapsed.as_secs_f64(), job.local_count.load(Relaxed) as f64 / tasks as f64)
}

async fn work(scheduler: rpc::Client, number: u32, job: Arc<Job>) {
    let (datanode_uuid, shuffle_address) = (number.to_string(), "127.0.0.1:1".to_owned());
    let mut status =
        WorkerStatus { worker: fastrand::u64(..), datanode_uuid, shuffle_address, slots: SLOTS, ..Default::default() };
    let mut running = Vec::<(Instant, AttemptId)>::new();
    loop {
        for (_, id) in running.extract_if(.., |(end, _)| *end <= Instant::now()) {
            // As long as a task for which a slot is meant, or more would be given to each.
            status.ended.push(EndedAttempt { id, worked_us: 10_000_000, ..EndedAttempt::default() });
        }
        status.running = running.iter().map(|&(_, id)| RunningAttempt { id, ..RunningAttempt::default() }).collect();
        status.sequence += 1;
        let next_end = running.iter().map(|&(end, _)| end).min();
        let orders = tokio::select! {
            biased;
            orders = scheduler.call(&status) => orders.unwrap(),
            () = sleep_until(next_end.unwrap_or_else(Instant::now).into()), if next_end.is_some() => continue,
        };
        status.ended.clear();
        status.jobs.retain(|id| !orders.releases.contains(id));
        status.jobs.extend(orders.openings.iter().map(|opening| opening.id));
        running.retain(|(_, id)| !orders.cancels.contains(id));
        running.extend(orders.launches.iter().map(|launch| (job.launch(launch.id, number), launch.id)));
    }
}

impl Job {
    /// Returns when the attempt ends. The last never does, since there is no output to commit.
    fn launch(&self, attempt: AttemptId, worker: u32) -> Instant {
        let now = Instant::now();
        self.first_launch.get_or_init(|| now);
        if attempt.number == 0 {
            self.local_count.fetch_add(self.holders[attempt.task.index as usize].contains(&worker).into(), Relaxed);
            if self.launched_count.fetch_add(1, Relaxed) + 1 == self.holders.len() {
                return *self.last_launch.get_or_init(|| now) + Duration::from_hours(1);
            }
        }
        now + self.task_time.mul_f64(0.5 + fastrand::f64())
    }
}
