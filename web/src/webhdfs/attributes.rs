//! What can be attached to a path: ACLs, extended attributes, quotas and storage policies.

use howdah_client::{AclEntry, Quota, StoragePolicy, Xattr, XattrEncoding, XattrWrite};
use howdah_wire::mode;
use howdah_wire::proto::hdfs::StorageTypes;
use serde_json::{Value, json};

use super::reply::{self, Refusal, Reply};
use super::request::{Request, missing};

/// The one policy that a file takes from its directory when it is made, rather than inherits.
const COPIED_POLICY: &str = "LAZY_PERSIST";

pub(super) async fn acl(request: &Request<'_>) -> Reply {
    let acl = request.client.acl(&request.path).await?;
    let status = json!({
        "entries": acl.entries.iter().map(AclEntry::to_string).collect::<Value>(),
        "group": acl.group,
        "owner": acl.owner,
        "permission": format!("{:o}", acl.mode),
        "stickyBit": acl.mode & mode::STICKY != 0,
    });
    reply::json("AclStatus", status)
}

pub(super) async fn set_acl(request: &Request<'_>) -> Reply {
    reply::done(request.client.set_acl(&request.path, &entries(request, true)?).await)
}

pub(super) async fn modify_acl(request: &Request<'_>) -> Reply {
    reply::done(request.client.modify_acl(&request.path, &entries(request, true)?).await)
}

pub(super) async fn remove_acl_entries(request: &Request<'_>) -> Reply {
    reply::done(request.client.remove_acl_entries(&request.path, &entries(request, false)?).await)
}

fn entries(request: &Request<'_>, with_permissions: bool) -> Result<Vec<AclEntry>, Refusal> {
    Ok(AclEntry::parse_list(request.query.required("aclspec")?, with_permissions)?)
}

pub(super) async fn xattrs(request: &Request<'_>) -> Reply {
    let encoding =
        request.query.parsed("encoding", "text, hex or base64", |text| text.parse::<XattrEncoding>().ok())?;
    let names: Vec<_> = request.query.all("xattr.name").collect();
    let show = |xattr: Xattr| {
        let value = (!xattr.value.is_empty()).then(|| encoding.unwrap_or_default().encode(&xattr.value));
        json!({ "name": xattr.name, "value": value })
    };
    reply::json("XAttrs", request.client.xattrs(&request.path, &names).await?.into_iter().map(show).collect::<Value>())
}

/// Hadoop sends the array inside a string.
pub(super) async fn xattr_names(request: &Request<'_>) -> Reply {
    reply::json("XAttrNames", Value::from(request.client.xattr_names(&request.path).await?).to_string())
}

pub(super) async fn set_xattr(request: &Request<'_>) -> Reply {
    let name = request.query.required("xattr.name")?;
    let value = request.query.text("xattr.value").map(XattrEncoding::decode).transpose()?;
    let write = match request.query.flags("flag", ["CREATE", "REPLACE"])? {
        [true, false] => XattrWrite::Create,
        [false, true] => XattrWrite::Replace,
        [true, true] => XattrWrite::Either,
        [false, false] => return Err(missing("flag")),
    };
    reply::done(request.client.set_xattr(&request.path, name, value.as_deref(), write).await)
}

pub(super) async fn remove_xattr(request: &Request<'_>) -> Reply {
    reply::done(request.client.remove_xattr(&request.path, request.query.required("xattr.name")?).await)
}

pub(super) async fn content_summary(request: &Request<'_>) -> Reply {
    let summary = request.client.content_summary(&request.path).await?;
    let summary = json!({
        "directoryCount": summary.directory_count,
        "ecPolicy": if summary.directory_count == 0 { "Replicated" } else { "" },
        "fileCount": summary.file_count,
        "length": summary.length,
        "quota": summary.name_quota.cast_signed(),
        "snapshotDirectoryCount": 0,
        "snapshotFileCount": 0,
        "snapshotLength": 0,
        "snapshotSpaceConsumed": 0,
        "spaceConsumed": summary.space_consumed,
        "spaceQuota": summary.space_quota.cast_signed(),
        "typeQuota": {},
    });
    reply::json("ContentSummary", summary)
}

pub(super) async fn quota_usage(request: &Request<'_>) -> Reply {
    let usage = request.client.quota_usage(&request.path).await?;
    let usage = json!({
        "fileAndDirectoryCount": usage.name_count,
        "quota": usage.name_quota.cast_signed(),
        "spaceConsumed": usage.space_consumed,
        "spaceQuota": usage.space_quota.cast_signed(),
        "typeQuota": {},
    });
    reply::json("QuotaUsage", usage)
}

pub(super) async fn set_quota(request: &Request<'_>) -> Reply {
    let quota = |name| {
        request.query.number(name, -1..=i64::MAX).map(|limit| match limit {
            None | Some(i64::MAX) => Quota::Unchanged,
            Some(limit) => limit.try_into().map_or(Quota::Unlimited, Quota::Limit),
        })
    };
    reply::done(request.client.set_quota(&request.path, quota("namespacequota")?, quota("storagespacequota")?).await)
}

pub(super) async fn storage_policies(request: &Request<'_>) -> Reply {
    let policies: Value = request.client.storage_policies().await?.into_iter().map(policy).collect();
    reply::json("BlockStoragePolicies", json!({ "BlockStoragePolicy": policies }))
}

pub(super) async fn storage_policy(request: &Request<'_>) -> Reply {
    reply::json("BlockStoragePolicy", policy(request.client.storage_policy(&request.path).await?))
}

pub(super) async fn set_storage_policy(request: &Request<'_>) -> Reply {
    reply::done(request.client.set_storage_policy(&request.path, request.query.required("storagepolicy")?).await)
}

fn policy(policy: StoragePolicy) -> Value {
    let names = |types: StorageTypes| types.types().map(|kind| kind.as_str_name()).collect::<Value>();
    json!({
        "copyOnCreateFile": policy.name == COPIED_POLICY,
        "creationFallbacks": names(policy.creation_fallback.unwrap_or_default()),
        "id": policy.id,
        "name": policy.name,
        "replicationFallbacks": names(policy.replication_fallback.unwrap_or_default()),
        "storageTypes": names(policy.wanted),
    })
}
