//! Runs plans, on a cluster or in this process. Both make the same submission from a plan, and run the same attempts.

mod local;
mod main;
mod prepare;
mod sampling;
mod trial;

use anyhow::{Context, Result, ensure};
use howdah_client::Client;
use howdah_formats::Writable;
use howdah_wire::{proto::worker::Submission, settings::Settings};
pub use trial::Outcome;

use crate::{
    Counters, InputFormat, OutputFormat, Plan, Programs,
    cli::{self, RunOptions},
    input::Source,
    output::OutputDirectory,
    plan::{Chosen, Step},
    registry::Entry,
    storage::{Location, Storage},
    task::COMPRESS,
};

/// Runs [`Plan`]s, one after another.
#[derive(Clone)]
pub struct Runner {
    settings: Settings,
    is_local: bool,
    /// The jobs that this executable serves as a task.
    programs: Programs,
    options: RunOptions,
}

impl Runner {
    /// Runs jobs on the cluster that `settings` name. Progress and counters go to standard error, and Ctrl-C kills the
    /// job. A job of your own needs the runner that [`Programs::main`] hands out, since its tasks start there.
    pub fn cluster(settings: Settings) -> Self {
        Self { settings, is_local: false, programs: Programs::new(), options: RunOptions::default() }
    }

    /// Runs jobs on this process's threads, over local files, and prints nothing. Each task is tried once.
    pub fn local() -> Self {
        Self::cluster(Settings::default()).locally()
    }

    /// The same settings, in a [local](Self::local) run.
    pub fn locally(self) -> Self {
        Self { is_local: true, ..self }
    }

    pub fn with(self, options: RunOptions) -> Self {
        Self { options, ..self }
    }

    /// What every job gets, unless its plan says otherwise.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Waits for the plan's end, and returns the counters of its last job. This blocks, so async code must call it on
    /// a thread of its own.
    pub fn run(&self, plan: Plan) -> Result<Counters> {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let storage = Storage::new((!self.is_local).then(|| Client::new(&self.settings)).transpose()?);
            let mut temporary = Vec::new();
            let outcome = self.run_chain(&storage, plan, &mut temporary).await;
            let mut cleaned = Ok(());
            for directory in temporary {
                cleaned =
                    cleaned.and(storage.remove(&directory).await.with_context(|| format!("Cannot remove {directory}")));
            }
            outcome.and_then(|counters| cleaned.map(|()| counters))
        })
    }

    /// What the scheduler is to be told of a plan of one built-in job.
    pub async fn submission(&self, client: &Client, plan: Plan) -> Result<Submission> {
        ensure!(plan.earlier.is_empty(), "A chain is several submissions");
        let (storage, (entry, _)) = (Storage::new(Some(client.clone())), self.find(&plan.last.job)?);
        let output = output_of(&storage, &plan.last)?;
        Ok(prepare::submission(&storage, &self.settings, entry, plan.last, &output).await?.0)
    }

    async fn run_chain(&self, storage: &Storage, plan: Plan, temporary: &mut Vec<Location>) -> Result<Counters> {
        let Plan { earlier, mut last } = plan;
        let output = output_of(storage, &last)?;
        if !earlier.is_empty() {
            ensure!(!self.options.detach, "A chain of jobs needs its submitter to start each; run it without --detach");
            OutputDirectory(output.clone()).check(storage, self.options.overwrite).await?;
            earlier.iter().chain([&last]).try_for_each(|step| self.find(&step.job).map(drop))?;
        }
        let mut handed_on = None;
        for mut step in earlier {
            step.inputs.splice(..0, handed_on.take());
            let directory = if step.output.is_some() {
                output_of(storage, &step)?
            } else {
                step.output_format.get_or_insert(OutputFormat::SequenceFile(Writable::Text, Writable::Text));
                if step.settings.raw(COMPRESS).is_none() {
                    step.settings.set(COMPRESS, false);
                }
                let directory = output.sibling(&format!("_chain-{:016x}", fastrand::u64(..)))?;
                temporary.push(directory.clone());
                directory
            };
            let is_text = matches!(step.output_format, None | Some(OutputFormat::Text));
            let format = if is_text { InputFormat::KeyValue } else { InputFormat::SequenceFile };
            self.run_step(storage, step, &directory).await?;
            handed_on = Some((Source::Directory(directory), Some(format)));
        }
        last.inputs.splice(..0, handed_on);
        self.run_step(storage, last, &output).await
    }

    async fn run_step(&self, storage: &Storage, step: Step, output: &Location) -> Result<Counters> {
        let (entry, is_own) = self.find(&step.job)?;
        let preparing = prepare::submission(storage, &self.settings, entry, step, output);
        if self.is_local {
            let (submission, _) = preparing.await?;
            let overwrite = OutputDirectory(output.clone()).check(storage, self.options.overwrite).await?;
            return tokio::task::spawn_blocking(move || local::run(entry, &submission, overwrite)).await?;
        }
        let (submission, settings) = cli::waiting_for("the input to be listed and cut into splits", preparing).await?;
        let executable = is_own.then(std::env::current_exe).transpose()?;
        cli::run_job(storage.client()?, &settings, submission, executable.as_deref(), &self.options).await
    }

    /// The job, and whether it is this executable's own rather than built in.
    fn find(&self, job: &Chosen) -> Result<(Entry, bool)> {
        let among = |programs: &Programs| programs.0.iter().copied().find(|entry| job.is(entry.name, entry.job));
        let found =
            among(&self.programs).map(|own| (own, true)).or_else(|| Some((among(&Programs::built_in())?, false)));
        match job {
            Chosen::Typed(entry) if self.is_local => Ok(found.unwrap_or((*entry, true))),
            Chosen::Typed(Entry { name, .. }) => found.with_context(|| {
                format!("Workers could not find {name}; begin `main` with Programs::new().with::<{name}>().main(…)")
            }),
            Chosen::Named(name) => found.with_context(|| format!("There is no job called {name:?}")),
        }
    }
}

fn output_of(storage: &Storage, step: &Step) -> Result<Location> {
    let path = step.output.as_deref().filter(|path| !path.is_empty());
    storage.resolve(path.context("The output path is empty; name a directory that does not exist yet")?)
}
