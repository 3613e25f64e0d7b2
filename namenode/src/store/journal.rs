//! The journal's files. A command is committed once [`Journal::append`] has returned.
//!
//! Segments are named after the index of their first command, and follow each other without a gap. The open one is
//! zero-filled ahead of its end, so that most syncs change no file-system metadata.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use super::{
    StoreError,
    segment::{self, Damage, Frame, Marker, Segment},
};

/// A segment is the unit of trimming, and is read whole at a start.
const SEGMENT_BYTES_TARGET: u64 = 16 << 20;
/// Small enough that the sync which carries the zeros takes about a millisecond.
const FILL_STEP_BYTES: u64 = 256 << 10;
const EXTENSION: &str = "segment";

pub(crate) struct Journal {
    directory: PathBuf,
    open: OpenSegment,
    next_index: u64,
    segment_commands_target: u64,
}

struct OpenSegment {
    file: File,
    first_index: u64,
    marker: Marker,
    end: u64,
    filled: u64,
}

#[derive(Debug)]
pub(crate) enum AppendError {
    /// The group is not in the journal, and a later one may succeed.
    NoRoom(io::Error),
    /// The group may or may not be durable, and a second sync would not tell. Nothing more may be appended.
    Unknown(io::Error),
}

impl Journal {
    /// Starts a journal whose first command will have `first_index`.
    pub(super) fn create(directory: &Path, first_index: u64) -> io::Result<Self> {
        howdah_disk::create_directory(directory)?;
        Ok(Self::new(directory, OpenSegment::create(directory, first_index)?, first_index))
    }

    fn new(directory: &Path, open: OpenSegment, next_index: u64) -> Self {
        Self { directory: directory.to_owned(), open, next_index, segment_commands_target: u64::MAX }
    }

    /// Also ends a segment once it has this many commands, so that frequent checkpoints can trim as often.
    pub(crate) fn with_segments_of(self, commands: u64) -> Self {
        Self { segment_commands_target: commands, ..self }
    }

    /// Hands `replay` every frame that reaches past index `applied`, cuts a torn tail, and gets ready to append.
    pub(super) fn open(
        directory: &Path,
        applied: u64,
        mut replay: impl FnMut(&Frame<'_>) -> Result<(), String>,
    ) -> Result<Self, StoreError> {
        howdah_disk::open_directory(directory).map_err(StoreError::at(directory))?;
        let starts = segment_starts(directory).map_err(StoreError::at(directory))?;
        if let Some(newest) = starts.last().map(|&start| segment_path(directory, start)) {
            File::open(&newest).and_then(|file| howdah_disk::settle(&file)).map_err(StoreError::at(&newest))?;
        }
        let needed = &starts[starts.partition_point(|&start| start <= applied + 1).saturating_sub(1)..];
        let mut next_index = needed.first().map_or(0, |&start| start.min(applied + 1));
        let mut last = None;
        for &start in needed {
            let path = segment_path(directory, start);
            let damaged = |cause: String| StoreError::Damaged { path: path.clone(), cause };
            let bytes = fs::read(&path).map_err(StoreError::at(&path))?;
            let segment = Segment::parse(&bytes).map_err(|damage| damaged(damage.to_string()))?;
            let follows = |index, expected| match index == expected {
                true => Ok(()),
                false => Err(damaged(format!("command {index} stands where command {expected} should"))),
            };
            follows(start, next_index)?;
            for frame in &segment.frames {
                follows(frame.first_index, next_index)?;
                next_index += u64::from(frame.count);
                if next_index > applied + 1 {
                    replay(frame).map_err(damaged)?;
                }
            }
            last = Some((path, start, segment.marker, segment.end as u64));
        }
        let Some((path, first_index, marker, end)) = last.filter(|_| next_index > applied) else {
            let cause = "it ends before the last checkpoint".to_owned();
            return Err(StoreError::Damaged { path: directory.to_owned(), cause });
        };
        let open = OpenSegment::reopen(&path, first_index, marker, end).map_err(StoreError::at(&path))?;
        Ok(Self::new(directory, open, next_index))
    }

    /// Makes `count` encoded commands durable, as one frame and with one sync.
    pub(crate) fn append(&mut self, commands: &[u8], count: u32) -> Result<(), AppendError> {
        let commands_held = self.next_index - self.open.first_index;
        if self.open.end >= SEGMENT_BYTES_TARGET || commands_held >= self.segment_commands_target {
            // Once the new segment has its name, only the directory's sync can have failed.
            let is_named = |journal: &Self| segment_path(&journal.directory, journal.next_index).exists();
            self.roll().map_err(|error| {
                if is_named(self) && !howdah_disk::is_shortage(&error) {
                    AppendError::Unknown(error)
                } else {
                    AppendError::NoRoom(error)
                }
            })?;
        }
        let open = &mut self.open;
        let frame = Frame { first_index: self.next_index, count, commands }.encode(open.marker);
        let end = open.end + frame.len() as u64;
        if end > open.filled {
            let filled = end.next_multiple_of(FILL_STEP_BYTES);
            open.file
                .write_all_at(&vec![0; (filled - open.filled) as usize], open.filled)
                .map_err(AppendError::NoRoom)?;
            open.filled = filled;
        }
        open.file.write_all_at(&frame, open.end).and_then(|()| open.file.sync_data()).map_err(AppendError::Unknown)?;
        open.end = end;
        self.next_index += u64::from(count);
        Ok(())
    }

    pub(super) fn roll(&mut self) -> io::Result<()> {
        OpenSegment::create(&self.directory, self.next_index).map(|open| self.open = open)
    }
}

impl OpenSegment {
    fn create(directory: &Path, first_index: u64) -> io::Result<Self> {
        let (path, marker) = (segment_path(directory, first_index), crate::random_u64().to_be_bytes());
        howdah_disk::replace_file(&path, &segment::header(marker))?;
        let end = segment::HEADER_BYTES as u64;
        Ok(Self { file: File::options().write(true).open(path)?, first_index, marker, end, filled: end })
    }

