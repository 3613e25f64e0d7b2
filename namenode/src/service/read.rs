//! The calls that change no durable state. They are answered from memory.

use std::sync::Arc;

use howdah_wire::{DfsPath, Exception, Kind, proto::hdfs::*, rpc::Caller};
use prost::Message;

use super::{
    Reply,
    view::{self, Locator},
};
use crate::{
    core::{Core, HOLD_TIME_MAX, now_ms},
    ids::{BlockId, InodeId},
    state::{Access, Intent, Operation, State, Visitor},
};

const BYTES_PER_CHECKSUM: u32 = 512;
const PACKET_BYTES: u32 = 64 << 10;
const BUFFER_BYTES: u32 = 4 << 10;
/// As on Hadoop.
const BATCHED_PATHS_MAX: usize = 100;
const NO_QUOTA: i64 = -1;

pub(super) type Read<R> = Result<R, Exception>;

/// Runs `read` on the state, as the caller, with a checked path.
pub(super) fn visit<R>(
    core: &Core,
    caller: &Caller,
    path: String,
    read: impl FnOnce(&State, Visitor<'_>, &DfsPath) -> Read<R>,
) -> Read<R> {
    let (path, user) = (DfsPath::new(path)?, core.users.identify(caller));
    let state = core.state.read();
    read(&state, state.visit(&user), &path)
}

/// Like [`visit`] for answers that locate blocks. One with a block that is nowhere is held while reports are due.
fn locate<R: Message + 'static>(
    core: &Arc<Core>,
    reply: Reply<R>,
    path: String,
    read: impl Fn(&Core, &Locator<'_>, Visitor<'_>, &DfsPath) -> Read<R> + Send + 'static,
) {
    match DfsPath::new(path) {
        Ok(path) => locate_many(core, reply, move |core, locator, visitor| read(core, locator, visitor, &path)),
        Err(error) => reply.send(Err(error.into())),
    }
}

fn locate_many<R: Message + 'static>(
    core: &Arc<Core>,
    reply: Reply<R>,
    read: impl Fn(&Core, &Locator<'_>, Visitor<'_>) -> Read<R> + Send + 'static,
) {
    let (caller, user) = (Arc::clone(reply.caller()), core.users.identify(reply.caller()));
    core.hold(
        move |core, waited| {
            let state = core.state.read();
            let cluster = core.cluster.read();
            let locator = Locator::new(&state, &cluster, &caller);
            let response = read(core, &locator, state.visit(&user));
            let is_premature = locator.missed_any() && waited < HOLD_TIME_MAX && core.expects_reports(&state, &cluster);
            (!is_premature).then_some(response)
        },
        |_, response| reply.send(response),
    );
}

/// Hadoop tells a superuser that nothing is beneath a file, and refuses everybody else.
fn find(visitor: Visitor<'_>, path: &DfsPath) -> Read<Option<InodeId>> {
    match visitor.resolve(path, Intent::Find) {
        Err(_) if visitor.is_superuser() => Ok(None),
        place => Ok(place?.target()),
    }
}

pub(super) fn file_info(core: &Core, request: GetFileInfoRequest, caller: &Caller) -> Read<StatusResponse> {
    visit(core, caller, request.path, |state, visitor, path| {
        Ok(StatusResponse { status: find(visitor, path)?.map(|id| view::status(state, id)) })
    })
}

/// There are no symbolic links.
pub(super) fn file_link_info(core: &Core, request: GetFileLinkInfoRequest, caller: &Caller) -> Read<StatusResponse> {
    file_info(core, GetFileInfoRequest { path: request.path }, caller)
}

pub(super) fn located_file_info(core: &Arc<Core>, request: GetLocatedFileInfoRequest, reply: Reply<StatusResponse>) {
    let will_read = request.will_read();
    locate(core, reply, request.path.unwrap_or_default(), move |_, locator, visitor, path| {
        let id = find(visitor, path)?;
        id.filter(|_| will_read).map_or(Ok(()), |id| visitor.require(id, Access::READ))?;
        Ok(StatusResponse { status: id.map(|id| locator.located_status(id)) })
    });
}

