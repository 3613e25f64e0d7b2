//! The calls that write a file. Here the NameNode adds what only soft state knows: where a block should go, and that
//! the block before it has arrived.

use std::{
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use howdah_wire::{
    DfsPath, Exception, Kind,
    proto::hdfs::*,
    rpc::{Caller, Reply},
};

use super::{
    namespace::{identifier, mode_of},
    submit, verdict, version_of,
    view::{self, Locator},
};
use crate::{
    cluster::{Cluster, Wish},
    core::{Core, HOLD_TIME_MAX},
    ids::{BlockLength, BlockVersion, InodeId, NodeId},
    options::{BLOCK_BYTES_MIN_KEY, BLOCKS_PER_FILE_MAX_KEY},
    state::{Create, Layout, Operation, Outcome, State, User, Writer},
};

/// DataNodes report before they acknowledge, so all reports of a pipeline are due at once. After this, one will do.
const STRAGGLER_TIME_MAX: Duration = Duration::from_secs(1);

type Translated = Result<Operation, Exception>;

pub(super) fn create(core: &Arc<Core>, request: CreateRequest, reply: Reply<StatusResponse>) {
    let operation = create_operation(core, request, reply.caller());
    submit(core, reply, operation, |outcome, state, _| match outcome {
        // A repeated call may find its file gone.
        Outcome::File(file) if state.tree.root_of(file).is_some() => {
            Ok(StatusResponse { status: Some(view::status(state, file)) })
        }
        _ => Err(Kind::FileNotFound.because("The file was created, and has been deleted since")),
    });
}

fn create_operation(core: &Core, request: CreateRequest, caller: &Caller) -> Translated {
    let (options, CreateRequest { replication, block_size, flags, .. }) = (&core.options, &request);
    if !matches!(request.erasure_coding_policy(), "" | "replication") {
        return Err(Kind::Unsupported.because("Howdah does not implement erasure coding"));
    }
    if block_size.cast_signed() < options.block_bytes_min.max(1).cast_signed() {
        return Err(Kind::Io.because(format!(
            "Specified block size {} is less than configured minimum value {BLOCK_BYTES_MIN_KEY}={}",
            block_size.cast_signed(),
            options.block_bytes_min
        )));
    }
    let allowed = 1..=options.replication_max;
    let replication = u16::try_from(*replication).ok().filter(|count| allowed.contains(count)).ok_or_else(|| {
        let (path, maximum) = (&request.path, options.replication_max);
        Kind::Io
            .because(format!("Requested replication factor of {replication} for {path} is not between 1 and {maximum}"))
    })?;
    Ok(Operation::Create(Create {
        mode: mode_of(request.permission),
        layout: Layout::Replicated { replication, block_bytes: *block_size },
        host: caller.address.ip(),
        may_be_new: flags & CreateFlag::Create as u32 != 0,
        overwrite: flags & CreateFlag::Overwrite as u32 != 0,
        create_parents: request.create_parent,
        holder: identifier("A client's name", request.client_name)?,
        path: DfsPath::new(request.path)?,
    }))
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
                Ok(BlockResponse { block: Locator::new(state, &core.cluster.read(), &caller).new_block(file) })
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
    if state.files.blocks_of(file, state.tree.inode(file)).len() >= limit {
        return Err(Kind::Io.because(format!(
            "{path} has reached the limit on maximum number of blocks ({BLOCKS_PER_FILE_MAX_KEY}={limit}); use larger blocks"
        )));
    }
    match arrival(&state, &cluster, file, previous, waited) {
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
            format!("the client has failed on all {} DataNodes that could take it", wish.excluded.len())
        });
        return Err(Kind::Io.because(format!("Cannot add a block to {path}: {cause}")));
    }
    Ok(Some(pipeline))
}

pub(super) fn complete(core: &Arc<Core>, request: CompleteRequest, reply: Reply<Verdict>) {
    let claim = writer(&request.path, &request.client_name, request.file_id)
        .and_then(|writer| Ok((writer, request.last.as_ref().map(version_of).transpose()?)));
    let (writer, last) = match claim {
        Ok((writer, last @ Some(_))) => (writer, last),
        claim => return submit(core, reply, claim.map(|(writer, last)| Operation::Complete { writer, last }), verdict),
    };
    let (user, claimant) = (core.users.identify(reply.caller()), writer.clone());
    core.hold(
        move |core, waited| {
            let state = core.state.read();
            // Without the lease it is a repeat or a mistake, and the state machine tells which.
            let Ok(file) = state.leased_file(&user, &claimant) else { return Some(Arrival::Arrived) };
            Some(arrival(&state, &core.cluster.read(), file, last, waited))
                .filter(|arrival| *arrival != Arrival::Awaited)
        },
        move |core, arrival| match arrival {
            Arrival::Arrived => submit(core, reply, Ok(Operation::Complete { writer, last }), verdict),
            _ => reply.send(Ok(Verdict { result: false })),
        },
    );
}

