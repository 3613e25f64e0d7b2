//! `-reducer aggregate`: each key is `Function:id`, and the function sums up that id's values.
//!
//! Values are Java strings on Hadoop, so they are repaired and ordered as those are.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use howdah_formats::{decode_text, java_float};

use super::{Sink, excerpt};

/// The total so far of one key's values.
#[derive(Clone)]
pub(super) enum Aggregate {
    Integer(i64, fn(i64, i64, u64) -> i64),
    DoubleSum(f64),
    /// The string that has this order to all the others.
    Extreme(Option<String>, std::cmp::Ordering),
    Distinct(BTreeMap<String, i64>),
    Histogram(BTreeMap<String, i64>),
}

const FUNCTIONS: [(&str, Aggregate); 8] = [
    ("LongValueSum", Aggregate::LONG_SUM),
    ("LongValueMax", Aggregate::Integer(i64::MIN, |total, value, _| total.max(value))),
    ("LongValueMin", Aggregate::Integer(i64::MAX, |total, value, _| total.min(value))),
    ("DoubleValueSum", Aggregate::DoubleSum(0.0)),
    ("StringValueMax", Aggregate::Extreme(None, std::cmp::Ordering::Greater)),
    ("StringValueMin", Aggregate::Extreme(None, std::cmp::Ordering::Less)),
    ("UniqValueCount", Aggregate::Distinct(BTreeMap::new())),
    ("ValueHistogram", Aggregate::Histogram(BTreeMap::new())),
];

impl Aggregate {
    pub(super) const LONG_SUM: Self =
        Self::Integer(0, |total, value, repeats| total.wrapping_add(value.wrapping_mul(repeats.cast_signed())));

    /// The function that `key` names.
    pub(super) fn named_by(key: &[u8]) -> Result<Self> {
        let name = memchr::memchr(b':', key).map(|colon| &key[..colon]).unwrap_or_default();
        let found = FUNCTIONS.into_iter().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name));
        found.map(|(_, aggregate)| aggregate).ok_or_else(|| {
            let names = FUNCTIONS.map(|(name, _)| name).join(", ");
            anyhow!("aggregate needs keys of the form Function:id, not {}; the functions are {names}", excerpt(key))
        })
    }

    pub(super) fn add(&mut self, value: &[u8], repeats: u64) -> Result<()> {
        let integer = |text: &str| text.parse::<i64>().map_err(|_| anyhow!("{} is not an integer", excerpt(value)));
        let text = decode_text(value);
        match self {
            Self::Integer(total, add) => *total = add(*total, integer(&text)?, repeats),
            Self::DoubleSum(total) => {
                let number = parse_double(&text).ok_or_else(|| anyhow!("{} is not a number", excerpt(value)))?;
                // A product would round differently.
                (0..repeats).for_each(|_| *total += number);
            }
            Self::Extreme(best, wanted) => {
                if best.as_ref().is_none_or(|best| text.encode_utf16().cmp(best.encode_utf16()) == *wanted) {
                    *best = Some(text.into_owned());
                }
            }
            Self::Distinct(counts) => count(counts, &text, 0),
            Self::Histogram(counts) => {
                let (item, weight) = text.rsplit_once('\t').unwrap_or((&text, "1"));
                count(counts, item, integer(weight)?.wrapping_mul(repeats.cast_signed()));
            }
        }
        Ok(())
    }

    /// Writes values that, added again, give this total. This is what the combiner does.
    pub(super) fn write_partial(self, key: &[u8], out: &mut Sink<'_>) -> Result<()> {
        match self {
            Self::Distinct(counts) => counts.keys().try_for_each(|item| out(key, item.as_bytes(), 1)),
            Self::Histogram(counts) => {
                counts.iter().try_for_each(|(item, count)| out(key, format!("{item}\t{count}").as_bytes(), 1))
            }
            total => out(key, total.report().as_bytes(), 1),
        }
    }

    pub(super) fn report(self) -> String {
        match self {
            Self::Integer(total, _) => total.to_string(),
            Self::DoubleSum(total) => java_float(total),
            Self::Extreme(best, _) => best.unwrap_or_default(),
            Self::Distinct(counts) => counts.len().to_string(),
            Self::Histogram(counts) => describe(counts.into_values().collect()),
        }
    }
}

fn count(counts: &mut BTreeMap<String, i64>, item: &str, amount: i64) {
    match counts.get_mut(item) {
        Some(count) => *count = count.wrapping_add(amount),
        None => drop(counts.insert(item.to_owned(), amount)),
    }
}

/// How many counts there are, then their minimum, median, maximum, mean and standard deviation.
fn describe(mut counts: Vec<i64>) -> String {
    counts.sort_unstable();
    let length = counts.len();
    let mean = counts.iter().copied().fold(0, i64::wrapping_add) as f64 / length as f64;
    let squares: f64 = counts.iter().map(|&count| count as f64 - mean).map(|distance| distance * distance).sum();
    let [mean, deviation] = [mean, (squares / length as f64).sqrt()].map(java_float);
    format!("{length}\t{}\t{}\t{}\t{mean}\t{deviation}", counts[0], counts[length / 2], counts[length - 1])
}

/// Reads Java's decimal forms: space around the number and a type's letter after it are allowed, and `inf` is not.
fn parse_double(text: &str) -> Option<f64> {
    let text = text.trim_matches(|character| character <= ' ');
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    if unsigned.starts_with(char::is_alphabetic) && !matches!(unsigned, "NaN" | "Infinity") {
        return None;
    }
    text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn total(key: &str, values: &[&str]) -> Result<Aggregate> {
        let mut total = Aggregate::named_by(key.as_bytes())?;
        values.iter().try_for_each(|value| total.add(value.as_bytes(), 2))?;
        Ok(total)
    }

    #[test]
    fn each_function_gives_the_same_report_with_and_without_the_combiner() {
        let cases: [(&str, &[&str], &str); 8] = [
            ("longvaluesum:a:b", &["+3", "-1"], "4"),
            ("LongValueMax:", &["-3", "-7"], "-3"),
            ("LongValueMin:a", &["3", "7"], "3"),
            ("DoubleValueSum:a", &[" 2.5e6d", "2500000"], "1.0E7"),
            ("StringValueMax:a", &["\u{ff5e}", "🐘"], "\u{ff5e}"),
            ("StringValueMin:a", &["b", "", "a"], ""),
            ("UniqValueCount:a", &["b", "a", "b"], "2"),
            ("ValueHistogram:a", &["x", "y\t2", "y"], "2\t2\t6\t6\t4.0\t2.0"),
        ];
        for (key, values, report) in cases {
            let direct = total(key, values).unwrap();
            let mut combined = total(key, &[]).unwrap();
            direct.clone().write_partial(b"", &mut |_, value, repeats| combined.add(value, repeats)).unwrap();
            assert_eq!([direct.report(), combined.report()], [report; 2], "{key}");
        }
    }

    #[test]
    fn a_bad_key_or_value_is_quoted() {
        for (key, value, cause) in [
            ("word", "1", "not \"word\""),
            ("Sum:word", "1", "the functions are LongValueSum"),
            ("LongValueSum:a", "1.5", "\"1.5\" is not an integer"),
            ("DoubleValueSum:a", "inf", "\"inf\" is not a number"),
            ("DoubleValueSum:a", "1,5", "\"1,5\" is not a number"),
        ] {
            assert!(total(key, &[value]).is_err_and(|error| error.to_string().contains(cause)), "{cause}");
        }
    }
}
