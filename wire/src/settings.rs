//! Hadoop's settings: keys and text values, from XML files and the command line.
//!
//! Values are kept as written and `${variables}` are expanded on reading, so the order of definitions does not matter.
//! A deprecated key and its successor are one setting. `final` protects a value from later files, but not from
//! [`Settings::set`]. There are no built-in values: whoever reads a setting names its default, or declares it as a
//! [`Setting`].

mod credential;
mod declared;
mod deprecated;
mod nameservice;
mod options;
mod units;
mod variables;
mod xml;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

pub use credential::{SECRET_FILE, SECRET_FILE_VARIABLE};
pub use declared::Setting;
pub use deprecated::former_names;
pub use options::GenericOptions;
pub use units::{parse_duration, parse_size};

/// The key that names the cluster.
pub const DEFAULT_FS: &str = "fs.defaultFS";
/// The files of a settings directory, in the order in which they are read.
const SITE_FILES: [&str; 4] = ["core-site.xml", "hdfs-site.xml", "mapred-site.xml", "yarn-site.xml"];

/// A set of settings. Clones share their storage until one of them changes.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    entries: Arc<BTreeMap<String, Entry>>,
}

#[derive(Debug, Clone, Default)]
struct Entry {
    /// A file can make a key final without giving it a value.
    value: Option<String>,
    is_final: bool,
    file: Option<Arc<Path>>,
}

/// Why settings cannot be read. Each prints as one line.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("HADOOP_CONF_DIR is {0:?}, which holds no core-site.xml; point it at a cluster's conf directory")]
    Directory(PathBuf),
    #[error("cannot read the settings in {origin}: {cause}")]
    Unreadable { origin: String, cause: String },
    #[error("{key} is {value:?}{}, but must be {expected}", file.as_ref().map(|file| format!(" in {file:?}")).unwrap_or_default())]
    Value { key: String, value: String, file: Option<PathBuf>, expected: String },
    #[error("{option} must be followed by {expected}")]
    Option { option: &'static str, expected: String },
    #[error("{0}")]
    Credential(String),
}

impl Settings {
    /// The settings in the directory that `HADOOP_CONF_DIR` names, or none if it is not set.
    pub fn from_environment() -> Result<Self, Error> {
        let Some(directory) = std::env::var_os("HADOOP_CONF_DIR").filter(|directory| !directory.is_empty()) else {
            return Ok(Self::default());
        };
        let directory = PathBuf::from(directory);
        // Carrying on would send the command to the default cluster, which is not the one that was meant.
        if !SITE_FILES.iter().any(|name| is_present(&directory.join(name))) {
            return Err(Error::Directory(directory));
        }
        Self::from_directory(&directory)
    }

    /// The settings in those of the four `*-site.xml` files that `directory` holds.
    pub fn from_directory(directory: &Path) -> Result<Self, Error> {
        let mut settings = Self::default();
        for file in SITE_FILES.iter().map(|name| directory.join(name)).filter(|file| is_present(file)) {
            settings.add_file(&file)?;
        }
        Ok(settings)
    }

    /// The settings in one document, such as a job's. It may come from anybody, so it cannot include files.
    pub fn parse_xml(document: impl AsRef<[u8]>) -> Result<Self, Error> {
        let mut settings = Self::default();
        settings.add(xml::parse(document.as_ref())?);
        Ok(settings)
    }

    /// Lays a file, and whatever it includes, over these settings. On an error nothing changes.
    pub fn add_file(&mut self, file: &Path) -> Result<(), Error> {
        self.add(xml::read(file)?);
        Ok(())
    }

    fn add(&mut self, properties: Vec<(String, Entry)>) {
        let entries = Arc::make_mut(&mut self.entries);
        for (key, new) in properties {
            let entry = entries.entry(deprecated::successor(&key).to_owned()).or_default();
            if entry.is_final || new.value.is_none() {
                entry.is_final |= new.is_final;
            } else {
                *entry = new;
            }
        }
    }

    /// A document that Hadoop and [`Settings::parse_xml`] read back as these settings.
    pub fn to_xml(&self) -> String {
        xml::write(&self.entries)
    }

