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

static CORE_COUNT: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
static CORES: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*CORE_COUNT));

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
            let map = move |cores| job.program.map(&task(&job, &job.map_scratch, &control, cores), source.input());
            let (output, counters) = compute(0, map).await?;
            Ok(Finished { counters, map_output: Some(output) })
        }
        Some(split) => {
            let (mut source, mut part) =
                tokio::try_join!(Source::open(shared, &job, split), create_part(shared, &job, id))?;
            let map = move |cores| {
                let task = task(&job, &job.map_scratch, &control, cores);
                Ok((job.program.map_only(&task, source.input(), &mut part)?, part))
            };
            let (counters, part) = compute(0, map).await?;
            close(part, counters).await
        }
        None => {
            let scratch = Arc::new(shared.new_scratch());
            let fetching = shuffle::gather(shared, &job, id, &sources, &scratch);
            let (runs, mut part) = tokio::try_join!(fetching, create_part(shared, &job, id))?;
            // Where the job has reduces enough for the cores, they need not share out their own work.
            let spare_cores = (*CORE_COUNT / job.reduces as usize).saturating_sub(1);
            let reduce =
                move |cores| Ok((job.program.reduce(&task(&job, &scratch, &control, cores), runs, &mut part)?, part));
            let (mut counters, part) = compute(spare_cores, reduce).await?;
            counters.add(BuiltIn::ShuffledMaps, sources.iter().map(|source| source.maps.len() as u64).sum());
            close(part, counters).await
        }
    }
}

fn task<'a>(job: &'a Job, scratch: &'a Scratch, control: &'a Control, cores: usize) -> Task<'a> {
    Task { options: &job.options, reduces: job.reduces, cores, scratch, control }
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

/// This waits for disks, so it holds no core.
async fn close(part: BlockingWriter, counters: Counters) -> Result<Finished> {
    spawn_blocking(move || part.close()).await??;
    Ok(Finished { counters, map_output: None })
}
