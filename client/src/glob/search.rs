//! Matching a glob in HDFS, one level at a time. Only a level with a wildcard costs a listing.

use futures_util::{StreamExt, TryStreamExt, stream};
use howdah_wire::DfsPath;

use super::{Glob, GlobBranch, GlobStep, NamePattern};
use crate::{Client, Error, FileStatus, Result};

/// Enough calls at once to hide the round trips, and few enough to leave the NameNode to others.
const CALLS_IN_FLIGHT_MAX: usize = 16;

impl Client {
    /// Everything that matches a pattern, sorted by path, each once. [`Glob`] gives the syntax. The pattern may be
    /// relative or a URI, as in [`resolve`](Self::resolve). That nothing matches is not an error.
    pub async fn glob(&self, pattern: &str) -> Result<Vec<FileStatus>> {
        let mut found = Vec::new();
        for branch in Glob::parse(self.without_uri(pattern)?)?.branches() {
            found.extend(self.follow(branch).await?);
        }
        found.sort_unstable_by(|left, right| left.path.cmp(&right.path));
        found.dedup_by(|left, right| left.path == right.path);
        Ok(found)
    }

    async fn follow(&self, branch: &GlobBranch) -> Result<Vec<FileStatus>> {
        let mut paths = vec![self.base(branch.absolute)?];
        for (index, step) in branch.steps.iter().enumerate() {
            paths = match step {
                GlobStep::Name(name) => paths.iter().map(|path| path.resolve(name)).collect::<Result<_, _>>()?,
                GlobStep::Pattern(pattern) => {
                    let children = gather(paths, |path| self.matching_children(path, pattern)).await?;
                    if index + 1 == branch.steps.len() {
                        return Ok(children);
                    }
                    children.into_iter().filter(FileStatus::is_directory).map(|child| child.path).collect()
                }
            };
            // Without this, each `*/..` would multiply the work.
            paths.sort_unstable();
            paths.dedup();
        }
        gather(paths, |path| async move { Ok(Vec::from_iter(self.try_stat(&path).await?)) }).await
    }

    async fn matching_children(&self, path: DfsPath, pattern: &NamePattern) -> Result<Vec<FileStatus>> {
        // A file lists as itself, but is not its own child.
        match self.list_where(&path, |entry| entry.path != path && pattern.matches(entry.name())).await {
            Err(Error::NotFound(_) | Error::NotADirectory(_)) => Ok(Vec::new()),
            outcome => outcome,
        }
    }
}

async fn gather<F>(paths: Vec<DfsPath>, look: impl Fn(DfsPath) -> F) -> Result<Vec<FileStatus>>
where
    F: Future<Output = Result<Vec<FileStatus>>>,
{
    stream::iter(paths).map(look).buffered(CALLS_IN_FLIGHT_MAX).try_concat().await
}
