//! `-getfacl` and `-setfacl`: access control lists.

use howdah_client::{Acl, AclEntry};
use howdah_wire::mode;
use serde_json::json;

use super::{Command, JSON, MANY, RECURSIVE};
use crate::arguments::{Arguments, Flag, Syntax, only_path};
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::item::Item;
use crate::location::Kind;
use crate::shell::Shell;
use crate::walk::silently;

const REMOVE_ALL: Flag = Flag::new("-b", "Remove all entries but those of the owner, the group and others");
const REMOVE_DEFAULT: Flag = Flag::new("-k", "Remove the default entries");
const MODIFY: Flag = Flag::new("-m", "Add or change the entries in <acl_spec>");
const REMOVE: Flag = Flag::new("-x", "Remove the entries in <acl_spec>, which has no permissions");
const SET: Flag = Flag::new("--set", "Replace all entries; <acl_spec> must have user::, group:: and other::");

pub(super) const GETFACL: Command = Command {
    name: "getfacl",
    usage: "[-R] <path>",
    summary: "Print access control lists",
    details: "",
    syntax: Syntax::new(&[RECURSIVE, JSON], 0..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(get(shell, arguments)),
};

pub(super) const SETFACL: Command = Command {
    name: "setfacl",
    usage: "[-R] [{-b|-k} {-m|-x <acl_spec>} <path>]|[--set <acl_spec> <path>]",
    summary: "Change access control lists",
    details: "An <acl_spec> is a list such as user:ada:rw-,group::r--,default:group:staff:r-x.\n\
        What is created in a directory starts with its default entries.",
    syntax: Syntax::new(&[RECURSIVE, REMOVE_ALL, REMOVE_DEFAULT, MODIFY, REMOVE, SET], 0..=MANY),
    run: |shell, arguments| Box::pin(set(shell, arguments)),
    ..GETFACL
};

async fn get(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let items = shell.expand_all(only_path(&arguments.operands, "")?).await?;
    let report = |item: &Item, acl| print(shell.console, item, &acl, arguments.has(JSON.name));
    shell.walk(items, arguments.has(RECURSIVE.name), fetch, report).await
}

async fn fetch(item: &Item) -> Result<Acl> {
    let status = item.found()?;
    if !status.has_acl {
        let (owner, group) = (status.owner.clone(), status.group.clone());
        return Ok(Acl { owner, group, mode: status.mode, entries: Vec::new() });
    }
    let (client, path) = item.in_cluster("ACLs")?;
    client.acl(path).await.map_err(item.blame())
}

fn print(console: &Console, item: &Item, acl: &Acl, as_json: bool) -> Result<()> {
    let (entries, is_sticky) = (acl.all_entries(), acl.mode & mode::STICKY != 0);
    if as_json {
        let entry = |entry| json!({ "entry": format!("{entry}"), "effective": mode::triple(acl.effective(entry)) });
        let entries: Vec<_> = entries.iter().map(entry).collect();
        return console.print(
            json!({ "path": item.shown, "owner": acl.owner, "group": acl.group, "sticky": is_sticky, "entries": entries }),
        );
    }
    console.print(format_args!("# file: {}", item.shown))?;
    console.print(format_args!("# owner: {}", acl.owner))?;
    console.print(format_args!("# group: {}", acl.group))?;
    if is_sticky {
        console.print(format_args!("# flags: --{}", if acl.mode & 1 == 1 { 't' } else { 'T' }))?;
    }
    for entry in &entries {
        match acl.effective(entry) {
            effective if effective == entry.permissions => console.print(entry)?,
            effective => console.print(format_args!("{entry}\t#effective:{}", mode::triple(effective)))?,
        }
    }
    console.print("")
}

async fn set(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let refuse = |reason: &str| Err(Failure::Usage(reason.to_owned()));
    let action = match arguments.among(&[REMOVE_ALL, REMOVE_DEFAULT, MODIFY, REMOVE, SET])[..] {
        [] => return only_path(&arguments.operands, "").and(refuse("Expected one of -b, -k, -m, -x or --set options")),
        [only] => only,
        _ => return refuse("Specified flags contains both remove and modify flags"),
    };
    let (entries, operands) = match arguments.operands.len() {
        _ if matches!(action, "-b" | "-k") => (Vec::new(), &arguments.operands[..]),
        0 => return refuse("Missing arguments: <acl_spec> <path>"),
        1 => return refuse("Missing either <acl_spec> or <path>"),
        _ => {
            let (spec, operands) = arguments.split_first();
            match AclEntry::parse_list(&spec, action != REMOVE.name) {
                Ok(entries) if entries.is_empty() => return refuse("Missing <acl_spec> entry"),
                Ok(entries) => (entries, operands),
                Err(error) => return refuse(&error.to_string()),
            }
        }
    };
    let recursive = arguments.has(RECURSIVE.name);
    let access_entries: Vec<AclEntry> = entries.iter().filter(|entry| !entry.default).cloned().collect();
    let change = async |item: &Item| {
        let (client, path) = item.in_cluster("ACLs")?;
        // Only directories have default entries, and a tree has files too.
        let entries = if recursive && !item.is(Kind::Directory) { &access_entries } else { &entries };
        let outcome = match action {
            "-b" => client.remove_acl(path).await,
            "-k" => client.remove_default_acl(path).await,
            _ if entries.is_empty() => Ok(()),
            "-m" => client.modify_acl(path, entries).await,
            "-x" => client.remove_acl_entries(path, entries).await,
            _ => client.set_acl(path, entries).await,
        };
        outcome.map_err(item.blame())
    };
    shell.walk(shell.expand_all(only_path(operands, "")?).await?, recursive, change, silently).await
}
