//! A job's own executable as the runner of its tasks. `pool` is the worker's end, and `serve` the executable's.
//!
//! They talk over a socket that the executable gets as its standard input, since users' code prints. A process runs one
//! attempt at a time, and is kept for the job's next one only after a success. It reads and writes the cluster itself,
//! and hands map output to the worker, which outlives it.

mod pool;
mod serve;

use std::io::{self, Read, Write};

use anyhow::{Result, ensure};
use howdah_wire::proto::worker::{AttemptId, EndedAttempt, Failure};
pub use pool::Pool;
use prost::Message;
pub(crate) use serve::serve_if_task;

use crate::{Counters, engine};

/// The executable's only argument when it is to run tasks.
const TASK_ARGUMENT: &str = "--howdah-task";
const VERSION: u32 = 1;
/// The largest is a job's definition, which has travelled in one call.
const MESSAGE_BYTES_MAX: usize = 17 << 20;
const CAUSE_BYTES_MAX: usize = 8 << 10;

fn send(mut stream: impl Write, message: &impl Message) -> io::Result<()> {
    let body = message.encode_to_vec();
    stream.write_all(&[&(body.len() as u32).to_be_bytes()[..], &body].concat())
}

fn receive<M: Message + Default>(mut stream: impl Read) -> Result<M> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = u32::from_be_bytes(length) as usize;
    ensure!(length <= MESSAGE_BYTES_MAX, "a message of {length} bytes is too long");
    let mut body = vec![0; length];
    stream.read_exact(&mut body)?;
    Ok(M::decode(&body[..])?)
}

/// How an attempt's result is reported.
pub fn ended(id: AttemptId, result: Result<&Counters, &anyhow::Error>) -> EndedAttempt {
    let failure = result.err().map(|error| {
        let mut cause = format!("{error:#}");
        cause.truncate(cause.floor_char_boundary(CAUSE_BYTES_MAX));
        Failure { cause, permanent: engine::is_permanent(error), source: None }
    });
    EndedAttempt { id, failure, counters: result.map(Counters::to_list).unwrap_or_default(), ..Default::default() }
}
