//! The lines of `-ls`, to the space as Hadoop prints them. Columns only ever grow in the course of one command.

use std::fmt::Write;

use howdah_wire::mode;
use jiff::tz::TimeZone;

use crate::console::without_controls;
use crate::format::{human_size, timestamp};
use crate::location::{Kind, Status};

/// The policy of a file that is not erasure-coded.
pub(crate) const REPLICATED: &str = "Replicated";

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Style {
    pub(super) paths_only: bool,
    pub(super) human_sizes: bool,
    pub(super) access_times: bool,
    pub(super) policy: bool,
    pub(super) hide_invisible: bool,
    pub(super) hide_controls: bool,
}

pub(super) struct Table {
    style: Style,
    zone: TimeZone,
    replication_width: usize,
    owner_width: usize,
    group_width: usize,
    policy_width: usize,
    length_width: usize,
    line: String,
}

impl Table {
    pub(super) fn new(style: Style, zone: TimeZone) -> Self {
        let line = String::new();
        Self {
            style,
            zone,
            replication_width: 3,
            owner_width: 0,
            group_width: 0,
            policy_width: 0,
            length_width: 10,
            line,
        }
    }

    /// Widens the columns for the rows that come next.
    pub(super) fn fit<'a>(&mut self, rows: impl Iterator<Item = &'a Status>) {
        let digits = |number: u64| number.checked_ilog10().unwrap_or(0) as usize + 1;
        self.policy_width = 0;
        for status in rows {
            self.replication_width = self.replication_width.max(digits(status.replication.into()));
            self.owner_width = self.owner_width.max(status.owner.chars().count());
            self.group_width = self.group_width.max(status.group.chars().count());
            self.policy_width = self.policy_width.max(self.policy(status).len());
            self.length_width = self.length_width.max(digits(status.length_bytes));
        }
    }

    pub(super) fn time_ms(&self, status: &Status) -> u64 {
        if self.style.access_times { status.accessed_ms } else { status.modified_ms }
    }

    fn policy(&self, status: &Status) -> &'static str {
        if self.style.policy && status.kind != Kind::Directory { REPLICATED } else { "" }
    }

    /// One line, with its end.
    pub(super) fn row(&mut self, path: &str, status: &Status) -> &str {
        let mut line = std::mem::take(&mut self.line);
        line.clear();
        if !self.style.paths_only {
            self.write_columns(&mut line, status).expect("a string takes any text");
        }
        line += path;
        if self.style.hide_invisible {
            line = line.replace(is_invisible, "?");
        } else if self.style.hide_controls {
            line = without_controls(&line).into_owned();
        }
        line.push('\n');
        self.line = line;
        &self.line
    }

    fn write_columns(&self, line: &mut String, status: &Status) -> std::fmt::Result {
        let is_directory = status.kind == Kind::Directory;
        line.extend([
            if is_directory { "d" } else { "-" },
            &mode::symbolic(status.mode),
            if status.has_acl { "+" } else { " " },
        ]);
        let replication: &dyn std::fmt::Display = if is_directory { &'-' } else { &status.replication };
        write!(line, "{replication:>0$} ", self.replication_width)?;
        let names = [(&*status.owner, self.owner_width), (&status.group, self.group_width)];
        for (text, width) in names.into_iter().chain([(self.policy(status), self.policy_width)]) {
            if width > 0 {
                // Owners may have names of any length, and the formatter's widths end at 65,535.
                line.extend(text.chars().chain(std::iter::repeat(' ')).take(width + 1));
            }
        }
        if self.style.human_sizes {
            write!(line, "{:>1$}", human_size(status.length_bytes), self.length_width)?;
        } else {
            write!(line, "{:>1$}", status.length_bytes, self.length_width)?;
        }
        let time = timestamp(self.time_ms(status));
        write!(line, " {} ", self.zone.to_datetime(time).strftime("%Y-%m-%d %H:%M"))
    }
}

/// Whether a character is a control or format character, for private use, or unassigned.
fn is_invisible(character: char) -> bool {
    // The standard library's tables show through its escapes, which also take in unusual spaces, and a mark that
    // comes first.
    let is_escaped = || format!(" {character}").escape_debug().nth(1) == Some('\\');
    character.is_control() || !character.is_ascii() && !character.is_whitespace() && is_escaped()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(kind: Kind, owner: &str, length_bytes: u64) -> Status {
        let (owner, group) = (owner.to_owned(), "staff".to_owned());
        let (modified_ms, accessed_ms) = (1_700_000_000_000, 0);
        Status {
            kind,
            length_bytes,
            mode: 0o1755,
            replication: 3,
            block_size_bytes: 0,
            has_acl: kind == Kind::Directory,
            owner,
            group,
            modified_ms,
            accessed_ms,
            identity: (0, 0),
        }
    }

    #[test]
    fn columns_fit_their_widest_value() {
        let rows = [status(Kind::File, "ada", 12_345_678_901), status(Kind::Directory, "grace", 0)];
        let mut table = Table::new(Style::default(), TimeZone::fixed(jiff::tz::offset(1)));
        table.fit(rows.iter());
        assert_eq!(table.row("/f", &rows[0]), "-rwxr-xr-t   3 ada   staff 12345678901 2023-11-14 23:13 /f\n");
        assert_eq!(table.row("/d", &rows[1]), "drwxr-xr-t+  - grace staff           0 2023-11-14 23:13 /d\n");
    }

    #[test]
    fn only_what_cannot_be_seen_is_hidden() {
        let name = "a\tb\u{200b}c\u{e000}'\\ e\u{301}\u{a0}表😀";
        assert_eq!(name.replace(is_invisible, "?"), "a?b?c?'\\ e\u{301}\u{a0}表😀");
    }
}
