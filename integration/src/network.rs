//! Several hosts on one machine: network namespaces on a bridge, with names, and with links that can be cut.
//!
//! - Nothing is added to the machine's own network, and no host has a route off the bridge.
//! - Namespaces are named after the process that made them. They go when the network is dropped, and those of a process
//!   that was killed go when the next network is made.
//! - It takes root, `ip` and `nft`.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fmt,
    fs::{self, File, Permissions},
    io,
    net::Ipv4Addr,
    os::{fd::AsRawFd, unix::fs::PermissionsExt},
    panic,
    path::{Path, PathBuf},
    process,
    sync::{
        Mutex,
        atomic::{AtomicU32, Ordering},
    },
    thread,
};

use tempfile::TempDir;

use crate::Command;

const NAMESPACES: &str = "/run/netns";
const PREFIX: &str = "howdah-test-";
/// Reserved for documentation, so it is nobody's.
const SUBNET: [u8; 3] = [192, 0, 2];
/// Each host drops what comes from the addresses in its set, without a word to the sender.
const FILTER: &str = "table ip test {
    set unheard { type ipv4_addr; }
    chain input { type filter hook input priority 0; ip saddr @unheard drop; }
}";
/// Gives a command its host's name and the network's names, and no name server.
const ENTER: &str = r#"echo "$0" >/proc/sys/kernel/hostname && mount --bind "$1/hosts" /etc/hosts &&
    mount --bind "$1/resolv.conf" /etc/resolv.conf && shift && exec "$@""#;

pub struct Network {
    /// Starts the name of each namespace.
    prefix: String,
    files: TempDir,
    addresses: Mutex<Addresses>,
}

#[derive(Default)]
struct Addresses {
    given: u8,
    by_name: BTreeMap<String, Ipv4Addr>,
}

/// One namespace. What runs on it must end before its [`Network`] is dropped.
#[derive(Clone)]
pub struct Host {
    name: String,
    namespace: String,
    files: PathBuf,
}

impl Network {
    #[track_caller]
    pub fn start() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        assert!(
            rustix::process::geteuid().is_root(),
            "this test makes network namespaces, which takes root: run `sudo -E env \"PATH=$PATH\" scripts/test hosts::`, \
             or leave it out with `scripts/test --skip hosts::`"
        );
        delete_namespaces(|owner_and_rest| {
            !Path::new("/proc").join(owner_and_rest.split('-').next().unwrap_or("")).exists()
        });
        let prefix = format!("{PREFIX}{}-{}-", process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let files = TempDir::with_prefix("howdah-network-").expect("a temporary directory");
        let network = Self { prefix, files, addresses: Mutex::default() };
        network.write("resolv.conf", "");
        network.write_names(&Addresses::default());
        network.unplugged_host("switch").ip("link add bridge0 up type bridge");
        network
    }

    /// A host with an address on the bridge, which its name leads to.
    #[track_caller]
    pub fn host(&self, name: &str) -> Host {
        let host = self.unplugged_host(name);
        let port = format!("port{}", self.addresses.lock().expect("no panic").given);
        let link = format!("link add {port} up master bridge0 type veth peer name eth0 netns {}", host.namespace);
        self.named("switch").ip(&link);
        host.nft(FILTER);
        self.renumber(&host);
        host
    }

    /// A host that has only its loopback.
    #[track_caller]
    pub fn unplugged_host(&self, name: &str) -> Host {
        let host = self.named(name);
        Command::new("ip").args(["netns", "add", &host.namespace]).succeeds();
        host.ip("link set lo up");
        host
    }

    /// Gives a host an address that none has had, in place of its own, and points its name there.
    #[track_caller]
    pub fn renumber(&self, host: &Host) {
        let mut addresses = self.addresses.lock().expect("no panic");
        addresses.given += 1;
        let address = Ipv4Addr::new(SUBNET[0], SUBNET[1], SUBNET[2], addresses.given);
        host.ip(&format!("address flush dev eth0\naddress add {address}/24 dev eth0\nlink set eth0 up"));
        addresses.by_name.insert(host.name.clone(), address);
        self.write_names(&addresses);
    }

