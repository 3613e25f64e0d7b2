//! The table of commands. To add one, write a [`Command`] in a file here and move its name out of [`NOT_BUILT`].

mod cat;
mod get;
pub(crate) mod help;
mod ls;
mod mkdir;
mod mv;
mod put;
mod rm;
mod test;

use futures_util::future::LocalBoxFuture;

use crate::arguments::{Arguments, Syntax};
use crate::failure::Result;
use crate::shell::Shell;

pub(crate) struct Command {
    pub(crate) name: &'static str,
    /// The flags and operands, as Hadoop's usage line gives them.
    usage: &'static str,
    /// One line, for the list of commands.
    summary: &'static str,
    /// The rest of the command's help.
    details: &'static str,
    pub(crate) syntax: Syntax,
    pub(crate) uses_all_cores: bool,
    pub(crate) run: for<'a> fn(&'a Shell<'a>, &'a Arguments) -> LocalBoxFuture<'a, Result<()>>,
}

/// For a command that takes any number of operands.
const MANY: usize = usize::MAX;

static COMMANDS: [Command; 13] = [
    cat::CAT,
    put::COPY_FROM_LOCAL,
    get::COPY_TO_LOCAL,
    get::GET,
    help::HELP,
    ls::LS,
    mkdir::MKDIR,
    mv::MV,
    put::PUT,
    rm::RM,
    test::TEST,
    help::USAGE,
    help::VERSION,
];

/// Hadoop's other commands.
const NOT_BUILT: &str = "appendToFile checksum chgrp chmod chown concat count cp createSnapshot deleteSnapshot df du dus \
    expunge find getfacl getfattr getmerge head lsr moveFromLocal moveToLocal renameSnapshot rmdir rmr setfacl setfattr \
    setrep stat tail text touch touchz truncate";

/// The command that `word` names, with or without dashes, or else the reason why there is none.
pub(crate) fn find(word: &str) -> Result<&'static Command, &'static str> {
    let name = match word {
        "-h" => "help",
        "-V" => "version",
        _ => word.trim_start_matches('-'),
    };
    COMMANDS.iter().find(|command| command.name == name).ok_or_else(|| {
        if NOT_BUILT.split(' ').any(|other| other == name) {
            "This command of Hadoop's is not built yet; `dfs -help` lists those that are"
        } else {
            "Unknown command; `dfs -help` lists the commands"
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dash_is_optional_and_missing_commands_are_told_apart() {
        assert_eq!(["-ls", "ls", "--help"].map(|word| find(word).ok().unwrap().name), ["ls", "ls", "help"]);
        assert!(find("-du").err().unwrap().contains("not built"));
        assert!(find("-frobnicate").err().unwrap().starts_with("Unknown command"));
        assert!(NOT_BUILT.split(' ').all(|name| find(name).is_err()));
    }

    #[test]
    fn help_pages_fit_a_terminal() {
        for page in COMMANDS.iter().map(help::page).chain([help::overview()]) {
            for line in page.lines().filter(|line| !line.starts_with("Usage")) {
                assert!(line.len() <= 100, "{line}");
            }
        }
    }
}
