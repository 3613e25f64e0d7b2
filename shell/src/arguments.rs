//! A command's own arguments, by Hadoop's rules: flags come first, one to a word, and `--` ends them.

use std::ffi::OsString;
use std::ops::RangeInclusive;

use crate::failure::{Failure, Result};

/// What a command accepts.
pub(crate) struct Syntax {
    pub(crate) flags: &'static [Flag],
    pub(crate) operands: RangeInclusive<usize>,
}

pub(crate) struct Flag {
    /// With its dash.
    pub(crate) name: &'static str,
    /// What the help calls the word that follows the flag, if one must.
    pub(crate) value: Option<&'static str>,
    pub(crate) help: &'static str,
}

impl Flag {
    pub(crate) const fn new(name: &'static str, help: &'static str) -> Self {
        Self { name, value: None, help }
    }

    pub(crate) const fn with_value(name: &'static str, value: &'static str, help: &'static str) -> Self {
        Self { name, value: Some(value), help }
    }
}

#[derive(Debug)]
pub(crate) struct Arguments {
    flags: Vec<(&'static str, Option<OsString>)>,
    pub(crate) operands: Vec<OsString>,
}

impl Arguments {
    pub(crate) fn parse(syntax: &Syntax, words: &[OsString]) -> Result<Self> {
        let mut words = words.iter().peekable();
        let mut flags = Vec::new();
        while let Some(word) = words.next_if(|word| word.len() > 1 && word.as_encoded_bytes().starts_with(b"-")) {
            if word == "--" {
                break;
            }
            let flag = syntax.flags.iter().find(|flag| word == flag.name);
            let flag = flag.ok_or_else(|| Failure::Usage(format!("Illegal option {}", word.display())))?;
            flags.push((flag.name, flag.value.map(|_| words.next().cloned().unwrap_or_default())));
        }
        let operands: Vec<OsString> = words.cloned().collect();
        let (complaint, expected) = match operands.len() {
            count if count < *syntax.operands.start() => ("Not enough", syntax.operands.start()),
            count if count > *syntax.operands.end() => ("Too many", syntax.operands.end()),
            _ => return Ok(Self { flags, operands }),
        };
        Err(Failure::Usage(format!("{complaint} arguments: expected {expected} but got {}", operands.len())))
    }

    pub(crate) fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|(name, _)| *name == flag)
    }

    /// The number after `flag`, if the flag was given.
    pub(crate) fn count(&self, flag: &str) -> Result<Option<usize>> {
        let Some((_, Some(value))) = self.flags.iter().rfind(|(name, _)| *name == flag) else { return Ok(None) };
        let count = value.to_str().and_then(|value| value.parse().ok());
        count.map(Some).ok_or_else(|| Failure::Usage(format!("{flag} must be followed by a number, not {value:?}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SYNTAX: Syntax = Syntax { flags: &[Flag::new("-f", ""), Flag::with_value("-t", "N", "")], operands: 1..=2 };

    fn parse(line: &str) -> Result<Arguments> {
        Arguments::parse(&SYNTAX, &line.split_whitespace().map(Into::into).collect::<Vec<_>>())
    }

    #[test]
    fn flags_end_at_the_first_operand() {
        for (line, forced, operands) in
            [("-f - -t", true, ["-", "-t"]), ("a -f", false, ["a", "-f"]), ("-- -f --", false, ["-f", "--"])]
        {
            let arguments = parse(line).unwrap();
            assert_eq!(arguments.has("-f"), forced, "{line}");
            assert_eq!(arguments.operands, operands, "{line}");
        }
    }

    #[test]
    fn the_last_value_counts() {
        assert_eq!(parse("-t 1 -t 8 a").unwrap().count("-t"), Ok(Some(8)));
        assert_eq!(parse("a").unwrap().count("-t"), Ok(None));
        assert!(matches!(parse("-t a b").unwrap().count("-t"), Err(Failure::Usage(_))));
    }

    #[test]
    fn refusals_are_hadoops() {
        let refusal = |line| parse(line).unwrap_err().to_string();
        assert_eq!(refusal("-ft a"), "Illegal option -ft");
        assert_eq!(refusal("-f"), "Not enough arguments: expected 1 but got 0");
        assert_eq!(refusal("a b c"), "Too many arguments: expected 2 but got 3");
    }
}
