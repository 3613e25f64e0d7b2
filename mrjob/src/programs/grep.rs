//! `grep`, with the output of Hadoop's example of that name: each match after its count, the most frequent first.
//! Hadoop leaves the order of equal counts open; here it is that of the matches' bytes.

use std::cmp::Reverse;

use anyhow::{Context, bail, ensure};
use regex::Regex;

use super::java_regex;
use crate::{Combiner, Emit, Job, Order, Output, Plan, Record, Result, Settings, Setup, Sum, Values};

const PATTERN: &str = "mapreduce.mapper.regex";
const GROUP: &str = "mapreduce.mapper.regexmapper..group";

pub(super) fn plan(arguments: &[String], settings: &Settings) -> Result<Plan> {
    let (input, output, pattern, group) = match arguments {
        [input, output, pattern] => (input, output, pattern, settings.number(GROUP, 0)?),
        [input, output, pattern, group] => (
            input,
            output,
            pattern,
            group.parse().with_context(|| format!("The group {group:?} is no number; quote the pattern"))?,
        ),
        _ => bail!("grep needs an input path, an output path and a pattern"),
    };
    let group_count = java_regex::compile(pattern)?.captures_len();
    ensure!(group < group_count, "The pattern has no group {group}");
    let search = Plan::of::<Search>().input(input).set(PATTERN, pattern).set(GROUP, group);
    Ok(search.then(Plan::of::<Rank>()).reduces(1).output(output))
}

/// Counts the matches.
pub(super) struct Search {
    pattern: Regex,
    group: usize,
}

impl Job for Search {
    type Key<'a> = &'a [u8];
    type Value<'a> = i64;

    fn new(setup: &Setup<'_>) -> Result<Self> {
        Ok(Self { pattern: java_regex::compile(&setup.parameter::<String>(PATTERN)?)?, group: setup.parameter(GROUP)? })
    }

    #[inline]
    fn map(&self, line: Record<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let (line, mut start) = (line.text(), 0);
        // Unlike `find_iter`, and like Java, this finds an empty match right after another.
        while start <= line.len()
            && let Some(whole) = self.pattern.find_at(&line, start)
        {
            let wanted = match self.group {
                0 => Some(whole),
                group => self.pattern.captures_at(&line, whole.start()).and_then(|groups| groups.get(group)),
            };
            if let Some(wanted) = wanted {
                out.emit(wanted.as_str().as_bytes(), 1)?;
            }
            start = whole.end()
                + if whole.is_empty() { line[whole.end()..].chars().next().map_or(1, char::len_utf8) } else { 0 };
        }
        Ok(())
    }

    /// Threads that share a pattern contend for its scratch space, so each map has a copy.
    fn map_split(&self, input: &mut crate::Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let own = Self { pattern: self.pattern.clone(), ..*self };
        input.for_each(|line| own.map(line, out))
    }

    fn combiner(&self) -> Option<impl Combiner<Self>> {
        Some(Sum)
    }

    fn reduce(&self, found: &[u8], counts: &mut Values<'_, '_, Self>, out: &mut Output<'_>) -> Result<()> {
        out.write(found, counts.sum()?)
    }
}

/// Sorts the matches by their counts.
pub(super) struct Rank;

impl Job for Rank {
    type Key<'a> = Reverse<i64>;
    type Value<'a> = &'a [u8];

    fn new(_: &Setup<'_>) -> Result<Self> {
        Ok(Self)
    }

    fn map(&self, counted: Record<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        out.emit(Reverse(counted.text().parse()?), counted.key())
    }

    fn value_order(found: &Self::Value<'_>) -> impl Order {
        *found
    }
}
