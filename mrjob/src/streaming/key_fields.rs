//! Parts of a key, chosen as `sort -k` chooses them: what `KeyFieldBasedPartitioner` hashes and
//! `KeyFieldBasedComparator` sorts by.
//!
//! The engine only compares bytes, so a key's place in the order is written out once, as bytes that sort the same way.
//! Two cases differ from Hadoop, which has no consistent answer in them: a separator of several bytes is skipped whole,
//! and two keys that both lack a field go on to the next field.

use std::ops::Range;

use anyhow::Result;
use howdah_formats::decode_text;
use howdah_wire::settings::Settings;

use super::protocol::Separator;
use crate::Order;

const SEPARATOR: &str = "mapreduce.map.output.key.field.separator";
const PARTITIONER_OPTIONS: &str = "mapreduce.partition.keypartitioner.options";
const PARTITIONER_FIELD_COUNT: &str = "num.key.fields.for.partition";
const COMPARATOR_OPTIONS: &str = "mapreduce.partition.keycomparator.options";
const EXPECTED_OPTIONS: &str = "options such as -k1,1 -k2.3,2nr, with fields and characters counted from 1";

pub(super) struct KeyFields {
    separator: Separator,
    parts: Vec<Part>,
}

/// One `-k` option.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Part {
    start: Position,
    end: Position,
    flags: Flags,
}

/// Both count from 1. Field 0 is the whole key, and character 0 the whole field.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Position {
    field: usize,
    character: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct Flags {
    is_numeric: bool,
    is_reversed: bool,
}

impl KeyFields {
    pub(super) fn of_partitioner(settings: &Settings) -> Result<Self> {
        if settings.raw(PARTITIONER_FIELD_COUNT).is_none() {
            return Self::of_options(settings, PARTITIONER_OPTIONS);
        }
        let end = Position { field: settings.number(PARTITIONER_FIELD_COUNT, 0)?, character: 0 };
        let parts = (end.field > 0).then_some(Part { end, ..Part::default() }).into_iter().collect();
        Ok(Self { separator: Separator::of(settings, SEPARATOR), parts })
    }

    pub(super) fn of_comparator(settings: &Settings) -> Result<Self> {
        Self::of_options(settings, COMPARATOR_OPTIONS)
    }

    fn of_options(settings: &Settings, key: &str) -> Result<Self> {
        let parts = settings.parsed(key, EXPECTED_OPTIONS, parse_options)?.unwrap_or_default();
        Ok(Self { separator: Separator::of(settings, SEPARATOR), parts })
    }

    /// Hadoop hashes the key as a Java string, so faults in its UTF-8 are repaired first.
    pub(super) fn hash(&self, key: &[u8]) -> i32 {
        let step = |hash: i32, unit: i32| hash.wrapping_mul(31).wrapping_add(unit);
        let text = decode_text(key);
        if self.parts.is_empty() {
            return text.encode_utf16().map(i32::from).fold(0, step);
        }
        let key = text.as_bytes();
        let chosen = self.parts.iter().filter_map(|part| self.locate(part, key)).flat_map(|range| &key[range]);
        chosen.map(|byte| i32::from(byte.cast_signed())).fold(0, step)
    }

    /// Appends bytes that sort as `key` does. No key's are the start of another's, so anything may follow them.
    pub(super) fn write_rank(&self, key: &[u8], rank: &mut Vec<u8>) {
        for part in &self.parts {
            let start = rank.len();
            let range = self.locate(part, key);
            rank.push(range.is_some().into());
            match range {
                Some(range) if part.flags.is_numeric => write_number(&key[range.clone()], key[range.start], rank),
                Some(range) => key[range].order(rank),
                None => {}
            }
            if part.flags.is_reversed {
                invert(&mut rank[start..]);
            }
        }
    }

    /// A part that starts at or past the key's end is missing. Characters may run past their field, as on Hadoop.
    fn locate(&self, part: &Part, key: &[u8]) -> Option<Range<usize>> {
        let field = |position: Position| self.separator.fields(key).nth(position.field.saturating_sub(1));
        let start = field(part.start)?.start + part.start.character.saturating_sub(1);
        let end = match field(part.end).filter(|_| part.end.field > 0) {
            Some(field) if part.end.character == 0 => field.end,
            Some(field) => key.len().min(field.start + part.end.character),
            None => key.len(),
        };
        (start < key.len()).then(|| start..end.max(start))
    }
}

fn parse_options(options: &str) -> Option<Vec<Part>> {
    let (mut parts, mut global) = (Vec::new(), Flags::default());
    let mut words = options.split_ascii_whitespace();
    while let Some(word) = words.next() {
        match word.strip_prefix("-k") {
            Some("") => parts.push(parse_part(words.next()?)?),
            Some(text) => parts.push(parse_part(text)?),
            None if global.take_from(word) == "-" && word != "-" => {}
            None => return None,
        }
    }
    if parts.is_empty() {
        parts.push(Part::default());
    }
    parts.iter_mut().filter(|part| part.flags == Flags::default()).for_each(|part| part.flags = global);
    Some(parts)
}

