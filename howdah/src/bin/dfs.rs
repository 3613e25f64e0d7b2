//! `dfs`: the shell for files.

fn main() -> std::process::ExitCode {
    howdah_shell::main(std::env::args_os().skip(1).collect())
}
