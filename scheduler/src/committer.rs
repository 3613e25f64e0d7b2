//! Carries out one job's chores: on its output, as its user, and on what the scheduler stores of it.
//!
//! An end is first decided in the ledger, then carried out, and then recorded in the history. The ledger's entry goes
//! last, so a new scheduler finds whatever was left half done.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use howdah_client::{Client, DfsPath, Error};
use howdah_mrjob::{
    job_client, job_settings,
    output::{OutputDirectory, TEMPORARY},
    storage::Location,
};
use howdah_wire::{
    Kind,
    proto::{
        history::{JobRecord, State},
        howdah::{JobDecision, PublishRequest},
        worker::{AttemptId, Submission},
    },
};
use parking_lot::Mutex;
use tokio::{task::spawn_blocking, time::sleep};

use crate::{
    local_output::LocalOutput,
    store::{Entry, Store},
};

/// Safe mode is left by an operator, so there is no hurry.
const SAFE_MODE_PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Committer {
    store: Arc<Store>,
    server: Client,
    /// Acts as the job's user.
    client: Client,
    entry: Mutex<Entry>,
    output: OutputDirectory,
    overwrite: bool,
    mark_success: bool,
    staging: Option<DfsPath>,
}

impl Committer {
    pub(crate) fn new(store: Arc<Store>, server: &Client, entry: Entry, record: &JobRecord) -> Result<Self> {
        let submission @ Submission { definition, staging, .. } =
            record.submission.as_ref().context("The job's record holds no submission")?;
        let settings = job_settings(definition);
        let staging = staging.as_ref().map(DfsPath::new).transpose()?;
        let is_own = |staging: &DfsPath| staging.name() == entry.job.to_string();
        ensure!(staging.iter().all(is_own), "A staging directory must be named after its job");
        Ok(Self {
            store,
            server: server.clone(),
            client: job_client(server, &settings, &record.user)?,
            entry: Mutex::new(entry),
            output: OutputDirectory(Location::parse(&definition.output)?),
            overwrite: submission.overwrite(),
            mark_success: settings.boolean("mapreduce.fileoutputcommitter.marksuccessfuljobs", true)?,
            staging,
        })
    }

    pub(crate) fn entry(&self) -> Entry {
        *self.entry.lock()
    }

    /// Makes the directory in which attempts write. Only this does, so an attempt that outlives its job cannot.
    pub(crate) async fn prepare(&self) -> Result<()> {
        let (job, overwrite) = (self.entry().job, self.overwrite);
        let preparing = async {
            let Location::Cluster(output) = &self.output.0 else {
                return self.locally(move |output| output.prepare(overwrite)).await;
            };
            let attempts = self.attempts(output)?;
            let is_taken = !overwrite
                && self.client.try_stat(output).await?.is_some()
                && !matches!(self.client.try_stat(&attempts).await, Ok(Some(_)));
            match is_taken {
                true => {}
                false if self.entry().restarts == 0 => self.client.mkdirs(&attempts).await?,
                false => outside_safe_mode(|| self.client.mkdirs(&attempts)).await?,
            }
            Ok(!is_taken)
        };
        let context = || format!("Cannot create the output directory {:?}", self.output.0.to_string());
        ensure!(preparing.await.with_context(context)?, self.output.already_exists());
        tracing::debug!(%job, "a job is running");
        Ok(())
    }

    pub(crate) async fn commit(&self, attempts: Vec<AttemptId>) -> Result<()> {
        let Location::Cluster(output) = &self.output.0 else {
            let mark_success = self.mark_success;
            self.locally(move |output| output.gather(&attempts, mark_success)).await?;
            self.decide(State::Succeeded).await?;
            return self.carry_out().await;
        };
        let (entry, parent) = (self.entry(), self.attempts(output)?);
        let decided = Entry { state: State::Succeeded, ..entry };
        let [record, decided_record] = [entry, decided].map(|entry| self.store.ledger.path(entry).into());
        let request = PublishRequest {
            output: output.to_string(),
            sources: attempts.iter().map(|attempt| format!("{parent}/{attempt}")).collect(),
            without_marker: !self.mark_success,
            replace: self.overwrite,
            decision: Some(JobDecision { user: self.client.user().into(), record, decided_record }),
        };
        outside_safe_mode(|| async { Ok(self.server.rpc().call(&request).await?) }).await?;
        *self.entry.lock() = decided;
        self.carry_out().await
    }

    /// Fails if another scheduler has taken over, or the job's end has been decided by a call whose answer was lost.
    pub(crate) async fn decide(&self, state: State) -> Result<()> {
        let (from, to) = (self.entry(), Entry { state, ..self.entry() });
        outside_safe_mode(|| self.store.ledger.rename(from, to)).await?;
        *self.entry.lock() = to;
        Ok(())
    }

    /// Does what follows from the decision in the ledger. May be repeated.
    pub(crate) async fn carry_out(&self) -> Result<()> {
        let carried_out = match (self.entry().state, &self.output.0) {
            (State::Succeeded, Location::Cluster(_)) => Ok(()),
            (State::Succeeded, Location::Local(_)) => self.locally(LocalOutput::reveal).await,
            _ => self.remove_output().await,
        };
        self.remove_staging().await;
        carried_out
    }

    /// Unlike Hadoop, this also removes the empty directory, so that the same command can be run again.
    pub(crate) async fn remove_output(&self) -> Result<()> {
        let overwrite = self.overwrite;
        let Location::Cluster(output) = &self.output.0 else {
            return self.locally(move |output| output.abort(overwrite)).await;
        };
        self.client.delete(&self.attempts(output)?, true).await?;
        for directory in [&output.child(TEMPORARY)?].into_iter().chain((!overwrite).then_some(output)) {
            match self.client.delete(directory, false).await {
                Ok(_) | Err(Error::NotEmpty(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    async fn remove_staging(&self) {
        if let Some(staging) = &self.staging
            && let Err(error) = self.client.delete(staging, true).await
        {
            tracing::warn!(%error, "cannot remove a job's staged files");
        }
    }

    pub(crate) async fn forget(&self) {
        if let Err(error) = outside_safe_mode(|| self.store.ledger.remove(self.entry())).await {
            tracing::warn!(%error, "cannot remove a finished job's record");
        }
    }

    fn attempts(&self, output: &DfsPath) -> Result<DfsPath> {
        Ok(output.child(TEMPORARY)?.child(&self.entry().job.to_string())?)
    }

    async fn locally<T: Send + 'static>(
        &self,
        work: impl FnOnce(&LocalOutput) -> std::io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (Location::Local(directory), job) = (self.output.0.clone(), self.entry().job) else {
            unreachable!("the callers have looked")
        };
        Ok(spawn_blocking(move || work(&LocalOutput::new(&directory, job))).await??)
    }
}

/// An accepted job does not fail because the namespace is read-only for a while.
async fn outside_safe_mode<T, F: Future<Output = Result<T, Error>>>(call: impl Fn() -> F) -> Result<T, Error> {
    loop {
        match call().await {
            Err(Error::Refused(refusal)) if refusal.kind == Kind::SafeMode => sleep(SAFE_MODE_PAUSE).await,
            result => return result,
        }
    }
}
