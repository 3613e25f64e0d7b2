//! The table of commands. To add one, write a [`Command`] in a file here, and give it a row in docs/shell.md.

mod absent;
mod acl;
mod cat;
mod chmod;
mod chown;
mod complete;
mod count;
mod cp;
mod du;
mod ends;
mod find;
mod get;
pub(crate) mod help;
mod info;
mod ls;
mod merge;
mod mkdir;
mod mv;
mod put;
mod rm;
mod rmdir;
mod setrep;
mod stat;
mod test;
mod touch;
mod trash;
mod tree;
mod truncate;
mod xattr;

use std::ffi::OsString;

use futures_util::future::LocalBoxFuture;

use crate::arguments::{Arguments, Flag, Syntax};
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

const RECURSIVE: Flag = Flag::new("-R", "Take in everything beneath directories");
const HUMAN: Flag = Flag::new("-h", "Print sizes such as 1.5 M");
const JSON: Flag = Flag::new("--json", "Print a line of JSON for each result");
const DRY_RUN: Flag = Flag::new("--dry-run", "Say what would happen, and change nothing");

static COMMANDS: &[Command] = &[
    merge::APPEND_TO_FILE,
    cat::CAT,
    stat::CHECKSUM,
    chown::CHGRP,
    chmod::CHMOD,
    chown::CHOWN,
    complete::COMPLETE,
    complete::COMPLETION,
    merge::CONCAT,
    put::COPY_FROM_LOCAL,
    get::COPY_TO_LOCAL,
    count::COUNT,
    cp::CP,
    absent::CREATE_SNAPSHOT,
    absent::DELETE_SNAPSHOT,
    du::DF,
    du::DU,
    du::DUS,
    trash::EXPUNGE,
    find::FIND,
    get::GET,
    acl::GETFACL,
    xattr::GETFATTR,
    merge::GETMERGE,
    ends::HEAD,
    help::HELP,
    info::INFO,
    ls::LS,
    ls::LSR,
    mkdir::MKDIR,
    put::MOVE_FROM_LOCAL,
    absent::MOVE_TO_LOCAL,
    mv::MV,
    put::PUT,
    absent::RENAME_SNAPSHOT,
    trash::RESTORE,
    rm::RM,
    rmdir::RMDIR,
    rm::RMR,
    acl::SETFACL,
    xattr::SETFATTR,
    setrep::SETREP,
    stat::STAT,
    ends::TAIL,
    test::TEST,
    cat::TEXT,
    touch::TOUCH,
    touch::TOUCHZ,
    tree::TREE,
    truncate::TRUNCATE,
    help::USAGE,
    help::VERSION,
];

/// Lets the flags that many commands share come before the command, as generic options do.
pub(crate) fn put_command_first(words: &mut [OsString]) {
    if let Some(index) = words.iter().position(|word| word != JSON.name && word != DRY_RUN.name) {
        words[..=index].rotate_right(1);
    }
}

/// The command that `word` names, with or without dashes, or else the reason why there is none.
pub(crate) fn find(word: &str) -> Result<&'static Command, &'static str> {
    let name = match word {
        "-h" => "help",
        "-V" => "version",
        _ => word.trim_start_matches('-'),
    };
    COMMANDS.iter().find(|command| command.name == name).ok_or("Unknown command; `dfs -help` lists the commands")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dash_is_optional() {
        assert_eq!(["-ls", "ls", "--help"].map(|word| find(word).ok().unwrap().name), ["ls", "ls", "help"]);
        assert!(find("-frobnicate").err().unwrap().starts_with("Unknown command"));
    }

    /// The comparison with Hadoop's shell checks the rest: that the table has all of Hadoop's commands, and which work.
    #[test]
    fn the_documented_table_is_this_one() {
        let row = |command: &Command| {
            let synopsis = format!("-{} {}", command.name, command.usage).replace('|', r"\|");
            let extras = command
                .syntax
                .flags
                .iter()
                .map(|flag| flag.name)
                .filter(|name| [JSON.name, DRY_RUN.name].contains(name));
            (format!("`{}`", synopsis.trim_end()), extras.map(|name| format!("`{name}`")).collect::<String>())
        };
        let rows =
            include_str!("../../../docs/shell.md").split("\n## ").find(|section| section.starts_with("Commands"));
        let cells =
            rows.unwrap().lines().filter_map(|line| line.strip_prefix("| ").filter(|row| row.starts_with("`-")));
        let mut documented: Vec<_> = cells
            .map(|row| row.split(" | ").map(|cell| cell.trim().to_owned()).collect::<Vec<_>>())
            .map(|cells| (cells[0].clone(), cells[2].clone()))
            .collect();
        documented.sort_by_key(|(synopsis, _)| synopsis.replace('`', " ").to_lowercase());
        assert_eq!(documented, COMMANDS.iter().map(row).collect::<Vec<_>>());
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
