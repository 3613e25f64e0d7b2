//! `dfs`: Hadoop's file system shell, with its flags, output and exit codes.
//!
//! A command line goes through three steps. `arguments` checks it against the command's row in `commands`;
//! `shell` turns operands into `item::Item`s; the command acts on their `location::Location`s, which hide whether
//! a path is in a cluster or on this machine. docs/shell.md lists the deliberate differences from Hadoop.

mod arguments;
mod commands;
mod console;
mod copy;
mod destination;
mod failure;
mod format;
mod item;
mod local;
mod location;
mod operand;
mod pieces;
mod shell;
mod stream;
mod walk;

use std::ffi::OsString;
use std::process::ExitCode;

use howdah_wire::settings::GenericOptions;
use tokio::runtime;

use crate::arguments::Arguments;
use crate::commands::{Command, help};
use crate::console::Console;
use crate::failure::{Failure, Result};
pub use crate::format::table;
use crate::shell::Shell;

/// Hadoop's exit code for a command line that it cannot understand.
const EXIT_USAGE: u8 = 255;

/// Runs one command line, given without the program's name.
pub fn main(mut arguments: Vec<OsString>) -> ExitCode {
    let options = match GenericOptions::take(&mut arguments) {
        Ok(options) => options,
        Err(error) => return refuse(&[&format!("dfs: {error}")]),
    };
    commands::put_command_first(&mut arguments);
    let Some((word, arguments)) = arguments.split_first() else {
        return refuse(&help::overview().lines().collect::<Vec<_>>());
    };
    let word = word.to_string_lossy();
    let command = match commands::find(&word) {
        Ok(command) => command,
        Err(reason) => return refuse(&[&format!("{}: {reason}", console::without_controls(&word))]),
    };
    let console = Console::new(command.name);
    match run(command, arguments, options, &console).and_then(|()| console.flush()) {
        Ok(()) | Err(Failure::OutputClosed) => {}
        Err(Failure::Usage(reason)) => {
            return refuse(&[
                &format!("-{}: {}", command.name, console::without_controls(&reason)),
                &help::usage(command),
            ]);
        }
        Err(failure) => console.complain(&failure),
    }
    console.exit_code().into()
}

fn run(command: &Command, arguments: &[OsString], options: GenericOptions, console: &Console) -> Result<()> {
    if arguments.first().is_some_and(|first| first == "--help") {
        return console.print_lines(&help::page(command));
    }
    let arguments = Arguments::parse(&command.syntax, arguments)?;
    // Most commands make a call or two, and starting threads would be a good part of their time.
    let mut builder = if command.uses_all_cores {
        runtime::Builder::new_multi_thread()
    } else {
        runtime::Builder::new_current_thread()
    };
    let runtime = builder.enable_all().build().map_err(|cause| Failure::Fatal(format!("cannot start: {cause}")))?;
    let outcome = runtime.block_on((command.run)(&Shell::new(options, console), &arguments));
    // A thread may still be waiting for standard input, which need never come.
    runtime.shutdown_background();
    outcome
}

fn refuse(lines: &[&str]) -> ExitCode {
    lines.iter().for_each(|line| console::write_error_line(line));
    EXIT_USAGE.into()
}
