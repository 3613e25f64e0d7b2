//! `-cat` and `-text`: whole files to standard output.

use std::io::{self, Read};
use std::pin::pin;

use bytes::{Buf, Bytes};
use futures_util::{StreamExt, TryStreamExt};
use tokio::runtime::Handle;

use super::{Command, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::item::Item;
use crate::pieces::{self, Pieces};
use crate::shell::Shell;
use crate::stream::{PIECE_BYTES, widen_pipe};

pub(super) const IGNORE_CRC: Flag = Flag::new("-ignoreCrc", "Do not verify checksums, so as to salvage a damaged file");

pub(super) const CAT: Command = Command {
    name: "cat",
    usage: "[-ignoreCrc] <src> ...",
    summary: "Print files",
    details: "",
    syntax: Syntax::new(&[IGNORE_CRC], 1..=MANY),
    uses_all_cores: true,
    run: |shell, arguments| Box::pin(run(shell, arguments, false)),
};

pub(super) const TEXT: Command = Command {
    name: "text",
    summary: "Print compressed files and SequenceFiles as text",
    details: "gzip and SequenceFiles are known by their content, and other compressions by their suffix.\n\
        Any other file is printed as it is.",
    run: |shell, arguments| Box::pin(run(shell, arguments, true)),
    ..CAT
};

async fn run(shell: &Shell<'_>, arguments: &Arguments, as_text: bool) -> Result<()> {
    let (console, items) = (shell.console, shell.expand_all(&arguments.operands).await?);
    widen_pipe(io::stdout());
    let mut files = pin!(pieces::of_each(items, !arguments.has(IGNORE_CRC.name)));
    let mut buffer = vec![0; if as_text { PIECE_BYTES } else { 0 }];
    while let Some((item, pieces)) = files.next().await {
        console.tolerate(match as_text {
            true => tokio::task::block_in_place(|| print_text(console, &item, pieces, &mut buffer)),
            false => print(console, pieces).await.map(drop),
        })?;
    }
    Ok(())
}

/// Returns how many bytes there were.
pub(super) async fn print(console: &Console, mut pieces: Pieces) -> Result<u64> {
    let mut length_bytes = 0;
    while let Some(piece) = pieces.try_next().await? {
        console.write(&piece)?;
        length_bytes += piece.len() as u64;
    }
    Ok(length_bytes)
}

fn print_text(console: &Console, item: &Item, pieces: Pieces, buffer: &mut [u8]) -> Result<()> {
    let blame = |error: io::Error| error.downcast::<Failure>().unwrap_or_else(item.blame());
    let source = BlockingPieces { pieces: pieces.fuse().boxed(), piece: Bytes::new() };
    let mut text = howdah_formats::as_text(&item.location.name().to_string_lossy(), source).map_err(blame)?;
    loop {
        match text.read(buffer).map_err(blame)? {
            0 => return Ok(()),
            length_bytes => console.write(&buffer[..length_bytes])?,
        }
    }
}

/// Feeds the decoders, which are not async.
struct BlockingPieces {
    pieces: Pieces,
    piece: Bytes,
}

impl Read for BlockingPieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.is_empty() {
            self.piece =
                Handle::current().block_on(self.pieces.try_next()).map_err(io::Error::other)?.unwrap_or_default();
        }
        (&mut self.piece).reader().read(buffer)
    }
}
