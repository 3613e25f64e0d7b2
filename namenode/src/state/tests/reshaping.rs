use super::*;
use crate::ids::GenerationStamp;

fn located(story: &Story, file: InodeId, index: usize) -> Option<Located> {
    let id = story.state.blocks_of(file)[index];
    Some(Located { block: story.state.files.version(id), nodes: vec![NodeId(0), NodeId(1)] })
}

fn append(located: Option<Located>) -> Operation {
    Operation::Append { path: path("/file"), claimant: claimant(), new_block: false, located }
}

fn truncate(length_bytes: u64, located: Option<Located>) -> Operation {
    Operation::Truncate { path: path("/file"), claimant: claimant(), length_bytes, located }
}

fn revoke(file: InodeId) -> Operation {
    Operation::Revoke { file, holder: "writer".into() }
}

fn close_recovered(file: InodeId, stamp: GenerationStamp, length: u64) -> Operation {
    Operation::CloseRecovered { file, stamp, length: BlockLength::new(length), nodes: vec![NodeId(0)] }
}

fn lengths(story: &Story, file: InodeId) -> Vec<u64> {
    let blocks = story.state.blocks_of(file);
    let lengths: Vec<_> = blocks.iter().map(|&id| story.state.files.version(id).length.get()).collect();
    assert_eq!(story.state.files.length_bytes(file, story.state.tree.inode(file)), lengths.iter().sum::<u64>());
    lengths
}

#[test]
fn an_append_continues_the_last_block_and_cannot_lose_its_bytes() {
    let mut story = Story::new();
    let file = story.write("/file", &[100]);
    let seen = located(&story, file, 0);
    let block = seen.as_ref().unwrap().block;
    assert_eq!(story.refused("root", append(Some(Located { block, nodes: Vec::new() }))), Kind::Io);
    assert_eq!(story.run(append(seen.clone())), Outcome::File(file));
    assert_eq!(story.refused("root", append(seen.clone())), Kind::AlreadyBeingCreated);

    story.run(Operation::AbandonBlock { writer: writer(file), block });
    let complete = |length| Operation::Complete {
        writer: writer(file),
        last: Some(BlockVersion { length: BlockLength::new(length), ..block }),
    };
    assert_eq!(story.refused("root", complete(99)), Kind::Io);
    story.run(complete(150));
    assert_eq!(lengths(&story, file), [150]);
    assert_eq!(story.run(append(seen)), Outcome::Declined, "the replicas were those of an older version");
}

#[test]
fn an_append_after_a_full_block_starts_a_new_one() {
    let mut story = Story::new();
    let file = story.write("/file", &[1 << 20]);
    story.run(append(None));
    let block = story.add_block(file, None, 7);
    assert_eq!(story.add_block(file, None, 7), block);
    story.run(Operation::Complete { writer: writer(file), last: Some(block) });
    assert_eq!(lengths(&story, file), [1 << 20, 7]);
}

#[test]
fn a_truncate_is_immediate_at_an_edge_and_a_recovery_inside_a_block() {
    let mut story = Story::new();
    let file = story.write("/file", &[100, 100, 100, 100]);
    assert_eq!(story.refused("root", truncate(401, None)), Kind::HadoopIllegalArgument);
    assert_eq!(story.run(truncate(300, None)), Outcome::Done);
    assert_eq!(story.run(truncate(130, located(&story, file, 1))), Outcome::File(file));
    assert_eq!(lengths(&story, file), [100, 30]);
    assert_eq!(story.refused("root", append(None)), Kind::RecoveryInProgress);

    story.reload();
    let Outcome::Stamp(stamp) = story.run(revoke(file)) else { panic!("no recovery") };
    assert!(story.state.files.leases.get(file).unwrap().recovery.unwrap().is_cut);
    story.run(close_recovered(file, stamp, 30));
    assert_eq!(story.run(truncate(0, None)), Outcome::Done);
    assert_eq!(story.state.files.blocks.len(), 0);
}

#[test]
fn recovery_shuts_the_writer_out_and_only_its_newest_attempt_closes_the_file() {
    let mut story = Story::new();
    let file = story.open("/file");
    let block = story.add_block(file, None, 10);
    let [Outcome::Stamp(first), Outcome::Stamp(second)] = [(); 2].map(|()| story.run(revoke(file))) else {
        panic!("no recovery")
    };
    assert_eq!(
        story.refused("root", Operation::Complete { writer: writer(file), last: Some(block) }),
        Kind::LeaseExpired
    );
    assert_eq!(story.refused("root", Operation::MintStamp { holder: "writer".into(), block }), Kind::LeaseExpired);
    assert_eq!(story.run(close_recovered(file, first, 4)), Outcome::Declined);
    assert_eq!(story.run(close_recovered(file, second, 8)), Outcome::Done);
    assert_eq!((lengths(&story, file), story.state.files.leases.len()), (vec![8], 0));
    assert!(
        story.state.take_events().any(
            |event| matches!(event, Event::LeftBehind { version, node: NodeId(1) } if version.stamp == block.stamp)
        )
    );
}

