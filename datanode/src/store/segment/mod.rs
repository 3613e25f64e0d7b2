//! Segment files. Only the newest grows, and only within the run that created it.
//!
//! A segment is sealed by a listing of its records, written beside it once they are all durable. Listings make a start
//! quick, and are never the only copy of anything: a segment without a readable one is scanned, and sealed again.

mod group;
pub(super) mod record;

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::PathBuf,
};

pub(super) use self::group::{Group, GroupCommit};
use self::record::{Listing, Record, SEGMENT_HEADER_BYTES};
use crate::{
    envelope::{about, is_too_new},
    store::remove_if_present,
};

/// A sync that need not record a new size or new blocks is several times quicker, so zeros are written ahead of small
/// groups, this many at a time. For a large group they would cost more than they save.
const ZEROS_AHEAD_BYTES: u32 = 1 << 20;
const SMALL_GROUP_BYTES_MAX: usize = 128 << 10;
/// Zeros are written in pieces, because the page cache takes one write as one unit, and a sync walks all of it.
static ZEROS: [u8; 64 << 10] = [0; _];

/// The directory of segments.
pub(super) struct Segments(pub(super) PathBuf);

impl Segments {
    fn path(&self, number: u32) -> PathBuf {
        self.0.join(format!("{number:010}.segment"))
    }

    fn listing_path(&self, number: u32) -> PathBuf {
        self.path(number).with_extension("listing")
    }

    /// The whole of a segment, and its intact records.
    pub(super) fn read(&self, number: u32) -> io::Result<(Vec<u8>, Listing)> {
        // The run that wrote them may not have synced them, and they are about to be relied on.
        howdah_disk::settle(&self.open(number)?).map_err(about(&self.path(number)))?;
        self.scan(number)
    }

    fn scan(&self, number: u32) -> io::Result<(Vec<u8>, Listing)> {
        let path = self.path(number);
        let bytes = fs::read(&path).map_err(about(&path))?;
        let (listing, broken_count) = record::scan(&bytes).map_err(about(&path))?;
        if broken_count > 0 {
            tracing::warn!("{} has {broken_count} torn or damaged records, which were left out", path.display());
        }
        Ok((bytes, listing))
    }

