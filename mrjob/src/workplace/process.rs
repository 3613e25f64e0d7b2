//! The one way in which a task's process is started, and ended.
//!
//! On a cluster it runs under a [`keeper`], with a process group of its own and none of the server's
//! environment but the names in [`INHERITED`].

use std::{
    ffi::OsString,
    io,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio},
    sync::Arc,
};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use super::keeper;

/// The directory, within the working directory, that `TMPDIR` names.
pub const TEMPORARY: &str = "tmp";
/// What interpreters need in order to be found, and to read text as their user does. `LC_*` is inherited too.
const INHERITED: [&str; 8] = ["PATH", "HOME", "USER", "LOGNAME", "LANG", "TZ", "JAVA_HOME", "HADOOP_HOME"];

/// All that a task sees of the server's environment.
pub fn inherited_variables() -> impl Iterator<Item = (OsString, OsString)> {
    let is_inherited = |name: &str| INHERITED.contains(&name) || name.starts_with("LC_");
    std::env::vars_os().filter(move |(name, _)| name.to_str().is_some_and(is_inherited))
}

/// An operating-system account for tasks. They get no group but its primary one.
#[derive(Debug, Clone)]
pub struct Account {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
}

/// Starts the processes of one job. The running program must call [`serve_if_keeper`](super::serve_if_keeper).
#[derive(Debug, Clone, Default)]
pub struct Launcher {
    /// Without one, tasks run as the server does.
    pub account: Option<Account>,
    pub environment: Vec<(OsString, OsString)>,
}

impl Launcher {
    /// Takes only the program, the arguments and the variables from `command`.
    pub(super) fn spawn(&self, command: &Command, directory: &Path, stdio: [Stdio; 3]) -> io::Result<TaskProcess> {
        let mut variables: Vec<_> = inherited_variables().collect();
        if let Some(Account { name, .. }) = &self.account {
            variables.extend(["USER", "LOGNAME"].map(|variable| (variable.into(), name.into())));
            variables.push(("HOME".into(), directory.into()));
        }
        variables.extend([("PWD".into(), directory.into()), ("TMPDIR".into(), directory.join(TEMPORARY).into())]);
        variables.extend_from_slice(&self.environment);
        variables.extend(command.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into()))));

        let mut kept = keeper::of_command(command, variables, self.account.as_ref());
        let [stdin, stdout, stderr] = stdio;
        kept.current_dir(directory).stdin(stdin).stdout(stdout).stderr(stderr);
        Ok(TaskProcess::new(kept.spawn()?, keeper::STOP))
    }
}

/// A running command. Dropping this ends it, with whatever it has started.
#[derive(Debug)]
pub struct TaskProcess {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    child: Child,
    switch: Switch,
}

/// Ends a [`TaskProcess`] from any thread.
#[derive(Debug, Clone)]
pub(super) struct Switch {
    /// Taken before the process is reaped, after which its id may be another's.
    group: Arc<Mutex<Option<Pid>>>,
    signal: Signal,
}

impl Switch {
    pub(super) fn stop(&self) {
        if let Some(group) = *self.group.lock() {
            // It fails only if nothing is left to end.
            let _ = kill_process_group(group, self.signal);
        }
    }

    pub(super) fn is_live(&self) -> bool {
        self.group.lock().is_some()
    }
}

impl TaskProcess {
    /// Starts `command` as it is, on three pipes and without a keeper, so a child that leaves its process group
    /// survives. This is for local runs, and for a process that has a keeper itself.
    pub(crate) fn spawn_plain(mut command: Command) -> io::Result<Self> {
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(Self::new(command.spawn()?, Signal::KILL))
    }

    /// The same, for the program, arguments and variables of `command`, in `directory`.
    pub(crate) fn spawn_in(command: &Command, directory: &Path) -> io::Result<Self> {
        let mut here = Command::new(command.get_program());
        here.args(command.get_args()).envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        here.current_dir(directory);
        Self::spawn_plain(here)
    }

    fn new(mut child: Child, signal: Signal) -> Self {
        let switch = Switch { group: Arc::new(Mutex::new(Some(Pid::from_child(&child)))), signal };
        Self { stdin: child.stdin.take(), stdout: child.stdout.take(), stderr: child.stderr.take(), child, switch }
    }

    pub(super) fn switch(&self) -> Switch {
        self.switch.clone()
    }

    /// Whether the command's keeper has adopted a process that the command has left behind.
    pub fn has_strays(&self) -> bool {
        let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", self.child.id()));
        children.is_ok_and(|children| children.split_whitespace().count() > 1)
    }

    /// Closes `stdin` if it is still here, and waits for the command's own exit code or signal.
    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        self.stdin = None;
        self.has_ended(WaitIdOptions::empty())?;
        self.child.wait()
    }

    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.has_ended(WaitIdOptions::NOHANG)?.then(|| self.child.wait()).transpose()
    }

    /// Does not reap the process.
    fn has_ended(&self, options: WaitIdOptions) -> io::Result<bool> {
        if !self.switch.is_live() {
            return Ok(true);
        }
        let (id, options) = (Pid::from_child(&self.child), options | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
        let has_ended = rustix::io::retry_on_intr(|| waitid(WaitId::Pid(id), options))?.is_some();
        if has_ended {
            self.switch.stop();
            self.switch.group.lock().take();
        }
        Ok(has_ended)
    }
}

impl Drop for TaskProcess {
    fn drop(&mut self) {
        self.switch.stop();
        let _ = self.wait();
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    fn shell(script: &str) -> TaskProcess {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        TaskProcess::spawn_plain(command).unwrap()
    }

    #[test]
    fn the_status_is_the_commands_own_however_often_it_is_asked_for() {
        let mut process = shell("cat; exit 3");
        assert_eq!(process.try_wait().unwrap(), None);
        assert_eq!(process.wait().unwrap().code(), Some(3));
        assert_eq!(process.try_wait().unwrap().unwrap().code(), Some(3));
    }

    #[test]
    fn dropping_ends_the_whole_group() {
        let mut process = shell("sleep 600 & echo started; wait");
        let mut stdout = process.stdout.take().unwrap();
        stdout.read_exact(&mut [0; 8]).unwrap();
        drop(process);
        assert_eq!(stdout.read(&mut [0]).unwrap(), 0);
    }
}
