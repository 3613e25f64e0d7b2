//! Masters and members in one process.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use futures_util::future::{join_all, try_join_all};
use howdah_datanode::Advertising;
use howdah_namenode::Location;
use howdah_wire::{
    proto::howdah::{ClusterStatus, ClusterStatusRequest},
    settings::Settings,
};

use super::{Master, Member, NAMENODE_DIRECTORY};
use crate::{
    arguments::{NAMENODES_MAX, Server},
    ports::{Ports, advertised_name_of, own_route_to},
};

const DATANODES_DEFAULT: u16 = 3;
/// A large DataNode takes some seconds to load and report.
const JOIN_WAIT_MS: u32 = 30_000;

pub(crate) struct Cluster {
    /// The first, whose directory is the cluster's.
    pub(crate) master: Master,
    further_masters: Vec<Master>,
    pub(crate) members: Vec<Member>,
}

impl Cluster {
    /// Each count is as last time unless it is given.
    pub(crate) async fn start(
        dir: &Path,
        namenodes: Option<u16>,
        datanodes: Option<u16>,
        server: &Server,
    ) -> Result<Self> {
        let member_dir = |number: u16| dir.join(member_name(number));
        let master_dir =
            |number: u16| if number == 1 { dir.to_owned() } else { dir.join(format!("{NAMENODE_DIRECTORY}-{number}")) };
        let existing = (1..=u16::MAX).take_while(|&number| member_dir(number).exists()).last();
        let count = datanodes.or(existing).unwrap_or(DATANODES_DEFAULT);
        if let Some(existing) = existing {
            ensure!(
                count >= existing,
                "{} has {existing} DataNodes, and files would be missing with {count}; leave out --datanodes",
                dir.display()
            );
        }
        // One of them may have been deleted, to see it come back.
        let existing = (2..=NAMENODES_MAX).rfind(|&number| master_dir(number).exists()).unwrap_or(1);
        let master_count = namenodes.unwrap_or(existing);
        ensure!(
            master_count >= existing,
            "{} has {existing} NameNodes, which decide by majority; leave out --namenodes",
            dir.display()
        );

        let (gate, settings) = (server.gate()?.for_one_process(), server.settings()?);
        let volumes = howdah_datanode::named_volumes(&settings)?;
        let mut ports = vec![Ports::take(server, &settings, None)?];
        for _ in 1..master_count {
            ports.push(Ports::any_beside(ports[0].addresses.rpc)?);
        }
        let name_of = |address| advertised_name_of(address, server.advertised_host());
        let locate =
            |it: &Ports| Location { address: name_of(it.addresses.rpc), web_address: name_of(it.addresses.web) };
        let peers: Vec<_> = ports.iter().filter(|_| master_count > 1).map(locate).collect();
        let routes: Vec<_> = ports.iter().map(|ports| own_route_to(ports.addresses.rpc).to_string()).collect();
        let mut further_masters = Vec::new();
        for (number, ports) in (1..).zip(ports) {
            further_masters.push(Master::start(&master_dir(number), server, gate.clone(), ports, peers.clone()).await?);
        }
        let master = further_masters.remove(0);

        let listen = SocketAddr::new(master.addresses.rpc.ip(), 0);
        let start = |number| {
            let advertising = Advertising { inside: server.advertise.clone(), outside: None };
            let settings = with_own_volumes(&master.settings, &volumes, number);
            Member::start(member_dir(number), listen, advertising, &routes, settings, gate.clone())
        };
        let members = try_join_all((1..=count).map(start)).await?;
        Ok(Self { master, further_masters, members })
    }

    /// Waits until every member has joined, or it is plain that one will not.
    pub(crate) async fn settled(&self) -> Result<ClusterStatus> {
        if !self.further_masters.is_empty() {
            self.gather_namenodes().await?;
        }
        let request = ClusterStatusRequest {
            wait_until_writable_ms: JOIN_WAIT_MS,
            wait_for_datanodes: self.members.len() as u32,
            without_census: false,
        };
        Ok(self.master.client.rpc().call(&request).await?)
    }

    /// Makes this process's NameNodes the whole group. Their ports change, so one whose directory was lost is not known
    /// again by its address, and its former self would stay a member.
    async fn gather_namenodes(&self) -> Result<()> {
        let Master { client, namenodes, .. } = &self.master;
        for address in namenodes {
            client.add_namenode(address).await?;
        }
        for former in client.namenodes().await?.namenodes.iter().filter(|it| !namenodes.contains(&it.address)) {
            client.remove_namenode(&former.address).await?;
        }
        Ok(())
    }

    pub(crate) async fn stop(self) {
        let masters: Vec<_> = std::iter::once(self.master).chain(self.further_masters).collect();
        masters.iter().for_each(Master::stop_scheduling);
        join_all(self.members.into_iter().map(Member::stop)).await;
        join_all(masters.into_iter().map(Master::stop)).await;
    }
}

fn member_name(number: u16) -> String {
    format!("datanode-{number}")
}

/// The members of one process share its settings, so each takes a directory of its own on every volume.
fn with_own_volumes(settings: &Settings, volumes: &[PathBuf], number: u16) -> Settings {
    let own: Vec<_> = volumes.iter().map(|volume| volume.join(member_name(number)).display().to_string()).collect();
    let mut settings = settings.clone();
    settings.set(howdah_datanode::keys::VOLUMES.key, own.join(","));
    settings
}
