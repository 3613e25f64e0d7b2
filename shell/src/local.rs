//! This machine's file system, as Hadoop presents it.
//!
//! Links are followed, except that deleting one never touches what it leads to. Hadoop may keep a file's checksums
//! beside it, in `.name.crc`, and refuses to read a file that disagrees with them. So they are left out of listings,
//! and they move and go with their file.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use howdah_client::{Glob, GlobStep};
use howdah_wire::mode;
use rustix::fs::{AtFlags, CWD, RenameFlags, Timespec, Timestamps, UTIME_OMIT};
use rustix::io::Errno;

use crate::location::{Access, Capacity, Extent, Kind, Status};

pub(crate) const CHECKSUMS_MAGIC: [u8; 4] = *b"crc\0";
/// What Hadoop says of every local file.
const BLOCK_SIZE_BYTES: u64 = 32 << 20;

type Names = Mutex<BTreeMap<u32, String>>;
static USERS: Names = Mutex::new(BTreeMap::new());
static GROUPS: Names = Mutex::new(BTreeMap::new());

pub(crate) fn status(path: &Path) -> io::Result<Option<Status>> {
    let metadata = match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        outcome => outcome?,
    };
    Ok(Some(Status {
        kind: match metadata.file_type() {
            kind if kind.is_file() => Kind::File,
            kind if kind.is_dir() => Kind::Directory,
            _ => Kind::Special,
        },
        length_bytes: metadata.len(),
        mode: metadata.mode() as u16 & mode::MASK,
        replication: 1,
        block_size_bytes: BLOCK_SIZE_BYTES,
        has_acl: false,
        owner: name_of(&USERS, metadata.uid(), |id| Some(uzers::get_user_by_uid(id)?.name().to_owned())),
        group: name_of(&GROUPS, metadata.gid(), |id| Some(uzers::get_group_by_gid(id)?.name().to_owned())),
        modified_ms: milliseconds(metadata.modified()?),
        accessed_ms: milliseconds(metadata.accessed()?),
        identity: (metadata.dev(), metadata.ino()),
    }))
}

fn name_of(known: &Names, id: u32, look_up: impl FnOnce(u32) -> Option<OsString>) -> String {
    let mut known = known.lock().expect("no holder panics");
    known.entry(id).or_insert_with(|| look_up(id).map_or(id.to_string(), |name| name.display().to_string())).clone()
}

fn milliseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

pub(crate) fn checksum_file(path: &Path) -> PathBuf {
    path.with_file_name(OsString::from_iter([".".as_ref(), path.file_name().unwrap_or_default(), ".crc".as_ref()]))
}

/// Whether a file holds Hadoop's checksums, and is not a user's own that happens to be named alike.
fn holds_checksums(file: &Path) -> bool {
    let mut magic = [0; CHECKSUMS_MAGIC.len()];
    file.is_file()
        && fs::File::open(file).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == CHECKSUMS_MAGIC
}

fn names(directory: &Path) -> io::Result<Vec<OsString>> {
    let all = fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<BTreeSet<_>>>()?;
    let is_hidden = |name: &OsStr| {
        let subject = name.as_bytes().strip_prefix(b".").and_then(|rest| rest.strip_suffix(b".crc"));
        subject.is_some_and(|subject| all.contains(OsStr::from_bytes(subject)))
            && holds_checksums(&directory.join(name))
    };
    Ok(all.iter().filter(|name| !is_hidden(name)).cloned().collect())
}

pub(crate) fn list(directory: &Path) -> io::Result<Vec<(PathBuf, Option<Status>)>> {
    let entry = |name| {
        let path = directory.join(name);
        match status(&path) {
            Err(_) if path.is_symlink() => Ok((path, None)),
            status => Ok((path, status?)),
        }
    };
    names(directory)?.into_iter().map(entry).collect()
}

