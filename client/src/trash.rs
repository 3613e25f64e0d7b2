//! The trash, laid out as Hadoop lays it out: `/a/b` goes to `~/.Trash/Current/a/b`.
//!
//! Nothing in the trash is ever overwritten. A name that is taken gets the time in milliseconds appended.

use std::time::{SystemTime, UNIX_EPOCH};

use howdah_wire::DfsPath;
use howdah_wire::path::NAME_BYTES_MAX;

use crate::error::quoted;
use crate::namespace::Rename;
use crate::{Client, Error, Result};

/// Only its owner looks into a trash.
const TRASH_MODE: u16 = 0o700;
/// An attempt is repeated when a name is taken, or when the NameNode has just moved `Current` aside. Neither happens
/// often in a row.
const ATTEMPTS_MAX: u128 = 16;

impl Client {
    /// Moves a file or directory to this user's trash, and returns where it went.
    ///
    /// Returns `None` and changes nothing when the trash is off, or when `path` is in the trash already. A shell then
    /// goes on to [`delete`](Self::delete).
    pub async fn trash(&self, path: &DfsPath) -> Result<Option<DfsPath>> {
        self.stat(path).await?;
        if self.server_defaults().await?.trash_interval_minutes() == 0 && !self.config().trash {
            return Ok(None);
        }
        let Some(wanted) = place_in_trash(&self.home()?, path)? else { return Ok(None) };
        let mut directory = wanted.parent().expect("the trash is not the root");
        let mut name = wanted.name().to_owned();
        let now_ms = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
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
    async fn step_around_file(&self, directory: DfsPath, stamp_ms: u128) -> Result<DfsPath> {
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

/// Where `path` belongs in the trash of the user who lives at `home`, unless it is there already.
fn place_in_trash(home: &DfsPath, path: &DfsPath) -> Result<Option<DfsPath>> {
    let trash = home.child(".Trash")?;
    if path.starts_with(&trash) {
        return Ok(None);
    }
    if trash.starts_with(path) {
        return Err(Error::Invalid(format!("Cannot move {} to the trash, as it contains the trash", quoted(path))));
    }
    Ok(Some(DfsPath::new(format!("{trash}/Current{path}"))?))
}

/// `name` with a time appended, and cut short where the two would be too long for a name.
fn stamped(name: &str, stamp_ms: u128) -> String {
    let stamp = stamp_ms.to_string();
    format!("{}{stamp}", &name[..name.floor_char_boundary(NAME_BYTES_MAX - stamp.len())])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(path: &str) -> Result<Option<String>> {
        Ok(place_in_trash(&DfsPath::new("/user/ada")?, &DfsPath::new(path)?)?.map(String::from))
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
        assert_eq!(stamped(&"表".repeat(85), 1_800_000_000_000), "表".repeat(80) + "1800000000000");
    }
}
