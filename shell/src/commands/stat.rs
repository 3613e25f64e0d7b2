//! `-stat` and `-checksum`: one line about each path.

use howdah_client::FileChecksum;
use howdah_wire::mode;
use serde_json::json;

use super::{Command, JSON, MANY, RECURSIVE};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::failure::{Failure, IS_A_DIRECTORY, Result};
use crate::format;
use crate::item::Item;
use crate::location::{Kind, Location, Status};
use crate::shell::Shell;

const BLOCK_SIZE: Flag = Flag::new("-v", "Also print the block size");

pub(super) const STAT: Command = Command {
    name: "stat",
    usage: "[format] <path> ...",
    summary: "Print attributes in a format of your own",
    details: "%n name, %F kind, %b bytes, %o block size, %r replicas, %u owner, %g group, %a and %A mode,\n\
        %y and %x the last change and access in UTC, %Y and %X the same in milliseconds. The default is %y.",
    syntax: Syntax::new(&[RECURSIVE, JSON], 1..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(stat(shell, arguments)),
};

pub(super) const CHECKSUM: Command = Command {
    name: "checksum",
    usage: "[-v] <src> ...",
    summary: "Print checksums of files, which the DataNodes work out",
    details: "With -D dfs.checksum.combine.mode=COMPOSITE_CRC, they do not depend on the block size.",
    syntax: Syntax::new(&[BLOCK_SIZE, JSON], 1..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(checksum(shell, arguments)),
};

async fn stat(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let (format, operands) = match arguments.split_first() {
        (format, []) if format.contains('%') => {
            return Err(Failure::Usage("Not enough arguments: expected 1 but got 0".to_owned()));
        }
        (format, operands) if format.contains('%') => (format, operands),
        _ => ("%y".into(), &arguments.operands[..]),
    };
    let report = |item: &Item, ()| match arguments.has(JSON.name) {
        true => shell.console.print(format::attributes(&item.shown, item.found()?)),
        false => shell.console.print(fill_in(&format, &item.location.name().to_string_lossy(), item.found()?)),
    };
    shell.walk(shell.expand_all(operands).await?, arguments.has(RECURSIVE.name), async |_| Ok(()), report).await
}

fn fill_in(format: &str, name: &str, status: &Status) -> String {
    let time = |time_ms| format::timestamp(time_ms).strftime("%Y-%m-%d %H:%M:%S").to_string();
    let field = |letter| match letter {
        'a' => format!("{:o}", status.mode),
        'A' => mode::symbolic(status.mode),
        'b' => status.length_bytes.to_string(),
        'F' => if status.kind == Kind::Directory { "directory" } else { "regular file" }.to_owned(),
        'g' => status.group.clone(),
        'n' => name.to_owned(),
        'o' => status.block_size_bytes.to_string(),
        'r' => status.replication.to_string(),
        'u' => status.owner.clone(),
        'x' => time(status.accessed_ms),
        'X' => status.accessed_ms.to_string(),
        'y' => time(status.modified_ms),
        'Y' => status.modified_ms.to_string(),
        other => other.to_string(),
    };
    let (mut line, mut characters) = (String::new(), format.chars());
    while let Some(character) = characters.next() {
        match character {
            '%' => line.extend(characters.next().map(field)),
            plain => line.push(plain),
        }
    }
    line
}

async fn checksum(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let fetch = async |item: &Item| match &item.location {
        _ if item.is(Kind::Directory) => Err(item.failure(IS_A_DIRECTORY)),
        Location::Cluster(client, path) => client.checksum(path).await.map(Some).map_err(item.blame()),
        Location::Local(_) => Ok(None),
    };
    let report = |item: &Item, checksum: Option<FileChecksum>| {
        let (path, block_size) = (&item.shown, item.found()?.block_size_bytes);
        let (algorithm, digest) = checksum.map(|checksum| (checksum.algorithm(), checksum.hex())).unzip();
        if arguments.has(JSON.name) {
            let line = json!({ "path": path, "algorithm": algorithm, "checksum": digest, "block_size": block_size });
            return shell.console.print(line);
        }
        let checksum = algorithm.zip(digest).map_or("NONE".to_owned(), |(name, digest)| format!("{name}\t{digest}"));
        let more = if arguments.has(BLOCK_SIZE.name) { format!("\tBlockSize={block_size}") } else { String::new() };
        shell.console.print(format_args!("{path}\t{checksum}{more}"))
    };
    shell.walk(shell.expand_all(&arguments.operands).await?, false, fetch, report).await
}
