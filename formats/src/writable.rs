//! Hadoop's common `Writable` classes, printed as their `toString` prints them.

use std::{fmt::LowerExp, io::Write};

use crate::{FormatError, decode_text, vint};

/// Appends the text of a serialized value. Returns `None` if the bytes are not exactly one value.
pub(crate) type Printer = fn(&[u8], &mut Vec<u8>) -> Option<()>;

/// The printer for the Java class of this name.
pub(crate) fn printer(class: &str) -> Result<Printer, FormatError> {
    Ok(match class.strip_prefix("org.apache.hadoop.io.").unwrap_or_default() {
        "Text" => |mut bytes, text| {
            let length = usize::try_from(vint::read(&mut bytes)?).ok()?;
            (length == bytes.len()).then(|| text.extend_from_slice(decode_text(bytes).as_bytes()))
        },
        "BytesWritable" => |bytes, text| {
            let (length, bytes) = bytes.split_first_chunk()?;
            (u32::from_be_bytes(*length) as usize == bytes.len()).then(|| hexadecimal(bytes, text))
        },
        "NullWritable" => |bytes, text| bytes.is_empty().then(|| text.extend_from_slice(b"(null)")),
        "BooleanWritable" => |bytes, text| write!(text, "{}", fixed(bytes)? != [0]).ok(),
        "ByteWritable" => |bytes, text| write!(text, "{}", i8::from_be_bytes(fixed(bytes)?)).ok(),
        "ShortWritable" => |bytes, text| write!(text, "{}", i16::from_be_bytes(fixed(bytes)?)).ok(),
        "IntWritable" => |bytes, text| write!(text, "{}", i32::from_be_bytes(fixed(bytes)?)).ok(),
        "LongWritable" => |bytes, text| write!(text, "{}", i64::from_be_bytes(fixed(bytes)?)).ok(),
        "VIntWritable" | "VLongWritable" => {
            |mut bytes, text| write!(text, "{}", vint::read(&mut bytes).filter(|_| bytes.is_empty())?).ok()
        }
        "FloatWritable" => |bytes, text| write!(text, "{}", java_float(f32::from_be_bytes(fixed(bytes)?))).ok(),
        "DoubleWritable" => |bytes, text| write!(text, "{}", java_float(f64::from_be_bytes(fixed(bytes)?))).ok(),
        _ => return Err(FormatError::Unsupported(format!("a SequenceFile of the Java class {class:?}"))),
    })
}

fn fixed<const COUNT: usize>(bytes: &[u8]) -> Option<[u8; COUNT]> {
    bytes.try_into().ok()
}

/// Two digits for each byte, with spaces between bytes.
fn hexadecimal(bytes: &[u8], text: &mut Vec<u8>) {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    text.extend(bytes.iter().flat_map(|byte| [b' ', digit(byte >> 4), digit(byte & 0xf)]).skip(1));
}

/// The fewest digits that identify `value`, but at least two, and with an exponent outside 10⁻³ to 10⁷.
///
/// This is Java's rule. Before release 19, Java itself printed some values with more digits than they need.
fn java_float(value: impl LowerExp + std::fmt::Display + Copy) -> String {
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
    fn a_value_must_fill_its_bytes() {
        let cases: [(&str, &[u8]); 5] = [
            ("Text", b"\x03ab"),
            ("BytesWritable", b"\0\0\0\x01ab"),
            ("IntWritable", b"abc"),
            ("VLongWritable", b"ab"),
            ("NullWritable", b"a"),
        ];
        for (class, bytes) in cases {
            let print = printer(&format!("org.apache.hadoop.io.{class}")).unwrap();
            assert_eq!(print(bytes, &mut Vec::new()), None, "{class}");
        }
        assert!(printer("com.example.Text").unwrap_err().to_string().contains("com.example.Text"));
    }
}
