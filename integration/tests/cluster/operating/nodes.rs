//! `howdah admin` for DataNodes: listing, retirement and maintenance.

use howdah_client::{CreateOptions, Duty};
use howdah_integration::{Cluster, Site, block_on, eventually, seeded_bytes};

use super::{admin, json};
use crate::client::{path, store};

/// The number of the DataNode with this address.
fn number_of(cluster: &Cluster, address: &str) -> usize {
    (1..=3).find(|&number| cluster.datanode(number).listening_addresses().contains(&address.parse().unwrap())).unwrap()
}

/// Three nodes, and files that each have one replica, on the node whose address is returned.
fn cluster_with_one_full_node() -> (Cluster, String) {
    let cluster = Cluster::builder().separate_roles().start();
    let address = cluster.status().datanodes[0].address.clone();
    for seed in 0..10 {
        let options =
            CreateOptions { replication: Some(1), favored_nodes: vec![address.clone()], ..Default::default() };
        block_on(store(&cluster.client(), &path(&format!("/f/{seed}")), options, &seeded_bytes(seed, 5_000)));
    }
    (cluster, address)
}

fn assert_all_readable(cluster: &Cluster) {
    let expected: Vec<u8> = (0..10).flat_map(|seed| seeded_bytes(seed, 5_000)).collect();
    assert!(cluster.dfs(&["-cat", "/f/*"]).succeeds().stdout == expected);
}

#[test]
fn a_retired_node_can_be_stopped_and_brought_back() {
    let (mut cluster, address) = cluster_with_one_full_node();
    let number = number_of(&cluster, &address);
    let listed = json(admin(&cluster, &["nodes"]));
    let node = &listed["datanodes"][0];
    assert!(node["address"] == *address && node["health"] == "live" && node["rack"] == "/default-rack", "{listed}");
    let (uuid, text) = (node["uuid"].as_str().unwrap(), admin(&cluster, &["nodes"]).succeeds());
    assert!(text.text().contains(uuid) && text.text().contains(&format!("datanode-{number}")), "{text}");

    admin(&cluster, &["retire", "nobody:1"]).fails().assert_one_line(&["nobody:1", "howdah admin nodes"]);
    admin(&cluster, &["retire", "127.0.0.1"]).fails().assert_one_line(&["3 DataNodes"]);
    admin(&cluster, &["retire", &address]).env("HADOOP_USER_NAME", "ada").fails().assert_one_line(&["Superuser"]);
    assert_eq!(json(admin(&cluster, &["retire", &address, "--wait"]))["duty"], "retired");
    cluster.kill_datanode(number);
    assert_all_readable(&cluster);
    cluster.howdah(&["fsck"]).succeeds();

    // The decision outlives the NameNode, which does not miss the node.
    cluster.kill_namenode();
    cluster.spawn_namenode();
    cluster.wait_until_ready();
    let status = json(cluster.howdah(&["status"]));
    assert!(status["is_healthy"] == true && status["datanodes"][0]["duty"] == "retired", "{status}");
    cluster.restart();
    assert!(admin(&cluster, &["return", uuid]).succeeds().text().ends_with(" is in service.\n"));
    assert!(cluster.status().datanodes.iter().all(|node| node.live && node.duty() == Duty::InService));
}

#[test]
fn a_node_in_maintenance_can_be_stopped_and_its_time_runs_out() {
    let (mut cluster, address) = cluster_with_one_full_node();
    assert!(admin(&cluster, &["maintain", &address, "--for", "10"]).fails().stderr.contains("such as 90s"));
    let told = admin(&cluster, &["maintain", &address, "--for", "1d", "--wait"]).succeeds();
    assert!(told.text().contains("is in maintenance until") && told.text().contains("can be stopped"), "{told}");
    cluster.kill_datanode(number_of(&cluster, &address));
    assert_all_readable(&cluster);
    cluster.howdah(&["fsck"]).succeeds();
    assert!(cluster.howdah(&["status"]).succeeds().text().contains("in maintenance"));

    admin(&cluster, &["maintain", &address, "--for", "1ms"]).succeeds();
    eventually("the maintenance is over", || cluster.status().datanodes[0].duty() == Duty::InService);
}