    pub fn set(&mut self, key: impl AsRef<str>, value: impl ToString) {
        let key = deprecated::successor(key.as_ref().trim()).to_owned();
        let entry = Arc::make_mut(&mut self.entries).entry(key).or_default();
        (entry.value, entry.file) = (Some(value.to_string()), None);
    }

    /// Every key in order, with its value as written.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().filter_map(|(key, entry)| Some((key.as_str(), entry.value.as_deref()?)))
    }

    fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries.get(deprecated::successor(key))
    }

    /// The value as written, without expanding variables.
    pub fn raw(&self, key: &str) -> Option<&str> {
        self.entry(key)?.value.as_deref()
    }

    /// The value with its variables expanded. Space around it is kept, since a separator may consist of nothing else.
    pub fn get(&self, key: &str) -> Option<String> {
        let lookup = |name: &str| variables::of_process(name).or_else(|| self.raw(name).map(str::to_owned));
        Some(variables::expand(self.raw(key)?, lookup))
    }

    /// The value without the space around it, unless nothing is left. This is the way to read a name or an address.
    pub fn trimmed(&self, key: &str) -> Option<String> {
        Some(self.get(key)?.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// The trimmed value as `parse` reads it. `expected` completes the error's "but must be …".
    pub fn parsed<T>(
        &self,
        key: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        self.trimmed(key).map(|value| parse(&value).ok_or_else(|| self.invalid(key, expected))).transpose()
    }

    /// The error for a value that its reader cannot use. `expected` completes "but must be …".
    pub fn invalid(&self, key: &str, expected: impl Into<String>) -> Error {
        let file = self.entry(key).and_then(|entry| entry.file.as_deref()).map(Path::to_owned);
        Error::Value {
            key: key.to_owned(),
            value: self.trimmed(key).unwrap_or_default(),
            file,
            expected: expected.into(),
        }
    }

    pub fn boolean(&self, key: &str, default: bool) -> Result<bool, Error> {
        Ok(self.parsed(key, "true or false", |text| text.to_ascii_lowercase().parse().ok())?.unwrap_or(default))
    }

    /// A number of any type, in decimal or after `0x`.
    pub fn number<T: FromStr>(&self, key: &str, default: T) -> Result<T, Error> {
        Ok(self.parsed(key, units::describe_number::<T>(), units::parse_number)?.unwrap_or(default))
    }

    /// A number of bytes, such as `4096` or `128m`.
    pub fn size(&self, key: &str, default_bytes: u64) -> Result<u64, Error> {
        Ok(self.parsed(key, "a size such as 4096, 64k or 128m", parse_size)?.unwrap_or(default_bytes))
    }

    /// A length of time, such as `500ms` or `3s`. A bare number counts in `unit`, which Hadoop chooses key by key.
    pub fn duration(&self, key: &str, unit: Duration, default: Duration) -> Result<Duration, Error> {
        let parse = |text: &str| units::parse_duration(text, unit);
        Ok(self.parsed(key, "a time such as 500ms, 3s, 10m or 1h", parse)?.unwrap_or(default))
    }
}

impl<K: AsRef<str>, V: ToString> Extend<(K, V)> for Settings {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, pairs: I) {
        pairs.into_iter().for_each(|(key, value)| self.set(key, value));
    }
}

impl<K: AsRef<str>, V: ToString> FromIterator<(K, V)> for Settings {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut settings = Self::default();
        settings.extend(pairs);
        settings
    }
}

/// A file that cannot be examined counts as present, so that reading it reports why.
fn is_present(file: &Path) -> bool {
    use std::io::ErrorKind::{NotADirectory, NotFound};
    !file.symlink_metadata().is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
}

/// The name that a client gives the cluster: `HADOOP_USER_NAME`, or else the operating-system user's.
pub fn user_name() -> String {
    std::env::var("HADOOP_USER_NAME").ok().filter(|name| !name.is_empty()).unwrap_or_else(system_user_name)
}

/// The name of the operating-system user, or its number where it has none, as is common in containers.
pub fn system_user_name() -> String {
    let name = uzers::get_current_username().and_then(|name| name.into_string().ok());
    name.unwrap_or_else(|| uzers::get_current_uid().to_string())
}

#[cfg(test)]
mod tests;
