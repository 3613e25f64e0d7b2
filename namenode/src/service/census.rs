//! How all the blocks are doing. A census looks at every one, and lets go of the locks after each page.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use tokio::sync::Mutex;

use crate::{cluster::BlockHealth, core::Core, ids::InodeId};

/// As many as a person reads. `fsck` names them all.
const FILES_AT_RISK_MAX: usize = 20;
/// A census that took long is reused for this many times as long, so that asking often costs a twentieth of a core.
const REUSE_FACTOR: u32 = 20;
/// A census quicker than this is never reused.
const TIME_NEGLIGIBLE: Duration = Duration::from_millis(20);
/// Nor is one of so few pages, however long a busy machine made it take.
const PAGES_NEGLIGIBLE: usize = 100;

/// Counts of finished blocks.
#[derive(Clone, Default)]
pub(super) struct Census {
    pub(super) missing: u64,
    pub(super) missing_unreplicated: u64,
    pub(super) under_replicated: u64,
    pub(super) endangered: u64,
    pub(super) over_replicated: u64,
    pub(super) misplaced: u64,
    pub(super) damaged: u64,
    /// The files of the blocks in most danger, after how many good replicas such a block has left.
    pub(super) files_at_risk: BTreeSet<(usize, InodeId)>,
}

impl Census {
    fn add(&mut self, block: &BlockHealth, file: impl FnOnce() -> InodeId) {
        let (is_missing, is_short) = (block.is_missing(), block.is_under_replicated());
        let left = block.readable;
        self.missing += u64::from(is_missing);
        self.missing_unreplicated += u64::from(is_missing && block.wanted == 1);
        self.under_replicated += u64::from(is_short);
        self.endangered += u64::from(is_short && left == 1);
        self.over_replicated += u64::from(block.is_over_replicated());
        self.misplaced += u64::from(block.is_misplaced);
        self.damaged += u64::from(block.damaged > 0);
        if is_missing || is_short {
            self.note_risk(left, file());
        }
    }

    fn note_risk(&mut self, left: usize, file: InodeId) {
        let files = &mut self.files_at_risk;
        let known = files.iter().find(|&&(_, known)| known == file).copied();
        known.map(|known| files.remove(&known));
        files.insert((known.map_or(left, |(fewest, _)| fewest.min(left)), file));
        if files.len() > FILES_AT_RISK_MAX {
            files.pop_last();
        }
    }
}

/// The last census, while it may be reused.
#[derive(Default)]
pub(super) struct Registrar(Mutex<Option<(Census, Instant)>>);

impl Registrar {
    pub(super) async fn census(&self, core: &Core) -> Census {
        let mut last = self.0.lock().await;
        let began = Instant::now();
        if let Some((census, _)) = last.as_ref().filter(|&&(_, until)| began < until) {
            return census.clone();
        }
        let (mut census, pages) = (Census::default(), core.state.read().files.blocks.page_numbers());
        for &page in &pages {
            {
                let state = core.state.read();
                let cluster = core.cluster.read();
                for (id, block) in cluster.page_health(&state, page, began).filter(|(_, block)| !block.is_open) {
                    census.add(&block, || state.files.blocks.get(id).expect("the block was just listed").file);
                }
            }
            tokio::task::yield_now().await;
        }
        let until = began + began.elapsed().saturating_sub(TIME_NEGLIGIBLE) * REUSE_FACTOR;
        *last = (pages.len() > PAGES_NEGLIGIBLE).then(|| (census.clone(), until));
        census
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_files_are_kept_once_each() {
        let mut census = Census::default();
        (1..100).for_each(|file| census.note_risk(2, InodeId::new(file)));
        [(1, 500), (0, 7), (1, 7)].into_iter().for_each(|(left, file)| census.note_risk(left, InodeId::new(file)));
        let files: Vec<_> = census.files_at_risk.iter().map(|(_, file)| file.get()).collect();
        assert_eq!(files, [7, 500, 1, 2, 3, 4, 5, 6, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]);
    }
}
