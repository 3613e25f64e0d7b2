//! RPC over a real socket, for the targets that need one.

use std::{net::SocketAddr, sync::LazyLock};

use howdah_gate::{Gate, Openness};
use howdah_wire::{
    proto::rpc::{CallHeader, ConnectionContext, MethodHeader, connection_context::User},
    rpc::{self, Router},
};
use prost::Message;
use tokio::{net::TcpListener, runtime::Runtime};
use tokio_util::sync::{CancellationToken, DropGuard};

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub const PREAMBLE: &[u8] = b"hrpc\x09\0\0";
const CONTEXT_ID: i32 = -3;

pub async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// Serves until the guard is dropped.
pub async fn serve(router: Router) -> (SocketAddr, DropGuard) {
    let ((listener, address), stop) = (listen().await, CancellationToken::new());
    tokio::spawn(rpc::serve(listener, router, Gate::new(Openness::Closed), stop.clone()));
    (address, stop.drop_guard())
}

pub fn frame(content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32).to_be_bytes(), content].concat()
}

fn header(call_id: i32) -> Vec<u8> {
    CallHeader { call_id, client_id: vec![7; 16], ..Default::default() }.encode_length_delimited_to_vec()
}

pub fn context(user: &str) -> Vec<u8> {
    let user = Some(User { effective: Some(user.to_owned()), real: None });
    let context = ConnectionContext { user, ..Default::default() };
    frame(&[header(CONTEXT_ID), context.encode_length_delimited_to_vec()].concat())
}

pub fn call(number: i32, protocol: &str, method: &str, request: &[u8]) -> Vec<u8> {
    let mut content = header(number);
    let method = MethodHeader { method: method.to_owned(), protocol: protocol.to_owned(), protocol_version: 1 };
    method.encode_length_delimited(&mut content).unwrap();
    prost::encode_length_delimiter(request.len(), &mut content).unwrap();
    frame(&[&content, request].concat())
}
