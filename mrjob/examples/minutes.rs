//! A filtered total over CSV logs of `name,gender,minutes`: who of one gender has spent at least so many minutes?
//! Names count as one only if their bytes are equal, apart from spaces around them.
//!
//! ```sh
//! cargo run --release --example minutes -- -D gender=F -D least=120 logs totals
//! ```

use std::process::ExitCode;

use howdah_mrjob::{Combiner, Context, Emit, Job, Output, Plan, Record, Result, Setup, Sum, Values};

fn main() -> ExitCode {
    Plan::of::<Minutes>().main()
}

struct Minutes {
    gender: String,
    least: i64,
    separator: char,
}

impl Job for Minutes {
    type Key<'a> = &'a str;
    type Value<'a> = i64;

    fn new(setup: &Setup<'_>) -> Result<Self> {
        Ok(Self {
            gender: setup.parameter("gender")?,
            least: setup.parameter_or("least", 120)?,
            separator: setup.parameter_or("separator", ',')?,
        })
    }

    fn map(&self, row: Record<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        if row.value().trim_ascii().is_empty() {
            return out.count("Rows", "Blank", 1);
        }
        // A header goes the way of the other genders.
        let [name, gender, minutes] = row.cells(self.separator)?;
        if !gender.trim_ascii().eq_ignore_ascii_case(&self.gender) {
            return Ok(());
        }
        let minutes = minutes.trim_ascii().parse().with_context(|| format!("{minutes:?} is no number of minutes"))?;
        out.emit(name.trim_ascii(), minutes)
    }

    /// This only adds. If it filtered too, it would drop minutes that reach the least together with another file's.
    fn combiner(&self) -> Option<impl Combiner<Self>> {
        Some(Sum)
    }

    fn reduce(&self, name: &str, minutes: &mut Values<'_, '_, Self>, out: &mut Output<'_>) -> Result<()> {
        let total = minutes.sum()?;
        if total >= self.least { out.write(name, total) } else { Ok(()) }
    }
}
