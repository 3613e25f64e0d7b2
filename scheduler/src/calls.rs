//! The three protocols: YARN's for applications, MapReduce's for jobs, and Howdah's own for workers.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use howdah_mrjob::{APPLICATION_TYPE, SUBMISSION_NAME};
use howdah_wire::{
    Exception, Kind,
    proto::{
        mapreduce::{
            CountersRequest, CountersResponse, JobReport, JobReportRequest, JobReportResponse, KillRequest,
            KillResponse, job_report,
        },
        worker::{JobId, Submission, WorkerStatus},
        yarn::{
            ApplicationReport, ApplicationReportRequest, ApplicationReportResponse, NewApplicationRequest,
            NewApplicationResponse, SubmissionContext, SubmitRequest, SubmitResponse, application_report,
        },
    },
    rpc::{Call, Caller, Method, Service},
};
use prost::Message;
use tokio::time::timeout;

use crate::{
    driver::Driver,
    state::{Description, Outcome, Status},
};

/// Often enough for progress to look live. The end of a job is reported at once.
const REPORT_HOLD: Duration = Duration::from_millis(200);

pub(crate) struct ApplicationCalls(pub(crate) Arc<Driver>);

impl Service for ApplicationCalls {
    fn call(self: Arc<Self>, call: Call<'_>) {
        let driver = &self.0;
        match call.method() {
            NewApplicationRequest::NAME => call.answer(|NewApplicationRequest {}, _| {
                Ok(NewApplicationResponse { id: Some(driver.update(|state, _| state.new_job_id()).into()) })
            }),
            SubmitRequest::NAME => call.spawn(|request: SubmitRequest, caller| {
                submit(Arc::clone(driver), request.context.unwrap_or_default(), caller)
            }),
            ApplicationReportRequest::NAME => call.answer(|request: ApplicationReportRequest, caller| {
                let status = known(driver, request.id.unwrap_or_default().into())?;
                Ok(ApplicationReportResponse { report: Some(application_report(driver, status, caller)) })
            }),
            _ => call.unknown(),
        }
    }
}

/// Answers once the job has its output directory, so that a job which cannot start is a refusal with the cause.
async fn submit(
    driver: Arc<Driver>,
    context: SubmissionContext,
    caller: Arc<Caller>,
) -> Result<SubmitResponse, Exception> {
    let submission = native_submission(&context)?;
    let id = context.id.unwrap_or_default().into();
    driver.update(|state, submitted_ms| {
        if driver.is_stopping() {
            return Err(Kind::Yarn.because("The cluster is stopping; submit the job once it is up again"));
        }
        let (name, queue) = (context.name.unwrap_or_default(), context.queue.unwrap_or_else(|| "default".into()));
        state.handle_submit(Description { id, user: caller.user.to_string(), name, queue, submitted_ms }, submission)
    })?;
    match driver.status_when(id, |status| status.has_started || status.end.is_some()).await {
        Some(Status { has_started: false, end: Some((Outcome::Failed(cause), _)), .. }) => {
            Err(Kind::Yarn.because(cause))
        }
        _ => Ok(SubmitResponse {}),
    }
}

fn native_submission(context: &SubmissionContext) -> Result<Submission, Exception> {
    let application_type = context.application_type();
    if application_type != APPLICATION_TYPE {
        let message = format!("Howdah runs only {APPLICATION_TYPE} applications, and this is {application_type:?}");
        return Err(Kind::Yarn.because(message));
    }
    let mut entries = context.launch.iter().flat_map(|launch| &launch.service_data);
    let entry = entries.find(|entry| entry.name() == SUBMISSION_NAME).ok_or_else(|| {
        Kind::Yarn.because(
            "Howdah's scheduler does not run Java jobs; to run this one in the client's own JVM over Howdah's files, \
             add -D mapreduce.framework.name=local",
        )
    })?;
    Submission::decode(entry.bytes()).map_err(|error| Kind::Yarn.because(format!("Malformed submission: {error}")))
}

pub(crate) struct JobCalls(pub(crate) Arc<Driver>);

