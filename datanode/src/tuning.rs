//! The settings that a DataNode reads, under Hadoop's keys.

use std::time::Duration;

use howdah_wire::settings::{self, Settings};

use crate::store::Policy;

/// Stands in for a timeout of zero, which Hadoop reads as none.
const FOREVER: Duration = Duration::from_hours(24 * 365);

pub(crate) struct Tuning {
    pub(crate) policy: Policy,
    /// The name to advertise, where the address that the node listens on does not give it.
    pub(crate) host_name: Option<String>,
    /// How long a client may stall in the middle of an operation.
    pub(crate) client_timeout: Duration,
    /// How long a connection may idle between operations.
    pub(crate) keepalive: Duration,
    node_timeout: Duration,
}

impl Tuning {
    pub(crate) fn from_settings(settings: &Settings) -> Result<Self, settings::Error> {
        let timeout = |key, default_seconds| {
            let value = settings.duration(key, Duration::from_millis(1), Duration::from_secs(default_seconds));
            value.map(|value| if value.is_zero() { FOREVER } else { value.min(FOREVER) })
        };
        Ok(Self {
            policy: Policy {
                sync_on_close: settings.boolean("dfs.datanode.synconclose", true)?,
                reserved_bytes: settings.size("dfs.datanode.du.reserved", 0)?,
            },
            host_name: settings.trimmed("dfs.datanode.hostname").filter(|name| !name.is_empty()),
            client_timeout: timeout("dfs.datanode.socket.write.timeout", 480)?,
            keepalive: timeout("dfs.datanode.socket.reuse.keepalive", 4)?,
            node_timeout: timeout("dfs.client.socket-timeout", 60)?,
        })
    }

    /// How long to wait for a pipeline of `nodes`. Each node adds a twelfth (Hadoop's 5 s in 60), so that the one next
    /// to a silent node gives up first, and blames the right one.
    pub(crate) fn pipeline_timeout(&self, nodes: usize) -> Duration {
        self.node_timeout + self.node_timeout / 12 * nodes as u32
    }
}
