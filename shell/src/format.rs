//! Sizes, times and tables as Hadoop prints them, and the JSON form of a path's attributes.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};

use crate::location::{Extent, Kind, Status};

/// A number, with a binary prefix if it is for a `human`.
pub(crate) fn size(number: impl Into<i128>, human: bool) -> String {
    let number = number.into();
    match u64::try_from(number.unsigned_abs()) {
        Ok(bytes) if human => format!("{}{}", if number < 0 { "-" } else { "" }, human_size(bytes)),
        _ => number.to_string(),
    }
}

/// A size with a binary prefix, and one decimal unless it is exact.
pub(crate) fn human_size(bytes: u64) -> String {
    const PREFIXES: [char; 6] = ['K', 'M', 'G', 'T', 'P', 'E'];
    let power = bytes.checked_ilog(1_024).unwrap_or(0);
    if power == 0 {
        return bytes.to_string();
    }
    let (unit, prefix) = (1_u64 << (10 * power), power as usize - 1);
    match (u128::from(bytes) * 10 + u128::from(unit / 2)) / u128::from(unit) {
        _ if bytes.is_multiple_of(unit) => format!("{} {}", bytes / unit, PREFIXES[prefix]),
        10_240 => format!("1.0 {}", PREFIXES[prefix + 1]),
        tenths => format!("{}.{} {}", tenths / 10, tenths % 10, PREFIXES[prefix]),
    }
}

/// A number with its noun, such as `1 file` or `2 files`.
pub(crate) fn counted(count: u64, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

pub(crate) fn timestamp(time_ms: u64) -> Timestamp {
    Timestamp::from_millisecond(time_ms.cast_signed()).unwrap_or(Timestamp::MAX)
}

/// The library's own way first lists every zone that the machine knows, which takes longer than the rest of `-ls`.
pub(crate) fn local_time_zone() -> TimeZone {
    let from_file = || TimeZone::tzif("Local", &std::fs::read("/etc/localtime").ok()?).ok();
    std::env::var_os("TZ").is_none().then(from_file).flatten().unwrap_or_else(TimeZone::system)
}

/// Lines whose columns are two spaces apart, and flush left unless their index is among `flush_right`.
pub fn table<const N: usize>(rows: &[[String; N]], flush_right: &[usize]) -> impl Iterator<Item = String> {
    let widths: [usize; N] = std::array::from_fn(|index| rows.iter().map(|row| row[index].len()).max().unwrap_or(0));
    rows.iter().map(move |row| {
        let cells = row.iter().zip(widths).enumerate().map(|(index, (cell, width))| match index {
            _ if flush_right.contains(&index) => format!("{cell:>width$}"),
            _ if index + 1 == N => cell.clone(),
            _ => format!("{cell:<width$}"),
        });
        cells.collect::<Vec<_>>().join("  ")
    })
}

/// What `--json` prints for a path.
pub(crate) fn attributes(path: &str, status: &Status) -> Value {
    json!({
        "path": path,
        "type": match status.kind {
            Kind::File => "file",
            Kind::Directory => "directory",
            Kind::Special => "special",
        },
        "length": status.length_bytes,
        "mode": format!("{:04o}", status.mode),
        "has_acl": status.has_acl,
        "owner": status.owner,
        "group": status.group,
        "replication": status.replication,
        "block_size": status.block_size_bytes,
        "modified_ms": status.modified_ms,
        "accessed_ms": status.accessed_ms,
        "id": status.identity.1,
    })
}

/// What `--json` prints for the totals of a tree.
pub(crate) fn extent(extent: &Extent) -> Value {
    json!({
        "directories": extent.directories,
        "files": extent.files,
        "length": extent.bytes,
        "consumed": extent.consumed_bytes,
        "name_quota": extent.name_quota,
        "space_quota": extent.space_quota_bytes,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_round_half_up() {
        let sizes = [0, 1_023, 1_024, 1_025, 1_280, (1 << 20) - 1, 5 << 30, u64::MAX].map(human_size);
        assert_eq!(sizes, ["0", "1023", "1 K", "1.0 K", "1.3 K", "1.0 M", "5 G", "16.0 E"]);
        assert_eq!([size(-1_280, true), size(-1_280, false)], ["-1.3 K", "-1280"]);
    }

    #[test]
    fn the_last_column_has_no_padding_after_it() {
        let rows = [["1", "22", "a"], ["333", "4", "bcd"]].map(|row| row.map(String::from));
        assert_eq!(table(&rows, &[1]).collect::<Vec<_>>(), ["1    22  a", "333   4  bcd"]);
    }
}
