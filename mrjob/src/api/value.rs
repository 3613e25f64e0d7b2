//! The fields of records: how they travel from map to reduce, and how they print.

use std::{borrow::Cow, cmp::Reverse};

use howdah_formats::{java_float, vint};

/// A key or value, which may borrow from the bytes that it was decoded from.
///
/// Text, bytes, numbers, `bool`, `()`, `Option` and tuples are values. A tuple prints with tabs between its parts, and
/// a float as Java prints it. The easiest way to make a type of your own one is to go through a tuple.
pub trait Value<'a>: Sized {
    /// Whether the value takes no place in a line of output, as Hadoop's `NullWritable` does.
    const IS_NOTHING: bool = false;

    fn encode(&self, into: &mut Vec<u8>);

    /// Reads what [`encode`](Self::encode) wrote, which is all of `bytes`.
    fn decode(bytes: &'a [u8]) -> Option<Self>;

    /// Appends the value as it stands in a line of output.
    fn print(&self, into: &mut Vec<u8>);

    /// Exactly how many bytes [`encode`](Self::encode) appends. By default that is called to find out.
    fn encoded_bytes(&self) -> usize {
        let mut bytes = Vec::new();
        self.encode(&mut bytes);
        bytes.len()
    }

    /// What [`encode`](Self::encode) appends, if the value already holds that.
    #[inline(always)]
    fn as_encoded(&self) -> Option<&[u8]> {
        None
    }
}

/// Appends a value after its length, so that something may follow it.
#[inline(always)]
pub(super) fn encode_counted<'a>(value: &impl Value<'a>, into: &mut Vec<u8>) {
    vint::write(value.encoded_bytes() as i64, into);
    value.encode(into);
}

/// Takes what [`encode_counted`] wrote off the front of `bytes`, less the length.
#[inline(always)]
pub(super) fn take_counted<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = vint::read(bytes)?.try_into().ok()?;
    bytes.split_off(..length)
}

/// The general check costs a call, which is most of the time for short text.
#[inline(always)]
fn as_str(bytes: &[u8]) -> Option<&str> {
    // SAFETY: ASCII is valid UTF-8.
    if bytes.is_ascii() { Some(unsafe { str::from_utf8_unchecked(bytes) }) } else { str::from_utf8(bytes).ok() }
}

/// Only an implementation of [`Value`] whose methods disagree can cause this.
#[cold]
pub(super) fn undecodable() -> anyhow::Error {
    anyhow::anyhow!("a key or value does not decode as the job's type")
}

/// Implements [`Value`] by an expression for each method.
macro_rules! value {
    ($type:ty, |$this:ident, $into:ident, $bytes:ident| {
        encode: $encode:expr, decode: $decode:expr, print: $print:expr, length: $length:expr, $($more:item)*
    }) => {
        impl<'a> Value<'a> for $type {
            #[inline(always)]
            fn encode(&$this, $into: &mut Vec<u8>) {
                $encode
            }

            #[inline(always)]
            fn decode($bytes: &'a [u8]) -> Option<Self> {
                $decode
            }

            #[inline(always)]
            fn print(&$this, $into: &mut Vec<u8>) {
                $print
            }

            #[inline(always)]
            fn encoded_bytes(&$this) -> usize {
                $length
            }

            $($more)*
        }
    };
}

macro_rules! strings {
    ($($type:ty = |$bytes:ident| $decode:expr;)*) => {$(
        value!($type, |self, into, $bytes| {
            encode: into.extend_from_slice(self.as_ref()),
            decode: $decode,
            print: self.encode(into),
            length: self.len(),
            #[inline(always)]
            fn as_encoded(&self) -> Option<&[u8]> {
                Some(self.as_ref())
            }
        });
    )*};
}

strings! {
    &'a [u8] = |bytes| Some(bytes);
    Vec<u8> = |bytes| Some(bytes.into());
    &'a str = |bytes| as_str(bytes);
    String = |bytes| as_str(bytes).map(Into::into);
}

value!(Cow<'a, str>, |self, into, bytes| {
    encode: into.extend_from_slice(self.as_bytes()),
    decode: as_str(bytes).map(Into::into),
    print: self.encode(into),
    length: self.len(),
});

macro_rules! integers {
    ($($integer:ty),*) => {$(
        value!($integer, |self, into, bytes| {
            encode: vint::write(*self as i64, into),
            decode: vint::read(&mut { bytes }).map(|number| number as Self),
            print: into.extend_from_slice(itoa::Buffer::new().format(*self).as_bytes()),
            length: vint::encoded_bytes(*self as i64),
        });
    )*};
}

