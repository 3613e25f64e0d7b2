//! The jobs that one executable can run, by the names under which they travel to workers.

use std::any::{TypeId, type_name};

use anyhow::{Context, Result};

use crate::{Job, Setup, api, task::Program};

/// One job, with its types erased.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) name: &'static str,
    pub(crate) job: Option<TypeId>,
    /// Whether a map may be given many small files.
    pub(crate) packs_files: bool,
    build: fn(&Setup<'_>) -> Result<Box<dyn Program>>,
}

impl Entry {
    pub(crate) fn of<J: Job>() -> Self {
        Self {
            name: type_name::<J>(),
            job: Some(TypeId::of::<J>()),
            packs_files: !api::batches_matter::<J>(),
            build: |setup| Ok(Box::new(api::Typed(J::new(setup)?))),
        }
    }
}

/// The jobs of an executable.
#[derive(Clone, Default)]
pub struct Programs(pub(crate) Vec<Entry>);

impl Programs {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a job, under the name of its type.
    pub fn with<J: Job>(self) -> Self {
        self.with_named::<J>(type_name::<J>())
    }

    /// Adds a job that [`Plan::named`](crate::Plan::named) finds.
    pub(crate) fn with_named<J: Job>(mut self, name: &'static str) -> Self {
        self.0.push(Entry { name, ..Entry::of::<J>() });
        self
    }

    /// Adds a job that works on whole tasks and plain bytes.
    pub(crate) fn with_program(
        mut self,
        name: &'static str,
        build: fn(&Setup<'_>) -> Result<Box<dyn Program>>,
    ) -> Self {
        self.0.push(Entry { name, job: None, packs_files: false, build });
        self
    }

    pub(crate) fn build(&self, name: &str, setup: &Setup<'_>) -> Result<Box<dyn Program>> {
        let entry = self.0.iter().find(|entry| entry.name == name);
        let missing = || format!("this cluster has no job called {name:?}; use the mrjob of its own release");
        (entry.with_context(missing)?.build)(setup)
    }
}
