//! Paths as text: how they are typed, shown and ordered. Nothing here does I/O.
//!
//! Only a leading `scheme:/` makes an operand a URI, and nothing is ever percent-decoded: `a%20b` and `a b` are two
//! names.

use std::fmt::Write;

use howdah_client::Uri;

/// An operand, split into its parts.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Operand<'a> {
    pub(crate) scheme: Option<&'a str>,
    /// `host:port`, or empty.
    pub(crate) authority: &'a str,
    pub(crate) path: &'a str,
}

impl<'a> Operand<'a> {
    pub(crate) fn parse(text: &'a str) -> Self {
        match Uri::split(text) {
            Some(Uri { scheme, authority, path }) => Self { scheme: Some(scheme), authority, path },
            None => Self { scheme: None, authority: "", path: text },
        }
    }

    /// Shows `found`, an absolute path that this operand matched, in the operand's own style.
    pub(crate) fn show(&self, found: &str, working_directory: &str) -> String {
        match self.scheme {
            Some(scheme) => format!("{scheme}://{}{found}", self.authority),
            None if self.path.starts_with('/') => found.to_owned(),
            None => relative(found, working_directory),
        }
    }
}

fn relative(path: &str, base: &str) -> String {
    let [path, base] = [path, base].map(|text| text.split('/').filter(|name| !name.is_empty()).collect::<Vec<_>>());
    let shared = path.iter().zip(&base).take_while(|(left, right)| left == right).count();
    let names: Vec<&str> = base[shared..].iter().map(|_| "..").chain(path[shared..].iter().copied()).collect();
    if names.is_empty() { ".".to_owned() } else { names.join("/") }
}

/// Shows the entry `name` of the directory that is shown as `parent`.
pub(crate) fn show_child(parent: &str, name: &str) -> String {
    match parent {
        "." => name.to_owned(),
        _ if parent.ends_with('/') => format!("{parent}{name}"),
        _ => format!("{parent}/{name}"),
    }
}

/// Whether the text can only mean a directory, as `out/` and `.` do.
pub(crate) fn names_a_directory(text: &str) -> bool {
    matches!(text.rsplit('/').next(), Some("" | "." | ".."))
}

/// A glob that matches only `name`.
pub(crate) fn escape(name: &str) -> String {
    name.chars()
        .flat_map(|character| r"\*?[]{}".contains(character).then_some('\\').into_iter().chain([character]))
        .collect()
}

/// Removes the backslashes from a glob that has no wildcards.
pub(crate) fn unescape(pattern: &str) -> String {
    let mut characters = pattern.chars();
    std::iter::from_fn(|| characters.next().and_then(|next| if next == '\\' { characters.next() } else { Some(next) }))
        .collect()
}

/// A path's place in Hadoop's order, which decides what `-cat 'dir/*'` prints. Hadoop compares paths as Java URIs:
/// percent-encoded, and then by UTF-16 unit.
pub(crate) fn sort_key(path: &str) -> Vec<u16> {
    let mut encoded = String::with_capacity(path.len());
    for character in path.chars() {
        if character.is_control() || character.is_whitespace() || "\"#%<>?[\\]^`{|}".contains(character) {
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                write!(encoded, "%{byte:02X}").expect("a string takes any text");
            }
        } else {
            encoded.push(character);
        }
    }
    encoded.encode_utf16().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_scheme_and_a_slash_make_a_uri() {
        for (text, scheme, authority, path) in [
            ("hdfs://host:1/a%20b?c#d", Some("hdfs"), "host:1", "/a%20b?c#d"),
            ("hdfs://host:1", Some("hdfs"), "host:1", ""),
            ("hdfs:///a", Some("hdfs"), "", "/a"),
            ("file:/a", Some("file"), "", "/a"),
            ("a:b", None, "", "a:b"),
            ("dir/a:/b", None, "", "dir/a:/b"),
            ("//a", None, "", "//a"),
        ] {
            assert_eq!(Operand::parse(text), Operand { scheme, authority, path });
        }
    }

    #[test]
    fn matches_are_shown_in_the_style_of_their_pattern() {
        let show = |pattern, found| Operand::parse(pattern).show(found, "/user/ada");
        assert_eq!(show("/u*/ada", "/user/ada"), "/user/ada");
        assert_eq!(show("hdfs:/*", "/a"), "hdfs:///a");
        assert_eq!(show("./*", "/user/ada/in"), "in");
        assert_eq!(show("../*", "/user/ada"), ".");
        assert_eq!(show("../*", "/user/adam"), "../adam");
        assert_eq!(show("../..", "/"), "../..");
    }

    #[test]
    fn escapes_are_removed_once() {
        assert_eq!(unescape(r"log\*\\x"), r"log*\x");
        assert_eq!(escape(r"log*\x"), r"log\*\\x");
    }

    #[test]
    fn the_order_is_that_of_java_uris() {
        let mut names = ["\u{ff21}", "😀", "a+", "a{", "a b", "a!", "a%"];
        names.sort_by_key(|name| sort_key(name));
        assert_eq!(names, ["a!", "a b", "a%", "a{", "a+", "😀", "\u{ff21}"]);
    }
}
