//! Pins the stored formats. If this fails, a change has made existing directories unreadable or changed what their
//! journals mean: add a variant or a version instead.

use howdah_wire::{checksum::crc32c, rpc::CallId};

use super::*;
use crate::{
    ids::GenerationStamp,
    store::{Commands, Content, Entry},
};

/// One of each operation, in an order in which all succeed.
fn history() -> Vec<Operation> {
    let (file, other) = (InodeId::new(16_388), InodeId::new(16_389));
    let block = |number: u64, stamp, length| BlockVersion::new((1 << 30) + number, stamp, length).unwrap();
    let located = |block| Some(Located { block, nodes: vec![NodeId(0)] });
    let add_block = |file, previous| Operation::AddBlock { writer: writer(file), previous, pipeline: vec![NodeId(0)] };
    let key = |name: &str| XattrKey { namespace: Namespace::User, name: name.into() };
    let set_xattr = |name| Operation::SetXattr {
        path: path("/d"),
        xattr: Xattr { key: key(name), value: Some(vec![1]) },
        may_create: true,
        may_replace: false,
    };
    let ada = (Subject { scope: Scope::Default, class: Class::User, name: Some("ada".into()) }, 5);
    vec![
        format(),
        Operation::BeginEpoch { epoch: 7 },
        Operation::AdmitNode { uuid: "node".into(), address: "host:1".into() },
        Operation::SetDuty { node: NodeId(0), duty: Duty::Maintenance { until_ms: 9 } },
        Operation::EndDuty { node: NodeId(0), duty: Duty::Maintenance { until_ms: 9 } },
        mkdirs("/d"),
        create("/d/file", false),
        create("/d/other", false),
        add_block(file, None),
        Operation::AbandonBlock { writer: writer(file), block: block(1, 1_001, 0) },
        add_block(file, None),
        Operation::Flush { writer: writer(file), last_block_length: Some(BlockLength::new(5)) },
        Operation::MintStamp { holder: "writer".into(), block: block(2, 1_002, 5) },
        Operation::UpdatePipeline { holder: "writer".into(), block: block(2, 1_003, 6), pipeline: vec![NodeId(0)] },
        Operation::Complete { writer: writer(file), last: Some(block(2, 1_003, 9)) },
        add_block(other, None),
        Operation::Revoke { file: other, holder: "writer".into() },
        Operation::CloseRecovered {
            file: other,
            stamp: GenerationStamp::new(1_005),
            length: BlockLength::new(4),
            nodes: vec![NodeId(0)],
        },
        Operation::Concat { target: path("/d/file"), sources: vec![path("/d/other")], blocks_max: 9 },
        Operation::Truncate {
            path: path("/d/file"),
            claimant: claimant(),
            length_bytes: 11,
            located: located(block(3, 1_005, 4)),
        },
        Operation::Strand { file, stamp: GenerationStamp::new(1_006) },
        Operation::Resume { file },
        Operation::SetReplication { path: path("/d/file"), replication: 1 },
        Operation::EditAcl { path: path("/d"), edit: AclEdit::Merge(vec![ada]) },
        set_xattr("kept"),
        set_xattr("gone"),
        Operation::RemoveXattr { path: path("/d"), key: key("gone") },
        Operation::SetQuota { path: path("/d"), names: Some(Some(9)), space_bytes: None },
        Operation::SetPolicy { path: path("/d"), policy: 2 },
        Operation::SetMode { path: path("/d"), mode: 0o750 },
        Operation::SetOwner { path: path("/d"), owner: Some("ada".into()), group: None },
        Operation::SetTimes { path: path("/d"), modified_ms: None, accessed_ms: Some(3) },
        Operation::Touch { file },
        Operation::Publish {
            output: path("/d"),
            sources: Vec::new(),
            marker: Some(LAYOUT),
            replace: false,
            decision: None,
        },
        Operation::Append { path: path("/d/_SUCCESS"), claimant: claimant(), new_block: false, located: None },
        Operation::Move { source: path("/d/file"), destination: path("/") },
        Operation::Rename { source: path("/file"), destination: path("/größe"), overwrite: false, to_trash: false },
        delete("/tmp"),
        Operation::Reap,
        Operation::AcceptRestore { epoch: 8, lost: LostHistory { epochs: vec![7], last_block: 1, last_stamp: 2 } },
    ]
}

#[test]
fn commands_and_pages_keep_the_bytes_of_version_1() {
    let (mut state, mut journal) = (State::default(), Vec::new());
    for (number, operation) in (0..).zip(history()) {
        let call = operation.is_at_most_once().then_some(CallId { client: [9; 16], number, is_retry: false });
        let command = Command { call, ..command("root", 1_000 + number as u64, operation) };
        assert!(state.apply(&command).is_ok_and(|outcome| outcome != Outcome::Declined), "{command:?}");
        crate::store::encode(&command, &mut journal);
    }
    let peers = [(3, Peer { address: "host:2".into(), web_port: 4 })].into();
    let (id, roster) = (EntryId { term: 1, leader: 3, index: 0 }, Roster { voters: vec![[3].into()], peers });
    state.note_entry(id, Some(roster.clone()));
    let contents = [Content::Blank, Content::Roster(roster), Content::Commands(Commands(journal.into()))];
    let journal = postcard::to_stdvec(&contents.map(|content| Entry { id, content })).unwrap();
    let pages: Vec<u8> = image(&state).into_iter().flat_map(|(key, page)| [vec![key.table], page].concat()).collect();
    assert_eq!(
        [&journal, &pages].map(|bytes| (bytes.len(), crc32c(bytes))),
        [(1_637, 2_967_377_115), (1_047, 2_092_737_336)]
    );
}
