//! Looking at and changing the tree of names.

use howdah_wire::DfsPath;
use howdah_wire::proto::hdfs;

use crate::{BlockLocation, Client, ContentSummary, Error, FileStatus, Page, Result};

/// In `setTimes`, a time that stays as it is.
const TIME_UNCHANGED: u64 = u64::MAX;

/// The variants of the rename call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Rename {
    Plain,
    Overwriting,
    /// Needs the permissions of a delete.
    ToTrash,
}

impl Client {
    /// The attributes of what is at `path`, or [`Error::NotFound`].
    pub async fn stat(&self, path: &DfsPath) -> Result<FileStatus> {
        self.try_stat(path).await?.ok_or_else(|| Error::NotFound(path.clone()))
    }

    /// The attributes of what is at `path`, if anything is.
    pub async fn try_stat(&self, path: &DfsPath) -> Result<Option<FileStatus>> {
        match self.call(path, &hdfs::GetFileInfoRequest { path: path.to_string() }).await {
            Ok(response) => Ok(response.status.map(|status| FileStatus::new(path.clone(), status))),
            Err(Error::NotADirectory(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// All of a directory's entries. A file lists as itself.
    pub async fn list(&self, path: &DfsPath) -> Result<Vec<FileStatus>> {
        self.list_where(path, |_| true).await
    }

    /// The entries that `keep` accepts. Only those are held in memory, however large the directory.
    pub(crate) async fn list_where(
        &self,
        path: &DfsPath,
        keep: impl Fn(&FileStatus) -> bool,
    ) -> Result<Vec<FileStatus>> {
        let mut entries = Vec::new();
        let mut start_after = Some(String::new());
        while let Some(name) = start_after {
            let page = self.list_page(path, &name).await?;
            start_after = page.entries.last().filter(|_| page.remaining > 0).map(|last| last.name().to_owned());
            entries.extend(page.entries.into_iter().filter(&keep));
        }
        Ok(entries)
    }

    /// The entries that follow the name `start_after`, which need not exist. The empty name gives the first page.
    /// The NameNode decides how long a page is: 1,000 entries, by default.
    pub async fn list_page(&self, path: &DfsPath, start_after: &str) -> Result<Page> {
        let request =
            hdfs::GetListingRequest { path: path.to_string(), start_after: start_after.into(), with_locations: false };
        let listing = self.call(path, &request).await?.listing.ok_or_else(|| Error::NotFound(path.clone()))?;
        let entry = |status: hdfs::FileStatus| {
            let name = String::from_utf8_lossy(&status.name);
            Ok(FileStatus::new(if name.is_empty() { path.clone() } else { path.child(&name)? }, status))
        };
        let entries = listing.entries.into_iter().map(entry).collect::<Result<_>>()?;
        Ok(Page { entries, remaining: listing.remaining.into() })
    }

    /// Fails with [`Error::Denied`] unless this user has all of these permissions on `path`: read (4), write (2) and
    /// execute (1).
    pub async fn check_access(&self, path: &DfsPath, permissions: u8) -> Result<()> {
        self.change(path, &hdfs::CheckAccessRequest { path: path.to_string(), action: (permissions & 7).into() }).await
    }

    /// The totals of everything at and beneath `path`.
    pub async fn content_summary(&self, path: &DfsPath) -> Result<ContentSummary> {
        Ok(self.call(path, &hdfs::GetContentSummaryRequest { path: path.to_string() }).await?.summary)
    }

    /// A file's blocks in order, with the DataNodes that hold each.
    pub async fn block_locations(&self, path: &DfsPath) -> Result<Vec<BlockLocation>> {
        Ok(self.locate(path).await?.blocks.into_iter().map(BlockLocation::new).collect())
    }

    pub(crate) async fn locate(&self, path: &DfsPath) -> Result<hdfs::LocatedBlocks> {
        // Apache's NameNode reads the length as a signed number.
        let request = hdfs::GetBlockLocationsRequest { path: path.to_string(), offset: 0, length: i64::MAX as u64 };
        match self.call(path, &request).await {
            Ok(response) => response.locations.ok_or_else(|| Error::NotFound(path.clone())),
            // The NameNode answers for a directory as it does for a missing file.
            Err(Error::NotFound(path)) if self.stat(&path).await?.is_directory() => Err(Error::IsADirectory(path)),
            Err(error) => Err(error),
        }
    }

    /// Makes a directory and any missing parents, like `mkdir -p`.
    pub async fn mkdirs(&self, path: &DfsPath) -> Result<()> {
        self.mkdirs_unmasked(path, 0o777 & !self.config().umask, 0o777).await
    }

    /// Like [`mkdirs`](Self::mkdirs), but a new directory gets exactly this mode, whatever the umask.
    pub async fn mkdirs_with_mode(&self, path: &DfsPath, mode: u16) -> Result<()> {
        self.mkdirs_unmasked(path, mode, mode).await
    }

    /// Like [`mkdirs_with_mode`](Self::mkdirs_with_mode), but beneath a default ACL, which overrules a umask, the
    /// directory starts from `unmasked_mode`.
    pub async fn mkdirs_unmasked(&self, path: &DfsPath, mode: u16, unmasked_mode: u16) -> Result<()> {
        self.make_directory(path, mode, unmasked_mode, true).await
    }

    /// Like [`mkdirs`](Self::mkdirs), but fails with [`Error::NotFound`] unless the parent exists.
    pub async fn mkdir(&self, path: &DfsPath) -> Result<()> {
        self.make_directory(path, 0o777 & !self.config().umask, 0o777, false).await
    }

    async fn make_directory(&self, path: &DfsPath, mode: u16, unmasked_mode: u16, create_parent: bool) -> Result<()> {
        let [permission, unmasked] = [mode, unmasked_mode].map(|mode| hdfs::Permission { mode: mode.into() });
        let request =
            hdfs::MkdirsRequest { path: path.to_string(), permission, create_parent, unmasked: Some(unmasked) };
        self.call(path, &request).await.map(drop)
    }

    /// Gives a file or directory the path `to`, whose parent must exist. Of several callers that race for one name,
    /// one wins, and the rest get [`Error::AlreadyExists`].
    pub async fn rename(&self, from: &DfsPath, to: &DfsPath) -> Result<()> {
        self.rename_as(Rename::Plain, from, to).await
    }

    /// Like [`rename`](Self::rename), but in the same step replaces a file by a file, or an empty directory by a
    /// directory.
    pub async fn rename_overwriting(&self, from: &DfsPath, to: &DfsPath) -> Result<()> {
        self.rename_as(Rename::Overwriting, from, to).await
    }

    pub(crate) async fn rename_as(&self, variant: Rename, from: &DfsPath, to: &DfsPath) -> Result<()> {
        let request = hdfs::Rename2Request {
            source: from.to_string(),
            destination: to.to_string(),
            overwrite: variant == Rename::Overwriting,
            to_trash: Some(variant == Rename::ToTrash),
        };
        match self.call(to, &request).await {
            Ok(_) => Ok(()),
            // The exception's class does not say which end is at fault.
            Err(error @ (Error::NotFound(_) | Error::NotADirectory(_))) => self.stat(from).await.and(Err(error)),
            Err(error) => Err(error),
        }
    }

    /// Deletes for good; [`trash`](Self::trash) is the gentle way. Unless `recursive`, a directory must be empty.
    /// Returns false if nothing was there, and for the root, which stays.
    pub async fn delete(&self, path: &DfsPath, recursive: bool) -> Result<bool> {
        Ok(self.call(path, &hdfs::DeleteRequest { path: path.to_string(), recursive }).await?.result)
    }

    /// Sets the nine permission bits and the sticky bit.
    pub async fn set_permission(&self, path: &DfsPath, mode: u16) -> Result<()> {
        let permission = hdfs::Permission { mode: mode.into() };
        self.call(path, &hdfs::SetPermissionRequest { path: path.to_string(), permission }).await?;
        Ok(())
    }

    /// Sets the owner, the group or both. `None` changes nothing.
    pub async fn set_owner(&self, path: &DfsPath, owner: Option<&str>, group: Option<&str>) -> Result<()> {
        let request = hdfs::SetOwnerRequest {
            path: path.to_string(),
            owner: owner.map(Into::into),
            group: group.map(Into::into),
        };
        self.call(path, &request).await?;
        Ok(())
    }

    /// Sets times, in milliseconds since 1970. `None` changes nothing.
    pub async fn set_times(&self, path: &DfsPath, modified_ms: Option<u64>, accessed_ms: Option<u64>) -> Result<()> {
        let request = hdfs::SetTimesRequest {
            path: path.to_string(),
            modification_time: modified_ms.unwrap_or(TIME_UNCHANGED),
            access_time: accessed_ms.unwrap_or(TIME_UNCHANGED),
        };
        self.call(path, &request).await?;
        Ok(())
    }
}
