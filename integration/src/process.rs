//! A running child process: its output so far, signals, and what the kernel knows about it.
//!
//! Output goes to unnamed files, so a child never blocks on a full pipe and can be read while it runs. A child stays in
//! the caller's process group, so Ctrl-C on a test run reaches it. Dropping a process kills it.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::FileExt,
    process::{Child, Stdio},
    thread,
    time::{Duration, Instant},
};

pub use rustix::process::Signal;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::retry_on_intr,
    process::{Pid, PidfdFlags, WaitId, WaitIdOptions, kill_process, pidfd_open, waitid},
};

use crate::{Command, Outcome, wait::POLL_INTERVAL};

/// The unit of times in `/proc`, which Linux fixes for user space.
const CLOCK_TICK: Duration = Duration::from_millis(10);

pub struct Process {
    child: Child,
    command: String,
    stdout: File,
    stderr: File,
    time_limit: Duration,
}

impl Process {
    #[track_caller]
    pub(crate) fn start(Command { mut inner, stdin, stdout: redirected, time_limit }: Command) -> Self {
        let words = [inner.get_program()].into_iter().chain(inner.get_args());
        let command = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().expect("a temporary file"));
        inner.stdin(if stdin.is_some() { Stdio::piped() } else { Stdio::null() });
        inner.stdout(redirected.unwrap_or_else(|| stdout.try_clone().expect("a spare descriptor")));
        inner.stderr(stderr.try_clone().expect("a spare descriptor"));
        let mut child = match inner.spawn() {
            Ok(child) => child,
            Err(error) => panic!("cannot run `{command}`: {error}; scripts/test says what the tests need"),
        };
        if let Some((mut pipe, bytes)) = child.stdin.take().zip(stdin) {
            // A child may exit without reading, so a failed write is no fault.
            thread::spawn(move || pipe.write_all(&bytes));
        }
        Self { child, command, stdout, stderr, time_limit }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        // The id cannot have passed to another process: only `wait` and `drop` reap the child, and both consume it.
        kill_process(Pid::from_child(&self.child), signal).expect("a child can be signalled");
    }

    pub fn is_running(&self) -> bool {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        waitid(WaitId::Pid(Pid::from_child(&self.child)), peek).expect("a child can be waited for").is_none()
    }

    /// Standard output and then standard error, as far as they have been written.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&[contents(&self.stdout), contents(&self.stderr)].concat()).into_owned()
    }

    /// Waits until `probe` gives a value. Fails if the process ends first, or its time limit passes.
    #[track_caller]
    pub fn wait_until<T>(&self, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        let started = Instant::now();
        loop {
            let was_running = self.is_running();
            if let Some(value) = probe() {
                return value;
            }
            assert!(was_running, "`{}` ended before {what}:\n{}", self.command, self.output());
            assert!(
                started.elapsed() < self.time_limit,
                "`{}` timed out before {what}:\n{}",
                self.command,
                self.output()
            );
            thread::sleep(POLL_INTERVAL);
        }
    }

    /// Waits until the process has printed `text`, on either stream.
    #[track_caller]
    pub fn wait_for_output(&self, text: &str) {
        self.wait_until(&format!("it printed {text:?}"), || self.output().contains(text).then_some(()));
    }

    /// Waits for the process to end. Fails if its time limit passes first.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let handle = pidfd_open(Pid::from_child(&self.child), PidfdFlags::empty()).expect("Linux 5.3 or later");
        let limit = Timespec::try_from(self.time_limit).expect("a time limit in range");
        let ended = retry_on_intr(|| poll(&mut [PollFd::new(&handle, PollFlags::IN)], Some(&limit))).expect("poll");
        assert!(ended > 0, "`{}` did not end within {:?}:\n{}", self.command, self.time_limit, self.output());
        Outcome {
            command: self.command.clone(),
            status: self.child.wait().expect("a child can be waited for"),
            stdout: contents(&self.stdout),
            stderr: String::from_utf8_lossy(&contents(&self.stderr)).into_owned(),
        }
    }

    /// Sends a signal, and waits for the process to end.
    #[track_caller]
    pub fn end_with(self, signal: Signal) -> Outcome {
        self.signal(signal);
        self.wait()
    }

    /// Processor time so far, user and system, of all threads and of the children that the process has waited for.
    pub fn cpu_time(&self) -> Duration {
        // The kernel's own figure is exact. The one in `/proc`, which alone covers children, moves in ticks.
        let (mut clock, mut own) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: each call writes only to the local variable that it is given.
        let read = unsafe {
            libc::clock_getcpuclockid(self.id().cast_signed(), &mut clock) == 0
                && libc::clock_gettime(clock, &mut own) == 0
        };
        assert!(read, "cannot read the processor time of `{}`", self.command);
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id())).expect("a child's status");
        let (_, from_third_field) = stat.rsplit_once(") ").expect("a name in parentheses");
        let cutime_and_cstime = from_third_field.split(' ').skip(13).take(2);
        let ticks: u32 = cutime_and_cstime.map(|field| field.parse::<u32>().expect("a count of ticks")).sum();
        Duration::new(own.tv_sec as u64, own.tv_nsec as u32) + CLOCK_TICK * ticks
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Neither call touches a child that was reaped already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Reads by position, since the child shares the file's offset.
fn contents(file: &File) -> Vec<u8> {
    let mut bytes = vec![0; file.metadata().expect("a temporary file's length").len() as usize];
    file.read_exact_at(&mut bytes, 0).expect("a temporary file's bytes");
    bytes
}
