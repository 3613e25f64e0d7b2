//! Describes a command, runs it under a time limit, and reports how it ended.
//!
//! A command never inherits the caller's Hadoop variables or secret, so a developer's own cluster is out of a test's reach.

use std::{
    env,
    ffi::OsStr,
    fmt,
    fs::File,
    path::Path,
    process::{self, ExitStatus},
    time::Duration,
};

use crate::Process;

/// Far more than any command needs, even a JVM on a busy machine: the limit is there to end hangs.
const TIME_LIMIT_DEFAULT: Duration = Duration::from_secs(120);
/// Enough of an output to explain a failure, without flooding the terminal with a stored file.
const SHOWN_BYTES_MAX: usize = 6_000;

pub(crate) enum Input {
    None,
    Bytes(Vec<u8>),
    Interactive,
}

/// A command that has not started.
#[must_use = "a command does nothing until it is run or spawned"]
pub struct Command {
    pub(crate) inner: process::Command,
    pub(crate) stdin: Input,
    pub(crate) stdout: Option<File>,
    pub(crate) time_limit: Duration,
}

impl Command {
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let mut inner = process::Command::new(program);
        inner.env_remove(howdah_wire::settings::SECRET_FILE_VARIABLE);
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"HADOOP_")) {
            inner.env_remove(name);
        }
        Self { inner, stdin: Input::None, stdout: None, time_limit: TIME_LIMIT_DEFAULT }
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.inner.arg(argument);
        self
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.inner.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.inner.env(name, value);
        self
    }

    pub fn current_dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.inner.current_dir(dir);
        self
    }

    /// Feeds these bytes through a pipe. Without this, standard input is `/dev/null`.
    pub fn stdin(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Input::Bytes(bytes.into()), ..self }
    }

    /// Keeps standard input open, for [`Process::ask`].
    pub fn interactive(self) -> Self {
        Self { stdin: Input::Interactive, ..self }
    }

    /// Sends standard output to a file instead of collecting it.
    pub fn stdout(self, file: File) -> Self {
        Self { stdout: Some(file), ..self }
    }

    /// Sets how long any wait for the process may last.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// The plain command, for a test that needs pipes or a terminal of its own. It has no time limit.
    pub fn into_std(self) -> process::Command {
        self.inner
    }

    #[track_caller]
    pub fn spawn(self) -> Process {
        Process::start(self)
    }

    /// Runs the command to its end, however it ends.
    #[track_caller]
    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    /// Runs the command, which must exit with 0.
    #[track_caller]
    pub fn succeeds(self) -> Outcome {
        self.run().success()
    }

    /// Runs the command, which must exit with an error code. A signal or a panic does not count.
    #[track_caller]
    pub fn fails(self) -> Outcome {
        let outcome = self.run();
        assert!(outcome.code().is_some_and(|code| code != 0), "expected an error code: {outcome}");
        assert!(!outcome.stderr.contains("panicked at"), "expected no panic: {outcome}");
        outcome
    }
}

/// How a command ended. It displays as a full report, for the message of an assertion.
pub struct Outcome {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    /// The exit code, unless a signal ended the process.
    pub fn code(&self) -> Option<i32> {
        self.status.code()
    }

    /// Asserts an exit code of 0.
    #[track_caller]
    pub fn success(self) -> Self {
        assert!(self.status.success(), "expected success: {self}");
        self
    }

    /// Standard output, which must be UTF-8.
    #[track_caller]
    pub fn text(&self) -> &str {
        str::from_utf8(&self.stdout).expect("standard output is UTF-8")
    }

    /// Asserts that standard error is a single line that holds each of `parts`.
    #[track_caller]
    pub fn assert_one_line(&self, parts: &[&str]) {
        assert_eq!(self.stderr.lines().count(), 1, "expected one line of error: {self}");
        for part in parts {
            assert!(self.stderr.contains(part), "expected the error to hold {part:?}: {self}");
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "`{}` ended with {}", self.command, self.status)?;
        for (name, bytes) in [("output", &self.stdout[..]), ("error", self.stderr.as_bytes())] {
            let tail = &bytes[bytes.len().saturating_sub(SHOWN_BYTES_MAX)..];
            writeln!(formatter, "--- standard {name}, {} bytes\n{}", bytes.len(), String::from_utf8_lossy(tail))?;
        }
        Ok(())
    }
}
