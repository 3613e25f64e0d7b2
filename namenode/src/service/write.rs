//! The calls that write a file. Here the NameNode adds what only soft state knows: where a block should go, and that
//! the block before it has arrived.

use std::{
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use howdah_wire::{DfsPath, Exception, Kind, proto::hdfs::*, rpc::Caller};

use super::{
    Reply, Translated, absent,
    namespace::{identifier, modes_of, replication},
    reopen::recover_if_lapsed,
    submit, verdict, version_of,
    view::{self, Locator},
};
use crate::{
    cluster::{Arrival, Wish},
    core::{Core, HOLD_TIME_MAX},
    ids::{BlockLength, BlockVersion, InodeId, NodeId},
    keys::{BLOCK_SIZE_MIN, BLOCKS_PER_FILE_MAX},
    state::{
        Claimant, Create, Layout, Operation, Outcome, State, User, Writer,
        policy::{Policy, UNSET},
    },
};

pub(super) fn create(core: &Arc<Core>, request: CreateRequest, reply: Reply<StatusResponse>) {
    let respond = |outcome, state: &State, core: &Core| {
        let file = view::surviving_file(state, outcome)?;
        Ok(StatusResponse { status: Some(view::status_for_writer(state, &core.cluster.read(), file)) })
    };
    match create_operation(core, request, reply.caller()) {
        Ok(create) if core.leases.any_lapsed() && !create.overwrite => {
            let (standing, core) = (&core.standing, Arc::clone(core));
            standing.spawn(async move {
                recover_if_lapsed(&core, reply.caller(), &create.path).await;
                submit(&core, reply, Ok(Operation::Create(create)), respond);
            });
        }
        create => submit(core, reply, create.map(Operation::Create), respond),
    }
}

fn create_operation(core: &Core, request: CreateRequest, caller: &Caller) -> Result<Create, Exception> {
    let (options, CreateRequest { block_size, flags, .. }) = (&core.options, &request);
    if !matches!(request.erasure_coding_policy(), "" | absent::REPLICATION_POLICY) {
        return Err(absent::lacks("erasure coding"));
    }
    if block_size.cast_signed() < options.block_bytes_min.max(1).cast_signed() {
        return Err(Kind::Io.because(format!(
            "Specified block size {} is less than configured minimum value {}={}",
            block_size.cast_signed(),
            BLOCK_SIZE_MIN.key,
            options.block_bytes_min
        )));
    }
    Ok(Create {
        modes: modes_of(request.permission, request.unmasked),
        layout: Layout::Replicated {
            replication: replication(core, request.replication, &request.path)?,
            block_bytes: *block_size,
        },
        policy: if request.storage_policy().is_empty() { UNSET } else { Policy::named(request.storage_policy())?.id },
        may_be_new: flags & CreateFlag::Create as u32 != 0,
        overwrite: flags & CreateFlag::Overwrite as u32 != 0,
        create_parents: request.create_parent,
        claimant: claimant(core, request.client_name, caller)?,
        path: DfsPath::new(request.path)?,
    })
}

pub(super) fn add_block(core: &Arc<Core>, request: AddBlockRequest, reply: Reply<BlockResponse>) {
    let claim = writer(&request.path, &request.client_name, request.file_id)
        .and_then(|writer| Ok((writer, request.previous.as_ref().map(version_of).transpose()?)));
    let (writer, previous) = match claim {
        Ok(claim) => claim,
        Err(exception) => return reply.send(Err(exception)),
    };
    let (caller, user) = (Arc::clone(reply.caller()), core.users.identify(reply.caller()));
    let address = caller.address.ip();
    core.hold(
        move |core, waited| {
            let excluded: Vec<&str> = request.excluded.iter().map(|node| node.id.uuid.as_str()).collect();
            let wish = Wish {
                replication: 0,
                block_bytes: 0,
                writer: address,
                favored: &request.favored,
                excluded: &excluded,
            };
            let pipeline = next_pipeline(core, &user, &writer, previous, wish, waited).transpose()?;
            Some(pipeline.map(|pipeline| Operation::AddBlock { writer: writer.clone(), previous, pipeline }))
        },
        move |core, operation| {
            submit(core, reply, operation, move |outcome, state, core| {
                let Outcome::File(file) = outcome else { unreachable!("adding a block yields its file") };
                Ok(BlockResponse { block: Locator::new(state, &core.cluster.read(), &caller).for_writing(file) })
            });
        },
    );
}

/// The nodes for a file's next block, or nothing if it is better to wait. The file fills in its part of the wish.
fn next_pipeline(
    core: &Core,
    user: &User,
    writer: &Writer,
    previous: Option<BlockVersion>,
    wish: Wish<'_>,
    waited: Duration,
) -> Result<Option<Vec<NodeId>>, Exception> {
    let (state, path) = (core.state.read(), &writer.path);
    let cluster = core.cluster.read();
    let file = state.leased_file(user, writer)?;
    let limit = core.options.blocks_per_file_max;
    if state.blocks_of(file).len() >= limit {
        return Err(Kind::Io.because(format!(
            "{path} has reached the limit on maximum number of blocks ({}={limit}); use larger blocks",
            BLOCKS_PER_FILE_MAX.key
        )));
    }
    match cluster.arrival(&state, file, previous, waited) {
        Arrival::Arrived => {}
        Arrival::Awaited => return Ok(None),
        Arrival::Overdue => return Err(Kind::NotReplicatedYet.because(format!("Not replicated yet: {path}"))),
    }

    let (profile, now) = (state.tree.profile(file), Instant::now());
    let wish = Wish { replication: profile.replication, block_bytes: profile.block_bytes, ..wish };
    let pipeline = cluster.place(&wish, core.placements.fetch_add(1, Ordering::Relaxed), now);
    if pipeline.len() < wish.replication.into() && waited < HOLD_TIME_MAX && core.expects_reports(&state, &cluster) {
        return Ok(None);
    }
    if pipeline.is_empty() {
        let cause = view::obstacle_to_writing(&state, &cluster, wish.block_bytes, now).unwrap_or_else(|| {
            format!(
                "the client has failed on all {} DataNodes that could take it, \
                 whose disks may be full (the trash holds {} bytes)",
                wish.excluded.len(),
                state.trash_bytes()
            )
        });
        return Err(Kind::Io.because(format!("Cannot add a block to {path}: {cause}")));
    }
    Ok(Some(pipeline))
}

pub(super) fn complete(core: &Arc<Core>, request: CompleteRequest, reply: Reply<Verdict>) {
    let claim = writer(&request.path, &request.client_name, request.file_id)
        .and_then(|writer| Ok((writer, request.last.as_ref().map(version_of).transpose()?)));
    let (writer, last) = match claim {
        Ok(claim) => claim,
        Err(exception) => return reply.send(Err(exception)),
    };
    let (user, claimant) = (core.users.identify(reply.caller()), writer.clone());
    core.hold(
        move |core, waited| {
            let state = core.state.read();
            // Without the lease it is a repeat or a mistake, and the state machine tells which.
            let Ok(file) = state.leased_file(&user, &claimant) else { return Some(Arrival::Arrived) };
            let last = last.or_else(|| state.last_block(file));
            Some(core.cluster.read().arrival(&state, file, last, waited)).filter(|arrival| *arrival != Arrival::Awaited)
        },
        move |core, arrival| match arrival {
            Arrival::Arrived => submit(core, reply, Ok(Operation::Complete { writer, last }), verdict),
            _ => reply.send(Ok(Verdict { result: false })),
        },
    );
}

pub(super) fn abandon_block(_: &Core, request: AbandonBlockRequest) -> Translated {
    let writer = writer(&request.path, &request.client_name, request.file_id)?;
    Ok(Operation::AbandonBlock { writer, block: version_of(&request.block)? })
}

pub(super) fn fsync(_: &Core, request: FsyncRequest) -> Translated {
    let last_block_length = u64::try_from(request.last_block_length()).ok().map(BlockLength::try_from).transpose()?;
    Ok(Operation::Flush { writer: writer(&request.path, &request.client_name, request.file_id)?, last_block_length })
}

pub(super) fn additional_datanode(
    core: &Core,
    request: GetAdditionalDatanodeRequest,
    caller: &Caller,
) -> Result<BlockResponse, Exception> {
    let (writer, user) = (writer(&request.path, &request.client_name, request.file_id)?, core.users.identify(caller));
    let state = core.state.read();
    let cluster = core.cluster.read();
    let (file, block) = (state.leased_file(&user, &writer)?, version_of(&request.block)?);
    if state.last_block(file).is_none_or(|last| last.id != block.id) {
        return Err(Kind::Io.because(format!("{block} is not the last block of {}", writer.path)));
    }
    let block_bytes = state.tree.profile(file).block_bytes;
    let survivors = members(core, &state, request.survivors.iter().map(|node| &node.id))?;
    let excluded: Vec<&str> = request.excluded.iter().map(|node| node.id.uuid.as_str()).collect();
    let replication = request.count.try_into().unwrap_or(u16::MAX);
    let wish = Wish { replication, block_bytes, writer: caller.address.ip(), favored: &[], excluded: &excluded };
    let nodes =
        cluster.extend_pipeline(survivors, &wish, core.placements.fetch_add(1, Ordering::Relaxed), Instant::now());
    let located = Locator::new(&state, &cluster, caller).located(block, 0, &nodes);
    Ok(BlockResponse { block: LocatedBlock { token: view::permit(&state, block.id), ..located } })
}

fn members<'a>(
    core: &Core,
    state: &State,
    nodes: impl Iterator<Item = &'a DatanodeId>,
) -> Result<Vec<NodeId>, Exception> {
    let member = |node: &DatanodeId| {
        state
            .node_id(&node.uuid)
            .ok_or_else(|| Kind::Io.because(format!("{} is no DataNode of this cluster", node.transfer_address())))
    };
    nodes.take(core.options.replication_max.into()).map(member).collect()
}

