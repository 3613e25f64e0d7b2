//! Seeded random calls to the NameNode, by several users, with Apache's NameNode as the model.
//!
//! Every call must give the same result or exception class on both, and leave the same tree. Few names are in play, so
//! calls collide often. Messages may differ, and so may ids and the clock's readings. The calls avoid the deliberate
//! differences that docs/compatibility.md lists.

mod calls;
mod dice;
mod server;

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use howdah_integration::{ApacheCluster, Cluster, Site, block_on, eventually, superuser};

use self::{
    calls::Call,
    dice::Dice,
    server::{NameNode, Tree, show},
};

const SEEDS: u64 = 25;
const CALLS_PER_SEED: usize = 400;
/// Both servers ask the operating system for groups. It knows `daemon`, and not the other two.
const USERS: [&str; 3] = ["howdah-ann", "howdah-bob", "daemon"];
/// Times that a call sets lie below this, and a clock's readings far above.
const SET_TIME_MAX: u64 = 1_000_000;
const BLOCK_BYTES: u64 = 1024;
const BLOCK_BYTES_MIN_SETTING: &str = "dfs.namenode.fs-limits.min-block-size";

#[test]
fn random_calls_have_the_same_effects_as_on_apache_hdfs() {
    // One DataNode more than any file wants. With none to spare, Howdah tells a writer a lower replication on purpose.
    let howdah = Cluster::builder().datanodes(4).setting(BLOCK_BYTES_MIN_SETTING, 0).start();
    // Apache's DataNode cuts a block only when a heartbeat's reply tells it to.
    let apache =
        ApacheCluster::builder().setting(BLOCK_BYTES_MIN_SETTING, 0).setting("dfs.heartbeat.interval", "100ms");
    let apache = apache.start();
    let [howdah, apache] = [&howdah as &dyn Site, &apache].map(NameNode::of);
    let (mut differences, mut answers) = (BTreeMap::new(), BTreeSet::new());
    for findings in block_on(join_all((0..SEEDS).map(|seed| tell_story(seed, &howdah, &apache)))) {
        differences.extend(findings.differences);
        answers.extend(findings.answers);
    }
    assert!(differences.is_empty(), "{}", differences.into_values().collect::<Vec<_>>().join("\n\n"));

    // The calls must keep reaching the corners that this test is for.
    for expected in [
        "Append: done",
        "Concat: done",
        "Delete: PathIsNotEmptyDirectoryException",
        "Create: AlreadyBeingCreatedException",
        "Create: FileAlreadyExistsException",
        "Create: NSQuotaExceededException",
        "Mkdirs: AccessControlException",
        "Mkdirs: InvalidPathException",
        "Mkdirs: ParentNotDirectoryException",
        "ModifyAcl: AclException",
        "RemoveXattr: done",
        "Rename2: FileNotFoundException",
        "SetAcl: done",
        "Truncate: done",
        "Write: DSQuotaExceededException",
    ] {
        assert!(answers.contains(expected), "no {expected:?} among {answers:#?}");
    }
}

#[test]
fn creating_a_file_renews_the_clients_lease() {
    let cluster = Cluster::builder().setting("howdah.namenode.lease-soft-limit-sec", "3s");
    let cluster = cluster.setting(BLOCK_BYTES_MIN_SETTING, 0).start();
    let namenode = NameNode::of(&cluster);
    let create = |user: &str, name: &str| {
        let path = format!("/tmp/{name}");
        let call = Call::Create { path, mode: 0o666, parents: false, overwrite: false, replication: 1, close: false };
        block_on(namenode.answer(user, &call)).map_err(|thrown| thrown.class)
    };
    let is_leased = |name| create(USERS[1], name).unwrap_err().ends_with("AlreadyBeingCreatedException");
    create(USERS[0], "forgotten").unwrap();
    create(USERS[0], "watched").unwrap();
    eventually("the lease lapses", || !is_leased("watched"));
    create(USERS[0], "fresh").unwrap();
    assert!(is_leased("fresh"));
}

/// The deliberate differences that the dice cannot foresee. If the trees part at one, the story ends.
fn meets_a_deliberate_difference(call: &Call, hadoops_end: &str) -> bool {
    match call {
        Call::Truncate { .. } | Call::Append { new_block: true, .. } => {
            hadoops_end.ends_with("DSQuotaExceededException")
        }
        // Hadoop may have made parents, or deleted the old file, by the time that it finds no room.
        Call::Mkdirs { parents: true, .. }
        | Call::Create { parents: true, .. }
        | Call::Create { overwrite: true, .. }
        | Call::Write { .. } => hadoops_end.ends_with("NSQuotaExceededException"),
        // Hadoop asks here what the sticky bit would let the caller delete.
        Call::GetQuota(_) => hadoops_end.ends_with("AccessControlException"),
        Call::ModifyAcl(request) => {
            let subjects = request.entries.iter().map(|entry| (entry.scope, entry.class, &entry.name));
            subjects.collect::<BTreeSet<_>>().len() < request.entries.len()
        }
        _ => false,
    }
}

#[derive(Default)]
struct Findings {
    /// One report of each kind of difference.
    differences: BTreeMap<String, String>,
    /// Each kind of call, with each way in which it ended.
    answers: BTreeSet<String>,
}

/// Makes one seed's calls in a directory of its own, until the trees differ.
async fn tell_story(seed: u64, howdah: &NameNode, apache: &NameNode) -> Findings {
    let mut findings = Findings::default();
    let home = format!("/seed-{seed}");
    let mut dice = Dice::new(seed, home.clone());
    let mut tree = Tree::new();
    for step in 0..CALLS_PER_SEED {
        let (user, call) = if step == 0 {
            (superuser(), Call::Mkdirs { path: home.clone(), mode: 0o777, parents: false })
        } else {
            (dice.user(), dice.call())
        };
        let (ours, theirs) = tokio::join!(howdah.answer(&user, &call), apache.answer(&user, &call));
        let [our_end, their_end] = [&ours, &theirs].map(|answer| {
            format!("{}: {}", call.name(), answer.as_ref().map_or_else(|thrown| thrown.short_class(), |_| "done"))
        });
        let mut differ = |what: &str, ours: String, theirs: String| {
            let before = show(&tree);
            findings.differences.entry(format!("{our_end} {their_end} {what}")).or_insert(format!(
                "seed {seed}, step {step}: {user} calls {call:?}\non{before}\nHowdah {what} {ours}\nHadoop {what} {theirs}"
            ));
        };
        let may_differ = meets_a_deliberate_difference(&call, &their_end);
        if ours != theirs && !may_differ {
            differ("answers", format!("{ours:?}"), format!("{theirs:?}"));
        }
        if call.may_change() {
            let (our_tree, their_tree) = tokio::join!(howdah.tree(&home), apache.tree(&home));
            if our_tree != their_tree {
                if !may_differ {
                    differ("leaves", show(&our_tree), show(&their_tree));
                }
                break;
            }
            dice.look_at(&our_tree);
            tree = our_tree;
        }
        findings.answers.insert(our_end);
        if ours.is_ok() != theirs.is_ok() && call.may_change() {
            break;
        }
    }
    findings
}
