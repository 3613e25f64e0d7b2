//! Chooses calls that are likely to meet what earlier ones left.

use std::collections::BTreeSet;

use fastrand::Rng;
use howdah_integration::superuser;
use howdah_wire::{
    path::NAME_BYTES_MAX,
    proto::hdfs::{
        acl_entry::{Class, Scope},
        xattr::Namespace,
        *,
    },
};

use super::{SET_TIME_MAX, USERS, calls::Call, server::Tree};

const GROUPS: [&str; 3] = ["supergroup", "daemon", "howdah-club"];
/// The last sorts first, because HDFS compares names as signed bytes.
const NAMES: [&str; 3] = ["a", "b", "é"];
const MODES: [u32; 12] = [0o777, 0o777, 0o777, 0o777, 0o1777, 0o1777, 0o755, 0o770, 0o700, 0o733, 0o666, 0o077];
/// Of files and of cuts: at the ends of blocks, and inside them.
const LENGTHS: [usize; 6] = [0, 1, 700, 1024, 1500, 2048];
/// Those that Apache's DataNode can meet with only a disk, and one that does not exist.
const POLICIES: [&str; 4] = ["HOT", "WARM", "ALL_SSD", "TEPID"];

fn too_long() -> String {
    format!("/{}", "n".repeat(NAME_BYTES_MAX + 1))
}

pub(super) struct Dice {
    rng: Rng,
    home: String,
    /// The paths beneath `home`.
    existing: Vec<String>,
    /// Those that are files.
    files: Vec<String>,
    /// Those that have the sticky bit.
    sticky: Vec<String>,
}

impl Dice {
    pub(super) fn new(seed: u64, home: String) -> Self {
        Self { rng: Rng::with_seed(seed), home, existing: Vec::new(), files: Vec::new(), sticky: Vec::new() }
    }

    pub(super) fn look_at(&mut self, tree: &Tree) {
        self.existing = tree.keys().filter(|path| **path != self.home).cloned().collect();
        self.files = self.existing.iter().filter(|path| tree[*path].starts_with("File")).cloned().collect();
        self.sticky = self.existing.iter().filter(|path| tree[*path].contains("' 1")).cloned().collect();
    }

    pub(super) fn call(&mut self) -> Call {
        match self.rng.u32(..12) {
            0..6 => self.tree_call(),
            6 | 7 => self.content_call(),
            8 | 9 => self.acl_call(),
            _ => self.attribute_call(),
        }
    }

