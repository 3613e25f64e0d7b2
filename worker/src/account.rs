//! `--task-user`: the account under which tasks run, and what must be true for that to protect anything.

use std::{
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use howdah_mrjob::workplace::Account;

const READ: u32 = 4;
const WRITE: u32 = 2;
const SEARCH: u32 = 1;

/// The account called `name`, if tasks can run under it and it can reach none of the `private` paths.
pub fn task_account(name: &str, private: &[PathBuf]) -> Result<Account> {
    let user = uzers::get_user_by_name(name)
        .with_context(|| format!("--task-user: this host has no account {name:?}; make one with `useradd --system`"))?;
    let account = Account { name: name.into(), uid: user.uid(), gid: user.primary_group_id() };
    ensure!(
        account.uid != 0 && account.gid != 0,
        "--task-user: {name:?} is root, or in its group; name another account"
    );
    ensure!(uzers::get_effective_uid() == 0, "--task-user needs root, which alone can start a process as another user");
    for path in private.iter().filter(|path| path.exists()) {
        let is_open = can_reach(&account, path)? && rights(&account, &fs::metadata(path)?) != 0;
        ensure!(!is_open, "--task-user: {name:?} could read {path:?}; close it with `chown root` and `chmod go=`");
    }
    Ok(account)
}

/// Whether the account may pass through every directory above `path`.
pub(crate) fn can_reach(account: &Account, path: &Path) -> Result<bool> {
    let path = fs::canonicalize(path).with_context(|| format!("cannot find {path:?}"))?;
    let mut above = path.ancestors().skip(1).map(fs::metadata);
    Ok(above.all(|metadata| metadata.is_ok_and(|metadata| rights(account, &metadata) & SEARCH != 0)))
}

fn rights(account: &Account, metadata: &Metadata) -> u32 {
    let all = READ | WRITE | SEARCH;
    match metadata {
        // An owner can give itself any.
        _ if metadata.uid() == account.uid => all,
        _ if metadata.gid() == account.gid => metadata.mode() >> 3 & all,
        _ => metadata.mode() & all,
    }
}
