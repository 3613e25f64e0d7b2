//! The rows of a page as small numbers.
//!
//! Rows with neighbouring ids were made at about the same time, so their times, parents, blocks and stamps are close
//! too. Each is stored as its distance from a base, in as many bytes as that column needs in that page. Rows are of one
//! width, so any is read without the others. A number that does not fit has the page packed anew.
//!
//! These bytes are also what a checkpoint stores, so a start has nothing to decode.

use std::{hint::black_box, marker::PhantomData};

use serde::{Deserialize, Serialize};

use crate::table::{Rows, Table};

/// Numbers below this stand for "none" and the like. They are stored as they are, and so widen no column.
pub(crate) const MARKS: u64 = 3;
/// A cell is read as the word that ends with it, so this much comes before the first.
const WORD_BYTES: usize = 8;

/// A row that is `N` numbers.
pub(crate) trait Numbers<const N: usize>: Copy {
    fn to_numbers(self) -> [u64; N];
    fn from_numbers(numbers: [u64; N]) -> Self;
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[repr(Rust, packed(2))]
struct Column {
    base: u64,
    /// Where in a row its cell ends.
    end: u8,
    /// 64, less the bits of a cell.
    spare_bits: u8,
}

impl Column {
    /// The narrowest for `numbers`, with a little room below them and most of it above.
    fn fitting(numbers: impl Iterator<Item = u64> + Clone, start: u8) -> Self {
        let numbers = numbers.filter(|&number| number >= MARKS);
        let highest_base = numbers.clone().min().unwrap_or(MARKS) - MARKS;
        let cell_max = numbers.max().unwrap_or(MARKS) - highest_base;
        let spare_bytes = cell_max.leading_zeros() as u8 / 8;
        let room = (u64::MAX >> (8 * spare_bytes)) - cell_max;
        Self { base: highest_base.saturating_sub(room / 8), end: start + 8 - spare_bytes, spare_bits: 8 * spare_bytes }
    }

    /// `row` starts a word early.
    #[inline]
    fn read(self, row: &[u8]) -> u64 {
        let word = row[self.end.into()..].first_chunk().expect("a row has all its cells");
        let cell = u64::from_le_bytes(*word) >> self.spare_bits;
        cell + if cell < MARKS { 0 } else { self.base }
    }

    /// Does nothing if the number does not fit.
    #[inline]
    fn write(self, row: &mut [u8], number: u64) -> Option<()> {
        let cell = if number < MARKS { number } else { number.checked_sub(self.base).filter(|&cell| cell >= MARKS)? };
        let word = row[self.end.into()..].first_chunk_mut().expect("a row has all its cells");
        let before = u64::from_le_bytes(*word) & !(u64::MAX << self.spare_bits);
        (cell <= u64::MAX >> self.spare_bits).then(|| *word = (cell << self.spare_bits | before).to_le_bytes())
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound(serialize = "[Column; N]: Serialize", deserialize = "[Column; N]: Deserialize<'de>"))]
pub(crate) struct Packed<T, const N: usize> {
    columns: [Column; N],
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    row: PhantomData<T>,
}

impl<T: Numbers<N>, const N: usize> Default for Packed<T, N> {
    fn default() -> Self {
        Self::of(&[])
    }
}

impl<T: Numbers<N>, const N: usize> Packed<T, N> {
    fn of(rows: &[[u64; N]]) -> Self {
        let mut row_bytes = 0;
        let columns = std::array::from_fn(|index| {
            let column = Column::fitting(rows.iter().map(|row| row[index]), row_bytes);
            row_bytes = column.end;
            column
        });
        let bytes = vec![0; WORD_BYTES + rows.len() * usize::from(row_bytes)];
        let mut packed = Self { columns, bytes, row: PhantomData };
        for (rank, &numbers) in rows.iter().enumerate() {
            packed.write(rank, numbers).expect("the columns were made to fit");
        }
        packed
    }

    #[inline]
    pub(crate) fn get(&self, rank: usize) -> T {
        T::from_numbers(self.read(rank))
    }