    fn tree_call(&mut self) -> Call {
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

    fn content_call(&mut self) -> Call {
        let path = self.file();
        match self.rng.u32(..10) {
            0..3 => Call::Write {
                path: self.sibling_of(&path),
                length: self.pick(&LENGTHS[1..]),
                replication: self.rng.u16(1..=3),
            },
            3 | 4 => Call::Append { path, new_block: self.one_in(3), close: !self.one_in(6) },
            5 | 6 => Call::Truncate { path, length: self.pick(&LENGTHS) as u64 },
            7 | 8 => {
                let mut sources: Vec<_> = (0..self.pick(&[1, 1, 1, 2])).map(|_| self.file()).collect();
                sources.retain(|source| !self.sticky.iter().any(|directory| source.starts_with(directory)));
                Call::Concat(ConcatRequest { target: path, sources })
            }
            _ => Call::SetReplication(SetReplicationRequest { path, replication: self.pick(&[0, 1, 2, 3, 3, 513]) }),
        }
    }

    fn acl_call(&mut self) -> Call {
        let path = self.path();
        let mut entries: Vec<_> = (0..self.rng.u32(..4)).map(|_| self.acl_entry()).collect();
        let mut masked_scopes = BTreeSet::new();
        entries.retain(|entry| entry.class() != Class::Mask || masked_scopes.insert(entry.scope));
        match self.rng.u32(..12) {
            0 | 1 => {
                if !self.one_in(5) {
                    entries.extend([Class::User, Class::Group, Class::Other].map(|class| AclEntry {
                        class: class.into(),
                        permissions: self.action(),
                        ..Default::default()
                    }));
                }
                Call::SetAcl(SetAclRequest { path, entries })
            }
            2..6 => Call::ModifyAcl(ModifyAclEntriesRequest { path, entries }),
            6 | 7 => Call::RemoveAclEntries(RemoveAclEntriesRequest { path, entries }),
            8 => Call::RemoveDefaultAcl(RemoveDefaultAclRequest { path }),
            9 => Call::RemoveAcl(RemoveAclRequest { path }),
            10 => Call::GetAcl(GetAclStatusRequest { path }),
            _ => Call::CheckAccess(CheckAccessRequest { path, action: self.rng.i32(0..8) }),
        }
    }

    fn attribute_call(&mut self) -> Call {
        let (path, xattr) = (self.path(), self.xattr());
        match self.rng.u32(..14) {
            0..3 => Call::SetXattr(SetXattrRequest { path, xattr: Some(xattr), flags: Some(self.pick(&[1, 2, 3, 3])) }),
            3 => Call::RemoveXattr(RemoveXattrRequest { path, xattr: Some(xattr) }),
            4 | 5 => Call::GetXattrs(GetXattrsRequest { path, wanted: self.pick(&[vec![], vec![xattr]]) }),
            6 => Call::ListXattrs(ListXattrsRequest { path }),
            7..10 => Call::SetQuota(SetQuotaRequest {
                path,
                name_quota: self.pick(&[-1, -1, i64::MAX, 1, 3, 8]).cast_unsigned(),
                space_quota: self.pick(&[-1, -1, i64::MAX, 0, 2_000, 5_000, 9_000]).cast_unsigned(),
                storage_type: None,
            }),
            10 => Call::GetQuota(GetQuotaUsageRequest { path }),
            11 => Call::GetPolicy(GetStoragePolicyRequest { path }),
            12 => Call::SetPolicy(SetStoragePolicyRequest { path, policy_name: self.pick(&POLICIES).to_owned() }),
            _ => Call::UnsetPolicy(UnsetStoragePolicyRequest { path }),
        }
    }

    fn acl_entry(&mut self) -> AclEntry {
        let class = self.pick(&[Class::User, Class::User, Class::Group, Class::Group, Class::Mask, Class::Other]);
        let name = match class {
            Class::User if !self.one_in(4) => Some(self.pick(&USERS)),
            Class::Group if !self.one_in(4) => Some(self.pick(&GROUPS)),
            _ => self.one_in(30).then_some(USERS[0]),
        };
        let scope = if self.one_in(3) { Scope::Default } else { Scope::Access };
        AclEntry { class: class.into(), scope: scope.into(), permissions: self.action(), name: name.map(String::from) }
    }

    fn action(&mut self) -> i32 {
        if self.rng.bool() { Action::All.into() } else { self.rng.i32(0..8) }
    }

    fn xattr(&mut self) -> Xattr {
        let others = [Namespace::Trusted, Namespace::Trusted, Namespace::Security, Namespace::System, Namespace::Raw];
        let namespace = if self.one_in(4) { self.pick(&others) } else { Namespace::User };
        let value = self.pick(&[None, Some(vec![]), Some(vec![0, 255]), Some(b"text".to_vec())]);
        Xattr { namespace: namespace.into(), name: self.pick(&NAMES[1..]).to_owned(), value }
    }

    /// Mostly a file.
    fn file(&mut self) -> String {
        if self.files.is_empty() || self.one_in(5) {
            self.path()
        } else {
            self.rng.choice(&self.files).unwrap().clone()
        }
    }

    /// So that files have siblings to be joined with.
    fn sibling_of(&mut self, path: &str) -> String {
        let (parent, _) = path.rsplit_once('/').unwrap();
        let parent = if parent.contains(&too_long()) { &self.home } else { parent }.to_owned();
        format!("{parent}/{}", self.pick(&NAMES))
    }

    pub(super) fn user(&mut self) -> String {
        if self.one_in(3) { superuser() } else { self.pick(&USERS).to_owned() }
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
