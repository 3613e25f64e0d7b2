//! Measures Howdah beside its peers, and prints a Markdown table. `integration/bench` builds and runs this.
//!
//! A row is a function and a line in [`ROWS`]. It starts its own clusters, so it gives the same result alone as among
//! the others, and it checks what both sides produced.

mod commands;
mod metadata;
mod report;
mod rounds;
mod streams;
mod text;
mod word_count;

use clap::{Parser, builder::PossibleValuesParser};

use crate::rounds::{Comparison, Scale};

/// As in the real programs, since this one holds the client that is measured.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Row {
    /// Chooses the row on the command line.
    name: &'static str,
    work: &'static str,
    peer: &'static str,
    /// How many times faster than the peer Howdah means to be. A limit of the machine has no goal.
    goal: Option<f64>,
    measure: fn(Scale) -> Comparison,
}

#[rustfmt::skip]
const ROWS: &[Row] = &[
    Row { name: "wordcount", work: "Word count of 1 GB, HDFS to HDFS", peer: "DuckDB, local files", goal: Some(2.0), measure: word_count::large_beside_duckdb },
    Row { name: "wordcount-small", work: "Word count of 1 kB, whole command", peer: "warm Spark, on HDFS", goal: Some(10.0), measure: word_count::small_beside_spark },
    Row { name: "wordcount-yarn", work: "Word count of 1 GB, HDFS to HDFS", peer: "Hadoop on YARN", goal: Some(40.0), measure: word_count::large_beside_yarn },
    Row { name: "create", work: "Durable creates, pipelined RPC", peer: "HDFS", goal: Some(5.0), measure: metadata::creates },
    Row { name: "stat", work: "Stats, pipelined RPC", peer: "HDFS", goal: Some(8.0), measure: metadata::stats },
    Row { name: "write", work: "1 GB written, synced, one replica", peer: "HDFS, syncing; warm Java client", goal: Some(2.0), measure: streams::write_beside_hdfs },
    Row { name: "disk", work: "1 GB written, synced, one replica", peer: "the disk: a plain file, synced", goal: None, measure: streams::write_beside_disk },
    Row { name: "read", work: "1 GB read", peer: "HDFS; warm Java client", goal: Some(2.0), measure: streams::read },
    Row { name: "ls", work: "`dfs -ls`", peer: "`hadoop fs -ls`", goal: Some(200.0), measure: commands::list },
    Row { name: "start", work: "`howdah up` until ready", peer: "HDFS", goal: Some(150.0), measure: commands::start },
];

/// Measures Howdah beside Apache Hadoop, DuckDB and Spark, on this machine, and prints a Markdown table.
#[derive(Parser)]
#[command(name = "integration/bench", bin_name = "integration/bench")]
struct Options {
    /// Runs only these rows
    #[arg(long, value_name = "ROW,...", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(ROWS.iter().map(|row| row.name)))]
    only: Vec<String>,
    /// Adds the rows on YARN, which take minutes. Hadoop's shuffle service then listens on every interface
    #[arg(long)]
    yarn: bool,
    /// Uses a hundredth of the data and one round, to see that the rows work. The figures mean nothing
    #[arg(long)]
    small: bool,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn chooses(&self, row: &Row) -> bool {
        if row.name.ends_with("-yarn") && self.yarn {
            return true;
        }
        self.only.iter().any(|name| name == row.name) || self.only.is_empty() && !row.name.ends_with("-yarn")
    }
}

fn main() {
    let options = Options::parse();
    let scale = if options.small { Scale::Small } else { Scale::Full };
    let mut table = report::heading(scale);
    for row in ROWS.iter().filter(|row| options.chooses(row)) {
        eprintln!("{}: {}, beside {}", row.name, row.work, row.peer);
        let line = report::line(row, &(row.measure)(scale));
        eprintln!("{line}");
        table += &line;
    }
    print!("{table}");
}