    pub(crate) fn set(&mut self, rank: usize, row: T) {
        if self.write(rank, row.to_numbers()).is_none() {
            let count = (self.bytes.len() - WORD_BYTES) / self.row_bytes();
            let numbers_at = |other| if other == rank { row.to_numbers() } else { self.read(other) };
            *self = Self::of(&Vec::from_iter((0..count).map(numbers_at)));
        }
    }

    #[inline]
    fn read(&self, rank: usize) -> [u64; N] {
        let row = &self.bytes[rank * self.row_bytes()..];
        std::array::from_fn(|index| self.columns[index].read(row))
    }

    /// May stop halfway through a row that does not fit.
    fn write(&mut self, rank: usize, numbers: [u64; N]) -> Option<()> {
        let start = rank * self.row_bytes();
        let row = &mut self.bytes[start..];
        self.columns.iter().zip(numbers).try_for_each(|(column, number)| column.write(row, number))
    }

    #[inline]
    fn row_bytes(&self) -> usize {
        self.columns[N - 1].end.into()
    }
}

impl<T: Numbers<N>, const N: usize> Rows for Packed<T, N> {
    type Row = T;

    fn insert(&mut self, rank: usize, row: T) {
        let (row_bytes, former_end) = (self.row_bytes(), self.bytes.len());
        let start = WORD_BYTES + rank * row_bytes;
        self.bytes.resize(former_end + row_bytes, 0);
        self.bytes.copy_within(start..former_end, start + row_bytes);
        self.set(rank, row);
    }

    fn remove(&mut self, rank: usize) -> T {
        let (row, start) = (self.get(rank), WORD_BYTES + rank * self.row_bytes());
        self.bytes.drain(start..start + self.row_bytes());
        row
    }

    fn shrink_to_fit(&mut self) {
        self.bytes.shrink_to_fit();
    }

    fn touch(&self, rank: usize) {
        black_box(self.bytes.get(WORD_BYTES + rank * self.row_bytes()).copied());
    }
}

impl<K: Into<u64> + TryFrom<u64>, T: Numbers<N>, const N: usize> Table<K, Packed<T, N>> {
    #[inline]
    pub(crate) fn get(&self, key: K) -> Option<T> {
        self.find(key).map(|(rows, rank)| rows.get(rank))
    }

    /// Changes a row that exists.
    pub(crate) fn edit(&mut self, key: K, edit: impl FnOnce(T) -> T) {
        let (rows, rank) = self.find_mut(key).expect("the row was looked up before");
        rows.set(rank, edit(rows.get(rank)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Numbers<3> for [u64; 3] {
        fn to_numbers(self) -> Self {
            self
        }

        fn from_numbers(numbers: Self) -> Self {
            numbers
        }
    }

    #[test]
    fn behaves_as_a_list_whatever_the_numbers() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let centres = [0, random.u64(..) >> random.u32(..64), u64::MAX];
            let (mut packed, mut model) = (Packed::default(), Vec::new());
            for step in 0..200 {
                let row = centres.map(|centre| match random.u8(..8) {
                    0 => random.u64(..=MARKS),
                    _ => centre ^ random.u64(..) >> 63_u32.saturating_sub(step / 3),
                });
                let rank = random.usize(..=model.len());
                match random.u8(..4) {
                    0 if rank < model.len() => assert_eq!(packed.remove(rank), model.remove(rank), "seed {seed}"),
                    1 if rank < model.len() => {
                        packed.set(rank, row);
                        model[rank] = row;
                    }
                    _ => {
                        packed.insert(rank, row);
                        model.insert(rank, row);
                    }
                }
                packed = postcard::from_bytes(&postcard::to_stdvec(&packed).unwrap()).unwrap();
                assert!((0..model.len()).map(|rank| packed.get(rank)).eq(model.iter().copied()), "seed {seed}");
            }
        }
    }

    #[test]
    fn a_column_is_as_wide_as_its_spread_and_marks_do_not_count() {
        let mut packed = Packed::default();
        for rank in 0..256 {
            let time_ms = if rank % 9 == 0 { 0 } else { 1_800_000_000_000 + rank * 200 };
            packed.insert(rank as usize, [7, time_ms, (1 << 30) - rank * 60_000]);
        }
        assert_eq!(packed.columns.map(|column| column.end), [1, 3, 6]);
    }
}
