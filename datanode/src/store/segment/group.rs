//! Group commit: records that arrive while the disk is busy share its next write and its next sync.
//!
//! Whoever finds no group waiting starts one and leads it: it waits for the group before, writes all that has joined
//! meanwhile, and tells the others.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use howdah_wire::checksum::{Checksum, META_HEADER_BYTES};
use parking_lot::{Mutex, MutexGuard};

use super::record::{Location, RECORD_HEADER_BYTES, Record};
use crate::store::Block;

type Outcome = Arc<OnceLock<io::Result<()>>>;

/// Records that are written together.
#[derive(Default)]
pub(in crate::store) struct Group {
    pub(super) records: Vec<Record>,
    /// The records as they will be stored, but with blank headers.
    pub(super) bytes: Vec<u8>,
    pub(super) durably: bool,
}

impl Group {
    pub(in crate::store) fn push(&mut self, record: Record, body: &[&[u8]]) {
        self.records.push(record);
        self.bytes.extend([0; RECORD_HEADER_BYTES as usize]);
        body.iter().for_each(|part| self.bytes.extend_from_slice(part));
    }

    pub(in crate::store) fn push_data(
        &mut self,
        block: Block,
        checksum: Checksum,
        (sums, data): (&[u8], &[u8]),
        cancels: Option<Location>,
    ) {
        let (meta_bytes, data_bytes) = ((META_HEADER_BYTES + sums.len()) as u32, data.len() as u32);
        self.push(Record { block, meta_bytes, data_bytes, cancels }, &[&checksum.meta_header(), sums, data]);
    }
}

/// Writes one group at a time to a `T`.
pub(in crate::store) struct GroupCommit<T> {
    destination: Mutex<T>,
    waiting: Mutex<Option<(Group, Outcome)>>,
}

impl<T> GroupCommit<T> {
    pub(in crate::store) fn new(destination: T) -> Self {
        Self { destination: Mutex::new(destination), waiting: Mutex::new(None) }
    }

    /// The destination, between two groups.
    pub(in crate::store) fn lock(&self) -> MutexGuard<'_, T> {
        self.destination.lock()
    }

    /// Adds records to the waiting group, and returns once its leader's `write` has.
    pub(in crate::store) fn commit(
        &self,
        durably: bool,
        add: impl FnOnce(&mut Group),
        write: impl FnOnce(&mut T, Group) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut waiting = self.waiting.lock();
        let leads = waiting.is_none();
        let (group, outcome) = waiting.get_or_insert_default();
        add(group);
        group.durably |= durably;
        let outcome = Arc::clone(outcome);
        drop(waiting);
        if leads {
            let mut destination = self.lock();
            let (group, _) = self.waiting.lock().take().expect("only its leader takes a group");
            outcome.set(write(&mut destination, group)).expect("only its leader settles a group");
        }
        outcome.wait().as_ref().copied().map_err(|error| io::Error::new(error.kind(), error.to_string()))
    }
}
