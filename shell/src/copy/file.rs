//! Copies one file, so that its target is either as it was or complete.
//!
//! The bytes go to a [`Draft`], which takes the target's name in one step once it is closed. A stop cuts short only the
//! flow of bytes, never a call that creates or renames, so the outcome of those is always known.

use super::Options;
use super::draft::Draft;
use super::progress::Progress;
use super::stop::Stop;
use crate::failure::{EXISTS, Fault, Result};
use crate::item::Item;
use crate::location::{Kind, Location};
use crate::stream::{Sink, SinkOptions, Source};

/// The writer of a file needs this much, whatever mode the file ends up with.
const OWNER_READ_WRITE: u16 = 0o600;

pub(super) struct Copier {
    pub(super) options: Options,
    pub(super) progress: Progress,
    pub(super) stop: Stop,
}

impl Copier {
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
        self.check_vacant(target)?;
        let kept = source.status.as_ref().filter(|_| self.options.preserve_attributes);
        let bytes = Source::open(&source.location, !self.options.ignore_checksums).await.map_err(source.blame())?;
        // A private file is private from its first byte.
        self.store(bytes, &source.shown, target, kept.map(|status| status.mode | OWNER_READ_WRITE)).await?;
        match kept {
            Some(status) if !target.is(Kind::Special) => {
                target.location.set_attributes(status).await.map_err(target.blame())
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn copy_standard_input(&self, target: &Item) -> Result<()> {
        self.check_vacant(target)?;
        self.store(Source::standard_input(), "-", target, None).await
    }

    fn check_vacant(&self, target: &Item) -> Result<()> {
        let is_taken = target.status.is_some() && (target.is(Kind::Directory) || !self.options.overwrite);
        if is_taken { Err(target.failure(EXISTS)) } else { Ok(()) }
    }

    async fn store(&self, source: Source, source_shown: &str, target: &Item, mode: Option<u16>) -> Result<()> {
        let is_special = target.is(Kind::Special);
        let options = SinkOptions {
            mode,
            replication: self.options.replication,
            write_checksums: self.options.write_checksums && !is_special,
            durable: target.is(Kind::File),
            is_special,
        };
        if is_special {
            let sink = Sink::create(&target.location, options).await.map_err(target.blame())?;
            return self.pour(source, source_shown, sink, target).await;
        }
        let destination = match &target.location {
            // Replace the file that a link leads to, and keep the link.
            Location::Local(path) if target.status.is_some() => {
                Location::Local(path.canonicalize().map_err(Fault::from).map_err(target.blame())?)
            }
            location => location.clone(),
        };
        let direct = self.options.direct && target.status.is_none();
        let (draft, sink) = match direct {
            true => Draft::create(destination.clone(), options).await.map_err(target.blame())?,
            false => Draft::beside(&destination, target, options).await?,
        };
        match self.pour(source, source_shown, sink, target).await {
            Ok(()) if direct => Ok(()),
            Ok(()) => draft.publish(&destination, target, self.options.overwrite).await,
            Err(failure) => Err(draft.discard(target, failure).await),
        }
    }

    async fn pour(&self, mut source: Source, source_shown: &str, mut sink: Sink, target: &Item) -> Result<()> {
        let flow = async {
            while let Some(piece) = source.next().await.map_err(|fault| fault.at(source_shown))? {
                self.progress.add_bytes(piece.len());
                sink.write(piece).await.map_err(target.blame())?;
            }
            Ok(())
        };
        self.stop.unless_stopped(flow).await?;
        self.stop.unless_stopped(async { sink.close().await.map_err(target.blame()) }).await?;
        // Ctrl-C also ends the program that feeds a pipe, and that looks like the end of the input.
        self.stop.check()
    }
}
