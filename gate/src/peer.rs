//! Finds the owner of a local TCP socket through Linux's `sock_diag` (see `linux/inet_diag.h` for the layouts).

use std::{
    io,
    net::{IpAddr, SocketAddr},
};

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};

const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NETLINK_ERROR: u16 = 2;
const NETLINK_REQUEST: u16 = 1;
const IPPROTO_TCP: u8 = 6;
const TCP_ESTABLISHED: u8 = 1;
const NETLINK_HEADER_BYTES: usize = 16;
const REQUEST_BYTES: usize = NETLINK_HEADER_BYTES + 56;
const REPLY_BYTES: usize = NETLINK_HEADER_BYTES + 72;

/// The user that owns the established socket from `source` to `destination`, if this network namespace has one.
pub(crate) fn uid(source: SocketAddr, destination: SocketAddr) -> io::Result<Option<u32>> {
    let socket = rustix::net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )?;
    rustix::net::send(&socket, &request(source, destination), SendFlags::empty())?;
    // The kernel answers within the send, so this never waits. What does not fit is attributes that are not needed.
    let mut reply = [0; REPLY_BYTES];
    rustix::net::recv(&socket, &mut reply, RecvFlags::DONTWAIT)?;

    let word =
        |offset: usize| u32::from_ne_bytes(std::array::from_fn(|index| reply[NETLINK_HEADER_BYTES + offset + index]));
    if u16::from_ne_bytes([reply[4], reply[5]]) == NETLINK_ERROR {
        let error = io::Error::from_raw_os_error(word(0).cast_signed().wrapping_neg());
        return if error.kind() == io::ErrorKind::NotFound { Ok(None) } else { Err(error) };
    }
    // The lookup falls back on a listener with that port, and a socket that its process has closed shows uid 0.
    let (state, uid, inode) = (reply[NETLINK_HEADER_BYTES + 1], word(64), word(68));
    Ok((state == TCP_ESTABLISHED && inode != 0).then_some(uid))
}

fn request(source: SocketAddr, destination: SocketAddr) -> Vec<u8> {
    let family = if source.ip().to_canonical().is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    [
        &(REQUEST_BYTES as u32).to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &NETLINK_REQUEST.to_ne_bytes(),
        &[0; 8], // Sequence number and port id.
        &[family.as_raw() as u8, IPPROTO_TCP, 0, 0],
        &[0xff; 4], // Any state.
        &source.port().to_be_bytes(),
        &destination.port().to_be_bytes(),
        &padded(source.ip()),
        &padded(destination.ip()),
        &[0; 4],    // Any interface.
        &[0xff; 8], // No cookie.
    ]
    .concat()
}

fn padded(address: IpAddr) -> [u8; 16] {
    match address.to_canonical() {
        IpAddr::V4(address) => (u128::from(address.to_bits()) << 96).to_be_bytes(),
        IpAddr::V6(address) => address.octets(),
    }
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn only_an_established_socket_has_an_owner() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let client = TcpStream::connect(server).unwrap();
        let (_accepted, remote) = listener.accept().unwrap();
        assert_eq!(uid(remote, server).unwrap(), Some(rustix::process::geteuid().as_raw()));

        let never_connected = SocketAddr::new(server.ip(), 1);
        assert_eq!(uid(server, never_connected).unwrap(), None, "a listener is no peer");
        drop(client);
        assert_eq!(uid(remote, server).unwrap(), None, "a closed socket is not root's");
    }
}
