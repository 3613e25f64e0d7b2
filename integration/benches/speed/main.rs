//! Measures Howdah beside its peers, and prints Markdown tables. `integration/bench` builds and runs this.
//!
//! `rows` lists what is measured, `rounds` is the method, and `report` and `chart` show the results.

mod chart;
mod clients;
mod commands;
mod crew;
mod failover;
mod files;
mod herd;
mod jars;
mod jobs;
mod kept;
mod latency;
mod limits;
mod metadata;
mod probes;
mod repair;
mod report;
mod rounds;
mod rows;
mod scale;
mod seaweed;
mod sorting;
mod streaming;
mod streams;
mod text;
mod web_view;
mod webhdfs;
mod wide_directory;
mod word_count;

use std::{fs, path::PathBuf, process::ExitCode, time::Instant};

use clap::{Parser, builder::PossibleValuesParser};
use howdah_integration::tools;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{
    rounds::Scale,
    rows::{FURTHER, ON_REQUEST, Row, SEAWEEDFS, SECTIONS, SURVEYS},
};

/// As in the real programs, since this one holds the client that is measured.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Howdah beside Apache Hadoop, DuckDB, Spark and SeaweedFS, on this machine, and prints Markdown tables.
#[derive(Parser)]
#[command(name = "integration/bench", bin_name = "integration/bench")]
struct Options {
    /// Runs only these rows
    #[arg(long, value_name = "ROW,...", value_delimiter = ',', value_parser = row_names())]
    only: Vec<String>,
    /// Leaves out these rows
    #[arg(long, value_name = "ROW,...", value_delimiter = ',', value_parser = row_names(), hide_possible_values = true)]
    skip: Vec<String>,
    /// Adds the rows that repeat others at larger sizes or in other cases, such as ten million files
    #[arg(long)]
    all: bool,
    /// Adds the rows on YARN, which take minutes. Hadoop's shuffle service then listens on every interface
    #[arg(long)]
    yarn: bool,
    /// Uses a hundredth of the data and one round, to see that the rows work. The figures mean nothing
    #[arg(long)]
    small: bool,
    /// Measures nothing, and prints a chart of the tables in this file, as SVG
    #[arg(long, value_name = "MARKDOWN")]
    chart: Option<PathBuf>,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

fn all_rows() -> impl Iterator<Item = &'static Row> {
    SECTIONS.iter().flat_map(|(_, rows)| *rows)
}

fn row_names() -> PossibleValuesParser {
    PossibleValuesParser::new(all_rows().map(|row| row.name).chain(SURVEYS.map(|(name, _)| name)))
}

impl Options {
    fn chooses(&self, name: &str) -> bool {
        let is_usual = match name {
            _ if name.ends_with("-yarn") => self.yarn,
            _ if !self.only.is_empty() || ON_REQUEST.contains(&name) => false,
            _ => self.all || !FURTHER.contains(&name),
        };
        (is_usual || self.only.iter().any(|only| only == name)) && self.skip.iter().all(|skip| skip != name)
    }
}

fn main() -> ExitCode {
    let options = Options::parse();
    if let Some(tables) = &options.chart {
        // Cargo runs a benchmark in its package's directory.
        print!("{}", chart::draw(&fs::read_to_string(PathBuf::from("..").join(tables)).expect("a file of tables")));
        return ExitCode::SUCCESS;
    }
    let beside_seaweedfs = all_rows().filter(|row| row.peer == SEAWEEDFS && options.chooses(row.name));
    let names = Vec::from_iter(beside_seaweedfs.map(|row| row.name)).join(",");
    if !names.is_empty() && !tools::has_micromamba() {
        eprintln!(
            "micromamba, which fetches SeaweedFS from conda-forge, is missing. Install it, or add --skip {names}"
        );
        return ExitCode::FAILURE;
    }
    // A thousand simulated nodes each have a connection.
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })
        .expect("the limit on open files can be raised");

    let scale = if options.small { Scale::Small } else { Scale::Full };
    print!("{}", report::heading(scale));
    for (title, rows) in SECTIONS {
        let chosen = rows.iter().filter(|row| options.chooses(row.name));
        let lines = chosen.map(|row| announced(row.name, || report::race_line(row, (row.measure)(scale))));
        print_table(title, report::RACE_HEADING, lines);
        kept::release();
    }
    let chosen = SURVEYS.into_iter().filter(|(name, _)| options.chooses(name));
    let gauges = chosen.flat_map(|(name, survey)| announced(name, || survey(scale)));
    print_table("Scale", report::GAUGE_HEADING, gauges.map(report::gauge_line));
    ExitCode::SUCCESS
}

fn announced<T>(name: &str, measure: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    eprintln!("{name}");
    let figures = measure();
    eprintln!("  {name} took {} s", began.elapsed().as_secs());
    figures
}

/// Each line is printed once it is known, so a run that is cut short keeps its figures.
fn print_table(title: &str, heading: &str, lines: impl Iterator<Item = String>) {
    for (number, line) in lines.enumerate() {
        if number == 0 {
            print!("\n## {title}\n\n{heading}");
        }
        print!("{line}");
    }
}