pub(super) fn listing(core: &Arc<Core>, request: GetListingRequest, reply: Reply<GetListingResponse>) {
    let GetListingRequest { path, start_after, with_locations } = request;
    locate(core, reply, path, move |core, locator, visitor, path| {
        let listing = list(locator, visitor, path, &start_after, with_locations, core.options.listing_entries_max)?;
        Ok(GetListingResponse { listing })
    });
}

/// The cursor is the index of the path to go on with, and then the last name that was listed there.
pub(super) fn batched_listing(
    core: &Arc<Core>,
    request: GetBatchedListingRequest,
    reply: Reply<GetBatchedListingResponse>,
) {
    use get_batched_listing_response::{Failure, Part};

    let GetBatchedListingRequest { paths, cursor, with_locations } = request;
    if paths.len() > BATCHED_PATHS_MAX {
        let refusal = format!("Too many source paths ({} > {BATCHED_PATHS_MAX})", paths.len());
        return reply.send(Err(Kind::IllegalArgument.because(refusal)));
    }
    locate_many(core, reply, move |core, locator, visitor| {
        let (&first, mut after) = cursor.split_first().unwrap_or((&0, &[]));
        let (mut response, mut room) = (GetBatchedListingResponse::default(), core.options.listing_entries_max);
        for (index, path) in (0..=u8::MAX).zip(&paths).skip(first.into()) {
            if room == 0 {
                return Ok(GetBatchedListingResponse { has_more: true, cursor: vec![index], ..response });
            }
            let listed = DfsPath::new(path.as_str()).map_err(Exception::from).and_then(|path| {
                list(locator, visitor, &path, std::mem::take(&mut after), with_locations, room)?
                    .ok_or_else(|| Kind::FileNotFound.because(format!("Path {path} does not exist")))
            });
            let failure = (listed.as_ref().err())
                .map(|cause| Failure { class: cause.kind.class().to_owned(), message: Some(cause.message.clone()) });
            let Listing { entries, remaining } = listed.unwrap_or_default();
            let resumption = entries.last().filter(|_| remaining > 0).map(|last| [&[index], &last.name[..]].concat());
            room = room.saturating_sub(entries.iter().map(|entry| replicas_in(entry).max(1)).sum());
            response.parts.push(Part { entries, path_index: index.into(), failure });
            if let Some(cursor) = resumption {
                return Ok(GetBatchedListingResponse { has_more: true, cursor, ..response });
            }
        }
        Ok(response)
    });
}

/// One page of what is at `path`, if anything is. It ends at the limit of entries, or of replicas.
fn list(
    locator: &Locator<'_>,
    visitor: Visitor<'_>,
    path: &DfsPath,
    start_after: &[u8],
    with_locations: bool,
    limit: usize,
) -> Read<Option<Listing>> {
    let state = locator.state;
    let describe = |id| if with_locations { locator.located_status(id) } else { view::status(state, id) };
    let Some(id) = visitor.resolve(path, Intent::Find)?.target() else { return Ok(None) };
    if !state.tree.inode(id).is_directory() {
        return Ok(Some(Listing { entries: vec![describe(id)], remaining: 0 }));
    }
    visitor.require(id, Access::READ_EXECUTE)?;

    let (children, count) = state.tree.children_after(id, start_after);
    let (mut entries, mut replicas) = (Vec::with_capacity(count.min(limit)), 0);
    for child in children.take(limit) {
        let entry = FileStatus { name: state.tree.name(child).into(), ..describe(child) };
        replicas += replicas_in(&entry);
        entries.push(entry);
        if replicas >= limit {
            break;
        }
    }
    let remaining = i32::try_from(count - entries.len()).unwrap_or(i32::MAX).cast_unsigned();
    Ok(Some(Listing { entries, remaining }))
}

fn replicas_in(entry: &FileStatus) -> usize {
    entry.locations.as_ref().map_or(0, |located| located.blocks.len() * entry.replication() as usize)
}

