//! The text of a glob, as tokens. In every token list that leaves this module, braces are balanced.

use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::Chars;
use std::sync::Arc;

/// Groups with a slash multiply: twenty of `{a/,b/}` stand for a million paths. This many tokens, over all the
/// branches, hold a list of 20,000 long paths and take milliseconds to refuse.
const EXPANDED_TOKENS_MAX: usize = 2_000_000;

/// What is wrong with a pattern, and how to mend it.
pub(super) type Fault = &'static str;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Token {
    Slash,
    Literal(char),
    /// `?`
    AnyOne,
    /// `*`
    AnyRun,
    /// `[…]`
    Class(Arc<Class>),
    /// `{`
    Open,
    /// A comma between braces.
    Or,
    /// `}`
    Close,
}

#[derive(Debug, PartialEq)]
pub(super) struct Class {
    negated: bool,
    ranges: Vec<RangeInclusive<char>>,
}

impl Class {
    pub(super) fn contains(&self, character: char) -> bool {
        self.ranges.iter().any(|range| range.contains(&character)) != self.negated
    }
}

pub(super) fn tokenize(pattern: &str) -> Result<Vec<Token>, Fault> {
    let mut characters = pattern.chars().peekable();
    let mut tokens = Vec::new();
    let mut depth = 0_usize;
    while let Some(character) = characters.next() {
        tokens.push(match character {
            '/' => Token::Slash,
            '?' => Token::AnyOne,
            '*' => Token::AnyRun,
            '[' => Token::Class(Arc::new(class(&mut characters)?)),
            '\\' => Token::Literal(escaped(&mut characters)?),
            '{' => {
                depth += 1;
                Token::Open
            }
            ',' if depth > 0 => Token::Or,
            '}' if depth > 0 => {
                depth -= 1;
                Token::Close
            }
            other => Token::Literal(other),
        });
    }
    if depth > 0 {
        return Err(r"unclosed group; write \{ for a plain brace");
    }
    Ok(tokens)
}

fn escaped(characters: &mut Peekable<Chars>) -> Result<char, Fault> {
    characters.next_if(|&next| next != '/').ok_or(r"missing escaped character; write \\ for a plain backslash")
}

/// Reads a class from after its `[`. A `]` that comes first is a member, and so is a `-` that comes first or last.
fn class(characters: &mut Peekable<Chars>) -> Result<Class, Fault> {
    let member = |characters: &mut Peekable<Chars>| match characters.next() {
        None | Some('[' | '/') => Err(r"unclosed character class; write \[ for a plain bracket"),
        Some('\\') => escaped(characters),
        Some(other) => Ok(other),
    };
    let negated = characters.next_if(|&next| next == '^' || next == '!').is_some();
    let mut ranges = Vec::new();
    while ranges.is_empty() || characters.next_if_eq(&']').is_none() {
        let first = member(characters)?;
        let mut last = first;
        if characters.clone().nth(1) != Some(']') && characters.next_if_eq(&'-').is_some() {
            last = member(characters)?;
        }
        if last < first {
            return Err("a character range runs backwards; swap its ends");
        }
        ranges.push(first..=last);
    }
    Ok(Class { negated, ranges })
}

/// Multiplies out the groups that hold a slash, left to right, so that every group left lies within one name.
pub(super) fn expand(tokens: Vec<Token>) -> Result<Vec<Vec<Token>>, Fault> {
    let mut expanded = Vec::new();
    let mut pending = vec![tokens];
    let mut token_count = 0;
    while let Some(tokens) = pending.pop() {
        let Some(marks) = first_group_with_slash(&tokens) else {
            expanded.push(tokens);
            continue;
        };
        let (before, after) = (&tokens[..marks[0]], &tokens[marks[marks.len() - 1] + 1..]);
        for pair in marks.windows(2).rev() {
            let branch = [before, &tokens[pair[0] + 1..pair[1]], after].concat();
            token_count += branch.len() + 1;
            if token_count > EXPANDED_TOKENS_MAX {
                return Err("its braces stand for too many paths; split it into several patterns");
            }
            pending.push(branch);
        }
    }
    Ok(expanded)
}

/// The positions of the `{`, the commas and the `}` of the first outermost group that holds a slash.
fn first_group_with_slash(tokens: &[Token]) -> Option<Vec<usize>> {
    let mut marks = Vec::new();
    let mut depth = 0;
    let mut holds_slash = false;
    for (index, token) in tokens.iter().enumerate() {
        depth += usize::from(*token == Token::Open);
        if depth == 1 && matches!(token, Token::Open | Token::Or | Token::Close) {
            marks.push(index);
        }
        holds_slash |= depth > 0 && *token == Token::Slash;
        depth -= usize::from(*token == Token::Close);
        if depth == 0 {
            if holds_slash {
                return Some(marks);
            }
            marks.clear();
        }
    }
    None
}
