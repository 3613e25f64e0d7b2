//! Reads and writes the XML form of settings.
//!
//! Only a file may include other files, and only local ones: reading settings never touches the network.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use roxmltree::{Document, Node, ParsingOptions};

use super::{Entry, Error};

/// A job's settings list its input paths, which can take some megabytes.
const DOCUMENT_BYTES_MAX: usize = 64 << 20;
/// Ends a circle of files that include each other.
const INCLUDES_MAX: usize = 100;
/// The first of Unicode's 32 noncharacters, which stand in for the 32 control characters while a document is parsed.
const STAND_IN_FIRST: u32 = 0xFDD0;

type Properties = Vec<(String, Entry)>;

/// The properties of `file` and of the files that it includes, in order.
pub(super) fn read(file: &Path) -> Result<Properties, Error> {
    let mut reader = Reader::default();
    reader.read_file(file)?;
    Ok(reader.properties)
}

pub(super) fn parse(document: &[u8]) -> Result<Properties, Error> {
    let mut reader = Reader::default();
    reader.read_document(document, None)?;
    Ok(reader.properties)
}

#[derive(Default)]
struct Reader {
    properties: Properties,
    includes: usize,
}

impl Reader {
    fn read_file(&mut self, file: &Path) -> Result<(), Error> {
        let mut bytes = Vec::new();
        File::open(file)
            .and_then(|opened| opened.take(DOCUMENT_BYTES_MAX as u64 + 1).read_to_end(&mut bytes))
            .map_err(|cause| unreadable(Some(file), cause))?;
        self.read_document(&bytes, Some(file.into()))
    }

    fn read_document(&mut self, bytes: &[u8], file: Option<Arc<Path>>) -> Result<(), Error> {
        let fail = |cause: &dyn Display| unreadable(file.as_deref(), cause);
        if bytes.len() > DOCUMENT_BYTES_MAX {
            return Err(fail(&format_args!("it is larger than {} MB", DOCUMENT_BYTES_MAX >> 20)));
        }
        let mut text = decode(bytes).ok_or_else(|| fail(&"it is not valid text; save it as UTF-8"))?;
        let has_stand_ins = hide_control_characters(&mut text);
        let options = ParsingOptions { allow_dtd: file.is_some(), ..ParsingOptions::default() };
        let document = Document::parse_with_options(&text, options).map_err(|cause| fail(&cause))?;
        let root = document.root_element();
        if !matches!(root.tag_name().name(), "configuration" | "property") {
            return Err(fail(&format_args!("it holds <{}> in place of <configuration>", root.tag_name().name())));
        }

        let mut pending = vec![root];
        while let Some(node) = pending.pop() {
            let holds_properties = match node.tag_name().name() {
                "property" => {
                    self.properties.extend(property(node, has_stand_ins, &file));
                    false
                }
                "include" => !self.include(node, file.as_deref())?,
                _ => true,
            };
            if holds_properties {
                pending.extend(node.children().rev().filter(Node::is_element));
            }
        }
        Ok(())
    }

    /// Reads the file that an XInclude element names. Returns false if the element's fallback applies instead.
    fn include(&mut self, element: Node, from: Option<&Path>) -> Result<bool, Error> {
        let href = element.attribute("href").unwrap_or_default();
        let refuse = |why: &str| unreadable(from, format_args!("it includes {href:?}, {why}"));
        let from = from.ok_or_else(|| refuse("but only a file may include others"))?;
        let name = href.strip_prefix("file://").or_else(|| href.strip_prefix("file:")).unwrap_or(href);
        if name.contains("://") {
            return Err(refuse("but only local files can be included; copy it here"));
        }
        self.includes += 1;
        if self.includes > INCLUDES_MAX {
            return Err(refuse(&format!("after {INCLUDES_MAX} other inclusions; do the files include each other?")));
        }
        let file = from.parent().unwrap_or(from).join(name);
        if super::is_present(&file) {
            self.read_file(&file).map(|()| true)
        } else if child(element, "fallback").is_some() {
            Ok(false)
        } else {
            Err(refuse("which does not exist"))
        }
    }
}

fn unreadable(file: Option<&Path>, cause: impl Display) -> Error {
    let origin = file.map_or_else(|| "the XML document".to_owned(), |file| format!("{file:?}"));
    Error::Unreadable { origin, cause: cause.to_string().replace(char::is_control, " ") }
}

