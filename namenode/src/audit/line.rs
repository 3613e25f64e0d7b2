//! An entry of the audit log, and its line. Whatever a user chose is escaped, so it cannot forge a field or a line.

use std::{fmt::Write, net::IpAddr};

use howdah_wire::mode;
use jiff::Timestamp;

use crate::core::now_ms;

/// What a call is about, in Hadoop's words.
pub(crate) struct Subject {
    pub(crate) command: &'static str,
    pub(crate) source: Option<String>,
    pub(crate) destination: Option<String>,
}

/// Those of a path, just after a change.
pub(crate) struct Permissions<'a> {
    pub(crate) owner: &'a str,
    pub(crate) group: &'a str,
    pub(crate) mode: u16,
}

pub(crate) struct Entry<'a> {
    pub(crate) time_ms: u64,
    pub(crate) is_allowed: bool,
    pub(crate) user: &'a str,
    pub(crate) address: IpAddr,
    pub(crate) subject: Subject,
    pub(crate) permissions: Option<Permissions<'a>>,
}

/// Lines on their way to the file.
#[derive(Default)]
pub(super) struct Lines {
    text: String,
    /// The last time and address with their text, which would otherwise be most of a line's cost.
    time: Option<(u64, String)>,
    address: Option<(IpAddr, String)>,
}

impl Lines {
    pub(super) fn push(&mut self, entry: &Entry<'_>) {
        self.push_time(entry.time_ms);
        let (text, subject) = (&mut self.text, &entry.subject);
        text.extend([" INFO FSNamesystem.audit: allowed=", if entry.is_allowed { "true" } else { "false" }, "\tugi="]);
        escape(text, entry.user);
        let address = remembered(&mut self.address, entry.address, || entry.address.to_canonical().to_string());
        text.extend([" (auth:SIMPLE)\tip=/", address, "\tcmd=", subject.command]);
        for (label, path) in [("\tsrc=", &subject.source), ("\tdst=", &subject.destination)] {
            text.push_str(label);
            escape(text, path.as_deref().unwrap_or("null"));
        }
        text.push_str("\tperm=");
        match &entry.permissions {
            None => text.push_str("null"),
            Some(permissions) => {
                for name in [permissions.owner, permissions.group] {
                    escape(text, name);
                    text.push(':');
                }
                text.push_str(&mode::symbolic(permissions.mode));
            }
        }
        text.push_str("\tproto=rpc\n");
    }

    pub(super) fn push_gap(&mut self, dropped: u64) {
        self.push_time(now_ms());
        let _ = writeln!(self.text, " WARN FSNamesystem.audit: {dropped} entries were dropped");
    }

    pub(super) fn size_bytes(&self) -> usize {
        self.text.len()
    }

    pub(super) fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }

    fn push_time(&mut self, time_ms: u64) {
        self.text.push_str(remembered(&mut self.time, time_ms, || {
            let time = Timestamp::from_millisecond(time_ms.cast_signed()).unwrap_or_default();
            time.strftime("%Y-%m-%d %H:%M:%S,%3f").to_string()
        }));
    }
}

fn remembered<K: PartialEq>(last: &mut Option<(K, String)>, key: K, show: impl FnOnce() -> String) -> &str {
    last.take_if(|(known, _)| *known != key);
    &last.get_or_insert_with(|| (key, show())).1
}

/// As in a Java string literal, which is what readers of Hadoop's log undo.
fn escape(line: &mut String, text: &str) {
    let is_plain = |character: char| matches!(character, ' '..='~') && !matches!(character, '"' | '\\');
    // Without an early exit, this is done many bytes at a time.
    if text.bytes().fold(true, |so_far, byte| so_far & is_plain(byte.into())) {
        return line.push_str(text);
    }
    for character in text.chars() {
        match character {
            _ if is_plain(character) => line.push(character),
            '"' | '\\' | '\n' | '\r' | '\t' => line.extend(character.escape_default()),
            _ => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    let _ = write!(line, "\\u{unit:04X}");
                }
            }
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub(in crate::audit) fn entry<'a>(user: &'a str, path: &str) -> Entry<'a> {
        Entry {
            time_ms: 86_400_007,
            is_allowed: true,
            user,
            address: [10, 0, 0, 1].into(),
            subject: Subject { command: "create", source: Some(path.to_owned()), destination: None },
            permissions: Some(Permissions { owner: user, group: "staff", mode: 0o640 }),
        }
    }

    #[test]
    fn a_name_cannot_forge_a_field_or_a_line() {
        let mut lines = Lines::default();
        lines.push(&entry("a\tip=x", "/\"ö\\\r\n🐘\0"));
        let fields = [
            "1970-01-02 00:00:00,007 INFO FSNamesystem.audit: allowed=true",
            r"ugi=a\tip=x (auth:SIMPLE)",
            "ip=/10.0.0.1",
            "cmd=create",
            r#"src=/\"\u00F6\\\r\n\uD83D\uDC18\u0000"#,
            "dst=null",
            r"perm=a\tip=x:staff:rw-r-----",
            "proto=rpc\n",
        ];
        assert_eq!(lines.take(), fields.join("\t"));
    }
}
