//! The examples in docs/test-suites.md, and the links of all pages.

use std::{env, fs, path::Path};

use howdah_integration::{Command, program_path, tools};
use regex::Regex;
use tempfile::TempDir;

/// The language and the text of each block of code.
pub(crate) fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').expect("a block has lines"))
}

/// A `PATH` on which a page's commands find the three programs.
pub(crate) fn path_with_programs() -> String {
    format!("{}:{}", program_path("howdah").parent().unwrap().display(), env::var("PATH").unwrap())
}

fn example(language: &str) -> &'static str {
    let mut all = blocks(include_str!("../../../docs/test-suites.md")).filter(|block| block.0 == language);
    let (Some((_, text)), None) = (all.next(), all.next()) else { panic!("expected one example in {language}") };
    text
}

/// Runs a command beside a file that holds the example in `language`, and returns what it printed.
fn run_beside(language: &str, file: &str, command: Command) -> String {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join(file), example(language)).unwrap();
    command.current_dir(&dir).env("PATH", path_with_programs()).env("TMPDIR", dir.path()).succeeds().text().to_owned()
}

#[test]
fn a_script_has_a_cluster_of_its_own() {
    let script = Command::new("bash").args(["-ec", "source ci.sh; dfs -cat /tmp/greeting"]);
    let printed = run_beside("sh", "ci.sh", script);
    assert!(printed.contains("\nhello\nStopped the cluster"), "{printed}");
}

#[test]
fn a_java_suite_has_a_cluster_of_its_own() {
    let class_path = tools::hadoop(&["classpath"]).succeeds();
    let java = Command::new("java").args(tools::SHORT_LIVED.split(' ')).args(["-cp", class_path.text().trim()]);
    let printed = run_beside("java", "Howdah.java", java.arg("Howdah.java"));
    assert!(Regex::new(r"(?m)^hdfs://localhost:\d+/tmp/greeting$").unwrap().is_match(&printed), "{printed}");
}

#[test]
fn a_python_suite_has_a_cluster_of_its_own() {
    let printed = run_beside("python", "test_files.py", tools::python("run_pytest").arg("test_files.py"));
    assert!(printed.contains(" 1 passed"), "{printed}");
}

#[test]
fn a_rust_suite_has_a_cluster_of_its_own() {
    assert_eq!(example("rust"), include_str!("../../../client/examples/own_cluster.rs"));
    let printed = run_beside("rust", "unused.rs", Command::new(program_path("examples/own_cluster")));
    assert!(printed.contains("Stopped the cluster"), "{printed}");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let files = [root.join("docs"), root].into_iter().flat_map(|dir| fs::read_dir(dir).unwrap());
    let pages = files.map(|file| file.unwrap().path()).filter(|file| file.extension().is_some_and(|end| end == "md"));
    let link = Regex::new(r#"(?:\]\(|src=")([\w./-]*)(?:#([\w-]+))?[)"]"#).unwrap();
    let anchor_of = |heading: &str| {
        let kept =
            heading.trim_start_matches(['#', ' ']).replace(|it: char| !it.is_alphanumeric() && !" -".contains(it), "");
        kept.replace(' ', "-").to_lowercase()
    };
    let mut link_count = 0;
    for page in pages {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.parent().unwrap().join(&found[1]) };
            let has = |anchor: &str| {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor_of(line) == anchor)
            };
            let leads_there = target.exists() && found.get(2).is_none_or(|anchor| has(anchor.as_str()));
            assert!(leads_there, "{} has {}", page.display(), &found[0]);
            link_count += 1;
        }
    }
    assert!(link_count > 100);
}
