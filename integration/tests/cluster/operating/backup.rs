//! Backing the namespace up, and going back to a backup.

use std::{fs, os::unix::fs::PermissionsExt};

use howdah_integration::{Cluster, HARD_NAMES, Site, Stranger, eventually, seeded_bytes, superuser};

use super::{MIB, admin, get, json, one_node, put};
use crate::client::find;

const BACKUP: &str = "größe 100%.backup";

fn restore(cluster: &Cluster, file: &str) -> howdah_integration::Command {
    admin(cluster, &["restore", file, "--dir"]).arg(cluster.dir())
}

/// Every name with all its attributes.
fn tree(cluster: &Cluster) -> String {
    let commands = [&["-ls", "-R", "/"][..], &["-getfacl", "-R", "/names"], &["-count", "-q", "/names"]];
    commands.map(|arguments| cluster.dfs(arguments).succeeds().text().to_owned()).concat()
}

#[test]
fn an_older_namespace_deletes_nothing_until_its_restore_is_accepted() {
    let mut cluster = one_node();
    let [doomed, later] = [1, 2].map(|seed| seeded_bytes(seed, MIB / 2));
    let is_stored = |cluster: &Cluster, content: &[u8]| !find(&cluster.datanode_dir(1), &content[..32]).is_empty();
    HARD_NAMES.iter().for_each(|name| put(&cluster, &format!("/names/{name}"), name.as_bytes()));
    put(&cluster, "/doomed", &doomed);
    cluster.dfs(&["-setfacl", "-m", "user:ada:rwx", "/names"]).succeeds();
    admin(&cluster, &["quota", "/names", "--names", "100"]).succeeds();
    let before = tree(&cluster);
    assert_eq!(json(admin(&cluster, &["backup", BACKUP]))["backup"]["file_count"], 19);
    assert_eq!(fs::metadata(cluster.local_dir().join(BACKUP)).unwrap().permissions().mode() & 0o777, 0o600);
    admin(&cluster, &["accept-restore"]).fails().assert_one_line(&["nothing to accept"]);

    put(&cluster, "/later", &later);
    cluster.dfs(&["-mv", "/names", "/moved"]).succeeds();
    cluster.dfs(&["-rm", "-skipTrash", "/doomed"]).succeeds();
    eventually("the deleted file's replica is gone", || !is_stored(&cluster, &doomed));

    restore(&cluster, BACKUP).arg("--replace").fails().assert_one_line(&["in use"]);
    cluster.stop();
    restore(&cluster, BACKUP).fails().assert_one_line(&["has a namespace already", "--replace"]);
    let former = json(restore(&cluster, BACKUP).arg("--replace"))["former"].as_str().unwrap().to_owned();
    assert!(fs::read_dir(former).unwrap().count() > 0);

    let up = cluster.howdah(&["up", "--free-ports", "--dir"]).arg(cluster.dir()).spawn();
    up.wait_for_output("HADOOP_CONF_DIR");
    let advice = ["read-only", "Nothing has been deleted", "howdah admin accept-restore"];
    assert!(advice.iter().all(|part| up.output().contains(part)), "{}", up.output());
    cluster.dfs(&["-mkdir", "/new"]).fails().assert_one_line(&advice);
    admin(&cluster, &["safe-mode", "off"]).fails().assert_one_line(&advice);
    assert_eq!(json(cluster.howdah(&["status"]))["awaits_accept_restore"], true);
    assert_eq!(get(&cluster.web_address(), "/readyz").0, 503);
    assert_eq!(tree(&cluster), before);
    assert_eq!(cluster.dfs(&["-cat", "/names/🐘"]).succeeds().text(), "🐘");
    assert!(is_stored(&cluster, &later));

    admin(&cluster, &["accept-restore"]).env("HADOOP_USER_NAME", "ada").fails().assert_one_line(&["Superuser"]);
    let accepted = json(admin(&cluster, &["accept-restore"]));
    assert!(accepted["nodes_ahead"] == 1 && accepted["unknown_replicas"] == 1, "{accepted}");
    assert!(cluster.howdah(&["fsck"]).fails().text().starts_with("/doomed: 1 block without a good replica\n\n"));
    cluster.dfs(&["-rm", "-skipTrash", "/doomed"]).succeeds();
    cluster.dfs(&["-put", "-", "/after"]).stdin("after").succeeds();
    drop(up);

    cluster.restart();
    cluster.howdah(&["fsck"]).succeeds();
    assert_eq!(cluster.dfs(&["-cat", "/after", "/names/a+b.txt"]).succeeds().text(), "aftera+b.txt");
    assert!(is_stored(&cluster, &later), "what came after the backup is set aside, not deleted");
}