    /// In the order of their writing.
    pub(super) fn numbers(&self) -> io::Result<Vec<u32>> {
        howdah_disk::open_directory(&self.0)?;
        let mut numbers = Vec::new();
        for file in fs::read_dir(&self.0)? {
            numbers
                .extend(file?.file_name().to_str().and_then(|name| name.strip_suffix(".segment")?.parse::<u32>().ok()));
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// Fails if a newer release has written any of the files. A start asks this before it repairs anything.
    pub(super) fn check_versions(&self) -> io::Result<()> {
        for path in fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path()) {
            let mut head = [0; SEGMENT_HEADER_BYTES as usize];
            let opened = File::open(&path).and_then(|file| file.read_exact_at(&mut head, 0));
            let is_listing = path.extension().is_some_and(|extension| extension == "listing");
            let decode = |()| if is_listing { record::decode_listing(&head) } else { Ok(record::scan(&head)?.0) };
            if let Some(error) = opened.and_then(decode).err().filter(is_too_new) {
                return Err(about(&path)(error));
            }
        }
        Ok(())
    }

    pub(super) fn open(&self, number: u32) -> io::Result<File> {
        let path = self.path(number);
        File::open(&path).map_err(about(&path))
    }

    /// The records of a segment that an earlier run wrote.
    pub(super) fn listing(&self, number: u32) -> io::Result<Listing> {
        self.sealed_listing(number)?.map_or_else(|| self.rescan(number), Ok)
    }

    /// The records of a segment that is about to be removed. It is not synced, since its last sync may have failed.
    pub(super) fn last_listing(&self, number: u32) -> io::Result<Listing> {
        self.sealed_listing(number)?.map_or_else(|| Ok(self.scan(number)?.1), Ok)
    }

    fn sealed_listing(&self, number: u32) -> io::Result<Option<Listing>> {
        let path = self.listing_path(number);
        match fs::read(&path).and_then(|file| record::decode_listing(&file)) {
            Err(error) if is_too_new(&error) => Err(about(&path)(error)),
            listing => Ok(listing.ok()),
        }
    }

    fn rescan(&self, number: u32) -> io::Result<Listing> {
        let (path, (_, listing)) = (self.path(number), self.read(number)?);
        if let Err(error) = self.write_listing(number, &listing) {
            tracing::warn!(%error, "cannot seal {}; the next start will scan it again", path.display());
        }
        Ok(listing)
    }

    fn write_listing(&self, number: u32, listing: &Listing) -> io::Result<()> {
        howdah_disk::replace_file(&self.listing_path(number), &record::encode_listing(listing))
    }

    pub(super) fn create(&self, number: u32) -> io::Result<GrowingSegment> {
        let (path, salt) = (self.path(number), uuid::Uuid::new_v4().as_u64_pair().1);
        remove_if_present(&self.listing_path(number))?;
        howdah_disk::replace_file(&path, &record::segment_header(salt))?;
        let (file, end_bytes) = (File::options().write(true).open(path)?, SEGMENT_HEADER_BYTES);
        Ok(GrowingSegment { number, file, salt, end_bytes, zeroed_bytes: end_bytes, listing: Listing::new() })
    }

    pub(super) fn seal(&self, segment: GrowingSegment) -> io::Result<()> {
        segment.file.set_len(segment.end_bytes.into())?;
        segment.file.sync_data()?;
        self.write_listing(segment.number, &segment.listing)
    }

    /// Durably, because the cancellations that point into the segment are dropped next.
    pub(super) fn remove(&self, number: u32) -> io::Result<()> {
        remove_if_present(&self.listing_path(number))?;
        remove_if_present(&self.path(number))?;
        howdah_disk::sync_directory(&self.0)
    }
}

pub(super) struct GrowingSegment {
    pub(super) number: u32,
    file: File,
    salt: u64,
    pub(super) end_bytes: u32,
    zeroed_bytes: u32,
    listing: Listing,
}

impl GrowingSegment {
    /// Writes a group, and returns its records with their offsets. After a failure the segment must not be used again.
    pub(super) fn append(&mut self, mut group: Group) -> io::Result<&[(u32, Record)]> {
        let (start_bytes, first) = (self.end_bytes, self.listing.len());
        for record in group.records {
            let header = record.header(self.salt, self.end_bytes);
            group.bytes[(self.end_bytes - start_bytes) as usize..][..header.len()].copy_from_slice(&header);
            self.listing.push((self.end_bytes, record));
            self.end_bytes += record.size_bytes();
        }
        assert_eq!((self.end_bytes - start_bytes) as usize, group.bytes.len(), "records misstate their sizes");
        if let Err(error) = self.write(&group.bytes, start_bytes, group.durably) {
            // What was refused should not be found by a scan. The error that matters is the first.
            let _ = self.file.set_len(start_bytes.into());
            return Err(error);
        }
        Ok(&self.listing[first..])
    }

    fn write(&mut self, bytes: &[u8], start_bytes: u32, durably: bool) -> io::Result<()> {
        self.file.write_all_at(bytes, start_bytes.into())?;
        if durably {
            if self.end_bytes > self.zeroed_bytes && bytes.len() <= SMALL_GROUP_BYTES_MAX {
                self.write_zeros_ahead()?;
            }
            self.file.sync_data()?;
        }
        Ok(())
    }

    /// A segment that stays small gets few.
    fn write_zeros_ahead(&mut self) -> io::Result<()> {
        let piece_bytes = ZEROS.len() as u32;
        let goal_bytes = self.end_bytes + self.end_bytes.min(ZEROS_AHEAD_BYTES);
        self.zeroed_bytes = self.end_bytes;
        while self.zeroed_bytes < goal_bytes {
            let zeros = &ZEROS[(self.zeroed_bytes % piece_bytes) as usize..];
            self.file.write_all_at(zeros, self.zeroed_bytes.into())?;
            self.zeroed_bytes += zeros.len() as u32;
        }
        Ok(())
    }
}
