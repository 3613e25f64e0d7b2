//! The layout of a user's trash, which clients and the NameNode both tend.
//!
//! What is deleted goes beneath [`CURRENT`]. That is renamed now and then to a checkpoint, named after the local time.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

pub const CURRENT: &str = "Current";
const NAME_FORMAT: &str = "%y%m%d%H%M%S";
const NAME_BYTES: usize = 12;

/// The name of a checkpoint that is made at this time.
pub fn checkpoint_name(now_ms: u64, zone: &TimeZone) -> String {
    let now = zone.to_datetime(Timestamp::from_millisecond(now_ms.cast_signed()).unwrap_or_default());
    now.strftime(NAME_FORMAT).to_string()
}

/// When a checkpoint was made. A name that is taken gets `-1`, `-2` and so on.
pub fn checkpoint_ms(name: &str, zone: &TimeZone) -> Option<u64> {
    let digits = name.split('-').next().filter(|digits| digits.len() == NAME_BYTES)?;
    let time = zone.to_ambiguous_timestamp(DateTime::strptime(NAME_FORMAT, digits).ok()?).later().ok()?;
    time.as_millisecond().try_into().ok()
}
