//! The NameNode's protocols. A read is answered from memory on its connection's task. A change becomes a command, and
//! is answered by the thread that applies it. Only the leader does either; `namenodes` has what a follower answers too.

mod absent;
mod addresses;
mod admin;
mod attributes;
mod backups;
mod browse;
mod census;
mod client;
mod fsck;
mod members;
mod namenodes;
mod namespace;
mod node;
mod read;
mod reopen;
mod reply;
mod status;
mod subject;
mod view;
mod write;

use std::sync::Arc;

use howdah_gate::Audience;
use howdah_wire::{
    Exception,
    proto::{hdfs, howdah, node as node_proto, peer},
    rpc::{CallId, Caller, Method, Router},
};
use prost::Message;

use self::reply::Reply;
use crate::{
    consensus::Consensus,
    core::{Core, now_ms},
    ids::BlockVersion,
    room,
    state::{Command, Operation, Outcome, State},
};

/// A request as an operation, or why it is malformed.
type Translated = Result<Operation, Exception>;

pub(crate) fn mount(core: &Arc<Core>, consensus: &Arc<Consensus>, router: &mut Router) {
    let nodes = Arc::new(node::NodeService::new(Arc::clone(core), Arc::clone(consensus)));
    let status = Arc::new(status::Status::new(Arc::clone(core), Arc::clone(consensus), Arc::clone(&nodes)));
    let clients = Arc::new(client::ClientService {
        core: Arc::clone(core),
        consensus: Arc::clone(consensus),
        status,
        backups: Arc::default(),
        browser: Arc::default(),
    });
    router.mount(hdfs::CreateRequest::PROTOCOL, Audience::Files, Arc::clone(&clients));
    router.mount(hdfs::MonitorHealthRequest::PROTOCOL, Audience::Files, Arc::clone(&clients));
    router.mount(hdfs::GetVersionRequest::PROTOCOL, Audience::Files, Arc::clone(&clients));
    router.mount(howdah::PublishRequest::PROTOCOL, Audience::Files, clients);
    router.mount(node_proto::RegisterRequest::PROTOCOL, Audience::Nodes, nodes);
    router.mount(peer::Envelope::PROTOCOL, Audience::Nodes, Arc::clone(consensus));
}

/// Submits a caller's operation, unless it could not be formed, and answers with what `respond` makes of the outcome.
fn submit<R: Message + 'static>(
    core: &Core,
    reply: Reply<R>,
    operation: Translated,
    respond: impl FnOnce(Outcome, &State, &Core) -> Result<R, Exception> + Send + 'static,
) {
    match operation.and_then(|operation| command(core, reply.caller(), reply.call_id(), operation)) {
        Err(exception) => reply.send(Err(exception)),
        Ok(command) => core.queue.submit(
            &command,
            Box::new(|outcome, state, core| match outcome {
                Ok(outcome) => reply.send_applied(respond(outcome, state, core), outcome, state, core),
                Err(exception) => reply.send_at_once(Err(exception)),
            }),
        ),
    }
}

/// Like [`submit`], for calls that take several steps.
async fn execute(
    core: &Core,
    caller: &Caller,
    call: Option<CallId>,
    operation: Operation,
) -> Result<Outcome, Exception> {
    core.run_command(command(core, caller, call, operation)?).await
}

fn command(core: &Core, caller: &Caller, call: Option<CallId>, operation: Operation) -> Result<Command, Exception> {
    core.require_writable()?;
    if core.room.is_short() && room::needs_room(&operation) {
        return Err(core.room.refusal(&core.state.read()));
    }
    let call = call.filter(|_| operation.is_at_most_once());
    Ok(Command { time_ms: now_ms(), user: core.users.identify(caller), call, operation })
}

fn empty(_: Outcome, _: &State, _: &Core) -> Result<hdfs::Empty, Exception> {
    Ok(hdfs::Empty {})
}

fn verdict(outcome: Outcome, _: &State, _: &Core) -> Result<hdfs::Verdict, Exception> {
    Ok(hdfs::Verdict { result: outcome != Outcome::Declined })
}

fn version_of(block: &hdfs::ExtendedBlock) -> Result<BlockVersion, Exception> {
    BlockVersion::new(block.block_id, block.generation_stamp, block.length())
}
