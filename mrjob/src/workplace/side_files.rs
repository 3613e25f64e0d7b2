//! The files and archives that a job's settings name, and how they are put where tasks find them.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read, Seek},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use howdah_wire::{proto::worker::resource::Packing, settings::Settings};

use super::{READ_ONLY, SHARED_DIRECTORY, archive, make_directory, process::TEMPORARY, set_mode};
use crate::{engine::Permanent, programs::java_regex};

/// Hadoop's keys, each with whether it lists archives, and whether a path without a scheme is local.
const LISTS: [(&str, bool, bool); 4] = [
    ("tmpfiles", false, true),
    ("tmparchives", true, true),
    ("mapreduce.job.cache.files", false, false),
    ("mapreduce.job.cache.archives", true, false),
];
const SUFFIXES: [(&str, Packing); 5] = [
    (".zip", Packing::Zip),
    (".jar", Packing::Zip),
    (".tar", Packing::Tar),
    (".tar.gz", Packing::TarGzip),
    (".tgz", Packing::TarGzip),
];

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct SideFile {
    /// In the working directory.
    pub(crate) name: String,
    pub(crate) packing: Packing,
    pub(crate) origin: Origin,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Local(PathBuf),
    /// As the user wrote it.
    Cluster(String),
}

impl SideFile {
    pub(crate) fn all(settings: &Settings) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        for (key, is_archive, is_local) in LISTS {
            let list = settings.get(key).unwrap_or_default();
            for entry in list.split(',').filter(|entry| !entry.is_empty()) {
                let file = Self::parse(entry, is_archive, is_local)?;
                if !files.contains(&file) {
                    files.push(file);
                }
            }
        }
        let mut names = HashSet::from([TEMPORARY]);
        if let Some(Self { name, .. }) = files.iter().find(|file| !names.insert(&file.name)) {
            bail!("The name {name:?} is taken in the tasks' directory; add #another-name to that side file");
        }
        Ok(files)
    }

    fn parse(entry: &str, is_archive: bool, is_local: bool) -> Result<Self> {
        // A local file may have # in its own name.
        let (path, link) = match entry.rsplit_once('#').filter(|_| !(is_local && Path::new(entry).exists())) {
            Some((path, link)) => (path, Some(link)),
            None => (entry, None),
        };
        let origin = match ["file://", "file:"].iter().find_map(|scheme| path.strip_prefix(scheme)) {
            Some(local) => Origin::Local(local.into()),
            None if is_local && !path.starts_with("hdfs:/") => Origin::Local(path.into()),
            None => Origin::Cluster(path.into()),
        };
        let own_name = path.trim_end_matches('/').rsplit(['/']).next().unwrap_or_default();
        let name = link.unwrap_or(own_name);
        ensure!(is_name(name), "The side file {entry:?} needs a plain name; add one after a #");
        let packing = match archive_packing(own_name) {
            _ if !is_archive => Packing::Plain,
            Some(packing) => packing,
            None => {
                bail!("The archive {path:?} does not end in .zip, .jar, .tar, .tar.gz or .tgz; name it with -files")
            }
        };
        Ok(Self { name: name.into(), packing, origin })
    }
}

/// How the archive with this name is packed, if its suffix tells.
pub fn archive_packing(name: &str) -> Option<Packing> {
    SUFFIXES.iter().find(|(suffix, _)| name.to_ascii_lowercase().ends_with(suffix)).map(|&(_, packing)| packing)
}

fn is_name(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains(['/', '\0'])
}

/// Makes `directory/name` from `content`, which is read to its end before an archive is unpacked.
pub fn install(mut content: impl Read, packing: Packing, directory: &Path, name: &str) -> Result<()> {
    let path = place(directory, name)?;
    if packing == Packing::Plain {
        io::copy(&mut content, &mut File::create_new(&path)?)?;
        return Ok(set_mode(&path, READ_ONLY)?);
    }
    let mut file = tempfile::tempfile_in(directory)?;
    io::copy(&mut content, &mut file)?;
    file.rewind()?;
    unpack(file, packing, &path, &|_| true)
}

