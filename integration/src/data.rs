//! File contents that a seed reproduces, and a comparison that stays readable when they are large.

/// Bytes without a pattern, so a misplaced chunk cannot pass for the right one.
pub fn seeded_bytes(seed: u64, length_bytes: usize) -> Vec<u8> {
    let mut bytes = vec![0; length_bytes];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Like `assert_eq!`, but names the first difference instead of printing every byte.
#[track_caller]
pub fn assert_same_bytes(actual: &[u8], expected: &[u8], what: &str) {
    if actual != expected {
        let offset = actual.iter().zip(expected).take_while(|(left, right)| left == right).count();
        panic!("{what}: got {} bytes, expected {}, and they differ from offset {offset}", actual.len(), expected.len());
    }
}

/// Valid names that some layer is tempted to decode, split, quote or expand. The last two look alike, and differ.
pub const HARD_NAMES: [&str; 18] = [
    "a b.txt",
    "a%20b.txt",
    "a+b.txt",
    "100%.txt",
    "day=05",
    "a#b",
    "what?",
    "a&b;c",
    "it's",
    "\"quoted\"",
    "<b>bold",
    "$HOME",
    "[1]{2,3}",
    "-dash",
    "größe表.txt",
    "🐘",
    "\u{e9}",
    "e\u{301}",
];
