//! A job's summary in the forms that Hadoop's clients read.

use howdah_mrjob::APPLICATION_TYPE;
use howdah_wire::{
    proto::{
        history::{JobSummary, State},
        mapreduce::{JobReport, job_report},
        yarn::{ApplicationReport, application_report},
    },
    rpc::Caller,
};

use super::specify;
use crate::Config;

fn tracking_url(config: &Config, caller: &Caller) -> String {
    format!("http://{}/", specify(config.web_address, caller.local_address))
}

fn progress(summary: &JobSummary) -> [f32; 2] {
    [summary.maps, summary.reduces].map(|counts| counts.unwrap_or_default().progress)
}

fn finished_ms(summary: &JobSummary) -> Option<i64> {
    (summary.state() != State::Running).then_some(summary.finished_ms.cast_signed())
}

pub(super) fn job(config: &Config, summary: JobSummary, caller: &Caller) -> JobReport {
    let state = match summary.state() {
        State::Running => job_report::State::Running,
        State::Succeeded => job_report::State::Succeeded,
        State::Failed => job_report::State::Failed,
        State::Killed => job_report::State::Killed,
    };
    let [map_progress, reduce_progress] = progress(&summary).map(Some);
    JobReport {
        id: summary.id.map(Into::into),
        state: Some(state.into()),
        map_progress,
        reduce_progress,
        submitted_ms: Some(summary.submitted_ms.cast_signed()),
        started_ms: Some(summary.submitted_ms.cast_signed()),
        finished_ms: finished_ms(&summary),
        user: Some(summary.user),
        name: Some(summary.name),
        tracking_url: Some(tracking_url(config, caller)),
        diagnostics: Some(summary.diagnostics),
    }
}

pub(super) fn application(config: &Config, summary: JobSummary, caller: &Caller) -> ApplicationReport {
    use application_report::{Outcome, State as Stage};
    let (stage, outcome) = match summary.state() {
        State::Running => (Stage::Running, Outcome::Undefined),
        State::Succeeded => (Stage::Finished, Outcome::Success),
        State::Failed => (Stage::Finished, Outcome::Failure),
        State::Killed => (Stage::Killed, Outcome::Kill),
    };
    let master = specify(config.rpc_address, caller.local_address);
    let [map_progress, reduce_progress] = progress(&summary);
    ApplicationReport {
        id: summary.id.map(Into::into),
        state: Some(stage.into()),
        outcome: Some(outcome.into()),
        progress: Some(map_progress.midpoint(reduce_progress)),
        started_ms: Some(summary.submitted_ms.cast_signed()),
        finished_ms: finished_ms(&summary),
        user: Some(summary.user),
        name: Some(summary.name),
        queue: Some(summary.queue),
        host: Some(master.ip().to_string()),
        rpc_port: Some(master.port().into()),
        tracking_url: Some(tracking_url(config, caller)),
        original_tracking_url: Some(tracking_url(config, caller)),
        application_type: Some(APPLICATION_TYPE.to_owned()),
        diagnostics: Some(summary.diagnostics),
    }
}
