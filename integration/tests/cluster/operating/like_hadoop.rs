//! Hadoop's `dfsadmin` and `fsck`, its batched listing and its beans give on Howdah what they give on Apache HDFS.

use std::{collections::BTreeMap, fs::File, os::unix::fs::FileExt};

use howdah_client::CreateOptions;
use howdah_integration::{ApacheCluster, Cluster, Site, block_on, eventually, seeded_bytes, superuser};
use howdah_wire::proto::hdfs::{
    GetBatchedListingRequest, GetStorageReportRequest, get_datanode_report_request::Filter,
};
use serde_json::Value;

use super::{MIB, get, put};
use crate::client::{find, path};

const SETTINGS: [(&str, &str); 3] = [("dfs.replication", "1"), ("dfs.ls.limit", "3"), ("dfs.heartbeat.interval", "1")];

/// Arguments are split at `|`. A line that starts with `ada|` is run by that user, and `BLOCK` is a healthy block.
const LINES: [&str; 27] = [
    "dfsadmin|-report",
    "dfsadmin|-report|-dead|-decommissioning",
    "dfsadmin|-printTopology",
    "dfsadmin|-listOpenFiles|-path|/t",
    "dfsadmin|-listOpenFiles|-blockingDecommission",
    "dfsadmin|-setQuota|100|/t/good",
    "dfsadmin|-setSpaceQuota|1t|/t/good",
    "-count|-q|/t/good",
    "dfsadmin|-clrQuota|/t/good",
    "dfsadmin|-clrSpaceQuota|/t/good",
    "-count|-q|/t/good",
    "ada|dfsadmin|-safemode|enter",
    "dfsadmin|-safemode|enter",
    "dfsadmin|-safemode|get",
    "dfsadmin|-saveNamespace",
    "dfsadmin|-safemode|leave",
    "dfsadmin|-safemode|wait",
    "fsck|/t/good",
    "fsck|/t/good/größe a+b%20",
    "fsck|/t/good|-files|-blocks|-locations",
    "fsck|/t/open|-openforwrite|-files|-blocks",
    "fsck|/t",
    "fsck|/t/bad|-files|-blocks|-racks|-replicaDetails",
    "fsck|/t|-list-corruptfileblocks",
    "fsck|/t/good|-list-corruptfileblocks",
    "fsck|-blockId|nonsense|blk_99999999999|BLOCK",
    "ada|fsck|/t/good/private",
];

#[test]
fn hadoops_tools_and_monitors_see_what_they_see_on_apache_hdfs() {
    let ours = SETTINGS.iter().fold(Cluster::builder().datanodes(1), |plan, (key, value)| plan.setting(key, value));
    let theirs = SETTINGS.iter().fold(ApacheCluster::builder(), |plan, (key, value)| plan.setting(key, value));
    let (ours, theirs) = (ours.start(), theirs.start());
    let sites: [&dyn Site; 2] = [&ours, &theirs];
    let _writers = sites.map(fill);

    let [our_answers, their_answers] = sites.map(run_lines);
    let answers = LINES.iter().zip(our_answers.iter().zip(&their_answers));
    let differences: Vec<_> = (answers.filter(|(_, (ours, theirs))| ours != theirs))
        .map(|(line, (ours, theirs))| format!("{line}\n--- Howdah\n{ours}\n--- Apache\n{theirs}"))
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
    assert!(our_answers.iter().any(|answer| answer.starts_with("1\n") && answer.ends_with("'/t' is CORRUPT")));

    // With locations, Apache HDFS leaves entries out.
    let expected = batched_listing(&theirs, false);
    assert_eq!([batched_listing(&ours, false), batched_listing(&ours, true)], [expected.clone(), expected]);
    for site in sites {
        let report = block_on(site.rpc(&superuser()).call(&GetStorageReportRequest { filter: Filter::Live.into() }));
        let volumes = &report.unwrap().nodes[0].volumes;
        assert!(volumes.len() == 1 && volumes[0].capacity() > volumes[0].remaining(), "{volumes:?}");
    }
    let [our_beans, their_beans] = sites.map(attributes);
    assert!(our_beans.len() > 150, "{our_beans:?}");
    // Apache lists the attributes for each call only some seconds after its start.
    let shared = our_beans.iter().filter(|(name, _)| !name.contains("RpcDetailedActivity"));
    let strays: Vec<_> = shared.filter(|(name, kind)| their_beans.get(*name) != Some(kind)).collect();
    assert!(strays.is_empty(), "Hadoop lacks these, or they have another type: {strays:#?}");
}

