//! `-cat`: files to standard output.

use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::{Command, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::failure::{IS_A_DIRECTORY, Result};
use crate::item::Item;
use crate::location::Kind;
use crate::shell::Shell;
use crate::stream::{Source, widen_pipe};

/// Hides the round trips of many small files. Each file that is opened early holds one piece in memory.
const FILES_AHEAD: usize = 16;

pub(super) const IGNORE_CRC: Flag = Flag::new("-ignoreCrc", "Do not verify checksums, so as to salvage a damaged file");

pub(super) const CAT: Command = Command {
    name: "cat",
    usage: "[-ignoreCrc] <src> ...",
    summary: "Print files",
    details: "",
    syntax: Syntax { flags: &[IGNORE_CRC], operands: 1..=MANY },
    uses_all_cores: true,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let items = shell.expand_all(&arguments.operands).await?;
    let verify_checksums = !arguments.has(IGNORE_CRC.name);
    widen_pipe(std::io::stdout());
    // Tasks open the files, since this thread may wait on a pager for longer than a DataNode would.
    let opening = items.into_iter().map(|item| tokio::spawn(open(item, verify_checksums)));
    let mut files = stream::iter(opening).buffered(FILES_AHEAD);
    while let Some(opened) = files.next().await {
        let print = async {
            let (item, mut source, mut next) = opened.expect("opening a file does not panic")?;
            while let Some(piece) = next {
                shell.console.write(&piece)?;
                drop(piece);
                next = source.next().await.map_err(item.blame())?;
            }
            Ok(())
        };
        shell.console.tolerate(print.await)?;
    }
    Ok(())
}

/// Opens a file and reads its first piece.
async fn open(item: Item, verify_checksums: bool) -> Result<(Item, Source, Option<Bytes>)> {
    if item.found()?.kind == Kind::Directory {
        return Err(item.failure(IS_A_DIRECTORY));
    }
    let mut source = Source::open(&item.location, verify_checksums).await.map_err(item.blame())?;
    let first = source.next().await.map_err(item.blame())?;
    Ok((item, source, first))
}
