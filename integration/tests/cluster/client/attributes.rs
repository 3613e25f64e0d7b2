//! ACLs, extended attributes, quotas and storage policies, and what becomes of the trash.

use howdah_client::{AclEntry, Error, Quota, Xattr, XattrWrite};
use howdah_integration::{Cluster, Site};

use super::path;

#[tokio::test(flavor = "multi_thread")]
async fn attributes_behave_as_on_apache_hdfs() {
    let cluster = Cluster::start();
    acls(&cluster).await;
    xattrs_quotas_and_policies(&cluster).await;
    checkpoints(&cluster).await;
}

pub(super) async fn acls(site: &dyn Site) {
    let (client, directory) = (site.client(), path("/acl"));
    let ada = client.as_user("ada");
    client.mkdirs(&directory).await.unwrap();
    assert!(matches!(ada.check_access(&directory, 0o2).await, Err(Error::Denied(_))));
    let entries = AclEntry::parse_list("user:ada:rwx,default:user:ada:rwx", true).unwrap();
    client.modify_acl(&directory, &entries).await.unwrap();
    ada.check_access(&directory, 0o7).await.unwrap();

    // The default ACL overrules the umask, which would have taken ada's right to write.
    let [file, inner] = ["/acl/file", "/acl/inner"].map(path);
    client.write(&file, b"").await.unwrap();
    client.mkdirs(&inner).await.unwrap();
    ada.check_access(&inner, 0o7).await.unwrap();
    let acl = client.acl(&file).await.unwrap();
    let listed: Vec<_> = acl.all_entries().iter().map(AclEntry::to_string).collect();
    assert_eq!(listed, ["user::rw-", "user:ada:rwx", "group::r-x", "mask::rw-", "other::r--"]);
    assert_eq!(acl.effective(&acl.entries[0]), 0o6);

    assert!(client.stat(&file).await.unwrap().has_acl);
    client.remove_acl(&file).await.unwrap();
    assert!(!client.stat(&file).await.unwrap().has_acl);
}

pub(super) async fn xattrs_quotas_and_policies(site: &dyn Site) {
    let (client, directory) = (site.client(), path("/extras"));
    client.mkdirs(&directory).await.unwrap();
    client.set_xattr(&directory, "user.größe", Some(&[0, 255]), XattrWrite::Create).await.unwrap();
    client.set_xattr(&directory, "user.größe", None, XattrWrite::Create).await.unwrap_err();
    let expected = Xattr { name: "user.größe".to_owned(), value: vec![0, 255] };
    assert_eq!(client.xattrs(&directory, &[]).await.unwrap(), [expected]);
    client.remove_xattr(&directory, "user.größe").await.unwrap();
    assert!(client.xattr_names(&directory).await.unwrap().is_empty());

    client.set_quota(&directory, Quota::Limit(1), Quota::Limit(0)).await.unwrap();
    assert!(client.mkdirs(&path("/extras/more")).await.unwrap_err().to_string().contains("quota"));
    client.set_quota(&directory, Quota::Unlimited, Quota::Unchanged).await.unwrap();
    let usage = client.quota_usage(&directory).await.unwrap();
    assert_eq!((usage.name_count, usage.name_quota, usage.space_quota), (1, u64::MAX, 0));

    client.set_storage_policy(&directory, "COLD").await.unwrap();
    let policy = client.storage_policy(&directory).await.unwrap();
    assert_eq!((&*policy.name, policy.id), ("COLD", client.stat(&directory).await.unwrap().storage_policy));
    assert!(client.storage_policies().await.unwrap().contains(&policy));
    assert!(client.fs_stats().await.unwrap().remaining > 0);
}

pub(super) async fn checkpoints(site: &dyn Site) {
    let (superuser, home) = (site.client(), path("/user/eve"));
    superuser.mkdirs(&home).await.unwrap();
    superuser.set_owner(&home, Some("eve"), None).await.unwrap();
    let (client, file) = (superuser.as_user("eve"), path("/user/eve/drafts/one"));
    let root = client.trash_root().unwrap();
    assert_eq!(client.checkpoint_trash().await.unwrap(), None);
    for (version, then_checkpoint) in [(b"1", true), (b"2", true), (b"3", false), (b"4", false)] {
        client.write(&file, version).await.unwrap();
        client.trash(&file).await.unwrap().unwrap();
        if then_checkpoint {
            client.checkpoint_trash().await.unwrap().unwrap();
        }
    }
    for version in [b"4", b"3", b"2"] {
        client.delete(&path("/user/eve/drafts"), true).await.unwrap();
        client.restore(&file).await.unwrap();
        assert_eq!(client.read(&file).await.unwrap(), version);
    }
    assert!(matches!(client.restore(&file).await, Err(Error::AlreadyExists(_))));

    let [old, foreign] = ["200101000000", "notes"].map(|name| root.child(name).unwrap());
    client.mkdirs(&old).await.unwrap();
    client.mkdirs(&foreign).await.unwrap();
    assert_eq!(client.expired_checkpoints(false).await.unwrap(), std::slice::from_ref(&old));
    client.expunge(false).await.unwrap();
    assert_eq!(client.try_stat(&old).await.unwrap(), None);
    let oldest = client.find_in_trash(&file).await.unwrap();
    assert_eq!(client.find_in_trash(&oldest.path).await.unwrap(), oldest);
    client.expunge(true).await.unwrap();
    assert_eq!(client.list(&root).await.unwrap().into_iter().map(|entry| entry.path).collect::<Vec<_>>(), [foreign]);
    assert!(client.restore(&file).await.unwrap_err().to_string().contains("Not in the trash"));
}
