//! `howdah secret`: makes the file that `--secret-file` names.

use std::{fs, io::Write, path::Path};

use anyhow::{Context, Result};
use howdah_gate::Secret;

use crate::process::say;

/// A secret that is there already is checked and kept, so that this can run before every start.
pub(crate) fn run(file: &Path) -> Result<()> {
    if fs::symlink_metadata(file).is_ok() {
        Secret::read(file)?;
        return say(&format!("{} holds a secret already.\n", file.display()));
    }
    create(file).with_context(|| format!("cannot write a secret to {}", file.display()))?;
    say(&format!(
        "Wrote a new secret to {}. Copy it to every node, and keep it closed to other users.\n",
        file.display()
    ))
}

/// The file appears whole, is never open to others, and replaces nothing.
fn create(file: &Path) -> Result<()> {
    let file = std::path::absolute(file)?;
    let directory = file.parent().context("that is a directory")?;
    howdah_disk::create_directory(directory)?;
    let mut draft = tempfile::NamedTempFile::new_in(directory)?;
    draft.write_all(Secret::new_text().as_bytes())?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(&file)?;
    Ok(howdah_disk::sync_directory(directory)?)
}