    /// Cuts what follows the last good frame, so that none of it can turn up behind a later one.
    fn reopen(path: &Path, first_index: u64, marker: Marker, end: u64) -> io::Result<Self> {
        let file = File::options().write(true).open(path)?;
        file.set_len(end)?;
        file.sync_data()?;
        Ok(Self { file, first_index, marker, end, filled: end })
    }
}

/// The index of the oldest command that the journal holds or would hold, if there is a journal. Changes nothing, and
/// refuses a journal of which a newer release has written any part.
pub(super) fn oldest_index(directory: &Path) -> Result<Option<u64>, StoreError> {
    let starts = segment_starts(directory).map_err(StoreError::at(directory))?;
    for &start in &starts {
        let (path, mut header) = (segment_path(directory, start), [0; segment::HEADER_BYTES]);
        // Any other trouble matters only if the segment is needed.
        if File::open(&path).and_then(|file| file.read_exact_at(&mut header, 0)).is_ok()
            && let Err(Damage::TooNew(version)) = Segment::parse(&header)
        {
            return Err(StoreError::TooNew { path, version });
        }
    }
    Ok(starts.first().copied())
}

/// Deletes the segments that hold nothing after `index`. Safe beside a running journal.
pub(super) fn trim(directory: &Path, index: u64) -> io::Result<()> {
    for pair in segment_starts(directory)?.windows(2).take_while(|pair| pair[1] <= index + 1) {
        fs::remove_file(segment_path(directory, pair[0]))?;
        howdah_disk::sync_directory(directory)?;
    }
    Ok(())
}

fn segment_path(directory: &Path, first_index: u64) -> PathBuf {
    directory.join(format!("{first_index:020}.{EXTENSION}"))
}

fn segment_starts(directory: &Path) -> io::Result<Vec<u64>> {
    let mut starts = Vec::new();
    if directory.try_exists()? {
        for entry in fs::read_dir(directory)? {
            let name = entry?.file_name();
            let start =
                name.to_str().and_then(|name| name.split_once('.')).filter(|(_, extension)| *extension == EXTENSION);
            starts.extend(start.and_then(|(start, _)| start.parse::<u64>().ok()));
        }
    }
    starts.sort_unstable();
    Ok(starts)
}
