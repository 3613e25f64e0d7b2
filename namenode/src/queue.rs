//! Commands that wait to be proposed, gathered into groups. A group becomes one entry of the log.
//!
//! Only a command's bytes travel. So a leader applies exactly what its followers do, and the command's allocations stay
//! with the thread that made them: freeing one on another core costs more than decoding it again.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use howdah_wire::Exception;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    core::Core,
    state::{Command, Outcome, State},
    store,
};

/// An entry is applied under one hold of the state's lock, so readers get the state between two.
const COMMANDS_PER_GROUP_MAX: usize = 128;
/// A group takes no further command once it has this much.
const GROUP_BYTES_TARGET: usize = 256 << 10;
/// Of a create, which is the largest of the common ones.
const COMMAND_BYTES_USUAL: usize = 160;

/// Gets a command's outcome, and the state just after it. It must not lock the state. It is dropped unused if the
/// outcome will not be known here.
pub(crate) type Answer = Box<dyn FnOnce(Result<Outcome, Exception>, &State, &Core) + Send>;

pub(crate) struct Group {
    pub(crate) encoded: Vec<u8>,
    /// One for each command.
    pub(crate) answers: Vec<Answer>,
}

impl Group {
    fn with_room_for(count: usize) -> Self {
        let count = count.min(COMMANDS_PER_GROUP_MAX);
        Self { encoded: Vec::with_capacity(count * COMMAND_BYTES_USUAL), answers: Vec::with_capacity(count) }
    }
}

#[derive(Default)]
pub(crate) struct Queue {
    /// The groups that have gathered, and whether the queue is closed.
    gathering: Mutex<(Vec<Group>, bool)>,
    changed: Notify,
    /// How many commands the last round had. The next is likely to have as many.
    last_count: AtomicUsize,
}

impl Queue {
    pub(crate) fn submit(&self, command: &Command, answer: Answer) {
        let (groups, closed) = &mut *self.gathering.lock();
        if *closed {
            return;
        }
        let has_room =
            |group: &Group| group.answers.len() < COMMANDS_PER_GROUP_MAX && group.encoded.len() < GROUP_BYTES_TARGET;
        if groups.is_empty() {
            self.changed.notify_one();
        }
        if !groups.last().is_some_and(has_room) {
            groups.push(Group::with_room_for(self.last_count.load(Relaxed)));
        }
        let group = groups.last_mut().expect("there is one with room");
        store::encode(command, &mut group.encoded);
        group.answers.push(answer);
    }

    /// Takes no more commands.
    pub(crate) fn close(&self) {
        self.gathering.lock().1 = true;
        self.changed.notify_one();
    }

    /// Waits for commands. Gives nothing once there will be no more. Cancel-safe.
    pub(crate) async fn take(&self) -> Option<Vec<Group>> {
        loop {
            match &mut *self.gathering.lock() {
                (groups, _) if !groups.is_empty() => {
                    self.last_count.store(groups[0].answers.len(), Relaxed);
                    return Some(std::mem::take(groups));
                }
                (_, true) => return None,
                (_, false) => {}
            }
            self.changed.notified().await;
        }
    }
}