#[test]
fn joining_moves_blocks_and_frees_none() {
    let mut story = Story::new();
    let file = story.write("/d/target", &[1]);
    for (name, blocks) in [("/d/a", &[2, 3][..]), ("/d/b", &[4]), ("/d/empty", &[]), ("/elsewhere", &[5])] {
        story.write(name, blocks);
    }
    let concat = |sources: &[&str]| Operation::Concat {
        target: path("/d/target"),
        sources: sources.iter().map(|source| path(source)).collect(),
        blocks_max: 4,
    };
    for bad in ["/d/a", "/d/empty", "/elsewhere", "/d/target"] {
        assert_eq!(story.refused("root", concat(&["/d/a", bad])), Kind::HadoopIllegalArgument, "{bad}");
    }
    story.run(concat(&["/d/b", "/d/a"]));
    assert_eq!((lengths(&story, file), story.list("/d")), (vec![1, 4, 2, 3], vec!["empty", "target"]));
    assert_eq!(story.state.files.weight(&story.state.tree, InodeId::ROOT).length_bytes, 15);
    let blocks = &story.state.files.blocks;
    assert_eq!(blocks.keys().filter(|&id| blocks.get(id).unwrap().file == file).count(), 4);
    assert!(!story.state.take_events().any(|event| matches!(event, Event::Freed { .. })));
}

#[test]
fn quotas_count_names_and_every_replica_of_a_full_open_block() {
    let mut story = Story::new();
    story.run(mkdirs("/q"));
    story.write("/outside/big", &[1 << 20, 1 << 20]);
    story.run(Operation::SetQuota { path: path("/q"), names: Some(Some(4)), space_bytes: Some(Some(3 << 20)) });
    assert_eq!(story.refused("root", mkdirs("/q/a/b/c/d")), Kind::NameQuotaExceeded);
    let rename = |source, destination| Operation::Move { source: path(source), destination: path(destination) };
    assert_eq!(story.refused("root", rename("/outside", "/q")), Kind::SpaceQuotaExceeded);

    let (first, second) = (story.open("/q/dir/first"), story.open("/q/second"));
    let block = story.add_block(first, None, 1 << 19);
    let add_block = Operation::AddBlock { writer: writer(second), previous: None, pipeline: vec![NodeId(0)] };
    assert_eq!(story.refused("root", add_block.clone()), Kind::SpaceQuotaExceeded);
    story.run(Operation::Complete { writer: writer(first), last: Some(block) });
    story.run(add_block);
    assert_eq!(
        story.refused("root", Operation::SetReplication { path: path("/q/dir/first"), replication: 3 }),
        Kind::SpaceQuotaExceeded
    );
    assert_eq!(story.run(rename("/q/second", "/q/dir")), Outcome::Done, "a move inside a full directory adds nothing");
    assert!(matches!(story.run(create("/q/dir/first", true)), Outcome::File(_)));
}

#[test]
fn a_default_acl_overrules_the_umask_and_its_mask_limits_named_users() {
    let mut story = Story::new();
    story.run(mkdirs("/shared"));
    let ada = |scope| (Subject { scope, class: Class::User, name: Some("ada".into()) }, 7);
    story.run(Operation::EditAcl { path: path("/shared"), edit: AclEdit::Merge(vec![ada(Scope::Default)]) });
    assert_eq!(story.refused("ada", mkdirs("/shared/mine")), Kind::AccessControl);
    let modes = Modes { masked: 0o700, unmasked: 0o777 };
    story.run(Operation::Mkdirs { path: path("/shared/new"), modes, create_parents: false });
    story.reload();
    story.attempt("ada", create("/shared/new/file", false)).unwrap();
    assert_eq!(story.state.tree.profile(story.find("/shared/new").unwrap()).mode, 0o775);

    story.run(Operation::SetMode { path: path("/shared/new"), mode: 0o757 });
    assert_eq!(
        story.refused("ada", mkdirs("/shared/new/dir")),
        Kind::AccessControl,
        "a named user is not one of the others"
    );
    let on_a_file =
        Operation::EditAcl { path: path("/shared/new/file"), edit: AclEdit::Merge(vec![ada(Scope::Default)]) };
    assert_eq!(story.refused("root", on_a_file), Kind::Acl);
}

#[test]
fn a_path_by_inode_follows_renames_and_obeys_the_directories_above() {
    let mut story = Story::new();
    let file = story.write("/private/file", &[1]);
    let by_inode = format!("/.reserved/.inodes/{file:?}");
    story.run(Operation::Move { source: path(&by_inode), destination: path("/tmp") });
    assert_eq!((story.find("/tmp/file"), story.find("/.reserved/raw/tmp/file")), (Some(file), Some(file)));
    story.run(Operation::SetMode { path: path("/tmp"), mode: 0o700 });
    assert!(story.state.visit(&user("ada")).resolve(&path(&by_inode), Intent::Find).is_err());
    story.run(create(&by_inode, true));
    assert_eq!((story.list("/tmp"), story.find(&by_inode)), (vec!["file"], None));
}
