//! The shuffle: a reduce asks each worker once, over HTTP, for its partition of all the maps that ran there.
//!
//! The body of the request is a `ShuffleSource`, and that of the response is the engine's checksummed stream of runs.
//! The reduce's own worker is not asked: those runs are shared where they lie.

use std::{io, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{Path, State},
    http::{Request, StatusCode},
    routing::post,
};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use howdah_gate::Credential;
use howdah_mrjob::engine::{self, Run, Scratch};
use howdah_wire::proto::worker::{AttemptId, JobId, ShuffleSource};
use prost::Message;
use tokio::{sync::mpsc, task::spawn_blocking};
use tokio_util::{
    io::{StreamReader, SyncIoBridge},
    sync::CancellationToken,
};

use crate::{Shared, jobs::Job};

/// Enough to fill a network link, without every reduce asking every worker at once.
const FETCHES_AT_ONCE: usize = 5;
/// Lets a disk read overlap the sending of the frames before it.
const FRAMES_AHEAD: usize = 8;
/// A worker that is silent for this long is given up, and its maps run again.
const SILENCE_MAX: Duration = Duration::from_secs(20);
/// A refusal is one line.
const REFUSAL_BYTES_MAX: usize = 4 << 10;

pub(crate) fn router(shared: Arc<Shared>) -> Router {
    Router::new().route("/v1/shuffle/{scheduler_started_ms}/{job}/{partition}", post(serve)).with_state(shared)
}

async fn serve(
    State(shared): State<Arc<Shared>>,
    Path((scheduler_started_ms, number, partition)): Path<(u64, u32, u32)>,
    body: Bytes,
) -> Result<Body, (StatusCode, String)> {
    let source = ShuffleSource::decode(body).map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    let job = shared.jobs.get(JobId { scheduler_started_ms, number }).filter(|_| source.worker == shared.id);
    let runs = (job.context("it has nothing of this job").and_then(|job| job.runs(&source.maps, partition)))
        .map_err(|error| (StatusCode::NOT_FOUND, error.to_string()))?;
    let (sender, mut frames) = mpsc::channel(FRAMES_AHEAD);
    spawn_blocking(move || engine::write_runs(runs).all(|frame| sender.blocking_send(frame).is_ok()));
    Ok(Body::from_stream(stream::poll_fn(move |context| frames.poll_recv(context))))
}

/// Map output could not be had from a worker, so those maps must run again.
#[derive(Debug, thiserror::Error)]
#[error("cannot fetch map output from the worker at {address}")]
pub(crate) struct FetchError {
    pub(crate) worker: u64,
    address: String,
}

impl FetchError {
    fn of(source: &ShuffleSource) -> Self {
        Self { worker: source.worker, address: source.address.clone() }
    }
}

/// Every run of the reduce's partition.
pub(crate) async fn gather(
    shared: &Shared,
    job: &Job,
    reduce: AttemptId,
    sources: &[ShuffleSource],
    scratch: &Arc<Scratch>,
) -> Result<Vec<Run>> {
    // Each reduce begins at another worker, which spreads the load.
    let gather_one = |turn: usize| async move {
        let source = &sources[(reduce.task.index as usize + turn) % sources.len()];
        if source.worker == shared.id {
            job.runs(&source.maps, reduce.task.index).with_context(|| FetchError::of(source))
        } else {
            shared.fetcher.fetch(reduce, source, Arc::clone(scratch)).await
        }
    };
    stream::iter(0..sources.len()).map(gather_one).buffer_unordered(FETCHES_AT_ONCE).try_concat().await
}

pub(crate) struct Fetcher(pub(crate) Credential);

impl Fetcher {
    async fn fetch(&self, reduce: AttemptId, source: &ShuffleSource, scratch: Arc<Scratch>) -> Result<Vec<Run>> {
        let response = self.request(reduce, source).await.with_context(|| FetchError::of(source))?;
        // If this future is dropped, the stream ends, and with it the thread that reads it.
        let dropped = CancellationToken::new();
        let chunks =
            response.into_data_stream().map_err(io::Error::other).take_until(dropped.clone().cancelled_owned());
        let _guard = dropped.drop_guard();
        let stream = SyncIoBridge::new(StreamReader::new(Box::pin(chunks)));
        Ok(spawn_blocking(move || engine::read_runs(stream, &scratch))
            .await?
            .with_context(|| FetchError::of(source))??)
    }

    async fn request(&self, reduce: AttemptId, source: &ShuffleSource) -> Result<Body> {
        let JobId { scheduler_started_ms, number } = reduce.job;
        let path = format!("/v1/shuffle/{scheduler_started_ms}/{number}/{}", reduce.task.index);
        let request = Request::post(path).body(source.encode_to_vec().into())?;
        let (head, body) = howdah_gate::http::send(&self.0, &source.address, request, SILENCE_MAX).await?.into_parts();
        if !head.status.is_success() {
            bail!("{}", String::from_utf8_lossy(&to_bytes(body, REFUSAL_BYTES_MAX).await?).trim_end());
        }
        Ok(body)
    }
}