pub(super) fn block_locations(
    core: &Arc<Core>,
    request: GetBlockLocationsRequest,
    reply: Reply<GetBlockLocationsResponse>,
) {
    let GetBlockLocationsRequest { path, offset, length } = request;
    locate(core, reply, path, move |core, locator, visitor, path| {
        if offset.cast_signed() < 0 || length.cast_signed() < 0 {
            return Err(
                Kind::IllegalArgument.because(format!("Negative offset or length is not supported. File: {path}"))
            );
        }
        let file = visitor.file(path, Access::READ)?;
        let precision_ms = core.options.access_time_precision.as_millis() as u64;
        if precision_ms > 0
            && !core.is_in_safe_mode()
            && !core.room.is_short()
            && now_ms().saturating_sub(locator.state.tree.inode(file).accessed_ms) > precision_ms
        {
            drop(core.run(Operation::Touch { file })); // The read does not wait for it.
        }
        Ok(GetBlockLocationsResponse { locations: Some(locator.blocks(file, offset..offset + length)) })
    });
}

pub(super) fn content_summary(
    core: &Core,
    request: GetContentSummaryRequest,
    caller: &Caller,
) -> Read<GetContentSummaryResponse> {
    Ok(GetContentSummaryResponse { summary: usage_of(core, caller, request.path)? })
}

pub(super) fn usage_of(core: &Core, caller: &Caller, path: String) -> Read<ContentSummary> {
    visit(core, caller, path, |state, visitor, path| {
        let id = visitor.entry(path, Access::NONE)?;
        visitor.require_survey(id)?;
        let (totals, quota) =
            (state.files.weight(&state.tree, id), state.extras.quotas.get(id).copied().unwrap_or_default());
        // Hadoop's root always has a quota on names, the largest there is.
        let no_name_quota = if id == InodeId::ROOT { i64::MAX } else { NO_QUOTA };
        Ok(ContentSummary {
            length: totals.length_bytes.cast_unsigned(),
            file_count: totals.files.cast_unsigned(),
            directory_count: totals.directories.cast_unsigned(),
            name_quota: quota.names.unwrap_or(no_name_quota).cast_unsigned(),
            space_consumed: totals.space_bytes.cast_unsigned(),
            space_quota: quota.space_bytes.unwrap_or(NO_QUOTA).cast_unsigned(),
        })
    })
}

pub(super) fn preferred_block_size(
    core: &Core,
    request: GetPreferredBlockSizeRequest,
    caller: &Caller,
) -> Read<GetPreferredBlockSizeResponse> {
    visit(core, caller, request.path, |state, visitor, path| {
        Ok(GetPreferredBlockSizeResponse {
            block_size: state.tree.profile(visitor.file(path, Access::NONE)?).block_bytes,
        })
    })
}

pub(super) fn is_file_closed(core: &Core, request: IsFileClosedRequest, caller: &Caller) -> Read<Verdict> {
    visit(core, caller, request.path, |state, visitor, path| {
        Ok(Verdict { result: state.files.leases.get(visitor.file(path, Access::NONE)?).is_none() })
    })
}

pub(super) fn check_access(core: &Core, request: CheckAccessRequest, caller: &Caller) -> Read<Empty> {
    let access = request.action().into();
    visit(core, caller, request.path, |_, visitor, path| visitor.entry(path, access).map(|_| Empty {}))
}

pub(super) fn server_defaults(core: &Core, _: GetServerDefaultsRequest, _: &Caller) -> Read<GetServerDefaultsResponse> {
    let defaults = ServerDefaults {
        block_size: core.options.block_bytes,
        bytes_per_checksum: BYTES_PER_CHECKSUM,
        packet_size: PACKET_BYTES,
        replication: core.options.replication.into(),
        buffer_size: BUFFER_BYTES,
        trash_interval_minutes: Some(core.options.trash_interval.as_secs().div_ceil(60)),
        checksum_type: Some(ChecksumType::Crc32c.into()),
    };
    Ok(GetServerDefaultsResponse { defaults })
}

pub(super) fn report_bad_blocks(core: &Core, request: ReportBadBlocksRequest, _: &Caller) -> Read<Empty> {
    let state = core.state.read();
    let mut cluster = core.cluster.write();
    for LocatedBlock { block, locations, .. } in &request.blocks {
        let id = BlockId::try_from(block.block_id)?;
        for node in locations.iter().filter_map(|location| state.node_id(&location.id.uuid)) {
            // A reader of an earlier version may have met a replica that has been replaced since.
            if state.files.blocks.get(id).is_some_and(|known| known.stamp.get() == block.generation_stamp) {
                cluster.handle_complaint(&state, node, id);
            }
        }
    }
    Ok(Empty {})
}
