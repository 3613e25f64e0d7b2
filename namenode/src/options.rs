//! A NameNode's settings, read and checked once.

use std::{sync::Arc, time::Duration};

use howdah_gate::Credential;
use howdah_wire::settings::{Error, Setting, Settings};

use crate::{cluster::Policy, keys::*, topology::Topology};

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
    pub(crate) trash_interval: Duration,
    pub(crate) trash_checkpoint_interval: Duration,
    pub(crate) lease_soft_limit: Duration,
    pub(crate) lease_hard_limit: Duration,
    pub(crate) policy: Policy,
    pub(crate) topology: Topology,
    pub(crate) checkpoint_commands: u64,
    pub(crate) checkpoint_period: Duration,
    /// Stays free on the NameNode's disk, beside a checkpoint's room.
    pub(crate) reserved_bytes: u64,
}

impl Options {
    pub(crate) fn read(settings: &Settings) -> Result<Self, Error> {
        let heartbeat_interval = HEARTBEAT_INTERVAL.positive_duration(settings)?;
        let recheck_interval = RECHECK_INTERVAL.positive_duration(settings)?;
        // Hadoop's clients read these two as well, and take fractions but no units.
        let minutes = |setting: Setting| {
            setting.parsed(settings, "a number of minutes", |text| {
                Duration::try_from_secs_f64(text.parse::<f64>().ok()? * 60.0).ok()
            })
        };
        let trash_interval = minutes(TRASH_INTERVAL)?;
        let threshold_percent = BALANCE_THRESHOLD.parsed(settings, "above 0, and at most 100", |text| {
            text.parse::<f64>().ok().filter(|&percent| 0.0 < percent && percent <= 100.0)
        })?;
        Ok(Self {
            credential: settings.secret()?.map_or(Credential::None, Credential::Secret),
            replication: REPLICATION.number(settings)?,
            replication_max: REPLICATION_MAX.number(settings)?,
            block_bytes: BLOCK_SIZE.size(settings)?,
            block_bytes_min: BLOCK_SIZE_MIN.size(settings)?,
            blocks_per_file_max: BLOCKS_PER_FILE_MAX.number(settings)?,
            listing_entries_max: LISTING_ENTRIES_MAX.number::<usize>(settings)?.max(1),
            checks_permissions: CHECKS_PERMISSIONS.boolean(settings)?,
            supergroup: SUPERGROUP.text(settings).into(),
            access_time_precision: ACCESS_TIME_PRECISION.duration(settings)?,
            trash_interval,
            trash_checkpoint_interval: match minutes(TRASH_CHECKPOINT_INTERVAL)? {
                Duration::ZERO => trash_interval,
                interval => interval.min(trash_interval),
            },
            lease_soft_limit: LEASE_SOFT_LIMIT.positive_duration(settings)?,
            lease_hard_limit: LEASE_HARD_LIMIT.positive_duration(settings)?,
            policy: Policy {
                heartbeat_interval,
                stale_after: STALE_INTERVAL.positive_duration(settings)?,
                dead_after: recheck_interval.saturating_mul(2).saturating_add(heartbeat_interval.saturating_mul(10)),
                streams_max: STREAMS_MAX.number::<usize>(settings)?.max(1),
                imbalance_max: threshold_percent / 100.0,
                balance_bytes_per_second: BALANCE_BANDWIDTH.size(settings)?.max(1),
            },
            topology: Topology::read(settings)?,
            reserved_bytes: RESERVED.size(settings)?,
            checkpoint_commands: CHECKPOINT_COMMANDS.number::<u64>(settings)?.max(1),
            checkpoint_period: CHECKPOINT_PERIOD.positive_duration(settings)?,
        })
    }
}
