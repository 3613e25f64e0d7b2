//! Recursive, parallel copies.
//!
//! One walk visits the sources in Hadoop's order and starts a task for each file and directory. A task waits only for
//! its own directory to exist. Results are collected in the order of the walk, so complaints come as they would from a
//! copy of one file at a time. Nothing returns before every task has finished or cleaned up after itself.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::vec;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;

use super::file::Copier;
use super::{Preserve, draft};
use crate::console::Console;
use crate::destination::Destination;
use crate::failure::{Failure, NOT_A_DIRECTORY, Result};
use crate::item::Item;
use crate::location::{Kind, Status};
use crate::stream::PIECE_BYTES;

/// Small files wait for syncs, which the servers share among all the files in flight.
const SMALL_FILES_AT_ONCE: usize = 128;
/// Large files are limited by bandwidth, and each one in flight holds megabytes of buffers.
const LARGE_FILES_AT_ONCE: usize = 4;
/// Each file in flight takes two descriptors, of the usual 1,024.
const FILES_AT_ONCE_MAX: usize = 256;
/// How far the walk may run ahead of a slow file. It is Hadoop's default for `-q`.
const QUEUE_LENGTH: usize = 1_024;

pub(super) async fn copy(
    console: &Console,
    copier: Arc<Copier>,
    sources: Vec<Item>,
    destination: &Destination,
) -> Result<()> {
    let slots = copier.options.files_at_once.map_or(SMALL_FILES_AT_ONCE, |count| count.clamp(1, FILES_AT_ONCE_MAX));
    Walk { console, copier, slots: Semaphore::new(slots).into(), queue: VecDeque::new() }
        .run(sources, destination)
        .await
}

/// What the entries of a source directory find at its target.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Ground {
    /// The directory was just made, so no entry needs to be looked up.
    Fresh,
    Used,
    /// There is no directory. That is complained of once, and the entries are left out.
    Failed,
}

type PendingGround = Shared<BoxFuture<'static, Ground>>;

/// A directory that the walk is in.
struct Level {
    source: Item,
    /// Whether the walk came here through a link. A move removes the link, and spares what it leads to.
    is_behind_link: bool,
    target: Item,
    ground: PendingGround,
    entries: vec::IntoIter<Item>,
}

enum Step {
    Running(JoinHandle<Result<()>>),
    Failed(Failure),
    /// The end of a directory. Its attributes are set after its entries, which would change its time or be barred by
    /// its mode.
    Leave {
        level: Box<Level>,
        removes_source: bool,
    },
}

struct Walk<'a> {
    console: &'a Console,
    copier: Arc<Copier>,
    slots: Arc<Semaphore>,
    queue: VecDeque<Step>,
}

