//! The NameNode's protocols. A read is answered from memory on its connection's task. A change becomes a command, and
//! is answered by the thread that applies it.

mod client;
mod namespace;
mod node;
mod read;
mod status;
mod view;
mod write;

use std::sync::Arc;

use howdah_gate::Audience;
use howdah_wire::{
    Exception,
    proto::{hdfs, howdah, node as node_proto},
    rpc::{Method, Reply, Router},
};
use prost::Message;

use crate::{
    core::{Core, now_ms},
    ids::BlockVersion,
    state::{Command, Operation, Outcome, State},
};

pub(crate) fn mount(core: &Arc<Core>, router: &mut Router) {
    let nodes = Arc::new(node::NodeService::new(Arc::clone(core)));
    let status = Arc::new(status::Status::new(Arc::clone(core), Arc::clone(&nodes)));
    let clients = Arc::new(client::ClientService { core: Arc::clone(core), status });
    router.mount(hdfs::CreateRequest::PROTOCOL, Audience::Files, Arc::clone(&clients));
    router.mount(howdah::PublishRequest::PROTOCOL, Audience::Files, clients);
    router.mount(node_proto::RegisterRequest::PROTOCOL, Audience::Nodes, nodes);
}

/// Submits a caller's operation, unless it could not be formed, and answers with what `respond` makes of the outcome.
fn submit<R: Message + 'static>(
    core: &Core,
    reply: Reply<R>,
    operation: Result<Operation, Exception>,
    respond: impl FnOnce(Outcome, &State, &Core) -> Result<R, Exception> + Send + 'static,
) {
    let operation = match operation {
        Ok(operation) => operation,
        Err(exception) => return reply.send(Err(exception)),
    };
    let call = reply.call_id().filter(|_| operation.is_at_most_once());
    let command = Command { time_ms: now_ms(), user: core.users.identify(reply.caller()), call, operation };
    core.queue.submit(
        command,
        Box::new(|outcome, state, core| reply.send(outcome.and_then(|outcome| respond(outcome, state, core)))),
    );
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
