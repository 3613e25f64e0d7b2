//! Working through operands, and through what lies beneath them.
//!
//! Results are reported in the order in which Hadoop, which does one path at a time, would report them. But siblings
//! cannot affect each other, so they are worked on at once, and the NameNode syncs their changes together.

use futures_util::{StreamExt, stream};

use crate::failure::Result;
use crate::item::Item;
use crate::location::Kind;
use crate::shell::{CALLS_IN_FLIGHT_MAX, Shell};

/// A directory that a walk is in, or the operands.
struct Level {
    identity: Option<(u64, u64)>,
    items: Vec<Item>,
    done: usize,
}

impl Shell<'_> {
    /// Does `work` on each item, whether or not it exists, and hands the results to `report`.
    pub(crate) async fn for_each<T>(
        &self,
        items: &[Item],
        work: impl AsyncFn(&Item) -> Result<T>,
        mut report: impl FnMut(&Item, T) -> Result<()>,
    ) -> Result<()> {
        for independent in items.chunk_by(Item::is_independent_of) {
            self.work_at_once(independent, &work, &mut report).await?;
        }
        Ok(())
    }

    /// Does `work` on each item that exists, and if `recursive` on everything beneath, parents first. As in Hadoop, a
    /// directory whose own work failed is not entered.
    pub(crate) async fn walk<T>(
        &self,
        items: Vec<Item>,
        recursive: bool,
        work: impl AsyncFn(&Item) -> Result<T>,
        mut report: impl FnMut(&Item, T) -> Result<()>,
    ) -> Result<()> {
        let work = async |item: &Item| {
            item.found()?;
            work(item).await
        };
        let is_to_enter = |item: &Item| recursive && item.is(Kind::Directory);
        let mut levels = vec![Level { identity: None, items, done: 0 }];
        while let Some(level) = levels.last_mut() {
            let mut runs =
                level.items[level.done..].chunk_by(|this, next| !is_to_enter(this) && this.is_independent_of(next));
            let Some(run @ [.., last]) = runs.next() else {
                levels.pop();
                continue;
            };
            level.done += run.len();
            if self.work_at_once(run, &work, &mut report).await? && is_to_enter(last) {
                let directory = last.clone();
                let identity = Some(directory.found()?.identity);
                // A local link may lead back to a directory above it.
                if levels.iter().all(|level| level.identity != identity)
                    && let Some(items) = self.console.tolerate(directory.entries().await)?
                {
                    levels.push(Level { identity, items, done: 0 });
                }
            }
        }
        Ok(())
    }

    /// Returns whether all went well with the last item.
    async fn work_at_once<T>(
        &self,
        items: &[Item],
        work: &impl AsyncFn(&Item) -> Result<T>,
        report: &mut impl FnMut(&Item, T) -> Result<()>,
    ) -> Result<bool> {
        let mut outcomes = stream::iter(items).map(async |item| (item, work(item).await)).buffered(CALLS_IN_FLIGHT_MAX);
        let mut went_well = false;
        while let Some((item, outcome)) = outcomes.next().await {
            went_well = self.console.tolerate(outcome.and_then(|result| report(item, result)))?.is_some();
        }
        Ok(went_well)
    }
}

/// The report of a command that prints nothing.
pub(crate) fn silently(_: &Item, (): ()) -> Result<()> {
    Ok(())
}
