//! The state as a stream of pages, which is what a checkpoint stores.
//!
//! Pages are a stored format, encoded by position, and [`PageKey::table`] numbers are part of it. Whatever can be
//! derived is left out, and rebuilt when the stream is restored.

use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};

use super::State;
use crate::table::{Rows, Table};

const META_TABLE: u8 = 0;

/// Runs `$body` on each stored table, with its number.
macro_rules! for_each_table {
    ($state:expr, |$number:ident, $table:pat_param| $body:expr, $($borrow:tt)+) => {{
        { let ($number, $table) = (1, $($borrow)+ $state.tree.inodes); $body }
        { let ($number, $table) = (2, $($borrow)+ $state.tree.profiles.table); $body }
        { let ($number, $table) = (3, $($borrow)+ $state.files.blocks); $body }
        { let ($number, $table) = (4, $($borrow)+ $state.files.lists); $body }
        { let ($number, $table) = (5, $($borrow)+ $state.files.leases); $body }
        { let ($number, $table) = (6, $($borrow)+ $state.retries.calls.table); $body }
        { let ($number, $table) = (7, $($borrow)+ $state.retries.marks.table); $body }
        { let ($number, $table) = (8, $($borrow)+ $state.extras.xattrs); $body }
        { let ($number, $table) = (9, $($borrow)+ $state.extras.quotas); $body }
        { let ($number, $table) = (10, $($borrow)+ $state.files.stranded); $body }
    }};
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
        for_each_table!(self, |table, rows| {
            pages.extend(rows.pages().map(|(number, page)| (PageKey { table, number }, Arc::clone(page) as _)));
        }, &);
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

/// Gathers pages into a state. The caller checks that they are intact and all there before it finishes.
#[derive(Default)]
pub(crate) struct Restorer(State);

impl Restorer {
    pub(crate) fn add(&mut self, key: PageKey, bytes: &[u8]) -> Result<(), ImageError> {
        if key.table == META_TABLE {
            self.0.meta = postcard::from_bytes(bytes)?;
            return Ok(());
        }
        for_each_table!(self.0, |table, rows| if table == key.table {
            return restore(rows, key.number, bytes);
        }, &mut);
        Err(ImageError::UnknownTable(key.table))
    }

    pub(crate) fn finish(self) -> State {
        let mut state = self.0;
        state.tree.reindex(|tree, file| state.files.weight(tree, file));
        state.retries.calls.reindex();
        state.retries.marks.reindex();
        state
    }
}

fn restore<K, R>(table: &mut Table<K, R>, number: u64, bytes: &[u8]) -> Result<(), ImageError>
where
    K: Into<u64> + TryFrom<u64>,
    R: Rows + DeserializeOwned,
{
    table.restore_page(number, postcard::from_bytes(bytes)?);
    Ok(())
}
