//! Extended attributes, and the text in which Hadoop's tools spell their values.

use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use howdah_wire::DfsPath;
use howdah_wire::proto::hdfs::{self, XattrFlag, xattr::Namespace};

use crate::{Client, Error, Result};

/// A named value that is attached to a file or directory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Xattr {
    /// With its namespace, as in `user.origin`.
    pub name: String,
    /// Empty if it was given none.
    pub value: Vec<u8>,
}

/// What [`Client::set_xattr`] expects to find.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum XattrWrite {
    /// No attribute of that name.
    Create,
    /// An attribute of that name.
    Replace,
    /// Whichever.
    Either,
}

impl Xattr {
    /// Fails with [`Error::Invalid`] unless `name` is a known namespace, a dot, and something more.
    pub fn check_name(name: &str) -> Result<()> {
        to_wire(name, None).map(drop)
    }
}

impl Client {
    /// The attributes with these names, which must all exist. Without names, all that this user may see.
    pub async fn xattrs(&self, path: &DfsPath, names: &[&str]) -> Result<Vec<Xattr>> {
        let wanted = names.iter().map(|name| to_wire(name, None)).collect::<Result<_>>()?;
        let response = self.call(path, &hdfs::GetXattrsRequest { path: path.to_string(), wanted }).await?;
        let convert = |xattr: hdfs::Xattr| Xattr { name: full_name(&xattr), value: xattr.value.unwrap_or_default() };
        Ok(response.xattrs.into_iter().map(convert).collect())
    }

    /// The names of the attributes that this user may see.
    pub async fn xattr_names(&self, path: &DfsPath) -> Result<Vec<String>> {
        let response = self.call(path, &hdfs::ListXattrsRequest { path: path.to_string() }).await?;
        Ok(response.xattrs.iter().map(full_name).collect())
    }

    /// Attaches a value. Ordinary users' names start with `user.`.
    ///
    /// ```no_run
    /// # use howdah_client::{Client, XattrWrite};
    /// # async fn example(client: Client) -> howdah_client::Result<()> {
    /// let path = client.resolve("report.csv")?;
    /// client.set_xattr(&path, "user.origin", Some(b"nightly"), XattrWrite::Either).await?;
    /// assert_eq!(client.xattrs(&path, &["user.origin"]).await?[0].value, b"nightly");
    /// # Ok(()) }
    /// ```
    pub async fn set_xattr(&self, path: &DfsPath, name: &str, value: Option<&[u8]>, write: XattrWrite) -> Result<()> {
        let flags = match write {
            XattrWrite::Create => XattrFlag::Create as u32,
            XattrWrite::Replace => XattrFlag::Replace as u32,
            XattrWrite::Either => XattrFlag::Create as u32 | XattrFlag::Replace as u32,
        };
        let xattr = Some(to_wire(name, value)?);
        self.change(path, &hdfs::SetXattrRequest { path: path.to_string(), xattr, flags: Some(flags) }).await
    }

    /// Removes an attribute, which must exist.
    pub async fn remove_xattr(&self, path: &DfsPath, name: &str) -> Result<()> {
        self.change(path, &hdfs::RemoveXattrRequest { path: path.to_string(), xattr: Some(to_wire(name, None)?) }).await
    }
}

fn full_name(xattr: &hdfs::Xattr) -> String {
    format!("{}.{}", xattr.namespace().as_str_name().to_ascii_lowercase(), xattr.name)
}

fn to_wire(full_name: &str, value: Option<&[u8]>) -> Result<hdfs::Xattr> {
    let (prefix, name) = full_name.split_once('.').unwrap_or_default();
    let Some(namespace) = Namespace::from_str_name(&prefix.to_ascii_uppercase()) else {
        let rule = "An XAttr name must be prefixed with user/trusted/security/system/raw, followed by a '.'";
        return Err(Error::Invalid(rule.to_owned()));
    };
    if name.is_empty() {
        return Err(Error::Invalid("XAttr name cannot be empty.".to_owned()));
    }
    Ok(hdfs::Xattr { namespace: namespace.into(), name: name.to_owned(), value: value.map(<[u8]>::to_vec) })
}

/// A way to write a value as text. It parses from `text`, `hex` or `base64`, in either case.
///
/// ```
/// # use howdah_client::XattrEncoding;
/// for (encoding, text) in [("text", "\"hi\""), ("hex", "0x6869"), ("BASE64", "0saGk=")] {
///     assert_eq!(encoding.parse::<XattrEncoding>()?.encode(b"hi"), text);
///     assert_eq!(XattrEncoding::decode(text)?, b"hi");
/// }
/// # Ok::<(), howdah_client::Error>(())
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum XattrEncoding {
    /// Between double quotes. Bytes that are not UTF-8 are lost.
    #[default]
    Text,
    /// After `0x`.
    Hex,
    /// After `0s`.
    Base64,
}

impl XattrEncoding {
    /// A value as text.
    pub fn encode(self, value: &[u8]) -> String {
        match self {
            XattrEncoding::Text => format!("\"{}\"", String::from_utf8_lossy(value)),
            XattrEncoding::Hex => format!("0x{}", hex::encode(value)),
            XattrEncoding::Base64 => format!("0s{}", STANDARD.encode(value)),
        }
    }

    /// Reads text in any of the encodings. Other text stands for itself.
    pub fn decode(text: &str) -> Result<Vec<u8>> {
        let invalid = |cause: String| Error::Invalid(format!("Invalid attribute value {text:?}: {cause}"));
        match text.as_bytes() {
            [b'"', inner @ .., b'"'] => Ok(inner.to_vec()),
            [b'0', b'x' | b'X', digits @ ..] => hex::decode(digits).map_err(|error| invalid(error.to_string())),
            [b'0', b's' | b'S', ..] => {
                STANDARD_NO_PAD.decode(text[2..].trim_end_matches('=')).map_err(|error| invalid(error.to_string()))
            }
            plain => Ok(plain.to_vec()),
        }
    }
}

impl FromStr for XattrEncoding {
    type Err = Error;

    fn from_str(text: &str) -> Result<XattrEncoding> {
        match text.to_ascii_lowercase().as_str() {
            "text" => Ok(XattrEncoding::Text),
            "hex" => Ok(XattrEncoding::Hex),
            "base64" => Ok(XattrEncoding::Base64),
            _ => Err(Error::Invalid(format!("Invalid encoding {text:?}: use text, hex or base64"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_needs_a_namespace() {
        assert_eq!(full_name(&to_wire("USER.a.B", None).unwrap()), "user.a.B");
        for name in ["", "user", "user.", ".a", "mine.a"] {
            assert!(to_wire(name, None).is_err(), "{name}");
        }
    }

    #[test]
    fn values_without_a_mark_are_plain_and_damaged_ones_are_refused() {
        for text in ["", "\"", "0", "0表", "\"open"] {
            assert_eq!(XattrEncoding::decode(text).unwrap(), text.as_bytes());
        }
        for text in ["0x1", "0xzz", "0s表"] {
            assert!(XattrEncoding::decode(text).is_err(), "{text}");
        }
    }
}
