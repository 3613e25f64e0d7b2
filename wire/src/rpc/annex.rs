//! Threads apart for the connections of a large cluster's nodes.
//!
//! A thousand nodes may all call at once, and a client that shared their threads would wait behind every one. A few
//! nodes cannot do that, and stay where their calls wake no further thread.

use std::{io, sync::LazyLock, thread};

use tokio::runtime::{Builder, Runtime};
use tokio_util::task::AbortOnDropHandle;

pub(super) const NODES_AMONG_CLIENTS_MAX: usize = 16;
pub(super) const THREAD_NAME: &str = "rpc-annex";

static ANNEX: LazyLock<io::Result<Runtime>> = LazyLock::new(|| {
    let threads = thread::available_parallelism().map_or(1, usize::from).div_ceil(4);
    Builder::new_multi_thread().worker_threads(threads).thread_name(THREAD_NAME).enable_all().build()
});

/// Runs `connection` in the annex, until it ends or this future is dropped.
pub(super) async fn run(connection: impl Future<Output = io::Result<()>> + Send + 'static) -> io::Result<()> {
    let annex = ANNEX.as_ref().map_err(|error| io::Error::other(format!("cannot start threads for nodes: {error}")))?;
    AbortOnDropHandle::new(annex.spawn(connection)).await?
}
