//! Numbers, times and names as people read them. The command line shares them with the templates, which
//! escape the result.

use std::borrow::Borrow;

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// Such as `512 B`, `1.5 KiB` or `128 MiB`.
pub fn size(bytes: impl Borrow<u64>) -> String {
    let mut value = *bytes.borrow() as f64;
    let mut units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"].as_slice();
    while value.round() >= 1024.0 {
        (value, units) = (value / 1024.0, &units[1..]);
    }
    let digits = format!("{value:.decimals$}", decimals = usize::from(value < 100.0));
    format!("{} {}", digits.trim_end_matches(".0"), units[0])
}

/// Such as `1,234,567`.
pub fn count(number: impl Borrow<u64>) -> String {
    let mut digits = number.borrow().to_string();
    for index in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(index, ',');
    }
    digits
}

/// Such as `1 file` or `2,000 files`.
pub fn counted(number: impl Borrow<u64>, one: &str, many: &str) -> String {
    format!("{} {}", count(number.borrow()), if *number.borrow() == 1 { one } else { many })
}

/// A time in the server's zone.
pub fn time(epoch_ms: impl Borrow<u64>) -> String {
    let time = Timestamp::from_millisecond(epoch_ms.borrow().cast_signed()).ok().filter(|time| !time.is_zero());
    time.map_or("—".to_owned(), |time| {
        time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M %Z").to_string()
    })
}

/// How long ago a time was, in the largest unit that fits twice.
pub fn age(epoch_ms: impl Borrow<u64>, now: &Timestamp) -> String {
    let seconds = now.as_millisecond().cast_unsigned().saturating_sub(*epoch_ms.borrow()) / 1_000;
    let larger = [(86_400, "days"), (3_600, "hours"), (60, "minutes")].into_iter().find(|unit| seconds >= 2 * unit.0);
    larger.map_or(format!("{seconds} s"), |(unit_seconds, unit)| format!("{} {unit}", seconds / unit_seconds))
}

/// Text with escapes such as `\n` for the characters that would be invisible, or would reorder those around them.
pub fn visible(text: impl AsRef<str>) -> String {
    let mut shown = String::new();
    for character in text.as_ref().chars() {
        if character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_counts_round_at_the_edges() {
        let sizes = [0, 1_023, 1_024, 1_536, (1 << 20) - 1, 128 << 20, u64::MAX].map(size);
        assert_eq!(sizes, ["0 B", "1023 B", "1 KiB", "1.5 KiB", "1 MiB", "128 MiB", "16 EiB"]);
        assert_eq!([0, 999, 1_000, 123_456, 1_234_567].map(count), ["0", "999", "1,000", "123,456", "1,234,567"]);
    }

    #[test]
    fn any_time_can_be_shown() {
        assert_eq!([time(0), time(1 << 62)], ["—", "—"]);
        let now = Timestamp::from_second(1_000_000).unwrap();
        let ages = [u64::MAX, 999_881_000, 999_880_000, 0].map(|epoch_ms| age(epoch_ms, &now));
        assert_eq!(ages, ["0 s", "119 s", "2 minutes", "11 days"]);
    }

    #[test]
    fn a_name_cannot_hide_or_reverse_its_ending() {
        assert_eq!(visible("a\nb\u{202e}txt.exe größe表"), r"a\nb\u{202e}txt.exe größe表");
    }
}
