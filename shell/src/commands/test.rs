//! `-test`: one question about a path, answered by the exit code.

use super::Command;
use crate::arguments::{Arguments, Flag, Syntax};
use crate::failure::{Failure, Result};
use crate::item::Item;
use crate::location::{Access, Kind};
use crate::shell::Shell;

const QUESTIONS: &[Flag] = &[
    Flag::new("-d", "It is a directory"),
    Flag::new("-e", "It exists"),
    Flag::new("-f", "It is a file"),
    Flag::new("-s", "Its length is more than zero"),
    Flag::new("-w", "You may write to it"),
    Flag::new("-r", "You may read it"),
    Flag::new("-z", "Its length is zero"),
];

pub(super) const TEST: Command = Command {
    name: "test",
    usage: "-[defswrz] <path>",
    summary: "Exit with 0 if something is true of a path, and with 1 if not",
    details: "For a glob, it must be true of every match.",
    syntax: Syntax::new(QUESTIONS, 1..=1),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let question = match arguments.among(QUESTIONS)[..] {
        [only] => only,
        [] => return Err(Failure::Usage("No test flag given".to_owned())),
        _ => return Err(Failure::Usage("Only one test flag is allowed".to_owned())),
    };
    for item in shell.expand_all(&arguments.operands).await? {
        if !answer(question, &item).await? {
            shell.console.fail_silently();
        }
    }
    Ok(())
}

async fn answer(question: &str, item: &Item) -> Result<bool> {
    let Some(status) = &item.status else { return Ok(false) };
    Ok(match question {
        "-d" => status.kind == Kind::Directory,
        "-e" => true,
        "-f" => status.kind != Kind::Directory,
        "-s" => status.length_bytes > 0,
        "-w" => item.location.allows(Access::Write).await.map_err(item.blame())?,
        "-r" => item.location.allows(Access::Read).await.map_err(item.blame())?,
        "-z" => status.length_bytes == 0,
        _ => unreachable!("{question} is not among the questions"),
    })
}
