//! The settings that a NameNode reads, under Hadoop's keys and with Hadoop's defaults unless noted.

use std::{sync::Arc, time::Duration};

use howdah_gate::Credential;
use howdah_wire::settings::{Error, Settings};

use crate::{cluster::Policy, topology::Topology};

pub(crate) const BLOCK_BYTES_MIN_KEY: &str = "dfs.namenode.fs-limits.min-block-size";
pub(crate) const BLOCKS_PER_FILE_MAX_KEY: &str = "dfs.namenode.fs-limits.max-blocks-per-file";

pub(crate) struct Options {
    /// What the NameNode proves to DataNodes.
    pub(crate) credential: Credential,
    pub(crate) replication: u16,
    pub(crate) replication_max: u16,
    pub(crate) block_bytes: u64,
    pub(crate) block_bytes_min: u64,
    pub(crate) blocks_per_file_max: usize,
    pub(crate) listing_entries_max: usize,
    pub(crate) checks_permissions: bool,
    pub(crate) supergroup: Arc<str>,
    /// Zero turns access times off.
    pub(crate) access_time_precision: Duration,
    /// A day, where Hadoop has no trash at all.
    pub(crate) trash_interval: Duration,
    pub(crate) trash_checkpoint_interval: Duration,
    /// Hadoop has no setting for this one.
    pub(crate) lease_soft_limit: Duration,
    pub(crate) lease_hard_limit: Duration,
    pub(crate) policy: Policy,
    pub(crate) topology: Topology,
    pub(crate) checkpoint_commands: u64,
    pub(crate) checkpoint_period: Duration,
    /// Stays free on the NameNode's disk, beside a checkpoint's room. Hadoop keeps 100 MB for both.
    pub(crate) reserved_bytes: u64,
}

impl Options {
    pub(crate) fn read(settings: &Settings) -> Result<Self, Error> {
        let (millisecond, second, minute) = (Duration::from_millis(1), Duration::from_secs(1), Duration::from_secs(60));
        let positive = |key: &str, unit, default| match settings.duration(key, unit, default)? {
            Duration::ZERO => Err(settings.invalid(key, "a time above zero")),
            duration => Ok(duration),
        };
        let heartbeat_interval = positive("dfs.heartbeat.interval", second, 3 * second)?;
        let recheck_interval = positive("dfs.namenode.heartbeat.recheck-interval", millisecond, 5 * minute)?;
        // Hadoop's clients read these two as well, and take fractions but no units.
        let minutes = |key| {
            settings.parsed(key, "a number of minutes", |text| {
                Duration::try_from_secs_f64(text.parse::<f64>().ok()? * 60.0).ok()
            })
        };
        let trash_interval = minutes("fs.trash.interval")?.unwrap_or(24 * 60 * minute);
        let threshold_percent =
            settings.parsed("howdah.namenode.balance-threshold-percent", "above 0, and at most 100", |text| {
                text.parse::<f64>().ok().filter(|&percent| 0.0 < percent && percent <= 100.0)
            })?;
        Ok(Self {
            credential: settings.secret()?.map_or(Credential::None, Credential::Secret),
            replication: settings.number("dfs.replication", 3)?,
            replication_max: settings.number("dfs.replication.max", 512)?,
            block_bytes: settings.size("dfs.blocksize", 128 << 20)?,
            block_bytes_min: settings.size(BLOCK_BYTES_MIN_KEY, 1 << 20)?,
            blocks_per_file_max: settings.number(BLOCKS_PER_FILE_MAX_KEY, 10_000)?,
            listing_entries_max: settings.number("dfs.ls.limit", 1_000)?.max(1),
            checks_permissions: settings.boolean("dfs.permissions.enabled", true)?,
            supergroup: settings.trimmed("dfs.permissions.superusergroup").as_deref().unwrap_or("supergroup").into(),
            access_time_precision: settings.duration("dfs.namenode.accesstime.precision", millisecond, 60 * minute)?,
            trash_interval,
            trash_checkpoint_interval: minutes("fs.trash.checkpoint.interval")?
                .filter(|interval| !interval.is_zero())
                .map_or(trash_interval, |interval| interval.min(trash_interval)),
            lease_soft_limit: positive("howdah.namenode.lease-soft-limit-sec", second, minute)?,
            lease_hard_limit: positive("dfs.namenode.lease-hard-limit-sec", second, 20 * minute)?,
            policy: Policy {
                heartbeat_interval,
                stale_after: positive("dfs.namenode.stale.datanode.interval", millisecond, 30 * second)?,
                dead_after: recheck_interval.saturating_mul(2).saturating_add(heartbeat_interval.saturating_mul(10)),
                streams_max: settings.number("dfs.namenode.replication.max-streams", 2)?.max(1),
                imbalance_max: threshold_percent.unwrap_or(10.0) / 100.0,
                balance_bytes_per_second: settings.size("dfs.datanode.balance.bandwidthPerSec", 100 << 20)?.max(1),
            },
            topology: Topology::read(settings)?,
            reserved_bytes: settings.size("dfs.namenode.resource.du.reserved", 16 << 20)?,
            checkpoint_commands: settings.number("dfs.namenode.checkpoint.txns", 1_000_000)?.max(1),
            checkpoint_period: positive("dfs.namenode.checkpoint.period", second, 60 * minute)?,
        })
    }
}
