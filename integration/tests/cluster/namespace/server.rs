//! Either NameNode, as the users see it.

use std::{collections::BTreeMap, time::Duration};

use howdah_client::{Client, CreateOptions, Error};
use howdah_integration::{Site, superuser};
use howdah_wire::{
    DfsPath, Exception,
    proto::hdfs::*,
    rpc::{self, Method},
};
use tokio::time::{sleep, timeout};

use super::{BLOCK_BYTES, SET_TIME_MAX, USERS};

const HAS_ACL: u32 = 1;
/// Only there to end a hang.
const RECOVERY_TIME_LIMIT: Duration = Duration::from_secs(120);
const RECOVERY_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// An exception. Only its class counts in a comparison.
#[derive(Debug)]
pub(super) struct Thrown {
    pub(super) class: String,
    #[expect(dead_code, reason = "it is shown when a test fails")]
    message: String,
}

impl Thrown {
    fn new(exception: &Exception) -> Self {
        let message = exception.message.lines().next().unwrap_or_default().to_owned();
        Self { class: exception.kind.class().to_owned(), message }
    }

    pub(super) fn short_class(&self) -> &str {
        self.class.rsplit('.').next().unwrap()
    }
}

impl PartialEq for Thrown {
    fn eq(&self, other: &Self) -> bool {
        self.class == other.class
    }
}

/// Descriptions by path.
pub(super) type Tree = BTreeMap<String, String>;

pub(super) fn show(tree: &Tree) -> String {
    tree.iter().map(|(path, description)| format!("\n    {path}  {description}")).collect()
}

/// A connection for each user.
pub(super) struct NameNode {
    connections: BTreeMap<String, rpc::Client>,
    client: Client,
}

impl NameNode {
    pub(super) fn of(site: &dyn Site) -> Self {
        let users = USERS.map(String::from).into_iter().chain([superuser()]);
        Self { connections: users.map(|user| (user.clone(), site.rpc(&user))).collect(), client: site.client() }
    }

    pub(super) async fn call<M: Method>(&self, user: &str, request: M) -> Result<M::Response, Thrown> {
        self.connections[user].call(&request).await.map_err(|error| match error {
            rpc::Error::Remote(exception) => Thrown::new(&exception),
            lost => panic!("{lost}"),
        })
    }

    pub(super) async fn write(&self, user: &str, path: String, length: usize, replication: u16) -> Result<(), Thrown> {
        let (replication, block_size_bytes) = (Some(replication), Some(BLOCK_BYTES));
        let options = CreateOptions {
            overwrite: true,
            require_parent: true,
            replication,
            block_size_bytes,
            ..Default::default()
        };
        let written = async {
            let mut writer = self.client.as_user(user).create(&DfsPath::new(path.clone()).unwrap(), options).await?;
            let filled = async move {
                writer.write_all(&vec![7; length]).await?;
                writer.close().await
            };
            let outcome = filled.await;
            if outcome.is_err() {
                // Else the lease would lapse at some later step, and not at the same one on both servers.
                self.repeat_until_true(RecoverLeaseRequest { path, client_name: superuser() }).await;
            }
            outcome
        };
        written.await.map_err(|error| match error {
            Error::Refused(exception) => Thrown::new(&exception),
            other => Thrown { class: format!("{:?}", std::mem::discriminant(&other)), message: other.to_string() },
        })
    }

    pub(super) async fn repeat_until_true<M: Method<Response = Verdict> + Clone>(&self, request: M) {
        let agreed = async {
            while !self.call(&superuser(), request.clone()).await.is_ok_and(|verdict| verdict.result) {
                sleep(RECOVERY_POLL_INTERVAL).await;
            }
        };
        timeout(RECOVERY_TIME_LIMIT, agreed).await.expect(M::NAME);
    }

    pub(super) async fn list(&self, user: &str, path: String, start_after: &str) -> Result<Option<Listing>, Thrown> {
        let request = GetListingRequest { path, start_after: start_after.into(), with_locations: false };
        Ok(self.call(user, request).await?.listing)
    }

    /// `home` and everything beneath it.
    pub(super) async fn tree(&self, home: &str) -> Tree {
        let superuser = superuser();
        let status = self.call(&superuser, GetFileInfoRequest { path: home.to_owned() }).await.unwrap().status.unwrap();
        let (mut tree, mut unvisited) = (Tree::new(), vec![(home.to_owned(), status)]);
        while let Some((path, status)) = unvisited.pop() {
            if status.child_count() > 0 {
                let entries = self.list(&superuser, path.clone(), "").await.unwrap().unwrap().entries;
                let path_of = |entry: &FileStatus| format!("{path}/{}", String::from_utf8_lossy(&entry.name));
                unvisited.extend(entries.into_iter().map(|entry| (path_of(&entry), entry)));
            }
            let mut description = describe(&status);
            if status.flags() & HAS_ACL != 0 {
                let acl = self.call(&superuser, GetAclStatusRequest { path: path.clone() }).await.unwrap().status;
                description.extend(acl.entries.iter().map(|entry| {
                    format!(" {:?}:{:?}:{}:{}", entry.scope(), entry.class(), entry.name(), entry.permissions)
                }));
            }
            tree.insert(path, description);
        }
        tree
    }
}

/// All of a status that two servers can agree on.
pub(super) fn describe(status: &FileStatus) -> String {
    let FileStatus { owner, group, length, permission: Permission { mode }, .. } = status;
    let [modified, accessed] = [status.modification_time, status.access_time]
        .map(|time| if time < SET_TIME_MAX { time.to_string() } else { "now".to_owned() });
    let (kind, name, children) = (status.file_type(), String::from_utf8_lossy(&status.name), status.child_count());
    let (policy, flags) = (status.storage_policy(), status.flags());
    let layout = format!("{length}/{}x{}", status.block_size(), status.replication());
    format!(
        "{kind:?} '{name}' {mode:o} {owner}:{group} {layout} children={children} modified={modified} accessed={accessed} \
         policy={policy} flags={flags}"
    )
}
