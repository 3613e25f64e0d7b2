//! Malformed and oversized input ends the connection that sent it, and nothing else.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpStream},
    time::Duration,
};

use howdah_integration::{Cluster, Site, seeded_bytes, superuser};
use howdah_wire::{
    Kind,
    proto::{
        hdfs::{CreateRequest, GetFileInfoRequest, GetListingRequest, Permission, Rename2Request},
        rpc::{ReplyHeader, reply_header::Outcome},
    },
    rpc::Method,
};

use crate::raw;

/// Well below the servers' own limit for a stalled peer, so that limit cannot be what ends a connection here.
const REPLY_TIME_MAX: Duration = Duration::from_secs(30);

struct Connection(TcpStream);

impl Connection {
    fn send(address: &str, bytes: &[u8]) -> Self {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(REPLY_TIME_MAX)).unwrap();
        stream.set_write_timeout(Some(REPLY_TIME_MAX)).unwrap();
        // The server may hang up before it has read everything.
        let _ = stream.write_all(bytes);
        Self(stream)
    }

    fn exchange(&mut self, call: &[u8]) -> ReplyHeader {
        self.0.write_all(call).unwrap();
        let mut length = [0; 4];
        self.0.read_exact(&mut length).unwrap();
        let mut content = vec![0; u32::from_be_bytes(length) as usize];
        self.0.read_exact(&mut content).unwrap();
        raw::replies(&raw::frame(&content)).remove(0)
    }

    #[track_caller]
    fn assert_usable(&mut self) {
        assert_eq!(self.exchange(&raw::call(&GetFileInfoRequest { path: "/".into() })).outcome(), Outcome::Success);
    }

    /// What the server sends until it hangs up.
    fn last_words(mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        if let Err(error) = self.0.read_to_end(&mut bytes) {
            assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset, "the server did not hang up");
        }
        bytes
    }

    fn finish(self) {
        let _ = self.0.shutdown(Shutdown::Write);
        self.last_words();
    }
}

#[track_caller]
fn assert_stores_files(cluster: &Cluster) {
    cluster.dfs(&["-put", "-", "/still-here"]).stdin("yes").succeeds();
    assert_eq!(cluster.dfs(&["-cat", "/still-here"]).succeeds().text(), "yes");
}

#[test]
fn a_bad_frame_is_told_why_and_ends_only_its_own_connection() {
    let cluster = Cluster::start();
    let opening = raw::opening("ann");
    let mut bystander = Connection::send(&cluster.address(), &opening);
    let after_opening = |bytes: &[u8]| [&opening, bytes].concat();
    let stat = raw::call(&GetFileInfoRequest { path: "/".into() });
    for (what, bytes, reason) in [
        ("another protocol", b"SSH-2.0-client\r\n".to_vec(), "Hadoop RPC"),
        ("an old version", b"hrpc\x04\0\0".to_vec(), "version 9"),
        ("a frame of 4 GiB", after_opening(&u32::MAX.to_be_bytes()), "over the limit"),
        (
            "a frame of 1 GiB before the context",
            [raw::PREAMBLE, &(1u32 << 30).to_be_bytes()].concat(),
            "over the limit",
        ),
        ("an empty frame", after_opening(&raw::frame(&[])), "Bad RPC frame"),
        ("a frame of noise", after_opening(&raw::frame(&[0xff; 100])), "Bad RPC frame"),
        ("a header longer than its frame", after_opening(&raw::frame(&[100, 8, 2])), "Bad RPC frame"),
        ("a call without a method", after_opening(&raw::frame(&raw::header(0))), "Bad RPC frame"),
        ("a call before the context", [raw::PREAMBLE, &stat].concat(), "out of place"),
        ("a second context", after_opening(&opening[raw::PREAMBLE.len()..]), "out of place"),
        ("a nameless user", raw::opening(""), "user name"),
        ("a user name of 1 MiB", raw::opening(&"u".repeat(1 << 20)), "user name"),
    ] {
        let replies = raw::replies(&Connection::send(&cluster.address(), &bytes).last_words());
        let [reply] = &replies[..] else { panic!("{what} got {replies:?}") };
        assert!(reply.outcome() == Outcome::Fatal && reply.message().contains(reason), "{what} got {reply:?}");
        bystander.assert_usable();
    }
    assert_stores_files(&cluster);
}

#[test]
fn a_bad_call_in_a_good_frame_fails_and_keeps_its_connection() {
    let cluster = Cluster::start();
    let mut connection = Connection::send(&cluster.address(), &raw::opening(&superuser()));
    let hdfs = GetFileInfoRequest::PROTOCOL;
    for (call, kind) in [
        (raw::call_by_name(hdfs, "noSuchMethod", &[0]), Kind::NoSuchMethod),
        (raw::call_by_name("no.such.Protocol", "getFileInfo", &[0]), Kind::NoSuchProtocol),
        (raw::call_by_name(hdfs, "getFileInfo", &[3, 0xff, 0xff, 0xff]), Kind::RpcServer),
        (raw::call(&GetFileInfoRequest { path: "relative".into() }), Kind::InvalidPath),
        (raw::call(&CreateRequest { path: "/deep".repeat(1 << 20), ..a_create() }), Kind::Io),
    ] {
        let reply = connection.exchange(&call);
        assert_eq!(
            (reply.outcome(), reply.exception_class()),
            (Outcome::Error, kind.class()),
            "{:.200}",
            reply.message()
        );
        connection.assert_usable();
    }
}

#[test]
fn calls_with_random_bytes_changed_do_no_harm() {
    let cluster = Cluster::start();
    let calls = [
        raw::call(&a_create()),
        raw::call(&GetListingRequest { path: "/tmp".into(), start_after: b"a".to_vec(), with_locations: true }),
        raw::call(&Rename2Request { source: "/tmp/a".into(), destination: "/tmp/b".into(), ..Default::default() }),
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2_000 {
        let mut call = rng.choice(&calls).unwrap().clone();
        for _ in 0..rng.u32(1..=3) {
            // Mostly in the body, at the end: a change to the headers never reaches the NameNode.
            let reach = if rng.u32(..4) == 0 { call.len() } else { 30 };
            let at = call.len() - rng.usize(1..=reach);
            call[at] = rng.u8(..);
        }
        Connection::send(&cluster.address(), &[raw::opening("ann"), call].concat()).finish();
    }
    assert_stores_files(&cluster);
}

#[test]
fn every_port_outlives_noise_and_peers_that_stall() {
    let cluster = Cluster::start();
    let mut stalled = Vec::new();
    for address in cluster.servers()[0].listening_addresses() {
        let address = address.to_string();
        // How a connection starts in each protocol: RPC, HTTP, and writing and reading a block.
        for start in [&b""[..], &raw::opening("ann"), b"GET /", b"\0\x1c\x50", b"\0\x1c\x51"] {
            for seed in 0..5 {
                Connection::send(&address, &[start, &seeded_bytes(seed, 10_000)].concat()).finish();
            }
            stalled.push(Connection::send(&address, start));
        }
    }
    assert_stores_files(&cluster);
}

fn a_create() -> CreateRequest {
    CreateRequest {
        path: "/tmp/a".into(),
        permission: Permission { mode: 0o644 },
        client_name: "writer".into(),
        flags: 3,
        create_parent: true,
        replication: 1,
        block_size: 1 << 20,
        ..Default::default()
    }
}
