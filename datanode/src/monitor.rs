//! What a DataNode says about itself to whoever watches it.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, SystemTime},
};

use howdah_wire::{
    meter::Meter,
    proto::{howdah::DatanodeActivity, node::Usage},
};
use parking_lot::Mutex;

use crate::node::Node;

/// The operations of the transfer port that are timed.
#[derive(Clone, Copy)]
pub(crate) enum Transfer {
    Read,
    Write,
    Checksum,
    /// A reader on this host was given a replica's files.
    HandOver,
    /// A replica was sent to a pipeline's newcomer.
    Copy,
}

/// In the order of [`Transfer`].
const TRANSFER_NAMES: [&str; 5] = ["read", "write", "checksum", "hand_over", "copy"];

pub(crate) struct Monitor {
    started: SystemTime,
    /// Why the node is not in touch with its NameNode.
    estrangement: Mutex<Option<String>>,
    transfers: [Meter; TRANSFER_NAMES.len()],
    received_bytes: AtomicU64,
    sent_bytes: AtomicU64,
}

impl Default for Monitor {
    fn default() -> Self {
        Self {
            started: SystemTime::now(),
            estrangement: Mutex::new(Some("it has not reported yet".to_owned())),
            transfers: Default::default(),
            received_bytes: AtomicU64::new(0),
            sent_bytes: AtomicU64::new(0),
        }
    }
}

impl Monitor {
    /// With no cause, the node is registered and its full report is in.
    pub(crate) fn note_link(&self, cause_of_break: Option<String>) {
        *self.estrangement.lock() = cause_of_break;
    }

    pub(crate) fn note_transfer(&self, transfer: Transfer, elapsed: Duration, has_failed: bool, traffic: Traffic) {
        self.transfers[transfer as usize].record(elapsed, has_failed);
        self.received_bytes.fetch_add(traffic.received_bytes, Relaxed);
        self.sent_bytes.fetch_add(traffic.sent_bytes, Relaxed);
    }

    pub(crate) fn add_traffic(&self, usage: Usage) -> Usage {
        Usage { received_bytes: self.received_bytes.load(Relaxed), sent_bytes: self.sent_bytes.load(Relaxed), ..usage }
    }
}

/// What has passed over a connection.
pub(crate) struct Traffic {
    pub(crate) received_bytes: u64,
    pub(crate) sent_bytes: u64,
}

/// May wait for the disks.
pub(crate) fn activity(node: &Node) -> DatanodeActivity {
    let (monitor, usage) = (&node.monitor, node.usage());
    let has_no_volume = !usage.volumes.is_empty() && usage.volumes.iter().all(|volume| volume.has_failed());
    let not_ready = match monitor.estrangement.lock().as_ref() {
        _ if has_no_volume => "every volume has failed".to_owned(),
        Some(cause) => format!("waiting for the NameNode: {cause}"),
        None => String::new(),
    };
    DatanodeActivity {
        id: Some(node.id.clone()),
        cluster_id: node.cluster_id.get().cloned().unwrap_or_default(),
        started_ms: monitor.started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as u64,
        not_ready,
        usage: Some(usage),
        transfers: monitor.transfers.iter().zip(TRANSFER_NAMES).map(|(meter, name)| meter.read(name)).collect(),
    }
}