impl Service for JobCalls {
    fn call(self: Arc<Self>, call: Call<'_>) {
        let driver = Arc::clone(&self.0);
        match call.method() {
            JobReportRequest::NAME => call.spawn(|request: JobReportRequest, caller| async move {
                let id = request.id.unwrap_or_default().into();
                let ended = timeout(REPORT_HOLD, driver.status_when(id, |status| status.end.is_some())).await;
                let status = ended.unwrap_or_else(|_| driver.status(id));
                Ok(JobReportResponse { report: status.map(|status| job_report(&driver, status, &caller)) })
            }),
            CountersRequest::NAME => call.answer(|request: CountersRequest, _| {
                let status = known(&driver, request.id.unwrap_or_default().into())?;
                Ok(CountersResponse { counters: Some(status.counters.to_groups()) })
            }),
            KillRequest::NAME => call.answer(|request: KillRequest, Caller { user, .. }| {
                let Description { id, user: owner, .. } =
                    known(&driver, request.id.unwrap_or_default().into())?.description;
                if **user != owner && &**user != driver.config.client.user() {
                    return Err(Kind::AccessControl.because(format!("Only {owner:?} or the superuser may kill {id}")));
                }
                driver.update(|state, _| state.handle_kill(id, format!("{user:?} asked for it")));
                Ok(KillResponse {})
            }),
            _ => call.unknown(),
        }
    }
}

pub(crate) struct WorkerCalls(pub(crate) Arc<Driver>);

impl Service for WorkerCalls {
    fn call(self: Arc<Self>, call: Call<'_>) {
        match call.method() {
            WorkerStatus::NAME => call.defer(|mut status: WorkerStatus, reply| match status.shuffle_address.parse() {
                Ok(address) => {
                    status.shuffle_address = specify(address, reply.caller().address).to_string();
                    self.0.exchange(status, reply);
                }
                Err(error) => reply.send(Err(Kind::IllegalArgument.because(format!("Bad shuffle address: {error}")))),
            }),
            _ => call.unknown(),
        }
    }
}

fn known(driver: &Driver, id: JobId) -> Result<Status, Exception> {
    driver.status(id).ok_or_else(|| Kind::ApplicationNotFound.because(format!("The scheduler does not know {id}")))
}

/// `address`, with the IP of `fallback` if it stands for every interface.
fn specify(address: SocketAddr, fallback: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() { SocketAddr::new(fallback.ip(), address.port()) } else { address }
}

fn tracking_url(driver: &Driver, caller: &Caller) -> String {
    format!("http://{}/", specify(driver.config.web_address, caller.local_address))
}

fn diagnostics(status: &Status) -> String {
    match &status.end {
        Some((Outcome::Failed(cause) | Outcome::Killed(cause), _)) => cause.clone(),
        _ => status.waiting_for.unwrap_or_default().to_owned(),
    }
}

fn job_report(driver: &Driver, status: Status, caller: &Caller) -> JobReport {
    let state = match status.end {
        None => job_report::State::Running,
        Some((Outcome::Succeeded, _)) => job_report::State::Succeeded,
        Some((Outcome::Failed(_), _)) => job_report::State::Failed,
        Some((Outcome::Killed(_), _)) => job_report::State::Killed,
    };
    JobReport {
        diagnostics: Some(diagnostics(&status)),
        id: Some(status.description.id.into()),
        state: Some(state.into()),
        map_progress: Some(status.progress[0]),
        reduce_progress: Some(status.progress[1]),
        submitted_ms: Some(status.description.submitted_ms.cast_signed()),
        started_ms: Some(status.description.submitted_ms.cast_signed()),
        finished_ms: status.end.map(|(_, finished_ms)| finished_ms.cast_signed()),
        user: Some(status.description.user),
        name: Some(status.description.name),
        tracking_url: Some(tracking_url(driver, caller)),
    }
}

fn application_report(driver: &Driver, status: Status, caller: &Caller) -> ApplicationReport {
    use application_report::{Outcome as Final, State};
    let (state, outcome) = match status.end {
        None => (State::Running, Final::Undefined),
        Some((Outcome::Succeeded, _)) => (State::Finished, Final::Success),
        Some((Outcome::Failed(_), _)) => (State::Finished, Final::Failure),
        Some((Outcome::Killed(_), _)) => (State::Killed, Final::Kill),
    };
    let master = specify(driver.config.rpc_address, caller.local_address);
    ApplicationReport {
        diagnostics: Some(diagnostics(&status)),
        id: Some(status.description.id.into()),
        state: Some(state.into()),
        outcome: Some(outcome.into()),
        progress: Some(status.progress[0].midpoint(status.progress[1])),
        started_ms: Some(status.description.submitted_ms.cast_signed()),
        finished_ms: status.end.map(|(_, finished_ms)| finished_ms.cast_signed()),
        user: Some(status.description.user),
        name: Some(status.description.name),
        queue: Some(status.description.queue),
        host: Some(master.ip().to_string()),
        rpc_port: Some(master.port().into()),
        tracking_url: Some(tracking_url(driver, caller)),
        original_tracking_url: Some(tracking_url(driver, caller)),
        application_type: Some(APPLICATION_TYPE.to_owned()),
    }
}