integers!(i32, i64, u32, u64, usize);

value!(u128, |self, into, bytes| {
    encode: into.extend(self.to_be_bytes()),
    decode: bytes.try_into().ok().map(Self::from_be_bytes),
    print: into.extend_from_slice(itoa::Buffer::new().format(*self).as_bytes()),
    length: size_of::<Self>(),
});

value!(f64, |self, into, bytes| {
    encode: into.extend(self.to_be_bytes()),
    decode: bytes.try_into().ok().map(Self::from_be_bytes),
    print: into.extend_from_slice(java_float(*self).as_bytes()),
    length: size_of::<Self>(),
});

value!(bool, |self, into, bytes| {
    encode: into.push((*self).into()),
    decode: bytes.first().map(|&byte| byte != 0),
    print: into.extend_from_slice(if *self { b"true" } else { b"false" }),
    length: 1,
});

value!((), |self, _into, _bytes| {
    encode: (),
    decode: Some(()),
    print: (),
    length: 0,
    const IS_NOTHING: bool = true;
});

/// `None` prints as nothing.
impl<'a, T: Value<'a>> Value<'a> for Option<T> {
    #[inline]
    fn encode(&self, into: &mut Vec<u8>) {
        if let Some(value) = self {
            into.push(1);
            value.encode(into);
        }
    }

    #[inline]
    fn decode(bytes: &'a [u8]) -> Option<Self> {
        bytes.get(1..).map_or(Some(None), |bytes| T::decode(bytes).map(Some))
    }

    #[inline]
    fn print(&self, into: &mut Vec<u8>) {
        self.iter().for_each(|value| value.print(into));
    }

    #[inline]
    fn encoded_bytes(&self) -> usize {
        self.as_ref().map_or(0, |value| 1 + value.encoded_bytes())
    }
}

impl<'a, T: Value<'a>> Value<'a> for Reverse<T> {
    #[inline]
    fn encode(&self, into: &mut Vec<u8>) {
        self.0.encode(into);
    }

    #[inline]
    fn decode(bytes: &'a [u8]) -> Option<Self> {
        T::decode(bytes).map(Self)
    }

    #[inline]
    fn print(&self, into: &mut Vec<u8>) {
        self.0.print(into);
    }

    #[inline]
    fn encoded_bytes(&self) -> usize {
        self.0.encoded_bytes()
    }
}

/// Each part but the last follows its length.
macro_rules! tuples {
    ($(($($part:ident $index:tt),*; $last:ident $last_index:tt))*) => {$(
        impl<'a, $($part: Value<'a>,)* $last: Value<'a>> Value<'a> for ($($part,)* $last) {
            #[inline]
            fn encode(&self, into: &mut Vec<u8>) {
                $(encode_counted(&self.$index, into);)*
                self.$last_index.encode(into);
            }

            #[inline]
            fn decode(mut bytes: &'a [u8]) -> Option<Self> {
                Some(($($part::decode(take_counted(&mut bytes)?)?,)* $last::decode(bytes)?))
            }

            #[inline]
            fn print(&self, into: &mut Vec<u8>) {
                $(self.$index.print(into); into.push(b'\t');)*
                self.$last_index.print(into);
            }

            #[inline]
            fn encoded_bytes(&self) -> usize {
                let counted = [$(self.$index.encoded_bytes()),*].map(|bytes| vint::encoded_bytes(bytes as i64) + bytes);
                counted.into_iter().sum::<usize>() + self.$last_index.encoded_bytes()
            }
        }
    )*};
}

tuples!((A 0; B 1) (A 0, B 1; C 2) (A 0, B 1, C 2; D 3) (A 0, B 1, C 2, D 3; E 4));

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_read_back_and_print() {
        let long = "é".repeat(100);
        let value = (&*long, Reverse(-300), (u64::MAX, true, 1e7), None::<i32>, Some(&b"\0"[..]));
        let (mut bytes, mut text) = (Vec::new(), Vec::new());
        value.encode(&mut bytes);
        value.print(&mut text);
        assert_eq!((bytes.len(), Value::decode(&bytes)), (value.encoded_bytes(), Some(value)));
        assert_eq!(text, format!("{long}\t-300\t{}\ttrue\t1.0E7\t\t\0", u64::MAX).as_bytes());
    }
}
