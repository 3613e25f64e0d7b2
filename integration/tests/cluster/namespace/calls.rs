//! The calls, and their answers as text that two servers can agree on.

use howdah_wire::proto::hdfs::*;

use super::{
    BLOCK_BYTES,
    server::{NameNode, Thrown, describe},
};

#[derive(Debug, Clone)]
pub(super) enum Call {
    Mkdirs {
        path: String,
        mode: u32,
        parents: bool,
    },
    Create {
        path: String,
        mode: u32,
        parents: bool,
        overwrite: bool,
        replication: u32,
        close: bool,
    },
    Rename {
        source: String,
        destination: String,
    },
    Rename2 {
        source: String,
        destination: String,
        overwrite: bool,
        to_trash: bool,
    },
    Delete {
        path: String,
        recursive: bool,
    },
    SetPermission {
        path: String,
        mode: u32,
    },
    SetOwner {
        path: String,
        owner: Option<String>,
        group: Option<String>,
    },
    SetTimes {
        path: String,
        modification_time: u64,
        access_time: u64,
    },
    Stat {
        path: String,
    },
    List {
        path: String,
        start_after: &'static str,
    },
    Summarize {
        path: String,
    },
    IsClosed {
        path: String,
    },
    /// A whole file with data, through the client.
    Write {
        path: String,
        length: usize,
        replication: u16,
    },
    /// Opens a file again, and adds nothing.
    Append {
        path: String,
        new_block: bool,
        close: bool,
    },
    Truncate {
        path: String,
        length: u64,
    },
    Concat(ConcatRequest),
    SetReplication(SetReplicationRequest),
    CheckAccess(CheckAccessRequest),
    GetAcl(GetAclStatusRequest),
    SetAcl(SetAclRequest),
    ModifyAcl(ModifyAclEntriesRequest),
    RemoveAclEntries(RemoveAclEntriesRequest),
    RemoveDefaultAcl(RemoveDefaultAclRequest),
    RemoveAcl(RemoveAclRequest),
    GetXattrs(GetXattrsRequest),
    ListXattrs(ListXattrsRequest),
    SetXattr(SetXattrRequest),
    RemoveXattr(RemoveXattrRequest),
    GetQuota(GetQuotaUsageRequest),
    SetQuota(SetQuotaRequest),
    GetPolicy(GetStoragePolicyRequest),
    SetPolicy(SetStoragePolicyRequest),
    UnsetPolicy(UnsetStoragePolicyRequest),
}

impl Call {
    pub(super) fn name(&self) -> String {
        format!("{self:?}").chars().take_while(char::is_ascii_alphanumeric).collect()
    }

    pub(super) fn may_change(&self) -> bool {
        let name = self.name();
        !["Stat", "List", "Summarize", "Is", "Check", "Get"].iter().any(|reading| name.starts_with(reading))
    }
}

impl NameNode {
    pub(super) async fn answer(&self, user: &str, call: &Call) -> Result<String, Thrown> {
        let verdict = |verdict: Verdict| verdict.result.to_string();
        let nothing = |Empty {}| String::new();
        match call.clone() {
            Call::Mkdirs { path, mode, parents } => self
                .call(
                    user,
                    MkdirsRequest {
                        path,
                        permission: Permission { mode },
                        create_parent: parents,
                        unmasked: unmasked(mode),
                    },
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
                    unmasked: unmasked(mode),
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
            Call::Write { path, length, replication } => {
                self.write(user, path, length, replication).await.map(|()| String::new())
            }
            Call::Append { path, new_block, close } => self.append(user, path, new_block, close).await,
            Call::Truncate { path, length } => self.truncate(user, path, length).await.map(|()| String::new()),
            Call::Concat(request) => self.call(user, request).await.map(nothing),
            Call::SetReplication(request) => self.call(user, request).await.map(verdict),
            Call::CheckAccess(request) => self.call(user, request).await.map(nothing),
            Call::GetAcl(request) => Ok(format!("{:?}", self.call(user, request).await?)),
            Call::SetAcl(request) => self.call(user, request).await.map(nothing),
            Call::ModifyAcl(request) => self.call(user, request).await.map(nothing),
            Call::RemoveAclEntries(request) => self.call(user, request).await.map(nothing),
            Call::RemoveDefaultAcl(request) => self.call(user, request).await.map(nothing),
            Call::RemoveAcl(request) => self.call(user, request).await.map(nothing),
            Call::GetXattrs(request) => Ok(sorted(self.call(user, request).await?, |xattr| format!("{xattr:?}"))),
            Call::ListXattrs(request) => {
                Ok(sorted(self.call(user, request).await?, |xattr| format!("{:?}.{}", xattr.namespace(), xattr.name)))
            }
            Call::SetXattr(request) => self.call(user, request).await.map(nothing),
            Call::RemoveXattr(request) => self.call(user, request).await.map(nothing),
            Call::GetQuota(request) => Ok(format!("{:?}", self.call(user, request).await?)),
            Call::SetQuota(request) => self.call(user, request).await.map(nothing),
            Call::GetPolicy(request) => Ok(format!("{:?}", self.call(user, request).await?)),
            Call::SetPolicy(request) => self.call(user, request).await.map(nothing),
            Call::UnsetPolicy(request) => self.call(user, request).await.map(nothing),
        }
    }

    async fn append(&self, user: &str, path: String, new_block: bool, close: bool) -> Result<String, Thrown> {
        let flags = CreateFlag::Append as u32 | if new_block { CreateFlag::NewBlock as u32 } else { 0 };
        let request = AppendRequest { path: path.clone(), client_name: user.to_owned(), flags: Some(flags) };
        let AppendResponse { block, status } = self.call(user, request).await?;
        let (status, length) = (status.unwrap(), block.as_ref().map(|last| last.block.length));
        let last = block.map(|last| last.block);
        let complete = CompleteRequest { path, client_name: user.to_owned(), last, file_id: status.file_id };
        let closed = close && self.call(user, complete).await?.result;
        Ok(format!("{}, last block: {length:?}, closed: {closed}", describe(&status)))
    }

    /// Waits for a cut inside a block, which only Howdah makes before it answers.
    async fn truncate(&self, user: &str, path: String, length: u64) -> Result<(), Thrown> {
        let request = TruncateRequest { path: path.clone(), length, client_name: user.to_owned() };
        if !self.call(user, request).await?.result {
            self.repeat_until_true(IsFileClosedRequest { path }).await;
        }
        Ok(())
    }
}

/// As if a umask had taken the group's right to write.
fn unmasked(mode: u32) -> Option<Permission> {
    Some(Permission { mode: mode | 0o020 })
}

/// Clients put attributes in a map, so their order means nothing.
fn sorted(response: XattrsResponse, show: fn(&Xattr) -> String) -> String {
    let mut shown: Vec<String> = response.xattrs.iter().map(show).collect();
    shown.sort();
    shown.join(", ")
}
