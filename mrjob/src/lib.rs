//! MapReduce: the API that jobs are written in, the engine that runs their tasks, and the means to submit them.
//!
//! A job implements [`Job`]. Keys are bytes and sort as such; keys and values are borrowed, so no record costs an
//! allocation. The built-in jobs in [`programs`] use nothing but this API.

mod cli;
pub mod counters;
mod definition;
pub mod engine;
mod input;
mod job;
mod output;
pub mod programs;
mod submit;
mod value;
pub mod workplace;

pub use anyhow::{Error, Result};
pub use cli::main;
pub use counters::Counters;
pub use definition::{job_client, job_settings};
pub use engine::{Output, Values};
pub use howdah_formats::{Line, words};
pub use job::{Combiner, Emit, Job, Sum, hash_partition};
pub use output::OutputDirectory;
pub use submit::{APPLICATION_TYPE, REDUCES_MAX, RunningJob, SUBMISSION_NAME, submit};
pub use value::Value;
