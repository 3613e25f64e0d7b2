//! Which paths a submission may name.
//!
//! The scheduler and the workers open them for the job's user, with the trust of the cluster itself. So a job may not
//! name the reserved tree, and only the cluster's owner may name a host's own disks.

use anyhow::{Result, ensure};
use howdah_gate::Trust;
use howdah_wire::proto::worker::{Submission, resource::Source};

fn named(submission: &Submission) -> impl Iterator<Item = &str> {
    let Submission { definition, splits, staging, .. } = submission;
    let pieces = splits.iter().flat_map(|split| std::iter::once(split).chain(&split.more));
    let staged = definition.resources.iter().chain(&definition.executable).filter_map(|file| match &file.source {
        Some(Source::Path(path)) => Some(path),
        _ => None,
    });
    pieces.map(|piece| &piece.path).chain(staged).chain(staging).chain([&definition.output]).map(String::as_str)
}

/// Whether the job reads or writes a host's own disks.
pub(crate) fn is_local(submission: &Submission) -> bool {
    named(submission).any(|path| !path.is_empty() && !path.starts_with('/'))
}

/// The kernel vouches for the owner, who is therefore on the scheduler's host.
pub(crate) fn check(submission: &Submission, trust: Trust) -> Result<()> {
    let is_flat = submission.splits.iter().flat_map(|split| &split.more).all(|piece| piece.more.is_empty());
    ensure!(is_flat, "The job has a malformed split");
    for path in named(submission) {
        ensure!(path.split('/').find(|name| !name.is_empty()) != Some(".reserved"), "A job cannot use {path:?}");
    }
    ensure!(
        trust == Trust::Owner || !is_local(submission),
        "Only the user who runs the cluster may use file: paths, on the NameNode's host; store the files with `dfs -put`"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use howdah_wire::proto::worker::{JobDefinition, Split};

    use super::*;

    fn is_allowed(input: &str, output: &str, trust: Trust) -> bool {
        let splits = vec![Split { more: vec![Split { path: input.into(), ..Split::default() }], ..Split::default() }];
        let definition = JobDefinition { output: output.into(), ..JobDefinition::default() };
        check(&Submission { definition, splits, ..Submission::default() }, trust).is_ok()
    }

    #[test]
    fn only_the_owner_names_local_files_and_nobody_the_reserved_tree() {
        assert!(is_allowed("/in", "/out", Trust::Stranger) && is_allowed("file:/in", "file:/out", Trust::Owner));
        assert!(!is_allowed("file:/in", "/out", Trust::Stranger) && !is_allowed("/in", "file:/out", Trust::Stranger));
        assert!(!is_allowed("/.reserved/system/jobs", "/out", Trust::Owner));
        assert!(!is_allowed("/in", "/.reserved/.inodes/16386", Trust::Owner));
    }
}
