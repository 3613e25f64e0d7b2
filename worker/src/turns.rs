//! Turns at something of which there are only a few, such as cores.
//!
//! A free one goes to the job that holds the fewest. A job that holds none never waits: it is let in beyond the limit,
//! and the kernel divides the time. So no long task can hold up another job.

use std::{collections::HashMap, sync::Arc};

use howdah_wire::proto::worker::JobId;
use parking_lot::Mutex;
use tokio::sync::oneshot;

pub(crate) struct Turns {
    pub(crate) limit: usize,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    held: HashMap<JobId, usize>,
    held_count: usize,
    /// Oldest first.
    waiting: Vec<(JobId, oneshot::Sender<Turn>)>,
}

/// Dropping it ends the turn.
pub(crate) struct Turn {
    turns: Arc<Turns>,
    job: JobId,
}

impl Turns {
    pub(crate) fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, queue: Mutex::default() })
    }

    pub(crate) async fn take(self: &Arc<Self>, job: JobId, is_urgent: bool) -> Turn {
        let granted = {
            let mut queue = self.queue.lock();
            if is_urgent || self.admits(&queue, job) {
                return self.grant(&mut queue, job);
            }
            let (sender, granted) = oneshot::channel();
            queue.waiting.push((job, sender));
            granted
        };
        granted.await.expect("a waiter is dropped only once it has given up")
    }

    /// A turn that nobody else wants.
    pub(crate) fn take_spare(self: &Arc<Self>, job: JobId) -> Option<Turn> {
        let mut queue = self.queue.lock();
        (queue.held_count < self.limit).then(|| self.grant(&mut queue, job))
    }

    fn admits(&self, queue: &Queue, job: JobId) -> bool {
        queue.held_count < self.limit || !queue.held.contains_key(&job)
    }

    fn grant(self: &Arc<Self>, queue: &mut Queue, job: JobId) -> Turn {
        *queue.held.entry(job).or_default() += 1;
        queue.held_count += 1;
        Turn { turns: Arc::clone(self), job }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut queue = self.turns.queue.lock();
        queue.held_count -= 1;
        queue.held.entry(self.job).and_modify(|count| *count -= 1);
        queue.held.retain(|_, count| *count > 0);
        queue.waiting.retain(|(_, sender)| !sender.is_closed());
        let poorest = (0..queue.waiting.len()).min_by_key(|&place| queue.held.get(&queue.waiting[place].0));
        if let Some(place) = poorest.filter(|&place| self.turns.admits(&queue, queue.waiting[place].0)) {
            let (job, sender) = queue.waiting.remove(place);
            let turn = self.turns.grant(&mut queue, job);
            // If the waiter has just given up, its turn ends here, which takes the lock.
            drop(queue);
            drop(sender.send(turn));
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_job_with_no_turn_never_waits_and_the_poorest_is_next() {
        let [large, small] = [1, 2].map(|number| JobId { scheduler_started_ms: 1, number });
        let turns = Turns::new(3);
        let take = |job| Box::pin(turns.take(job, false));
        let mut held: Vec<_> = [large; 3].map(|job| take(job).now_or_never().unwrap()).into();
        let (mut abandoned, mut fourth) = (take(large), take(large));
        assert!((&mut abandoned).now_or_never().is_none() && (&mut fourth).now_or_never().is_none());
        assert!(turns.take_spare(small).is_none() && turns.take(large, true).now_or_never().is_some());

        let first = take(small).now_or_never().unwrap();
        let mut second = take(small);
        assert!((&mut second).now_or_never().is_none());
        drop((abandoned, held.pop()));
        assert!((&mut fourth).now_or_never().is_none(), "all three are still in use");
        drop(first);
        let _second = second.now_or_never().unwrap();
        held.pop();
        assert!(fourth.now_or_never().is_some());
    }
}
