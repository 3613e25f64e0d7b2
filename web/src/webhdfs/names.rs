//! Changes to the tree of names, and to the attributes that every entry has.

use howdah_wire::proto::hdfs;
use howdah_wire::{Kind, mode};

use super::reply::{self, Refusal, Reply, invalid};
use super::request::{LONG_MAX, Request, missing};

const DIRECTORY_MODE_DEFAULT: u16 = 0o755;

pub(super) async fn mkdirs(request: &Request<'_>) -> Reply {
    let mode = request.query.mode("permission")?.unwrap_or(DIRECTORY_MODE_DEFAULT);
    let unmasked_mode = request.query.mode("unmaskedpermission")?.unwrap_or(mode);
    request.client.mkdirs_unmasked(&request.path, mode, unmasked_mode).await?;
    reply::json("boolean", true)
}

/// Without options this is Hadoop's first rename, which moves into a directory and answers false to most failures.
pub(super) async fn rename(request: &Request<'_>) -> Reply {
    let (source, destination) = (request.path.to_string(), request.query.required("destination")?.to_owned());
    if !destination.starts_with('/') {
        return Err(invalid("destination", format!("{destination:?} is not an absolute path")));
    }
    let rpc = request.client.rpc();
    match request.query.flags("renameoptions", ["NONE", "OVERWRITE", "TO_TRASH"])? {
        [false, false, false] => {
            reply::json("boolean", rpc.call(&hdfs::RenameRequest { source, destination }).await?.result)
        }
        [_, overwrite, to_trash] => reply::done(
            rpc.call(&hdfs::Rename2Request { source, destination, overwrite, to_trash: Some(to_trash) }).await,
        ),
    }
}

pub(super) async fn delete(request: &Request<'_>) -> Reply {
    let recursive = request.query.boolean("recursive", false)?;
    reply::json("boolean", request.client.delete(&request.path, recursive).await?)
}

pub(super) async fn concat(request: &Request<'_>) -> Reply {
    let sources = request.query.required("sources")?.split_terminator(',').map(str::to_owned).collect();
    reply::done(request.client.rpc().call(&hdfs::ConcatRequest { target: request.path.to_string(), sources }).await)
}

pub(super) async fn truncate(request: &Request<'_>) -> Reply {
    let length_bytes = request.query.number("newlength", 0..=LONG_MAX)?.ok_or_else(|| missing("newlength"))?;
    reply::json("boolean", request.client.truncate(&request.path, length_bytes).await?)
}

pub(super) async fn set_replication(request: &Request<'_>) -> Reply {
    let replication = match request.query.replication()? {
        Some(replication) => replication,
        None => request.client.server_defaults().await?.replication.try_into().unwrap_or(u16::MAX),
    };
    reply::json("boolean", request.client.set_replication(&request.path, replication).await?)
}

pub(super) async fn set_owner(request: &Request<'_>) -> Reply {
    match (request.query.text("owner"), request.query.text("group")) {
        (None, None) => Err(Refusal(Kind::IllegalArgument.because("Both owner and group are empty."))),
        (owner, group) => reply::done(request.client.set_owner(&request.path, owner, group).await),
    }
}

pub(super) async fn set_permission(request: &Request<'_>) -> Reply {
    let mode = request.query.mode("permission")?.unwrap_or(DIRECTORY_MODE_DEFAULT);
    reply::done(request.client.set_permission(&request.path, mode).await)
}

/// A time of -1 stays as it is.
pub(super) async fn set_times(request: &Request<'_>) -> Reply {
    let time_ms = |name| request.query.number(name, -1..=i64::MAX).map(|time| u64::try_from(time?).ok());
    reply::done(request.client.set_times(&request.path, time_ms("modificationtime")?, time_ms("accesstime")?).await)
}

pub(super) async fn check_access(request: &Request<'_>) -> Reply {
    let permissions = request.query.parsed("fsaction", "permissions such as r-x", mode::parse_triple)?;
    reply::done(request.client.check_access(&request.path, permissions.ok_or_else(|| missing("fsaction"))?).await)
}
