//! `/healthz`, `/readyz`, `/metrics` and `/jmx`, on both roles.

use std::collections::BTreeMap;

use howdah_integration::{Cluster, Site, Stranger, block_on, eventually, seeded_bytes};
use serde_json::Value;

use super::{MIB, get, one_node, put};
use crate::client::path;

/// The samples by their name and labels. Each must be unique, and follow its family's type.
fn scrape(address: &str) -> BTreeMap<String, f64> {
    let (status, text) = get(address, "/metrics");
    assert_eq!(status, 200, "{text}");
    let (mut family, mut samples) = ("", BTreeMap::new());
    for line in text.lines().filter(|line| !line.starts_with("# HELP ")) {
        let (name, value) = line.rsplit_once(' ').unwrap();
        match name.strip_prefix("# TYPE ") {
            Some(next) => family = next,
            None => {
                assert!(name.starts_with(family) && samples.insert(name.to_owned(), value.parse().unwrap()).is_none())
            }
        }
    }
    samples
}

fn datanode_target(cluster: &Cluster) -> String {
    let targets: Value = serde_json::from_str(&get(&cluster.web_address(), "/metrics/targets").1).unwrap();
    targets[0]["targets"][0].as_str().unwrap().to_owned()
}

#[test]
fn metrics_count_what_was_done_in_one_process_and_in_several() {
    for cluster in [one_node(), Cluster::builder().datanodes(1).separate_roles().start()] {
        let (web, client) = (cluster.web_address(), cluster.client());
        put(&cluster, "/secret-name", &seeded_bytes(1, 2 * MIB));
        for file in ["/secret-name", "/secret-name", "/none"] {
            let _ = block_on(client.is_file_closed(&path(file)));
        }
        let samples = scrape(&web);
        let call = |series: &str, le: &str| {
            samples[&format!("howdah_namenode_call_{series}{{operation=\"isFileClosed\"{le}}}")]
        };
        assert_eq!([call("duration_seconds_count", ""), call("duration_seconds_bucket", ",le=\"+Inf\"")], [3.0; 2]);
        assert!(call("failures_total", "") == 1.0 && call("duration_seconds_sum", "") > 0.0);
        let gauges =
            ["files", "blocks", "writable", "missing_blocks"].map(|name| samples[&format!("howdah_namenode_{name}")]);
        assert_eq!(gauges, [1.0, 2.0, 1.0, 0.0]);
        assert!(samples["howdah_namenode_journal_duration_seconds_count{operation=\"sync\"}"] >= 4.0);
        assert!(samples["process_resident_memory_bytes"] > 1e6 && !samples.keys().any(|name| name.contains("secret")));

        let datanode = datanode_target(&cluster);
        let writes = "howdah_datanode_transfer_duration_seconds_count{operation=\"write\"}";
        eventually("both writes are counted", || scrape(&datanode)[writes] == 2.0);
        let samples = scrape(&datanode);
        assert!(samples["howdah_datanode_received_bytes_total"] > (2 * MIB) as f64);
        assert_eq!(samples[&format!("howdah_volume_replicas{{volume={:?}}}", cluster.datanode_dir(1))], 2.0);
    }
}

#[test]
fn a_role_is_healthy_while_it_runs_and_ready_once_it_can_serve() {
    let mut cluster = Cluster::builder().datanodes(0).separate_roles().start();
    let web = cluster.web_address();
    assert_eq!(get(&web, "/healthz"), (200, "ok\n".to_owned()));
    assert!(matches!(get(&web, "/readyz"), (503, cause) if cause.contains("no DataNode")));
    cluster.spawn_datanode(1);
    eventually("the NameNode is ready", || get(&web, "/readyz").0 == 200);

    let datanode = datanode_target(&cluster);
    eventually("the DataNode is ready", || get(&datanode, "/readyz").0 == 200);
    cluster.kill_namenode();
    eventually("it says why not", || matches!(get(&datanode, "/readyz"), (503, cause) if cause.contains("NameNode")));
    assert_eq!(get(&datanode, "/healthz").0, 200);
}

#[test]
fn jmx_answers_queries_as_hadoop_does() {
    let cluster = one_node();
    put(&cluster, "/file", b"data");
    let ask = |query: &str| {
        let (status, text) = get(&cluster.web_address(), &format!("/jmx?{query}"));
        (status, serde_json::from_str::<Value>(&text).unwrap()["beans"].as_array().cloned().unwrap_or_default())
    };
    let (_, beans) = ask("qry=Hadoop:service=NameNode,name=FSNamesystem");
    assert!(beans.len() == 1 && beans[0]["BlocksTotal"] == 1 && beans[0]["NumLiveDataNodes"] == 1, "{beans:?}");
    assert_eq!(ask("qry=Hadoop:name=FSName*,*").1.len(), 2);
    assert_eq!(ask("qry=java.lang:type=Memory"), (200, Vec::new()));
    assert_eq!(ask("get=Hadoop:service=NameNode,name=NameNodeStatus::State").1[0]["State"], "active");
    assert_eq!([ask("get=Hadoop:name=NameNodeStatus,*::None").0, ask("get=x").0, ask("qry=x").0], [404, 400, 400]);
}

#[test]
fn strangers_can_be_admitted_to_metrics_alone() {
    let cluster = Cluster::builder().datanodes(1).arguments(&["--open-to-anyone", "metrics"]).start();
    let (stranger, web, datanode) = (Stranger::find(), cluster.web_address(), datanode_target(&cluster));
    let is_served = |address: &str, link: &str| {
        stranger.command("curl").args(["-sf", "--noproxy", "*", &format!("http://{address}{link}")]).run().code()
            == Some(0)
    };
    for link in ["/healthz", "/metrics", "/jmx"] {
        assert!(is_served(&web, link) && is_served(&datanode, link), "{link}");
    }
    assert!(is_served(&web, "/metrics/targets") && !is_served(&web, "/fsck") && !is_served(&web, "/files/"));
}
