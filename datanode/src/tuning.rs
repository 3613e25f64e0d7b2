//! A DataNode's settings, read and checked once.

use std::{path::PathBuf, time::Duration};

use howdah_wire::settings::{self, Setting, Settings};

use crate::{keys::*, store::Policy};

/// Stands in for a timeout of zero, which Hadoop reads as none.
const FOREVER: Duration = Duration::from_hours(24 * 365);

pub(crate) struct Tuning {
    pub(crate) policy: Policy,
    /// Empty leaves it to the NameNode.
    pub(crate) rack: String,
    /// Absent if the scrubber looks only at suspects.
    pub(crate) scrubbing: Option<Scrubbing>,
    /// The most that the node sends in copies. Zero is no limit.
    pub(crate) copy_bytes_per_second: u64,
    /// The name to advertise, where the address that the node listens on does not give it.
    pub(crate) host_name: Option<String>,
    /// How long a client may stall in the middle of an operation.
    pub(crate) client_timeout: Duration,
    /// How long a connection may idle between operations.
    pub(crate) keepalive: Duration,
    node_timeout: Duration,
}

#[derive(Clone, Copy)]
pub(crate) struct Scrubbing {
    /// For each volume, while no client uses it.
    pub(crate) bytes_per_second: u64,
    /// From the beginning of one pass to that of the next, if the first has ended by then.
    pub(crate) period: Duration,
}

impl Scrubbing {
    /// As in Hadoop, a negative period or a rate of zero turns it off, and a period of zero is the default.
    fn from_settings(settings: &Settings) -> Result<Option<Self>, settings::Error> {
        let bytes_per_second = SCRUB_BANDWIDTH.size(settings)?;
        if bytes_per_second == 0 || settings.trimmed(SCRUB_PERIOD.key).is_some_and(|period| period.starts_with('-')) {
            return Ok(None);
        }
        let period = match SCRUB_PERIOD.duration(settings)? {
            Duration::ZERO => SCRUB_PERIOD.duration(&Settings::default())?,
            period => period,
        };
        Ok(Some(Self { bytes_per_second, period }))
    }
}

/// The volumes that the settings name. As in Hadoop, each may be a `file:` URI, and start with a storage type such as
/// `[SSD]`, which makes no difference here.
pub fn named_volumes(settings: &Settings) -> Result<Vec<PathBuf>, settings::Error> {
    let directory = |entry: &str| {
        let entry = entry.strip_prefix('[').map_or(Some(entry), |typed| Some(typed.split_once(']')?.1.trim()))?;
        let path = match entry.strip_prefix("file:") {
            Some(rest) => rest.strip_prefix("//").or(Some(rest)).filter(|path| path.starts_with('/'))?,
            None => Some(entry).filter(|path| !path.is_empty() && !path.contains("://"))?,
        };
        Some(PathBuf::from(path))
    };
    let parse = |list: &str| list.split(',').map(str::trim).filter(|it| !it.is_empty()).map(directory).collect();
    Ok(settings.parsed(VOLUMES.key, "local directories, with commas between them", parse)?.unwrap_or_default())
}

impl Tuning {
    pub(crate) fn from_settings(settings: &Settings) -> Result<Self, settings::Error> {
        let timeout = |setting: Setting| {
            setting.duration(settings).map(|value| if value.is_zero() { FOREVER } else { value.min(FOREVER) })
        };
        Ok(Self {
            policy: Policy {
                sync_on_close: SYNC_ON_CLOSE.boolean(settings)?,
                reserved_bytes: RESERVED.size(settings)?,
            },
            rack: RACK.text(settings),
            scrubbing: Scrubbing::from_settings(settings)?,
            copy_bytes_per_second: COPY_BANDWIDTH.size(settings)?,
            host_name: settings.trimmed(HOST_NAME.key),
            client_timeout: timeout(CLIENT_TIMEOUT)?,
            keepalive: timeout(KEEPALIVE)?,
            node_timeout: timeout(NODE_TIMEOUT)?,
        })
    }

    /// How long to wait for a pipeline of `nodes`. Each node adds a twelfth (Hadoop's 5 s in 60), so that the one next
    /// to a silent node gives up first, and blames the right one.
    pub(crate) fn pipeline_timeout(&self, nodes: usize) -> Duration {
        self.node_timeout + self.node_timeout / 12 * nodes as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn volumes_are_read_as_hadoop_writes_them() {
        let named = |list: &str| named_volumes(&[(VOLUMES.key.to_owned(), list.to_owned())].into_iter().collect());
        let list = "/a,\r\n  [SSD]file:///größe 2, [DISK] file:/c,relative,";
        assert_eq!(named(list).unwrap(), ["/a", "/größe 2", "/c", "relative"].map(PathBuf::from));
        assert_eq!(named(" ").unwrap(), [] as [PathBuf; 0]);
        for bad in ["hdfs://host/a", "file://host/a", "[SSD/a", "[SSD]"] {
            assert!(named(bad).is_err(), "{bad}");
        }
    }
}
