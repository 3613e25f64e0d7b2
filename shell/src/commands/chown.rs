//! `-chown` and `-chgrp`.

use std::ffi::OsString;

use super::{Command, MANY, RECURSIVE};
use crate::arguments::{Arguments, Syntax};
use crate::failure::{Failure, Result};
use crate::item::Item;
use crate::shell::Shell;
use crate::walk::silently;

pub(super) const CHOWN: Command = Command {
    name: "chown",
    usage: "[-R] [OWNER][:[GROUP]] PATH...",
    summary: "Change the owner, the group or both",
    details: "Only the superuser may change an owner. Names are made of letters, digits and -+_./@",
    syntax: Syntax::new(&[RECURSIVE], 2..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(chown(shell, arguments)),
};

pub(super) const CHGRP: Command = Command {
    name: "chgrp",
    usage: "[-R] GROUP PATH...",
    summary: "Change the group",
    details: "An owner may choose any group that they belong to.",
    run: |shell, arguments| Box::pin(chgrp(shell, arguments)),
    ..CHOWN
};

async fn chown(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let (text, operands) = arguments.split_first();
    let complaint = match text.trim().split_once(':').unwrap_or((text.trim(), "")) {
        ("", "") => "does not specify owner or group.",
        (owner, group) if is_name(owner) && is_name(group) => {
            return change(shell, arguments, operands, owner, group).await;
        }
        _ => "does not match expected pattern for [owner][:group].",
    };
    Err(Failure::Usage(format!("'{text}' {complaint}")))
}

async fn chgrp(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let (text, operands) = arguments.split_first();
    match text.trim() {
        group if !group.is_empty() && is_name(group) => change(shell, arguments, operands, "", group).await,
        _ => Err(Failure::Usage(format!("'{text}' does not match expected pattern for group"))),
    }
}

fn is_name(text: &str) -> bool {
    text.chars().all(|character| character.is_ascii_alphanumeric() || "-+_./@".contains(character))
}

/// An empty name changes nothing.
async fn change(
    shell: &Shell<'_>,
    arguments: &Arguments,
    operands: &[OsString],
    owner: &str,
    group: &str,
) -> Result<()> {
    let change = async |item: &Item| {
        let status = item.found()?;
        let owner = Some(owner).filter(|name| !name.is_empty() && *name != status.owner);
        let group = Some(group).filter(|name| !name.is_empty() && *name != status.group);
        if owner.is_none() && group.is_none() {
            return Ok(());
        }
        item.location.set_owner(owner, group).await.map_err(item.blame_while("changing ownership of"))
    };
    shell.walk(shell.expand_all(operands).await?, arguments.has(RECURSIVE.name), change, silently).await
}
