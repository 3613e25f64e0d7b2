//! `howdah up`, `namenode` and `datanode`: start, say how to connect, and serve until told to stop.

use std::path::Path;

use anyhow::Result;
use howdah_datanode::Advertising;
use howdah_namenode::Location;
use howdah_wire::settings::DEFAULT_FS;

use crate::{
    arguments::{Datanode, Namenode, Up, default_directory},
    client_settings, detach,
    keys::WEB_ADDRESS,
    ports::{Ports, TRANSFER_PORT},
    process::{StopSignals, say},
    report::{count, flagged},
    roles::{Cluster, Master, Member},
};

pub(crate) async fn up(up: Up) -> Result<()> {
    let mut signals = StopSignals::listen()?;
    let dir = up.dir.map_or_else(default_directory, Ok)?;
    let cluster = Cluster::start(&dir, up.namenodes, up.datanodes, &up.server).await?;
    if let Some(status) = signals.interrupting(cluster.settled()).await {
        let stopping = if up.detached {
            format!("howdah down --dir {}", quoted(&cluster.master.dir))
        } else {
            "Ctrl-C".to_owned()
        };
        let namenodes = match cluster.master.namenodes.len() {
            1 => String::new(),
            several => format!("{several} NameNodes and "),
        };
        say(&format!(
            "Howdah is up with {namenodes}{}.\n{}{}Stop it with {stopping}\n",
            count(cluster.members.len() as u64, "DataNode"),
            flagged(&status?.problems()),
            directions(&cluster.master)
        ))?;
        if up.detached {
            detach::leave_terminal(&dir)?;
        }
        signals.next().await;
    }
    signals.interrupting(cluster.stop()).await;
    Ok(())
}

pub(crate) async fn namenode(namenode: Namenode) -> Result<()> {
    let mut signals = StopSignals::listen()?;
    let Namenode { dir, peers, outside_port, server } = namenode;
    let ports = Ports::take(&server, &server.settings()?, outside_port)?;
    let peers = peers.into_iter().map(|address| Location { address, web_address: String::new() }).collect();
    let master = Master::start(&dir, &server, server.gate()?, ports, peers).await?;
    let mut joining = format!("howdah datanode --dir DIR --namenode {}", master.namenodes.join(","));
    if !master.addresses.rpc.ip().is_loopback() {
        joining += ", and on other hosts --listen 0.0.0.0:9866 and the same --secret-file as here";
    }
    say(&format!("The NameNode is up.\n{}Add DataNodes with {joining}\n", directions(&master)))?;
    signals.next().await;
    signals.interrupting(master.resign_and_stop()).await;
    Ok(())
}

pub(crate) async fn datanode(arguments: Datanode) -> Result<()> {
    let Datanode { dir, volumes, rack, namenode, advertise_outside, server } = arguments;
    let mut settings = server.settings()?;
    if !volumes.is_empty() {
        settings.set(howdah_datanode::keys::VOLUMES.key, volumes.join(","));
    }
    rack.into_iter().for_each(|rack| settings.set(howdah_datanode::keys::RACK.key, rack));
    let mut signals = StopSignals::listen()?;
    let listen = server.main_address(TRANSFER_PORT);
    let advertising = Advertising { inside: server.advertise.clone(), outside: advertise_outside };
    let member = Member::start(dir, listen, advertising, &namenode, settings, server.gate()?).await?;
    let (address, namenode) = (member.datanode.id().transfer_address(), namenode.join(","));
    say(&format!("The DataNode is up at {address}, and joins the NameNode at {namenode} as soon as that answers.\n"))?;
    signals.next().await;
    signals.interrupting(member.stop()).await;
    Ok(())
}

/// How to reach a master, set off by blank lines.
pub(crate) fn directions(master: &Master) -> String {
    format!(
        "\n  Files     {}\n  Web view  http://{}/\n  Stored in {}\n\n\
         Point dfs, mrjob and Hadoop's own commands at it with\n\n  export HADOOP_CONF_DIR={}\n\n",
        master.settings.get(DEFAULT_FS).unwrap_or_default(),
        master.settings.get(WEB_ADDRESS.key).unwrap_or_default(),
        master.dir.display(),
        quoted(&client_settings::directory(&master.dir))
    )
}

/// A path that can be pasted into a shell.
pub(crate) fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).expect("a path holds no NUL").into_owned()
}
