//! `-setrep`: how many replicas files have.

use std::time::{Duration, Instant};

use super::{Command, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::item::Item;
use crate::location::Kind;
use crate::shell::Shell;

/// Copying a small block takes milliseconds, and a large one seconds, so the pause doubles between these.
const PAUSE_MIN: Duration = Duration::from_millis(10);
const PAUSE_MAX: Duration = Duration::from_secs(1);
/// How often Hadoop prints a dot.
const DOT_INTERVAL: Duration = Duration::from_secs(10);

const RECURSIVE: Flag = Flag::new("-R", "Accepted for Hadoop's sake; directories are always entered");
const WAIT: Flag = Flag::new("-w", "Wait until every block has that many, which needs as many DataNodes");

pub(super) const SETREP: Command = Command {
    name: "setrep",
    usage: "[-R] [-w] <rep> <path> ...",
    summary: "Set the number of replicas of files, and of the files beneath directories",
    details: "",
    syntax: Syntax::new(&[RECURSIVE, WAIT], 2..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let (count, operands) = arguments.split_first();
    let replication = match count.parse::<i16>() {
        Ok(count @ 1..) => count.cast_unsigned(),
        Ok(_) => return Err(Failure::Usage("replication must be >= 1".to_owned())),
        Err(_) => return Err(Failure::Usage("Illegal replication, a positive integer expected".to_owned())),
    };
    let set = async |item: &Item| {
        if item.is(Kind::Directory) {
            return Ok(false);
        }
        let (client, path) = item.in_cluster("Replicas")?;
        match client.set_replication(path, replication).await.map_err(item.blame())? {
            true => Ok(true),
            false => Err(Failure::Path(format!("Could not set replication for: {}", item.shown))),
        }
    };
    let mut awaited = Vec::new();
    let report = |item: &Item, is_set| {
        if is_set {
            shell.console.announce(format_args!("Replication {replication} set: {}", item.shown));
            awaited.extend(arguments.has(WAIT.name).then(|| item.clone()));
        }
        Ok(())
    };
    shell.walk(shell.expand_all(operands).await?, true, set, report).await?;
    for item in awaited {
        wait(shell.console, &item, replication.into()).await?;
    }
    Ok(())
}

async fn wait(console: &Console, item: &Item, replication: usize) -> Result<()> {
    let (client, path) = item.in_cluster("Replicas")?;
    console.print_part(format_args!("Waiting for {} ...", item.shown))?;
    let (mut pause, mut next_dot) = (PAUSE_MIN, Instant::now() + DOT_INTERVAL);
    while client
        .block_locations(path)
        .await
        .map_err(item.blame())?
        .iter()
        .any(|block| block.replicas.len() != replication)
    {
        if Instant::now() >= next_dot {
            console.print_part(".")?;
            next_dot += DOT_INTERVAL;
        }
        tokio::time::sleep(pause).await;
        pause = PAUSE_MAX.min(pause * 2);
    }
    console.print(" done")
}
