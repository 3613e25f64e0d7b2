//! Follows a job on the terminal: progress, why it waits, and then its counters or the cause of its failure.

use std::{fmt::Write, pin::pin, time::Duration};

use anyhow::{Result, bail};
use howdah_wire::proto::mapreduce::{self, JobReport, job_report::State};
use indicatif::{ProgressBar, ProgressStyle};
use tokio::{signal::unix::Signal, time::timeout};

use super::say;
use crate::{Counters, RunningJob};

#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub(super) struct Interrupted;

/// After Ctrl-C, how long a submission may still take. The scheduler may have the job, and only its id can kill it.
const SUBMISSION_GRACE: Duration = Duration::from_secs(5);

pub(super) async fn run(
    submission: impl Future<Output = Result<RunningJob>>,
    mut interrupts: Signal,
) -> Result<Counters> {
    let mut submission = pin!(submission);
    let job = tokio::select! {
        job = &mut submission => job?,
        _ = interrupts.recv() => match timeout(SUBMISSION_GRACE, submission).await {
            Ok(job) => return kill(&job?, interrupts).await,
            Err(_) => return Err(Interrupted.into()),
        },
    };
    say(format_args!("Running job: {}", job.id()));
    tokio::select! {
        report = wait(&job) => conclude(&job, &report?).await,
        _ = interrupts.recv() => kill(&job, interrupts).await,
    }
}

/// Waits until the job has been cleaned up, unless the user insists.
async fn kill(job: &RunningJob, mut interrupts: Signal) -> Result<Counters> {
    let killing = async {
        job.kill().await?;
        let report = wait(job).await?;
        if report.state() != State::Killed {
            return conclude(job, &report).await;
        }
        say(format_args!("mrjob: Job {} was killed", job.id()));
        Err(Interrupted.into())
    };
    tokio::select! {
        code = killing => code,
        _ = interrupts.recv() => Err(Interrupted.into()),
    }
}

/// The job's last report.
async fn wait(job: &RunningJob) -> Result<JobReport> {
    let style = ProgressStyle::with_template("{msg}  {wide_bar}  {elapsed}")?;
    let bar = ProgressBar::new(200).with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    let (mut shown_progress, mut shown_reason) = (String::new(), String::new());
    loop {
        let report = job.report().await?;
        let [map, reduce] = [report.map_progress(), report.reduce_progress()].map(|share| (share * 100.0) as u64);
        let progress = format!(" map {map}% reduce {reduce}%");
        let is_running = matches!(report.state(), State::New | State::Running);
        if !bar.is_hidden() {
            bar.set_message(progress);
            bar.set_position(map + reduce);
        } else if progress != shown_progress && (is_running || report.state() == State::Succeeded) {
            say(&progress);
            shown_progress = progress;
        }
        if !is_running {
            return Ok(report);
        }
        if report.diagnostics() != shown_reason {
            report.diagnostics().clone_into(&mut shown_reason);
            shown_reason.lines().for_each(|reason| bar.suspend(|| say(reason)));
        }
    }
}

async fn conclude(job: &RunningJob, report: &JobReport) -> Result<Counters> {
    match report.state() {
        State::Succeeded => {
            let seconds = (report.finished_ms() - report.submitted_ms()) as f64 / 1e3;
            say(format_args!("Job {} completed successfully in {seconds:.3} s", job.id()));
            let (groups, mut counters) = (job.counters().await?, Counters::default());
            for group in groups.groups.iter().filter_map(|entry| entry.group.as_ref()) {
                for counter in group.counters.iter().filter_map(|entry| entry.counter.as_ref()) {
                    counters.add_named(group.name(), counter.name(), counter.value())?;
                }
            }
            say(format_counters(groups)?);
            Ok(counters)
        }
        State::Killed => bail!("Job {} was killed: {}", job.id(), report.diagnostics()),
        _ => bail!("Job {} failed: {}", job.id(), report.diagnostics()),
    }
}

/// Lays counters out as Hadoop's client does.
fn format_counters(counters: mapreduce::Counters) -> Result<String> {
    let groups: Vec<_> = counters.groups.into_iter().filter_map(|entry| entry.group).collect();
    let mut text = format!("Counters: {}", groups.iter().map(|group| group.counters.len()).sum::<usize>());
    for group in groups {
        write!(text, "\n\t{}", group.title())?;
        for counter in group.counters.into_iter().filter_map(|entry| entry.counter) {
            write!(text, "\n\t\t{}={}", counter.title(), counter.value())?;
        }
    }
    Ok(text)
}