#[test]
fn a_lost_namenode_directory_is_made_again_from_a_current_backup() {
    let mut cluster = one_node();
    put(&cluster, "/kept", b"kept");
    admin(&cluster, &["safe-mode", "on"]).succeeds();
    admin(&cluster, &["backup", BACKUP]).succeeds();
    cluster.kill();
    fs::remove_dir_all(cluster.dir().join("namenode")).unwrap();
    assert!(restore(&cluster, BACKUP).succeeds().text().starts_with("Restored cluster howdah-"));
    cluster.restart();
    put(&cluster, "/new", b" and new");
    assert_eq!(cluster.dfs(&["-cat", "/kept", "/new"]).succeeds().text(), "kept and new");
}

#[test]
fn a_damaged_or_cut_backup_is_refused_by_name_and_nothing_is_touched() {
    let cluster = one_node();
    admin(&cluster, &["backup", BACKUP]).succeeds();
    admin(&cluster, &["backup", BACKUP]).fails().assert_one_line(&[BACKUP, "exists"]);
    admin(&cluster, &["backup", "no/such"]).fails().assert_one_line(&["no/such", "No such file"]);
    admin(&cluster, &["backup", "ada's"]).env("HADOOP_USER_NAME", "ada").fails().assert_one_line(&["Superuser"]);
    assert_eq!(fs::read_dir(cluster.local_dir()).unwrap().count(), 1, "a failed backup leaves nothing");
    assert!(admin(&cluster, &["restore", BACKUP, "--dry-run"]).succeeds().text().contains("is whole"));
    admin(&cluster, &["restore", BACKUP]).fails().assert_one_line(&["--dir"]);

    let whole = fs::read(cluster.local_dir().join(BACKUP)).unwrap();
    let changed = |index: usize, byte: u8| [&whole[..index], &[byte], &whole[index + 1..]].concat();
    for (bytes, cause) in [
        (whole[..whole.len() - 1].to_vec(), "cut short"),
        (changed(whole.len() - 6, !whole[whole.len() - 6]), "damaged"),
        (changed("howdah backup ".len(), b'7'), "version 7, from a newer release"),
        (Vec::new(), "not a Howdah backup"),
    ] {
        fs::write(cluster.local_dir().join("bad"), bytes).unwrap();
        admin(&cluster, &["restore", "bad", "--dir", "target"]).fails().assert_one_line(&["restore bad", cause]);
        admin(&cluster, &["restore", "bad", "--dry-run"]).fails().assert_one_line(&[cause]);
        assert!(!cluster.local_dir().join("target").exists());
    }
}

#[test]
fn strangers_cannot_back_up_or_manage_nodes_under_any_name() {
    let cluster = Cluster::builder().datanodes(2).arguments(&["--open-to-anyone", "files"]).start();
    let (stranger, node) = (Stranger::find(), cluster.status().datanodes[0].address.clone());
    let drop_box = tempfile::tempdir().unwrap();
    fs::set_permissions(&drop_box, PermissionsExt::from_mode(0o777)).unwrap();
    let file = drop_box.path().join("backup");
    let claiming = |arguments: &[&str]| {
        let howdah = stranger.command("env").arg(format!("HADOOP_USER_NAME={}", superuser()));
        howdah
            .arg(stranger.program_path("howdah"))
            .args(arguments)
            .args(["--fs", &format!("hdfs://{}", cluster.address())])
    };
    claiming(&["fsck"]).succeeds();
    for deed in [&["backup", file.to_str().unwrap()][..], &["retire", &node], &["maintain", &node], &["accept-restore"]]
    {
        claiming(&[&["admin"], deed].concat()).fails().assert_one_line(&["more than a claimed name", "--secret-file"]);
    }
    assert_eq!(fs::read_dir(&drop_box).unwrap().count(), 0);
}
