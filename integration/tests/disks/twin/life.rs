//! One run of `howdah up` on the twin, from its start to its end.
//!
//! Threads make calls in no fixed order, so a [`Point`] names a call by its kind, and by how many of that kind came
//! before it.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures_util::FutureExt;
use howdah_client::DfsPath;
use rustix::io::Errno;

use super::{disk::Disk, mount::Mount};
use crate::{
    ledger::{Breach, Ledger},
    server::{PATIENCE, Server, until},
    stories::{SHORT_STORIES, Story, tell},
};

/// Two nodes, so that replicas can be copied. The stories last through some checkpoints and journal segments.
const ARGUMENTS: [&str; 4] = ["--datanodes", "2", "-D", "dfs.namenode.checkpoint.txns=20"];
/// Once a call has failed, anything may wait for it in vain. What is given up early just counts as unacknowledged.
const PATIENCE_AFTER_FAILURE: Duration = Duration::from_millis(700);
const NUDGE_INTERVAL: Duration = Duration::from_millis(50);
/// A disk that has had no call for this long is taken to have no background work under way.
const REST: Duration = Duration::from_millis(50);

#[derive(Clone, PartialEq)]
pub(super) struct Point {
    /// A verb and a path, with `#` for whatever is numbered.
    pub(super) kind: String,
    pub(super) earlier: usize,
}

impl fmt::Display for Point {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", self.kind, self.earlier + 1)
    }
}

fn kind_of(call: &str) -> String {
    let is_boundary = |letter: char| !letter.is_alphanumeric();
    let generalized = call.split_inclusive(is_boundary).map(|piece| match piece.trim_end_matches(is_boundary) {
        word if word.len() == 1 || word.contains(char::is_numeric) => piece.replacen(word, "#", 1),
        _ => piece.to_owned(),
    });
    generalized.collect()
}

/// A disk, and what had been acknowledged when it was so.
#[derive(Clone)]
pub(super) struct Moment {
    pub(super) disk: Disk,
    pub(super) ledger: Ledger,
}

/// What a server is given to do, after its files have been checked.
#[derive(Clone, Copy)]
pub(super) struct Script {
    pub(super) stories: &'static [Story],
    /// Kinds of call that its background work must then come to make.
    pub(super) awaited: &'static [&'static str],
    pub(super) settings: &'static [&'static str],
}

pub(super) const SHORT_SCRIPT: Script = Script { stories: &SHORT_STORIES, awaited: &[], settings: &[] };

/// What the watcher of a disk has seen.
#[derive(Default)]
struct Trace {
    counts: BTreeMap<String, usize>,
    last_call: Option<Instant>,
    moments: Option<Vec<(Point, Moment)>>,
    failure: Option<(Point, Errno)>,
    has_failed: bool,
}

impl Trace {
    fn see(&mut self, call: &str, disk: &Disk, ledger: &Ledger) -> Result<(), Errno> {
        // Nothing depends on these: every start writes the clients' settings again, and no start reads the audit log.
        if call.contains("/conf/") || call.contains("/audit/") {
            return Ok(());
        }
        let kind = kind_of(call);
        let count = self.counts.entry(kind.clone()).or_default();
        let point = Point { kind, earlier: std::mem::replace(count, *count + 1) };
        self.last_call = Some(Instant::now());
        let failure = self.failure.take_if(|(failing, _)| *failing == point);
        self.has_failed |= failure.is_some();
        if let Some(moments) = &mut self.moments {
            moments.push((point, Moment { disk: disk.clone(), ledger: ledger.fork() }));
        }
        failure.map_or(Ok(()), |(_, error)| Err(error))
    }
}

struct Life {
    server: Server,
    mount: Mount,
    ledger: Ledger,
    trace: Arc<Mutex<Trace>>,
}

impl Moment {
    pub(super) fn of_a_new_disk() -> Self {
        Self { disk: Disk::empty(), ledger: Ledger::default() }
    }

    pub(super) fn cut_power(&self, luck: Option<&mut fastrand::Rng>) -> Self {
        Self { disk: self.disk.cut_power(luck), ledger: self.ledger.fork() }
    }

    /// Runs a script, in which everything must succeed, and kills the server.
    pub(super) fn run(&self, script: Script) -> Result<Self, String> {
        let life = Life::begin(self, script, 0, Trace::default());
        let outcome = life.follow(script);
        life.end(outcome)
    }

