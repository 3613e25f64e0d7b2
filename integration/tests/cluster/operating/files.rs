//! `howdah admin` for quotas, open files and safe mode.

use howdah_client::CreateOptions;
use howdah_integration::{HARD_NAMES, Site, block_on};
use serde_json::json;

use super::{admin, json, one_node};
use crate::client::path;

#[test]
fn quotas_are_shown_set_enforced_and_cleared() {
    let cluster = one_node();
    let directory = "/q/100% größe*";
    block_on(cluster.client().mkdirs(&path(directory))).unwrap();
    let quota = |flags: &[&str]| admin(&cluster, &["quota", directory]).args(flags);
    let expected = json!({ "path": directory, "names": 1, "name_quota": 2, "consumed": 0, "space_quota": 1 << 30 });
    assert_eq!(json(quota(&["--names", "2", "--space", "1g"])), expected);

    let mkdir = |name| block_on(cluster.client().mkdirs(&path(&format!("{directory}/{name}"))));
    mkdir("one").unwrap();
    assert!(mkdir("two").unwrap_err().to_string().contains("quota"));
    quota(&["--names", "none"]).env("HADOOP_USER_NAME", "ada").fails().assert_one_line(&["Superuser"]);
    quota(&["--names", "0"]).fails().assert_one_line(&["Invalid value for quota"]);
    assert_eq!(quota(&["--names", "none"]).succeeds().text(), "Names  2, with no quota\nSpace  0 B of 1 GiB\n");
    mkdir("two").unwrap();
    admin(&cluster, &["quota", "/none", "--space", "1k"]).fails().assert_one_line(&["/none"]);
}

#[test]
fn open_files_are_listed_and_closed_with_what_was_flushed() {
    let cluster = one_node();
    let client = cluster.client();
    let files = HARD_NAMES.map(|name| format!("/open/{name}"));
    let _writers = files.each_ref().map(|file| {
        block_on(async {
            let mut writer = client.create(&path(file), CreateOptions::default()).await.unwrap();
            writer.write_all(file.as_bytes()).await.unwrap();
            writer.hflush().await.unwrap();
            writer
        })
    });
    let listed = json(admin(&cluster, &["open-files"]));
    assert!(listed["files"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap()).eq(&files));
    assert_eq!(admin(&cluster, &["open-files", "/tmp"]).succeeds().text(), "No file is open.\n");
    assert!(admin(&cluster, &["open-files", "/open"]).succeeds().text().contains("  /open/a%20b.txt\n"));
    admin(&cluster, &["open-files"]).env("HADOOP_USER_NAME", "ada").fails().assert_one_line(&["Superuser"]);
    admin(&cluster, &["recover", &files[0]]).env("HADOOP_USER_NAME", "ada").fails().assert_one_line(&["denied"]);
    admin(&cluster, &["recover", "/open"]).fails().assert_one_line(&["is a directory"]);

    for file in &files {
        assert_eq!(json(admin(&cluster, &["recover", file])), json!({ "path": file, "length": file.len() }));
    }
    assert_eq!(json(admin(&cluster, &["open-files"])), json!({ "files": [] }));
}

#[test]
fn safe_mode_refuses_changes_until_it_is_turned_off() {
    let cluster = one_node();
    admin(&cluster, &["safe-mode", "on"]).env("HADOOP_USER_NAME", "ada").fails().assert_one_line(&["Superuser"]);
    assert_eq!(json(admin(&cluster, &["safe-mode"]))["is_in_safe_mode"], false);
    assert_eq!(json(admin(&cluster, &["safe-mode", "on"]))["is_in_safe_mode"], true);
    cluster.dfs(&["-mkdir", "/new"]).fails().assert_one_line(&["safe mode", "howdah admin safe-mode off"]);
    assert_eq!(admin(&cluster, &["safe-mode", "off"]).succeeds().text(), "Safe mode is off.\n");
    cluster.dfs(&["-mkdir", "/new"]).succeeds();
}
