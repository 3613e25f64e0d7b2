//! Where tasks run: their processes.

mod keeper;
mod process;

pub use keeper::{remove_tree, serve_if_keeper};
pub use process::{Account, Launcher, Switch, TaskProcess};

/// Gives a local run its side files.
pub(crate) fn localize_here(settings: &crate::Settings, _directory: &std::path::Path) -> crate::Result<()> {
    let has_none = ["tmpfiles", "tmparchives"].iter().all(|key| settings.trimmed(key).is_none());
    anyhow::ensure!(has_none, "Howdah does not implement side files");
    Ok(())
}
