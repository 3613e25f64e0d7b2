//! The built-in jobs. Every worker has them, so submitting one sends only its name.

mod word_count;

use anyhow::{Result, anyhow};
pub use word_count::WordCount;

use crate::engine::Program;

/// The built-in job that goes by `name`.
pub fn find(name: &str) -> Result<Box<dyn Program>> {
    match name {
        WordCount::NAME => Ok(Box::new(WordCount)),
        _ => Err(anyhow!("this cluster has no built-in job called {name:?}; use the mrjob of its own release")),
    }
}
