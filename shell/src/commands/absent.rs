//! Hadoop's commands that are only refused, each with its reason.

use super::{Command, MANY};
use crate::arguments::Syntax;
use crate::failure::Failure;

const NO_SNAPSHOTS: &str = "Snapshots are not supported; `dfs -cp -p` makes a copy instead";

pub(super) const CREATE_SNAPSHOT: Command = Command {
    name: "createSnapshot",
    usage: "<snapshotDir> [<snapshotName>]",
    summary: "Not supported",
    details: "Howdah has no snapshots.",
    syntax: Syntax::new(&[], 0..=MANY).with_dashed_operands(),
    uses_all_cores: false,
    run: |_, _| Box::pin(async { Err(Failure::Fatal(NO_SNAPSHOTS.to_owned())) }),
};

pub(super) const DELETE_SNAPSHOT: Command =
    Command { name: "deleteSnapshot", usage: "<snapshotDir> <snapshotName>", ..CREATE_SNAPSHOT };

pub(super) const RENAME_SNAPSHOT: Command =
    Command { name: "renameSnapshot", usage: "<snapshotDir> <oldName> <newName>", ..CREATE_SNAPSHOT };

pub(super) const MOVE_TO_LOCAL: Command = Command {
    name: "moveToLocal",
    usage: "<src> <localdst>",
    details: "Hadoop refuses it too. Use -get, and then -rm.",
    run: |_, _| Box::pin(async { Err(Failure::Fatal("Option '-moveToLocal' is not implemented yet.".to_owned())) }),
    ..CREATE_SNAPSHOT
};
