//! What becomes of things in the trash: they age in checkpoints, until they are restored or deleted.

use std::cmp::Reverse;
use std::time::Duration;

use howdah_wire::DfsPath;
use howdah_wire::trash::{CURRENT, checkpoint_ms, checkpoint_name};
use jiff::tz::TimeZone;

use super::{now_ms, stamp_of};
use crate::error::quoted;
use crate::{Client, Error, FileStatus, Result};

/// How many checkpoints may share one second, as in Hadoop.
const NAMESAKES_MAX: u32 = 1_000;

/// Something in the trash.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Trashed {
    /// Where it lies in the trash.
    pub path: DfsPath,
    /// Where it came from.
    pub original: DfsPath,
}

impl Client {
    /// Sets aside what was lately put in the trash, so that it starts to age. Returns the new checkpoint, unless
    /// there was nothing to set aside.
    pub async fn checkpoint_trash(&self) -> Result<Option<DfsPath>> {
        let root = self.trash_root()?;
        let (current, name) = (root.child(CURRENT)?, checkpoint_name(now_ms(), &TimeZone::system()));
        let (mut checkpoint, mut namesakes) = (root.child(&name)?, 0);
        loop {
            match self.rename(&current, &checkpoint).await {
                Ok(()) => return Ok(Some(checkpoint)),
                Err(Error::NotFound(_)) => return Ok(None),
                Err(Error::AlreadyExists(_)) if namesakes < NAMESAKES_MAX => namesakes += 1,
                Err(error) => return Err(error),
            }
            checkpoint = root.child(&format!("{name}-{namesakes}"))?;
        }
    }

    /// What [`expunge`](Self::expunge) would delete.
    pub async fn expired_checkpoints(&self, immediate: bool) -> Result<Vec<DfsPath>> {
        let (lifetime, now_ms) = (self.trash_interval().await?, now_ms());
        let has_expired = |made_ms: u64| immediate || Duration::from_millis(now_ms.saturating_sub(made_ms)) > lifetime;
        let expired = self.checkpoints().await?.into_iter().filter(|(made_ms, _)| has_expired(*made_ms));
        Ok(expired.map(|(_, path)| path).collect())
    }

    /// Deletes the checkpoints that are older than the trash interval, and makes a new one. With `immediate`, empties
    /// the trash. Names that are not checkpoints stay.
    pub async fn expunge(&self, immediate: bool) -> Result<()> {
        for checkpoint in self.expired_checkpoints(immediate).await? {
            self.delete(&checkpoint, true).await?;
        }
        self.checkpoint_trash().await.map(drop)
    }

    /// Moves something out of the trash to where it came from, and makes missing parents. Nothing is overwritten.
    /// `path` is as for [`find_in_trash`](Self::find_in_trash).
    ///
    /// ```no_run
    /// # async fn example(client: howdah_client::Client) -> howdah_client::Result<()> {
    /// let path = client.resolve("thesis.tex")?;
    /// if client.trash(&path).await?.is_some() {
    ///     client.restore(&path).await?;
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn restore(&self, path: &DfsPath) -> Result<Trashed> {
        let trashed = self.find_in_trash(path).await?;
        if let Some(parent) = trashed.original.parent()
            && self.try_stat(&parent).await?.is_none()
        {
            self.mkdirs(&parent).await?;
        }
        self.rename(&trashed.path, &trashed.original).await?;
        Ok(trashed)
    }

    /// The latest thing that went to the trash from `path`. A path inside the trash stands for itself.
    pub async fn find_in_trash(&self, path: &DfsPath) -> Result<Trashed> {
        let root = self.trash_root()?;
        if path.starts_with(&root) {
            self.stat(path).await?;
            let names: Vec<_> = path.names().skip(root.names().count() + 1).collect();
            if names.is_empty() {
                return Err(Error::Invalid(format!("{}: Name something inside a checkpoint", quoted(path))));
            }
            return Ok(Trashed { path: path.clone(), original: DfsPath::new(format!("/{}", names.join("/")))? });
        }
        if !path.is_root() {
            for (_, checkpoint) in self.checkpoints().await? {
                let first = DfsPath::new(format!("{checkpoint}{path}"))?;
                if self.try_stat(&first).await?.is_some() {
                    return Ok(Trashed { path: self.latest_namesake(first).await?, original: path.clone() });
                }
            }
        }
        Err(Error::Invalid(format!("{}: Not in the trash, which is {}", quoted(path), quoted(&root))))
    }

    /// Later arrivals found the name taken, and had the time appended.
    async fn latest_namesake(&self, first: DfsPath) -> Result<DfsPath> {
        let stamp = |entry: &FileStatus| stamp_of(entry.name(), first.name());
        let directory = first.parent().expect("the trash is not the root");
        let later = self.list_where(&directory, |entry| stamp(entry).is_some()).await?;
        Ok(later.into_iter().max_by_key(stamp).map_or(first, |latest| latest.path))
    }

    /// The checkpoints with their times, newest first. `Current` counts as one that has not begun to age.
    async fn checkpoints(&self) -> Result<Vec<(u64, DfsPath)>> {
        let entries = match self.list(&self.trash_root()?).await {
            Err(Error::NotFound(_)) => Vec::new(),
            entries => entries?,
        };
        let zone = TimeZone::system();
        let made_ms = |name: &str| if name == CURRENT { Some(u64::MAX) } else { checkpoint_ms(name, &zone) };
        let mut checkpoints: Vec<_> =
            entries.into_iter().filter_map(|entry| Some((made_ms(entry.name())?, entry.path))).collect();
        checkpoints.sort_by_cached_key(|(made_ms, path)| Reverse((*made_ms, path.name().len(), path.to_string())));
        Ok(checkpoints)
    }
}
