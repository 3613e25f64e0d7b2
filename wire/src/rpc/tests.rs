use std::{net::SocketAddr, sync::Arc};

use howdah_gate::{Audience, Gate};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};
use tokio_util::sync::CancellationToken;

use super::*;
use crate::{
    Kind,
    proto::{
        hdfs::{DeleteRequest, IsFileClosedRequest, MkdirsRequest, Verdict},
        howdah::ClusterStatusRequest,
    },
};

/// Answers `isFileClosed` with whether the path names the caller, and leaves `delete` to the test.
struct Stub(mpsc::UnboundedSender<Reply<Verdict>>);

impl Service for Stub {
    fn call(self: Arc<Self>, call: Call<'_>) {
        match call.method() {
            IsFileClosedRequest::NAME => {
                call.answer(|request: IsFileClosedRequest, caller| Ok(Verdict { result: request.path == *caller.user }))
            }
            DeleteRequest::NAME => call.defer(|_: DeleteRequest, reply| drop(self.0.send(reply))),
            _ => call.unknown(),
        }
    }
}

struct Server {
    address: SocketAddr,
    deletes: mpsc::UnboundedReceiver<Reply<Verdict>>,
    client: Client,
}

async fn start() -> Server {
    let listener = howdah_gate::listen(([127, 0, 0, 1], 0).into()).unwrap();
    let address = listener.local_addr().unwrap();
    let (sender, deletes) = mpsc::unbounded_channel();
    let mut router = Router::new();
    router.mount(DeleteRequest::PROTOCOL, Audience::Files, Arc::new(Stub(sender)));
    tokio::spawn(serve(listener, router, Gate::default(), CancellationToken::new()));
    Server { address, deletes, client: Client::new(address.to_string(), "ada") }
}

async fn is_called(client: &Client, name: &str) -> bool {
    client.call(&IsFileClosedRequest { path: name.into() }).await.unwrap().result
}

fn delete(client: &Client) -> tokio::task::JoinHandle<Result<Verdict, Error>> {
    let client = client.clone();
    tokio::spawn(async move { client.call(&DeleteRequest::default()).await })
}

fn thrown<T: std::fmt::Debug>(result: Result<T, Error>) -> Kind {
    match result {
        Err(Error::Remote(exception)) => exception.kind,
        other => panic!("expected an exception, got {other:?}"),
    }
}

#[tokio::test]
async fn a_held_call_does_not_delay_the_next() {
    let mut server = start().await;
    let held = delete(&server.client);
    let reply = server.deletes.recv().await.unwrap();
    assert!(is_called(&server.client, "ada").await);
    assert!(!is_called(&server.client, &"x".repeat(1 << 20)).await);
    reply.send(Ok(Verdict { result: true }));
    assert!(held.await.unwrap().unwrap().result);
}

#[tokio::test]
async fn unknown_and_dropped_calls_fail_and_keep_the_connection() {
    let mut server = start().await;
    assert_eq!(thrown(server.client.call(&MkdirsRequest::default()).await), Kind::NoSuchMethod);
    assert_eq!(thrown(server.client.call(&ClusterStatusRequest::default()).await), Kind::NoSuchProtocol);
    let dropped = delete(&server.client);
    drop(server.deletes.recv().await);
    assert_eq!(thrown(dropped.await.unwrap()), Kind::Standby);
}

#[tokio::test]
async fn calls_past_the_limit_wait_for_room() {
    let mut server = start().await;
    let calls: Vec<_> = (0..5_000).map(|_| delete(&server.client)).collect();
    let mut held = Vec::new();
    while held.len() < 4_096 {
        held.push(server.deletes.recv().await.unwrap());
    }
    assert!(server.deletes.is_empty());
    held.into_iter().for_each(|reply| reply.send(Ok(Verdict { result: true })));
    for _ in 4_096..5_000 {
        server.deletes.recv().await.unwrap().send(Ok(Verdict { result: true }));
    }
    for call in calls {
        assert!(call.await.unwrap().unwrap().result);
    }
}

