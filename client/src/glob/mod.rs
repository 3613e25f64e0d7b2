//! Hadoop's globs. Parsing and matching do no I/O; `search` walks the namespace with the result.

mod pattern;
mod search;
mod syntax;
#[cfg(test)]
mod tests;

pub use pattern::NamePattern;
use syntax::Token;

use crate::{Error, Result};

/// A parsed path pattern, for matching against any tree. [`Client::glob`](crate::Client::glob) matches one in HDFS.
///
/// | Syntax | Matches |
/// |---|---|
/// | `?` | Any one character |
/// | `*` | Any run of characters within a name; there is no recursive `**` |
/// | `[abc]`, `[a-c]` | One character of the set |
/// | `[^a]`, `[!a]` | One character outside the set |
/// | `{ab,c{d,e}}` | Any of the alternatives, which may nest and may hold slashes |
/// | `\c` | The character `c` itself |
///
/// ```
/// use howdah_client::{Glob, GlobStep};
///
/// let glob = Glob::parse("/logs/2027-0[1-3]-*.{gz,txt}")?;
/// let [GlobStep::Name(directory), GlobStep::Pattern(file)] = &glob.branches()[0].steps[..] else { panic!() };
/// assert_eq!(directory, "logs");
/// assert!(file.matches("2027-02-14.gz"));
/// # Ok::<(), howdah_client::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Glob {
    branches: Vec<GlobBranch>,
}

/// One way through a [`Glob`]. There are several when braces hold a slash, as in `{a/b,/c}`.
#[derive(Debug, Clone)]
pub struct GlobBranch {
    /// Whether the steps start at the root, rather than in the working directory.
    pub absolute: bool,
    /// One step for each level of the tree.
    pub steps: Vec<GlobStep>,
}

/// How a [`GlobBranch`] goes down one level.
#[derive(Debug, Clone)]
pub enum GlobStep {
    /// To the child of this name, with escapes removed. It may be `.` or `..`.
    Name(String),
    /// To every child that matches.
    Pattern(NamePattern),
}

impl Glob {
    /// Fails with [`Error::Invalid`] on bad syntax, or if the braces stand for too many paths.
    pub fn parse(pattern: &str) -> Result<Glob> {
        let branches = syntax::tokenize(pattern).and_then(syntax::expand).map_err(illegal)?;
        Ok(Glob { branches: branches.iter().map(|tokens| GlobBranch::new(tokens)).collect() })
    }

    /// Whether the pattern is just one path, perhaps with escapes.
    pub fn is_literal(&self) -> bool {
        matches!(&self.branches[..], [only] if only.steps.iter().all(|step| matches!(step, GlobStep::Name(_))))
    }

    /// The ways through the pattern, in the order written.
    pub fn branches(&self) -> &[GlobBranch] {
        &self.branches
    }
}

fn illegal(fault: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("Illegal file pattern: {fault}"))
}

impl GlobBranch {
    fn new(tokens: &[Token]) -> GlobBranch {
        let names = tokens.split(|token| *token == Token::Slash).filter(|name| !name.is_empty());
        GlobBranch { absolute: tokens.first() == Some(&Token::Slash), steps: names.map(GlobStep::new).collect() }
    }
}

impl GlobStep {
    fn new(tokens: &[Token]) -> GlobStep {
        let literal = |token: &Token| if let Token::Literal(character) = token { Some(*character) } else { None };
        match tokens.iter().map(literal).collect() {
            Some(name) => GlobStep::Name(name),
            None => GlobStep::Pattern(NamePattern::new(tokens)),
        }
    }
}
