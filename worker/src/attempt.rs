//! Runs one attempt: opens its input and output as the job's user, and gives the engine a thread and a core.
//!
//! The cores belong to the process, not to a worker. Attempts wait their turn for one, so several workers in a process
//! use the machine fully without crowding its caches or multiplying its memory.

use std::{
    num::NonZero,
    sync::{Arc, LazyLock},
};

use anyhow::Result;
pub(crate) use howdah_mrjob::task::Finished;
use howdah_mrjob::{
    counters::BuiltIn,
    engine::Control,
    storage::Location,
    task::{Attempt, Host, Work},
    workplace::TaskProcess,
};
use howdah_wire::proto::worker::Launch;
use tokio::{sync::Semaphore, task::spawn_blocking};

use crate::{Shared, jobs::Job, shuffle};

static CORE_COUNT: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
static CORES: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*CORE_COUNT));

pub(crate) async fn run(shared: &Shared, job: Arc<Job>, launch: Launch, control: Arc<Control>) -> Result<Finished> {
    let Launch { id, split, sources, .. } = launch;
    let (scratch, datanode) = (Arc::new(shared.new_scratch()), shared.datanode.clone());
    let (work, spare_cores) = match split {
        Some(split) => (Work::Map(split), 0),
        // Where the job has reduces enough for the cores, they need not share out their own work.
        None => (
            Work::Reduce(shuffle::gather(shared, &job, id, &sources, &scratch).await?),
            (*CORE_COUNT / job.reduces as usize).saturating_sub(1),
        ),
    };
    let computed = compute(spare_cores, move |cores| {
        let scratch = if id.task.is_reduce { &scratch } else { &job.map_scratch };
        let directory = Location::Cluster(job.output.attempt(id)?);
        job.loaded.run(Attempt {
            id,
            work,
            directory,
            near: Some(&datanode),
            cores,
            scratch,
            control: &control,
            host: &NoHost,
        })
    })
    .await?;
    let mut finished = spawn_blocking(|| computed.close()).await??;
    if id.task.is_reduce {
        finished.counters.add(BuiltIn::ShuffledMaps, sources.iter().map(|source| source.maps.len() as u64).sum());
    }
    Ok(finished)
}

struct NoHost;

impl Host for NoHost {
    fn spawn(&self, _: &std::process::Command) -> std::io::Result<TaskProcess> {
        Err(std::io::Error::other("this worker starts no programs"))
    }

    fn directory(&self) -> &std::path::Path {
        "/".as_ref()
    }

    fn log(&self, _: &[u8]) {}
}

/// Runs `work` on a thread of its own once a core is free, and tells it how many it has. It gets up to `spare_cores`
/// more, if nobody else wants them.
async fn compute<T: Send + 'static>(
    spare_cores: usize,
    work: impl FnOnce(usize) -> Result<T> + Send + 'static,
) -> Result<T> {
    let mut cores = CORES.acquire().await?;
    (0..spare_cores).map_while(|_| CORES.try_acquire().ok()).for_each(|spare| cores.merge(spare));
    spawn_blocking(move || work(cores.num_permits())).await?
}
