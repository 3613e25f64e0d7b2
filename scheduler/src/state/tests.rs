//! The scheduler against simulated workers: stories first, and then random faults from seeds.

use std::collections::{BTreeSet, HashMap};

use howdah_mrjob::counters::BuiltIn;
use howdah_wire::proto::worker::{AttemptId, EndedAttempt, Failure, JobDefinition, Launch, RunningAttempt, Split};

use super::*;

const TIMING: Timing = Timing { worker_expiry_ms: 10_000, locality_wait_ms: 2_000 };

/// A worker that does as the real one does, except that its attempts end only when told to.
#[derive(Default)]
struct FakeWorker {
    status: WorkerStatus,
    running: Vec<Launch>,
    outputs: BTreeSet<(u32, u32)>,
}

struct World {
    state: State,
    now_ms: u64,
    workers: Vec<FakeWorker>,
    starts: u64,
    /// Every attempt that has succeeded, whether or not the scheduler heard.
    successes: Vec<AttemptId>,
}

impl World {
    fn new(worker_count: usize, slots: u32) -> Self {
        let state = State::new(1_000, TIMING);
        let mut world = Self { state, now_ms: 1_000, workers: Vec::new(), starts: 0, successes: Vec::new() };
        for node in 0..worker_count {
            let status = WorkerStatus { datanode_uuid: node.to_string(), slots, ..WorkerStatus::default() };
            world.workers.push(FakeWorker { status, ..FakeWorker::default() });
            world.restart(node);
            world.exchange(node);
        }
        world
    }

    fn restart(&mut self, node: usize) {
        self.starts += 1;
        let WorkerStatus { datanode_uuid, slots, .. } = self.workers[node].status.clone();
        let status = WorkerStatus { worker: self.starts, datanode_uuid, slots, ..WorkerStatus::default() };
        self.workers[node] = FakeWorker { status, ..FakeWorker::default() };
    }

    /// Submits a job with a map for each of `blocks`, which names the node that holds it.
    fn submit(&mut self, output: &str, blocks: &[u32], reduces: u32) -> Result<JobId, Exception> {
        let id = self.state.new_job_id();
        self.submit_as(id, output, blocks, reduces).map(|()| id)
    }

    fn submit_as(&mut self, id: JobId, output: &str, blocks: &[u32], reduces: u32) -> Result<(), Exception> {
        let (user, name, queue) = ("ada".into(), "count".into(), "default".into());
        let submission = Submission {
            definition: JobDefinition { output: output.into(), reduces, ..JobDefinition::default() },
            splits: blocks
                .iter()
                .map(|&node| Split { path: "/in".into(), start: 0, length: 9, nodes: vec![node], ..Split::default() })
                .collect(),
            nodes: (0..10).map(|node| node.to_string()).collect(),
        };
        self.state.handle_submit(Description { id, user, name, queue, submitted_ms: self.now_ms }, submission)
    }

    fn start(&mut self, output: &str, blocks: &[u32], reduces: u32) -> JobId {
        let id = self.submit(output, blocks, reduces).unwrap();
        assert_eq!(self.do_chores(), [Action::Prepare]);
        id
    }

    fn do_chores(&mut self) -> Vec<Action> {
        let chores = self.state.poll_chores();
        chores.iter().for_each(|chore| self.state.handle_chore_end(self.now_ms, chore.job, Ok(())));
        chores.into_iter().map(|chore| chore.action).collect()
    }

    /// A call whose answer is lost.
    fn call(&mut self, node: usize) {
        let FakeWorker { status, running, .. } = &mut self.workers[node];
        status.sequence += 1;
        status.running = running.iter().map(|launch| RunningAttempt { id: launch.id, progress: 0.5 }).collect();
        assert!(self.state.handle_status(self.now_ms, status.clone()));
    }

