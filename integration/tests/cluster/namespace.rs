//! Seeded random calls to the NameNode, by several users, with Apache's NameNode as the model.
//!
//! Every call must give the same result or exception class on both, and leave the same tree. Few names are in play, so
//! calls collide often. Messages may differ, and so may ids and the clock's readings.
//!
//! Two differences are deliberate, and the calls avoid them:
//! - Only `mkdirs` and `create` get invalid names. Elsewhere Howdah says what is wrong, and Hadoop finds nothing.
//! - A name that is too long never comes with `createParent`. Howdah changes nothing, and Hadoop keeps the parents.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use howdah_integration::{ApacheCluster, Cluster, Site, block_on, eventually, superuser};
use howdah_wire::{
    path::NAME_BYTES_MAX,
    proto::hdfs::*,
    rpc::{self, Method},
};

const SEEDS: u64 = 25;
const CALLS_PER_SEED: usize = 400;
/// Both servers ask the operating system for groups. It knows `daemon`, and not the other two.
const USERS: [&str; 3] = ["howdah-ann", "howdah-bob", "daemon"];
const GROUPS: [&str; 3] = ["supergroup", "daemon", "howdah-club"];
/// The last sorts first, because HDFS compares names as signed bytes.
const NAMES: [&str; 3] = ["a", "b", "é"];
const MODES: [u32; 12] = [0o777, 0o777, 0o777, 0o777, 0o1777, 0o1777, 0o755, 0o770, 0o700, 0o733, 0o666, 0o077];
/// Times that a call sets lie below this, and a clock's readings far above.
const SET_TIME_MAX: u64 = 1_000_000;
const BLOCK_BYTES: u64 = 1 << 20;

#[test]
fn random_calls_have_the_same_effects_as_on_apache_hdfs() {
    // One DataNode more than any file wants. With none to spare, Howdah tells a writer a lower replication on purpose.
    let howdah = Cluster::builder().datanodes(4).start();
    let apache = ApacheCluster::builder().datanodes(0).start();
    let [howdah, apache] = [&howdah as &dyn Site, &apache].map(NameNode::of);
    let mut answers_seen = BTreeSet::new();
    let stories = (0..SEEDS).map(|seed| block_on(tell_story(seed, &howdah, &apache, &mut answers_seen)));
    let faults: Vec<String> = stories.filter_map(Result::err).collect();
    assert!(faults.is_empty(), "{} of {SEEDS} seeds differ:\n\n{}", faults.len(), faults.join("\n\n"));

    // The calls must keep reaching the corners that this test is for.
    for expected in [
        "true",
        "false",
        "AccessControlException",
        "AlreadyBeingCreatedException",
        "FileAlreadyExistsException",
        "FileNotFoundException",
        "InvalidPathException",
        "ParentNotDirectoryException",
        "PathIsNotEmptyDirectoryException",
    ] {
        assert!(answers_seen.iter().any(|answer| answer.ends_with(expected)), "no call gave {expected}");
    }
}

