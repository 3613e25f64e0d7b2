//! The steps that a client takes, and the two clients that take them: Hadoop's and Howdah's.

use std::fmt;

use howdah_client::{Client, CreateOptions, FileWriter};
use howdah_integration::Process;
use tokio::runtime::Runtime;

/// A client has at most one file open, which `Write`, `Hsync`, `Close` and `Abandon` are about.
#[derive(Debug, Clone, Copy)]
pub(super) enum Step<'a> {
    Create(&'a str),
    Append(&'a str),
    /// Of [`content`].
    Write {
        position: u64,
        length_bytes: usize,
    },
    Hsync,
    Close,
    /// After a failure.
    Abandon,
    Rename(&'a str, &'a str),
    Delete(&'a str),
    Read(&'a str),
}

/// What a read gave.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Digest {
    pub(super) length_bytes: usize,
    crc32c: u32,
}

impl Digest {
    pub(super) fn of(bytes: &[u8]) -> Self {
        Self { length_bytes: bytes.len(), crc32c: crc_fast::crc32_iscsi(bytes) }
    }
}

/// A stretch of one endless sequence, of which each file holds another part. `Steps.java` has the same.
pub(super) fn content(position: u64, length_bytes: usize) -> Vec<u8> {
    let mut bytes = vec![0; length_bytes];
    for (position, byte) in (position..).zip(&mut bytes) {
        let mixed = position.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        *byte = ((mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 56) as u8;
    }
    bytes
}

pub(super) trait Worker {
    /// After an error, the step may or may not have happened.
    fn take(&mut self, step: Step<'_>) -> Result<Option<Digest>, String>;
}

/// As `Steps.java` reads it.
impl fmt::Display for Step<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create(path) => write!(formatter, "create {path}"),
            Self::Append(path) => write!(formatter, "append {path}"),
            Self::Write { position, length_bytes } => write!(formatter, "write {position} {length_bytes}"),
            Self::Hsync => write!(formatter, "hsync"),
            Self::Close => write!(formatter, "close"),
            Self::Abandon => write!(formatter, "abandon"),
            Self::Rename(from, to) => write!(formatter, "rename {from} {to}"),
            Self::Delete(path) => write!(formatter, "delete {path}"),
            Self::Read(path) => write!(formatter, "read {path}"),
        }
    }
}

pub(super) struct Java(pub(super) Process);

impl Worker for Java {
    fn take(&mut self, step: Step<'_>) -> Result<Option<Digest>, String> {
        let answer = self.0.ask(&step.to_string());
        match answer.split(' ').collect::<Vec<_>>()[..] {
            ["done"] => Ok(None),
            ["read", length, sum] => {
                Ok(Some(Digest { length_bytes: length.parse().unwrap(), crc32c: sum.parse().unwrap() }))
            }
            _ => Err(answer),
        }
    }
}

/// It must be made on the host that it is to run on.
pub(super) struct Own {
    open: Option<FileWriter>,
    client: Client,
    runtime: Runtime,
}

impl Own {
    pub(super) fn new(client: Client) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        Self { open: None, client, runtime }
    }
}

impl Worker for Own {
    fn take(&mut self, step: Step<'_>) -> Result<Option<Digest>, String> {
        let Self { open, client, runtime } = self;
        let path = |text| client.resolve(text);
        let taken = runtime.block_on(async {
            match step {
                Step::Create(name) => *open = Some(client.create(&path(name)?, CreateOptions::default()).await?),
                Step::Append(name) => *open = Some(client.append(&path(name)?).await?),
                Step::Write { position, length_bytes } => {
                    open.as_mut().unwrap().write_all(&content(position, length_bytes)).await?;
                }
                Step::Hsync => open.as_mut().unwrap().hsync().await?,
                Step::Close => open.take().unwrap().close().await?,
                Step::Abandon => *open = None,
                Step::Rename(from, to) => client.rename(&path(from)?, &path(to)?).await?,
                Step::Delete(name) => assert!(client.delete(&path(name)?, false).await?, "{name} was gone"),
                Step::Read(name) => return Ok(Some(Digest::of(&client.read(&path(name)?).await?))),
            }
            Ok(None)
        });
        taken.map_err(|error: howdah_client::Error| error.to_string())
    }
}
