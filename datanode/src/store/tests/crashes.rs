//! What a start makes of a crash in the middle of a sync, an append or a move. A power cut is played by putting back
//! older contents of the files that were not synced.

use howdah_wire::proto::node::fence_response::Condition;

use super::*;

fn contents(directory: &TempDir, folder: &str) -> Vec<(PathBuf, Vec<u8>)> {
    files_in(directory, folder).into_iter().map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

fn put_back(contents: &[(PathBuf, Vec<u8>)]) {
    contents.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
}

/// Writes and syncs up to each of `ends`.
fn sync_up_to(writer: &mut Writer<'_>, data: &[u8], ends: &[usize]) {
    for &end in ends {
        append(writer, 0, &data[..end]).unwrap();
        writer.sync().unwrap();
    }
}

#[test]
fn the_log_restores_synced_bytes_whichever_file_missed_them() {
    let data = bytes(1, 2_000);
    for lost in [0..1, 1..2, 0..2] {
        let directory = TempDir::new().unwrap();
        let store = open(&directory);
        let mut writer = start(&store, block(1), &[]);
        sync_up_to(&mut writer, &data, &[100]);
        let synced = contents(&directory, "blocks/00");
        sync_up_to(&mut writer, &data, &[101, 700, 700, 1_300]);
        append(&mut writer, 0, &data).unwrap();
        put_back(&synced[lost]);

        for _start in 0..2 {
            let found = get(&open(&directory), block(1));
            assert!(found.len() >= 1_300 && data.starts_with(&found), "{} bytes are left", found.len());
            assert_eq!(files_in(&directory, "log"), [] as [PathBuf; 0]);
        }
    }
}

#[test]
fn an_old_record_does_not_shorten_what_was_synced_later() {
    let (directory, data) = (TempDir::new().unwrap(), bytes(1, 500));
    let store = open(&directory);
    let mut writer = start(&store, block(1), &[]);
    sync_up_to(&mut writer, &data, &[100, 200]);
    let log = contents(&directory, "log");
    sync_up_to(&mut writer, &data, &[500]);
    store.close().unwrap();
    put_back(&log);
    assert_eq!(get(&open(&directory), block(1)), data);
}

#[test]
fn the_log_does_not_bring_back_bytes_that_were_cut() {
    let (directory, data) = (TempDir::new().unwrap(), bytes(1, 1_500));
    let (store, sealed) = (open(&directory), Block { id: 1, stamp: 2 });
    sync_up_to(&mut start(&store, block(1), &[]), &data, &[100, 1_500]);
    store.fence(sealed).unwrap();
    store.seal(sealed.with_length(600)).unwrap();
    let mut writer = store.append(Recovery { new_stamp: 2, ..recovery(sealed, 600, 600) }).unwrap();
    let other = [&data[..600], b"other"].concat();
    sync_up_to(&mut writer, &other, &[605]);
    assert_eq!(get(&open(&directory), sealed), other);
}

#[test]
fn writers_share_a_log_that_stays_short() {
    let directory = TempDir::new().unwrap();
    let store = open(&directory);
    let ends: Vec<_> = (1..=30).map(|step| step * 333).collect();
    thread::scope(|scope| {
        for id in 0..4 {
            let (store, ends) = (&store, &ends);
            scope.spawn(move || sync_up_to(&mut start(store, block(id), &[]), &bytes(id, 9_990), ends));
        }
    });
    assert!(files_in(&directory, "log").len() <= 1);
    let store = open(&directory);
    (0..4).for_each(|id| assert_eq!(get(&store, block(id)), bytes(id, 9_990)));
}

#[test]
fn a_crash_during_an_append_keeps_the_old_bytes_under_the_new_stamp() {
    for length in [700, LARGE] {
        let (directory, data) = (TempDir::new().unwrap(), bytes(1, length + 50));
        let store = open(&directory);
        put(&store, block(1), &data[..length]);
        let before = store.read(block(1)).unwrap();
        let mut writer = store.append(recovery(block(1), length, length)).unwrap();
        let synced = contents(&directory, "blocks/00");
        append(&mut writer, 0, &data).unwrap();
        assert_eq!(verified(&before), data[..length]);
        put_back(&synced[1..]);

        let store = open(&directory);
        assert_eq!(get(&store, Block { id: 1, stamp: 2 }), data[..length]);
        assert_eq!(store.fence(Block { id: 1, stamp: 3 }).unwrap().condition(), Condition::Recovered);
    }
}

#[test]
fn a_crash_while_a_replica_leaves_its_segment_leaves_one_whole_replica() {
    for (moved_bytes, stamp) in [(700, 2), (512, 1)] {
        let (directory, data) = (TempDir::new().unwrap(), bytes(1, 700));
        let store = open(&directory);
        put(&store, block(1), &data);
        let segments = contents(&directory, "segments");
        drop(store.append(recovery(block(1), 700, 700)).unwrap());
        put_back(&segments);
        fs::write(&files_in(&directory, "blocks/00")[0], &data[..moved_bytes]).unwrap();

        let store = open(&directory);
        assert_eq!((get(&store, Block { id: 1, stamp }), store.usage().replica_count), (data, 1));
    }
}

#[test]
fn a_crash_during_a_copy_leaves_the_old_replica_and_nothing_else() {
    let directory = TempDir::new().unwrap();
    let store = open(&directory);
    put(&store, block(1), b"old");
    let wanted = Block { id: 1, stamp: 2 }.with_length(LARGE as u64);
    let mut copy = store.receive(wanted, Checksum::default(), true).unwrap();
    copy.append(&[Piece { offset_bytes: 0, data: &bytes(1, 1_024), sums: &[] }]).unwrap();
    assert_eq!(get(&open(&directory), block(1)), b"old");
    assert!(!directory.path().join("copies").exists());
    assert!(matches!(copy.install(), Err(Error::Refused(Refusal::Differs { .. }))));
}

#[test]
fn flushed_bytes_outlive_the_process_and_a_closed_replica_is_not_reopened() {
    let (directory, data) = (TempDir::new().unwrap(), bytes(1, 1_500));
    let store = open(&directory);
    let [mut flushed, mut closed, mut repaired] = [1, 2, 3].map(|id| start(&store, block(id), &[]));
    for writer in [&mut flushed, &mut closed, &mut repaired] {
        for end in [100, 700] {
            append(writer, 0, &data[..end]).unwrap();
            writer.flush().unwrap();
        }
        append(writer, 0, &data).unwrap();
    }
    closed.finalize(false).unwrap();
    let _successor = store.resume(recovery(block(3), 700, 1_500)).unwrap();

    let store = open(&directory);
    assert_eq!((get(&store, block(1)), store.visible_bytes(block(1)).unwrap()), (data[..700].to_vec(), 700));
    assert_eq!(store.fence(Block { id: 1, stamp: 2 }).unwrap().condition(), Condition::Recovered);
    assert_eq!(finalized(&store), [block(2).with_length(1_500)]);
    assert_eq!(get(&store, Block { id: 3, stamp: 2 }), data);
}

#[test]
fn a_replaced_meta_file_that_comes_back_does_not_hide_its_successor() {
    let (directory, data) = (TempDir::new().unwrap(), bytes(1, LARGE + 9));
    let (store, newer) = (open(&directory), Block { id: 1, stamp: 10 });
    put(&store, Block { id: 1, stamp: 9 }, &data[..LARGE]);
    let old = contents(&directory, "blocks/00");
    copy(&store, newer, &data);
    assert_eq!(files_in(&directory, "blocks/00").len(), 2);
    put_back(&old[1..]);
    assert_eq!((get(&open(&directory), newer), files_in(&directory, "blocks/00").len()), (data, 2));
}
