//! Lines of output, as Hadoop's `TextOutputFormat` writes them.

use std::io::Write;

use anyhow::Result;

use super::Task;
use crate::{Counters, Value, counters::BuiltIn};

/// About one packet of the write pipeline.
pub(super) const BUFFER_BYTES: usize = 256 << 10;

/// Where a reduce puts its records.
pub struct Output<'a> {
    file: &'a mut dyn Write,
    separator: &'a [u8],
    buffer: Vec<u8>,
    record_count: u64,
    written_bytes: u64,
    pub(super) counters: Counters,
}

impl<'a> Output<'a> {
    pub(super) fn new(task: &Task<'a>, file: &'a mut dyn Write) -> Self {
        let separator = task.options.separator.as_bytes();
        Self { file, separator, buffer: Vec::new(), record_count: 0, written_bytes: 0, counters: Counters::default() }
    }

    /// Writes a line: the key, a tab, and the value.
    #[inline]
    pub fn write<'v>(&mut self, key: &[u8], value: impl Value<'v>) -> Result<()> {
        self.buffer.extend_from_slice(key);
        match self.separator {
            &[byte] => self.buffer.push(byte),
            separator => self.buffer.extend_from_slice(separator),
        }
        value.print(&mut self.buffer);
        self.buffer.push(b'\n');
        self.record_count += 1;
        if self.buffer.len() >= BUFFER_BYTES { self.flush() } else { Ok(()) }
    }

    /// Adds to one of the job's own counters.
    pub fn count(&mut self, group: &str, name: &str, amount: i64) -> Result<()> {
        self.counters.add_named(group, name, amount)
    }

    fn flush(&mut self) -> Result<()> {
        self.file.write_all(&self.buffer)?;
        self.written_bytes += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }

    /// Writes what is left, and counts the lines under `records`.
    pub(super) fn finish(mut self, records: BuiltIn) -> Result<Counters> {
        self.flush()?;
        self.counters.add(records, self.record_count);
        self.counters.add(BuiltIn::BytesWritten, self.written_bytes);
        Ok(self.counters)
    }
}
