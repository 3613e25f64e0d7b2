//! `mrjob`: runs and controls jobs.

fn main() -> std::process::ExitCode {
    howdah_mrjob::main(std::env::args_os().skip(1).collect())
}
