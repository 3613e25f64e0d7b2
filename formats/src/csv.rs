//! The cells of a row of CSV, as RFC 4180 has them and spreadsheets write them.

use std::borrow::Cow;

use wide::u8x16;

use crate::FormatError;

/// The first `COUNT` cells of `row`, without their quotes. Only a cell with a doubled quote is copied.
///
/// A quote counts only at the start of a cell. One that is never closed is an error, since the row then goes on in
/// the next line. `separator` must be ASCII.
#[inline(always)]
pub fn cells<const COUNT: usize>(row: &str, separator: u8) -> Result<[Cow<'_, str>; COUNT], FormatError> {
    let (mut cells, mut rest) = ([const { Cow::Borrowed("") }; COUNT], Some(row));
    for (found, cell) in cells.iter_mut().enumerate() {
        let Some(mut text) = rest else { return Err(FormatError::FewCells { found, wanted: COUNT }) };
        let is_quoted = text.as_bytes().first() == Some(&b'"');
        if is_quoted {
            (*cell, text) = unquote(&text[1..]).ok_or(FormatError::OpenQuote)?;
        }
        let end = cell_end(text.as_bytes(), separator);
        rest = text.get(end + 1..);
        if is_quoted {
            *cell += &text[..end];
        } else {
            *cell = Cow::Borrowed(&text[..end]);
        }
    }
    // A cell that nobody asked for may hold a line end too.
    match rest {
        Some(rest) if has_open_quote(rest, separator) => Err(FormatError::OpenQuote),
        _ => Ok(cells),
    }
}

/// Cells are short, so this beats a call of `memchr`.
#[inline(always)]
fn cell_end(text: &[u8], separator: u8) -> usize {
    let mut end = 0;
    while let Some(&lane) = text[end..].first_chunk() {
        match u8x16::from_array(lane).simd_eq(u8x16::splat(separator)).to_bitmask() {
            0 => end += lane.len(),
            bits => return end + bits.trailing_zeros() as usize,
        }
    }
    while end < text.len() && text[end] != separator {
        end += 1;
    }
    end
}

fn has_open_quote(mut rest: &str, separator: u8) -> bool {
    while let Some(at) = memchr::memchr(b'"', rest.as_bytes()) {
        let starts_cell = at == 0 || rest.as_bytes()[at - 1] == separator;
        rest = &rest[at + 1..];
        if starts_cell {
            let Some((_, after)) = unquote(rest) else { return true };
            rest = after;
        }
    }
    false
}

/// What stands before the closing quote, and what follows it.
fn unquote(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let (content, mut rest) = text.split_once('"')?;
    let mut content = Cow::Borrowed(content);
    while let Some(after_pair) = rest.strip_prefix('"') {
        let more;
        (more, rest) = after_pair.split_once('"')?;
        content.to_mut().extend(["\"", more]);
    }
    Some((content, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_count_at_the_start_of_a_cell() {
        assert_eq!(cells("", b',').unwrap(), [""]);
        assert_eq!(cells("表,,5\" disk,", b',').unwrap(), ["表", "", "5\" disk", ""]);
        let quoted = "\"a,b\",\"\",\"say \"\"hi\"\"\n\",\"x\"y,\"more\"";
        assert_eq!(cells(quoted, b',').unwrap(), ["a,b", "", "say \"hi\"\n", "xy"]);
        assert!(matches!(cells::<3>("a;b", b';'), Err(FormatError::FewCells { found: 2, wanted: 3 })));
        assert!(matches!(cells::<1>("a,b,\"c", b','), Err(FormatError::OpenQuote)));
        assert!(matches!(cells::<2>("a,\"b\"\"", b','), Err(FormatError::OpenQuote)));
    }
}
