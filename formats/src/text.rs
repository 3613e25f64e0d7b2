//! Text as a Java job sees it: how bytes become characters, and where words end.

use std::borrow::Cow;

use wide::u8x16;

/// Reads `bytes` as UTF-8, putting U+FFFD for each fault exactly where Hadoop's `Text` does.
///
/// Java differs from Rust's lossy decoding in one way: an encoded surrogate is one fault, not three.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    let mut repaired = String::new();
    let mut rest = bytes;
    while let Some(chunk) = rest.utf8_chunks().next() {
        if chunk.valid().len() == bytes.len() {
            return Cow::Borrowed(chunk.valid());
        }
        repaired.push_str(chunk.valid());
        rest = &rest[chunk.valid().len()..];
        let fault_bytes = match rest {
            [] => break,
            [0xed, 0xa0..=0xbf, 0x80..=0xbf, ..] => 3,
            [0xed, 0xa0..=0xbf, ..] => 2,
            _ => chunk.invalid().len(),
        };
        repaired.push(char::REPLACEMENT_CHARACTER);
        rest = &rest[fault_bytes..];
    }
    Cow::Owned(repaired)
}

/// The runs of bytes between spaces, tabs, line ends and form feeds, as Java's `StringTokenizer` finds them.
///
/// The result is that of `str::split_ascii_whitespace`. This looks at 64 bytes at a time, so that the length of a word
/// costs no mispredicted branch.
#[inline]
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut words = Words { text, window_start: 0, edges: 0, ends_in_word: false };
    words.load_window();
    words
}

const WINDOW_BYTES: usize = 64;
const LANE_BYTES: usize = 16;

struct Words<'a> {
    text: &'a [u8],
    window_start: usize,
    /// A bit for each byte of the window, not yet passed, at which a word starts or a gap does.
    edges: u64,
    ends_in_word: bool,
}

impl Words<'_> {
    #[inline(always)]
    fn load_window(&mut self) {
        let in_word = (0..WINDOW_BYTES)
            .step_by(LANE_BYTES)
            .fold(0, |bits, lane| bits | u64::from(word_bits(self.text, self.window_start + lane)) << lane);
        self.edges = in_word ^ (in_word << 1 | u64::from(self.ends_in_word));
        self.ends_in_word = in_word >> 63 == 1;
    }

    #[inline(always)]
    fn next_edge(&mut self) -> Option<usize> {
        while self.edges == 0 {
            if self.window_start + WINDOW_BYTES > self.text.len() {
                return None;
            }
            self.window_start += WINDOW_BYTES;
            self.load_window();
        }
        let edge = self.window_start + self.edges.trailing_zeros() as usize;
        self.edges &= self.edges - 1;
        Some(edge)
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let start = self.next_edge()?;
        self.text.get(start..self.next_edge()?)
    }
}

/// A bit for each of the 16 bytes from `start` that is part of a word. Those past the end of `text` are not.
#[inline(always)]
fn word_bits(text: &[u8], start: usize) -> u32 {
    let Some(last_start) = text.len().checked_sub(LANE_BYTES) else {
        let rest = text.get(start..).unwrap_or_default();
        return rest.iter().rev().fold(0, |bits, byte| bits << 1 | u32::from(!byte.is_ascii_whitespace()));
    };
    // Near the end, the load steps back to stay inside the text, and the shift drops what it saw twice.
    let loaded_start = start.min(last_start);
    let lane = u8x16::from_array(*text[loaded_start..].first_chunk().expect("a whole lane is left"));
    let is = |byte| lane.simd_eq(u8x16::splat(byte));
    let gaps = (is(b' ') | is(b'\t') | is(b'\n') | is(b'\r') | is(b'\x0c')).to_bitmask();
    (!gaps & 0xffff) >> (start - loaded_start).min(LANE_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn faults_are_replaced_as_java_replaces_them() {
        assert!(matches!(decode_text("größe表".as_bytes()), Cow::Borrowed("größe表")));
        let cases: [(&[u8], &str); 7] = [
            (b"", ""),
            (b"gr\xf6\xdfe", "gr??e"),
            (b"\xe8\xa1 x\xe8", "? x?"),
            (b"\xc0\x80", "??"),
            (b"\xed\xa0\x80\xed\xb0\x80", "??"),
            (b"\xed\xa0x", "?x"),
            (b"\xf4\x90\x80\x80", "????"),
        ];
        for (bytes, expected) in cases {
            assert_eq!(decode_text(bytes), expected.replace('?', "\u{fffd}"));
        }
    }

    #[test]
    fn words_are_those_of_the_standard_library() {
        for seed in 0..5_000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let letters = "a".repeat(random.usize(..200));
            let alphabet: Vec<char> = " \t\n\r\x0c\x0b\0\u{a0}表".chars().chain(letters.chars()).collect();
            let text: String = (0..random.usize(..200)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            assert!(words(text.as_bytes()).eq(text.split_ascii_whitespace().map(str::as_bytes)), "seed {seed}");
        }
    }
}
