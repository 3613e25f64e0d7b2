//! Where tasks run: their processes.

mod keeper;
mod process;

pub use keeper::{remove_tree, serve_if_keeper};
pub use process::{Account, Launcher, Switch, TaskProcess};
