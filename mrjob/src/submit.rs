//! Submits a job through YARN's client protocol, and follows it through MapReduce's.
//!
//! Everything that can be checked is checked before the scheduler hears of the job, so a refusal changes nothing.

use anyhow::{Context, Result, anyhow, ensure};
use howdah_client::Client;
use howdah_wire::{
    Kind,
    proto::{
        mapreduce::{self, CountersRequest, JobReport, JobReportRequest, KillRequest},
        worker::{JobId, Submission},
        yarn::{LaunchContext, NamedBytes, NewApplicationRequest, SubmissionContext, SubmitRequest},
    },
    rpc::{self, Method},
    settings::Settings,
};
use prost::Message;

use crate::OutputDirectory;

/// The only type of application that the scheduler runs.
pub const APPLICATION_TYPE: &str = "MAPREDUCE";
/// The name under which a native job's `Submission` travels in the launch context.
pub const SUBMISSION_NAME: &str = "howdah.submission.v1";
/// Every map keeps a little for each reduce, and the commit names them all in one call.
pub const REDUCES_MAX: u32 = 100_000;
/// Just under the largest call that a server reads.
const SUBMISSION_BYTES_MAX: usize = 15 << 20;

pub async fn submit(client: &Client, settings: &Settings, submission: Submission) -> Result<RunningJob> {
    let output = OutputDirectory(client.resolve(&submission.definition.output)?);
    ensure!(client.try_stat(&output.0).await?.is_none(), output.already_exists());
    let (program, submission) = (submission.definition.program.clone(), submission.encode_to_vec());
    ensure!(
        submission.len() <= SUBMISSION_BYTES_MAX,
        "The job's splits and settings take over {SUBMISSION_BYTES_MAX} bytes; give it fewer or larger splits"
    );

    let id = call(client, &NewApplicationRequest {}).await?.id.context("The scheduler gave the job no id")?;
    let service_data = vec![NamedBytes { name: Some(SUBMISSION_NAME.into()), bytes: Some(submission) }];
    let context = SubmissionContext {
        id: Some(id),
        name: Some(settings.get("mapreduce.job.name").unwrap_or(program)),
        queue: settings.trimmed("mapreduce.job.queuename"),
        launch: Some(LaunchContext { service_data }),
        application_type: Some(APPLICATION_TYPE.into()),
    };
    call(client, &SubmitRequest { context: Some(context) }).await?;
    Ok(RunningJob { client: client.clone(), id: id.into() })
}

/// A job that the scheduler has accepted. Dropping this leaves it running.
pub struct RunningJob {
    client: Client,
    id: JobId,
}

impl RunningJob {
    pub fn id(&self) -> JobId {
        self.id
    }

    /// Returns when the job ends, or else after a moment. So call it in a loop, without a pause.
    pub async fn report(&self) -> Result<JobReport> {
        call(&self.client, &JobReportRequest { id: Some(self.id.into()) }).await?.report.with_context(|| {
            format!("The scheduler has restarted and lost {}; remove the job's output and run it again", self.id)
        })
    }

    pub async fn counters(&self) -> Result<mapreduce::Counters> {
        Ok(call(&self.client, &CountersRequest { id: Some(self.id.into()) }).await?.counters.unwrap_or_default())
    }

    /// Asks for the job's end. One that is already committing still succeeds.
    pub async fn kill(&self) -> Result<()> {
        call(&self.client, &KillRequest { id: Some(self.id.into()) }).await.map(drop)
    }
}

/// The scheduler answers on the NameNode's port.
async fn call<M: Method>(client: &Client, request: &M) -> Result<M::Response> {
    client.rpc().call(request).await.map_err(|error| match error {
        rpc::Error::Remote(exception) if exception.kind == Kind::NoSuchProtocol => {
            anyhow!("{} has no Howdah scheduler; name a Howdah cluster with HADOOP_CONF_DIR or -fs", client.uri())
        }
        error => howdah_client::Error::from(error).into(),
    })
}
