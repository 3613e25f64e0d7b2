//! What a URL asks for. Its path and its parameters are each decoded exactly once.
//!
//! As in Hadoop, names of parameters and operations ignore case, an empty value counts as none, and a parameter that
//! an operation does not know is ignored.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::RangeInclusive;

use axum::http::header;
use axum::http::request::Parts;
use howdah_client::{Client, DfsPath};
use howdah_wire::path::NAME_BYTES_MAX;
use howdah_wire::{Kind, mode};
use percent_encoding::percent_decode_str;

use super::PREFIX;
use super::reply::{Refusal, invalid};
use super::users::Users;
use crate::link;
use crate::visitor::STRANGER;

/// Marks the second step of a transfer. Hadoop's HttpFS gateway uses the same parameter.
pub(super) const SECOND_STEP: &str = "data";
/// Java has no unsigned numbers.
pub(super) const LONG_MAX: u64 = i64::MAX as u64;

pub(super) struct Request<'a> {
    pub(super) head: &'a Parts,
    pub(super) client: Client,
    pub(super) path: DfsPath,
    /// In capitals.
    pub(super) operation: String,
    pub(super) query: Query,
}

impl Request<'_> {
    pub(super) fn new<'a>(users: &Users, head: &'a Parts) -> Result<Request<'a>, Refusal> {
        let query = Query::parse(head.uri.query().unwrap_or_default())?;
        let path = decode(head.uri.path().strip_prefix(PREFIX).unwrap_or_default())?;
        let path = if path.is_empty() { DfsPath::root() } else { DfsPath::new(path)? };
        let user = query.text("doas").or(query.text("user.name")).unwrap_or(STRANGER);
        if user.len() > NAME_BYTES_MAX || user.contains(|character: char| character == '/' || character.is_control()) {
            return Err(invalid("user.name", format!("expected up to {NAME_BYTES_MAX} bytes of text without a slash")));
        }
        let client = users.client(user, head.extensions.get().copied());
        Ok(Request { head, client, path, operation: query.required("op")?.to_ascii_uppercase(), query })
    }

    /// The URL of this request's second step, at the host and port that the client used.
    pub(super) fn second_step(&self) -> String {
        let text = |name: &str| self.head.headers.get(name).and_then(|value| value.to_str().ok());
        let scheme = if text("x-forwarded-proto") == Some("https") { "https" } else { "http" };
        let (host, path) = (text(header::HOST.as_str()).unwrap_or_default(), link::encode_path(&self.path));
        let mut url = format!("{scheme}://{host}{PREFIX}{path}?op={}&{SECOND_STEP}=true", self.operation);
        for (name, value) in &self.query.0 {
            if !["op", "noredirect", SECOND_STEP].contains(&name.as_str()) {
                url += &format!("&{}={}", link::encode(name), link::encode(value));
            }
        }
        url
    }
}

/// Parameters in order, with their names in lower case.
pub(super) struct Query(Vec<(String, String)>);

impl Query {
    fn parse(text: &str) -> Result<Query, Refusal> {
        let pair = |(name, value): (&str, &str)| {
            Ok((decode(name)?.to_ascii_lowercase(), decode(&value.replace('+', " "))?.into_owned()))
        };
        let pairs = text.split('&').filter_map(|pair| pair.split_once('=')).filter(|(_, value)| !value.is_empty());
        pairs.map(pair).collect::<Result<_, _>>().map(Query)
    }

    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |pair| pair.0 == name).map(|pair| pair.1.as_str())
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub(super) fn required(&self, name: &str) -> Result<&str, Refusal> {
        self.text(name).ok_or_else(|| missing(name))
    }

    /// Java writes `null` for a number that it was not given.
    pub(super) fn parsed<T>(
        &self,
        name: &str,
        expected: impl Display,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Refusal> {
        let Some(text) = self.text(name).filter(|text| *text != "null") else { return Ok(None) };
        parse(text).map(Some).ok_or_else(|| invalid(name, format!("expected {expected}, not {text:?}")))
    }

    pub(super) fn boolean(&self, name: &str, default: bool) -> Result<bool, Refusal> {
        Ok(self.parsed(name, "true or false", |text| text.to_ascii_lowercase().parse().ok())?.unwrap_or(default))
    }

    pub(super) fn number<T>(&self, name: &str, range: RangeInclusive<T>) -> Result<Option<T>, Refusal>
    where
        T: std::str::FromStr + PartialOrd + Display,
    {
        let expected = format_args!("a number from {} to {}", range.start(), range.end());
        self.parsed(name, expected, |text| text.parse().ok().filter(|number| range.contains(number)))
    }

    pub(super) fn mode(&self, name: &str) -> Result<Option<u16>, Refusal> {
        let parse = |text: &str| u16::from_str_radix(text, 8).ok().filter(|mode| *mode <= mode::MASK);
        self.parsed(name, "an octal mode from 0 to 1777", parse)
    }

    pub(super) fn replication(&self) -> Result<Option<u16>, Refusal> {
        self.number("replication", 1..=i16::MAX as u16)
    }

    /// Which of the `known` words a list with commas holds.
    pub(super) fn flags<const N: usize>(&self, name: &str, known: [&str; N]) -> Result<[bool; N], Refusal> {
        let mut found = [false; N];
        for word in self.text(name).unwrap_or_default().split_terminator(',') {
            let index = known.iter().position(|known| known.eq_ignore_ascii_case(word));
            found[index.ok_or_else(|| invalid(name, format!("{word:?} is none of {}", known.join(", "))))?] = true;
        }
        Ok(found)
    }
}

pub(super) fn missing(name: &str) -> Refusal {
    Refusal(Kind::IllegalArgument.because(format!("Required param {name} is null or empty")))
}

fn decode(text: &str) -> Result<Cow<'_, str>, Refusal> {
    let refusal = |_| Refusal(Kind::IllegalArgument.because("A URL must be valid UTF-8 once it is decoded"));
    percent_decode_str(text).decode_utf8().map_err(refusal)
}

#[cfg(test)]
mod tests {
    use howdah_client::Settings;

    use super::*;

    #[test]
    fn the_second_step_means_what_the_first_did() {
        let users = Users::new(Client::new(&Settings::default()).unwrap());
        let url = "/webhdfs/v1/a+b/%2520%3F?OP=create&NoRedirect=True&User.Name=a+%26b&stray&empty=";
        let head = axum::http::Request::get(url).header("host", "proxy:1").body(()).unwrap().into_parts().0;
        let request = Request::new(&users, &head).unwrap();
        assert_eq!((request.path.as_str(), request.client.user()), ("/a+b/%20?", "a &b"));
        let expected = "http://proxy:1/webhdfs/v1/a%2Bb/%2520%3F?op=CREATE&data=true&user.name=a%20%26b";
        assert_eq!(request.second_step(), expected);
    }

    #[test]
    fn a_bad_value_is_named_with_what_was_expected() {
        let query = Query::parse("a=False&n=-1&none=null&mode=2000&flag=create,x").unwrap();
        assert!(!query.boolean("a", true).unwrap());
        assert_eq!(query.number("none", 0..=9).unwrap(), None);
        assert_eq!(
            query.number("n", 0..=9).unwrap_err().0.message,
            r#"Invalid value for webhdfs parameter "n": expected a number from 0 to 9, not "-1""#
        );
        assert!(query.mode("mode").is_err() && query.flags("flag", ["CREATE"]).is_err());
        assert!(Query::parse("a=%FF").is_err());
    }
}
