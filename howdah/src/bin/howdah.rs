//! `howdah`: servers, and the tools that operate them.

fn main() -> std::process::ExitCode {
    howdah::main(std::env::args_os().skip(1).collect())
}
