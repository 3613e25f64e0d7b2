//! A command's own arguments, by Hadoop's rules: flags come first, one to a word, and `--` ends them.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::ops::RangeInclusive;

use crate::failure::{Failure, Result};

/// What a command accepts.
pub(crate) struct Syntax {
    pub(crate) flags: &'static [Flag],
    operands: RangeInclusive<usize>,
    has_dashed_operands: bool,
}

impl Syntax {
    pub(crate) const fn new(flags: &'static [Flag], operands: RangeInclusive<usize>) -> Self {
        Self { flags, operands, has_dashed_operands: false }
    }

    /// A word that starts with a dash but is no flag is an operand, as in `-chmod -w`.
    pub(crate) const fn with_dashed_operands(self) -> Self {
        Self { has_dashed_operands: true, ..self }
    }
}

pub(crate) struct Flag {
    /// With its dash.
    pub(crate) name: &'static str,
    value: Value,
    is_anywhere: bool,
    pub(crate) help: &'static str,
}

/// Where a flag's value is, and what the help calls it.
#[derive(Clone, Copy)]
enum Value {
    None,
    NextWord(&'static str),
    Suffix(&'static str),
}

impl Flag {
    pub(crate) const fn new(name: &'static str, help: &'static str) -> Self {
        Self { name, value: Value::None, is_anywhere: false, help }
    }

    pub(crate) const fn with_value(name: &'static str, value: &'static str, help: &'static str) -> Self {
        Self { value: Value::NextWord(value), ..Self::new(name, help) }
    }

    /// The value is the rest of the flag's own word.
    pub(crate) const fn with_suffix(name: &'static str, value: &'static str, help: &'static str) -> Self {
        Self { value: Value::Suffix(value), ..Self::new(name, help) }
    }

    /// The flag may also follow operands, and its value may start with a dash.
    pub(crate) const fn anywhere(self) -> Self {
        Self { is_anywhere: true, ..self }
    }

    pub(crate) fn spelling(&self) -> String {
        match self.value {
            Value::None => self.name.to_owned(),
            Value::NextWord(value) => format!("{} {value}", self.name),
            Value::Suffix(value) => format!("{}{value}", self.name),
        }
    }

    /// What follows the name, if `word` is this flag.
    fn recognize<'a>(&self, word: &'a OsStr) -> Option<&'a str> {
        word.to_str()?.strip_prefix(self.name).filter(|rest| rest.is_empty() || matches!(self.value, Value::Suffix(_)))
    }
}

#[derive(Debug)]
pub(crate) struct Arguments {
    flags: Vec<(&'static str, OsString)>,
    pub(crate) operands: Vec<OsString>,
}

impl Arguments {
    pub(crate) fn parse(syntax: &Syntax, words: &[OsString]) -> Result<Self> {
        let is_dashed = |word: &OsString| word.len() > 1 && word.as_encoded_bytes().starts_with(b"-");
        let (mut flags, mut operands) = (Vec::new(), Vec::new());
        let mut is_front = true;
        let mut words = words.iter();
        while let Some(word) = words.next() {
            is_front &= is_dashed(word);
            if word == "--" {
                operands.extend((!is_front).then_some(word).into_iter().chain(words).cloned());
                break;
            }
            let mut allowed = syntax.flags.iter().filter(|flag| is_front || flag.is_anywhere);
            let Some((flag, suffix)) = allowed.find_map(|flag| Some((flag, flag.recognize(word)?))) else {
                // Taken for a path, this flag would let the command do what it was meant to prevent.
                if word == "--dry-run" && syntax.flags.iter().any(|flag| word == flag.name) {
                    return Err(Failure::Usage("--dry-run must come before the operands".to_owned()));
                }
                if is_front && !syntax.has_dashed_operands || word == "--dry-run" {
                    return Err(Failure::Usage(format!("Illegal option {}", word.display())));
                }
                operands.push(word.clone());
                continue;
            };
            let value = match (flag.value, words.as_slice()) {
                (Value::NextWord(_), []) if flag.is_anywhere => {
                    return Err(Failure::Usage(format!("option {} requires 1 argument.", flag.name)));
                }
                (Value::NextWord(_), [next, rest @ ..])
                    if flag.is_anywhere || !is_dashed(next) && rest.len() >= *syntax.operands.start() =>
                {
                    words.next();
                    next.clone()
                }
                _ => suffix.into(),
            };
            flags.push((flag.name, value));
        }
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

    /// The names of those of `flags` that were given.
    pub(crate) fn among(&self, flags: &[Flag]) -> Vec<&'static str> {
        flags.iter().map(|flag| flag.name).filter(|name| self.has(name)).collect()
    }

    /// The value of `flag`, if the flag was given.
    pub(crate) fn text(&self, flag: &str) -> Result<Option<&str>> {
        let Some((_, value)) = self.flags.iter().rfind(|(name, _)| *name == flag) else { return Ok(None) };
        value
            .to_str()
            .map(Some)
            .ok_or_else(|| Failure::Usage(format!("{flag} must be followed by UTF-8, not {value:?}")))
    }

    /// The number after `flag`, if the flag was given.
    pub(crate) fn count(&self, flag: &str) -> Result<Option<usize>> {
        let parse = |value: &str| {
            value.parse().map_err(|_| Failure::Usage(format!("{flag} must be followed by a number, not {value:?}")))
        };
        self.text(flag)?.map(parse).transpose()
    }

    /// The first operand, which is not a path, and the rest.
    pub(crate) fn split_first(&self) -> (Cow<'_, str>, &[OsString]) {
        let (first, rest) = self.operands.split_first().expect("the operands were counted");
        (first.to_string_lossy(), rest)
    }

    pub(crate) fn operands_or(&self, default: &str) -> Cow<'_, [OsString]> {
        if self.operands.is_empty() { vec![default.into()].into() } else { self.operands.as_slice().into() }
    }
}

/// Checks that there is one operand, in the words of Hadoop's commands for attributes, some of which end in a `stop`.
pub(crate) fn only_path<'a>(operands: &'a [OsString], stop: &str) -> Result<&'a [OsString]> {
    match operands {
        [] => Err(Failure::Usage(format!("<path> is missing{stop}"))),
        [_] => Ok(operands),
        _ => Err(Failure::Usage(format!("Too many arguments{stop}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLAGS: &[Flag] = &[
        Flag::new("-f", ""),
        Flag::with_value("-t", "N", ""),
        Flag::with_suffix("-p", "", ""),
        Flag::with_value("-v", "", "").anywhere(),
    ];
    const SYNTAX: Syntax = Syntax::new(FLAGS, 1..=2);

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
    fn values_are_found_where_hadoop_finds_them() {
        for (line, flag, value) in
            [("-t a", "-t", ""), ("-t -f a", "-t", ""), ("-pax a", "-p", "ax"), ("a -v -1", "-v", "-1")]
        {
            let arguments = parse(line).unwrap();
            assert_eq!((arguments.text(flag), &arguments.operands), (Ok(Some(value)), &vec!["a".into()]), "{line}");
        }
    }

    #[test]
    fn refusals_are_hadoops() {
        let refusal = |line| parse(line).unwrap_err().to_string();
        assert_eq!(refusal("-ft a"), "Illegal option -ft");
        assert_eq!(refusal("-f"), "Not enough arguments: expected 1 but got 0");
        assert_eq!(refusal("a b c"), "Too many arguments: expected 2 but got 3");
    }
}
