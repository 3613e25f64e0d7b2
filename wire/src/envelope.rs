//! The first line of a stored file: `howdah <format> <version> <CRC32C of the body>`.

use std::io;

use crate::checksum::{crc32c, malformed};

/// A kind of stored file.
pub struct Format {
    pub name: &'static str,
    pub version: u32,
}

impl Format {
    pub fn wrap(&self, body: &[u8]) -> Vec<u8> {
        [self.first_line(body).as_bytes(), b"\n", body].concat()
    }

    /// The body, if it is undamaged and in this version of the format.
    pub fn open<'a>(&self, file: &'a [u8]) -> io::Result<&'a [u8]> {
        let (line, body) =
            file.iter().position(|&byte| byte == b'\n').map_or((file, &[][..]), |end| (&file[..end], &file[end + 1..]));
        if line == self.first_line(body).as_bytes() {
            return Ok(body);
        }
        let version = str::from_utf8(line).ok().and_then(|line| line.split(' ').nth(2)?.parse::<u32>().ok());
        Err(match version {
            Some(newer) if newer > self.version => io::Error::new(
                io::ErrorKind::Unsupported,
                format!("it is in version {newer} of its format; run the newer Howdah that wrote it"),
            ),
            _ => malformed("it is damaged; restore it, or move it away"),
        })
    }

    fn first_line(&self, body: &[u8]) -> String {
        format!("howdah {} {} {:08x}", self.name, self.version, crc32c(body))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT: Format = Format { name: "test", version: 1 };

    #[test]
    fn every_flipped_bit_and_every_cut_is_noticed() {
        let file = FORMAT.wrap(b"123456789");
        assert_eq!(file, b"howdah test 1 e3069283\n123456789");
        assert_eq!(FORMAT.open(&file).unwrap(), b"123456789");
        for position in 0..file.len() {
            let mut flipped = file.clone();
            flipped[position] ^= 1;
            assert!(FORMAT.open(&flipped).is_err() && FORMAT.open(&file[..position]).is_err(), "{position}");
        }
    }

    #[test]
    fn a_newer_version_is_told_apart_from_damage() {
        let newer = Format { version: 2, ..FORMAT }.wrap(b"");
        assert!(FORMAT.open(&newer).unwrap_err().to_string().contains("version 2"));
    }
}
