//! Completion of commands, flags and remote paths in the user's own shell.
//!
//! `-completion` prints a script that hands the line so far to `-complete`, which prints one candidate on each line, or
//! exits with 1 to ask for local file names. Completion never complains, and never waits long.

use std::ffi::OsString;
use std::time::Duration;

use howdah_client::{Client, DfsPath, FileStatus};
use howdah_wire::settings::GenericOptions;

use super::{COMMANDS, Command};
use crate::arguments::{Arguments, Syntax};
use crate::failure::{Failure, Result};
use crate::item::Item;
use crate::location::{Kind, Location};
use crate::operand;
use crate::shell::Shell;

/// A cluster that does not answer must not freeze the prompt.
const TIME_LIMIT: Duration = Duration::from_secs(2);
/// Past this many there are none, since a part of them would be taken for all.
const CANDIDATES_MAX: usize = 10_000;

const SCRIPTS: [(&str, &str); 3] = [
    ("bash", include_str!("complete/dfs.bash")),
    ("fish", include_str!("complete/dfs.fish")),
    ("zsh", include_str!("complete/dfs.zsh")),
];

pub(super) const COMPLETION: Command = Command {
    name: "completion",
    usage: "bash|fish|zsh",
    summary: "Print a script that makes Tab complete commands, flags and remote paths",
    details: "For bash, put this in ~/.bashrc, and likewise for zsh: source <(dfs -completion bash)\n\
        For fish, put this in config.fish: dfs -completion fish | source",
    syntax: Syntax::new(&[], 1..=1),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(print_script(shell, arguments)),
};

pub(super) const COMPLETE: Command = Command {
    name: "complete",
    usage: "<line> [<end of its last word>]",
    summary: "Print the ways to finish a command line, for the scripts of -completion",
    details: "Exits with 1 if the last word is a local path. With a second operand, prints what replaces that.",
    syntax: Syntax::new(&[], 1..=2),
    run: |shell, arguments| Box::pin(print_candidates(shell, arguments)),
    ..COMPLETION
};

async fn print_script(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let script = SCRIPTS.iter().find(|(name, _)| arguments.operands[0] == *name);
    shell.console.write(script.ok_or_else(|| Failure::Usage("Name bash, fish or zsh".to_owned()))?.1.as_bytes())
}

async fn print_candidates(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let (line, tail) = arguments.split_first();
    let (before, word) = split_line(&line);
    // Bash replaces only what follows the last colon, equals sign or open quote. Outside quotes, that has escapes.
    let tail = tail.first().map(|tail| tail.to_string_lossy());
    let kept = tail.and_then(|tail| word.strip_suffix(&*tail).or_else(|| word.strip_suffix(&split_line(&tail).1)));
    match candidates(shell, before.iter().skip(1).map(Into::into).collect(), &word).await {
        None => shell.console.fail_silently(),
        Some(candidates) => {
            for candidate in candidates.iter().filter_map(|candidate| candidate.strip_prefix(kept.unwrap_or_default()))
            {
                shell.console.print(candidate)?;
            }
        }
    }
    Ok(())
}

/// The finished words of a line and its last one, which may be empty or inside quotes, all without their quoting.
fn split_line(line: &str) -> (Vec<String>, String) {
    let mut words =
        ["", "'", "\""].iter().find_map(|quote| shlex::split(&format!("{line}.{quote}"))).unwrap_or_default();
    let mut last = words.pop().unwrap_or_default();
    last.pop();
    (words, last)
}

/// Gives nothing where local names are wanted.
async fn candidates(shell: &Shell<'_>, mut before: Vec<OsString>, word: &str) -> Option<Vec<String>> {
    let options = GenericOptions::take(&mut before).ok()?;
    super::put_command_first(&mut before);
    let commands = || COMMANDS.iter().flat_map(|command| [format!("-{}", command.name), command.name.to_owned()]);
    let matching = |names: Vec<String>| {
        let fits = |name: &String| name.starts_with(word) && (!word.is_empty() || name.starts_with('-'));
        Some(names.into_iter().filter(fits).collect())
    };
    let Some((name, rest)) = before.split_first() else { return matching(commands().collect()) };
    let command = super::find(&name.to_string_lossy()).ok()?;
    match command.name {
        "help" | "usage" => return matching(commands().collect()),
        _ if word.starts_with('-') => {
            return matching(command.syntax.flags.iter().map(|flag| flag.name.to_owned()).collect());
        }
        _ => {}
    }
    let is_first = Arguments::parse(&Syntax::new(command.syntax.flags, 0..=0), rest).is_ok();
    let reads_local = command.usage.contains("<localsrc>");
    if reads_local && is_first || command.usage.contains("<localdst>") && !is_first {
        return None;
    }
    let found = tokio::time::timeout(TIME_LIMIT, paths(&Shell::new(options, shell.console), word)).await;
    Some(found.ok().and_then(Result::ok).unwrap_or_default()).filter(|paths| !(reads_local && paths.is_empty()))
}

/// The paths that start with `word`, with wildcards escaped, and a slash after each directory.
async fn paths(shell: &Shell<'_>, word: &str) -> Result<Vec<String>> {
    let (typed, start) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
    // A host that is only half typed is not the one that is meant.
    if typed.ends_with("://") {
        return Ok(Vec::new());
    }
    let directory = shell.literal(operand::unescape(if typed.is_empty() { "." } else { typed }).as_ref()).await?;
    let start = operand::unescape(start);
    let mut names = match &directory.location {
        Location::Cluster(client, path) if directory.is(Kind::Directory) => {
            names_in_cluster(client, path, &start).await?
        }
        _ => {
            let name = |entry: Item| (entry.location.name().display().to_string(), entry.is(Kind::Directory));
            directory.entries().await?.into_iter().map(name).collect()
        }
    };
    names.retain(|(name, _)| name.starts_with(&start) && !name.contains(char::is_control));
    if names.len() > CANDIDATES_MAX {
        return Ok(Vec::new());
    }
    let candidate = |(name, is_directory): (String, bool)| {
        format!("{typed}{}{}", operand::escape(&name), if is_directory { "/" } else { "" })
    };
    Ok(names.into_iter().map(candidate).collect())
}

/// Reads only the stretch of a directory where names begin with `start`, and tells which are directories.
async fn names_in_cluster(client: &Client, directory: &DfsPath, start: &str) -> Result<Vec<(String, bool)>> {
    let name = |entry: &FileStatus| (entry.name().to_owned(), entry.is_directory());
    let mut names = Vec::new();
    if let Ok(exact) = directory.child(start) {
        names.extend(client.try_stat(&exact).await?.as_ref().map(name));
    }
    loop {
        let page = client.list_page(directory, names.last().map_or(start, |(last, _)| last)).await?;
        names.extend(page.entries.iter().map(name));
        let is_past = page.entries.last().is_none_or(|last| !last.name().starts_with(start));
        if is_past || page.remaining == 0 || names.len() > CANDIDATES_MAX {
            return Ok(names);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_word_may_be_empty_or_inside_quotes() {
        for (line, last) in
            [("dfs -ls ", ""), (r"dfs -ls /a\ b", "/a b"), ("dfs -ls '/a b", "/a b"), ("dfs -ls \"/it's", "/it's")]
        {
            assert_eq!(split_line(line), (vec!["dfs".to_owned(), "-ls".to_owned()], last.to_owned()));
        }
    }
}
