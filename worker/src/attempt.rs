//! Runs one attempt: opens its input and output as the job's user, and gives the engine a thread and a core.
//!
//! The cores belong to the process, not to a worker. Attempts wait their turn for one, so several workers in a process
//! use the machine fully without crowding its caches or multiplying its memory.

use std::{
    num::NonZero,
    sync::{Arc, LazyLock},
};

use anyhow::{Result, ensure};
use howdah_client::{BlockingReader, BlockingWriter, CreateOptions};
use howdah_formats::Codec;
use howdah_mrjob::{
    Counters,
    counters::BuiltIn,
    engine::{Control, Input, MapOutput, Scratch, Task},
};
use howdah_wire::{
    DfsPath,
    proto::worker::{AttemptId, Launch, Split},
};
use tokio::{sync::Semaphore, task::spawn_blocking};

use crate::{Shared, jobs::Job, shuffle};

static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get)));

/// The result of a successful attempt.
pub(crate) struct Finished {
    pub(crate) counters: Counters,
    pub(crate) map_output: Option<MapOutput>,
}

pub(crate) async fn run(shared: &Shared, job: Arc<Job>, launch: Launch, control: Arc<Control>) -> Result<Finished> {
    let Launch { id, split, sources, .. } = launch;
    match split {
        Some(split) if job.reduces > 0 => {
            let mut source = Source::open(shared, &job, split).await?;
            let map = move || job.program.map(&task(&job, &job.map_scratch, &control), source.input());
            let (output, counters) = compute(map).await?;
            Ok(Finished { counters, map_output: Some(output) })
        }
        Some(split) => {
            let (mut source, part) =
                tokio::try_join!(Source::open(shared, &job, split), create_part(shared, &job, id))?;
            write_part(part, move |part| {
                job.program.map_only(&task(&job, &job.map_scratch, &control), source.input(), part)
            })
            .await
        }
        None => {
            let scratch = Arc::new(shared.new_scratch());
            let fetching = shuffle::gather(shared, &job, id, &sources, &scratch);
            let (runs, part) = tokio::try_join!(fetching, create_part(shared, &job, id))?;
            let mut finished =
                write_part(part, move |part| job.program.reduce(&task(&job, &scratch, &control), runs, part)).await?;
            finished.counters.add(BuiltIn::ShuffledMaps, sources.iter().map(|source| source.maps.len() as u64).sum());
            Ok(finished)
        }
    }
}

fn task<'a>(job: &'a Job, scratch: &'a Scratch, control: &'a Control) -> Task<'a> {
    Task { options: &job.options, reduces: job.reduces, scratch, control }
}

/// Runs `work` on a thread of its own once a core is free.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let core = CORES.acquire().await?;
    spawn_blocking(move || {
        let _held_until_done = core;
        work()
    })
    .await?
}

/// A split, opened.
struct Source {
    reader: BlockingReader,
    split: Split,
    codec: Option<Codec>,
}

impl Source {
    async fn open(shared: &Shared, job: &Job, split: Split) -> Result<Self> {
        let path = DfsPath::new(&split.path)?;
        let mut reader = job.client.open(&path).await?.prefer_node(&shared.datanode.uuid);
        ensure!(reader.length_bytes() >= split.start + split.length, "the file has shrunk since the job was submitted");
        reader.set_position(split.start);
        Ok(Self { reader: reader.into_blocking(), split, codec: Codec::of_name(path.name()) })
    }

    fn input(&mut self) -> Input<'_> {
        let Split { start, length, .. } = self.split;
        Input { source: &mut self.reader, range: start..start + length, codec: self.codec }
    }
}

/// Creates no parent, so that an attempt which has outlived its job leaves nothing behind.
async fn create_part(shared: &Shared, job: &Job, id: AttemptId) -> Result<BlockingWriter> {
    job.client.mkdir(&job.output.attempt(id)?).await?;
    let favored_nodes = vec![shared.datanode.transfer_address()];
    let options = CreateOptions { require_parent: true, favored_nodes, ..CreateOptions::default() };
    Ok(job.client.create(&job.output.part(id)?, options).await?.into_blocking())
}

async fn write_part(
    mut part: BlockingWriter,
    fill: impl FnOnce(&mut BlockingWriter) -> Result<Counters> + Send + 'static,
) -> Result<Finished> {
    let (counters, part) = compute(move || Ok((fill(&mut part)?, part))).await?;
    // This waits for disks, so it holds no core.
    spawn_blocking(move || part.close()).await??;
    Ok(Finished { counters, map_output: None })
}
