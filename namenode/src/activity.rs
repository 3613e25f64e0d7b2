//! What clients have done since the start: how long each kind of call took, and the audit log.

use std::sync::OnceLock;

use howdah_wire::{meter::Meter, proto::howdah::Timing, rpc::Method};

use crate::audit::AuditLog;

pub(crate) struct Activity {
    /// By [`Method::NUMBER`], from the first such call on.
    calls: [OnceLock<(&'static str, Box<Meter>)>; 1 << u8::BITS],
    pub(crate) journal_syncs: Meter,
    pub(crate) audit: AuditLog,
}

impl Activity {
    pub(crate) fn new(audit: AuditLog) -> Self {
        Self { calls: std::array::from_fn(|_| OnceLock::new()), journal_syncs: Meter::default(), audit }
    }

    pub(crate) fn meter<M: Method>(&self) -> &Meter {
        &self.calls[usize::from(M::NUMBER)].get_or_init(|| (M::NAME, Box::default())).1
    }

    pub(crate) fn calls(&self) -> Vec<Timing> {
        self.calls.iter().filter_map(OnceLock::get).map(|(name, meter)| meter.read(name)).collect()
    }
}