pub(super) fn update_block_for_pipeline(
    core: &Arc<Core>,
    request: UpdateBlockForPipelineRequest,
    reply: Reply<BlockResponse>,
) {
    let UpdateBlockForPipelineRequest { block, client_name } = request;
    let operation = identifier("A client's name", client_name)
        .and_then(|holder| Ok(Operation::MintStamp { holder, block: version_of(&block)? }));
    submit(core, reply, operation, move |outcome, state, _| {
        let Outcome::Stamp(stamp) = outcome else { unreachable!("minting yields a stamp") };
        let token = view::permit(state, block.block_id.try_into()?);
        let block = ExtendedBlock { generation_stamp: stamp.get(), ..block };
        Ok(BlockResponse { block: LocatedBlock { block, token, ..LocatedBlock::default() } })
    });
}

pub(super) fn update_pipeline(core: &Core, request: UpdatePipelineRequest) -> Translated {
    let pipeline = members(core, &core.state.read(), request.nodes.iter())?;
    if pipeline.is_empty() || request.old_block.block_id != request.new_block.block_id {
        return Err(
            Kind::HadoopIllegalArgument.because("A rebuilt pipeline must keep its block, and at least one node")
        );
    }
    let holder = identifier("A client's name", request.client_name)?;
    Ok(Operation::UpdatePipeline { holder, block: version_of(&request.new_block)?, pipeline })
}

pub(super) fn renew_lease(core: &Core, request: RenewLeaseRequest, _: &Caller) -> Result<Empty, Exception> {
    core.leases.renew(&request.client_name);
    Ok(Empty {})
}

/// Asking for a lease renews those that the client has, as in Hadoop, so a new one never starts out lapsed.
pub(super) fn claimant(core: &Core, client_name: String, caller: &Caller) -> Result<Claimant, Exception> {
    core.leases.renew(&client_name);
    Ok(Claimant { holder: identifier("A client's name", client_name)?, host: caller.address.ip() })
}

fn writer(path: &str, holder: &str, file_id: Option<u64>) -> Result<Writer, Exception> {
    Ok(Writer {
        holder: identifier("A client's name", holder.to_owned())?,
        path: DfsPath::new(path)?,
        file: file_id.filter(|&id| id != 0).map(InodeId::try_from).transpose()?,
    })
}
