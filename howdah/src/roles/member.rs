//! A DataNode, with its worker.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::Result;
use howdah_datanode::{Advertising, DataNode};
use howdah_gate::{Audience, Gate};
use howdah_wire::settings::Settings;
use howdah_worker::{Account, Worker};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::own_client;
use crate::ports::datanode_web_port;

pub(crate) struct Member {
    pub(crate) datanode: DataNode,
    worker: Worker,
    _serving: DropGuard,
}

impl Member {
    pub(crate) async fn start(
        dir: PathBuf,
        listen: SocketAddr,
        advertising: Advertising,
        namenodes: &[String],
        settings: Settings,
        gate: Gate,
    ) -> Result<Self> {
        let client = own_client(&settings, namenodes)?;
        let web = datanode_web_port(listen, &settings)?;
        let datanode = DataNode::start(howdah_datanode::Config {
            dir: dir.clone(),
            listen,
            advertising,
            http_port: web.local_addr()?.port(),
            namenodes: client.rpc().route().clone(),
            settings: settings.clone(),
            gate: gate.clone(),
        })
        .await?;
        let account = task_account(&dir, &settings)?;
        let (pages, serving) = (howdah_web::datanode_router(datanode.probe()), CancellationToken::new());
        tokio::spawn(howdah_gate::http::serve(web, pages, gate.clone(), Audience::Metrics, serving.clone()));
        let worker = Worker::start(howdah_worker::Config {
            dir,
            listen: listen.ip(),
            datanode: datanode.id().clone(),
            client,
            settings,
            gate,
            account,
            default_hadoop_home: crate::hadoop_client::link(),
        })?;
        Ok(Self { datanode, worker, _serving: serving.drop_guard() })
    }

    pub(crate) async fn stop(self) {
        self.worker.stop().await;
        self.datanode.stop().await;
    }
}

/// The account of `--task-user`, which must not be able to read the DataNode's directories or the secret.
fn task_account(dir: &Path, settings: &Settings) -> Result<Option<Account>> {
    let mut private = howdah_datanode::named_volumes(settings)?;
    private.extend([dir.to_owned()].into_iter().chain(settings.secret_file()));
    settings
        .trimmed(howdah_worker::keys::TASK_USER.key)
        .map(|name| howdah_worker::task_account(&name, &private))
        .transpose()
}
