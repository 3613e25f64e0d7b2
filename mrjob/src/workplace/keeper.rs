//! Keepers: small processes that see to it that nothing of a task outlives it, even if its worker is killed.
//!
//! A command's keeper is its parent and a subreaper, so whatever the command starts stays the keeper's descendant,
//! however it detaches. When the command ends, the worker asks, or the worker dies, the keeper kills them all. It then
//! ends as the command did. A directory's keeper removes it once the worker's end of a pipe closes.
//!
//! A keeper is the worker's own program, started again. It may run as root, so the command's variables reach it under
//! a prefix that no loader obeys.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, Permissions},
    io,
    mem::MaybeUninit,
    os::unix::{
        ffi::OsStrExt,
        fs::PermissionsExt,
        process::{CommandExt, ExitStatusExt},
    },
    path::Path,
    process::{Command, ExitCode, ExitStatus, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use rustix::process::{self, DumpableBehavior, Pid, Signal, WaitOptions};

use super::Account;

/// Asks a keeper to end its command.
pub(super) const STOP: Signal = Signal::TERM;
/// Also comes when only the thread that started the keeper has ended.
const PARENT_CHANGED: Signal = Signal::USR1;

const KEEP_COMMAND: &str = "keep-command";
const KEEP_DIRECTORY: &str = "keep-directory";
const VARIABLE_PREFIX: &str = "HOWDAH_KEPT_";
/// What shells report for a command that cannot be started.
const CANNOT_START: u8 = 127;
/// How long a command's children may outlast it, as the far end of `> >(sort)` does.
const GRACE: Duration = Duration::from_secs(1);
/// For what fails only while some other process is on its way out.
const RETRIES_MAX: u32 = 100;
const RETRY_PAUSE: Duration = Duration::from_millis(20);

fn own_program(role: &str) -> Command {
    // This name holds even after the file has been replaced by an upgrade.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("howdah").arg(role).env_clear().process_group(0);
    command
}

pub(super) fn of_command(kept: &Command, variables: Vec<(OsString, OsString)>, account: Option<&Account>) -> Command {
    let mut command = own_program(KEEP_COMMAND);
    let ids = account.map_or_else(|| "-".to_owned(), |account| format!("{}:{}", account.uid, account.gid));
    command.args([std::process::id().to_string(), ids]).arg(kept.get_program()).args(kept.get_args());
    command.envs(
        variables
            .into_iter()
            .map(|(name, value)| (OsString::from_iter([VARIABLE_PREFIX.as_ref(), name.as_os_str()]), value)),
    );
    command
}

pub(super) fn of_directory(directory: &Path) -> Command {
    let mut command = own_program(KEEP_DIRECTORY);
    command.arg(directory).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Acts as a keeper if `arguments`, which leave out the program's name, say so. Call it before any thread starts.
pub fn serve_if_keeper(arguments: &[OsString]) -> Option<ExitCode> {
    match arguments {
        [role, directory] if role == KEEP_DIRECTORY => Some(keep_directory(directory.as_ref())),
        [role, worker, ids, program, arguments @ ..] if role == KEEP_COMMAND => {
            let worker = Pid::from_raw(worker.to_str()?.parse().ok()?)?;
            let mut command = Command::new(program);
            command.args(arguments).env_clear().envs(kept_variables()).process_group(0);
            if let Some((uid, gid)) = ids.to_str()?.split_once(':') {
                command.uid(uid.parse().ok()?).gid(gid.parse().ok()?);
            }
            Some(keep_command(worker, command).map(end_as).unwrap_or_else(|error| {
                eprintln!("howdah: cannot run {program:?}: {error}");
                CANNOT_START.into()
            }))
        }
        _ => None,
    }
}

fn kept_variables() -> impl Iterator<Item = (OsString, OsString)> {
    std::env::vars_os().filter_map(|(name, value)| {
        Some((OsStr::from_bytes(name.as_bytes().strip_prefix(VARIABLE_PREFIX.as_bytes())?).to_owned(), value))
    })
}

fn keep_command(worker: Pid, command: Command) -> io::Result<ExitStatus> {
    let signals = Signals::of(&[STOP, PARENT_CHANGED, Signal::CHILD]);
    signals.mask(libc::SIG_BLOCK);
    process::set_child_subreaper(Some(process::getpid()))?;
    process::set_parent_process_death_signal(Some(PARENT_CHANGED))?;
    let child = start(command, signals)?;
    // The worker must see the pipes close when the command closes them.
    let nowhere = fs::File::options().read(true).write(true).open("/dev/null");
    let released =
        nowhere.and_then(|file| Ok(rustix::stdio::dup2_stdin(&file).and(rustix::stdio::dup2_stdout(&file))?));

    let mut ended = None;
    while released.is_ok() && process::getppid() == Some(worker) {
        if !reap(|id, status| ended = ended.or((id == child).then(|| (status, Instant::now())))) {
            break;
        }
        let patience = ended.map(|(_, since)| GRACE.saturating_sub(since.elapsed()));
        if patience == Some(Duration::ZERO) {
            eprintln!("howdah: ending the processes that the command left behind");
            break;
        }
        if signals.wait(patience) == STOP.as_raw() {
            break;
        }
    }
    kill_descendants(ended.is_none().then_some(child), signals);
    released.map(|()| ended.map_or(ExitStatus::from_raw(Signal::KILL.as_raw()), |(status, _)| status))
}

fn start(mut command: Command, signals: Signals) -> io::Result<Pid> {
    let prepare = move || {
        signals.mask(libc::SIG_UNBLOCK);
        Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)
    };
    // SAFETY: `prepare` makes two system calls and allocates nothing, and a keeper has only one thread.
    unsafe { command.pre_exec(prepare) };
    // A file that was just written is busy until every child that the worker began meanwhile has left its descriptors.
    let child = retry(|| command.spawn(), |error| error.kind() == io::ErrorKind::ExecutableFileBusy)?;
    Ok(Pid::from_child(&child))
}

/// Reaps the children that have ended, and returns whether any is left.
fn reap(mut on_end: impl FnMut(Pid, ExitStatus)) -> bool {
    loop {
        match process::wait(WaitOptions::NOHANG) {
            Ok(Some((id, status))) => on_end(id, ExitStatus::from_raw(status.as_raw())),
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}

/// Signals only children that are not yet reaped, whose ids cannot be another's. Their own children are then adopted,
/// and go in the next round.
fn kill_descendants(command: Option<Pid>, signals: Signals) {
    if let Some(group) = command {
        let _ = process::kill_process_group(group, Signal::KILL);
    }
    while reap(|_, _| {}) {
        for child in children() {
            let _ = process::kill_process(child, Signal::KILL);
        }
        signals.wait(Some(RETRY_PAUSE));
    }
}

fn children() -> impl Iterator<Item = Pid> {
    let own_id = std::process::id().to_string();
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        // The name stands in brackets and may hold anything. The state and the parent follow it.
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let parent = stat.rsplit(|&byte| byte == b')').next()?.split(|&byte| byte == b' ').nth(2)?;
        (parent == own_id.as_bytes()).then_some(id)
    })
}

fn end_as(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        let _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
        Signals::of(&[STOP, PARENT_CHANGED]).mask(libc::SIG_UNBLOCK);
        // SAFETY: neither call touches memory, and nothing here relies on a handler that this removes.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    status.code().map_or(ExitCode::FAILURE, |code| (code as u8).into())
}

#[derive(Clone, Copy)]
struct Signals(libc::sigset_t);

impl Signals {
    fn of(signals: &[Signal]) -> Self {
        let mut set = MaybeUninit::uninit();
        // SAFETY: `sigemptyset` initializes the set before anything reads it.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            for signal in signals {
                libc::sigaddset(set.as_mut_ptr(), signal.as_raw());
            }
            Self(set.assume_init())
        }
    }

    fn mask(&self, how: libc::c_int) {
        // SAFETY: the set is initialized, and the old mask may be null.
        unsafe { libc::sigprocmask(how, &self.0, std::ptr::null_mut()) };
    }

    /// The number of the signal that came, or -1.
    fn wait(&self, patience: Option<Duration>) -> libc::c_int {
        let limit = patience.map(|time| libc::timespec {
            tv_sec: time.as_secs() as _,
            tv_nsec: time.subsec_nanos().cast_signed().into(),
        });
        let limit = limit.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
        // SAFETY: the set is initialized, and the other two may be null.
        unsafe { libc::sigtimedwait(&self.0, std::ptr::null_mut(), limit) }
    }
}

fn keep_directory(directory: &Path) -> ExitCode {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    // Tasks that are being killed may still add files.
    retry(|| remove_tree(directory), |_| true).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn retry<T>(mut action: impl FnMut() -> io::Result<T>, is_passing: impl Fn(&io::Error) -> bool) -> io::Result<T> {
    for _ in 0..RETRIES_MAX {
        match action() {
            Err(error) if is_passing(&error) => sleep(RETRY_PAUSE),
            result => return result,
        }
    }
    action()
}

/// Removes a directory if it exists, even one in which a task has taken its own rights away.
pub fn remove_tree(directory: &Path) -> io::Result<()> {
    match fs::remove_dir_all(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied && !process::geteuid().is_root() => {
            let mut pending = vec![directory.to_owned()];
            while let Some(closed) = pending.pop() {
                fs::set_permissions(&closed, Permissions::from_mode(0o700))?;
                let entries = fs::read_dir(&closed)?.flatten();
                let directories = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
                pending.extend(directories.map(|entry| entry.path()));
            }
            fs::remove_dir_all(directory)
        }
        result => result,
    }
}