/// The paths that exist and match.
pub(crate) fn glob(pattern: &Glob, working_directory: &Path) -> io::Result<Vec<(PathBuf, Status)>> {
    let mut found = Vec::new();
    for branch in pattern.branches() {
        let mut paths = vec![if branch.absolute { PathBuf::from("/") } else { working_directory.to_owned() }];
        for step in &branch.steps {
            for parent in std::mem::take(&mut paths) {
                match step {
                    GlobStep::Name(name) => paths.push(resolve(&parent, name.as_ref())),
                    GlobStep::Pattern(_) if !parent.is_dir() => {}
                    GlobStep::Pattern(pattern) => {
                        let matches =
                            names(&parent)?.into_iter().filter(|name| pattern.matches(&name.to_string_lossy()));
                        paths.extend(matches.map(|name| parent.join(name)));
                    }
                }
            }
        }
        for path in paths {
            found.extend(status(&path)?.map(|status| (path, status)));
        }
    }
    Ok(found)
}

/// Joins two paths, and folds `.` and `..` by their text alone, as Hadoop does.
pub(crate) fn resolve(base: &Path, path: &Path) -> PathBuf {
    let mut resolved = base.to_owned();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            component => resolved.push(component),
        }
    }
    resolved
}

/// Counts what can be reached, without following links to directories below `root`.
pub(crate) fn measure(root: PathBuf) -> Extent {
    let mut extent = Extent::default();
    let mut pending = vec![root.canonicalize().unwrap_or(root)];
    while let Some(path) = pending.pop() {
        let Ok(metadata) = path.metadata() else { continue };
        if !metadata.is_dir() {
            extent.files += 1;
            extent.bytes += metadata.len();
        } else if !path.is_symlink() {
            extent.directories += 1;
            pending.extend(names(&path).unwrap_or_default().into_iter().map(|name| path.join(name)));
        }
    }
    Extent { consumed_bytes: extent.bytes, ..extent }
}

pub(crate) fn capacity(path: &Path) -> io::Result<Capacity> {
    let space = rustix::fs::statvfs(path)?;
    let (total_bytes, free_bytes) = (space.f_blocks * space.f_frsize, space.f_bfree * space.f_frsize);
    Ok(Capacity { total_bytes, used_bytes: total_bytes.saturating_sub(free_bytes), free_bytes })
}

pub(crate) fn allows(path: &Path, access: Access) -> bool {
    let mode = match access {
        Access::Read => rustix::fs::Access::READ_OK,
        Access::Write => rustix::fs::Access::WRITE_OK,
    };
    rustix::fs::access(path, mode).is_ok()
}

pub(crate) fn rename(from: &Path, to: &Path, replace: bool) -> io::Result<()> {
    let flags = if replace { RenameFlags::empty() } else { RenameFlags::NOREPLACE };
    match rustix::fs::renameat_with(CWD, from, CWD, to, flags) {
        // NFS and some other file systems lack the flag.
        Err(Errno::INVAL) if to.symlink_metadata().is_ok() => return Err(Errno::EXIST.into()),
        Err(Errno::INVAL) => fs::rename(from, to)?,
        outcome => outcome?,
    }
    match checksum_file(from) {
        checksums if holds_checksums(&checksums) => fs::rename(checksums, checksum_file(to)),
        _ if replace => delete_checksums(to),
        _ => Ok(()),
    }
}

fn delete_checksums(path: &Path) -> io::Result<()> {
    let checksums = checksum_file(path);
    if holds_checksums(&checksums) { fs::remove_file(checksums) } else { Ok(()) }
}

pub(crate) fn delete(path: &Path, recursive: bool) -> io::Result<bool> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        Err(error) => return Err(error),
        Ok(_) if path.parent().is_none() => return Ok(false),
        Ok(metadata) if !metadata.is_dir() => fs::remove_file(path).and_then(|()| delete_checksums(path))?,
        Ok(_) if recursive => fs::remove_dir_all(path)?,
        Ok(_) => fs::remove_dir(path)?,
    }
    Ok(true)
}

/// Where a path belongs in the local trash that Hadoop keeps, unless it is there already.
pub(crate) fn place_in_trash(path: &Path) -> io::Result<Option<PathBuf>> {
    let trash = std::env::home_dir().ok_or_else(|| io::Error::other("No home directory holds a trash"))?.join(".Trash");
    if path.starts_with(&trash) {
        return Ok(None);
    }
    if trash.starts_with(path) {
        return Err(io::Error::other("It contains the trash"));
    }
    let mut target = trash.join("Current").join(path.strip_prefix("/").unwrap_or(path));
    if target.symlink_metadata().is_ok() {
        target.as_mut_os_string().push(milliseconds(SystemTime::now()).to_string());
    }
    Ok(Some(target))
}

