//! Which replicas have failed a check, and which ones somebody doubts.
//!
//! A damaged replica is kept and served, since readers verify, and its good parts may be the last. Its mark ends when it
//! is replaced, deleted or found sound. Marks outlive a restart, or the NameNode would count the replica as good again.

use std::{
    collections::BTreeSet,
    fs, io,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use parking_lot::{Mutex, RwLock};
use tokio::sync::Notify;

use crate::envelope::{Format, about, is_too_new};

const FORMAT: Format = Format { name: "damaged", version: 1 };
/// Bounds what readers can queue. The scrubber comes to the others in its own time.
const SUSPECTS_MAX: usize = 4_096;

/// The blocks whose replica on one volume is damaged.
pub(super) struct Marks {
    path: PathBuf,
    block_ids: RwLock<BTreeSet<u64>>,
    is_saved: AtomicBool,
}

impl Marks {
    pub(super) fn load(path: PathBuf) -> io::Result<Self> {
        let decode = |body: &[u8]| body.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        let block_ids = match fs::read(&path).and_then(|file| FORMAT.open(&file).map(decode)) {
            Err(error) if is_too_new(&error) => return Err(about(&path)(error)),
            // The scrubber finds them again.
            loaded => loaded.unwrap_or_default(),
        };
        Ok(Self { path, block_ids: RwLock::new(block_ids), is_saved: AtomicBool::new(true) })
    }

    /// Makes the marks durable, if they have changed. Not for two threads at once.
    pub(super) fn save(&self) -> io::Result<()> {
        if self.is_saved.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        let body: Vec<u8> = self.all().into_iter().flat_map(u64::to_le_bytes).collect();
        howdah_disk::replace_file(&self.path, &FORMAT.wrap(&body))
            .inspect_err(|_| self.is_saved.store(false, Ordering::Relaxed))
    }

    pub(super) fn contains(&self, block_id: u64) -> bool {
        self.block_ids.read().contains(&block_id)
    }

    pub(super) fn count(&self) -> u64 {
        self.block_ids.read().len() as u64
    }

    pub(super) fn all(&self) -> Vec<u64> {
        self.block_ids.read().iter().copied().collect()
    }

    /// Sets or clears a mark, and says whether that changed it.
    pub(super) fn set(&self, block_id: u64, is_damaged: bool) -> bool {
        let mut block_ids = self.block_ids.write();
        let has_changed = if is_damaged { block_ids.insert(block_id) } else { block_ids.remove(&block_id) };
        self.is_saved.fetch_and(!has_changed, Ordering::Relaxed);
        has_changed
    }

    /// Clears the marks of those of some blocks whose replica is gone.
    pub(super) fn clear_where(&self, block_ids: impl Iterator<Item = u64>, is_gone: impl Fn(u64) -> bool) {
        for block_id in block_ids.filter(|&block_id| self.contains(block_id) && is_gone(block_id)) {
            self.set(block_id, false);
        }
    }
}

/// The blocks whose replica is to be checked at once.
#[derive(Default)]
pub(crate) struct Suspects {
    block_ids: Mutex<BTreeSet<u64>>,
    added: Notify,
}

impl Suspects {
    pub(crate) fn add(&self, block_id: u64) {
        let mut block_ids = self.block_ids.lock();
        if block_ids.len() < SUSPECTS_MAX && block_ids.insert(block_id) {
            self.added.notify_one();
        }
    }

    /// Waits for one. Not for two tasks at once.
    pub(crate) async fn next(&self) -> u64 {
        loop {
            if let Some(block_id) = self.block_ids.lock().pop_first() {
                return block_id;
            }
            self.added.notified().await;
        }
    }
}
