//! `-getfattr` and `-setfattr`: extended attributes.

use howdah_client::{Xattr, XattrEncoding, XattrWrite};
use serde_json::{Map, json};

use super::{Command, JSON, MANY, RECURSIVE};
use crate::arguments::{Arguments, Flag, Syntax, only_path};
use crate::failure::{Failure, Result};
use crate::item::Item;
use crate::shell::Shell;
use crate::walk::silently;

const FEATURE: &str = "Extended attributes";

const NAME: Flag = Flag::with_value("-n", "NAME", "The attribute, such as user.origin").anywhere();
const ALL: Flag = Flag::new("-d", "Print every attribute").anywhere();
const ENCODING: Flag = Flag::with_value("-e", "ENCODING", "text, hex or base64").anywhere();
const VALUE: Flag = Flag::with_value("-v", "VALUE", "Text, or hexadecimal after 0x, or base64 after 0s").anywhere();
const REMOVE: Flag = Flag::with_value("-x", "NAME", "Remove this attribute").anywhere();

pub(super) const GETFATTR: Command = Command {
    name: "getfattr",
    usage: "[-R] {-n name | -d} [-e en] <path>",
    summary: "Print extended attributes",
    details: "",
    syntax: Syntax::new(&[RECURSIVE.anywhere(), NAME, ALL, ENCODING, JSON], 0..=MANY).with_dashed_operands(),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(get(shell, arguments)),
};

pub(super) const SETFATTR: Command = Command {
    name: "setfattr",
    usage: "{-n name [-v value] | -x name} <path>",
    summary: "Set or remove an extended attribute",
    syntax: Syntax::new(&[NAME, VALUE, REMOVE], 0..=MANY).with_dashed_operands(),
    run: |shell, arguments| Box::pin(set(shell, arguments)),
    ..GETFATTR
};

async fn get(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let encoding = arguments.text(ENCODING.name)?.unwrap_or("text");
    let unknown = |_| Failure::Usage(format!("Invalid/unsupported encoding option specified: {encoding}"));
    let encoding: XattrEncoding = encoding.parse().map_err(unknown)?;
    let names = match arguments.text(NAME.name)? {
        _ if arguments.has(ALL.name) => Vec::new(),
        Some(name) => check_name(name).map(|()| vec![name])?,
        None => return Err(Failure::Usage("Must specify '-n name' or '-d' option.".to_owned())),
    };
    // Hadoop names the file before it asks, so a refusal waits for the report.
    let fetch = async |item: &Item| {
        let (client, path) = item.in_cluster(FEATURE)?;
        Ok(client.xattrs(path, &names).await.map_err(item.blame()))
    };
    let report = |item: &Item, xattrs: Result<Vec<Xattr>>| {
        if arguments.has(JSON.name) {
            let pair = |Xattr { name, value }| (name, json_value(value, encoding).into());
            let xattrs: Map<_, _> = xattrs?.into_iter().map(pair).collect();
            return shell.console.print(json!({ "path": item.shown, "xattrs": xattrs }));
        }
        shell.console.print(format_args!("# file: {}", item.shown))?;
        in_hadoops_order(xattrs?).iter().try_for_each(|Xattr { name, value }| match value.is_empty() {
            true => shell.console.print(name),
            false => shell.console.print(format_args!("{name}={}", encoding.encode(value))),
        })
    };
    let items = shell.expand_all(only_path(&arguments.operands, ".")?).await?;
    shell.walk(items, arguments.has(RECURSIVE.name), fetch, report).await
}

fn check_name(name: &str) -> Result<()> {
    Xattr::check_name(name).map_err(|error| Failure::Usage(error.to_string()))
}

/// A value that `-setfattr -v` turns back into the same bytes, and that is bare text wherever that can be.
fn json_value(value: Vec<u8>, encoding: XattrEncoding) -> String {
    match (encoding, str::from_utf8(&value)) {
        (XattrEncoding::Text, Ok(text)) if XattrEncoding::decode(text).is_ok_and(|bytes| bytes == value) => {
            text.to_owned()
        }
        (XattrEncoding::Text, Err(_)) => XattrEncoding::Base64.encode(&value),
        _ => encoding.encode(&value),
    }
}

/// Hadoop prints attributes as they come out of a Java hash map: by bucket, and within one as they went in.
fn in_hadoops_order(mut xattrs: Vec<Xattr>) -> Vec<Xattr> {
    let buckets = (xattrs.len() * 4).div_ceil(3).next_power_of_two().max(16);
    xattrs.sort_by_key(|xattr| {
        let hash = xattr.name.encode_utf16().fold(0_u32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        (hash ^ hash >> 16) as usize % buckets
    });
    xattrs
}

async fn set(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let value = arguments.text(VALUE.name)?.map(XattrEncoding::decode).transpose()?;
    let name = match (arguments.text(NAME.name)?, arguments.text(REMOVE.name)?) {
        (Some(name), None) | (None, Some(name)) => name,
        (None, None) => return Err(Failure::Usage("Must specify '-n name' or '-x name' option.".to_owned())),
        _ => return Err(Failure::Usage("Can not specify both '-n name' and '-x name' option.".to_owned())),
    };
    check_name(name)?;
    let change = async |item: &Item| {
        let (client, path) = item.in_cluster(FEATURE)?;
        let outcome = match arguments.has(REMOVE.name) {
            true => client.remove_xattr(path, name).await,
            false => client.set_xattr(path, name, value.as_deref(), XattrWrite::Either).await,
        };
        outcome.map_err(item.blame())
    };
    shell.walk(shell.expand_all(only_path(&arguments.operands, ".")?).await?, false, change, silently).await
}
