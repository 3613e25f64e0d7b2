//! `-head` and `-tail`: the two ends of a file. Their operand is no glob.

use std::io::SeekFrom;
use std::time::Duration;

use super::{Command, cat};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::failure::{IS_A_DIRECTORY, Result};
use crate::item::Item;
use crate::location::Kind;
use crate::pieces;
use crate::shell::Shell;
use crate::stream::Source;

const END_BYTES: u16 = 1_024;
/// Hadoop's default.
const FOLLOW_PAUSE_MS: usize = 5_000;

const FOLLOW: Flag = Flag::new("-f", "Go on printing what is appended or flushed to the file");
const PAUSE: Flag = Flag::with_value("-s", "MS", "With -f, look every MS milliseconds, instead of 5000");

pub(super) const HEAD: Command = Command {
    name: "head",
    usage: "<file>",
    summary: "Print the first kilobyte of a file",
    details: "",
    syntax: Syntax::new(&[], 1..=1),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(head(shell, arguments)),
};

pub(super) const TAIL: Command = Command {
    name: "tail",
    usage: "[-f] [-s <sleep interval>] <file>",
    summary: "Print the last kilobyte of a file",
    syntax: Syntax::new(&[FOLLOW, PAUSE], 1..=1),
    run: |shell, arguments| Box::pin(tail(shell, arguments)),
    ..HEAD
};

async fn file(shell: &Shell<'_>, arguments: &Arguments) -> Result<Item> {
    let item = shell.literal(&arguments.operands[0]).await?;
    if item.found()?.kind == Kind::Directory { Err(item.failure(IS_A_DIRECTORY)) } else { Ok(item) }
}

async fn head(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let item = file(shell, arguments).await?;
    let mut source = Source::open(&item.location, true).await.map_err(item.blame())?;
    let mut wanted_bytes = usize::from(END_BYTES);
    while wanted_bytes > 0
        && let Some(mut piece) = source.next().await.map_err(item.blame())?
    {
        piece.truncate(wanted_bytes);
        wanted_bytes -= piece.len();
        shell.console.write(&piece)?;
    }
    Ok(())
}

async fn tail(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let follows = arguments.has(FOLLOW.name);
    let pause_ms = if follows { arguments.count(PAUSE.name)?.filter(|&pause_ms| pause_ms > 0) } else { None };
    let item = file(shell, arguments).await?;
    let mut start = SeekFrom::End(-i64::from(END_BYTES));
    loop {
        let (source, offset_bytes) = Source::open_at(&item.location, start).await.map_err(item.blame())?;
        let printed_bytes = cat::print(shell.console, pieces::of_source(source, &item.shown)).await?;
        if !follows {
            return Ok(());
        }
        shell.console.flush()?;
        start = SeekFrom::Start(offset_bytes + printed_bytes);
        tokio::time::sleep(Duration::from_millis(pause_ms.unwrap_or(FOLLOW_PAUSE_MS) as u64)).await;
    }
}
