//! The settings of servers and clients, each declared once. Its reader and docs/settings.md both take the default from here.

use std::{str::FromStr, time::Duration};

use super::{Error, Settings, parse_duration, parse_size, units::parse_number};

/// One key, as [`settings!`](crate::settings!) declares it.
pub struct Setting {
    pub key: &'static str,
    /// As a user would write it. If it is empty, the reader decides, and the meaning says how.
    pub default: &'static str,
    /// For a time, the unit of a bare number.
    pub unit: &'static str,
    pub meaning: &'static str,
}

/// Makes a [`Setting`] of each `NAME = "key" or "default" in "unit";`, and lists them in `ALL`.
/// The comment on each is what the manual says of it.
#[macro_export]
macro_rules! settings {
    ($($(#[doc = $meaning:literal])+ $name:ident = $key:tt $(or $default:literal $(in $unit:literal)?)?;)+) => {
        $(
            $(#[doc = $meaning])+
            pub const $name: $crate::settings::Setting = $crate::settings::Setting {
                key: $key,
                default: concat!($($default)?),
                unit: concat!($($($unit)?)?),
                meaning: concat!($($meaning),+),
            };
        )+
        /// Every setting above.
        pub const ALL: &[$crate::settings::Setting] = &[$($name),+];
    };
}

impl Setting {
    pub fn boolean(&self, settings: &Settings) -> Result<bool, Error> {
        settings.boolean(self.key, self.default_by(|text| text.parse().ok()))
    }

    pub fn number<T: FromStr>(&self, settings: &Settings) -> Result<T, Error> {
        settings.number(self.key, self.default_by(parse_number))
    }

    pub fn size(&self, settings: &Settings) -> Result<u64, Error> {
        settings.size(self.key, self.default_by(parse_size))
    }

    pub fn duration(&self, settings: &Settings) -> Result<Duration, Error> {
        let unit = parse_duration(&format!("1{}", self.unit), Duration::ZERO).expect("the unit is declared");
        settings.duration(self.key, unit, self.default_by(|text| parse_duration(text, unit)))
    }

    pub fn positive_duration(&self, settings: &Settings) -> Result<Duration, Error> {
        match self.duration(settings)? {
            Duration::ZERO => Err(settings.invalid(self.key, "a time above zero")),
            duration => Ok(duration),
        }
    }

    pub fn text(&self, settings: &Settings) -> String {
        settings.trimmed(self.key).unwrap_or_else(|| self.default.to_owned())
    }

    /// As [`Settings::parsed`].
    pub fn parsed<T>(
        &self,
        settings: &Settings,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<T, Error> {
        Ok(settings.parsed(self.key, expected, &parse)?.unwrap_or_else(|| self.default_by(parse)))
    }

    fn default_by<T>(&self, parse: impl FnOnce(&str) -> Option<T>) -> T {
        parse(self.default).expect("a declared default suits its reader")
    }
}
