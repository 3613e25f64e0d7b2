//! `-truncate`.

use std::time::Duration;

use super::{Command, DRY_RUN, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::failure::{Failure, IS_A_DIRECTORY, Result};
use crate::item::Item;
use crate::location::Kind;
use crate::shell::Shell;

/// Apache's DataNodes hear of a recovery at their next heartbeat, which is seconds away.
const RECOVERY_PAUSE: Duration = Duration::from_millis(200);

const WAIT: Flag = Flag::new("-w", "Wait until the last block has been cut, which on Howdah it always has");

pub(super) const TRUNCATE: Command = Command {
    name: "truncate",
    usage: "[-w] <length> <path> ...",
    summary: "Cut files to a length in bytes",
    details: "What is cut off is gone for good.",
    syntax: Syntax::new(&[WAIT, DRY_RUN], 2..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let (length, operands) = arguments.split_first();
    let illegal = |_| Failure::Usage("Illegal length, a non-negative integer expected".to_owned());
    let length_bytes: u64 = length.parse().map_err(illegal)?;
    let truncated =
        |item: &Item| shell.console.announce(format_args!("Truncated {} to length: {length_bytes}", item.shown));
    let mut recovering = Vec::new();
    // One at a time, since a file that is too short ends the command.
    for item in shell.expand_all(operands).await? {
        let Some(old_bytes) = shell.console.tolerate(length_before(&item, length_bytes))? else { continue };
        let shown = &item.shown;
        if arguments.has(DRY_RUN.name) {
            shell.console.print(format_args!("Would truncate {shown} from {old_bytes} to {length_bytes} bytes"))?;
            continue;
        }
        match shell.console.tolerate(truncate(&item, length_bytes).await)? {
            None => {}
            Some(true) => truncated(&item),
            Some(false) if arguments.has(WAIT.name) => recovering.push(item),
            Some(false) => shell.console.announce(format_args!(
                "Truncating {shown} to length: {length_bytes}. \
                 Wait for block recovery to complete before further updating this file."
            )),
        }
    }
    for item in recovering {
        shell.console.announce(format_args!("Waiting for {} ...", item.shown));
        let (client, path) = item.in_cluster("Truncations")?;
        while !client.is_file_closed(path).await.map_err(item.blame())? {
            tokio::time::sleep(RECOVERY_PAUSE).await;
        }
        truncated(&item);
    }
    Ok(())
}

fn length_before(item: &Item, length_bytes: u64) -> Result<u64> {
    match item.found()?.length_bytes {
        _ if item.is(Kind::Directory) => Err(item.failure(IS_A_DIRECTORY)),
        old_bytes if old_bytes < length_bytes => Err(Failure::Usage(format!(
            "Cannot truncate to a larger file size. Current size: {old_bytes}, truncate size: {length_bytes}."
        ))),
        old_bytes => Ok(old_bytes),
    }
}

/// Returns whether the file is ready for use.
async fn truncate(item: &Item, length_bytes: u64) -> Result<bool> {
    let (client, path) = item.in_cluster("Truncations")?;
    client.truncate(path, length_bytes).await.map_err(item.blame())
}
