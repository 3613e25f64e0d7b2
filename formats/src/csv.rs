//! The cells of a row of CSV, as RFC 4180 has them and spreadsheets write them.

use std::borrow::Cow;

use crate::FormatError;

/// The first `COUNT` cells of `row`, without their quotes. Only a cell with a doubled quote is copied.
///
/// A quote counts only at the start of a cell. One that is never closed is an error, since the row then goes on in
/// the next line.
#[inline]
pub fn cells<const COUNT: usize>(row: &str, separator: u8) -> Result<[Cow<'_, str>; COUNT], FormatError> {
    let (mut cells, mut rest) = ([const { Cow::Borrowed("") }; COUNT], Some(row));
    for (found, cell) in cells.iter_mut().enumerate() {
        let Some(mut text) = rest else { return Err(FormatError::FewCells { found, wanted: COUNT }) };
        if let Some(quoted) = text.strip_prefix('"') {
            (*cell, text) = unquote(quoted).ok_or(FormatError::OpenQuote)?;
        }
        // Cells are short, so a plain loop beats a vectorized search.
        let end = text.bytes().position(|byte| byte == separator && byte.is_ascii()).unwrap_or(text.len());
        rest = text.get(end + 1..);
        if cell.is_empty() {
            *cell = text[..end].into();
        } else {
            *cell += &text[..end];
        }
    }
    // A cell that nobody asked for may hold a line end too.
    match rest {
        Some(rest) if has_open_quote(rest, separator) => Err(FormatError::OpenQuote),
        _ => Ok(cells),
    }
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