/// Reads `F[.C][nr][,F[.C][nr]]`.
fn parse_part(text: &str) -> Option<Part> {
    let mut flags = Flags::default();
    let mut position = |text| {
        let text = flags.take_from(text);
        let (field, character) = text.split_once('.').unwrap_or((text, "0"));
        let number = |text: &str| text.parse::<u32>().ok().map(|number| number as usize);
        Some(Position { field: number(field)?, character: number(character)? })
    };
    let (start, end) = text.split_once(',').unwrap_or((text, "0"));
    let (start, end) = (position(start)?, position(end)?);
    (start.field > 0).then_some(Part { start, end, flags })
}

impl Flags {
    /// Adds the letters at the end of `text`, and returns what is before them.
    fn take_from<'a>(&mut self, text: &'a str) -> &'a str {
        let (rest, letters) = text.split_at(text.trim_end_matches(['n', 'r']).len());
        self.is_numeric |= letters.contains('n');
        self.is_reversed |= letters.contains('r');
        rest
    }
}

/// Reads as much of `field` as is a minus, digits and a fraction. Text without any is zero.
///
/// Hadoop settles equal values by the byte after them or, for an integer that fills its field, by `first_byte`. That
/// puts `007` before `7`, and `0` before `N/A`.
fn write_number(field: &[u8], first_byte: u8, rank: &mut Vec<u8>) {
    fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
    }
    let unsigned = field.strip_prefix(b"-").unwrap_or(field);
    let (whole, rest) = split_digits(&unsigned[unsigned.iter().take_while(|&&byte| byte == b'0').count()..]);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
    let fraction = &fraction[..fraction.iter().rposition(|&byte| byte != b'0').map_or(0, |last| last + 1)];
    let is_plain = first_byte != b'-' && !field.contains(&b'.');
    let tie = rest.first().copied().or(is_plain.then_some(first_byte)).or(whole.first().copied()).unwrap_or(b'0');

    let is_negative = unsigned.len() < field.len() && !(whole.is_empty() && fraction.is_empty());
    rank.push((!is_negative).into());
    let start = rank.len();
    match u8::try_from(whole.len()) {
        Ok(length) if length < u8::MAX => rank.push(length),
        _ => rank.extend([u8::MAX].into_iter().chain(whole.len().to_be_bytes())),
    }
    rank.extend_from_slice(whole);
    rank.extend_from_slice(fraction);
    // Java's bytes are signed.
    rank.extend([0, tie ^ 0x80]);
    if is_negative {
        invert(&mut rank[start..]);
    }
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fields(options: &str, separator: &str) -> Result<KeyFields> {
        KeyFields::of_comparator(&[(COMPARATOR_OPTIONS, options), (SEPARATOR, separator)].into_iter().collect())
    }

    /// Each group of keys ties, and sorts before the next.
    #[track_caller]
    fn assert_order(options: &str, groups: &[&[&str]]) {
        let fields = fields(options, ",").unwrap();
        let rank = |key: &str| {
            let mut rank = Vec::new();
            fields.write_rank(key.as_bytes(), &mut rank);
            rank
        };
        for group in groups {
            assert!(group.iter().all(|key| rank(key) == rank(group[0])), "{options}: {group:?}");
        }
        for pair in groups.windows(2) {
            let (lower, higher) = (rank(pair[0][0]), rank(pair[1][0]));
            assert!(lower < higher && !higher.starts_with(&lower), "{options}: {pair:?}");
        }
    }

    #[test]
    fn numbers_sort_by_value_at_any_length() {
        let (huge, huger) = ("9".repeat(254), "1".repeat(300));
        let negative: [&[&str]; 4] = [&["-100"], &["-9.51"], &["-9.5", "-09.50"], &["-9", "-9.0", "-09"]];
        let small: [&[&str]; 6] = [&["+5"], &["0", "-0", "0.00", "000"], &["N/A"], &[".05"], &[".5", "0.5"], &["1e9"]];
        let large: [&[&str]; 5] = [&["007"], &["7", "7.", "7.0"], &["12"], &[&huge], &[&huger]];
        assert_order("-n", &[&negative[..], &small, &large].concat());
    }

    #[test]
    fn parts_apply_in_turn_and_a_missing_one_is_lowest() {
        assert_order("-k2,2 -k1,1nr", &[&["9"], &["8", "8,"], &["1,,"], &["10,a"], &["9,a", "9,a,z"], &["1,a\0"]]);
        assert_order("-r -k2,2 -k 1,1n", &[&["1,ab"], &["9,a"], &["10,a"], &["1"]]);
        assert_order("-k1.2,1.3", &[&["z"], &["z,a"], &["zab", "aabz"], &["aac"]]);
        assert_order("-k2", &[&["z,a"], &["z,a,a"], &["a,a,b"]]);
    }

    #[test]
    fn the_hash_runs_on_across_parts_and_skips_whole_separators() {
        let hash = |options, separator, key: &str| fields(options, separator).unwrap().hash(key.as_bytes());
        assert_eq!(hash("-k3,3 -k9,9 -k1,1", "::", "b::x::a"), 97 * 31 + 98);
        assert_eq!(hash("-k1", ",", "é"), -61 * 31 - 87);
        assert_eq!(hash("", ",", "é🐘"), (0xe9 * 31 + 0xd83d) * 31 + 0xdc18);
    }

    #[test]
    fn an_option_that_would_be_ignored_is_refused() {
        for options in ["-k", "-k0", "-kx", "-k1,", "-k1,2g", "-k1n.2", "k1,1", "-t,", "-", "n"] {
            assert!(fields(options, ",").is_err_and(|error| error.to_string().contains("-k1,1")), "{options}");
        }
    }
}
