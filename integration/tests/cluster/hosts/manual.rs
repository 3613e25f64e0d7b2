//! The commands of the README and the tutorial, as a newcomer types them: not root, with an empty home, no Java, and a host
//! on which the usual ports are free.

use std::{fs, os::unix::fs::PermissionsExt};

use howdah_integration::{Command, Network, Stranger};
use tempfile::TempDir;

use crate::manual::blocks;

const README: &str = include_str!("../../../../README.md");
/// All that the pages use beside Howdah's own programs and the shell's.
const UTILITIES: &str = "awk cmp grep rm seq uniq";
/// Ends what one block has printed.
const MARK: &str = "-- end of block --\n";

/// Runs the blocks of `sh` in one shell, and returns what each printed.
fn type_in(scripts: &[&str]) -> Vec<String> {
    let (network, user, home) = (Network::start(), Stranger::find(), TempDir::new().unwrap());
    fs::set_permissions(&home, fs::Permissions::from_mode(0o777)).unwrap();
    let programs = ["howdah", "dfs", "mrjob"].map(|name| user.program_path(name));
    let bin = programs[0].parent().unwrap();
    Command::new("bash").args(["-ec", &format!("ln -s $(type -P {UTILITIES}) .")]).current_dir(bin).succeeds();
    fs::write(home.path().join("README.md"), README).unwrap();

    let typed: String = scripts.iter().map(|script| format!("{script}echo -n '{MARK}'\n")).collect();
    let script = format!("export PATH=$0; cd; trap 'howdah down >&2' EXIT\n{typed}");
    let shell = user.command("env").args(["--ignore-environment", &format!("HOME={}", home.path().display())]);
    let shell = shell.args(["bash", "-e", "-o", "pipefail", "-c", &script]).arg(bin);
    let outcome = network.unplugged_host("laptop").adopt(shell).succeeds();
    outcome.text().split_terminator(MARK).map(str::to_owned).collect()
}

#[test]
fn the_tutorial_prints_what_it_shows() {
    let all = Vec::from_iter(blocks(include_str!("../../../../docs/tutorial.md")));
    let (places, scripts): (Vec<_>, Vec<_>) =
        all.iter().enumerate().filter(|(_, block)| block.0 == "sh").map(|(place, block)| (place, block.1)).unzip();
    let shown = places.into_iter().zip(type_in(&scripts)).filter_map(|(place, printed)| {
        all.get(place + 1).filter(|next| next.0 == "text").map(|next| (next.1.to_owned(), printed))
    });
    let (expected, printed): (Vec<_>, Vec<_>) = shown.unzip();
    assert_eq!(printed, expected);
    assert_eq!(printed.len(), all.len() - scripts.len());
}

#[test]
fn the_readmes_commands_count_words() {
    // The programs are built already, and `scripts/check-install` tries the ways to install them.
    let builds = |line: &&str| line.starts_with("cargo install") || line.starts_with("scripts/");
    let as_built = |block: &str| {
        let lines = block.lines().filter(|line| !builds(line));
        lines.map(|line| line.replace("cargo run --release --", "howdah") + "\n").collect::<String>()
    };
    let scripts = Vec::from_iter(blocks(README).map(|(_, block)| as_built(block)));
    let printed = type_in(&Vec::from_iter(scripts.iter().map(String::as_str)));
    let count = README.split_whitespace().filter(|&word| word == "and").count();
    assert!(printed[0].contains("\nthe\t"), "{printed:?}");
    assert!(printed[1].contains(&format!("\nand\t{count}\n")) && printed[1].contains("Stopped"), "{printed:?}");
}
