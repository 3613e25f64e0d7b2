//! The calls about ACLs, extended attributes, quotas and storage policies.

use howdah_wire::{
    DfsPath, Exception, Kind, mode,
    proto::hdfs::{self, acl_entry, xattr, *},
    rpc::Caller,
};

use super::{
    Translated,
    namespace::identifier,
    read::{Read, usage_of, visit},
};
use crate::{
    core::Core,
    state::{
        self, ACL_ENTRIES_MAX, Access, AclEdit, Class, Namespace, Operation, Scope, Subject, XattrKey,
        policy::{POLICIES, Policy, UNSET},
    },
};

/// Of an attribute's name and value together.
const XATTR_BYTES_MAX: usize = 16_384;

const CLASSES: [(acl_entry::Class, Class); 4] = [
    (acl_entry::Class::User, Class::User),
    (acl_entry::Class::Group, Class::Group),
    (acl_entry::Class::Mask, Class::Mask),
    (acl_entry::Class::Other, Class::Other),
];

pub(super) fn acl_status(core: &Core, request: GetAclStatusRequest, caller: &Caller) -> Read<GetAclStatusResponse> {
    visit(core, caller, request.path, |state, visitor, path| {
        let profile = state.tree.profile(visitor.entry(path, Access::NONE)?);
        let entry = |(subject, bits): &state::AclEntry| AclEntry {
            class: CLASSES[subject.class as usize].0.into(),
            scope: if subject.scope == Scope::Default { acl_entry::Scope::Default } else { acl_entry::Scope::Access }
                .into(),
            permissions: (*bits).into(),
            name: subject.name.as_deref().map(str::to_owned),
        };
        let status = AclStatus {
            owner: profile.owner.to_string(),
            group: profile.group.to_string(),
            sticky: profile.mode & mode::STICKY != 0,
            entries: profile.acl_entries().iter().map(entry).collect(),
            permission: Some(Permission { mode: profile.mode.into() }),
        };
        Ok(GetAclStatusResponse { status })
    })
}

pub(super) fn set_acl(_: &Core, request: SetAclRequest) -> Translated {
    edit_acl(request.path, request.entries, |entries| {
        if entries.is_empty() { AclEdit::RemoveAll } else { AclEdit::Replace(entries) }
    })
}

pub(super) fn modify_acl_entries(_: &Core, request: ModifyAclEntriesRequest) -> Translated {
    edit_acl(request.path, request.entries, AclEdit::Merge)
}

pub(super) fn remove_acl_entries(_: &Core, request: RemoveAclEntriesRequest) -> Translated {
    edit_acl(request.path, request.entries, AclEdit::Remove)
}

pub(super) fn remove_default_acl(_: &Core, request: RemoveDefaultAclRequest) -> Translated {
    edit_acl(request.path, Vec::new(), |_| AclEdit::RemoveDefaults)
}

pub(super) fn remove_acl(_: &Core, request: RemoveAclRequest) -> Translated {
    edit_acl(request.path, Vec::new(), |_| AclEdit::RemoveAll)
}

fn edit_acl(path: String, entries: Vec<AclEntry>, edit: fn(Vec<state::AclEntry>) -> AclEdit) -> Translated {
    if entries.len() > 2 * ACL_ENTRIES_MAX {
        let count = entries.len();
        return Err(Kind::Acl.because(format!(
            "Invalid ACL: {count} entries exceed the maximum of {ACL_ENTRIES_MAX} in each scope. Path: {path}"
        )));
    }
    let stored = |entry: AclEntry| {
        let scope = if entry.scope() == acl_entry::Scope::Default { Scope::Default } else { Scope::Access };
        let (class, bits) = (CLASSES[entry.class() as usize].1, entry.permissions() as u16);
        let name =
            entry.name.filter(|name| !name.is_empty()).map(|name| identifier("A name in an ACL", name)).transpose()?;
        Ok((Subject { scope, class, name }, bits))
    };
    Ok(Operation::EditAcl {
        path: DfsPath::new(path)?,
        edit: edit(entries.into_iter().map(stored).collect::<Read<_>>()?),
    })
}

pub(super) fn xattrs(core: &Core, request: GetXattrsRequest, caller: &Caller) -> Read<XattrsResponse> {
    let wanted = request.wanted.into_iter().map(xattr_key).collect::<Read<Vec<_>>>()?;
    visit(core, caller, request.path, |state, visitor, path| {
        wanted.iter().try_for_each(|key| visitor.require_sight(key, path))?;
        let stored = state.extras.xattrs.get(visitor.entry(path, Access::READ)?).map_or(&[][..], Vec::as_slice);
        if !wanted.iter().all(|key| stored.iter().any(|xattr| xattr.key == *key)) {
            return Err(Kind::XattrNotFound.because("At least one of the attributes provided was not found."));
        }
        // Each once, so that a request cannot make its reply much larger than the attributes are.
        let found = (stored.iter())
            .filter(|xattr| visitor.sees(&xattr.key, path) && (wanted.is_empty() || wanted.contains(&xattr.key)));
        Ok(XattrsResponse { xattrs: found.map(on_the_wire).collect() })
    })
}

pub(super) fn list_xattrs(core: &Core, request: ListXattrsRequest, caller: &Caller) -> Read<XattrsResponse> {
    xattrs(core, GetXattrsRequest { path: request.path, wanted: Vec::new() }, caller)
}

