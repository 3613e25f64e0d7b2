//! Paths inside the file system.
//!
//! A [`DfsPath`] is absolute and normal: it has no empty, `.` or `..` name, no colon, and no trailing slash unless it
//! is the root. Every other character is an ordinary part of a name.

use std::fmt;

use crate::{Exception, Kind};

/// Hadoop's limit on a path, in characters.
const PATH_CHARACTERS_MAX: usize = 8_000;
/// Hadoop's limit on the names in a path.
const PATH_DEPTH_MAX: usize = 1_000;
/// Hadoop's limit on one name.
pub const NAME_BYTES_MAX: usize = 255;
/// The tree that holds Howdah's own files. Nothing that is done to `/` touches it.
pub const SYSTEM_ROOT: &str = "/.reserved/system";
/// The name of the directories in which Hadoop's client stages each job's files, under the job's id.
pub const STAGING: &str = ".staging";
/// Paths beneath this start at the inode whose id is their next name.
pub const BY_INODE: &str = "/.reserved/.inodes/";

/// An absolute, normal path.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct DfsPath(String);

/// Why some text is not a path.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("Invalid path name {0:?}: it must start with a slash")]
    Relative(String),
    #[error("Invalid path name {0:?}: a name in HDFS cannot contain a colon")]
    Colon(String),
    #[error("Invalid path name {0:?}: a name cannot be empty, \".\" or \"..\", or contain a slash")]
    Name(String),
    #[error("Pathname too long.  Limit {PATH_CHARACTERS_MAX} characters, {PATH_DEPTH_MAX} levels.")]
    TooLong,
}

impl From<PathError> for Exception {
    fn from(error: PathError) -> Self {
        let kind = if error == PathError::TooLong { Kind::Io } else { Kind::InvalidPath };
        kind.because(error.to_string())
    }
}

impl DfsPath {
    pub fn root() -> Self {
        Self("/".to_owned())
    }

    /// Checks a path as it travels on the wire. One trailing slash is dropped, and nothing else is put right.
    pub fn new(text: impl Into<String>) -> Result<Self, PathError> {
        let mut text = text.into();
        if text == "/" {
            return Ok(Self(text));
        }
        if text.len() > PATH_CHARACTERS_MAX && text.chars().count() > PATH_CHARACTERS_MAX {
            return Err(PathError::TooLong);
        }
        let Some(names) = text.strip_prefix('/') else { return Err(PathError::Relative(text)) };
        let names = names.strip_suffix('/').unwrap_or(names);
        if names.contains(':') {
            return Err(PathError::Colon(text));
        }
        for (depth, name) in names.as_bytes().split(|&byte| byte == b'/').enumerate() {
            if matches!(name, b"" | b"." | b"..") {
                return Err(PathError::Name(text));
            }
            if depth == PATH_DEPTH_MAX {
                return Err(PathError::TooLong);
            }
        }
        text.truncate(1 + names.len());
        Ok(Self(text))
    }

    /// Reads a path as a person types it: relative to this one unless it starts with a slash, and with `.`, `..` and
    /// repeated slashes allowed.
    pub fn resolve(&self, text: &str) -> Result<Self, PathError> {
        let mut names: Vec<&str> = if text.starts_with('/') { Vec::new() } else { self.names().collect() };
        for name in text.split('/') {
            match name {
                "" | "." => {}
                ".." => drop(names.pop().ok_or_else(|| PathError::Name(text.to_owned()))?),
                name => names.push(name),
            }
        }
        Self::new(format!("/{}", names.join("/")))
    }

    /// The path of the entry called `name` in this directory.
    pub fn child(&self, name: &str) -> Result<Self, PathError> {
        let text = format!("{}/{name}", if self.is_root() { "" } else { &self.0 });
        if name.is_empty() || name.contains('/') { Err(PathError::Name(text)) } else { Self::new(text) }
    }

    /// The path that leads to one file or directory however it is renamed, and never to another.
    pub fn of_inode(id: u64) -> Self {
        Self(format!("{BY_INODE}{id}"))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.len() == 1
    }

    /// The names from the top down. The root has none.
    pub fn names(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        self.0[1..].split_terminator('/')
    }

    /// The last name, which is empty for the root.
    pub fn name(&self) -> &str {
        self.names().next_back().unwrap_or("")
    }

    pub fn parent(&self) -> Option<Self> {
        let slash = self.0.len() - self.name().len() - 1;
        (!self.is_root()).then(|| Self(self.0[..slash.max(1)].to_owned()))
    }

    /// Whether this path is `ancestor` or lies beneath it.
    pub fn starts_with(&self, ancestor: &Self) -> bool {
        ancestor.is_root()
            || self
                .0
                .strip_prefix(&ancestor.0)
                .is_some_and(|rest| matches!(rest.get(..1), Some("/")) || rest.is_empty())
    }
}

impl fmt::Display for DfsPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl std::str::FromStr for DfsPath {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        Self::new(text)
    }
}

impl From<DfsPath> for String {
    fn from(path: DfsPath) -> Self {
        path.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> DfsPath {
        DfsPath::new(text).unwrap()
    }

    #[test]
    fn the_wire_form_is_strict() {
        assert_eq!(path("/a b/größe表%20/").as_str(), "/a b/größe表%20");
        for text in ["//", "/a//b", "/a//", "/./a", "/a/.."] {
            assert_eq!(DfsPath::new(text), Err(PathError::Name(text.into())));
        }
        assert_eq!(DfsPath::new(""), Err(PathError::Relative("".into())));
        assert_eq!(DfsPath::new("/a:b"), Err(PathError::Colon("/a:b".into())));
    }

    #[test]
    fn limits_count_characters_and_levels() {
        assert!(DfsPath::new("/a".repeat(PATH_DEPTH_MAX)).is_ok());
        assert_eq!(DfsPath::new("/a".repeat(PATH_DEPTH_MAX + 1)), Err(PathError::TooLong));
        assert!(DfsPath::new(format!("/{}", "表".repeat(PATH_CHARACTERS_MAX - 1))).is_ok());
        assert_eq!(DfsPath::new(format!("/{}", "a".repeat(PATH_CHARACTERS_MAX))), Err(PathError::TooLong));
    }

    #[test]
    fn typed_paths_are_normalized() {
        let home = path("/user/ada");
        assert_eq!(home.resolve("in//./a/../b/"), Ok(path("/user/ada/in/b")));
        assert_eq!(home.resolve("/x/.."), Ok(DfsPath::root()));
        assert_eq!(home.resolve("."), Ok(home.clone()));
        assert!(home.resolve("../../..").is_err());
    }

    #[test]
    fn relatives() {
        assert_eq!(path("/a/b").parent(), Some(path("/a")));
        assert_eq!(path("/a").parent(), Some(DfsPath::root()));
        assert_eq!(DfsPath::root().parent(), None);
        assert_eq!(DfsPath::root().child("a"), Ok(path("/a")));
        assert!(path("/a").child("b/c").is_err() && path("/a").child("").is_err());
        assert!(path("/a/b").starts_with(&path("/a")) && path("/a").starts_with(&path("/a")));
        assert!(!path("/ab").starts_with(&path("/a")) && !path("/a表").starts_with(&path("/a")));
    }
}
