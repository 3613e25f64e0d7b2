//! Each program explains itself.
//!
//! A test in this package also makes `cargo test` build the three programs, which the tests in `integration/` run.

use std::{fs, path::Path, process::Command};

#[test]
fn help_names_each_programs_commands() {
    for (program, commands) in [
        (
            env!("CARGO_BIN_EXE_howdah"),
            &["demo", "up", "down", "ready", "status", "hadoop-client", "namenode", "datanode"][..],
        ),
        (env!("CARGO_BIN_EXE_dfs"), &["-mkdir", "-put", "-get", "-ls", "-cat", "-mv", "-rm", "-test"]),
        (env!("CARGO_BIN_EXE_mrjob"), &["wordcount"]),
    ] {
        let output = Command::new(program).arg("--help").output().unwrap();
        let help = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "{program} --help failed");
        for command in commands {
            assert!(help.contains(command), "{program} --help does not name {command}:\n{help}");
        }
    }
}

#[test]
fn man_pages_and_completions_are_made_from_the_programs() {
    let (bin, share) = (Path::new(env!("CARGO_BIN_EXE_dfs")).parent().unwrap(), tempfile::tempdir().unwrap());
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/manuals");
    assert!(Command::new(script).arg(bin).arg(share.path()).status().unwrap().success());
    for (program, detail) in [("howdah", r"\-\-space"), ("dfs", r"\-skipTrash"), ("mrjob", r"\-combiner")] {
        let page = fs::read_to_string(share.path().join(format!("man/man1/{program}.1"))).unwrap();
        assert!(page.starts_with(".TH ") && page.contains(detail), "{page}");
    }
    for (words, expected) in [
        ("howdah dem", "demo"),
        ("howdah up --free", "--free-ports"),
        ("mrjob word", "wordcount"),
        ("mrjob sort --over", "--overwrite"),
    ] {
        let tab = r#"source "./$1"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            "_$1" "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}""#;
        let mut bash = Command::new("bash");
        bash.args(["-c", tab, "bash"]).args(words.split(' '));
        let output = bash.current_dir(share.path().join("bash-completion/completions")).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), expected, "{words}: {output:?}");
    }
}
