//! The state as a stream of pages, which is what a checkpoint stores.
//!
//! Pages are a stored format, encoded by position, and [`PageKey::table`] numbers are part of it. Whatever can be
//! derived is left out, and rebuilt when the stream is restored.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;

use super::State;

const META_TABLE: u8 = 0;

/// Calls a macro with the number and the place of each stored table. A number is never given to another layout.
macro_rules! for_each_table {
    ($visit:ident) => {
        $visit!(2, tree.profiles.table);
        $visit!(4, files.lists);
        $visit!(5, files.leases);
        $visit!(6, retries.calls.table);
        $visit!(7, retries.marks.table);
        $visit!(8, extras.xattrs);
        $visit!(9, extras.quotas);
        $visit!(10, files.stranded);
        $visit!(11, tree.inodes);
        $visit!(12, files.blocks);
    };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PageKey {
    pub(crate) table: u8,
    pub(crate) number: u64,
}

/// A page that no longer changes.
pub(crate) trait StoredPage: Send + Sync {
    fn encode(&self) -> Vec<u8>;
}

impl<T: Serialize + Send + Sync> StoredPage for T {
    fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("pages are plain data")
    }
}

impl State {
    /// The state at this index, in no order. It costs a pointer per page, and later commands do not change it.
    pub(crate) fn pages(&self) -> Vec<(PageKey, Arc<dyn StoredPage>)> {
        let mut pages: Vec<(_, Arc<dyn StoredPage>)> =
            vec![(PageKey { table: META_TABLE, number: 0 }, Arc::new(self.meta.clone()))];
        macro_rules! add {
            ($table:literal, $($place:tt)+) => {
                let rows = self.$($place)+.pages();
                pages.extend(rows.map(|(number, page)| (PageKey { table: $table, number }, Arc::clone(page) as _)));
            };
        }
        for_each_table!(add);
        pages
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ImageError {
    #[error("a page belongs to the unknown table {0}")]
    UnknownTable(u8),
    #[error("a page cannot be decoded: {0}")]
    Undecodable(#[from] postcard::Error),
}

/// Gathers pages into a state, from any number of threads. The caller checks that they are intact and all there before
/// it finishes.
#[derive(Default)]
pub(crate) struct Restorer(Mutex<State>);

impl Restorer {
    pub(crate) fn add(&self, key: PageKey, bytes: &[u8]) -> Result<(), ImageError> {
        if key.table == META_TABLE {
            self.0.lock().meta = postcard::from_bytes(bytes)?;
            return Ok(());
        }
        macro_rules! restore {
            ($table:literal, $($place:tt)+) => {
                if key.table == $table {
                    // Before the lock is taken.
                    let page = postcard::from_bytes(bytes)?;
                    self.0.lock().$($place)+.restore_page(key.number, page);
                    return Ok(());
                }
            };
        }
        for_each_table!(restore);
        Err(ImageError::UnknownTable(key.table))
    }

    pub(crate) fn finish(self) -> State {
        let mut state = self.0.into_inner();
        state.tree.reindex(|tree, file, inode| state.files.weight_of_file(tree, file, inode));
        state.retries.calls.reindex();
        state.retries.marks.reindex();
        state
    }
}
