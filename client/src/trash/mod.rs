//! The trash, laid out as Hadoop lays it out: `/a/b` goes to `~/.Trash/Current/a/b`.
//!
//! Nothing in the trash is ever overwritten. A name that is taken gets the time in milliseconds appended.

mod checkpoints;

use std::time::Duration;

use howdah_wire::DfsPath;
use howdah_wire::path::NAME_BYTES_MAX;
use howdah_wire::trash::CURRENT;

pub use checkpoints::Trashed;

use crate::error::quoted;
use crate::namespace::Rename;
use crate::{Client, Error, FileStatus, Result};

const TRASH_NAME: &str = ".Trash";
/// Only its owner looks into a trash.
const TRASH_MODE: u16 = 0o700;
/// An attempt is repeated when a name is taken, or when the NameNode has just moved `Current` aside. Neither happens
/// often in a row.
const ATTEMPTS_MAX: u64 = 16;
/// The length of a time in milliseconds, from 2001 until 2286.
const STAMP_DIGITS: usize = 13;

impl Client {
    /// This user's trash, which need not exist.
    pub fn trash_root(&self) -> Result<DfsPath> {
        Ok(self.home()?.child(TRASH_NAME)?)
    }

    /// The trash of every user who has one. That takes the right to look into every home.
    pub async fn all_trash_roots(&self) -> Result<Vec<FileStatus>> {
        let (homes, mut roots) = (DfsPath::new("/user")?, Vec::new());
        if self.try_stat(&homes).await?.is_some() {
            for home in self.list_where(&homes, FileStatus::is_directory).await? {
                roots.extend(self.try_stat(&home.path.child(TRASH_NAME)?).await?);
            }
        }
        Ok(roots)
    }

    /// How long things stay in the trash. The NameNode's setting wins, and zero means that the trash is off.
    async fn trash_interval(&self) -> Result<Duration> {
        Ok(match self.server_defaults().await?.trash_interval_minutes() {
            0 => self.config().trash_interval,
            minutes => Duration::from_secs(minutes.saturating_mul(60)),
        })
    }

    /// Where [`trash`](Self::trash) would move `path`, unless that name is taken. Changes nothing.
    pub async fn place_in_trash(&self, path: &DfsPath) -> Result<Option<DfsPath>> {
        self.stat(path).await?;
        if self.trash_interval().await?.is_zero() { Ok(None) } else { place_in_trash(&self.trash_root()?, path) }
    }

    /// Moves a file or directory to this user's trash, and returns where it went.
    ///
    /// Returns `None` and changes nothing when the trash is off, or when `path` is in the trash already. A shell then
    /// goes on to [`delete`](Self::delete).
    pub async fn trash(&self, path: &DfsPath) -> Result<Option<DfsPath>> {
        let Some(wanted) = self.place_in_trash(path).await? else { return Ok(None) };
        let mut directory = wanted.parent().expect("the trash is not the root");
        let mut name = wanted.name().to_owned();
        let now_ms = now_ms();
        let mut attempt = 0;
        loop {
            let target = directory.child(&name)?;
            let outcome = match self.mkdirs_with_mode(&directory, TRASH_MODE).await {
                Ok(()) => self.rename_as(Rename::ToTrash, path, &target).await,
                Err(Error::AlreadyExists(directory)) => Err(Error::NotADirectory(directory)),
                Err(error) => Err(error),
            };
            match outcome {
                Ok(()) => return Ok(Some(target)),
                Err(error) if attempt == ATTEMPTS_MAX => return Err(error),
                Err(Error::AlreadyExists(_)) => name = stamped(wanted.name(), now_ms + attempt),
                Err(Error::NotADirectory(_)) => directory = self.step_around_file(directory, now_ms + attempt).await?,
                Err(Error::NotFound(missing)) if missing == target => {}
                Err(error) => return Err(error),
            }
            attempt += 1;
        }
    }

    /// A stand-in for `directory`, which cannot be made because a file in the trash has one of its names.
    async fn step_around_file(&self, directory: DfsPath, stamp_ms: u64) -> Result<DfsPath> {
        let mut obstacle = directory.clone();
        while let Some(parent) = obstacle.parent() {
            match self.try_stat(&obstacle).await? {
                None => obstacle = parent,
                Some(status) if status.is_directory() => break,
                Some(_) => {
                    let beside = parent.child(&stamped(obstacle.name(), stamp_ms))?;
                    return Ok(DfsPath::new(format!("{beside}{}", &directory.as_str()[obstacle.as_str().len()..]))?);
                }
            }
        }
        Ok(directory)
    }
}

/// Where `path` belongs in the `trash`, unless it is there already.
fn place_in_trash(trash: &DfsPath, path: &DfsPath) -> Result<Option<DfsPath>> {
    if path.starts_with(trash) {
        return Ok(None);
    }
    if trash.starts_with(path) {
        return Err(Error::Invalid(format!("Cannot move {} to the trash, as it contains the trash", quoted(path))));
    }
    Ok(Some(DfsPath::new(format!("{trash}/{CURRENT}{path}"))?))
}

/// `name` with a time appended, and cut short where the two would be too long for a name.
fn stamped(name: &str, stamp_ms: u64) -> String {
    let stamp = stamp_ms.to_string();
    format!("{}{stamp}", &name[..name.floor_char_boundary(NAME_BYTES_MAX - stamp.len())])
}

/// The time in `name`, if it is what [`stamped`] makes of `plain`.
fn stamp_of(name: &str, plain: &str) -> Option<u64> {
    let stamp_ms = name.get(name.len().checked_sub(STAMP_DIGITS)?..)?.parse().ok()?;
    (name == stamped(plain, stamp_ms)).then_some(stamp_ms)
}

fn now_ms() -> u64 {
    jiff::Timestamp::now().as_millisecond().try_into().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(path: &str) -> Result<Option<String>> {
        Ok(place_in_trash(&DfsPath::new("/user/ada/.Trash")?, &DfsPath::new(path)?)?.map(String::from))
    }

    #[test]
    fn the_trash_is_neither_moved_into_itself_nor_confused_with_similar_names() {
        assert_eq!(place("/user/ada/.Trash/Current/a").unwrap(), None);
        assert_eq!(place("/user/ada/.Trash").unwrap(), None);
        for path in ["/", "/user", "/user/ada"] {
            assert!(place(path).unwrap_err().to_string().ends_with("as it contains the trash"));
        }
        for path in ["/a/b", "/use", "/user/ad", "/user/ada/.Trash2"] {
            assert_eq!(place(path).unwrap(), Some(format!("/user/ada/.Trash/Current{path}")));
        }
    }

    #[test]
    fn a_stamped_name_is_still_short_enough() {
        assert_eq!(stamped("a", 1_800_000_000_000), "a1800000000000");
        assert_eq!(stamp_of("a1800000000000", "a"), Some(1_800_000_000_000));
        assert_eq!(["a", "a2", "ab1800000000000"].map(|name| stamp_of(name, "a")), [None; 3]);
        assert_eq!(stamped(&"表".repeat(85), 1_800_000_000_000), "表".repeat(80) + "1800000000000");
    }
}