pub(crate) fn move_to_trash(path: &Path) -> io::Result<Option<PathBuf>> {
    let Some(target) = place_in_trash(path)? else { return Ok(None) };
    let mut builder = fs::DirBuilder::new();
    std::os::unix::fs::DirBuilderExt::mode(builder.recursive(true), 0o700)
        .create(target.parent().unwrap_or(&target))?;
    rename(path, &target, false).map(|()| Some(target))
}

pub(crate) fn set_times(path: &Path, modified_ms: Option<u64>, accessed_ms: Option<u64>) -> io::Result<()> {
    let time = |time_ms: Option<u64>| match time_ms.map(u64::cast_signed) {
        Some(ms) => Timespec { tv_sec: ms.div_euclid(1_000), tv_nsec: ms.rem_euclid(1_000) * 1_000_000 },
        None => Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
    };
    let times = Timestamps { last_access: time(accessed_ms), last_modification: time(modified_ms) };
    Ok(rustix::fs::utimensat(CWD, path, &times, AtFlags::empty())?)
}

pub(crate) fn set_owner(path: &Path, owner: Option<&str>, group: Option<&str>) -> io::Result<()> {
    let id = |kind: &str, name: &str, known: Option<u32>| {
        known
            .or_else(|| name.parse().ok())
            .ok_or_else(|| io::Error::other(format!("This machine has no {kind} {name}")))
    };
    let owner = owner.map(|name| id("user", name, uzers::get_user_by_name(name).map(|user| user.uid())));
    let group = group.map(|name| id("group", name, uzers::get_group_by_name(name).map(|group| group.gid())));
    std::os::unix::fs::chown(path, owner.transpose()?, group.transpose()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn directory_with(files: &[&str]) -> tempfile::TempDir {
        let directory = tempfile::tempdir().unwrap();
        for file in files.iter().map(|name| directory.path().join(name)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, CHECKSUMS_MAGIC).unwrap();
        }
        directory
    }

    #[test]
    fn checksums_are_hidden_and_follow_their_file() {
        let directory = directory_with(&["a", ".a.crc", "b", "c", ".c.crc", ".alone.crc"]);
        let path = |name: &str| directory.path().join(name);
        fs::write(path(".b.crc"), "a user's own").unwrap();
        assert_eq!(names(directory.path()).unwrap(), [".alone.crc", ".b.crc", "a", "b", "c"]);

        rename(&path("a"), &path("d"), false).unwrap();
        assert!(path(".d.crc").exists() && !path(".a.crc").exists());
        assert_eq!(rename(&path("b"), &path("c"), false).unwrap_err().kind(), ErrorKind::AlreadyExists);
        rename(&path("b"), &path("c"), true).unwrap();
        assert!(!path(".c.crc").exists(), "stale checksums would make Hadoop refuse the file");
        assert!(delete(&path("d"), false).unwrap() && !path(".d.crc").exists());
    }

    #[test]
    fn deleting_a_link_spares_what_it_leads_to() {
        let directory = directory_with(&["kept/a"]);
        let link = directory.path().join("link");
        std::os::unix::fs::symlink("kept", &link).unwrap();
        assert!(delete(&link, true).unwrap());
        assert!(!link.is_symlink() && directory.path().join("kept/a").exists());
    }

    #[test]
    fn globs_descend_only_into_directories() {
        let directory = directory_with(&["x/1", "x/2", "x/3", "y/1", "z"]);
        let found = glob(&Glob::parse("x/../*/{1,2}").unwrap(), directory.path()).unwrap();
        let found: Vec<_> = found.iter().map(|(path, _)| path.strip_prefix(&directory).unwrap()).collect();
        assert_eq!(found, ["x/1", "x/2", "y/1"].map(Path::new));
    }
}
