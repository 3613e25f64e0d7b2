//! The values of records: how they travel from map to reduce, and how they print.

use howdah_formats::vint;

/// A value that may borrow from the bytes that it was decoded from.
pub trait Value<'a>: Sized {
    /// Exactly how many bytes [`encode`](Self::encode) appends.
    fn encoded_bytes(&self) -> usize;

    fn encode(&self, into: &mut Vec<u8>);

    /// Reads what [`encode`](Self::encode) wrote, which is all of `bytes`.
    fn decode(bytes: &'a [u8]) -> Option<Self>;

    /// Appends the value as it stands in a line of output.
    fn print(&self, into: &mut Vec<u8>);
}

impl Value<'_> for i64 {
    #[inline]
    fn encoded_bytes(&self) -> usize {
        vint::encoded_bytes(*self)
    }

    #[inline]
    fn encode(&self, into: &mut Vec<u8>) {
        vint::write(*self, into);
    }

    #[inline]
    fn decode(mut bytes: &[u8]) -> Option<Self> {
        vint::read(&mut bytes)
    }

    #[inline]
    fn print(&self, into: &mut Vec<u8>) {
        into.extend_from_slice(itoa::Buffer::new().format(*self).as_bytes());
    }
}

impl<'a> Value<'a> for &'a [u8] {
    #[inline]
    fn encoded_bytes(&self) -> usize {
        self.len()
    }

    #[inline]
    fn encode(&self, into: &mut Vec<u8>) {
        into.extend_from_slice(self);
    }

    #[inline]
    fn decode(bytes: &'a [u8]) -> Option<Self> {
        Some(bytes)
    }

    #[inline]
    fn print(&self, into: &mut Vec<u8>) {
        self.encode(into);
    }
}
