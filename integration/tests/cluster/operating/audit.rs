//! The audit log.

use std::fs;

use howdah_integration::{Cluster, Site, block_on, superuser};

use super::{admin, one_node, put};
use crate::client::path;

/// Stops the cluster, and gives each entry about a path under `/a` or about none, without what is the same in all.
fn entries(cluster: &mut Cluster) -> Vec<String> {
    cluster.stop();
    let log = fs::read_to_string(cluster.dir().join("namenode/audit/hdfs-audit.log")).unwrap();
    let shorten = |line: &str| {
        let (time, entry) = line.split_once(" INFO FSNamesystem.audit: ").unwrap();
        assert!(time.len() == "2027-01-31 23:59:59,999".len() && entry.split('\t').count() == 8, "{line}");
        let entry = entry.strip_suffix("\tproto=rpc").unwrap().replace(" (auth:SIMPLE)\tip=/127.0.0.1", "");
        entry.replace(&format!("={}", superuser()), "=me").replace('\t', " ")
    };
    log.lines().map(shorten).filter(|entry| entry.contains("src=/a") || entry.contains("src=null")).collect()
}

#[test]
fn changes_and_denials_are_logged_and_no_name_forges_an_entry() {
    let mut cluster = one_node();
    let (client, hostile) = (cluster.client(), path("/a/ö\tdst=x\nallowed=true"));
    put(&cluster, "/a/file", b"data");
    block_on(async {
        client.set_permission(&path("/a/file"), 0o600).await.unwrap();
        client.read(&path("/a/file")).await.unwrap();
        client.as_user("eve\tcmd=x").read(&path("/a/file")).await.unwrap_err();
        client.rename(&path("/a/none"), &hostile).await.unwrap_err();
        client.rename(&path("/a/file"), &hostile).await.unwrap();
        client.delete(&hostile, false).await.unwrap();
    });
    admin(&cluster, &["backup", "backup"]).succeeds();
    admin(&cluster, &["safe-mode", "on"]).env("HADOOP_USER_NAME", "eve").fails();

    let hostile = r"/a/\u00F6\tdst=x\nallowed=true";
    let expected = [
        "allowed=true ugi=me cmd=create src=/a/file dst=null perm=me:supergroup:rw-r--r--",
        "allowed=true ugi=me cmd=setPermission src=/a/file dst=null perm=me:supergroup:rw-------",
        r"allowed=false ugi=eve\tcmd=x cmd=open src=/a/file dst=null perm=null",
        &format!(
            "allowed=true ugi=me cmd=rename (options=[NONE]) src=/a/file dst={hostile} perm=me:supergroup:rw-------"
        ),
        &format!("allowed=true ugi=me cmd=delete src={hostile} dst=null perm=null"),
        "allowed=true ugi=me cmd=backup src=null dst=null perm=null",
        "allowed=false ugi=eve cmd=safemode_enter src=null dst=null perm=null",
    ];
    assert_eq!(entries(&mut cluster), expected);
}

#[test]
fn reads_are_logged_on_request_and_the_log_stays_within_its_size() {
    let mut cluster = Cluster::builder()
        .datanodes(1)
        .setting("howdah.audit.level", "all")
        .setting("howdah.audit.size", "16k")
        .start();
    let client = cluster.client();
    (0..500).for_each(|number| drop(block_on(client.try_stat(&path(&format!("/a/{number}"))))));
    assert_eq!(
        entries(&mut cluster).last().unwrap(),
        "allowed=true ugi=me cmd=getfileinfo src=/a/499 dst=null perm=null"
    );
    let files = fs::read_dir(cluster.dir().join("namenode/audit")).unwrap();
    let bytes: u64 = files.map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!((14_000..18_000).contains(&bytes), "{bytes}");
}
