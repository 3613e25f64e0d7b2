//! `FieldSelectionMapReduce`, Hadoop's `cut`: a new key and value, each made of some of a record's fields.
//!
//! The separator is plain text here. Hadoop splits at it as a pattern but joins with it as text, and so loses every
//! field when it is `.` or `|`.

use std::ops::RangeInclusive;

use anyhow::Result;
use howdah_formats::{Writable, decode_text};
use howdah_wire::settings::Settings;

use super::{Classes, protocol::Separator, reads_plain_lines};

const EXPECTED_FIELDS: &str = "the key's and the value's fields, counted from 0, such as 2,0-1:3-";

pub(super) struct FieldSelection {
    separator: Separator,
    /// What joins a record's key to its value before they are cut, unless the key is left out. In a map it is nothing.
    joint: Option<Vec<u8>>,
    is_map: bool,
    key: Fields,
    value: Fields,
}

#[derive(Default)]
struct Fields {
    listed: Vec<RangeInclusive<u16>>,
    /// Every field from this one on follows those listed.
    rest: Option<u16>,
}

impl FieldSelection {
    /// `side` is `map` or `reduce`.
    pub(super) fn new(settings: &Settings, side: &str) -> Result<Self> {
        let parse = |text: &str| {
            let (key, value) = text.split_once(':').unwrap_or((text, ""));
            // Hadoop allows an open range in the key, and ignores it.
            Some((Fields { rest: None, ..Fields::parse(key)? }, Fields::parse(value)?))
        };
        let setting = format!("mapreduce.fieldsel.{side}.output.key.value.fields.spec");
        let (mut key, mut value) = settings.parsed(&setting, EXPECTED_FIELDS, parse)?.unwrap_or_default();
        let separator = Separator::of(settings, "mapreduce.fieldsel.data.field.separator");
        if side == "reduce" {
            return Ok(Self { joint: Some(separator.bytes().into()), separator, is_map: false, key, value });
        }
        if key.is_empty() {
            std::mem::swap(&mut key, &mut value);
        }
        Ok(Self { joint: (!reads_plain_lines(settings)).then(Vec::new), separator, is_map: true, key, value })
    }

    /// In a reduce, a side without fields is left out.
    pub(super) fn classes(&self) -> Classes {
        [&self.key, &self.value]
            .map(|side| if side.is_empty() && !self.is_map { Writable::Null } else { Writable::Text })
    }

    pub(super) fn select(&self, key: &[u8], value: &[u8]) -> [Vec<u8>; 2] {
        let record = self.joint.as_ref().map_or_else(|| value.to_vec(), |joint| [key, joint, value].concat());
        let record = decode_text(&record);
        let record = record.as_bytes();
        let mut fields: Vec<_> = self.separator.fields(record).map(|range| &record[range]).collect();
        while fields.pop_if(|field| field.is_empty()).is_some() {}
        [&self.key, &self.value].map(|chosen| {
            let listed = chosen.listed.iter().cloned().flatten().map(|index| fields.get(usize::from(index)));
            let rest = chosen.rest.and_then(|first| fields.get(usize::from(first)..)).unwrap_or_default();
            let all: Vec<_> = listed.map(|field| field.copied().unwrap_or_default()).chain(rest.to_vec()).collect();
            all.join(self.separator.bytes())
        })
    }
}

impl Fields {
    fn is_empty(&self) -> bool {
        self.listed.iter().all(RangeInclusive::is_empty) && self.rest.is_none()
    }

    fn parse(text: &str) -> Option<Self> {
        let mut fields = Self::default();
        for item in text.split(',').filter(|item| !item.is_empty()) {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let first = if first.is_empty() { 0 } else { first.parse().ok()? };
            match last {
                "" => fields.rest = Some(first),
                last => fields.listed.push(first..=last.parse().ok()?),
            }
        }
        Some(fields)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_cut_at_a_plain_separator_and_missing_ones_are_empty() {
        let settings = [("mapred.data.field.separator", "."), ("map.output.key.value.fields.spec", "2,9,-1:3-,0")];
        let selection = FieldSelection::new(&settings.into_iter().collect(), "map").unwrap();
        assert_eq!(selection.select(b"0", b"a.b.c.d.e.."), [&b"c..a.b"[..], b"a.d.e"]);
    }
}
