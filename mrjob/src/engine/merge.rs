//! Merges runs through a tree of losers: one comparison for each level and record, nearly always of two integers.

use std::{
    cmp::{Ordering, Reverse},
    hint::select_unpredictable,
    io,
};

use bytes::Bytes;

use super::{
    Means,
    key::{Head, prefetch},
    run::{self, FRAME_BYTES, Frames, Place, Run, RunWriter},
};

/// A place in one run.
struct Cursor {
    frames: Frames,
    records: Bytes,
    start: usize,
    place: Place,
}

impl Cursor {
    /// Steps to the next record, and returns its head.
    #[inline(always)]
    fn advance(&mut self, passed_bytes: &mut u64) -> io::Result<Head> {
        if self.place.end == self.records.len() && !self.next_frame(passed_bytes)? {
            return Ok(Head::END);
        }
        self.start = self.place.end;
        // The processor follows only a few streams by itself.
        prefetch(self.records.as_ptr().wrapping_add(self.start + 128));
        self.place = run::locate_record(&self.records, self.start).ok_or_else(run::damaged)?;
        Ok(Head::of(&self.records[self.place.key.start..], self.place.key.len()))
    }

    #[cold]
    fn next_frame(&mut self, passed_bytes: &mut u64) -> io::Result<bool> {
        *passed_bytes += self.records.len() as u64;
        self.records = self.frames.next().transpose()?.unwrap_or_default();
        self.place = Place::default();
        Ok(!self.records.is_empty())
    }

    #[inline(always)]
    fn key(&self) -> &[u8] {
        &self.records[self.place.key.clone()]
    }

    #[inline(always)]
    fn value(&self) -> &[u8] {
        &self.records[self.place.value()]
    }

    #[inline(always)]
    fn has_lower_value(&self, other: &Self) -> bool {
        let head = |cursor: &Self| Head::of(&cursor.records[cursor.place.key.end..], cursor.place.value().len());
        let (own_head, other_head) = (head(self), head(other));
        if own_head.is_partial() && own_head == other_head {
            self.value() < other.value()
        } else {
            own_head < other_head
        }
    }
}

/// A cursor, as the tree holds it.
#[derive(Clone, Copy)]
struct Player {
    head: Head,
    cursor: usize,
}

/// The records of several runs, in key order.
pub(super) struct Merge {
    cursors: Vec<Cursor>,
    /// The loser of each match. Node `n` is played between `2n` and `2n + 1`, and the cursors follow the last node.
    losers: Vec<Player>,
    winner: Player,
    sorts_values: bool,
    passed_bytes: u64,
}

impl Merge {
    /// Begins at the first key that is not below `start`.
    pub(super) fn new(runs: Vec<Run>, start: &[u8], sorts_values: bool) -> io::Result<Self> {
        let nobody = Player { head: Head::END, cursor: 0 };
        let (count, start_head) = (runs.len(), Head::of(start, start.len()));
        let mut merge =
            Self { cursors: Vec::new(), losers: vec![nobody; count], winner: nobody, sorts_values, passed_bytes: 0 };
        let mut winners = vec![nobody; 2 * count];
        for (index, run) in runs.into_iter().enumerate() {
            let mut cursor =
                Cursor { frames: run.into_frames(), records: Bytes::new(), start: 0, place: Place::default() };
            let mut head = cursor.advance(&mut merge.passed_bytes)?;
            while head < start_head || head == start_head && cursor.key() < start {
                head = cursor.advance(&mut merge.passed_bytes)?;
            }
            winners[count + index] = Player { head, cursor: index };
            merge.cursors.push(cursor);
        }
        for node in (1..count).rev() {
            (winners[node], merge.losers[node]) = merge.play(winners[2 * node], winners[2 * node + 1]);
        }
        merge.winner = winners.get(1).copied().unwrap_or(nobody);
        Ok(merge)
    }

    /// The head of the current record, which is [`Head::END`] when none is left.
    #[inline(always)]
    pub(super) fn head(&self) -> Head {
        self.winner.head
    }

    #[inline(always)]
    pub(super) fn key(&self) -> &[u8] {
        self.cursors[self.winner.cursor].key()
    }

    #[inline(always)]
    pub(super) fn value(&self) -> &[u8] {
        self.cursors[self.winner.cursor].value()
    }

    #[inline(always)]
    pub(super) fn repeats(&self) -> u64 {
        self.cursors[self.winner.cursor].place.repeats
    }

    fn record(&self) -> &[u8] {
        let cursor = &self.cursors[self.winner.cursor];
        &cursor.records[cursor.start..cursor.place.end]
    }

    /// The bytes of the frames that have been read to their end since this was last called.
    pub(super) fn take_passed_bytes(&mut self) -> u64 {
        std::mem::take(&mut self.passed_bytes)
    }

    /// Steps past the current record.
    #[inline(always)]
    pub(super) fn advance(&mut self) -> io::Result<()> {
        let cursor = self.winner.cursor;
        let mut winner = Player { head: self.cursors[cursor].advance(&mut self.passed_bytes)?, cursor };
        let mut node = (self.cursors.len() + cursor) / 2;
        while node > 0 {
            (winner, self.losers[node]) = self.play(winner, self.losers[node]);
            node /= 2;
        }
        self.winner = winner;
        Ok(())
    }

    /// The winner and the loser.
    #[inline(always)]
    fn play(&self, one: Player, other: Player) -> (Player, Player) {
        let other_wins = if (one.head.is_partial() || self.sorts_values) && one.head == other.head {
            let (first, second) = (&self.cursors[one.cursor], &self.cursors[other.cursor]);
            match if one.head.is_partial() { second.key().cmp(first.key()) } else { Ordering::Equal } {
                Ordering::Equal => self.sorts_values && second.has_lower_value(first),
                order => order.is_lt(),
            }
        } else {
            other.head < one.head
        };
        let pick = |first: Player, second: Player| Player {
            head: Head(select_unpredictable(other_wins, first.head.0, second.head.0)),
            cursor: select_unpredictable(other_wins, first.cursor, second.cursor),
        };
        (pick(other, one), pick(one, other))
    }
}

/// Merges the smallest runs until a frame of each that is left fits in half the memory. Also returns how many records
/// that rewrote.
pub(crate) fn narrow(means: Means<'_>, mut runs: Vec<Run>) -> io::Result<(Vec<Run>, u64)> {
    // A wider tree than this no longer fits in the core's cache.
    const WIDTH_MAX: usize = 1_024;
    let width = (means.memory_bytes / 2 / FRAME_BYTES).clamp(2, WIDTH_MAX);
    let mut writer = RunWriter::new(means.scratch);
    let mut record_count = 0;
    while runs.len() > width {
        runs.sort_by_cached_key(|run| Reverse(run.stored_bytes()));
        let mut merged = Vec::new();
        while runs.len() > 1 && runs.len() + merged.len() > width {
            let count = (runs.len() + merged.len() - width + 1).min(width).min(runs.len());
            let mut merge = Merge::new(runs.split_off(runs.len() - count), &[], means.sorts_values)?;
            while merge.head() != Head::END {
                if merge.take_passed_bytes() > 0 {
                    means.control.advance(0)?;
                }
                writer.push(merge.record())?;
                merge.advance()?;
                record_count += 1;
            }
            merged.extend(writer.end_run()?);
        }
        runs.append(&mut merged);
    }
    Ok((runs, record_count))
}
