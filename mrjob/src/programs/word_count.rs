//! `wordcount`, with the output of Hadoop's example of that name.

use crate::{Combiner, Emit, Job, Line, Output, Result, Sum, Values, words};

/// Counts how often each word occurs.
#[derive(Debug, Clone, Copy)]
pub struct WordCount;

impl WordCount {
    pub const NAME: &str = "wordcount";
}

impl Job for WordCount {
    type Value<'a> = i64;

    fn map(&self, line: Line<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        for word in words(line.text().as_bytes()) {
            out.emit(word, 1)?;
        }
        Ok(())
    }

    fn combiner(&self) -> Option<impl Combiner<Self>> {
        Some(Sum)
    }

    fn reduce(&self, word: &[u8], counts: &mut Values<'_, Self>, out: &mut Output<'_>) -> Result<()> {
        let mut total = 0;
        while let Some(count) = counts.read()? {
            total += count;
        }
        out.write(word, total)
    }
}
