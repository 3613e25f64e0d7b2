//! The disk twin: the real program on a file system that crashes or fails at each of its calls in turn.
//!
//! A script is recorded once. Then each call of that run is tried with each [`Fault`], and the disk that is left must
//! start, hold all that was acknowledged, take more writes, and keep those through a power cut too.

mod disk;
mod fuse;
mod life;
mod mount;

use std::{
    collections::BTreeMap,
    env,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use fastrand::Rng;
use rustix::io::Errno;

use self::life::{Moment, Point, SHORT_SCRIPT, Script};
use crate::stories::STORIES;

/// Trials mostly wait.
const TRIALS_AT_ONCE: usize = 6;
const FAILURES_SHOWN_MAX: usize = 5;

const FULL_SCRIPT: Script = Script {
    stories: &STORIES,
    awaited: &[
        "remove ./cluster/namenode/journal/#.segment",
        "remove ./cluster/namenode/checkpoint-#/manifest",
        "sync ./cluster/datanode-#/log/#.segment",
        "sync ./cluster/datanode-#/copies/",
        "remove ./cluster/datanode-#/segments/#.segment",
    ],
    settings: &[],
};
const CHECK_ONLY: Script = Script { stories: &[], ..SHORT_SCRIPT };

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    /// Just before the call, and all that was unsynced is lost.
    PowerCut,
    /// The same, but some of what was unsynced survives.
    Tear,
    /// Just before the call. What was unsynced is still there for the next run, and still not durable.
    Kill,
    /// The call fails, and the server goes on if it can.
    Error,
    /// The same, for lack of space.
    Full,
}

impl Fault {
    /// The faults that can show something new at a call. What a power cut leaves changes only at a sync.
    fn at(point: &Point) -> &'static [Self] {
        match point.kind.split(' ').next() {
            Some("sync") => &[Self::Tear, Self::Error, Self::Kill, Self::PowerCut],
            Some("write") => &[Self::Tear, Self::Error, Self::Full],
            Some("create") => &[Self::Kill, Self::Full],
            _ => &[Self::Kill, Self::Error],
        }
    }
}

struct Trial<'a> {
    point: &'a Point,
    before: &'a Moment,
    fault: Fault,
}

impl Trial<'_> {
    /// Returns whether the fault came about.
    fn run(&self, start: &Moment, script: Script, seed: u64) -> Result<bool, String> {
        let mut luck = Rng::with_seed(seed);
        let aftermaths = match self.fault {
            Fault::PowerCut => vec![("", self.before.cut_power(None))],
            Fault::Tear => vec![("", self.before.cut_power(Some(&mut luck)))],
            Fault::Kill => vec![("", self.before.clone())],
            Fault::Error | Fault::Full => {
                let error = if self.fault == Fault::Full { Errno::NOSPC } else { Errno::IO };
                let Some(end) = start.run_failing(script, (self.point.clone(), error), seed)? else { return Ok(false) };
                vec![("after a power cut, ", end.cut_power(None)), ("after a kill, ", end)]
            }
        };
        for (how, moment) in aftermaths {
            let recovered = moment.run(SHORT_SCRIPT).map_err(|cause| format!("{how}in the next run: {cause}"))?;
            recovered
                .cut_power(None)
                .run(CHECK_ONLY)
                .map_err(|cause| format!("{how}in the run after next: {cause}"))?;
        }
        Ok(true)
    }

    fn name(&self) -> String {
        format!("{:?} at {}", self.fault, self.point)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Coverage {
    /// One trial for each kind of write and sync.
    Sample,
    Everything,
}

fn trials(moments: &[(Point, Moment)], coverage: Coverage) -> Vec<Trial<'_>> {
    let all = moments
        .iter()
        .flat_map(|(point, before)| Fault::at(point).iter().map(move |&fault| Trial { point, before, fault }));
    if coverage == Coverage::Everything {
        let wanted = env::var("TWIN_TRIALS").unwrap_or_default();
        return all.filter(|trial| wanted.split_whitespace().all(|word| trial.name().contains(word))).collect();
    }
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for trial in all.filter(|trial| ["write ", "sync "].iter().any(|verb| trial.point.kind.starts_with(verb))) {
        kinds.entry(&trial.point.kind).or_default().push(trial);
    }
    let mut rng = Rng::with_seed(0);
    kinds.into_values().map(|mut trials| trials.swap_remove(rng.usize(..trials.len()))).collect()
}

fn explore(start: &Moment, script: Script, coverage: Coverage) {
    let moments = start.record(script).unwrap_or_else(|cause| panic!("without any fault: {cause}"));
    let trials = trials(&moments, coverage);
    let (next, missed, failures) = (AtomicUsize::new(0), AtomicUsize::new(0), Mutex::new(Vec::new()));
    let work = || {
        while let number = next.fetch_add(1, Ordering::Relaxed)
            && let Some(trial) = trials.get(number)
        {
            match trial.run(start, script, number as u64) {
                Ok(came_about) => drop(missed.fetch_add(usize::from(!came_about), Ordering::Relaxed)),
                Err(cause) => {
                    eprintln!("{}: {}", trial.name(), cause.lines().next().unwrap_or_default());
                    failures.lock().unwrap().push(format!("{}: {cause}", trial.name()));
                }
            }
        }
    };
    thread::scope(|scope| (0..TRIALS_AT_ONCE).for_each(|_| drop(scope.spawn(work))));
    let (missed, failures) = (missed.into_inner(), failures.into_inner().unwrap());
    println!("{} calls, {} trials, {missed} of them at a call that did not come again", moments.len(), trials.len());
    let shown = failures[..failures.len().min(FAILURES_SHOWN_MAX)].join("\n");
    assert!(failures.is_empty(), "{} trials failed, among them:\n{shown}", failures.len());
    assert!(missed * 2 <= trials.len(), "the runs differ too much for their calls to be tried");
}

/// A disk with open replicas, a log to replay, unsealed segments and checkpoints, all torn by a power cut.
fn crashed() -> Moment {
    let end = Moment::of_a_new_disk().run(FULL_SCRIPT).unwrap_or_else(|cause| panic!("{cause}"));
    end.cut_power(Some(&mut Rng::with_seed(1)))
}

#[test]
fn a_fault_at_each_kind_of_write_and_sync_loses_nothing() {
    explore(&Moment::of_a_new_disk(), FULL_SCRIPT, Coverage::Sample);
}

#[test]
fn a_fault_during_recovery_loses_nothing() {
    explore(&crashed(), SHORT_SCRIPT, Coverage::Sample);
}

#[test]
fn a_close_survives_a_power_cut_only_if_it_is_synced() {
    let outcome = |settings| {
        let script = Script { stories: &STORIES[..2], settings, ..SHORT_SCRIPT };
        Moment::of_a_new_disk().run(script).unwrap().cut_power(None).run(CHECK_ONLY).map(drop)
    };
    assert_eq!(outcome(&[]), Ok(()));
    assert!(outcome(&["-D", "dfs.datanode.synconclose=false"]).is_err_and(|loss| loss.contains("/stories/0")));
}

#[test]
#[ignore = "integration/soak runs it"]
fn soak_with_each_fault_at_each_call() {
    explore(&Moment::of_a_new_disk(), FULL_SCRIPT, Coverage::Everything);
}

#[test]
#[ignore = "integration/soak runs it"]
fn soak_with_each_fault_at_each_call_of_a_recovery() {
    explore(&crashed(), SHORT_SCRIPT, Coverage::Everything);
}
