//! What a job is made from: its parameters and its side files.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Context, Result, anyhow, ensure};
use howdah_wire::settings::Settings;

/// What [`Job::new`](crate::Job::new) is given.
pub struct Setup<'a> {
    settings: &'a Settings,
    side_files: &'a Path,
}

impl<'a> Setup<'a> {
    pub(crate) fn new(settings: &'a Settings, side_files: &'a Path) -> Self {
        Self { settings, side_files }
    }

    /// What [`Plan::set`](crate::Plan::set) or `-D` gave for `key`. It is an error if neither did.
    pub fn parameter<T: FromStr<Err: Display>>(&self, key: &str) -> Result<T> {
        let text = self.settings.raw(key).with_context(|| format!("the job needs a parameter; add -D {key}=VALUE"))?;
        text.parse().map_err(|error| anyhow!("the parameter {key} cannot be {text:?}: {error}"))
    }

    /// As [`parameter`](Self::parameter), for one that may be left out.
    pub fn parameter_or<T: FromStr<Err: Display>>(&self, key: &str, default: T) -> Result<T> {
        if self.settings.raw(key).is_some() { self.parameter(key) } else { Ok(default) }
    }

    /// Where the side file, or the unpacked archive, of this name is. See [`Plan::side_file`](crate::Plan::side_file).
    pub fn side_file(&self, name: &str) -> Result<PathBuf> {
        let path = self.side_files.join(name);
        ensure!(path.exists(), "the job needs a side file called {name:?}; add -files PATH#{name}");
        Ok(path)
    }

    /// All the job's settings, Hadoop's included.
    pub fn settings(&self) -> &'a Settings {
        self.settings
    }
}
