//! Hadoop's common `Writable` classes: how they are serialized, and how their `toString` prints them.

use std::{fmt::LowerExp, io::Write, str::FromStr};

use crate::{FormatError, decode_text, vint};

const CLASS_PACKAGE: &str = "org.apache.hadoop.io.";

/// The class of a SequenceFile's keys or values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writable {
    Text,
    Bytes,
    Null,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    VInt,
    VLong,
    Float,
    Double,
}

impl Writable {
    pub fn of_class(class: &str) -> Result<Self, FormatError> {
        use Writable::*;
        let mut all = [Text, Bytes, Null, Boolean, Byte, Short, Int, Long, VInt, VLong, Float, Double].into_iter();
        all.find(|writable| writable.class() == class)
            .ok_or_else(|| FormatError::Unsupported(format!("a SequenceFile of the Java class {class:?}")))
    }

    pub fn class(self) -> String {
        format!("{CLASS_PACKAGE}{self:?}{}", if self == Self::Text { "" } else { "Writable" })
    }

    /// Appends what `toString` makes of a serialized value. Returns `None` if the bytes are not exactly one value.
    pub fn print(self, mut bytes: &[u8], text: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Text => text.write_all(decode_text(self.unwrap(bytes)?).as_bytes()).ok(),
            Self::Bytes => self.unwrap(bytes).map(|content| hexadecimal(content, text)),
            Self::Null => bytes.is_empty().then(|| text.extend_from_slice(b"(null)")),
            Self::Boolean => write!(text, "{}", fixed(bytes)? != [0]).ok(),
            Self::Byte => write!(text, "{}", i8::from_be_bytes(fixed(bytes)?)).ok(),
            Self::Short => write!(text, "{}", i16::from_be_bytes(fixed(bytes)?)).ok(),
            Self::Int => write!(text, "{}", i32::from_be_bytes(fixed(bytes)?)).ok(),
            Self::Long => write!(text, "{}", i64::from_be_bytes(fixed(bytes)?)).ok(),
            Self::VInt | Self::VLong => write!(text, "{}", vint::read(&mut bytes).filter(|_| bytes.is_empty())?).ok(),
            Self::Float => write!(text, "{}", java_float(f32::from_be_bytes(fixed(bytes)?))).ok(),
            Self::Double => write!(text, "{}", java_float(f64::from_be_bytes(fixed(bytes)?))).ok(),
        }
    }

    /// As [`print`](Self::print), but `Text` and `BytesWritable` give their bytes as they are.
    pub fn content(self, bytes: &[u8], into: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Text | Self::Bytes => self.unwrap(bytes).map(|content| into.extend_from_slice(content)),
            _ => self.print(bytes, into),
        }
    }

    /// The reverse of [`content`](Self::content). Returns `None` if `content` is no value of this class.
    pub fn serialize(self, content: &[u8], into: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Text => vint::write(content.len() as i64, into),
            Self::Bytes => into.extend(i32::try_from(content.len()).ok()?.to_be_bytes()),
            Self::Null => return matches!(content, b"" | b"(null)").then_some(()),
            Self::Boolean => into.push(parse::<bool>(content)?.into()),
            Self::Byte => into.extend(parse::<i8>(content)?.to_be_bytes()),
            Self::Short => into.extend(parse::<i16>(content)?.to_be_bytes()),
            Self::Int => into.extend(parse::<i32>(content)?.to_be_bytes()),
            Self::Long => into.extend(parse::<i64>(content)?.to_be_bytes()),
            Self::VInt => vint::write(parse::<i32>(content)?.into(), into),
            Self::VLong => vint::write(parse(content)?, into),
            Self::Float => into.extend(parse::<f32>(content)?.to_be_bytes()),
            Self::Double => into.extend(parse::<f64>(content)?.to_be_bytes()),
        }
        if matches!(self, Self::Text | Self::Bytes) {
            into.extend_from_slice(content);
        }
        Some(())
    }

    /// What follows the length of a `Text` or a `BytesWritable`.
    fn unwrap(self, mut bytes: &[u8]) -> Option<&[u8]> {
        let length = match self {
            Self::Text => vint::read(&mut bytes)?,
            _ => u32::from_be_bytes(fixed(bytes.split_off(..4)?)?).into(),
        };
        (length == bytes.len() as i64).then_some(bytes)
    }
}

fn parse<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

fn fixed<const COUNT: usize>(bytes: &[u8]) -> Option<[u8; COUNT]> {
    bytes.try_into().ok()
}

/// Two digits for each byte, with spaces between bytes.
pub fn hexadecimal(bytes: &[u8], text: &mut Vec<u8>) {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    text.extend(bytes.iter().flat_map(|byte| [b' ', digit(byte >> 4), digit(byte & 0xf)]).skip(1));
}

/// The fewest digits that identify `value`, but at least two, and with an exponent outside 10⁻³ to 10⁷.
///
/// This is Java's rule. Before release 19, Java itself printed some values with more digits than they need.
pub fn java_float(value: impl LowerExp + std::fmt::Display + Copy) -> String {
    let shortest = format!("{value:e}");
    let scientific = if shortest.contains('.') { shortest } else { format!("{value:.1e}") };
    match scientific.split_once('e').map(|(_, exponent)| exponent.parse()) {
        None => scientific.replace("inf", "Infinity"),
        Some(Ok(-3..7)) => {
            let plain = value.to_string();
            if plain.contains('.') { plain } else { plain + ".0" }
        }
        Some(_) => scientific.replace('e', "E"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_change_form_where_javas_do() {
        let values = [0.0, -0.0, 0.001, 0.000_99, 9_999_999.0, 1e7, 5e-324, f64::NEG_INFINITY, f64::NAN];
        let expected = ["0.0", "-0.0", "0.001", "9.9E-4", "9999999.0", "1.0E7", "4.9E-324", "-Infinity", "NaN"];
        assert_eq!(values.map(java_float), expected);
    }

    #[test]
    fn content_survives_being_serialized() {
        use Writable::*;
        let cases = [(Text, "表"), (Bytes, "\0"), (Boolean, "true"), (Short, "-3"), (VLong, "300"), (Double, "1.0E-9")];
        for (class, content) in cases {
            let (mut bytes, mut back) = (Vec::new(), Vec::new());
            class.serialize(content.as_bytes(), &mut bytes).unwrap();
            class.content(&bytes, &mut back).unwrap();
            assert_eq!(back, content.as_bytes());
        }
        assert_eq!(Int.serialize(b"3000000000", &mut Vec::new()), None);
    }

    #[test]
    fn a_value_must_fill_its_bytes() {
        let cases: [(&str, &[u8]); 5] = [
            ("Text", b"\x03ab"),
            ("BytesWritable", b"\0\0\0\x01ab"),
            ("IntWritable", b"abc"),
            ("VLongWritable", b"ab"),
            ("NullWritable", b"a"),
        ];
        for (class, bytes) in cases {
            let writable = Writable::of_class(&format!("org.apache.hadoop.io.{class}")).unwrap();
            assert_eq!(writable.print(bytes, &mut Vec::new()), None, "{class}");
        }
        assert!(Writable::of_class("com.example.Text").unwrap_err().to_string().contains("com.example.Text"));
    }
}
