//! What the rows on small files share.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{StreamExt, stream};
use howdah_client::DfsPath;
use howdah_integration::{Site, block_on, seeded_bytes};

pub(crate) const SMALL_FILE_BYTES: usize = 4 << 10;

/// Rounds write to new places rather than delete, since blocks are freed later, perhaps in the other side's round.
pub(crate) fn unused_directory() -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    format!("/round-{}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// Checks that `directory` holds so many files of that length.
pub(crate) fn check_files(site: &dyn Site, directory: &str, files: usize, file_bytes: usize) {
    let summary = block_on(site.client().content_summary(&DfsPath::new(directory).unwrap())).unwrap();
    assert_eq!((summary.file_count, summary.length), (files as u64, (files * file_bytes) as u64));
}

/// Writes small files, as a row's preparation.
pub(crate) fn fill(site: &dyn Site, paths: impl Iterator<Item = String> + Send) {
    const WRITERS: usize = 64;
    let (client, content) = (&site.client(), &seeded_bytes(1, SMALL_FILE_BYTES));
    let write = |path: String| async move { client.write(&DfsPath::new(path).unwrap(), content).await.unwrap() };
    block_on(stream::iter(paths).for_each_concurrent(WRITERS, write));
}
