//! Copies one file, so that its target is either as it was or complete.
//!
//! The bytes go to a [`Draft`], which takes the target's name in one step once it is closed. A stop cuts short only the
//! flow of bytes, never a call that creates or renames, so the outcome of those is always known.

use futures_util::TryStreamExt;
use howdah_client::{CreateOptions, Error};

use super::Options;
use super::draft::Draft;
use super::progress::Progress;
use super::stop::Stop;
use crate::failure::Result;
use crate::item::Item;
use crate::location::{Kind, Location};
use crate::pieces::{self, Pieces};
use crate::stream::{Sink, SinkOptions};

/// The writer of a file needs this much, whatever mode the file ends up with.
const OWNER_READ_WRITE: u16 = 0o600;

pub(super) struct Copier {
    pub(super) options: Options,
    pub(super) progress: Progress,
    pub(super) stop: Stop,
}

impl Copier {
    pub(super) fn new(options: Options, progress: Progress) -> Result<Self> {
        Ok(Self { options, progress, stop: Stop::on_signals()? })
    }

    /// Runs a whole copy, with its progress bar, until it ends or has had its time to clean up after a stop.
    pub(super) async fn supervise(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let outcome = tokio::select! {
            outcome = work => outcome,
            failure = self.stop.overdue() => Err(failure),
        };
        self.progress.finish();
        outcome
    }

    pub(super) async fn copy_file(&self, source: &Item, target: &Item) -> Result<()> {
        self.stop.check()?;
        self.options.check_move(source, target)?;
        self.options.check_vacant(target)?;
        let pieces = pieces::of_file(source, !self.options.ignore_checksums).await?;
        // A private file is private from its first byte.
        let mode = self.options.preserve.mode.then_some(source.found()?.mode | OWNER_READ_WRITE);
        self.store(pieces, target, mode).await?;
        if target.is(Kind::Special) { Ok(()) } else { self.options.preserve.apply(source, target).await }
    }

    /// Adds to the end of a file in a cluster. The file is closed whatever happens, so that others can write to it.
    pub(super) async fn append(&self, pieces: Pieces, target: &Item, to_new_block: bool) -> Result<()> {
        let (client, path) = target.in_cluster("Appends")?;
        let writer = match target.status {
            None => client.create(path, CreateOptions::default()).await,
            Some(_) if to_new_block => client.append_in_new_block(path).await,
            Some(_) => client.append(path).await,
        };
        let writer = writer.map_err(|error| match error {
            Error::AlreadyExists(_) => {
                target.failure("Is being written by somebody else; try again when they have finished")
            }
            error => target.blame()(error),
        })?;
        let mut sink = Sink::Cluster(writer.into());
        let outcome = self.stop.unless_stopped(self.flow(pieces, &mut sink, target)).await;
        outcome.and(sink.close().await.map_err(target.blame())).and_then(|()| self.stop.check())
    }

    pub(super) async fn store(&self, pieces: Pieces, target: &Item, mode: Option<u16>) -> Result<()> {
        let is_special = target.is(Kind::Special);
        let options = SinkOptions {
            mode,
            replication: self.options.replication,
            write_checksums: self.options.write_checksums && !is_special,
            durable: target.is(Kind::File) || self.options.remove_sources && !is_special,
            is_special,
        };
        if is_special {
            let sink = Sink::create(&target.location, options).await.map_err(target.blame())?;
            return self.pour(pieces, sink, target).await;
        }
        let destination = match &target.location {
            // Replace the file that a link leads to, and keep the link.
            Location::Local(path) if target.status.is_some() => {
                Location::Local(path.canonicalize().map_err(target.blame())?)
            }
            location => location.clone(),
        };
        let direct = self.options.direct && target.status.is_none();
        let (draft, sink) = match direct {
            true => Draft::create(destination.clone(), options).await.map_err(target.blame())?,
            false => Draft::beside(&destination, target, options).await?,
        };
        match self.pour(pieces, sink, target).await {
            Ok(()) if direct => Ok(()),
            Ok(()) => draft.publish(&destination, target, self.options.overwrite).await,
            Err(failure) => Err(draft.discard(target, failure).await),
        }
    }

    async fn flow(&self, mut pieces: Pieces, sink: &mut Sink, target: &Item) -> Result<()> {
        while let Some(piece) = pieces.try_next().await? {
            self.progress.add_bytes(piece.len());
            sink.write(piece).await.map_err(target.blame())?;
        }
        Ok(())
    }

    async fn pour(&self, pieces: Pieces, mut sink: Sink, target: &Item) -> Result<()> {
        self.stop.unless_stopped(self.flow(pieces, &mut sink, target)).await?;
        self.stop.unless_stopped(async { sink.close().await.map_err(target.blame()) }).await?;
        // Ctrl-C also ends the program that feeds a pipe, and that looks like the end of the input.
        self.stop.check()
    }
}
