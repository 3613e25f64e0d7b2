//! Order as bytes. The engine calls no comparator: each key is turned into bytes that sort as it does, once.

use std::{borrow::Cow, cmp::Reverse};

use super::Value;

/// Something to sort by. Text and bytes sort by their unsigned bytes, numbers by value, and tuples part by part.
pub trait Order {
    /// Appends bytes that sort as `self` does. Those of one value must never be the start of another's, so that more
    /// can follow them. Calling this on a tuple of other things to sort by gets that right.
    fn order(&self, into: &mut Vec<u8>);
}

/// What records are grouped, sorted and partitioned by. Keys with the same [`Order`] are one group.
pub trait Key<'a>: Value<'a> + Order + Clone {
    /// Whether the bytes of [`Value::encode`] sort as the key does, so that the key need not travel twice.
    const SORTS_AS_ENCODED: bool = false;

    /// Java's `hashCode` of the Writable that stands for the key. It must be the same for all keys of a group.
    fn hash_code(&self) -> i32;
}

/// The partition that Hadoop's `HashPartitioner` gives a `Text` key.
#[inline]
pub fn hash_partition(key: &[u8], reduces: u32) -> u32 {
    if reduces == 1 { 0 } else { partition_of(key.hash_code(), reduces) }
}

#[inline]
pub(crate) fn partition_of(hash_code: i32, reduces: u32) -> u32 {
    (hash_code & i32::MAX).cast_unsigned() % reduces
}

#[inline(always)]
fn join_hashes(hashes: impl IntoIterator<Item = i32>) -> i32 {
    hashes.into_iter().fold(1, |joined: i32, hash| joined.wrapping_mul(31).wrapping_add(hash))
}

/// The same over signed bytes, four at a time so that the multiplications overlap.
#[inline(always)]
fn hash_bytes(bytes: &[u8]) -> i32 {
    let (signed, (fours, rest)) = (|byte: u8| i32::from(byte.cast_signed()), bytes.as_chunks());
    let mut hash = 1_i32;
    for &[a, b, c, d] in fours {
        hash = hash
            .wrapping_mul(31_i32.pow(4))
            .wrapping_add(((signed(a) * 31 + signed(b)) * 31 + signed(c)) * 31 + signed(d));
    }
    for &byte in rest {
        hash = hash.wrapping_mul(31).wrapping_add(signed(byte));
    }
    hash
}

/// A zero becomes `00 ff`, and `00 00` ends the bytes.
impl Order for [u8] {
    #[inline]
    fn order(&self, into: &mut Vec<u8>) {
        for (index, piece) in self.split(|&byte| byte == 0).enumerate() {
            if index > 0 {
                into.extend([0, 0xff]);
            }
            into.extend_from_slice(piece);
        }
        into.extend([0, 0]);
    }
}

impl<T: Order + ?Sized> Order for &T {
    #[inline]
    fn order(&self, into: &mut Vec<u8>) {
        T::order(self, into);
    }
}

/// Implements [`Order`] by something else that has it.
macro_rules! order_as {
    ($($type:ty = |$this:ident| $other:expr;)*) => {$(
        impl Order for $type {
            #[inline]
            fn order(&$this, into: &mut Vec<u8>) {
                $other.order(into);
            }
        }
    )*};
}

order_as! {
    Vec<u8> = |self| self[..];
    str = |self| self.as_bytes();
    String = |self| self.as_bytes();
    Cow<'_, str> = |self| self.as_bytes();
    bool = |self| u8::from(*self);
    usize = |self| *self as u64;
    i32 = |self| (self ^ i32::MIN).cast_unsigned();
    i64 = |self| (self ^ i64::MIN).cast_unsigned();
    // As `total_cmp`: a negative number has all its bits but the sign turned over.
    f64 = |self| self.to_bits().cast_signed() ^ if self.is_sign_negative() { i64::MAX } else { 0 };
}

macro_rules! unsigned {
    ($($integer:ty),*) => {$(
        impl Order for $integer {
            #[inline]
            fn order(&self, into: &mut Vec<u8>) {
                into.extend(self.to_be_bytes());
            }
        }
    )*};
}

unsigned!(u8, u32, u64);

impl Order for () {
    #[inline]
    fn order(&self, _: &mut Vec<u8>) {}
}

/// `None` comes first.
impl<T: Order> Order for Option<T> {
    #[inline]
    fn order(&self, into: &mut Vec<u8>) {
        self.is_some().order(into);
        self.iter().for_each(|value| value.order(into));
    }
}

impl<T: Order> Order for Reverse<T> {
    #[inline]
    fn order(&self, into: &mut Vec<u8>) {
        let start = into.len();
        self.0.order(into);
        into[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

macro_rules! keys {
    ($sorts_as_encoded:literal: $($type:ty),* = |$this:ident| $hash:expr) => {$(
        impl<'a> Key<'a> for $type {
            const SORTS_AS_ENCODED: bool = $sorts_as_encoded;

            #[inline]
            fn hash_code(&$this) -> i32 {
                $hash
            }
        }
    )*};
}

keys!(true: &'a [u8], Vec<u8> = |self| hash_bytes(self));
keys!(true: &'a str, String, Cow<'a, str> = |self| self.as_bytes().hash_code());
keys!(true: () = |self| 0);
keys!(true: bool = |self| (!self).into());
keys!(false: i32 = |self| *self);
keys!(false: i64, u32, u64, usize = |self| *self as i32);
keys!(false: f64 = |self| self.to_bits() as i32);

impl<'a, T: Key<'a>> Key<'a> for Option<T> {
    #[inline]
    fn hash_code(&self) -> i32 {
        self.as_ref().map_or(0, T::hash_code)
    }
}

impl<'a, T: Key<'a>> Key<'a> for Reverse<T> {
    #[inline]
    fn hash_code(&self) -> i32 {
        self.0.hash_code()
    }
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),*))*) => {$(
        impl<$($part: Order),*> Order for ($($part),*) {
            #[inline]
            fn order(&self, into: &mut Vec<u8>) {
                $(self.$index.order(into);)*
            }
        }

        impl<'a, $($part: Key<'a>),*> Key<'a> for ($($part),*) {
            #[inline]
            fn hash_code(&self) -> i32 {
                join_hashes([$(self.$index.hash_code()),*])
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(value: impl Order) -> Vec<u8> {
        let mut bytes = Vec::new();
        value.order(&mut bytes);
        bytes
    }

    #[test]
    fn the_hash_is_hadoops_with_its_signed_bytes() {
        let hashes = [&b"a"[..], b"hello", b"\xff"].map(|key| hash_partition(key, u32::MAX));
        assert_eq!(hashes, [128, 127_791_473, 30]);
    }

    #[test]
    fn bytes_sort_as_their_values_do() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut make = || {
            let mut text = || (0..random.usize(..3)).map(|_| [0, 1, 0xff][random.usize(..3)]).collect::<Vec<u8>>();
            (text(), Reverse(text()), random.bool().then(|| random.i64(-2..2)), Reverse(random.i32(..)))
        };
        for _ in 0..20_000 {
            let (one, other) = (make(), make());
            assert_eq!(bytes(&one).cmp(&bytes(&other)), one.cmp(&other), "{one:?} {other:?}");
        }
        assert!(
            [f64::NEG_INFINITY, -2.5, -1e-9, -0.0, 0.0, 1e-9, 3.0, f64::INFINITY].map(bytes).is_sorted_by(|a, b| a < b)
        );
    }
}
