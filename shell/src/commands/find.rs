//! `-find`. Its only operator is "and", so an expression is a list of terms that ends at the first test that fails.

use std::ffi::OsString;

use howdah_client::NamePattern;

use super::{Command, JSON, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::failure::{Failure, Result};
use crate::format;
use crate::item::Item;
use crate::shell::Shell;

const FOLLOW: Flag =
    Flag::new("-L", "Accepted for Hadoop's sake; HDFS has no links, and local ones are always followed");
const FOLLOW_OPERANDS: Flag = Flag::new("-H", "The same as -L");

pub(super) const FIND: Command = Command {
    name: "find",
    usage: "<path> ... <expression> ...",
    summary: "Print the paths beneath directories whose names match",
    details: "An expression is made of -name GLOB, -iname GLOB (which ignores case), -print and -print0,\n\
        with or without -a between them. Without a path, the search starts in your home directory.",
    syntax: Syntax::new(&[FOLLOW, FOLLOW_OPERANDS, JSON], 1..=MANY).with_dashed_operands(),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

enum Term {
    Name { pattern: NamePattern, ignores_case: bool },
    Print { ends_with_zero: bool },
}

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let path_count = arguments.operands.iter().take_while(|word| !word.as_encoded_bytes().starts_with(b"-")).count();
    let (paths, expression) = arguments.operands.split_at(path_count);
    let terms = parse(expression)?;
    let evaluate = |item: &Item, ()| {
        let name = item.location.name().to_string_lossy();
        for term in &terms {
            match term {
                Term::Name { pattern, ignores_case: true } if pattern.matches(&name.to_lowercase()) => {}
                Term::Name { pattern, ignores_case: false } if pattern.matches(&name) => {}
                Term::Name { .. } => break,
                Term::Print { .. } if arguments.has(JSON.name) => {
                    shell.console.print(format::attributes(&item.shown, item.found()?))?
                }
                Term::Print { ends_with_zero: true } => shell.console.write(format!("{}\0", item.shown).as_bytes())?,
                Term::Print { ends_with_zero: false } => shell.console.print(&item.shown)?,
            }
        }
        Ok(())
    };
    let home = [".".into()];
    let items = shell.expand_all(if paths.is_empty() { &home } else { paths }).await?;
    shell.walk(items, true, async |_| Ok(()), evaluate).await
}

fn parse(words: &[OsString]) -> Result<Vec<Term>> {
    let mut words = words.iter().map(|word| word.to_string_lossy());
    let mut terms = Vec::new();
    while let Some(word) = words.next() {
        match &*word {
            "-a" | "-and" | "(" | ")" => {}
            "-print" | "-print0" => terms.push(Term::Print { ends_with_zero: word == "-print0" }),
            "-name" | "-iname" => {
                let ignores_case = word == "-iname";
                let glob = words.next().ok_or_else(|| Failure::Usage(format!("{word} must be followed by a glob")))?;
                let pattern = NamePattern::parse(&if ignores_case { glob.to_lowercase() } else { glob.into_owned() });
                terms.push(Term::Name {
                    pattern: pattern.map_err(|error| Failure::Usage(error.to_string()))?,
                    ignores_case,
                });
            }
            _ => return Err(Failure::Path(format!("Unexpected argument: {word}"))),
        }
    }
    if !terms.iter().any(|term| matches!(term, Term::Print { .. })) {
        terms.push(Term::Print { ends_with_zero: false });
    }
    Ok(terms)
}
