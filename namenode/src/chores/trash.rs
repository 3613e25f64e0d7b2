//! Empties users' trash as Hadoop does: `Current` becomes a checkpoint named after the local time, and a checkpoint
//! is deleted once it is older than the trash interval. So what is deleted stays for at least that long.
//!
//! Hadoop acts at fixed times of day, which a laptop sleeps through. Here everything follows from the trash's own times.

use std::{sync::Arc, time::Duration};

use howdah_wire::{
    DfsPath,
    trash::{CURRENT, checkpoint_ms, checkpoint_name},
};
use jiff::tz::TimeZone;

use crate::{
    core::{Core, now_ms},
    state::{Operation, State},
};

const CHECK_INTERVAL_MAX: Duration = Duration::from_secs(60);
/// A real trash has a handful of checkpoints.
const ENTRIES_PER_BIN_MAX: usize = 1_000;

#[derive(Clone, Copy)]
struct Schedule {
    lifetime: Duration,
    checkpoint_interval: Duration,
}

pub(super) async fn empty(core: Arc<Core>) {
    let schedule =
        Schedule { lifetime: core.options.trash_interval, checkpoint_interval: core.options.trash_checkpoint_interval };
    while !schedule.lifetime.is_zero() {
        tokio::time::sleep(CHECK_INTERVAL_MAX.min(schedule.checkpoint_interval / 4)).await;
        let zone = TimeZone::system();
        let operations =
            if core.is_in_safe_mode() { Vec::new() } else { due(&core.state.read(), schedule, now_ms(), &zone) };
        for operation in operations {
            if let Err(error) = core.run(operation).await {
                tracing::info!(%error, "cannot tidy a trash directory");
            }
        }
    }
}

fn due(state: &State, schedule: Schedule, now_ms: u64, zone: &TimeZone) -> Vec<Operation> {
    let has_passed =
        |duration: Duration, since_ms: u64| Duration::from_millis(now_ms.saturating_sub(since_ms)) >= duration;
    let mut operations = Vec::new();
    for bin in state.trash_bins() {
        let Ok(path) = DfsPath::new(state.tree.path_of(bin)) else { continue };
        // The bin's own time is at least that at which `Current` was made.
        if state.tree.child(bin, CURRENT).is_some()
            && has_passed(schedule.checkpoint_interval, state.tree.inode(bin).modified_ms)
            && let (Ok(source), Ok(destination)) = (path.child(CURRENT), path.child(&checkpoint_name(now_ms, zone)))
        {
            operations.push(Operation::Rename { source, destination, overwrite: false, to_trash: false });
        }
        let names = state.tree.children_after(bin, b"").0.take(ENTRIES_PER_BIN_MAX).map(|id| state.tree.name(id));
        // A name has whole seconds, so the last of them counts.
        let expired = names
            .filter(|name| checkpoint_ms(name, zone).is_some_and(|made| has_passed(schedule.lifetime, made + 1_000)));
        operations.extend(
            expired.filter_map(|name| path.child(name).ok()).map(|path| Operation::Delete { path, recursive: true }),
        );
    }
    operations
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::tests::{Story, command, mkdirs};

    const HOUR_MS: u64 = 3_600_000;
    /// 2027-01-04 00:00 UTC.
    const MIDNIGHT_MS: u64 = 1_799_020_800_000;

    #[test]
    fn what_is_deleted_stays_for_the_interval_and_then_goes() {
        let day = Duration::from_secs(24 * 3_600);
        let mut story = Story::new();
        for name in ["Current/old", "notes"] {
            story.state.apply(&command("root", MIDNIGHT_MS, mkdirs(&format!("/user/ada/.Trash/{name}")))).unwrap();
        }
        let mut after = |hours: u64| {
            let now_ms = MIDNIGHT_MS + hours * HOUR_MS;
            for operation in
                due(&story.state, Schedule { lifetime: day, checkpoint_interval: day }, now_ms, &TimeZone::UTC)
            {
                story.state.apply(&command("root", now_ms, operation)).unwrap();
            }
            story.list("/user/ada/.Trash").join(" ")
        };
        assert_eq!(after(23), "Current notes");
        assert_eq!(after(30), "270105060000 notes");
        assert_eq!(after(54), "270105060000 notes");
        assert_eq!(after(55), "notes");
    }
}
