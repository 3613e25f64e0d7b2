//! Writes docs/settings.md from the declarations in each crate's `keys`, and fails while the committed page differs.

use std::{env, fs, path::Path};

use howdah_wire::settings::Setting;

const INTRODUCTION: &str = "\
<!-- Generated from each crate's keys.rs by `UPDATE_DOCS=1 cargo test -p howdah --lib manual`. -->
# Settings

Give them as `-D key=value`, or in Hadoop's XML with `-conf FILE`. What a NameNode is given also reaches clients through
`D/conf`, which they find by `HADOOP_CONF_DIR`. Hadoop's former names for a key work too.

Sizes take suffixes such as `64m`, and times such as `500ms`, `30s` or `7d`. A bare time has the unit in brackets, which is
Hadoop's. Write it bare if Hadoop's clients read that key too, since they take a suffix only for some.

A job's own settings are with [all jobs](jobs.md#settings), [formats](writing-jobs.md), [Streaming](streaming.md#lines) and
[Java](java-jobs.md#warm-and-fresh-jvms).
";

const SECTIONS: [(&str, &[&[Setting]]); 6] = [
    ("Every server", &[crate::keys::ALL]),
    ("NameNode", &[howdah_namenode::keys::ALL]),
    ("DataNode", &[howdah_datanode::keys::ALL]),
    ("Scheduler", &[howdah_scheduler::keys::ALL]),
    ("Worker", &[howdah_worker::keys::ALL, howdah_worker::java_keys::ALL]),
    ("`dfs`, `mrjob` and the Rust client", &[howdah_client::keys::ALL]),
];

fn row(Setting { key, default, unit, meaning }: &Setting) -> String {
    let default = match (*default, *unit) {
        ("", _) => String::new(),
        (_, "") => format!("`{default}` "),
        _ => format!("`{default}` [{unit}] "),
    };
    format!("| `{key}` | {default}|{meaning} |\n")
}

#[test]
fn the_page_of_settings_is_what_the_code_declares() {
    let section = |(title, lists): (&str, &[&[Setting]])| {
        let rows: String = lists.iter().copied().flatten().map(row).collect();
        format!("\n## {title}\n\n| Key | Default | Meaning |\n|---|---|---|\n{rows}")
    };
    let page = INTRODUCTION.to_owned() + &SECTIONS.map(section).concat();
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/settings.md");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "docs/settings.md is outdated; its first line says what to run");
}