#[test]
fn creating_a_file_renews_the_clients_lease() {
    let cluster = Cluster::builder().setting("howdah.namenode.lease-soft-limit-sec", "3s").start();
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

/// Makes one seed's calls in a directory of its own, and describes the first difference.
async fn tell_story(
    seed: u64,
    howdah: &NameNode,
    apache: &NameNode,
    answers_seen: &mut BTreeSet<String>,
) -> Result<(), String> {
    let home = format!("/seed-{seed}");
    let mut dice = Dice { rng: Rng::with_seed(seed), home: home.clone(), existing: Vec::new() };
    let mut tree = Tree::new();
    for step in 0..CALLS_PER_SEED {
        let (user, call) = if step == 0 {
            (superuser(), Call::Mkdirs { path: home.clone(), mode: 0o777, parents: false })
        } else {
            (dice.user(), dice.call())
        };
        let differ = |what: &str, ours: String, theirs: String| {
            let before = show(&tree);
            Err(format!(
                "seed {seed}, step {step}: {user} calls {call:?}\non{before}\nHowdah {what} {ours}\nHadoop {what} {theirs}"
            ))
        };
        let (ours, theirs) = tokio::join!(howdah.answer(&user, &call), apache.answer(&user, &call));
        if ours != theirs {
            return differ("answers", format!("{ours:?}"), format!("{theirs:?}"));
        }
        answers_seen.insert(ours.unwrap_or_else(|thrown| thrown.class));
        if call.may_change() {
            let (ours, theirs) = tokio::join!(howdah.tree(&home), apache.tree(&home));
            if ours != theirs {
                return differ("leaves", show(&ours), show(&theirs));
            }
            dice.existing = ours.keys().filter(|path| **path != home).cloned().collect();
            tree = ours;
        }
    }
    Ok(())
}

#[derive(Debug, Clone)]
enum Call {
    Mkdirs { path: String, mode: u32, parents: bool },
    Create { path: String, mode: u32, parents: bool, overwrite: bool, replication: u32, close: bool },
    Rename { source: String, destination: String },
    Rename2 { source: String, destination: String, overwrite: bool, to_trash: bool },
    Delete { path: String, recursive: bool },
    SetPermission { path: String, mode: u32 },
    SetOwner { path: String, owner: Option<String>, group: Option<String> },
    SetTimes { path: String, modification_time: u64, access_time: u64 },
    Stat { path: String },
    List { path: String, start_after: &'static str },
    Summarize { path: String },
    IsClosed { path: String },
}

impl Call {
    fn may_change(&self) -> bool {
        !matches!(self, Self::Stat { .. } | Self::List { .. } | Self::Summarize { .. } | Self::IsClosed { .. })
    }
}

fn too_long() -> String {
    format!("/{}", "n".repeat(NAME_BYTES_MAX + 1))
}

struct Dice {
    rng: Rng,
    home: String,
    /// The paths beneath `home`.
    existing: Vec<String>,
}

impl Dice {
    fn call(&mut self) -> Call {
        let (mut path, kind) = (self.path(), self.rng.u32(..24));
        if kind < 8 && self.one_in(30) {
            path += self.pick(&["/.", "/..", "//a", "/a:b"]);
        }
        let parents = self.rng.bool() && !path.contains(&too_long());
        match kind {
            0..4 => Call::Mkdirs { path, mode: self.pick(&MODES), parents },
            4..8 => Call::Create {
                path,
                mode: self.pick(&MODES),
                parents,
                overwrite: self.rng.bool(),
                replication: self.rng.u32(1..=3),
                close: !self.one_in(5),
            },
            8..11 => Call::Rename { source: path, destination: self.path() },
            11..14 => Call::Rename2 {
                source: path,
                destination: self.path(),
                overwrite: self.rng.bool(),
                to_trash: self.one_in(4),
            },
            14..16 => Call::Delete { path, recursive: self.rng.bool() },
            16 => Call::SetPermission { path, mode: self.pick(&MODES) },
            17 => {
                let (owner, group) = (Some(self.pick(&USERS).to_owned()), Some(self.pick(&GROUPS).to_owned()));
                let (owner, group) = self.pick(&[(owner.clone(), group.clone()), (owner, None), (None, group)]);
                Call::SetOwner { path, owner, group }
            }
            18 | 19 => Call::SetTimes { path, modification_time: self.time(), access_time: self.time() },
            20 => Call::Stat { path },
            21 => Call::List { path, start_after: self.pick(&["", "", "a", "aa", "é"]) },
            22 => Call::Summarize { path },
            _ => Call::IsClosed { path },
        }
    }

    fn user(&mut self) -> String {
        if self.one_in(4) { superuser() } else { self.pick(&USERS).to_owned() }
    }

    /// Something that exists or lies just beneath it, now and then with a last slash or a name that is too long.
    fn path(&mut self) -> String {
        let at_home = self.existing.is_empty() || self.one_in(5);
        let mut path = if at_home { self.home.clone() } else { self.rng.choice(&self.existing).unwrap().clone() };
        for _ in 0..self.pick(&[0, 0, 0, 1, 1, 2]).max(at_home.into()) {
            path = format!("{path}/{}", self.pick(&NAMES));
        }
        if self.one_in(40) {
            path += self.pick(&["/", &too_long()]);
        }
        path
    }

    fn time(&mut self) -> u64 {
        if self.one_in(4) { u64::MAX } else { self.rng.u64(..SET_TIME_MAX) }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        self.rng.choice(choices).unwrap().clone()
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }
}

/// An exception. Only its class counts in a comparison.
#[derive(Debug)]
struct Thrown {
    class: String,
    #[expect(dead_code, reason = "it is shown when a test fails")]
    message: String,
}

impl PartialEq for Thrown {
    fn eq(&self, other: &Self) -> bool {
        self.class == other.class
    }
}

/// Descriptions by path.
type Tree = BTreeMap<String, String>;

fn show(tree: &Tree) -> String {
    tree.iter().map(|(path, description)| format!("\n    {path}  {description}")).collect()
}

/// A connection for each user.
struct NameNode(BTreeMap<String, rpc::Client>);

impl NameNode {
    fn of(site: &dyn Site) -> Self {
        let users = USERS.map(String::from).into_iter().chain([superuser()]);
        Self(users.map(|user| (user.clone(), site.rpc(&user))).collect())
    }

    async fn call<M: Method>(&self, user: &str, request: M) -> Result<M::Response, Thrown> {
        self.0[user].call(&request).await.map_err(|error| match error {
            rpc::Error::Remote(thrown) => {
                let message = thrown.message.lines().next().unwrap_or_default().to_owned();
                Thrown { class: thrown.kind.class().to_owned(), message }
            }
            lost => panic!("{lost}"),
        })
    }

    async fn answer(&self, user: &str, call: &Call) -> Result<String, Thrown> {
        let verdict = |verdict: Verdict| verdict.result.to_string();
        let nothing = |Empty {}| String::new();
        match call.clone() {
            Call::Mkdirs { path, mode, parents } => self
                .call(
                    user,
                    MkdirsRequest { path, permission: Permission { mode }, create_parent: parents, unmasked: None },
                )
                .await
                .map(verdict),
            Call::Create { path, mode, parents, overwrite, replication, close } => {
                let request = CreateRequest {
                    path: path.clone(),
                    permission: Permission { mode },
                    client_name: user.to_owned(),
                    flags: CreateFlag::Create as u32 | if overwrite { CreateFlag::Overwrite as u32 } else { 0 },
                    create_parent: parents,
                    replication,
                    block_size: BLOCK_BYTES,
                    ..Default::default()
                };
                let status = self.call(user, request).await?.status.unwrap();
                let complete =
                    CompleteRequest { path, client_name: user.to_owned(), last: None, file_id: status.file_id };
                let closed = close && self.call(user, complete).await?.result;
                Ok(format!("{}, closed: {closed}", describe(&status)))
            }
            Call::Rename { source, destination } => {
                self.call(user, RenameRequest { source, destination }).await.map(verdict)
            }
            Call::Rename2 { source, destination, overwrite, to_trash } => self
                .call(user, Rename2Request { source, destination, overwrite, to_trash: Some(to_trash) })
                .await
                .map(nothing),
            Call::Delete { path, recursive } => self.call(user, DeleteRequest { path, recursive }).await.map(verdict),
            Call::SetPermission { path, mode } => {
                self.call(user, SetPermissionRequest { path, permission: Permission { mode } }).await.map(nothing)
            }
            Call::SetOwner { path, owner, group } => {
                self.call(user, SetOwnerRequest { path, owner, group }).await.map(nothing)
            }
            Call::SetTimes { path, modification_time, access_time } => {
                self.call(user, SetTimesRequest { path, modification_time, access_time }).await.map(nothing)
            }
            Call::Stat { path } => {
                Ok(format!("{:?}", self.call(user, GetFileInfoRequest { path }).await?.status.as_ref().map(describe)))
            }
            Call::List { path, start_after } => {
                let listing = self.list(user, path, start_after).await?;
                let page = listing.map(|page| (page.entries.iter().map(describe).collect::<Vec<_>>(), page.remaining));
                Ok(format!("{page:?}"))
            }
            Call::Summarize { path } => {
                Ok(format!("{:?}", self.call(user, GetContentSummaryRequest { path }).await?.summary))
            }
            Call::IsClosed { path } => self.call(user, IsFileClosedRequest { path }).await.map(verdict),
        }
    }

    async fn list(&self, user: &str, path: String, start_after: &str) -> Result<Option<Listing>, Thrown> {
        let request = GetListingRequest { path, start_after: start_after.into(), with_locations: false };
        Ok(self.call(user, request).await?.listing)
    }

    /// `home` and everything beneath it.
    async fn tree(&self, home: &str) -> Tree {
        let superuser = superuser();
        let status = self.call(&superuser, GetFileInfoRequest { path: home.to_owned() }).await.unwrap().status.unwrap();
        let (mut tree, mut unvisited) = (Tree::new(), vec![(home.to_owned(), status)]);
        while let Some((path, status)) = unvisited.pop() {
            if status.child_count() > 0 {
                let entries = self.list(&superuser, path.clone(), "").await.unwrap().unwrap().entries;
                let path_of = |entry: &FileStatus| format!("{path}/{}", String::from_utf8_lossy(&entry.name));
                unvisited.extend(entries.into_iter().map(|entry| (path_of(&entry), entry)));
            }
            tree.insert(path, describe(&status));
        }
        tree
    }
}

/// All of a status that two servers can agree on.
fn describe(status: &FileStatus) -> String {
    let FileStatus { owner, group, length, permission: Permission { mode }, .. } = status;
    let [modified, accessed] = [status.modification_time, status.access_time]
        .map(|time| if time < SET_TIME_MAX { time.to_string() } else { "now".to_owned() });
    let (kind, name, children) = (status.file_type(), String::from_utf8_lossy(&status.name), status.child_count());
    let layout = format!("{length}/{}x{}", status.block_size(), status.replication());
    format!(
        "{kind:?} '{name}' {mode:o} {owner}:{group} {layout} children={children} modified={modified} accessed={accessed}"
    )
}
