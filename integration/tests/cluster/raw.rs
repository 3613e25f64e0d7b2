//! Hadoop RPC byte by byte, for tests that must send what no client would.

use howdah_wire::{
    proto::rpc::{CallHeader, ConnectionContext, MethodHeader, ReplyHeader, connection_context::User},
    rpc::Method,
};
use prost::Message;

pub(crate) const PREAMBLE: &[u8] = b"hrpc\x09\0\0";
const CONTEXT_ID: i32 = -3;

pub(crate) fn frame(content: &[u8]) -> Vec<u8> {
    [&(content.len() as u32).to_be_bytes(), content].concat()
}

pub(crate) fn header(call_id: i32) -> Vec<u8> {
    CallHeader { call_id, ..Default::default() }.encode_length_delimited_to_vec()
}

/// All that a client sends before its first call.
pub(crate) fn opening(user: &str) -> Vec<u8> {
    let context = ConnectionContext { user: Some(User { effective: Some(user.into()), real: None }), protocol: None };
    [PREAMBLE, &frame(&[header(CONTEXT_ID), context.encode_length_delimited_to_vec()].concat())].concat()
}

/// A whole frame that calls a method by name, with any body.
pub(crate) fn call_by_name(protocol: &str, method: &str, body: &[u8]) -> Vec<u8> {
    let method = MethodHeader { method: method.into(), protocol: protocol.into(), protocol_version: 1 };
    frame(&[&header(0), &method.encode_length_delimited_to_vec(), body].concat())
}

pub(crate) fn call<M: Method>(request: &M) -> Vec<u8> {
    call_by_name(M::PROTOCOL, M::NAME, &request.encode_length_delimited_to_vec())
}

/// The header of each reply in all that a server sent.
pub(crate) fn replies(mut bytes: &[u8]) -> Vec<ReplyHeader> {
    let mut headers = Vec::new();
    while let Some((length, rest)) = bytes.split_first_chunk() {
        let (content, rest) = rest.split_at(u32::from_be_bytes(*length) as usize);
        headers.push(ReplyHeader::decode_length_delimited(content).unwrap());
        bytes = rest;
    }
    headers
}