    /// A whole call. Returns what the worker runs after it, as `m3` or `r0`.
    fn exchange(&mut self, node: usize) -> String {
        self.call(node);
        let worker = &mut self.workers[node];
        let orders = self.state.orders(WorkerId(worker.status.worker)).unwrap_or_default();
        worker.status.ended.clear();
        worker.running.retain(|launch| !orders.cancels.contains(&launch.id));
        worker.status.jobs.retain(|job| !orders.releases.contains(job));
        worker.outputs.retain(|&(job, _)| orders.releases.iter().all(|released| released.number != job));
        for launch in orders.launches {
            assert!(!self.successes.contains(&launch.id) && worker.running.iter().all(|other| other.id != launch.id));
            worker.status.jobs.push(launch.id.job);
            worker.running.push(launch);
        }
        assert!(worker.running.len() <= worker.status.slots as usize);
        let names = worker.running.iter().map(|launch| launch.id.task);
        names
            .map(|task| format!("{}{}", if task.is_reduce { 'r' } else { 'm' }, task.index))
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// Ends the worker's oldest attempt. A reduce fails by itself if a map's output is not where it was told.
    fn end(&mut self, node: usize, failure: Option<Failure>) {
        let Launch { id, sources, .. } = self.workers[node].running.remove(0);
        let missing = sources.iter().find(|source| {
            let holder = self.workers.iter().find(|worker| worker.status.worker == source.worker);
            !holder.is_some_and(|holder| source.maps.iter().all(|&map| holder.outputs.contains(&(id.job.number, map))))
        });
        let failure = failure.or(missing.map(|source| Failure { source: Some(source.worker), ..fault("no answer") }));
        let mut counters = howdah_mrjob::Counters::default();
        if failure.is_none() {
            self.successes.push(id);
            counters.add(BuiltIn::MapInputRecords, u64::from(!id.task.is_reduce));
            counters.add(BuiltIn::ShuffledMaps, sources.iter().map(|source| source.maps.len() as u64).sum());
            self.workers[node].outputs.extend((!id.task.is_reduce).then_some((id.job.number, id.task.index)));
        }
        self.workers[node].status.ended.push(EndedAttempt { id, failure, counters: counters.to_list() });
    }

    fn succeed(&mut self, node: usize) -> String {
        self.end(node, None);
        self.exchange(node)
    }

    fn fail(&mut self, node: usize, failure: Failure) -> String {
        self.end(node, Some(failure));
        self.exchange(node)
    }

    fn status(&self, job: JobId) -> Status {
        self.state.status(self.now_ms, job).unwrap()
    }

    fn outcome(&self, job: JobId) -> Option<Outcome> {
        self.status(job).end.map(|(outcome, _)| outcome)
    }
}

fn fault(cause: &str) -> Failure {
    Failure { cause: cause.into(), permanent: false, source: None }
}

#[test]
fn maps_run_on_their_blocks_and_the_reduce_follows_the_last() {
    let mut world = World::new(3, 1);
    let job = world.start("/out", &[2, 1, 2], 1);
    assert_eq!([0, 1, 2].map(|node| world.exchange(node)), ["", "m1", "m0"]);
    assert_eq!([world.succeed(1), world.succeed(2), world.succeed(2), world.succeed(2)], ["", "m2", "r0", ""]);
    assert_eq!(world.outcome(job), None, "success is not reported before the commit");
    assert_eq!(world.do_chores(), [Action::Commit { attempts: world.successes[3..].to_vec(), mark_success: true }]);
    assert_eq!(world.outcome(job), Some(Outcome::Succeeded));
    assert_eq!(world.status(job).counters.get(BuiltIn::DataLocalMaps), 3);
}

#[test]
fn an_idle_worker_takes_anothers_maps_only_after_the_wait() {
    let mut world = World::new(2, 1);
    // No worker is on node 7, so that map has nothing to wait for.
    world.start("/out", &[0, 0, 0, 7], 1);
    assert_eq!([world.exchange(0), world.exchange(1), world.succeed(1)], ["m0", "m3", ""]);
    world.now_ms += TIMING.locality_wait_ms - 30;
    assert_eq!(world.exchange(1), "");
    assert_eq!(world.state.hold_ms(world.now_ms, WorkerId(2)), 30);
    world.now_ms += 30;
    assert_eq!([world.exchange(1), world.succeed(1)], ["m2", "m1"]);
}

#[test]
fn a_small_job_gets_the_next_free_slot() {
    let mut world = World::new(1, 2);
    world.start("/large", &[0; 50], 1);
    assert_eq!(world.exchange(0), "m0 m1");
    world.start("/small", &[0], 1);
    assert_eq!(world.succeed(0), "m1 m0");
}

#[test]
fn a_failing_task_is_tried_elsewhere_and_then_fails_its_job_by_name() {
    let mut world = World::new(2, 1);
    let job = world.start("/out", &[0], 1);
    assert_eq!([world.exchange(0), world.fail(0, fault("first")), world.exchange(1)], ["m0", "", "m0"]);
    assert_eq!([1; 3].map(|node| world.fail(node, fault("disk full"))), ["m0", "m0", ""]);
    assert_eq!(world.do_chores(), [Action::Abort]);
    let cause = r#"map 0 of "/in" (bytes 0 to 9) failed on attempt 4, its last: disk full"#;
    assert_eq!(world.outcome(job), Some(Outcome::Failed(cause.into())));
}

#[test]
fn bad_content_fails_the_job_at_once_and_cancels_the_rest() {
    let mut world = World::new(2, 1);
    world.start("/out", &[0, 1], 1);
    assert_eq!([0, 1].map(|node| world.exchange(node)), ["m0", "m1"]);
    assert_eq!([world.fail(0, Failure { permanent: true, ..fault("truncated") }), world.exchange(1)], ["", ""]);
    assert_eq!(world.do_chores(), [Action::Abort]);
}

#[test]
fn a_lost_workers_map_runs_again_and_is_counted_once() {
    for is_noticed_by_the_reduce in [true, false] {
        let mut world = World::new(2, 1);
        let job = world.start("/out", &[0, 1], 1);
        assert_eq!([world.exchange(0), world.exchange(1), world.succeed(0)], ["m0", "m1", ""]);
        world.restart(0);
        if is_noticed_by_the_reduce {
            assert_eq!(world.succeed(1), "r0");
        } else {
            world.now_ms += TIMING.worker_expiry_ms + 1;
            world.exchange(1);
            world.state.handle_tick(world.now_ms);
        }
        assert_eq!([world.succeed(1), world.succeed(1), world.succeed(1)], ["m0", "r0", ""]);
        let counters = world.status(job).counters;
        assert_eq!([BuiltIn::LaunchedMaps, BuiltIn::MapInputRecords].map(|counter| counters.get(counter)), [3, 2]);
    }
}

#[test]
fn a_task_that_keeps_taking_its_worker_down_fails_the_job() {
    let mut world = World::new(1, 1);
    let job = world.start("/out", &[0], 1);
    for _ in 0..10 {
        assert_eq!(world.exchange(0), "m0");
        world.restart(0);
    }
    assert_eq!((world.exchange(0).as_str(), world.do_chores()), ("", vec![Action::Abort]));
    assert!(matches!(world.outcome(job), Some(Outcome::Failed(cause)) if cause.contains("lost 10 times")));
}

#[test]
fn a_kill_waits_for_the_preparation_and_is_too_late_for_a_commit() {
    let mut world = World::new(1, 1);
    let early = world.submit("/out", &[0], 1).unwrap();
    world.state.handle_kill(early, "asked".into());
    assert_eq!([world.do_chores(), world.do_chores()], [[Action::Prepare], [Action::Abort]]);
    assert_eq!(world.outcome(early), Some(Outcome::Killed("asked".into())));

    let late = world.start("/out", &[0], 0);
    assert_eq!([world.exchange(0), world.succeed(0)], ["m0", ""]);
    world.state.handle_kill(late, "asked".into());
    world.do_chores();
    assert_eq!(world.outcome(late), Some(Outcome::Succeeded));
}

#[test]
fn a_failed_commit_is_cleaned_up_and_a_failed_preparation_touches_nothing() {
    let mut world = World::new(0, 0);
    let refused = world.submit("/out", &[], 0).unwrap();
    world.state.poll_chores();
    world.state.handle_chore_end(0, refused, Err("it exists".into()));
    assert_eq!((world.outcome(refused), world.do_chores()), (Some(Outcome::Failed("it exists".into())), vec![]));

    let job = world.start("/out", &[], 0);
    world.state.poll_chores();
    world.state.handle_chore_end(0, job, Err("no room".into()));
    assert_eq!(world.do_chores(), [Action::Abort]);
    assert_eq!(world.outcome(job), Some(Outcome::Failed("cannot commit: no room".into())));
}

#[test]
fn submissions_are_checked_and_may_be_repeated() {
    let mut world = World::new(0, 0);
    let job = world.start("/out", &[0], 1);
    assert_eq!((world.submit_as(job, "/out", &[0], 1), world.do_chores()), (Ok(()), vec![]));
    assert!(world.submit("/out", &[0], 1).unwrap_err().message.contains("already exists"));
    assert!(world.submit("/other", &[10], 1).unwrap_err().message.contains("malformed split"));
    assert!(world.submit_as(JobId { scheduler_started_ms: 999, ..job }, "/other", &[0], 1).is_err());

    assert_eq!(world.status(job).waiting_for, None);
    world.now_ms += 2_000;
    assert!(world.status(job).waiting_for.unwrap().contains("howdah datanode"));
}

#[test]
fn only_the_newest_finished_jobs_are_remembered() {
    let mut world = World::new(0, 0);
    let jobs: Vec<_> = (0..=FINISHED_JOBS_MAX).map(|_| (world.start("/out", &[], 0), world.do_chores()).0).collect();
    assert!(world.state.status(0, jobs[0]).is_none() && world.state.status(0, jobs[1]).is_some());
}

#[test]
fn under_random_faults_every_job_ends_and_commits_one_whole_attempt_of_each_task() {
    let mut success_count = 0;
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = World::new(random.usize(1..5), random.u32(1..4));
        let mut shapes = HashMap::new();
        for number in 0..3 {
            let (blocks, reduces): (Vec<_>, _) =
                ((0..random.usize(..12)).map(|_| random.u32(..5)).collect(), random.u32(..4));
            shapes
                .insert(world.submit(&format!("/{number}"), &blocks, reduces).unwrap(), (blocks.len() as u32, reduces));
        }
        let mut commits = Vec::new();
        let mut calls = Vec::new();
        for step in 0..4_000 {
            let node = random.usize(..world.workers.len());
            let is_busy = !world.workers[node].running.is_empty();
            match random.u32(if step < 300 { 0..100 } else { 20..100 }) {
                0 => world.restart(node),
                1 => world.now_ms += TIMING.worker_expiry_ms,
                2..4 if is_busy => world.end(node, Some(fault("by chance"))),
                4..12 => {
                    world.call(node);
                    calls.push(world.workers[node].status.clone());
                }
                // A call from long ago arrives late.
                12 if !calls.is_empty() => drop(world.state.handle_status(world.now_ms, calls.swap_remove(0))),
                20..30 => commits.extend(world.do_chores()),
                30..35 => {
                    world.now_ms += 250;
                    world.state.handle_tick(world.now_ms);
                }
                35..65 if is_busy => world.end(node, None),
                _ => drop(world.exchange(node)),
            }
        }
        for (job, (maps, reduces)) in shapes {
            let outcome = world.outcome(job).unwrap_or_else(|| panic!("seed {seed}: {job} never ended"));
            let committed = commits.iter().flat_map(|action| match action {
                Action::Commit { attempts, .. } => &attempts[..],
                _ => &[],
            });
            let committed: Vec<_> = committed.filter(|attempt| attempt.job == job).collect();
            if outcome != Outcome::Succeeded {
                assert!(committed.is_empty(), "seed {seed}");
                continue;
            }
            success_count += 1;
            let parts = if reduces == 0 { maps } else { reduces };
            assert!(committed.iter().map(|attempt| attempt.task.index).eq(0..parts), "seed {seed}");
            assert!(committed.iter().all(|attempt| world.successes.contains(attempt)), "seed {seed}");
            let counted =
                [BuiltIn::MapInputRecords, BuiltIn::ShuffledMaps].map(|name| world.status(job).counters.get(name));
            assert_eq!(counted, [maps, maps * reduces].map(i64::from), "seed {seed}");
        }
        let is_clean = |worker: &FakeWorker| worker.running.is_empty() && worker.outputs.is_empty();
        assert!(world.workers.iter().all(is_clean), "seed {seed}");
    }
    assert!(success_count > 850, "only {success_count} of 900 jobs succeeded");
}