    #[track_caller]
    pub fn address(&self, host: &Host) -> Ipv4Addr {
        self.addresses.lock().expect("no panic").by_name[&host.name]
    }

    /// Loses all that `from` sends to `to`. The other direction stays as it is.
    #[track_caller]
    pub fn cut(&self, from: &Host, to: &Host) {
        to.nft(&format!("add element ip test unheard {{ {} }}", self.address(from)));
    }

    /// Undoes [`Network::cut`], if that was done.
    #[track_caller]
    pub fn mend(&self, from: &Host, to: &Host) {
        let element = format!("element ip test unheard {{ {} }}", self.address(from));
        to.nft(&format!("add {element}\ndelete {element}"));
    }

    fn named(&self, name: &str) -> Host {
        Host { name: name.to_owned(), namespace: format!("{}{name}", self.prefix), files: self.files.path().to_owned() }
    }

    fn write_names(&self, addresses: &Addresses) {
        let lines = addresses.by_name.iter().map(|(name, address)| format!("{address} {name}\n"));
        self.write("hosts", &format!("127.0.0.1 localhost\n{}", lines.collect::<String>()));
    }

    /// In place, since running commands have the file mounted.
    fn write(&self, name: &str, content: &str) {
        let file = self.files.path().join(name);
        fs::write(&file, content).and_then(|()| fs::set_permissions(&file, Permissions::from_mode(0o644))).expect(name);
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        delete_namespaces(|rest| rest.starts_with(&self.prefix[PREFIX.len()..]));
    }
}

/// Deletes those of the tests' namespaces that `is_due` picks by the rest of their name.
fn delete_namespaces(is_due: impl Fn(&str) -> bool) {
    let names =
        fs::read_dir(NAMESPACES).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    for name in names.filter(|name| name.strip_prefix(PREFIX).is_some_and(&is_due)) {
        // Another test may be deleting the same leftover.
        Command::new("ip").args(["netns", "delete", &name]).run();
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl Host {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Any program, run on this host. It has mounts of its own, and is the process that signals reach.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let enter = self.in_namespace("unshare").args(["--mount", "--uts", "sh", "-c", ENTER, &self.name]);
        enter.arg(&self.files).arg(program)
    }

    /// The same command, with its arguments, variables and directory, run on this host. Give it its input afterwards.
    pub fn adopt(&self, command: Command) -> Command {
        let command = command.into_std();
        let mut adopted = self.command(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs().filter_map(|(name, value)| Some((name.to_str()?, value?))) {
            adopted = adopted.env(name, value);
        }
        command.get_current_dir().into_iter().fold(adopted, Command::current_dir)
    }

    /// Runs `work` on a thread that is on this host, as are the sockets and threads that it makes. It knows no names.
    pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        let namespace = File::open(self.path()).expect("a host's namespace");
        let entered = || {
            // SAFETY: the call takes no pointer, and moves only this thread, which ends with `work`.
            let outcome = unsafe { libc::setns(namespace.as_raw_fd(), libc::CLONE_NEWNET) };
            assert_eq!(outcome, 0, "cannot enter {}: {}", self.name, io::Error::last_os_error());
            work()
        };
        thread::scope(|scope| scope.spawn(entered).join()).unwrap_or_else(|cause| panic::resume_unwind(cause))
    }

    /// Runs a future on this host, with a runtime that ends with it.
    pub fn block_on<T: Send>(&self, future: impl Future<Output = T> + Send) -> T {
        self.enter(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime").block_on(future)
        })
    }

    fn path(&self) -> PathBuf {
        Path::new(NAMESPACES).join(&self.namespace)
    }

    fn in_namespace(&self, program: &str) -> Command {
        Command::new("nsenter").arg(format!("--net={}", self.path().display())).arg(program)
    }

    #[track_caller]
    fn ip(&self, lines: &str) {
        self.in_namespace("ip").args(["-batch", "-"]).stdin(format!("{lines}\n")).succeeds();
    }

    #[track_caller]
    fn nft(&self, lines: &str) {
        self.in_namespace("nft").args(["--file", "-"]).stdin(format!("{lines}\n")).succeeds();
    }
}