impl Walk<'_> {
    async fn run(&mut self, sources: Vec<Item>, destination: &Destination) -> Result<()> {
        let mut names = HashSet::new();
        for source in sources {
            // Two sources of one name take turns, so that the same one always wins.
            if !names.insert(source.location.name().to_owned()) {
                self.collect(0).await;
            }
            match destination.target(&source) {
                Ok(target) => self.copy_tree(source, target).await,
                Err(failure) => self.queue.push_back(Step::Failed(failure)),
            }
        }
        self.collect(0).await;
        self.copier.stop.check()
    }

    async fn copy_tree(&mut self, source: Item, target: Item) {
        let queue_length = self.copier.options.queue_length.filter(|&length| length > 0).unwrap_or(QUEUE_LENGTH);
        let mut levels: Vec<Level> = Vec::new();
        let mut next = Some((source, Ok(target)));
        while self.copier.stop.check().is_ok() {
            if let Some((source, target)) = next {
                match self.visit(source, target, &levels).await {
                    Ok(level) => levels.extend(level),
                    Err(failure) => self.queue.push_back(Step::Failed(failure)),
                }
                self.collect(queue_length).await;
            }
            let Some(level) = levels.last_mut() else { return };
            let entry = level.entries.next().filter(|_| level.ground.peek() != Some(&Ground::Failed));
            next = entry.map(|entry| {
                let target = level.target.child(entry.location.name());
                (entry, target)
            });
            if next.is_none() {
                let removes_source = self.removes_sources_in(levels.iter().nth_back(1));
                let left =
                    levels.pop().filter(|_| removes_source || self.copier.options.preserve != Preserve::default());
                self.queue.extend(left.map(|level| Step::Leave { level: level.into(), removes_source }));
            }
        }
    }

    fn removes_sources_in(&self, level: Option<&Level>) -> bool {
        self.copier.options.remove_sources && level.is_none_or(|level| !level.is_behind_link)
    }

    /// Starts the work for one source beneath `levels`. For a directory, returns the level to enter.
    async fn visit(&mut self, source: Item, target: Result<Item>, levels: &[Level]) -> Result<Option<Level>> {
        let (status, target) = (source.found()?, target?);
        let above = levels.last().map(|level| level.ground.clone());
        let removes_source = self.removes_sources_in(levels.last());
        if draft::looks_temporary(target.location.name()) {
            self.collect(0).await;
        }
        match status.kind {
            Kind::Directory
                if levels.iter().any(|level| {
                    level.source.status.as_ref().is_some_and(|above| above.identity == status.identity)
                }) =>
            {
                Err(source.failure("Is a link to a directory that contains it"))
            }
            Kind::Directory => {
                let entries = source.children().await?.into_iter();
                let ground = self.start_directory(source.clone(), target.clone(), above).await;
                let is_behind_link = !removes_source || source.location.is_link();
                Ok(Some(Level { source, is_behind_link, target, ground, entries }))
            }
            // Reading one might never end. Named as a source, as `<(command)` is, it is wanted.
            Kind::Special if above.is_some() => Err(source.failure("Is not a regular file")),
            Kind::File | Kind::Special => {
                let (slot, copier) = (self.slot(status.length_bytes).await, self.copier.clone());
                self.spawn(slot, async move {
                    let Some(target) = survey(target, above).await? else { return Ok(()) };
                    copier.copy_file(&source, &target).await?;
                    if removes_source && source.is(Kind::File) { remove(&source).await } else { Ok(()) }
                });
                Ok(None)
            }
        }
    }

    async fn start_directory(&mut self, source: Item, target: Item, above: Option<PendingGround>) -> PendingGround {
        let (announce, announced) = tokio::sync::oneshot::channel();
        let (slot, options) = (self.slot(0).await, self.copier.options);
        self.spawn(slot, async move {
            let Some(target) = survey(target, above).await? else { return Ok(()) };
            options.check_move(&source, &target)?;
            let ground = match target.status {
                None => target.location.make_directories().await.map(|()| Ground::Fresh).map_err(target.blame())?,
                Some(Status { kind: Kind::Directory, .. }) => Ground::Used,
                Some(_) => return Err(target.failure(NOT_A_DIRECTORY)),
            };
            // An empty directory has no entry that listens.
            let _ = announce.send(ground);
            Ok(())
        });
        announced.map(|ground| ground.unwrap_or(Ground::Failed)).boxed().shared()
    }

    /// Slots are taken in the order of the walk, so a task never waits for a directory that waits for a slot.
    async fn slot(&self, length_bytes: u64) -> OwnedSemaphorePermit {
        let is_large = length_bytes > PIECE_BYTES as u64 && self.copier.options.files_at_once.is_none();
        let count = if is_large { SMALL_FILES_AT_ONCE / LARGE_FILES_AT_ONCE } else { 1 };
        self.slots.clone().acquire_many_owned(count as u32).await.expect("the semaphore is never closed")
    }

    fn spawn(&mut self, slot: OwnedSemaphorePermit, work: impl Future<Output = Result<()>> + Send + 'static) {
        self.queue.push_back(Step::Running(tokio::spawn(work.inspect(|_| drop(slot)))));
    }

    /// Reports the steps that have finished, and waits for more until at most `remaining` are left.
    async fn collect(&mut self, remaining: usize) {
        loop {
            let must_wait = self.queue.len() > remaining;
            let is_running = |step: &Step| matches!(step, Step::Running(task) if !task.is_finished());
            let outcome = match self.queue.pop_front_if(|step| must_wait || !is_running(step)) {
                None => return,
                Some(Step::Running(task)) => task.await.expect("a copy does not panic"),
                Some(Step::Failed(failure)) => Err(failure),
                Some(Step::Leave { level, removes_source }) => {
                    if self.copier.stop.check().is_err() || level.ground.await == Ground::Failed {
                        continue;
                    }
                    match self.copier.options.preserve.apply(&level.source, &level.target).await {
                        Ok(()) if removes_source => remove(&level.source).await,
                        outcome => outcome,
                    }
                }
            };
            match outcome {
                Ok(()) => {}
                Err(failure @ Failure::Path(_)) => self.copier.progress.make_way(|| self.console.complain(&failure)),
                Err(failure) => self.copier.stop.because(failure),
            }
        }
    }
}

/// Waits for the directory `above` a target, and finds what is at the target. Gives nothing if the directory failed.
async fn survey(target: Item, above: Option<PendingGround>) -> Result<Option<Item>> {
    match if let Some(ground) = above { ground.await } else { Ground::Used } {
        Ground::Fresh => Ok(Some(target)),
        Ground::Used => target.looked_up().await.map(Some),
        Ground::Failed => Ok(None),
    }
}

/// Removes the source of a move. A directory stays if anything is left in it.
async fn remove(source: &Item) -> Result<()> {
    source.location.delete(false).await.map(drop).map_err(source.blame_while("removing"))
}
