//! Who may connect to a Howdah server.
//!
//! Nobody gets in by default but root and the operating-system user that runs the server. Trust is decided once, when
//! a connection is accepted, from what the kernel says about the peer; whatever cannot be proved is a stranger.

#[cfg(feature = "http")]
pub mod http;
mod listen;
mod peer;

use std::sync::Arc;

pub use listen::{ListenError, accept, listen};
use tokio::net::TcpStream;

/// What is known about the other end of a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// A process on this host, run by root or by the server's own user.
    Owner,
    Stranger,
}

impl Trust {
    /// The trust in a local process that runs as `uid`.
    pub fn of_uid(uid: u32) -> Self {
        if uid == 0 || uid == rustix::process::geteuid().as_raw() { Self::Owner } else { Self::Stranger }
    }
}

/// What a connection asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// Reading and writing files.
    Files,
    /// Running code.
    Jobs,
    /// Acting as a part of the cluster.
    Nodes,
}

/// What strangers may do: the value of `--open-to-anyone`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Openness {
    #[default]
    Closed,
    Files,
    FilesAndJobs,
}

impl std::str::FromStr for Openness {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "files" => Ok(Self::Files),
            "files,jobs" | "jobs,files" => Ok(Self::FilesAndJobs),
            _ => Err("expected `files` or `files,jobs`"),
        }
    }
}

/// A stranger was turned away. The message names what would admit them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("This cluster admits only root and the operating-system user that runs it, from its own host{}", match .0 {
    Audience::Files => "; to admit others, start it with --open-to-anyone files",
    Audience::Jobs => "; to let others run jobs, start it with --open-to-anyone files,jobs",
    Audience::Nodes => ", as one of its nodes",
})]
pub struct Refusal(Audience);

/// A server's rules of admission.
#[derive(Debug, Clone, Default)]
pub struct Gate {
    openness: Openness,
    host_names: Arc<[String]>,
}

impl Gate {
    pub fn new(openness: Openness) -> Self {
        Self { openness, host_names: Arc::default() }
    }

    /// Adds to the names under which browsers may reach this server.
    pub fn with_host_names(self, names: impl IntoIterator<Item = String>) -> Self {
        Self { host_names: names.into_iter().collect(), ..self }
    }

    /// Whether a browser that reached this server as `name` means this server.
    ///
    /// Any site can point a name of its own at this address, and the visitor's browser then connects as the visitor.
    /// No site can own an IP address, a name without a dot, or one under `localhost`.
    pub fn answers_to(&self, name: &str) -> bool {
        let name = name.to_ascii_lowercase();
        !name.contains('.')
            || name.ends_with(".localhost")
            || name.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok()
            || rustix::system::uname().nodename().to_bytes().eq_ignore_ascii_case(name.as_bytes())
            || self.host_names.iter().any(|known| known.eq_ignore_ascii_case(&name))
    }

    /// Asks the kernel who is at the other end of an accepted connection.
    pub fn trust(&self, stream: &TcpStream) -> Trust {
        let (Ok(local), Ok(remote)) = (stream.local_addr(), stream.peer_addr()) else { return Trust::Stranger };
        match peer::uid(remote, local) {
            Ok(uid) => uid.map_or(Trust::Stranger, Trust::of_uid),
            Err(error) => {
                tracing::warn!(%remote, %error, "the kernel did not say who a peer is, so it counts as a stranger");
                Trust::Stranger
            }
        }
    }

    pub fn admit(&self, trust: Trust, audience: Audience) -> Result<(), Refusal> {
        let open = match audience {
            Audience::Files => self.openness >= Openness::Files,
            Audience::Jobs => self.openness >= Openness::FilesAndJobs,
            Audience::Nodes => false,
        };
        if open || trust == Trust::Owner { Ok(()) } else { Err(Refusal(audience)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strangers_get_only_what_was_opened() {
        let admitted = |openness, trust| {
            [Audience::Files, Audience::Jobs, Audience::Nodes].map(|to| Gate::new(openness).admit(trust, to).is_ok())
        };
        assert_eq!(admitted(Openness::Closed, Trust::Owner), [true, true, true]);
        assert_eq!(admitted(Openness::Closed, Trust::Stranger), [false, false, false]);
        assert_eq!(admitted(Openness::Files, Trust::Stranger), [true, false, false]);
        assert_eq!(admitted(Openness::FilesAndJobs, Trust::Stranger), [true, true, false]);
    }

    #[test]
    fn names_that_a_site_could_own_need_listing() {
        let gate = Gate::default().with_host_names(["hdfs.example.org".to_owned()]);
        for name in ["localhost", "namenode", "127.0.0.1", "[::1]", "a.localhost", "HDFS.example.org"] {
            assert!(gate.answers_to(name), "{name}");
        }
        for name in ["example.org", "localhost.example.org", "127.0.0.1.example.org"] {
            assert!(!gate.answers_to(name), "{name}");
        }
    }
}
