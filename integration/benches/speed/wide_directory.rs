//! Howdah against itself: calls in a directory of a million entries, and in an empty one of the same cluster.
//!
//! Names are hashes, so that they fall all over the directory rather than at its end. Each round takes its own files
//! away again.

use std::hash::{DefaultHasher, Hash, Hasher};

use howdah_client::DfsPath;
use howdah_integration::{Cluster, Site, block_on};
use howdah_wire::proto::hdfs::{DeleteRequest, RenameRequest};

use crate::{
    metadata::{create, pipeline},
    rounds::{Amount, Comparison, Sample, Scale, timed},
};

const ENTRIES: usize = 1_000_000;
/// Few beside [`ENTRIES`], so that the empty directory stays small.
const FILES_PER_ROUND: usize = 20_000;
const WIDE: &str = "/million";
const EMPTY: &str = "/nothing";

pub(crate) fn creates(scale: Scale) -> Comparison {
    compare(scale, |howdah, names, _| (timed(&howdah.servers(), || names.create(howdah)).0, names))
}

/// Each file gets a new name in the same directory.
pub(crate) fn renames(scale: Scale) -> Comparison {
    compare(scale, |howdah, old, new| {
        old.create(howdah);
        (timed(&howdah.servers(), || old.rename(howdah, new)).0, new)
    })
}

/// `work` gets two sets of unused names, and says which of them it left in use.
fn compare(scale: Scale, work: impl Fn(&Cluster, Names, Names) -> (Sample, Names)) -> Comparison {
    let (howdah, entries, count) = (Cluster::start(), scale.of(ENTRIES), scale.of(FILES_PER_ROUND));
    Names { directory: WIDE, series: 0, count: entries }.create(&howdah);
    let round = |directory, entries: usize| {
        let [first, second] = [1, 2].map(|series| Names { directory, series, count });
        let (sample, left) = work(&howdah, first, second);
        left.delete(&howdah);
        let summary = block_on(howdah.client().content_summary(&DfsPath::new(directory).unwrap())).unwrap();
        assert_eq!(summary.file_count, entries as u64);
        sample
    };
    scale.rounds(2, 7).compare(Amount::Operations(count), || round(WIDE, entries), || round(EMPTY, 0))
}

#[derive(Clone, Copy)]
struct Names {
    directory: &'static str,
    series: u8,
    count: usize,
}

impl Names {
    fn path(self, number: usize) -> String {
        let mut hash = DefaultHasher::new();
        (self.series, number).hash(&mut hash);
        format!("{}/{:016x}", self.directory, hash.finish())
    }

    fn create(self, howdah: &Cluster) {
        pipeline(howdah, self.count, async |connection, number| create(connection, self.path(number)).await);
    }

    fn rename(self, howdah: &Cluster, new: Self) {
        pipeline(howdah, self.count, async |connection, number| {
            let rename = RenameRequest { source: self.path(number), destination: new.path(number) };
            assert!(connection.namenode.call(&rename).await.unwrap().result);
        });
    }

    fn delete(self, howdah: &Cluster) {
        pipeline(howdah, self.count, async |connection, number| {
            let delete = DeleteRequest { path: self.path(number), recursive: false };
            assert!(connection.namenode.call(&delete).await.unwrap().result);
        });
    }
}
