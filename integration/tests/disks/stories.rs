//! The lives of single files, which between them take every way by which bytes reach a disk.

use std::time::Duration;

use Step::*;
use howdah_client::{Client, CreateOptions, Error, FileWriter};
use howdah_integration::seeded_bytes;

use crate::ledger::{Ledger, Shape, paths};

const BLOCK_BYTES: u64 = 1 << 20;
/// Too much for a packed replica, and for one record of the log.
const PLAIN_BYTES: usize = 270_000;
/// Ends in the chunk whose sum lies across the first two sectors of its file.
const STRADDLING_BYTES: usize = 126 * 512 + 100;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Step {
    /// With so many replicas, in place of what was there.
    Create(u16),
    Write(usize),
    Hflush,
    Hsync,
    Close,
    Append,
    /// Drops the writer, and has the NameNode close the file.
    Recover,
    /// Cuts so many bytes off.
    Shorten(usize),
    /// Waits until the file has so many replicas.
    Replicate(u16),
    Rename,
    Chmod,
    Delete,
}

pub(crate) type Story = &'static [Step];

/// Most have one replica, so that no other can hide its loss. One that ends with its file open abandons it.
pub(crate) const STORIES: [Story; 12] = [
    // Packed, and left alone so that compaction has to move it.
    &[Create(2), Write(700), Close, Rename, Chmod],
    &[Create(1), Write(PLAIN_BYTES), Close, Append, Write(900), Close, Shorten(1_500)],
    // Synced by its files, and then by the log.
    &[Create(1), Write(300), Hsync, Write(100), Hsync, Write(1_500), Hsync, Write(40), Close],
    &[Create(1), Write(600), Hsync, Write(700), Hsync, Write(30), Hsync, Write(800), Hflush],
    // Unpacked by an append, and by a cut.
    &[Create(1), Write(STRADDLING_BYTES), Close, Append, Write(50), Hflush, Write(50), Hflush],
    &[Create(1), Write(2_000), Close, Shorten(900)],
    // If one node fails, the other goes on under a new stamp.
    &[Create(2), Write(500), Hsync, Write(900), Hsync, Write(10), Close, Append, Write(10), Close],
    &[Create(1), Write(900), Hsync, Write(200), Hsync, Recover],
    // Copied, and then dropped from one node or the other.
    &[Create(1), Write(800), Close, Replicate(2), Replicate(1)],
    &[Create(1), Write(PLAIN_BYTES), Close, Replicate(2), Replicate(1)],
    &[Create(1), Write(10), Hsync, Close, Create(1), Write(20), Close],
    // Leaves a segment mostly dead.
    &[Create(2), Write(30_000), Close, Delete],
];

/// Shows that a cluster still takes writes of every kind.
pub(crate) const SHORT_STORIES: [Story; 2] =
    [&[Create(2), Write(600), Close], &[Create(2), Write(100), Hsync, Write(600), Hsync]];

/// Files of several blocks, for a disk that is not held in memory.
pub(crate) const LONG_STORIES: [Story; 2] = [
    &[Create(1), Write(2_500_000), Close, Rename],
    &[Create(3), Write(1_000_000), Hsync, Write(100_000), Hsync, Write(400_000), Close, Shorten(600_000)],
];

/// Has a new file live through `story`, until a step fails.
pub(crate) async fn tell(story: Story, client: &Client, ledger: &Ledger) -> Result<(), String> {
    let file = ledger.new_file();
    let mut telling = Telling { client: client.with_own_lease(), shape: Shape::default(), writer: None };
    for (number, &step) in (0..).zip(story) {
        let next = step.outcome(&telling.shape, file, file << 8 | number);
        // A file is open while its last block is being cut.
        ledger.attempt(file, &Shape { is_open: next.is_open || matches!(step, Shorten(_)), ..next.clone() });
        telling.take(step, &next).await.map_err(|error| format!("{step:?} of file {file}: {error}"))?;
        ledger.acknowledge(file, &next);
        telling.shape = next;
    }
    Ok(())
}

impl Step {
    fn outcome(self, before: &Shape, file: u64, seed: u64) -> Shape {
        let (before, [created, renamed]) = (before.clone(), paths(file));
        let length_bytes = before.written.len();
        match self {
            Create(_) => Shape { path: Some(created), mode: 0o644, is_open: true, ..Shape::default() },
            Write(bytes) => {
                Shape { written: [&before.written[..], &seeded_bytes(seed, bytes)].concat().into(), ..before }
            }
            Hflush | Replicate(_) => before,
            Hsync => Shape { promised_bytes: length_bytes, ..before },
            Close => Shape { promised_bytes: length_bytes, is_open: false, ..before },
            Append => Shape { is_open: true, ..before },
            Recover => Shape { is_open: false, ..before },
            Shorten(bytes) => {
                let promised_bytes = length_bytes - bytes;
                Shape { written: before.written.slice(..promised_bytes), promised_bytes, ..before }
            }
            Rename => Shape { path: Some(renamed), ..before },
            Chmod => Shape { mode: 0o600, ..before },
            Delete => Shape::default(),
        }
    }
}

struct Telling {
    client: Client,
    shape: Shape,
    writer: Option<FileWriter>,
}

impl Telling {
    async fn take(&mut self, step: Step, next: &Shape) -> Result<(), Error> {
        let Self { client, shape, writer } = self;
        let path = shape.path.as_ref().or(next.path.as_ref()).expect("a story starts with a create");
        let done = |is_done: bool| if is_done { Ok(()) } else { Err(Error::Invalid("the answer was no".to_owned())) };
        match step {
            Create(replicas) => {
                let (replication, block_size_bytes) = (Some(replicas), Some(BLOCK_BYTES));
                let options = CreateOptions { overwrite: true, replication, block_size_bytes, ..Default::default() };
                client.create(path, options).await.map(|created| *writer = Some(created))
            }
            Write(_) => writer.as_mut().unwrap().write_all(&next.written[shape.written.len()..]).await,
            Hflush => writer.as_mut().unwrap().hflush().await,
            Hsync => writer.as_mut().unwrap().hsync().await,
            Close => writer.take().unwrap().close().await,
            Append => client.append(path).await.map(|opened| *writer = Some(opened)),
            Recover => {
                *writer = None;
                done(client.with_own_lease().recover_lease(path).await?)
            }
            Shorten(_) => done(client.truncate(path, next.written.len() as u64).await?),
            Replicate(replicas) => {
                client.set_replication(path, replicas).await?;
                while client.block_locations(path).await?.iter().any(|it| it.replicas.len() != usize::from(replicas)) {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
                Ok(())
            }
            Rename => client.rename(path, next.path.as_ref().unwrap()).await,
            Chmod => client.set_permission(path, next.mode).await,
            Delete => done(client.delete(path, false).await?),
        }
    }
}
