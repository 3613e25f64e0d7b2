//! Matching one name. Nothing backtracks: all the ways through the pattern advance together, so a match takes at
//! most the pattern's length times the name's, whatever stars and braces it holds.

use super::syntax::{self, Token};
use crate::Result;

/// The part of a [`Glob`](crate::Glob) between two slashes.
#[derive(Debug, Clone)]
pub struct NamePattern {
    tokens: Vec<Token>,
    /// The moves that consume nothing, as (from, to) positions in `tokens`. They are sorted, and all lead forwards,
    /// so one pass follows every chain of them.
    skips: Vec<(usize, usize)>,
}

impl NamePattern {
    /// A pattern for one name. A slash in it matches nothing.
    pub fn parse(pattern: &str) -> Result<NamePattern> {
        Ok(NamePattern::new(&syntax::tokenize(pattern).map_err(super::illegal)?))
    }

    pub(super) fn new(tokens: &[Token]) -> NamePattern {
        let mut skips = Vec::new();
        // For each open group, the positions of its brace and of its commas so far.
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            match token {
                Token::AnyRun => skips.push((index, index + 1)),
                Token::Open => groups.push(vec![index]),
                Token::Or => groups.last_mut().expect("braces are balanced").push(index),
                Token::Close => {
                    let marks = groups.pop().expect("braces are balanced");
                    skips.extend(marks.iter().map(|mark| (marks[0], mark + 1)));
                    skips.extend(marks[1..].iter().chain([&index]).map(|&end| (end, index + 1)));
                }
                _ => {}
            }
        }
        skips.sort_unstable();
        NamePattern { tokens: tokens.to_vec(), skips }
    }

    /// Whether the whole of `name` fits. As in Hadoop, a leading dot is an ordinary character.
    pub fn matches(&self, name: &str) -> bool {
        let mut reached = vec![false; self.tokens.len() + 1];
        reached[0] = true;
        self.follow_skips(&mut reached);
        for character in name.chars() {
            reached[self.tokens.len()] = false;
            // Backwards, so that a position reached by this character does not consume it again.
            for (index, token) in self.tokens.iter().enumerate().rev() {
                if reached[index] {
                    reached[index] = matches!(token, Token::AnyRun);
                    reached[index + 1] |= match token {
                        Token::Literal(literal) => *literal == character,
                        Token::Class(class) => class.contains(character),
                        other => matches!(other, Token::AnyOne),
                    };
                }
            }
            if !reached.contains(&true) {
                return false;
            }
            self.follow_skips(&mut reached);
        }
        reached[self.tokens.len()]
    }

    fn follow_skips(&self, reached: &mut [bool]) {
        for &(from, to) in &self.skips {
            reached[to] |= reached[from];
        }
    }
}
