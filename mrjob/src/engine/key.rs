//! The first bytes of a key as one integer, so that most comparisons and lookups never touch the key itself.

/// How many bytes of a key a [`Head`] holds.
pub(crate) const HEAD_BYTES: usize = 15;

/// A key's first 15 bytes, padded with zeros, and then its length, up to 16.
///
/// Heads order as their keys do. Equal heads mean equal keys unless they are [partial](Self::is_partial).
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Head(pub(super) u128);

/// What to keep of 16 loaded bytes, by the length of the key.
static MASKS: [u128; HEAD_BYTES + 2] = {
    let mut masks = [!0xff; HEAD_BYTES + 2];
    let mut length = 0;
    while length < HEAD_BYTES {
        masks[length] = !(u128::MAX >> (8 * length));
        length += 1;
    }
    masks
};

impl Head {
    /// Greater than the head of any key.
    pub(super) const END: Self = Self(u128::MAX);
    /// Neither the head of a key, nor [`Self::END`].
    pub(super) const NONE: Self = Self(u128::MAX - 1);

    /// The head of `bytes[..length]`. This has no branch on the length if `bytes` has 16 or more.
    #[inline(always)]
    pub(crate) fn of(bytes: &[u8], length: usize) -> Self {
        let loaded = bytes.first_chunk().map_or_else(|| load_short(bytes), |&bytes| u128::from_be_bytes(bytes));
        let length = length.min(HEAD_BYTES + 1);
        Self(loaded & MASKS[length] | length as u128)
    }

    /// The head of `key`, read through `surroundings` if that is where `key` lies.
    #[inline(always)]
    pub(crate) fn within(surroundings: &[u8], key: &[u8]) -> Self {
        let offset = key.as_ptr().addr().wrapping_sub(surroundings.as_ptr().addr());
        let onward = surroundings.get(offset..).filter(|onward| onward.len() > HEAD_BYTES);
        Self::of(onward.unwrap_or(key), key.len())
    }

    /// Whether the key is longer than its head.
    #[inline(always)]
    pub(super) fn is_partial(self) -> bool {
        usize::from(self.0 as u8) == HEAD_BYTES + 1
    }
}

/// Loads fewer than 16 bytes, as the first and the last few, which may overlap.
#[inline(never)]
fn load_short(bytes: &[u8]) -> u128 {
    let joined = |first: u128, last: u128, width: usize| first << (128 - 8 * width) | last << (128 - 8 * bytes.len());
    if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        joined(u64::from_be_bytes(first).into(), u64::from_be_bytes(last).into(), 8)
    } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        joined(u32::from_be_bytes(first).into(), u32::from_be_bytes(last).into(), 4)
    } else {
        u128::from((0..3).fold(0, |loaded, index| loaded << 8 | u32::from(*bytes.get(index).unwrap_or(&0)))) << 104
    }
}

/// Asks for the cache line at `address`, which may be any address at all.
#[inline(always)]
pub(super) fn prefetch<T>(address: *const T) {
    // SAFETY: SSE is part of x86-64, and a prefetch neither faults nor reads anything that the program can observe.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
