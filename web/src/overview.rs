//! The first page: whether the cluster is well, what it holds, and its DataNodes.

use askama::Template;
use axum::response::Response;
use howdah_client::ClusterStatus;
use howdah_wire::proto::hdfs::DatanodeInfo;
use jiff::Timestamp;

use crate::failure::Failure;
use crate::format;
use crate::page::{self, Frame, Section};
use crate::visitor::Visitor;

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    frame: Frame,
    uri: &'a str,
    status: &'a ClusterStatus,
    verdict: Verdict,
    /// The dead ones first.
    nodes: Vec<Node<'a>>,
    live_count: u64,
    stored_bytes: u64,
    now: Timestamp,
}

struct Node<'a> {
    info: &'a DatanodeInfo,
    live: bool,
}

pub(crate) async fn show(visitor: Visitor) -> Result<Response, Failure> {
    let status = visitor.client.cluster_status().await.map_err(|error| Failure::new(&visitor, &error, None))?;
    let mut nodes: Vec<_> =
        status.datanodes.iter().filter_map(|node| Some(Node { info: node.info.as_ref()?, live: node.live })).collect();
    nodes.sort_by_key(|node| (node.live, &node.info.id.host_name, node.info.id.transfer_port));
    let live = || nodes.iter().filter(|node| node.live);
    Ok(page::render(&Overview {
        frame: visitor.frame(Section::Overview),
        uri: visitor.client.uri(),
        status: &status,
        verdict: Verdict::on(&status),
        live_count: live().count() as u64,
        stored_bytes: live().map(|node| node.info.used()).sum(),
        nodes,
        now: Timestamp::now(),
    }))
}

/// The cluster's health in a word, and the reasons, worst first.
#[derive(Debug, PartialEq)]
struct Verdict {
    /// A class of the stylesheet.
    tone: &'static str,
    title: &'static str,
    reasons: Vec<String>,
}

impl Verdict {
    fn on(status: &ClusterStatus) -> Verdict {
        let mut reasons = status.problems();
        let (tone, title) = if !status.not_writable.is_empty() {
            ("bad", "Not taking writes")
        } else if status.missing_block_count > 0 {
            ("bad", "Some data cannot be read")
        } else if !reasons.is_empty() {
            ("warning", "Needs attention")
        } else {
            reasons.push("The cluster takes writes, and every block has all its replicas.".to_owned());
            ("good", "Healthy")
        };
        Verdict { tone, title, reasons }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_trouble_gives_the_title_and_all_are_listed() {
        let mut status = ClusterStatus::default();
        assert_eq!(Verdict::on(&status).title, "Healthy");
        status.under_replicated_block_count = 1_200;
        assert_eq!(Verdict::on(&status).title, "Needs attention");
        status.missing_block_count = 1;
        assert_eq!(Verdict::on(&status).title, "Some data cannot be read");
        status.not_writable = "the disk is full".to_owned();
        let reasons =
            ["Writes fail: the disk is full", "1 block without a good replica", "1200 blocks with too few replicas"];
        let reasons = reasons.map(String::from).to_vec();
        assert_eq!(Verdict::on(&status), Verdict { tone: "bad", title: "Not taking writes", reasons });
    }
}
