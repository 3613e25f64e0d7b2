//! Jobs as `--json` prints them. Times are milliseconds since 1970, and null until they have come.

use howdah_wire::proto::{
    history::{Attempt, JobDetail, JobHistory, JobSummary, TaskCounts},
    worker::{AttemptId, JobId},
};
use serde_json::{Map, Value, json};

pub(super) fn attempt_id(job: JobId, attempt: &Attempt) -> AttemptId {
    AttemptId { job, task: attempt.task.unwrap_or_default(), number: attempt.number }
}

fn time(time_ms: u64) -> Option<u64> {
    (time_ms > 0).then_some(time_ms)
}

fn counts(counts: Option<TaskCounts>) -> Value {
    let TaskCounts { total, done, running, progress } = counts.unwrap_or_default();
    json!({ "total": total, "done": done, "running": running, "progress": progress })
}

pub(super) fn summary(summary: &JobSummary) -> Value {
    json!({
        "id": summary.id.unwrap_or_default().to_string(),
        "name": summary.name,
        "user": summary.user,
        "queue": summary.queue,
        "state": summary.state().as_str_name(),
        "diagnostics": summary.diagnostics,
        "submitted_ms": summary.submitted_ms,
        "finished_ms": time(summary.finished_ms),
        "restarts": summary.restarts,
        "output": summary.output,
        "maps": counts(summary.maps),
        "reduces": counts(summary.reduces),
    })
}

pub(super) fn list(jobs: &[JobSummary]) -> Value {
    jobs.iter().map(summary).collect()
}

pub(super) fn history(history: &JobHistory) -> Value {
    let job = history.summary.clone().unwrap_or_default();
    let mut value = summary(&job);
    value["counters"] = Map::new().into();
    for counter in &job.counters {
        value["counters"][&counter.group][&counter.name] = counter.value.into();
    }
    if let Some(detail) = &history.detail {
        value["program"] = detail.program.clone().into();
        value["settings"] = detail.settings.iter().map(|setting| (&setting.key, setting.value.as_str())).collect();
        value["attempts"] =
            detail.attempts.iter().map(|each| attempt(job.id.unwrap_or_default(), detail, each)).collect();
    }
    value
}

/// Bytes that are not UTF-8 become U+FFFD.
pub(super) fn logs(job: JobId, detail: &JobDetail) -> Value {
    let with_log = |each: &Attempt| {
        let mut value = attempt(job, detail, each);
        value["log"] = each.log.as_ref().map(|log| String::from_utf8_lossy(&log.tail)).unwrap_or_default().into();
        value
    };
    detail.attempts.iter().map(with_log).collect()
}

fn attempt(job: JobId, detail: &JobDetail, attempt: &Attempt) -> Value {
    let (id, worker) = (attempt_id(job, attempt), detail.workers.get(attempt.worker as usize));
    json!({
        "id": id.to_string(),
        "state": attempt.state().as_str_name(),
        "input": detail.inputs.get(id.task.index as usize).filter(|_| !id.task.is_reduce),
        "worker": worker.map(|worker| &worker.address),
        "rack": worker.map(|worker| &worker.rack),
        "locality": attempt.locality().as_str_name(),
        "speculative": attempt.is_twin,
        "launched_ms": attempt.launched_ms,
        "ended_ms": time(attempt.ended_ms),
        "progress": attempt.progress,
        "note": attempt.note,
        "log_bytes": attempt.log.as_ref().map_or(0, |log| log.total_bytes),
    })
}
