//! Crash-safe file operations, and the lock on a server's directory.
//!
//! Each function owns one whole sync sequence: when it returns, its effect survives a power cut.

mod lock;

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::Path,
};

pub use lock::{DirectoryLock, LockError};

/// Makes the creation, renaming and removal of a directory's entries durable.
pub fn sync_directory(directory: &Path) -> io::Result<()> {
    File::open(directory)?.sync_all()
}

/// Makes a directory durable with everything beneath it, for files that other code wrote without syncing.
pub fn sync_tree(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() { sync_tree(&entry.path())? } else { File::open(entry.path())?.sync_all()? }
    }
    sync_directory(directory)
}

/// Creates a directory and its missing parents, closed to other users. One that exists is left as it is.
pub fn create_directory(directory: &Path) -> io::Result<()> {
    if directory.is_dir() {
        return Ok(());
    }
    create_directory(parent(directory))?;
    // Recursive only so that losing a race to create it is no failure.
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    sync_directory(parent(directory))
}

/// Gives a file new content. After a crash it has all of the old content or all of the new.
pub fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let draft = path.with_added_extension("new");
    let mut file = File::create(&draft)?;
    file.write_all(content)?;
    file.sync_all()?;
    fs::rename(&draft, path)?;
    sync_directory(parent(path))
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn new_directories_are_private() {
        let root = tempfile::tempdir().unwrap();
        create_directory(&root.path().join("a/b")).unwrap();
        for name in ["a", "a/b"] {
            assert_eq!(fs::metadata(root.path().join(name)).unwrap().permissions().mode() & 0o777, 0o700);
        }
    }

    #[test]
    fn replacing_leaves_only_the_new_content() {
        let root = tempfile::tempdir().unwrap();
        let path = root.path().join("state.json");
        replace_file(&path, b"a long first version").unwrap();
        replace_file(&path, b"second").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"second");
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    }
}
