//! Exact reads that keep a source's early end (`None`) apart from its errors, which `read_exact` does not.

use std::io::{self, Read};

/// Replaces `into` with the next `count` bytes. It grows as they arrive, so a false count reserves nothing.
pub(crate) fn exactly(source: &mut impl Read, count: usize, into: &mut Vec<u8>) -> io::Result<Option<()>> {
    into.clear();
    Ok((source.take(count as u64).read_to_end(into)? == count).then_some(()))
}

pub(crate) fn array<const COUNT: usize>(source: &mut impl Read) -> io::Result<Option<[u8; COUNT]>> {
    let mut bytes = [0; COUNT];
    let mut filled = 0;
    while filled < COUNT {
        match source.read(&mut bytes[filled..]) {
            Ok(0) => return Ok(None),
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(Some(bytes))
}
