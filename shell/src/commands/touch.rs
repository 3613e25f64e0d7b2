//! `-touch` and `-touchz`. Neither ever empties a file, even one that appears at the same moment.

use jiff::Timestamp;
use jiff::civil::DateTime;

use super::{Command, MANY};
use crate::arguments::{Arguments, Flag, Syntax};
use crate::failure::{Failure, IS_A_DIRECTORY, NOT_FOUND, Result};
use crate::format::local_time_zone;
use crate::item::Item;
use crate::location::Kind;
use crate::shell::Shell;
use crate::stream::{Sink, SinkOptions};
use crate::walk::silently;

const ACCESS: Flag = Flag::new("-a", "Change only the time of the last access");
const MODIFICATION: Flag = Flag::new("-m", "Change only the time of the last change");
const TIME: Flag =
    Flag::with_value("-t", "TIME", "Use this local time, such as 20270131:235900, instead of now").anywhere();
const NO_CREATE: Flag = Flag::new("-c", "Do not create a missing file");

pub(super) const TOUCH: Command = Command {
    name: "touch",
    usage: "[-a] [-m] [-t TIMESTAMP (yyyyMMdd:HHmmss) ] [-c] <path> ...",
    summary: "Set the times of paths, and create missing files",
    details: "",
    syntax: Syntax::new(&[ACCESS, MODIFICATION, TIME, NO_CREATE], 1..=MANY),
    uses_all_cores: false,
    run: |shell, arguments| Box::pin(touch(shell, arguments)),
};

pub(super) const TOUCHZ: Command = Command {
    name: "touchz",
    usage: "<path> ...",
    summary: "Create empty files",
    details: "A file that exists must be empty, and gets the present time.",
    syntax: Syntax::new(&[], 1..=MANY),
    run: |shell, arguments| Box::pin(touchz(shell, arguments)),
    ..TOUCH
};

async fn touch(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let given_ms = arguments.text(TIME.name)?.map(parse_time_ms).transpose()?;
    let time_ms = given_ms.unwrap_or_else(now_ms);
    let [access, modification] = [ACCESS, MODIFICATION].map(|flag| arguments.has(flag.name));
    let (modified_ms, accessed_ms) =
        ((modification || !access).then_some(time_ms), (access || !modification).then_some(time_ms));
    let touch = async |item: &Item| {
        if item.status.is_none() {
            check_parent(item).await?;
            if arguments.has(NO_CREATE.name) || create(item).await? && given_ms.is_none() {
                return Ok(());
            }
        }
        item.location.set_times(modified_ms, accessed_ms).await.map_err(item.blame())
    };
    shell.for_each(&shell.expand_all(&arguments.operands).await?, touch, silently).await
}

async fn touchz(shell: &Shell<'_>, arguments: &Arguments) -> Result<()> {
    let touch = async |item: &Item| match &item.status {
        None => {
            check_parent(item).await?;
            create(item).await.map(drop)
        }
        Some(status) if status.kind == Kind::Directory => Err(item.failure(IS_A_DIRECTORY)),
        Some(status) if status.length_bytes > 0 => Err(item.failure("Not a zero-length file")),
        Some(_) => item.location.set_times(Some(now_ms()), Some(now_ms())).await.map_err(item.blame()),
    };
    shell.for_each(&shell.expand_all(&arguments.operands).await?, touch, silently).await
}

async fn check_parent(item: &Item) -> Result<()> {
    match item.location.parent() {
        // Nobody means to store a file in place of their home directory.
        _ if item.location.is_home() => Err(item.failure(NOT_FOUND)),
        Some(parent) if !parent.is_home() && parent.status().await.map_err(item.blame())?.is_none() => {
            Err(item.nowhere())
        }
        _ => Ok(()),
    }
}

/// Returns false if the file exists after all.
async fn create(item: &Item) -> Result<bool> {
    match Sink::create(&item.location, SinkOptions::default()).await {
        Err(fault) if fault.is_already_exists() => Ok(false),
        sink => sink.map_err(item.blame())?.close().await.map(|()| true).map_err(item.blame()),
    }
}

fn now_ms() -> u64 {
    Timestamp::now().as_millisecond().cast_unsigned()
}

fn parse_time_ms(text: &str) -> Result<u64> {
    let time = DateTime::strptime("%Y%m%d:%H%M%S", text).and_then(|time| local_time_zone().to_timestamp(time));
    let time = time.map_err(|_| {
        Failure::Usage(format!(
            "Unable to parse the specified timestamp {text}. The expected format is yyyyMMdd:HHmmss"
        ))
    })?;
    // A NameNode would ignore it without a word.
    u64::try_from(time.as_millisecond())
        .map_err(|_| Failure::Usage(format!("{text} is before 1970, which HDFS cannot store")))
}
