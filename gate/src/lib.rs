//! Who may connect to a Howdah server.
//!
//! Nobody gets in by default but root and the operating-system user that runs the server. Trust is decided once, at the
//! start of a connection, from what the kernel says about the peer and from what the peer proves; whatever cannot be
//! proved is a stranger.

#[cfg(feature = "http")]
pub mod http;
mod listen;
mod peer;
mod permit;
mod proof;
mod seats;
mod secret;
mod throttle;
mod visit;

use std::{sync::Arc, time::Duration};

pub use listen::{ListenError, listen, next_connection, notice_lost_host};
pub use permit::PermitKey;
pub use proof::{Credential, Protocol};
pub use seats::Seat;
pub use secret::{Secret, SecretError, Ticket};
pub use visit::Visit;

/// The environment variable in which a task's process finds its [`Ticket`].
pub const TICKET_VARIABLE: &str = "HOWDAH_TASK_TICKET";
/// The longest that a task can run. Hadoop's delegation tokens last as long.
const TICKET_LIFETIME: Duration = Duration::from_hours(7 * 24);
/// As long as a DataNode waits for a stalled client.
const HTTP_SILENCE_DEFAULT: Duration = Duration::from_secs(480);

/// What is known about the other end of a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// A process on this host, run by root or by the server's own user.
    Owner,
    /// Anyone else who has proved the cluster's secret.
    Node,
    /// A job's code, which has proved a ticket. It reaches files, as the job's user.
    Task,
    Stranger,
}

impl Trust {
    /// The trust in a local process that runs as `uid`.
    pub fn of_uid(uid: u32) -> Self {
        if uid == 0 || uid == rustix::process::geteuid().as_raw() { Self::Owner } else { Self::Stranger }
    }

    /// Whether the peer is a part of the cluster, or runs it. Those may do anything.
    pub fn is_insider(self) -> bool {
        matches!(self, Self::Owner | Self::Node)
    }
}

/// What a connection asks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// Seeing how a server is doing.
    Metrics,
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
    Metrics,
    Files,
    FilesAndJobs,
}

impl std::str::FromStr for Openness {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "metrics" => Ok(Self::Metrics),
            "files" => Ok(Self::Files),
            "files,jobs" | "jobs,files" => Ok(Self::FilesAndJobs),
            _ => Err("expected `metrics`, `files` or `files,jobs`"),
        }
    }
}

/// A stranger was turned away. The message names what would admit them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("This cluster admits only root and the operating-system user that runs it, from its own host, and those who have its --secret-file{}", match .0 {
    Audience::Metrics => "; to let others watch it, start it with --open-to-anyone metrics",
    Audience::Files => "; to admit others, start it with --open-to-anyone files",
    Audience::Jobs => "; to let others run jobs, start it with --open-to-anyone files,jobs",
    Audience::Nodes => "; start every node with the same one",
})]
pub struct Refusal(Audience);

/// A server's rules of admission.
#[derive(Debug, Clone)]
pub struct Gate {
    openness: Openness,
    host_names: Arc<[String]>,
    secret: Option<Secret>,
    /// The secret, or a key that only this process has.
    ticket_key: Option<Secret>,
    faces_outside: bool,
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    http_silence_max: Duration,
}

impl Default for Gate {
    fn default() -> Self {
        Self::new(Openness::default())
    }
}

impl Gate {
    pub fn new(openness: Openness) -> Self {
        Self {
            openness,
            host_names: Arc::default(),
            secret: None,
            ticket_key: None,
            faces_outside: false,
            http_silence_max: HTTP_SILENCE_DEFAULT,
        }
    }

    /// Admits those who prove `secret`, and tasks with a ticket that was made from it.
    pub fn with_secret(self, secret: Secret) -> Self {
        Self { ticket_key: Some(secret.clone()), secret: Some(secret), ..self }
    }

    /// For a cluster whose roles all have a clone of this gate: tickets then need no secret.
    pub fn for_one_process(self) -> Self {
        Self { ticket_key: self.ticket_key.or_else(|| Some(Secret::random())), ..self }
    }

    /// For a port that is published beyond the network of the cluster's nodes.
    pub fn facing_outside(self) -> Self {
        Self { faces_outside: true, ..self }
    }

    pub fn faces_outside(&self) -> bool {
        self.faces_outside
    }

    /// Sets how long an HTTP peer may neither send nor take anything, while the server waits for it.
    pub fn with_http_silence_max(self, http_silence_max: Duration) -> Self {
        Self { http_silence_max, ..self }
    }

    /// What this server proves to the other nodes.
    pub fn credential(&self) -> Credential {
        self.secret.clone().map_or(Credential::None, Credential::Secret)
    }

    /// The value of [`TICKET_VARIABLE`] for a task of `user`'s, unless the other roles could not check it.
    pub fn ticket(&self, user: &str) -> Option<String> {
        let expires_seconds = visit::now_seconds() + TICKET_LIFETIME.as_secs();
        Some(self.ticket_key.as_ref()?.issue(secret::Claim { expires_seconds, user: user.to_owned() }).reveal())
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

    pub fn admit(&self, trust: Trust, audience: Audience) -> Result<(), Refusal> {
        let open = match audience {
            Audience::Metrics => self.openness >= Openness::Metrics,
            Audience::Files => self.openness >= Openness::Files || trust == Trust::Task,
            Audience::Jobs => self.openness >= Openness::FilesAndJobs,
            Audience::Nodes => false,
        };
        if open || trust.is_insider() { Ok(()) } else { Err(Refusal(audience)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strangers_get_only_what_was_opened() {
        let admitted = |openness, trust| {
            [Audience::Metrics, Audience::Files, Audience::Jobs, Audience::Nodes]
                .map(|to| Gate::new(openness).admit(trust, to).is_ok())
        };
        assert_eq!(admitted(Openness::Closed, Trust::Owner), [true; 4]);
        assert_eq!(admitted(Openness::Closed, Trust::Node), [true; 4]);
        assert_eq!(admitted(Openness::Closed, Trust::Task), [false, true, false, false]);
        assert_eq!(admitted(Openness::Closed, Trust::Stranger), [false; 4]);
        assert_eq!(admitted(Openness::Metrics, Trust::Stranger), [true, false, false, false]);
        assert_eq!(admitted(Openness::Files, Trust::Stranger), [true, true, false, false]);
        assert_eq!(admitted(Openness::FilesAndJobs, Trust::Stranger), [true, true, true, false]);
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
