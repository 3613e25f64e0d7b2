//! Loopback ports that stay free for their holder, even while a server restarts.
//!
//! The kernel gives a port that it chose to the next asker as soon as it is closed. These ports lie below the range
//! that it chooses from, and test programs tell each other which ones they hold through abstract Unix sockets.

use std::{
    iter,
    net::{Ipv4Addr, SocketAddr},
    ops::Range,
    os::{
        linux::net::SocketAddrExt,
        unix::net::{self, UnixDatagram},
    },
};

/// Above Hadoop's default ports, and below Linux's ephemeral ones.
const NUMBERS: Range<u16> = 20_000..32_000;

pub struct Port {
    number: u16,
    _claim: UnixDatagram,
}

impl Port {
    /// A port on which nothing listens.
    pub fn reserve() -> Self {
        let mut candidates = iter::repeat_with(|| fastrand::u16(NUMBERS)).take(NUMBERS.len());
        candidates.find_map(Self::claim).expect("a free port")
    }

    fn claim(number: u16) -> Option<Self> {
        let name = net::SocketAddr::from_abstract_name(format!("howdah-test-port-{number}")).ok()?;
        let port = Self { number, _claim: UnixDatagram::bind_addr(&name).ok()? };
        // Bound but never listening: a child forked at this moment inherits nothing that could answer or hold the port.
        let probe = tokio::net::TcpSocket::new_v4().ok()?;
        probe.set_reuseaddr(true).and_then(|()| probe.bind(port.socket_address())).ok()?;
        Some(port)
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    /// `127.0.0.1:port`.
    pub fn address(&self) -> String {
        self.socket_address().to_string()
    }

    fn socket_address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}
