//! Standard output, standard error and the exit code.
//!
//! Output is buffered, and flushed before each complaint, so the two streams stay in order when they share a file.
//! No write panics, and a complaint is always one line.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use crate::failure::{Failure, Result};

/// As much as a pipe holds.
const BUFFER_BYTES: usize = 64 << 10;

pub(crate) struct Console {
    command: &'static str,
    output: RefCell<BufWriter<RawOutput>>,
    exit_code: Cell<u8>,
    is_terminal: bool,
}

impl Console {
    pub(crate) fn new(command: &'static str) -> Self {
        Self {
            command,
            output: BufWriter::with_capacity(BUFFER_BYTES, RawOutput).into(),
            exit_code: 0.into(),
            is_terminal: io::stdout().is_terminal(),
        }
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> Result<()> {
        self.output.borrow_mut().write_all(bytes).map_err(output_failure)
    }

    /// Prints a line. On a terminal, control characters other than tabs become question marks.
    pub(crate) fn print(&self, line: impl Display) -> Result<()> {
        if self.is_terminal {
            let text = line.to_string().replace(|character: char| character.is_control() && character != '\t', "?");
            return self.write(format!("{text}\n").as_bytes()).and_then(|()| self.flush());
        }
        writeln!(self.output.borrow_mut(), "{line}").map_err(output_failure)
    }

    /// Prints text of the shell's own, which may have several lines.
    pub(crate) fn print_lines(&self, text: &str) -> Result<()> {
        text.lines().try_for_each(|line| self.print(line))
    }

    /// Prints the start of a line, at once.
    pub(crate) fn print_part(&self, text: impl Display) -> Result<()> {
        self.write(without_controls(&text.to_string()).as_bytes()).and_then(|()| self.flush())
    }

    /// Prints what was just changed. The work matters more than its report, so it goes on whatever becomes of this.
    /// The last flush still tells of a full disk.
    pub(crate) fn announce(&self, line: impl Display) {
        let _ = self.print(line).and_then(|()| self.flush());
    }

    pub(crate) fn deprecate(&self, replacement: &str) {
        self.note(&format!("{}: DEPRECATED: Please use '{replacement}' instead.", self.command));
    }

    pub(crate) fn flush(&self) -> Result<()> {
        self.output.borrow_mut().flush().map_err(output_failure)
    }

    /// Prints a line on standard error that is no complaint.
    pub(crate) fn note(&self, line: &str) {
        // What cannot be written stays in the buffer, and fails the last flush.
        let _ = self.flush();
        write_error_line(&without_controls(line));
    }

    /// Says what failed, and makes the command fail.
    pub(crate) fn complain(&self, failure: &Failure) {
        self.note(&format!("{}: {failure}", self.command));
        self.exit_code.set(if let Failure::Interrupted { signal } = failure { 128 + signal } else { 1 });
    }

    /// Complains of a failure that concerns one path, and hands back those that end the command.
    pub(crate) fn tolerate<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(failure @ Failure::Path(_)) => {
                self.complain(&failure);
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    pub(crate) fn fail_silently(&self) {
        self.exit_code.set(1);
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.exit_code() != 0
    }

    pub(crate) fn exit_code(&self) -> u8 {
        self.exit_code.get()
    }

    /// Asks until the answer is yes or no. The end of the input means no.
    pub(crate) fn confirm(&self, question: &str) -> Result<bool> {
        self.flush()?;
        loop {
            let _ = write!(io::stderr(), "{question} (Y or N) ");
            let Some(Ok(answer)) = io::stdin().lines().next() else { return Ok(false) };
            match answer.trim().to_ascii_lowercase().as_str() {
                "y" | "yes" => return Ok(true),
                "n" | "no" => return Ok(false),
                _ => self.note(&format!("Invalid input: {answer}")),
            }
        }
    }
}

/// Standard output without the standard library's search for line ends.
struct RawOutput;

impl Write for RawOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::io::write(io::stdout(), bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn output_failure(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::OutputClosed,
        _ => Failure::Fatal(format!("Unable to write to output stream: {}", howdah_client::cause_only(&error))),
    }
}

pub(crate) fn write_error_line(line: &str) {
    // There is nowhere left to report a failure to.
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// Keeps a name from breaking a line or commanding the terminal.
pub(crate) fn without_controls(text: &str) -> Cow<'_, str> {
    if text.contains(char::is_control) { text.replace(char::is_control, "?").into() } else { text.into() }
}
