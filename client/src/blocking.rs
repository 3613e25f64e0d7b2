//! The reader and the writer for plain threads, such as those that run map tasks.
//!
//! The calling thread drives each operation itself, so bytes go straight to or from its buffer, and local replicas
//! are read without a hop to another thread. The runtime must stay alive, with a thread of its own to serve sockets.

use std::io;

use tokio::runtime::Handle;

use crate::read::DiskWait;
use crate::{FileReader, FileWriter, Result};

/// A [`FileReader`] as [`io::Read`], [`io::BufRead`] and [`io::Seek`]. Panics if used from async code.
#[derive(Debug)]
pub struct BlockingReader {
    reader: FileReader,
    runtime: Handle,
}

impl FileReader {
    /// Turns this reader into one for a plain thread. Call this inside the runtime.
    pub fn into_blocking(mut self) -> BlockingReader {
        self.set_disk_wait(DiskWait::InPlace);
        BlockingReader { reader: self, runtime: Handle::current() }
    }
}

impl BlockingReader {
    /// The file's length when it was opened.
    pub fn length_bytes(&self) -> u64 {
        self.reader.length_bytes()
    }
}

impl io::Read for BlockingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.runtime.block_on(self.reader.read_into(buffer))?)
    }
}

impl io::BufRead for BlockingReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.reader.buffered().is_empty() {
            self.runtime.block_on(self.reader.fill())?;
        }
        Ok(self.reader.buffered())
    }

    fn consume(&mut self, amount: usize) {
        self.reader.set_position(self.reader.position() + amount as u64);
    }
}

impl io::Seek for BlockingReader {
    fn seek(&mut self, target: io::SeekFrom) -> io::Result<u64> {
        self.reader.seek_to(target)
    }
}

/// A [`FileWriter`] as [`io::Write`]. It needs no further buffering. Panics if used from async code.
#[derive(Debug)]
pub struct BlockingWriter {
    writer: FileWriter,
    runtime: Handle,
}

impl FileWriter {
    /// Turns this writer into one for a plain thread. Call this inside the runtime.
    pub fn into_blocking(self) -> BlockingWriter {
        BlockingWriter { writer: self, runtime: Handle::current() }
    }
}

impl BlockingWriter {
    /// See [`FileWriter::hflush`].
    pub fn hflush(&mut self) -> Result<()> {
        self.runtime.block_on(self.writer.hflush())
    }

    /// See [`FileWriter::hsync`].
    pub fn hsync(&mut self) -> Result<()> {
        self.runtime.block_on(self.writer.hsync())
    }

    /// See [`FileWriter::close`].
    pub fn close(self) -> Result<()> {
        self.runtime.block_on(self.writer.close())
    }

    /// See [`FileWriter::abort`].
    pub fn abort(self) -> Result<()> {
        self.runtime.block_on(self.writer.abort())
    }
}

impl io::Write for BlockingWriter {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let staged_bytes = self.writer.stage(data);
        if staged_bytes < data.len() {
            self.runtime.block_on(self.writer.write_all(&data[staged_bytes..]))?;
        }
        Ok(data.len())
    }

    /// Does nothing: bytes become readable and durable at [`hsync`](Self::hsync) and [`close`](Self::close).
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
