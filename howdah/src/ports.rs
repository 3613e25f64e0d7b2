//! The ports of a NameNode's process, and a DataNode's for HTTP. All are taken before anything is written, so a refusal changes nothing.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use anyhow::{Result, ensure};
use howdah_datanode::Advertised;
use howdah_gate::listen;
use howdah_wire::settings::Settings;
use tokio::net::TcpListener;

use crate::{
    arguments::{Server, socket_address},
    keys::{DATANODE_WEB_ADDRESS, JOBS_ADDRESS, WEB_ADDRESS},
};

/// The ports that Hadoop's tutorials use.
const RPC_PORT: u16 = 9000;
const WEB_PORT: u16 = 9870;
const JOBS_PORT: u16 = 8032;
pub(crate) const TRANSFER_PORT: u16 = 9866;
const DATANODE_WEB_PORT: u16 = 9864;
/// Taken as well, if they are free.
const SPARE_RPC_PORTS: [u16; 2] = [8020, 10020];
const SPARE_WEB_PORTS: [u16; 2] = [8088, 19888];

#[derive(Clone, Copy)]
pub(crate) struct Addresses {
    pub(crate) rpc: SocketAddr,
    pub(crate) jobs: SocketAddr,
    pub(crate) web: SocketAddr,
}

impl Addresses {
    /// Those of a cluster that was told nothing else.
    pub(crate) fn usual() -> Self {
        let [rpc, jobs, web] = [RPC_PORT, JOBS_PORT, WEB_PORT].map(|port| (Ipv4Addr::LOCALHOST, port).into());
        Self { rpc, jobs, web }
    }
}

pub(crate) struct Ports {
    pub(crate) addresses: Addresses,
    /// Each serves every protocol.
    pub(crate) rpc: Vec<TcpListener>,
    /// The same, for clients beyond the network of the nodes.
    pub(crate) outside: Option<TcpListener>,
    pub(crate) web: Vec<TcpListener>,
}

impl Server {
    /// The address that `--listen` gave, or else loopback with the usual port or a free one.
    pub(crate) fn main_address(&self, usual_port: u16) -> SocketAddr {
        self.listen.unwrap_or_else(|| SocketAddr::new(Ipv4Addr::LOCALHOST.into(), self.port(usual_port)))
    }

    fn port(&self, usual: u16) -> u16 {
        if self.free_ports { 0 } else { usual }
    }
}

impl Ports {
    pub(crate) fn take(server: &Server, settings: &Settings, outside_port: Option<u16>) -> Result<Self> {
        ensure!(
            !server.advertise.as_ref().is_some_and(Advertised::has_ports),
            "only `howdah datanode` can advertise other ports than its own; give --advertise a host alone"
        );
        let main = server.main_address(RPC_PORT);
        let beside = |port| SocketAddr::new(main.ip(), port);
        let chosen = |key, usual| -> Result<TcpListener> {
            Ok(listen(given_address(settings, key)?.unwrap_or(beside(server.port(usual))))?)
        };
        let mut rpc = vec![listen(main)?, chosen(JOBS_ADDRESS.key, JOBS_PORT)?];
        let mut web = vec![chosen(WEB_ADDRESS.key, WEB_PORT)?];
        let addresses = Addresses { rpc: rpc[0].local_addr()?, jobs: rpc[1].local_addr()?, web: web[0].local_addr()? };
        let outside = outside_port.map(|port| listen(beside(port))).transpose()?;
        if !server.free_ports {
            rpc.extend(SPARE_RPC_PORTS.into_iter().filter_map(|port| listen(beside(port)).ok()));
            web.extend(SPARE_WEB_PORTS.into_iter().filter_map(|port| listen(beside(port)).ok()));
        }
        Ok(Self { addresses, rpc, outside, web })
    }

    /// Free ones, for one more NameNode in the same process.
    pub(crate) fn any_beside(first: SocketAddr) -> Result<Self> {
        let (rpc, web) = (listen(SocketAddr::new(first.ip(), 0))?, listen(SocketAddr::new(first.ip(), 0))?);
        let addresses = Addresses { rpc: rpc.local_addr()?, jobs: rpc.local_addr()?, web: web.local_addr()? };
        Ok(Self { addresses, rpc: vec![rpc], outside: None, web: vec![web] })
    }
}

/// Several DataNodes may share a host, so one whose usual port is taken, or that has a free one for blocks, takes any.
pub(crate) fn datanode_web_port(transfer: SocketAddr, settings: &Settings) -> Result<TcpListener> {
    let beside = |port| listen(SocketAddr::new(transfer.ip(), port));
    Ok(match given_address(settings, DATANODE_WEB_ADDRESS.key)? {
        Some(given) => listen(given)?,
        None if transfer.port() == 0 => beside(0)?,
        None => beside(DATANODE_WEB_PORT).or_else(|_| beside(0))?,
    })
}

fn given_address(settings: &Settings, key: &str) -> Result<Option<SocketAddr>> {
    Ok(settings.parsed(key, "an address such as localhost:9870", |text| socket_address(text).ok())?)
}

/// The `host:port` at which people and clients on this host reach a listener.
pub(crate) fn name_of(address: SocketAddr) -> String {
    if address.ip().is_unspecified() || address.ip() == IpAddr::from(Ipv4Addr::LOCALHOST) {
        format!("localhost:{}", address.port())
    } else {
        address.to_string()
    }
}

/// The same for every host, if `--advertise` gave a name.
pub(crate) fn advertised_name_of(address: SocketAddr, host: Option<&str>) -> String {
    match host {
        Some(ipv6) if ipv6.contains(':') => format!("[{ipv6}]:{}", address.port()),
        Some(host) => format!("{host}:{}", address.port()),
        None => name_of(address),
    }
}

/// The same for the process's own roles, with no name to look up.
pub(crate) fn own_route_to(address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() { SocketAddr::new(Ipv4Addr::LOCALHOST.into(), address.port()) } else { address }
}
