//! The addresses that a DataNode binds, and the ones that it advertises, which need not be the same.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs},
    str::FromStr,
};

use howdah_wire::{
    proto::hdfs::DatanodeId,
    settings::{self, Settings},
};

/// Where others find a node: `HOST`, or `HOST:PORT,IPC_PORT` if they also see its two ports under other numbers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Advertised {
    host: String,
    ports: Option<(u16, u16)>,
}

impl Advertised {
    /// A name, or an IP address without brackets.
    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn has_ports(&self) -> bool {
        self.ports.is_some()
    }
}

impl FromStr for Advertised {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let port = |text: &str| text.parse().ok().filter(|&port| port != 0);
            let (host, ports) = match text.split_once(',') {
                None => (text, None),
                Some((address, ipc_port)) => {
                    let (host, transfer_port) = address.rsplit_once(':')?;
                    (host, Some((port(transfer_port)?, port(ipc_port)?)))
                }
            };
            let host = host.trim_matches(['[', ']']);
            let is_name = !host.is_empty() && host.bytes().all(|it| it.is_ascii_alphanumeric() || b"-._".contains(&it));
            let is_valid = host.parse::<IpAddr>().map_or(is_name, |ip| !ip.is_unspecified());
            is_valid.then(|| Self { host: host.to_owned(), ports })
        };
        parse().ok_or("expected HOST, or HOST:PORT,IPC_PORT such as 192.0.2.7:9866,9867")
    }
}

/// What a node says about itself, where that is not simply what it listens on.
#[derive(Debug, Clone, Default)]
pub struct Advertising {
    /// To nodes and clients. The NameNode looks a name up at each registration.
    pub inside: Option<Advertised>,
    /// To clients that come through the NameNode's outside port. They look a name up themselves.
    pub outside: Option<Advertised>,
}

impl Advertising {
    /// The node's ids, inside and outside, from the one that describes its listeners.
    pub(crate) fn apply(&self, bound: DatanodeId, host_name: Option<String>) -> (DatanodeId, Option<DatanodeId>) {
        let as_advertised = |Advertised { host, ports }: &Advertised| {
            let (transfer_port, ipc_port) =
                ports.map_or((bound.transfer_port, bound.ipc_port), |(transfer, ipc)| (transfer.into(), ipc.into()));
            DatanodeId { ip_address: host.clone(), host_name: host.clone(), transfer_port, ipc_port, ..bound.clone() }
        };
        let inside = self.inside.as_ref().map_or_else(|| bound.clone(), as_advertised);
        let host_name = host_name.unwrap_or_else(|| inside.host_name.clone());
        (DatanodeId { host_name, ..inside }, self.outside.as_ref().map(as_advertised))
    }
}

/// Where the IPC port listens: by default on a free port beside the transfer port.
pub(crate) fn ipc_address(settings: &Settings, transfer: SocketAddr) -> Result<SocketAddr, settings::Error> {
    let resolve = |text: &str| text.to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6);
    let given = settings.parsed(crate::keys::IPC_ADDRESS.key, "an address such as 0.0.0.0:9867", resolve)?;
    Ok(given.unwrap_or(SocketAddr::new(transfer.ip(), 0)))
}

/// A name that leads to a node which listens on `address`.
pub(crate) fn host_name(address: IpAddr) -> String {
    if address.is_unspecified() {
        rustix::system::uname().nodename().to_string_lossy().into_owned()
    } else if address == Ipv4Addr::LOCALHOST {
        "localhost".to_owned()
    } else {
        address.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_advertised_address_has_both_ports_or_neither() {
        let parse = |text: &str| text.parse::<Advertised>().map(|Advertised { host, ports }| (host, ports)).ok();
        assert_eq!(parse("node-1.example"), Some(("node-1.example".into(), None)));
        assert_eq!(parse("[::1]:1,2"), Some(("::1".into(), Some((1, 2)))));
        for bad in ["", "0.0.0.0", "node:9866", "node:0,1", "node:1,70000", "node,1", "a b", "hdfs://node"] {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }
}
