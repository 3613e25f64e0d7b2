//! The `dfs` shell: that it agrees with Hadoop's, and that it does better where Hadoop's hurts.

mod additions;
mod cases;
mod copies;
mod differential;

use std::fs;
use std::path::PathBuf;

use howdah_integration::Site;

/// Names that a shell mangles if it treats paths as URIs.
const HARD_NAMES: [&str; 6] = ["100%.txt", "a b.txt", "a%20b.txt", "a+b.txt", "day=05", "größe表.txt"];

/// Writes a file, and the directories above it, in the working directory of the site's commands.
fn write(site: &dyn Site, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = site.local_dir().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    path
}

fn store(site: &dyn Site, path: &str, content: impl Into<Vec<u8>>) {
    site.dfs(&["-put", "-", path]).stdin(content).succeeds();
}

fn cat(site: &dyn Site, path: &str) -> Vec<u8> {
    site.dfs(&["-cat", path]).succeeds().stdout
}

/// Every path beneath a directory, relative to it.
fn paths_beneath(site: &dyn Site, directory: &str) -> Vec<String> {
    let listing = site.dfs(&["-ls", "-C", "-R", directory]).succeeds();
    listing.text().lines().map(|path| path[directory.len()..].trim_start_matches('/').to_owned()).collect()
}

/// The names in a local directory, in order.
fn local_names(site: &dyn Site, directory: &str) -> Vec<String> {
    let entries = fs::read_dir(site.local_dir().join(directory)).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
