//! Every operation: the same answers as Apache HDFS gives, and a table in the documentation that tells the truth.

use std::collections::{BTreeMap, BTreeSet};

use howdah_integration::{ApacheCluster, Cluster, Command, Site, tools};
use serde_json::Value;

use super::{Answer, ask, upload};

/// Members whose values differ from cluster to cluster. They must still be there.
const VARYING: &str = "fileId blockId blockPoolId generationStamp names hosts topologyPaths locations capacity used \
                       remaining trashInterval writePacketSize";
/// No request sets a time as late as this, so such a time came from a clock.
const CLOCK_MS_MIN: u64 = 1_000_000_000_000;

/// Sends each line of `requests.txt`.
fn transcript(site: &dyn Site) -> Vec<(&'static str, Answer)> {
    let send = |line: &'static str| {
        let answer = match line.split(' ').collect::<Vec<_>>()[..] {
            [method, request, data] => upload(site, method, request, data.as_bytes()),
            [method, request] => ask(site, method, request),
            _ => panic!("cannot read {line:?}"),
        };
        (line, answer)
    };
    include_str!("requests.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(send).collect()
}

fn comparable(answer: &Answer) -> String {
    fn steady(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(steady),
            Value::Object(members) => {
                for (name, value) in members {
                    let is_varying = VARYING.split_whitespace().any(|varying| varying == name);
                    if is_varying { *value = Value::Null } else { steady(value) }
                }
            }
            _ if value.as_u64() > Some(CLOCK_MS_MIN) => *value = "now".into(),
            _ => {}
        }
    }
    match serde_json::from_slice(&answer.body) {
        Ok(_) if answer.status >= 400 => answer.refusal(),
        Ok(mut value @ Value::Object(_)) => {
            steady(&mut value);
            format!("{} {value}", answer.status)
        }
        _ => format!("{} {}", answer.status, answer.text()),
    }
}

#[test]
fn answers_are_those_of_apache_hdfs() {
    let apache = transcript(&ApacheCluster::builder().setting("dfs.replication", 1).start());
    let howdah = transcript(&Cluster::builder().datanodes(1).setting("dfs.replication", 1).start());
    let mut differences = String::new();
    for ((line, theirs), (_, ours)) in apache.iter().zip(&howdah) {
        if comparable(theirs) != comparable(ours) {
            differences += &format!("{line}\n  Apache: {}\n  Howdah: {}\n", comparable(theirs), comparable(ours));
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

/// Each as `PUT MKDIRS`, from the enums in Hadoop's jar.
fn hadoops_operations() -> BTreeSet<String> {
    let classes = ["Get", "Put", "Post", "Delete"]
        .map(|method| format!("org.apache.hadoop.hdfs.web.resources.{method}OpParam$Op"));
    let class_path = tools::hadoop(&["classpath", "--glob"]).succeeds();
    let members = Command::new("javap").args(["-cp", class_path.text().trim_end()]).args(classes).succeeds();
    let constant = |line: &str| {
        let (method, name) =
            line.split_once("public static final ")?.1.rsplit_once('.')?.1.split_once("OpParam$Op ")?;
        (name != "NULL;").then(|| format!("{} {}", method.to_uppercase(), name.trim_end_matches(';')))
    };
    members.text().lines().filter_map(constant).collect()
}

#[test]
fn the_documented_table_is_complete_and_true() {
    let row = |line: &'static str| {
        let cells: Vec<_> = line.strip_prefix("| `")?.split('|').map(|cell| cell.trim_matches([' ', '`'])).collect();
        Some((format!("{} {}", cells.get(1)?, cells[0]), *cells.get(2)?))
    };
    let page = include_str!("../../../../docs/webhdfs.md");
    let table: BTreeMap<_, _> = page.split_once("## Operations").unwrap().1.lines().filter_map(row).collect();
    assert_eq!(table.keys().cloned().collect::<BTreeSet<_>>(), hadoops_operations());

    let cluster = Cluster::builder().datanodes(1).start();
    let transcript = transcript(&cluster);
    for (operation, state) in table {
        let (method, name) = operation.split_once(' ').unwrap();
        let names_it = |line: &str| line.split(['?', '&', ' ']).any(|part| part.strip_prefix("op=") == Some(name));
        let bare = || ask(&cluster, method, &format!("/?op={name}"));
        let is_true = match state {
            "works" => transcript.iter().any(|(line, answer)| names_it(line) && answer.status < 300),
            "none" => matches!(bare().status, 200 | 403),
            "refused" => {
                bare().refusal() == "400 UnsupportedOperationException" && bare().text().contains("Howdah does not")
            }
            _ => false,
        };
        assert!(is_true, "{operation} is documented as {state:?}");
    }
}
