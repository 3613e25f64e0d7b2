//! Copies one file, so that its target is either as it was or complete.
//!
//! The bytes go to a temporary file, which takes the target's name in one step once it is closed. A temporary file is
//! created only where nothing is, so two copies to one target cannot mix their bytes. A stop cuts
//! short only the flow of bytes, never a call that creates or renames, so the outcome of those is always known.

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, RandomState};

use howdah_wire::path::NAME_BYTES_MAX;

use super::Options;
use super::progress::Progress;
use super::stop::Stop;
use crate::failure::{EXISTS, Fault, Result};
use crate::item::Item;
use crate::location::{Kind, Location};
use crate::stream::{Sink, SinkOptions, Source};

/// Hadoop's mark on a file that is being copied.
const TEMPORARY_SUFFIX: &str = "._COPYING_";
/// Leaves room in a temporary name for a random part, the suffix, and the affixes of its `.crc` file.
const STEM_BYTES_MAX: usize = NAME_BYTES_MAX - 32;
/// The writer of a file needs this much, whatever mode the file ends up with.
const OWNER_READ_WRITE: u16 = 0o600;

pub(super) struct Copier {
    pub(super) options: Options,
    pub(super) progress: Progress,
    pub(super) stop: Stop,
}

/// A file that is being written.
struct Draft {
    sink: Sink,
    location: Location,
    /// What was in the way of the usual temporary name: most likely the remains of a copy that was killed.
    leftover: Option<Location>,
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
        let Draft { sink, location, leftover } = if direct {
            let sink = Sink::create(&destination, options).await.map_err(target.blame())?;
            Draft { sink, location: destination.clone(), leftover: None }
        } else {
            create_temporary(&destination, target, options).await?
        };

        let mut outcome = self.pour(source, source_shown, sink, target).await;
        if outcome.is_ok() && !direct {
            outcome = location.rename(&destination, self.options.overwrite).await.map_err(target.blame());
        }
        if let Some(unwanted) = if outcome.is_ok() { leftover } else { Some(location) } {
            // The copy's own outcome is the one to report.
            let _ = unwanted.delete(false).await;
        }
        outcome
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

async fn create_temporary(destination: &Location, target: &Item, options: SinkOptions) -> Result<Draft> {
    let directory = destination.parent().ok_or_else(|| target.failure(EXISTS))?;
    let mut leftover = None;
    let name = destination.name();
    if name.len() <= STEM_BYTES_MAX {
        let location = directory.child(&OsString::from_iter([name, TEMPORARY_SUFFIX.as_ref()]))?;
        match Sink::create(&location, options).await {
            Ok(sink) => return Ok(Draft { sink, location, leftover }),
            Err(fault) if fault.is_already_exists() => leftover = Some(location),
            Err(fault) => return Err(target.blame()(fault)),
        }
    }
    let stem = name.to_string_lossy();
    let stem = &stem[..stem.floor_char_boundary(STEM_BYTES_MAX)];
    let location =
        directory.child(format!("{stem}.{:016x}{TEMPORARY_SUFFIX}", RandomState::new().hash_one(())).as_ref())?;
    let sink = Sink::create(&location, options).await.map_err(target.blame())?;
    Ok(Draft { sink, location, leftover })
}

/// Whether a file of this name could collide with another file's temporary one.
pub(super) fn looks_temporary(name: &OsStr) -> bool {
    name.as_encoded_bytes().ends_with(TEMPORARY_SUFFIX.as_bytes())
}
