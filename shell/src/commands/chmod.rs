//! `-chmod`, and the language of its modes.

use howdah_wire::mode::{MASK, STICKY};

use super::{Command, MANY, RECURSIVE};
use crate::arguments::{Arguments, Syntax};
use crate::failure::{Failure, Result};
use crate::item::Item;
use crate::location::Kind;
use crate::shell::Shell;
use crate::walk::silently;

const EXECUTE: u16 = 0o111;

pub(super) const CHMOD: Command = Command {
    name: "chmod",
    usage: "[-R] <MODE[,MODE]... | OCTALMODE> PATH...",
    summary: "Change permissions",
    details: "A mode is three octal digits, with a 1 before them for the sticky bit, or clauses such as\n\
        u+w,go=rX. X is x for directories, and for files that somebody may execute. t is the sticky bit.",
    syntax: Syntax::new(&[RECURSIVE], 2..=MANY).with_dashed_operands(),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(run(shell, arguments)),
};

async fn run(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let (text, operands) = arguments.split_first();
    let clauses = parse(&text)
        .ok_or_else(|| Failure::Usage(format!("chmod : mode '{text}' does not match the expected pattern.")))?;
    let change = async |item: &Item| {
        let old = item.found()?.mode;
        match apply(&clauses, old, item.is(Kind::Directory)) {
            new if new == old => Ok(()),
            new => item.location.set_mode(new).await.map_err(item.blame_while("changing permissions of")),
        }
    };
    shell.walk(shell.expand_all(operands).await?, arguments.has(RECURSIVE.name), change, silently).await
}

/// Such as `go-wX`.
struct Clause {
    /// The bits of the classes that it is about. The sticky bit goes with the others'.
    classes: u16,
    operator: char,
    bits: u16,
    has_capital_x: bool,
}

fn parse(text: &str) -> Option<Vec<Clause>> {
    let text = text.trim();
    let digits = text.strip_prefix('+').unwrap_or(text);
    if matches!(digits.len(), 3 | 4) && digits.bytes().all(|digit| digit.is_ascii_digit()) {
        let bits = u16::from_str_radix(digits, 8).ok().filter(|&bits| bits <= MASK)?;
        return Some(vec![Clause { classes: MASK, operator: '=', bits, has_capital_x: false }]);
    }
    let clauses = text.split(',').map(str::trim).filter(|clause| !clause.is_empty());
    clauses.map(parse_clause).collect::<Option<Vec<_>>>().filter(|clauses| !clauses.is_empty())
}

fn parse_clause(text: &str) -> Option<Clause> {
    const OPERATORS: [char; 3] = ['+', '-', '='];
    let (before, letters) = text.split_at(text.rfind(OPERATORS)? + 1);
    let union = |text: &str, meanings: &[(char, u16)]| {
        text.chars().try_fold(0, |bits, letter| Some(bits | meanings.iter().find(|(known, _)| *known == letter)?.1))
    };
    let who = before.trim_end_matches(OPERATORS);
    let classes = union(who, &[('u', 0o700), ('g', 0o070), ('o', STICKY | 0o007), ('a', 0)])?;
    let bits = union(letters, &[('r', 0o444), ('w', 0o222), ('x', EXECUTE), ('t', STICKY), ('X', 0)])?;
    (!letters.is_empty()).then_some(Clause {
        classes: if classes == 0 { MASK } else { classes },
        operator: before.chars().next_back()?,
        bits,
        has_capital_x: letters.contains('X'),
    })
}

/// As in Hadoop, clauses do not add up: of those about one class, only the last counts.
fn apply(clauses: &[Clause], old: u16, is_directory: bool) -> u16 {
    let is_executable = is_directory || old & EXECUTE != 0;
    clauses.iter().fold(old, |mode, clause| {
        let bits = clause.bits | if clause.has_capital_x && is_executable { EXECUTE } else { 0 };
        let changed = match clause.operator {
            '+' => old | bits,
            '-' => old & !bits,
            _ => bits,
        };
        mode & !clause.classes | changed & clause.classes
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_change_as_in_hadoop() {
        for (text, old, is_directory, new) in [
            ("640", 0o1777, true, 0o640),
            ("+1755", 0, true, 0o1755),
            ("go-w, u=rx", 0o666, false, 0o544),
            ("u+r,u+w", 0, false, 0o200),
            ("a+rX", 0o600, false, 0o644),
            ("+rX", 0o700, false, 0o755),
            ("=X", 0o600, true, 0o111),
            ("+t", 0o777, true, 0o1777),
            ("u+t", 0o777, true, 0o777),
            ("o=r", 0o1777, true, 0o774),
        ] {
            assert_eq!(apply(&parse(text).unwrap(), old, is_directory), new, "{text}");
        }
        for text in ["", ",", "77", "888", "2755", "01777", "u", "u=", "u+r g+r", "u+r-w", "z+r", "u+é"] {
            assert!(parse(text).is_none(), "{text}");
        }
    }
}
