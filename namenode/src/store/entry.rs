//! What the log is made of. These types are a stored format, encoded by position.

use std::sync::Arc;

use howdah_wire::Exception;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::state::{Command, EntryId, Outcome, Roster, State};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) id: EntryId,
    pub(crate) content: Content,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Content {
    /// A new leader's first entry.
    Blank,
    Commands(Commands),
    Roster(Roster),
}

/// Encoded commands, end to end. Only `apply` needs them decoded.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Commands(pub(crate) Arc<[u8]>);

#[derive(Debug, thiserror::Error)]
#[error("the journal has a command that is unknown to this release of Howdah ({0}); run a newer one")]
pub(crate) struct UnknownCommand(postcard::Error);

/// Appends the stored form of `command`.
pub(crate) fn encode(command: &Command, bytes: &mut Vec<u8>) {
    *bytes = postcard::to_extend(command, std::mem::take(bytes)).expect("commands are plain data");
}

impl Commands {
    pub(crate) fn decode(&self) -> impl Iterator<Item = Result<Command, UnknownCommand>> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let decoded = (!rest.is_empty()).then(|| postcard::take_from_bytes(std::mem::take(&mut rest)))?;
            Some(decoded.map_err(UnknownCommand).map(|(command, after)| {
                rest = after;
                command
            }))
        })
    }
}

impl Serialize for Commands {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Commands {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(from).map(|bytes| Self(bytes.into()))
    }
}

impl Entry {
    /// Applies an entry for which nobody waits. A command that fails now failed when it was served.
    pub(crate) fn replay(self, state: &mut State) -> Result<(), UnknownCommand> {
        self.apply(state, |_, _| {})
    }

    /// `answer` gets each command's outcome, and the state just after it. After an error the state is of no use.
    pub(crate) fn apply(
        self,
        state: &mut State,
        mut answer: impl FnMut(Result<Outcome, Exception>, &State),
    ) -> Result<(), UnknownCommand> {
        let roster = match self.content {
            Content::Blank => None,
            Content::Commands(commands) => {
                for command in commands.decode() {
                    answer(state.apply(&command?), state);
                }
                None
            }
            Content::Roster(roster) => Some(roster),
        };
        state.note_entry(self.id, roster);
        Ok(())
    }
}
