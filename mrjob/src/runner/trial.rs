//! Runs a plan over texts in memory, for unit tests.

use std::fs;

use anyhow::Result;

use super::Runner;
use crate::{Counters, Plan, input::Source, storage::Location};

/// What came of [`Plan::run_on`].
#[derive(Debug)]
pub struct Outcome {
    /// All the files of output, in order, as `dfs -text` shows them.
    pub text: String,
    /// Those of the last job.
    pub counters: Counters,
}

impl Plan {
    /// Runs the plan in this process, with each of `inputs` as the content of one input. It takes the same path through
    /// the engine as on a cluster, so it is the way to test a job.
    pub fn run_on(self, inputs: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Outcome> {
        let directory = tempfile::tempdir()?;
        let mut sources = Vec::new();
        for (number, content) in inputs.into_iter().enumerate() {
            let input = directory.path().join(format!("input-{number}"));
            fs::create_dir(&input)?;
            fs::write(input.join("text"), content)?;
            sources.push(Source::Directory(Location::Local(input)));
        }
        let output = directory.path().join("output");
        let counters = Runner::local().run(self.between(sources, output.display().to_string()))?;

        let mut names = fs::read_dir(&output)?
            .map(|entry| Ok(entry?.file_name().display().to_string()))
            .collect::<Result<Vec<_>>>()?;
        names.sort_unstable();
        let mut bytes = Vec::new();
        for name in names.iter().filter(|name| name.starts_with("part-")) {
            std::io::copy(&mut howdah_formats::as_text(name, fs::File::open(output.join(name))?)?, &mut bytes)?;
        }
        Ok(Outcome { text: howdah_formats::decode_text(&bytes).into(), counters })
    }
}
