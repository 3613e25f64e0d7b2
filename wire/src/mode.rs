//! Permission modes: nine bits and the sticky bit.

/// Every bit that HDFS keeps.
pub const MASK: u16 = 0o1777;
pub const STICKY: u16 = 0o1000;

/// The mode as `ls -l` shows it, such as `rwxrwxrwt`.
pub fn symbolic(mode: u16) -> String {
    let letter = |(index, letter)| match (mode >> (8 - index) & 1 == 1, index == 8 && mode & STICKY != 0) {
        (true, false) => letter,
        (false, false) => '-',
        (true, true) => 't',
        (false, true) => 'T',
    };
    "rwxrwxrwx".chars().enumerate().map(letter).collect()
}

/// Three permission bits as text, such as `r-x`.
pub fn triple(bits: u8) -> &'static str {
    ["---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"][usize::from(bits & 7)]
}

pub fn parse_triple(text: &str) -> Option<u8> {
    (0..8).find(|bits| triple(*bits) == text)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_sticky_bit_shares_the_last_place() {
        assert_eq!([0o640, 0o1777, 0o1750].map(super::symbolic), ["rw-r-----", "rwxrwxrwt", "rwxr-x--T"]);
    }
}
