//! Finding damage, remembering it, repairing it, and compacting around it.

use sha2::{Digest as _, Sha256};
use tokio_util::sync::CancellationToken;

use super::*;

/// Puts other bytes in the place of some that the files of a folder hold once.
fn overwrite(directory: &TempDir, folder: &str, old: &[u8], new: &[u8]) {
    let find = |path: PathBuf| Some((memchr::memmem::find(&fs::read(&path).unwrap(), old)?, path));
    let [(position, path)] =
        files_in(directory, folder).into_iter().filter_map(find).collect::<Vec<_>>().try_into().unwrap();
    File::options().write(true).open(path).unwrap().write_all_at(new, position as u64).unwrap();
}

fn scrub(store: &Store, block_id: u64) -> Finding {
    let mut inspection = store.begin_inspection(block_id).unwrap();
    while !inspection.is_finished() {
        inspection.step();
    }
    store.conclude(inspection, true)
}

#[test]
fn damage_is_reported_across_restarts_until_a_copy_replaces_it() {
    for (folder, length) in [("segments", 900), ("blocks/00", 3 * LARGE)] {
        let (directory, data) = (TempDir::new().unwrap(), bytes(1, length));
        let (store, replica) = (open(&directory), block(1).with_length(length as u64));
        put(&store, block(1), &data);
        store.close().unwrap();
        let digest = store.inspect(replica, &CancellationToken::new()).unwrap();
        assert_eq!(digest.sha256[..], Sha256::digest(&data)[..]);
        overwrite(&directory, folder, &data[length - 16..], b"rot");
        assert_eq!(store.inspect(replica, &CancellationToken::new()), None);
        store.volumes[0].tend();

        let store = open(&directory);
        assert_eq!((report_of(&store, 1).damaged, report_of(&store, 1).finalized), (vec![replica], vec![]));
        let mut overtaken = store.begin_inspection(1).unwrap();
        copy(&store, block(1), &data);
        while !overtaken.is_finished() {
            overtaken.step();
        }
        assert!(matches!(store.conclude(overtaken, false), Finding::Void));
        assert_eq!((report_of(&store, 1).finalized, get(&store, block(1))), (vec![replica], data));
    }
}

#[test]
fn a_change_that_the_crcs_vouch_for_is_caught_by_the_digest_and_a_copy_may_differ() {
    let (directory, [data, other]) = (TempDir::new().unwrap(), [1, 2].map(|seed| bytes(seed, 2_000)));
    let store = open(&directory);
    put(&store, block(1), &data);
    store.volumes[0].begin_pass(1).unwrap();
    assert!(matches!(scrub(&store, 1), Finding::Sound(_)));
    assert_eq!(store.digests_from(0, 0, 9).0.len(), 1);
    let [old, new] = [&data, &other].map(|data| [&sums_of(Checksum::default(), data)[..], data].concat());
    overwrite(&directory, "segments", &old, &new);
    for pass in 2..4 {
        store.volumes[0].begin_pass(pass).unwrap();
        assert!(matches!(scrub(&store, 1), Finding::Damaged));
    }
    assert_eq!(store.digests_from(0, 0, 9).0, []);
    copy(&store, block(1), &other);
    assert!(matches!(scrub(&store, 1), Finding::Sound(_)));
}

#[test]
fn compaction_neither_hides_damage_nor_is_held_up_by_it() {
    let directory = TempDir::new().unwrap();
    let store = open(&directory);
    for first in [10, 20, 30] {
        (first..first + 4).for_each(|id| put(&store, block(id), &bytes(id, 1_000)));
        store.close().unwrap();
    }
    let [_, unreadable, _, rotten, ..] = &files_in(&directory, "segments")[..] else { panic!("three segments") };
    File::options().write(true).open(unreadable).unwrap().set_len(100).unwrap();
    overwrite(&directory, "segments", &bytes(23, 1_000)[..16], b"rot");
    fs::remove_file(rotten.with_extension("listing")).unwrap();
    store.delete(&[10, 11, 12, 20, 21, 22, 30, 31, 32].map(block)).unwrap();
    compact(&store);

    assert!(unreadable.exists() && !rotten.exists());
    assert!([13, 23].into_iter().all(|id| matches!(scrub(&store, id), Finding::Damaged)));
    assert_eq!((get(&store, block(33)), finalized(&store).len()), (bytes(33, 1_000), 3));
}

#[test]
fn a_move_that_failed_but_reached_the_disk_does_not_cancel_the_replica() {
    let directory = TempDir::new().unwrap();
    let store = open(&directory);
    put(&store, block(1), b"kept");
    store.close().unwrap();
    put(&store, block(2), b"gone");
    store.delete(&[block(2)]).unwrap();
    store.close().unwrap();
    let [_, _, listing, _] = files_in(&directory, "segments").try_into().unwrap();
    let mut records = segment::record::decode_listing(&fs::read(&listing).unwrap()).unwrap();
    let first = segment::record::Location { segment: 1, offset_bytes: records[0].0 };
    records.push((999, segment::record::Record { block: block(1), cancels: Some(first), ..records[0].1 }));
    fs::write(listing, segment::record::encode_listing(&records)).unwrap();
    compact(&store);
    assert_eq!(get(&store, block(1)), b"kept");
}