/// Makes healthy files, one whose only replica is known to be damaged, and one that is open.
fn fill(site: &dyn Site) -> howdah_client::FileWriter {
    let (client, content) = (site.client(), seeded_bytes(1, MIB / 2));
    for (seed, name) in (2..).zip(["größe a+b%20", "b", "c", "d/e", "private/f"]) {
        put(site, &format!("/t/good/{name}"), &seeded_bytes(seed, if name == "b" { MIB + 1 } else { 10 }));
    }
    put(site, "/t/bad", &content);
    for (file, place) in find(site.storage_dir(), &content[..32]) {
        File::options().write(true).open(file).unwrap().write_all_at(&[!content[0]], place as u64).unwrap();
    }
    block_on(client.read(&path("/t/bad"))).unwrap_err();
    eventually("the damage is known", || block_on(client.fs_stats()).unwrap().missing_blocks == 1);
    block_on(async {
        client.set_permission(&path("/t/good/private"), 0o700).await.unwrap();
        client.create(&path("/t/open"), CreateOptions::default()).await.unwrap()
    })
}

/// The exit code and the output of each line.
fn run_lines(site: &dyn Site) -> Vec<String> {
    let report = get(&site.web_address(), &format!("/fsck?ugi={}&path=/t/good/c&files=1&blocks=1", superuser())).1;
    let block = format!("blk_{}", report.split("blk_").nth(1).unwrap().split('_').next().unwrap());
    let script = LINES.map(|line| {
        let (user, line) = line.strip_prefix("ada|").map_or((superuser(), line), |line| ("ada".to_owned(), line));
        format!("{user}\0\0{}\0\n", line.replace("BLOCK", &block).replace('|', "\0"))
    });
    let outcome = site.java("ShellLines", &[]).stdin(script.concat()).succeeds();
    let fields: Vec<&str> = outcome.text().split_terminator('\x1e').collect();
    assert_eq!(fields.len(), 3 * LINES.len(), "{outcome}");
    fields.as_chunks().0.iter().map(|[code, output, _]| format!("{code}\n{}", comparable(output))).collect()
}

/// Leaves out blank lines, and whatever depends on the moment, the disk, or the names that a cluster chooses.
fn comparable(output: &str) -> String {
    const VARYING: [&str; 8] = ["Capacity", "DFS ", "Last ", "Xceivers", "Num of", "FSCK ", "DFSClient", "denied"];
    const CHOSEN: [&str; 5] = ["blk_", "127.0.0.1", "BP-", "howdah-", "DS-"];
    let lines =
        output.lines().filter(|line| !line.is_empty()).map(|line| match VARYING.iter().find(|it| line.contains(*it)) {
            Some(_) if line.starts_with("FSCK ") || line.contains("DFSClient") => line[..9].to_owned(),
            Some(_) => line.split(':').next().unwrap().to_owned(),
            None => {
                let words = line.split_inclusive([' ', '\t']);
                words.map(|word| if CHOSEN.iter().any(|chosen| word.contains(chosen)) { "# " } else { word }).collect()
            }
        });
    lines.collect::<Vec<String>>().join("\n")
}

/// Each entry or failure, with the index of its path.
fn batched_listing(site: &dyn Site, with_locations: bool) -> Vec<(u32, String)> {
    let paths = ["/t/good", "/none", "/t/good/private", "/t/bad", "/t/good/d", "/t"].map(String::from).to_vec();
    let (rpc, mut listed) = (site.rpc("ada"), Vec::new());
    let mut request = GetBatchedListingRequest { paths, cursor: Vec::new(), with_locations };
    loop {
        let page = block_on(rpc.call(&request)).unwrap();
        for part in page.parts {
            let names = part.entries.into_iter().map(|entry| String::from_utf8(entry.name).unwrap());
            listed.extend(names.chain(part.failure.map(|failure| failure.class)).map(|name| (part.path_index, name)));
        }
        if !page.has_more {
            return listed;
        }
        request.cursor = page.cursor;
    }
}

/// The JSON type of each attribute of both roles' beans, by the bean's name up to its port or uuid.
fn attributes(site: &dyn Site) -> BTreeMap<String, &'static str> {
    let beans =
        |address: &str| serde_json::from_str::<Value>(&get(address, "/jmx?qry=Hadoop:*").1).unwrap()["beans"].take();
    let namenode = beans(&site.web_address());
    let live = namenode.as_array().unwrap().iter().find_map(|bean| bean["LiveNodes"].as_str()).unwrap();
    let live: BTreeMap<String, Value> = serde_json::from_str(live).unwrap();
    let datanode = beans(live.values().next().unwrap()["infoAddr"].as_str().unwrap());
    let mut attributes = BTreeMap::new();
    for bean in [&namenode, &datanode].into_iter().flat_map(|beans| beans.as_array().unwrap()) {
        let name = bean["name"].as_str().unwrap().split('-').next().unwrap().trim_end_matches(char::is_numeric);
        for (attribute, value) in bean.as_object().unwrap() {
            let kind = match value {
                Value::Number(number) if number.is_f64() => "fraction",
                Value::Number(_) => "integer",
                Value::String(_) => "text",
                _ => "other",
            };
            attributes.insert(format!("{name} {attribute}"), kind);
        }
    }
    attributes
}
