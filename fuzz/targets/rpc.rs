//! RPC frames, sent to the real server and then to the real client. Neither may panic or hang.

#![no_main]

mod socket;

use std::{
    net::SocketAddr,
    sync::{Arc, LazyLock},
    time::Duration,
};

use howdah_gate::Audience;
use howdah_wire::{
    proto::hdfs::GetFileInfoRequest as Request,
    rpc::{Call, Client, Method, Router, Service},
};
use socket::RUNTIME;
use tokio::{io::AsyncWriteExt, net::TcpStream};
use tokio_util::sync::DropGuard;

struct Nobody;

impl Service for Nobody {
    fn call(self: Arc<Self>, call: Call<'_>) {
        call.answer(|_: Request, _| Ok(Default::default()));
    }
}

static SERVER: LazyLock<(SocketAddr, DropGuard)> = LazyLock::new(|| {
    let mut router = Router::new();
    router.mount(Request::PROTOCOL, Audience::Files, Arc::new(Nobody));
    RUNTIME.block_on(socket::serve(router))
});

libfuzzer_sys::fuzz_target!(|pieces: Vec<(u8, &[u8])>| {
    let piece = |(kind, bytes): (u8, &[u8])| match kind % 6 {
        0 => socket::PREAMBLE.to_vec(),
        1 => socket::context("ada"),
        2 => socket::call(kind.into(), Request::PROTOCOL, Request::NAME, bytes),
        3 => socket::frame(bytes),
        4 => socket::frame(&[&[bytes.len() as u8], bytes].concat()),
        _ => bytes.to_vec(),
    };
    let (bytes, server) = (pieces.into_iter().flat_map(piece).collect::<Vec<_>>(), SERVER.0);
    RUNTIME.block_on(async {
        say(TcpStream::connect(server).await.unwrap(), &bytes).await;

        let (listener, address) = socket::listen().await;
        let replying = tokio::spawn(async move {
            let (stream, _) = listener.accept().await.unwrap();
            drop(listener);
            say(stream, &bytes).await;
        });
        let _ = Client::new(address.to_string(), "ada").with_patience(Duration::ZERO).call(&Request::default()).await;
        replying.abort();
    });
});

/// Sends all there is, and waits for the peer to hang up.
async fn say(mut stream: TcpStream, bytes: &[u8]) {
    // A closed port is then free at once.
    stream.set_zero_linger().unwrap();
    let _ = (stream.write_all(bytes).await, stream.shutdown().await);
    let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
}
