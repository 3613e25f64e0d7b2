//! A chain of two jobs, with a side file: the most frequent words, apart from those in a list.
//!
//! ```sh
//! cargo run --release --example top_words -- -files common.txt#ignored -D top=20 books top
//! ```

use std::{cmp::Reverse, collections::HashSet, fs, process::ExitCode};

use howdah_mrjob::{Emit, Job, Output, Partition, Plan, Record, Result, Setup, programs::WordCount};

fn main() -> ExitCode {
    Plan::of::<WordCount>().then(Plan::of::<Top>()).reduces(1).main()
}

struct Top {
    count: usize,
    ignored: HashSet<String>,
}

impl Job for Top {
    /// The highest count first, and then the words in order.
    type Key<'a> = (Reverse<u64>, &'a str);
    type Value<'a> = ();

    fn new(setup: &Setup<'_>) -> Result<Self> {
        let list = fs::read_to_string(setup.side_file("ignored")?)?;
        let ignored = list.trim_start_matches('\u{feff}').split_whitespace().map(String::from).collect();
        Ok(Self { count: setup.parameter_or("top", 10)?, ignored })
    }

    fn map(&self, counted: Record<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let word = str::from_utf8(counted.key())?;
        if self.ignored.contains(word) { Ok(()) } else { out.emit((Reverse(counted.text().parse()?), word), ()) }
    }

    fn reduce_partition(&self, mut partition: Partition<'_, Self>, out: &mut Output<'_>) -> Result<()> {
        for _ in 0..self.count {
            let Some(((Reverse(count), word), _)) = partition.next_key()? else { break };
            out.write(word, count)?;
        }
        Ok(())
    }
}
