//! `dfs` in one of Apache HDFS's encryption zones, where it must neither print ciphertext nor store plain text.

use howdah_integration::{ApacheCluster, Site, tools};

#[test]
fn files_in_an_encryption_zone_are_refused_by_name() {
    let keys = tempfile::tempdir().unwrap();
    let provider = format!("jceks://file{}/keys.jceks", keys.path().display());
    tools::hadoop(&["org.apache.hadoop.crypto.key.KeyShell", "create", "zone-key", "-provider", &provider]).succeeds();
    let apache = ApacheCluster::builder().setting("hadoop.security.key.provider.path", &provider).start();
    apache.dfs(&["-mkdir", "/zone"]).succeeds();
    let admin = "org.apache.hadoop.hdfs.tools.CryptoAdmin";
    apache.hadoop(&[admin, "-createZone", "-keyName", "zone-key", "-path", "/zone"]).succeeds();
    apache.hadoop(&["fs", "-put", "-", "/zone/old"]).stdin("kept").succeeds();

    for command in [&["-cat", "/zone/old"][..], &["-put", "-", "/zone/new"], &["-appendToFile", "-", "/zone/old"]] {
        let refusal = apache.dfs(command).stdin("plain").fails();
        assert!(refusal.stdout.is_empty() && refusal.stderr.contains("encrypt"), "{refusal}");
    }
    assert_eq!(apache.hadoop(&["fs", "-cat", "/zone/[a-z]*"]).succeeds().text(), "kept");
}