pub(super) fn set_xattr(_: &Core, request: SetXattrRequest) -> Translated {
    let [may_create, may_replace] =
        [XattrFlag::Create, XattrFlag::Replace].map(|flag| request.flags() & flag as u32 != 0);
    let mut xattr = request.xattr.unwrap_or_default();
    let size = xattr.name.len() + xattr.value().len();
    if size > XATTR_BYTES_MAX {
        return Err(Kind::HadoopIllegalArgument.because(format!(
            "The XAttr is too big. The maximum combined size of the name and value is {XATTR_BYTES_MAX}, but the total size is {size}"
        )));
    }
    if !may_create && !may_replace {
        return Err(Kind::HadoopIllegalArgument.because("A flag must be specified."));
    }
    let xattr = state::Xattr { value: xattr.value.take().filter(|value| !value.is_empty()), key: xattr_key(xattr)? };
    Ok(Operation::SetXattr { path: DfsPath::new(request.path)?, xattr, may_create, may_replace })
}

pub(super) fn remove_xattr(_: &Core, request: RemoveXattrRequest) -> Translated {
    Ok(Operation::RemoveXattr { path: DfsPath::new(request.path)?, key: xattr_key(request.xattr.unwrap_or_default())? })
}

fn xattr_key(xattr: hdfs::Xattr) -> Result<XattrKey, Exception> {
    let namespace = match xattr.namespace() {
        xattr::Namespace::User => Namespace::User,
        xattr::Namespace::Trusted => Namespace::Trusted,
        xattr::Namespace::Raw => Namespace::Raw,
        closed @ (xattr::Namespace::Security | xattr::Namespace::System) => {
            let prefix = closed.as_str_name().to_lowercase();
            return Err(
                Kind::AccessControl.because(format!("User doesn't have permission for xattr: {prefix}.{}", xattr.name))
            );
        }
    };
    if xattr.name.is_empty() || xattr.name.len() > XATTR_BYTES_MAX {
        return Err(
            Kind::HadoopIllegalArgument.because(format!("An XAttr name must have 1 to {XATTR_BYTES_MAX} bytes."))
        );
    }
    Ok(XattrKey { namespace, name: xattr.name })
}

fn on_the_wire(stored: &state::Xattr) -> hdfs::Xattr {
    let namespace = match stored.key.namespace {
        Namespace::User => xattr::Namespace::User,
        Namespace::Trusted => xattr::Namespace::Trusted,
        Namespace::Raw => xattr::Namespace::Raw,
    };
    hdfs::Xattr { namespace: namespace.into(), name: stored.key.name.clone(), value: stored.value.clone() }
}

pub(super) fn quota_usage(core: &Core, request: GetQuotaUsageRequest, caller: &Caller) -> Read<GetQuotaUsageResponse> {
    let ContentSummary { file_count, directory_count, name_quota, space_consumed, space_quota, .. } =
        usage_of(core, caller, request.path)?;
    Ok(GetQuotaUsageResponse {
        usage: QuotaUsage { name_count: file_count + directory_count, name_quota, space_consumed, space_quota },
    })
}

pub(super) fn set_quota(_: &Core, request: SetQuotaRequest) -> Translated {
    if request.storage_type.is_some() {
        return Err(Kind::Unsupported.because("Howdah has one tier of storage, and no quotas by storage type"));
    }
    let change = |limit: u64| match limit.cast_signed() {
        i64::MAX => Ok(None),
        -1 => Ok(Some(None)),
        limit @ 0.. => Ok(Some(Some(limit))),
        limit => Err(Kind::IllegalArgument.because(format!("Illegal value for a quota: {limit}"))),
    };
    Ok(Operation::SetQuota {
        path: DfsPath::new(request.path)?,
        names: change(request.name_quota)?,
        space_bytes: change(request.space_quota)?,
    })
}

pub(super) fn storage_policies(_: &Core, _: GetStoragePoliciesRequest, _: &Caller) -> Read<GetStoragePoliciesResponse> {
    Ok(GetStoragePoliciesResponse { policies: POLICIES.iter().map(describe).collect() })
}

pub(super) fn storage_policy(
    core: &Core,
    request: GetStoragePolicyRequest,
    caller: &Caller,
) -> Read<GetStoragePolicyResponse> {
    visit(core, caller, request.path, |state, visitor, path| {
        let id = state.tree.policy(visitor.entry(path, Access::READ)?);
        Ok(GetStoragePolicyResponse { policy: describe(Policy::numbered(id)) })
    })
}

pub(super) fn set_storage_policy(_: &Core, request: SetStoragePolicyRequest) -> Translated {
    Ok(Operation::SetPolicy { policy: Policy::named(&request.policy_name)?.id, path: DfsPath::new(request.path)? })
}

pub(super) fn unset_storage_policy(_: &Core, request: UnsetStoragePolicyRequest) -> Translated {
    Ok(Operation::SetPolicy { path: DfsPath::new(request.path)?, policy: UNSET })
}

fn describe(policy: &Policy) -> StoragePolicy {
    let [wanted, creation, replication] =
        policy.media.map(|media| StorageTypes { types: media.iter().map(|&medium| medium.into()).collect() });
    let unless_empty = |fallback: StorageTypes| (!fallback.types.is_empty()).then_some(fallback);
    StoragePolicy {
        id: policy.id.into(),
        name: policy.name.to_owned(),
        wanted,
        creation_fallback: unless_empty(creation),
        replication_fallback: unless_empty(replication),
    }
}