#[derive(PartialEq, Eq)]
enum Arrival {
    Arrived,
    Awaited,
    Overdue,
}

/// Whether DataNodes have the block that a writer is about to finish. Anything else needs no wait.
fn arrival(state: &State, cluster: &Cluster, file: InodeId, block: Option<BlockVersion>, waited: Duration) -> Arrival {
    let is_current = |block: &BlockVersion| {
        block.length.get() > 0
            && state.last_block(file).is_some_and(|last| (last.id, last.stamp) == (block.id, block.stamp))
    };
    let (Some(block), Some(pipeline)) = (block.filter(is_current), state.files.pipeline(file)) else {
        return Arrival::Arrived;
    };
    match pipeline.iter().filter(|&&node| cluster.has_finalized(node, block)).count() {
        0 if waited >= HOLD_TIME_MAX => Arrival::Overdue,
        0 => Arrival::Awaited,
        count if count < pipeline.len() && waited < STRAGGLER_TIME_MAX => Arrival::Awaited,
        _ => Arrival::Arrived,
    }
}

pub(super) fn abandon_block(_: &Core, request: AbandonBlockRequest) -> Translated {
    let writer = writer(&request.path, &request.client_name, request.file_id)?;
    Ok(Operation::AbandonBlock { writer, block: version_of(&request.block)? })
}

pub(super) fn fsync(_: &Core, request: FsyncRequest) -> Translated {
    let last_block_length = u64::try_from(request.last_block_length()).ok().map(BlockLength::try_from).transpose()?;
    Ok(Operation::Flush { writer: writer(&request.path, &request.client_name, request.file_id)?, last_block_length })
}

pub(super) fn update_block_for_pipeline(
    core: &Arc<Core>,
    request: UpdateBlockForPipelineRequest,
    reply: Reply<BlockResponse>,
) {
    let UpdateBlockForPipelineRequest { block, client_name } = request;
    let operation = identifier("A client's name", client_name)
        .and_then(|holder| Ok(Operation::MintStamp { holder, block: version_of(&block)? }));
    submit(core, reply, operation, move |outcome, _, _| {
        let Outcome::Stamp(stamp) = outcome else { unreachable!("minting yields a stamp") };
        let block = ExtendedBlock { generation_stamp: stamp.get(), ..block };
        Ok(BlockResponse { block: LocatedBlock { block, ..LocatedBlock::default() } })
    });
}

pub(super) fn update_pipeline(core: &Core, request: UpdatePipelineRequest) -> Translated {
    let state = core.state.read();
    let member = |node: &DatanodeId| {
        state
            .node_id(&node.uuid)
            .ok_or_else(|| Kind::Io.because(format!("{} is no DataNode of this cluster", node.transfer_address())))
    };
    let pipeline: Vec<NodeId> =
        request.nodes.iter().take(core.options.replication_max.into()).map(member).collect::<Result<_, _>>()?;
    if pipeline.is_empty() || request.old_block.block_id != request.new_block.block_id {
        return Err(
            Kind::HadoopIllegalArgument.because("A rebuilt pipeline must keep its block, and at least one node")
        );
    }
    let holder = identifier("A client's name", request.client_name)?;
    Ok(Operation::UpdatePipeline { holder, block: version_of(&request.new_block)?, pipeline })
}

/// A lease lasts until its file is closed, replaced or deleted, so there is nothing to extend.
pub(super) fn renew_lease(_: &Core, _: RenewLeaseRequest, _: &Caller) -> Result<Empty, Exception> {
    Ok(Empty {})
}

fn writer(path: &str, holder: &str, file_id: Option<u64>) -> Result<Writer, Exception> {
    Ok(Writer {
        holder: identifier("A client's name", holder.to_owned())?,
        path: DfsPath::new(path)?,
        file: file_id.filter(|&id| id != 0).map(InodeId::try_from).transpose()?,
    })
}