#[tokio::test]
async fn bad_bytes_end_only_their_own_connection() {
    let server = start().await;
    assert!(is_called(&server.client, "ada").await);
    for (bytes, cause) in [
        (&b"hrpc\x09\0\0\x7f\xff\xff\xff"[..], "over the limit"),
        (b"hrpc\x09\0\0\0\0\0\x02\x05\xff", "Bad RPC frame"),
        (b"hrpc\x09\0\0\0\0\0\x01\x00", "out of place"),
        (b"hrpc\x08\0\0", "version 9"),
        (b"GET / HTTP/1.1\r\n\r\n", "9870"),
    ] {
        let mut stream = TcpStream::connect(server.address).await.unwrap();
        stream.write_all(bytes).await.unwrap();
        let mut reply = Vec::new();
        stream.read_to_end(&mut reply).await.unwrap();
        assert!(String::from_utf8_lossy(&reply).contains(cause), "{cause}: {reply:?}");
    }
    assert!(is_called(&server.client, "ada").await);
}

#[tokio::test]
async fn a_call_is_repeated_under_its_id_when_the_connection_breaks() {
    let mut server = start().await;
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::new(relay.local_addr().unwrap().to_string(), "ada");
    let links = Arc::new(Mutex::new(Vec::new()));
    let (address, known_links) = (server.address, Arc::clone(&links));
    tokio::spawn(async move {
        while let Ok((mut near, _)) = relay.accept().await {
            let mut far = TcpStream::connect(address).await.unwrap();
            known_links
                .lock()
                .push(tokio::spawn(async move { tokio::io::copy_bidirectional(&mut near, &mut far).await }));
        }
    });

    let call = delete(&client);
    let first = server.deletes.recv().await.unwrap();
    links.lock()[0].abort();
    let second = server.deletes.recv().await.unwrap();
    let id = first.call_id().unwrap();
    assert!(!id.is_retry);
    assert_eq!(second.call_id(), Some(CallId { is_retry: true, ..id }));
    second.send(Ok(Verdict { result: true }));
    assert!(call.await.unwrap().unwrap().result);
}

#[tokio::test]
async fn a_server_that_was_never_there_is_unreachable() {
    let bound_but_not_listening = tokio::net::TcpSocket::new_v4().unwrap();
    bound_but_not_listening.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let client = Client::new(bound_but_not_listening.local_addr().unwrap().to_string(), "ada");
    assert!(matches!(client.call(&MkdirsRequest::default()).await, Err(Error::Unreachable { .. })));
}

#[tokio::test]
async fn a_call_moves_on_under_its_id_from_a_standby_and_the_next_begins_where_it_ended() {
    let (mut standby, mut active) = (start().await, start().await);
    let client = Client::new(format!("{},{}", standby.address, active.address), "ada");
    let call = delete(&client);
    let id = standby.deletes.recv().await.unwrap().call_id().unwrap();
    let repeated = active.deletes.recv().await.unwrap();
    assert_eq!(repeated.call_id(), Some(CallId { is_retry: true, ..id }));
    repeated.send(Ok(Verdict { result: true }));
    assert!(call.await.unwrap().unwrap().result);

    let _next = delete(&client);
    let _held = active.deletes.recv().await.unwrap();
    assert!(standby.deletes.is_empty());
}

#[tokio::test]
async fn a_crowd_of_nodes_is_served_apart_until_the_server_stops() {
    /// Says whether it runs in the annex.
    struct Whereabouts;

    impl Service for Whereabouts {
        fn call(self: Arc<Self>, call: Call<'_>) {
            let result = std::thread::current().name() == Some(annex::THREAD_NAME);
            call.answer(|_: IsFileClosedRequest, _| Ok(Verdict { result }));
        }
    }

    for (audience, apart_count) in [(Audience::Files, 0), (Audience::Nodes, 3)] {
        let listener = howdah_gate::listen(([127, 0, 0, 1], 0).into()).unwrap();
        let (address, stop) = (listener.local_addr().unwrap().to_string(), CancellationToken::new());
        let mut router = Router::new();
        router.mount(IsFileClosedRequest::PROTOCOL, audience, Arc::new(Whereabouts));
        let server = tokio::spawn(serve(listener, router, Gate::default(), stop.clone()));
        let connect = |_| Client::new(&*address, "ada").with_patience(std::time::Duration::ZERO);
        let clients = Vec::from_iter((0..annex::NODES_AMONG_CLIENTS_MAX + 3).map(connect));
        for _ in 0..2 {
            let answers = futures_util::future::join_all(clients.iter().map(|client| is_called(client, ""))).await;
            assert_eq!(answers.into_iter().filter(|&is_apart| is_apart).count(), apart_count);
        }
        stop.cancel();
        server.await.unwrap();
        for client in clients {
            assert!(client.call(&IsFileClosedRequest::default()).await.is_err());
        }
    }
}