/// Where `name` goes. It may be a relative path, whose directories are made; none of them may be a link.
fn place(directory: &Path, name: &str) -> Result<PathBuf> {
    ensure!(name.split('/').all(is_name), "{name:?} is not a plain name");
    for (end, _) in name.match_indices('/') {
        let parent = directory.join(&name[..end]);
        if !parent.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
            make_directory(&parent, SHARED_DIRECTORY)?;
        }
    }
    Ok(directory.join(name))
}

/// Replaces a job's jar by a directory that holds it under the same name, and those of its entries that match `pattern`.
pub fn unpack_job_jar(jar: &Path, pattern: &str) -> Result<()> {
    let pattern = java_regex::compile(&format!("^(?:{pattern})$")).map_err(Permanent)?;
    let aside = jar.with_added_extension("packed");
    fs::rename(jar, &aside)?;
    unpack(File::open(&aside)?, Packing::JobJar, jar, &|name| pattern.is_match(&name.to_string_lossy()))?;
    Ok(fs::rename(aside, jar.join(jar.file_name().unwrap_or_default()))?)
}

fn unpack(file: File, packing: Packing, target: &Path, wanted: &dyn Fn(&Path) -> bool) -> Result<()> {
    archive::unpack(file, packing, target, wanted).map_err(|error| {
        let is_the_disks = error
            .chain()
            .filter_map(|cause| cause.downcast_ref::<io::Error>())
            .any(|cause| matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded));
        let error = error.context("cannot unpack it");
        if is_the_disks { error } else { Permanent(error).into() }
    })
}

/// Puts a job's side files into `directory`, for a run without a cluster.
pub(crate) fn localize_here(settings: &Settings, directory: &Path) -> Result<()> {
    for SideFile { name, packing, origin } in SideFile::all(settings)? {
        let Origin::Local(path) = origin else {
            bail!("The side file {name:?} is in a cluster, and this run is local")
        };
        let localize = || match path.is_dir() {
            true => Ok(symlink(fs::canonicalize(&path)?, directory.join(&name))?),
            false => install(File::open(&path)?, packing, directory, &name),
        };
        localize().with_context(|| format!("Cannot use the side file {path:?}"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all(files: &str, archives: &str) -> Result<Vec<SideFile>> {
        SideFile::all(&[("tmpfiles", files), ("tmparchives", archives)].into_iter().collect())
    }

    #[test]
    fn a_file_goes_by_its_fragment_or_its_own_name() {
        let file = |name: &str, packing, origin| SideFile { name: name.into(), packing, origin };
        assert_eq!(
            all("a/100% b.py,hdfs:///data/t.zip#table,a/100% b.py", "file:///env.TGZ#env").unwrap(),
            [
                file("100% b.py", Packing::Plain, Origin::Local("a/100% b.py".into())),
                file("table", Packing::Plain, Origin::Cluster("hdfs:///data/t.zip".into())),
                file("env", Packing::TarGzip, Origin::Local("/env.TGZ".into())),
            ]
        );
    }

    #[test]
    fn a_name_may_have_directories_but_cannot_lead_out() {
        let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        symlink(outside.path(), root.path().join("link")).unwrap();
        let is_installed = |name| install(&b"x"[..], Packing::Plain, root.path(), name).is_ok();
        assert_eq!(["a/b/c", "a/b/d", "a/../e", "/f", "link/g"].map(is_installed), [true, true, false, false, false]);
    }

    #[test]
    fn mistakes_are_named() {
        for (files, archives, cause) in [
            ("a/x,b/x", "", "is taken"),
            ("a#tmp", "", "is taken"),
            ("a#../b", "", "plain name"),
            ("..", "", "plain name"),
            ("", "a.rar", "does not end in"),
        ] {
            assert!(all(files, archives).unwrap_err().to_string().contains(cause), "{files} {archives}");
        }
    }
}
