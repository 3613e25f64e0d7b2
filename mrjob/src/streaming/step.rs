//! A mapper, a combiner or a reducer: a command, or one of the classes in Hadoop's library.

use anyhow::{Context, Result, bail};
use howdah_formats::{Writable, decode_text, words};
use howdah_wire::settings::Settings;
use percent_encoding::percent_decode_str;

use super::{
    Classes, Sink,
    aggregate::Aggregate,
    command::Command,
    excerpt,
    field_selection::FieldSelection,
    needs_jvm,
    pipe::{Filter, Pipe},
};
use crate::{engine::Permanent, input::short_class, task::Task};

/// The settings and the class by which Hadoop knows one of the three steps.
pub(super) struct Role {
    pub(super) name: &'static str,
    pub(super) class_key: &'static str,
    pub(super) command_key: &'static str,
    /// The class that runs a command.
    pub(super) pipe_class: &'static str,
    /// Whose separators and protocols apply.
    side: &'static str,
}

pub(super) const MAPPER: Role = Role {
    name: "mapper",
    class_key: "mapred.mapper.class",
    command_key: "stream.map.streamprocessor",
    pipe_class: "org.apache.hadoop.streaming.PipeMapper",
    side: "map",
};
pub(super) const COMBINER: Role = Role {
    name: "combiner",
    class_key: "mapred.combiner.class",
    command_key: "stream.combine.streamprocessor",
    pipe_class: "org.apache.hadoop.streaming.PipeCombiner",
    side: "reduce",
};
pub(super) const REDUCER: Role = Role {
    name: "reducer",
    class_key: "mapred.reducer.class",
    command_key: "stream.reduce.streamprocessor",
    pipe_class: "org.apache.hadoop.streaming.PipeReducer",
    side: "reduce",
};

pub(super) enum Step {
    Command(Filter),
    Identity,
    Inverse,
    TokenCount,
    FieldSelection(FieldSelection),
    LongSum,
    PartialAggregate,
    Aggregate,
}

impl Step {
    pub(super) fn new(settings: &Settings, role: &Role) -> Result<Self> {
        let Some(class) = settings.trimmed(role.class_key) else { return Ok(Self::Identity) };
        if class == role.pipe_class {
            let encoded = settings.get(role.command_key).unwrap_or_default().replace('+', " ");
            let command = Command::new(role.name, percent_decode_str(&encoded).decode_utf8_lossy().into_owned())?;
            return Ok(Self::Command(Filter::new(settings, role.side, command)?));
        }
        Ok(match (role.side, short_class(&class)) {
            ("map", "IdentityMapper") | ("reduce", "IdentityReducer") => Self::Identity,
            ("map", "InverseMapper") => Self::Inverse,
            ("map", "TokenCountMapper") => Self::TokenCount,
            (side, "FieldSelectionMapReduce") => Self::FieldSelection(FieldSelection::new(settings, side)?),
            ("reduce", "LongSumReducer") => Self::LongSum,
            ("reduce", "ValueAggregatorCombiner") => Self::PartialAggregate,
            ("reduce", "ValueAggregatorReducer") => Self::Aggregate,
            _ => bail!("{}; make the {} a command", needs_jvm(&class), role.name),
        })
    }

    /// The classes of what this makes of such records.
    pub(super) fn classes(&self, [key, value]: Classes) -> Classes {
        match self {
            Self::Command(filter) => filter.output.classes(),
            Self::Identity => [key, value],
            Self::Inverse => [value, key],
            Self::TokenCount => [Writable::Text, Writable::Long],
            Self::FieldSelection(selection) => selection.classes(),
            Self::LongSum => [key, Writable::Long],
            Self::PartialAggregate | Self::Aggregate => [Writable::Text; 2],
        }
    }

    /// Turns the records that `feed` gives, which have `classes`, into those for `out`.
    pub(super) fn run(
        &self,
        task: &Task<'_>,
        classes: Classes,
        may_reorder: bool,
        feed: &mut dyn FnMut(&mut Sink<'_>) -> Result<()>,
        out: &mut Sink<'_>,
    ) -> Result<()> {
        match self {
            Self::Command(filter) => {
                let mut pipe = Pipe::start(filter, task, classes, may_reorder, out)?;
                feed(&mut |key, value, repeats| pipe.put(key, value, repeats))?;
                pipe.finish()
            }
            Self::Identity => feed(out),
            Self::Inverse => feed(&mut |key, value, repeats| out(value, key, repeats)),
            Self::TokenCount => feed(&mut |_, value, repeats| {
                words(decode_text(value).as_bytes()).try_for_each(|word| out(word, b"1", repeats))
            }),
            Self::FieldSelection(selection) => feed(&mut |key, value, repeats| {
                let [key, value] = selection.select(key, value);
                out(&key, &value, repeats)
            }),
            Self::LongSum => fold(feed, |_| Ok(Aggregate::LONG_SUM), |key, total| total.write_partial(key, out)),
            Self::PartialAggregate => fold(feed, Aggregate::named_by, |key, total| total.write_partial(key, out)),
            Self::Aggregate => fold(feed, Aggregate::named_by, |key, total| {
                let key = decode_text(key);
                out(key.split_once(':').unwrap_or_default().1.as_bytes(), total.report().as_bytes(), 1)
            }),
        }
    }
}

/// Sums up each run of equal keys.
fn fold(
    feed: &mut dyn FnMut(&mut Sink<'_>) -> Result<()>,
    start: fn(&[u8]) -> Result<Aggregate>,
    mut end: impl FnMut(&[u8], Aggregate) -> Result<()>,
) -> Result<()> {
    let (mut group, mut total) = (Vec::new(), None);
    feed(&mut |key, value, repeats| {
        if key != group {
            total.take().map(|total| end(&group, total)).transpose()?;
            key.clone_into(&mut group);
        }
        let total = match &mut total {
            Some(total) => total,
            none => none.insert(start(key).map_err(Permanent)?),
        };
        Ok(total.add(value, repeats).with_context(|| format!("under the key {}", excerpt(key))).map_err(Permanent)?)
    })?;
    total.map_or(Ok(()), |total| end(&group, total))
}
