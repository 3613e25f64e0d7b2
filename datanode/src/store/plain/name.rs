//! Where a plain replica's files lie.
//!
//! The data is `blk_<id>` and never moves. The sums are `blk_<id>_<stamp>.open` while the replica is written, and
//! `blk_<id>_<stamp>.meta` afterwards. So the name of one file holds all the state, and one rename changes it.

use std::path::{Path, PathBuf};

use crate::store::Block;

/// Blocks that are written together share a directory, and so its syncs.
const BLOCKS_PER_RUN: u64 = 1_024;
/// Holds a directory to some thousands of files on the largest disks.
const DIRECTORIES: u64 = 256;

/// What the name of a meta file says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Name {
    pub(super) block: Block,
    pub(super) is_finalized: bool,
}

impl Name {
    pub(super) fn parse(file_name: &str) -> Option<Self> {
        let (numbers, suffix) = file_name.strip_prefix("blk_")?.split_once('.')?;
        let (id, stamp) = numbers.split_once('_')?;
        let block = Block { id: id.parse::<i64>().ok()?.cast_unsigned(), stamp: stamp.parse().ok()? };
        ["open", "meta"].contains(&suffix).then_some(Self { block, is_finalized: suffix == "meta" })
    }

    pub(super) fn directory(self, root: &Path) -> PathBuf {
        root.join(format!("{:02x}", self.block.id / BLOCKS_PER_RUN % DIRECTORIES))
    }

    pub(super) fn data(self, root: &Path) -> PathBuf {
        self.directory(root).join(format!("blk_{}", self.block.id.cast_signed()))
    }

    pub(super) fn meta(self, root: &Path) -> PathBuf {
        let suffix = if self.is_finalized { "meta" } else { "open" };
        self.directory(root).join(format!("blk_{}_{}.{suffix}", self.block.id.cast_signed(), self.block.stamp))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_hadoops_and_parse_back() {
        let name = Name { block: Block { id: 1_073_742_849, stamp: 1_001 }, is_finalized: true };
        assert_eq!(name.data(Path::new("b")), Path::new("b/01/blk_1073742849"));
        assert_eq!(name.meta(Path::new("b")), Path::new("b/01/blk_1073742849_1001.meta"));
        assert_eq!(Name::parse("blk_1073742849_1001.meta"), Some(name));
        assert_eq!(
            Name::parse("blk_-1_2.open"),
            Some(Name { block: Block { id: u64::MAX, stamp: 2 }, is_finalized: false })
        );
        assert_eq!(["blk_1", "blk_1_2.meta.bak", "notes.txt"].map(Name::parse), [None; 3]);
    }
}
