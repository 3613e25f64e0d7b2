//! Hadoop's own tests of what a file system must do. As many pass on Howdah as on Apache HDFS.
//!
//! `integration/java/contract/` binds them to a cluster, and names the few that Apache HDFS fails too. To study a
//! failure, set `CONTRACT_TESTS` to a pattern such as `Seek.testSeekBigFile`.

use std::{env, time::Duration};

use howdah_integration::{Cluster, Site, tools};

/// The suite takes a minute or two, and may share the machine with other tests.
const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);

/// Hadoop's tests skip themselves where the client lacks a feature, so the count of those that pass is what is checked.
fn assert_passes(scheme: &str, counts_on_apache_hdfs: &str) {
    let cluster = Cluster::builder().setting("dfs.namenode.fs-limits.min-block-size", 0).start();
    let pattern = env::var("CONTRACT_TESTS").unwrap_or_default();
    let scratch = format!("-Djava.io.tmpdir={}", cluster.local_dir().display());
    let runner = cluster.attach(tools::java_project("contract", "Runner")).args([scheme, &pattern]);
    let outcome =
        runner.env("HADOOP_OPTS", format!("{scratch} -XX:TieredStopAtLevel=1")).time_limit(TIME_LIMIT).succeeds();
    let log = if pattern.is_empty() { "" } else { &outcome.stderr };
    assert!(
        outcome.text().trim_end() == counts_on_apache_hdfs,
        "{log}\n{}expected {counts_on_apache_hdfs}",
        outcome.text()
    );
}

#[test]
fn over_hdfs() {
    assert_passes("hdfs", "468 passed, 0 failed, 3 skipped");
}

#[test]
fn over_webhdfs() {
    assert_passes("webhdfs", "370 passed, 0 failed, 65 skipped");
}
