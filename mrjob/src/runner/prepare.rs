//! Turns one job of a plan into a submission. Whatever can be checked is checked here, before any task starts.

use anyhow::{Result, ensure};
use howdah_wire::{
    proto::worker::{JobDefinition, Setting, Submission},
    settings::Settings,
};

use super::sampling;
use crate::{
    REDUCES_MAX,
    input::{self, Splits},
    plan::{JOB_NAME, REDUCES, Step},
    registry::Entry,
    storage::{Location, Storage},
    task::{CUT_POINTS, JobOptions},
};

/// Also returns the job's settings.
pub(super) async fn submission(
    storage: &Storage,
    base_settings: &Settings,
    entry: Entry,
    step: Step,
    output: &Location,
) -> Result<(Submission, Settings)> {
    let mut settings = settings_of(base_settings, entry, &step);
    let reduces = settings.number(REDUCES, 1)?;
    ensure!(reduces <= REDUCES_MAX, settings.invalid(REDUCES, format!("at most {REDUCES_MAX}")));
    let options = JobOptions::new(&settings, reduces)?;
    let define = |settings: &Settings| JobDefinition {
        program: entry.name.into(),
        settings: settings.iter().map(|(key, value)| Setting { key: key.into(), value: value.into() }).collect(),
        output: output.to_string(),
        reduces,
        ..JobDefinition::default()
    };

    let mut splits = Splits::default();
    if let Some(row_count) = step.row_count {
        splits.splits = input::split_rows(&settings, row_count)?;
    } else {
        ensure!(!step.inputs.is_empty(), "The job has no input; give it one");
        let sources: Vec<_> = step.inputs.into_iter().map(|(source, _)| source).collect();
        let files = input::list(storage, &settings, &sources).await?;
        splits = Splits::of(storage, &settings, &options.input, files).await?;
    }
    if let Some(sampling) = step.sampling.filter(|_| reduces > 1) {
        let probes = sampling::probes(sampling, &splits.splits, &options.input, reduces);
        let (definition, client) = (define(&settings), storage.client().ok().cloned());
        let sample = move || sampling::cut_points(entry, &definition, client, &probes);
        settings.set(CUT_POINTS, tokio::task::spawn_blocking(sample).await??);
    }
    let (mut splits, nodes) = match step.row_count {
        Some(_) => (splits.splits, Vec::new()),
        None => splits.finish(),
    };
    if entry.packs_files && reduces > 0 && step.row_count.is_none() {
        splits = input::pack_small_files(splits);
    }
    Ok((Submission { definition: define(&settings), splits, nodes, ..Submission::default() }, settings))
}

fn settings_of(base: &Settings, entry: Entry, step: &Step) -> Settings {
    let mut settings = base.clone();
    // Variables are expanded here, where their environment is.
    for (key, _) in base.iter().filter(|(_, value)| value.contains("${")) {
        settings.set(key, base.get(key).unwrap_or_default());
    }
    step.settings.iter().for_each(|(key, value)| settings.set(key, value));
    if settings.raw(JOB_NAME).is_none() {
        settings
            .set(JOB_NAME, entry.name.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or_default());
    }
    for (key, path) in &step.side_files {
        settings.set(key, settings.trimmed(key).map_or_else(|| path.clone(), |others| format!("{others},{path}")));
    }
    for (input, (_, format)) in step.inputs.iter().enumerate() {
        format.inspect(|format| format.store(Some(input), &mut settings));
    }
    step.output_format.inspect(|format| format.store(&mut settings));
    settings
}
