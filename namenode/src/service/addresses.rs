//! Where a DataNode is: for the NameNode, decided anew at each registration, and for each client.

use std::net::IpAddr;

use howdah_wire::{
    proto::hdfs::{DatanodeId, DatanodeInfo},
    rpc::Caller,
};

use crate::cluster::Node;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Whereabouts {
    pub(super) ip: IpAddr,
    pub(super) shares_namenode_address: bool,
}

/// Where the node is that calls, and advertises `host`. The error says why others could not reach it.
pub(super) async fn locate(host: &str, caller: &Caller) -> Result<Whereabouts, String> {
    let found = tokio::net::lookup_host((host, 0)).await.ok();
    // Hadoop's clients dial IPv4.
    let advertised = (found.and_then(|found| found.map(|address| address.ip()).min_by_key(IpAddr::is_ipv6)))
        .ok_or_else(|| format!("the NameNode cannot look up its name {host:?}; check its --advertise"))?;
    judge(advertised, caller.address.ip().to_canonical(), caller.local_address.ip().to_canonical())
}

fn judge(advertised: IpAddr, source: IpAddr, namenode: IpAddr) -> Result<Whereabouts, String> {
    let is_beside_namenode = source.is_loopback() || source == namenode;
    if advertised.is_unspecified() {
        return Ok(Whereabouts { ip: source, shares_namenode_address: is_beside_namenode });
    }
    if advertised.is_loopback() && !is_beside_namenode {
        return Err(format!("no other host can reach it at {advertised}; start it with --listen 0.0.0.0:9866"));
    }
    Ok(Whereabouts { ip: advertised, shares_namenode_address: false })
}

/// How `caller` reaches a node.
pub(super) fn route(node: &Node, caller: &Caller) -> DatanodeInfo {
    if let Some(outside) = node.outside.as_ref().filter(|_| caller.is_outside) {
        let id = DatanodeId { uuid: node.id.uuid.clone(), ..outside.clone() };
        return DatanodeInfo { id, inside_address: Some(node.id.transfer_address()), ..DatanodeInfo::default() };
    }
    let mut id = node.id.clone();
    if node.shares_namenode_address {
        id.ip_address = caller.local_address.ip().to_canonical().to_string();
    }
    DatanodeInfo { id, ..DatanodeInfo::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(advertised: &str, source: &str, namenode: &str) -> Result<(String, bool), String> {
        let [advertised, source, namenode] = [advertised, source, namenode].map(|ip| ip.parse().unwrap());
        judge(advertised, source, namenode).map(|found| (found.ip.to_string(), found.shares_namenode_address))
    }

    #[test]
    fn a_node_is_where_it_says_or_else_where_it_calls_from() {
        assert_eq!(found("0.0.0.0", "192.0.2.2", "192.0.2.1"), Ok(("192.0.2.2".into(), false)));
        assert_eq!(found("0.0.0.0", "192.0.2.1", "192.0.2.1"), Ok(("192.0.2.1".into(), true)));
        assert_eq!(found("192.0.2.9", "192.0.2.2", "192.0.2.1"), Ok(("192.0.2.9".into(), false)));
        assert_eq!(found("127.0.0.1", "127.0.0.1", "127.0.0.1"), Ok(("127.0.0.1".into(), false)));
        assert!(found("127.0.0.1", "192.0.2.2", "192.0.2.1").unwrap_err().contains("--listen"));
    }
}
