//! Numbers, sizes and times as Hadoop's settings spell them.

use std::str::FromStr;
use std::time::Duration;

pub(super) fn parse_number<T: FromStr>(text: &str) -> Option<T> {
    let (sign, digits) = text.strip_prefix('-').map_or(("", text), |digits| ("-", digits));
    match digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X")) {
        Some(digits) => format!("{sign}{}", u64::from_str_radix(digits, 16).ok()?).parse().ok(),
        None => text.parse().ok(),
    }
}

/// Says in words which numbers a `T` holds.
pub(super) fn describe_number<T: FromStr>() -> &'static str {
    let holds = |text: &str| text.parse::<T>().is_ok();
    match (holds("0.5"), holds("-1"), holds("65536")) {
        (true, _, _) => "a number",
        (false, true, _) => "a whole number within range",
        (false, false, true) => "a whole number within range, and not negative",
        (false, false, false) => "a small whole number, and not negative",
    }
}

/// Reads bytes with an optional binary prefix: `k`, `m`, `g`, `t`, `p` or `e`, in either case.
pub fn parse_size(text: &str) -> Option<u64> {
    let (count, suffix) = split_count(text)?;
    let power = ["", "k", "m", "g", "t", "p", "e"].iter().position(|prefix| suffix.eq_ignore_ascii_case(prefix))?;
    count.checked_mul(1 << (10 * power))
}

/// Reads a count with an optional unit, from `ns` to `d`.
pub fn parse_duration(text: &str, default_unit: Duration) -> Option<Duration> {
    let (count, suffix) = split_count(text)?;
    let unit = match suffix.to_ascii_lowercase().as_str() {
        "" => default_unit,
        "ns" => Duration::from_nanos(1),
        "us" => Duration::from_micros(1),
        "ms" => Duration::from_millis(1),
        "s" => Duration::from_secs(1),
        "m" => Duration::from_mins(1),
        "h" => Duration::from_hours(1),
        "d" => Duration::from_hours(24),
        _ => return None,
    };
    // Like Java, stop at the longest time there is (292 years) rather than fail: people write huge numbers for "never".
    let nanoseconds = unit.as_nanos().saturating_mul(count.into()).min(i64::MAX as u128);
    Some(Duration::from_nanos(nanoseconds as u64))
}

fn split_count(text: &str) -> Option<(u64, &str)> {
    let digits = text.trim_end_matches(|character: char| character.is_ascii_alphabetic());
    Some((digits.parse().ok()?, &text[digits.len()..]))
}
