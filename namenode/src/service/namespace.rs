//! Turns requests to change the namespace into operations, refusing what is malformed before it reaches the journal.

use std::sync::Arc;

use howdah_wire::{
    DfsPath, Exception, Kind, mode,
    proto::{hdfs::*, howdah::PublishRequest},
};

use super::Translated;
use crate::{
    core::Core,
    state::{JobDecision, Layout, Modes, Operation},
};

/// Owners, groups and lease holders stay in memory, so their size is bounded.
const IDENTIFIER_BYTES_MAX: usize = 1_024;

pub(super) fn mkdirs(_: &Core, request: MkdirsRequest) -> Translated {
    let MkdirsRequest { path, permission, create_parent, unmasked } = request;
    Ok(Operation::Mkdirs {
        path: DfsPath::new(path)?,
        modes: modes_of(permission, unmasked),
        create_parents: create_parent,
    })
}

pub(super) fn rename(_: &Core, request: RenameRequest) -> Translated {
    Ok(Operation::Move { source: DfsPath::new(request.source)?, destination: DfsPath::new(request.destination)? })
}

pub(super) fn rename2(_: &Core, request: Rename2Request) -> Translated {
    let (overwrite, to_trash) = (request.overwrite, request.to_trash());
    let (source, destination) = (DfsPath::new(request.source)?, DfsPath::new(request.destination)?);
    Ok(Operation::Rename { source, destination, overwrite, to_trash })
}

pub(super) fn delete(_: &Core, request: DeleteRequest) -> Translated {
    Ok(Operation::Delete { path: DfsPath::new(request.path)?, recursive: request.recursive })
}

pub(super) fn set_permission(_: &Core, request: SetPermissionRequest) -> Translated {
    Ok(Operation::SetMode { path: DfsPath::new(request.path)?, mode: mode_of(request.permission) })
}

pub(super) fn set_owner(_: &Core, request: SetOwnerRequest) -> Translated {
    let owner = request.owner.map(|owner| identifier("An owner", owner)).transpose()?;
    let group = request.group.map(|group| identifier("A group", group)).transpose()?;
    Ok(Operation::SetOwner { path: DfsPath::new(request.path)?, owner, group })
}

pub(super) fn set_times(_: &Core, request: SetTimesRequest) -> Translated {
    let given = |time: u64| (time.cast_signed() >= 0).then_some(time);
    let (modified_ms, accessed_ms) = (given(request.modification_time), given(request.access_time));
    Ok(Operation::SetTimes { path: DfsPath::new(request.path)?, modified_ms, accessed_ms })
}

pub(super) fn set_replication(core: &Core, request: SetReplicationRequest) -> Translated {
    let replication = replication(core, request.replication, &request.path)?;
    Ok(Operation::SetReplication { path: DfsPath::new(request.path)?, replication })
}

pub(super) fn concat(core: &Core, request: ConcatRequest) -> Translated {
    let blocks_max = core.options.blocks_per_file_max;
    if !(1..=blocks_max).contains(&request.sources.len()) {
        let fault = if request.sources.is_empty() {
            "No sources given".to_owned()
        } else {
            format!("At most {blocks_max} sources can be joined")
        };
        return Err(Kind::IllegalArgument.because(fault));
    }
    let sources = request.sources.into_iter().map(DfsPath::new).collect::<Result<_, _>>()?;
    Ok(Operation::Concat { target: DfsPath::new(request.target)?, sources, blocks_max })
}

pub(super) fn publish(core: &Core, request: PublishRequest) -> Translated {
    let layout = Layout::Replicated { replication: core.options.replication, block_bytes: core.options.block_bytes };
    let decision = match request.decision {
        Some(decision) => Some(JobDecision {
            user: core.users.claiming(&identifier("A user's name", decision.user)?),
            record: DfsPath::new(decision.record)?,
            decided_name: DfsPath::new(decision.decided_record)?.name().into(),
        }),
        None => None,
    };
    Ok(Operation::Publish {
        decision,
        replace: request.replace,
        output: DfsPath::new(request.output)?,
        sources: request.sources.into_iter().map(DfsPath::new).collect::<Result<_, _>>()?,
        marker: (!request.without_marker).then_some(layout),
    })
}

pub(super) fn replication(core: &Core, count: u32, path: &str) -> Result<u16, Exception> {
    let maximum = core.options.replication_max;
    u16::try_from(count).ok().filter(|count| (1..=maximum).contains(count)).ok_or_else(|| {
        Kind::Io.because(format!("Requested replication factor of {count} for {path} is not between 1 and {maximum}"))
    })
}

pub(super) fn modes_of(masked: Permission, unmasked: Option<Permission>) -> Modes {
    Modes { masked: mode_of(masked), unmasked: mode_of(unmasked.unwrap_or(masked)) }
}

fn mode_of(permission: Permission) -> u16 {
    permission.mode as u16 & mode::MASK
}

pub(super) fn identifier(what: &str, text: String) -> Result<Arc<str>, Exception> {
    if text.len() > IDENTIFIER_BYTES_MAX {
        return Err(
            Kind::HadoopIllegalArgument.because(format!("{what} may have at most {IDENTIFIER_BYTES_MAX} bytes"))
        );
    }
    Ok(text.into())
}
