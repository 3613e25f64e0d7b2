//! How much may be stored and where: the cluster's totals, quotas and storage policies.

use howdah_wire::DfsPath;
use howdah_wire::proto::hdfs;

use crate::{Client, Error, FsStats, QuotaUsage, Result, StoragePolicy};

/// In `setQuota`, a quota that stays as it is.
const QUOTA_UNCHANGED: u64 = i64::MAX as u64;
const QUOTA_NONE: u64 = u64::MAX;

/// What [`Client::set_quota`] does to one of a directory's two quotas.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quota {
    /// Leaves it.
    Unchanged,
    /// Removes it.
    Unlimited,
    /// Sets it to this many names or bytes.
    Limit(u64),
}

impl Quota {
    fn to_wire(self, least: u64) -> Result<u64> {
        match self {
            Quota::Unchanged => Ok(QUOTA_UNCHANGED),
            Quota::Unlimited => Ok(QUOTA_NONE),
            Quota::Limit(limit) if (least..QUOTA_UNCHANGED).contains(&limit) => Ok(limit),
            Quota::Limit(limit) => Err(Error::Invalid(format!(
                "Invalid value for quota: {limit} is not between {least} and {}",
                QUOTA_UNCHANGED - 1
            ))),
        }
    }
}

impl Client {
    /// The cluster's capacity and use in bytes, and its counts of blocks in trouble.
    pub async fn fs_stats(&self) -> Result<FsStats> {
        Ok(self.rpc().call(&hdfs::GetFsStatsRequest {}).await?)
    }

    /// The quotas of `path`, and how much of each is used. [`u64::MAX`] means no quota.
    pub async fn quota_usage(&self, path: &DfsPath) -> Result<QuotaUsage> {
        Ok(self.call(path, &hdfs::GetQuotaUsageRequest { path: path.to_string() }).await?.usage)
    }

    /// Limits the names in a directory's tree, its own included, and the bytes of all its replicas. Only the
    /// superuser may.
    ///
    /// ```no_run
    /// # use howdah_client::{Client, Quota};
    /// # async fn example(client: Client) -> howdah_client::Result<()> {
    /// client.set_quota(&"/user/ada".parse()?, Quota::Unchanged, Quota::Limit(1 << 40)).await?;
    /// # Ok(()) }
    /// ```
    pub async fn set_quota(&self, path: &DfsPath, names: Quota, space: Quota) -> Result<()> {
        let (name_quota, space_quota) = (names.to_wire(1)?, space.to_wire(0)?);
        let request = hdfs::SetQuotaRequest { path: path.to_string(), name_quota, space_quota, storage_type: None };
        self.change(path, &request).await
    }

    /// The policies that the cluster knows.
    pub async fn storage_policies(&self) -> Result<Vec<StoragePolicy>> {
        Ok(self.rpc().call(&hdfs::GetStoragePoliciesRequest {}).await?.policies)
    }

    /// The policy of `path`, or of the nearest directory above that has one, or else the cluster's default.
    pub async fn storage_policy(&self, path: &DfsPath) -> Result<StoragePolicy> {
        Ok(self.call(path, &hdfs::GetStoragePolicyRequest { path: path.to_string() }).await?.policy)
    }

    /// Gives `path` the policy with this name, such as `COLD`. Howdah remembers it, but has only one tier.
    pub async fn set_storage_policy(&self, path: &DfsPath, name: &str) -> Result<()> {
        self.change(path, &hdfs::SetStoragePolicyRequest { path: path.to_string(), policy_name: name.into() }).await
    }

    /// Lets `path` inherit its policy again.
    pub async fn unset_storage_policy(&self, path: &DfsPath) -> Result<()> {
        self.change(path, &hdfs::UnsetStoragePolicyRequest { path: path.to_string() }).await
    }
}