    /// Runs a script and stops the server. Returns the moment before each call.
    pub(super) fn record(&self, script: Script) -> Result<Vec<(Point, Self)>, String> {
        let life = Life::begin(self, script, 0, Trace { moments: Some(Vec::new()), ..Trace::default() });
        let outcome = life.follow(script).and_then(|()| life.rest());
        let trace = Arc::clone(&life.trace);
        life.server.stop();
        life.end(outcome)?;
        Ok(trace.lock().unwrap().moments.take().unwrap())
    }

    /// Runs a script while one call fails. Returns nothing if this run did not make that call.
    pub(super) fn run_failing(
        &self,
        script: Script,
        failure: (Point, Errno),
        seed: u64,
    ) -> Result<Option<Self>, String> {
        let life = Life::begin(self, script, seed, Trace { failure: Some(failure), ..Trace::default() });
        let outcome = life.follow(script).and_then(|()| life.rest()).and_then(|()| {
            if life.has_failed() {
                return life.check();
            }
            life.server.stop();
            Ok(())
        });
        let has_failed = life.has_failed();
        Ok(has_failed.then_some(life.end(outcome)?))
    }
}

impl Life {
    fn begin(moment: &Moment, script: Script, seed: u64, trace: Trace) -> Self {
        let (ledger, trace) = (moment.ledger.fork(), Arc::new(Mutex::new(trace)));
        let (watched, watching) = (ledger.clone(), Arc::clone(&trace));
        let watcher = move |call: &str, disk: &Disk| watching.lock().unwrap().see(call, disk, &watched);
        let mount = Mount::new(moment.disk.clone(), seed, Box::new(watcher));
        let server = Server::spawn(&mount.path().join("cluster"), &[&ARGUMENTS, script.settings].concat());
        Self { server, mount, ledger, trace }
    }

    fn follow(&self, script: Script) -> Result<(), String> {
        if !self.wait_until("it is up", || self.server.is_up())? {
            return Ok(());
        }
        self.check()?;
        let client = self.server.client();
        for story in script.stories {
            self.attempt(async { tell(story, &client, &self.ledger).await.map_err(Breach::Unavailable) })?;
        }
        for kind in script.awaited {
            // What comes after a failure is not needed for it.
            let is_made =
                || self.has_failed() || self.trace.lock().unwrap().counts.keys().any(|it| it.starts_with(kind));
            let nudging = async {
                // A checkpoint waits for commands.
                while !is_made() {
                    client.set_times(&DfsPath::root(), Some(1), None).await?;
                    tokio::time::sleep(NUDGE_INTERVAL).await;
                }
                Ok(())
            };
            self.attempt(nudging).map_err(|cause| format!("waiting for `{kind}`: {cause}"))?;
        }
        Ok(())
    }

    fn check(&self) -> Result<(), String> {
        // A step that was given up may still take effect, so what is seen after a failure settles nothing.
        let ledger = if self.has_failed() { self.ledger.fork() } else { self.ledger.clone() };
        self.attempt(ledger.check(&self.server.client())).map(drop)
    }

    fn rest(&self) -> Result<(), String> {
        let is_resting = || self.trace.lock().unwrap().last_call.is_none_or(|call| call.elapsed() > REST);
        self.wait_until("its disk rests", is_resting).map(drop)
    }

    fn wait_until(&self, what: &str, condition: impl FnMut() -> bool + Send) -> Result<bool, String> {
        self.attempt(until(condition).map(Ok)).map_err(|cause| format!("waiting until {what}: {cause}"))
    }

    /// Runs `work`, which must succeed until a call has failed, and from then on must only not be wrong.
    /// Returns whether it succeeded.
    fn attempt(&self, work: impl Future<Output = Result<(), Breach>> + Send) -> Result<bool, String> {
        let impatient = async {
            let patience = async {
                until(|| self.has_failed()).await;
                tokio::time::sleep(PATIENCE_AFTER_FAILURE).await;
            };
            tokio::select! {
                done = work => done,
                () = patience => Err(Breach::Unavailable("given up".to_owned())),
            }
        };
        match self.server.within(PATIENCE, impatient).map_err(Breach::Unavailable).flatten() {
            Ok(()) => Ok(true),
            Err(Breach::Unavailable(_)) if self.has_failed() => Ok(false),
            Err(breach) => Err(breach.into()),
        }
    }

    fn has_failed(&self) -> bool {
        self.trace.lock().unwrap().has_failed
    }

    fn end(self, outcome: Result<(), String>) -> Result<Moment, String> {
        let retried = self.mount.machine().retried.first().cloned();
        self.server.kill(retried.map_or(outcome, |path| Err(format!("the failed sync of {path} was retried"))))?;
        Ok(Moment { disk: self.mount.machine().disk.clone(), ledger: self.ledger })
    }
}
