fn main() -> std::process::ExitCode {
    howdah::main(std::env::args_os().skip(1).collect())
}
