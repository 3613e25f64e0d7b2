//! What a worker keeps for each job, from its first attempt there until the scheduler releases it.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result};

use howdah_mrjob::{
    OutputDirectory, Programs,
    engine::{MapOutput, Run, Scratch},
    job_client, job_settings,
    task::LoadedJob,
};
use howdah_wire::{
    DfsPath,
    proto::worker::{JobId, Launch},
};
use parking_lot::Mutex;

use crate::Shared;

#[derive(Default)]
pub(crate) struct Jobs(Mutex<HashMap<JobId, Arc<Job>>>);

impl Jobs {
    pub(crate) fn ids(&self) -> Vec<JobId> {
        self.0.lock().keys().copied().collect()
    }

    pub(crate) fn get(&self, id: JobId) -> Option<Arc<Job>> {
        self.0.lock().get(&id).cloned()
    }

    pub(crate) fn get_or_open(&self, shared: &Shared, launch: &Launch) -> Result<Arc<Job>> {
        if let Some(job) = self.get(launch.id.job) {
            return Ok(job);
        }
        let job = Arc::new(Job::open(shared, launch)?);
        self.0.lock().insert(launch.id.job, Arc::clone(&job));
        Ok(job)
    }

    pub(crate) fn release(&self, id: JobId) {
        let job = self.0.lock().remove(&id);
        // Closing a large scratch file takes a while.
        tokio::task::spawn_blocking(|| drop(job));
    }
}

pub(crate) struct Job {
    pub(crate) loaded: LoadedJob,
    pub(crate) reduces: u32,
    pub(crate) output: OutputDirectory,

    /// Shared by the maps, so that any number of them take one descriptor.
    pub(crate) map_scratch: Scratch,
    map_outputs: Mutex<HashMap<u32, MapOutput>>,
}

impl Job {
    fn open(shared: &Shared, Launch { user, definition, .. }: &Launch) -> Result<Self> {
        let client = job_client(&shared.client, &job_settings(definition), user)?;
        Ok(Self {
            loaded: LoadedJob::new(&Programs::built_in(), definition, Some(client), &shared.dir)?,
            reduces: definition.reduces,
            output: OutputDirectory(DfsPath::new(&definition.output)?),

            map_scratch: shared.new_scratch(),
            map_outputs: Mutex::default(),
        })
    }

    pub(crate) fn keep(&self, map: u32, output: MapOutput) {
        self.map_outputs.lock().insert(map, output);
    }

    /// The runs that `maps` made for one partition.
    pub(crate) fn runs(&self, maps: &[u32], partition: u32) -> Result<Vec<Run>> {
        let outputs = self.map_outputs.lock();
        let mut runs = Vec::new();
        for map in maps {
            let output = outputs.get(map).with_context(|| format!("it has no output of map {map}"))?;
            runs.extend(output.partition(partition).cloned());
        }
        Ok(runs)
    }
}