fn child<'a, 'input>(element: Node<'a, 'input>, name: &str) -> Option<Node<'a, 'input>> {
    element.children().rfind(|child| child.tag_name().name() == name)
}

/// Reads `<property>`, whose fields are either elements or attributes. An empty element is as good as none.
fn property(element: Node, has_stand_ins: bool, file: &Option<Arc<Path>>) -> Option<(String, Entry)> {
    let field = |name: &str| {
        let pieces = child(element, name).into_iter().flat_map(|field| field.descendants());
        let text: String = pieces.filter(Node::is_text).filter_map(|piece| piece.text()).collect();
        let text = if text.is_empty() { element.attribute(name)?.to_owned() } else { text };
        Some(if has_stand_ins { text.chars().map(reveal_control_character).collect() } else { text })
    };
    let is_final = field("final").is_some_and(|text| text.trim() == "true");
    Some((field("name")?.trim().to_owned(), Entry { value: field("value"), is_final, file: file.clone() }))
}

/// Decodes what XML requires (UTF-8, and UTF-16 after a byte order mark), and ISO-8859-1 where it is declared.
fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit)).collect::<Result<_, _>>().ok()
    };
    let first_tag = bytes.split(|&byte| byte == b'>').next()?;
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ if first_tag.windows(10).any(|word| word.eq_ignore_ascii_case(b"ISO-8859-1")) => {
            Some(bytes.iter().copied().map(char::from).collect())
        }
        _ => String::from_utf8(bytes.to_vec()).ok(),
    }
}

/// Replaces references such as `&#1;`, and says whether there were any. Control characters are common as field
/// separators, and Hadoop writes them like this, but the parser knows only XML 1.0, which forbids them.
fn hide_control_characters(text: &mut String) -> bool {
    let stand_in = |piece: &str| {
        let (number, rest) = piece.split_once(';')?;
        let code = number.strip_prefix('x').map_or_else(|| number.parse(), |hex| u32::from_str_radix(hex, 16)).ok()?;
        let character = char::from_u32(STAND_IN_FIRST + char::from_u32(code).filter(|&c| needs_xml_1_1(c))? as u32)?;
        Some(format!("{character}{rest}"))
    };
    if !text.split("&#").skip(1).any(|piece| stand_in(piece).is_some()) {
        return false;
    }
    let mut pieces = text.split("&#");
    let head = pieces.next().map(str::to_owned);
    *text =
        head.into_iter().chain(pieces.map(|piece| stand_in(piece).unwrap_or_else(|| format!("&#{piece}")))).collect();
    true
}

fn reveal_control_character(character: char) -> char {
    let code = u32::from(character).wrapping_sub(STAND_IN_FIRST);
    char::from_u32(code).filter(|&control| needs_xml_1_1(control)).unwrap_or(character)
}

fn needs_xml_1_1(character: char) -> bool {
    character < ' ' && !matches!(character, '\t' | '\n' | '\r')
}

pub(super) fn write(entries: &BTreeMap<String, Entry>) -> String {
    let mut body = String::new();
    let mut version = "1.0";
    for (key, entry) in entries {
        let value = entry.value.as_deref().unwrap_or_default();
        if key.contains(needs_xml_1_1) || value.contains(needs_xml_1_1) {
            version = "1.1";
        }
        // An empty element means "no value"; only an attribute can say "the empty value".
        body += if entry.value.as_deref() == Some("") { "  <property value=\"\">\n" } else { "  <property>\n" };
        write_element(&mut body, "name", key);
        write_element(&mut body, "value", value);
        if entry.is_final {
            write_element(&mut body, "final", "true");
        }
        body += "  </property>\n";
    }
    format!("<?xml version=\"{version}\" encoding=\"UTF-8\"?>\n<configuration>\n{body}</configuration>\n")
}

fn write_element(document: &mut String, name: &str, text: &str) {
    document.extend(["    <", name, ">"]);
    for character in text.chars() {
        match character {
            '<' => *document += "&lt;",
            '>' => *document += "&gt;",
            '&' => *document += "&amp;",
            // Parsers turn every kind of line end into a line feed, unless it is written as a reference.
            _ if character.is_control() || character == '\u{2028}' => {
                write!(document, "&#{};", u32::from(character)).expect("a string takes any text");
            }
            _ => document.push(character),
        }
    }
    document.extend(["</", name, ">\n"]);
}
