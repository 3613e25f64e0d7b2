//! Hadoop RPC: the one client and server that carry every protocol, Howdah's own included.
//!
//! A connection opens with a preamble and a context that names the user. After that both sides send length-prefixed
//! frames. Calls are pipelined and may be answered in any order. Each side reads and writes as many frames in one
//! system call as it has ready, which is where most of the speed comes from.

mod annex;
mod call;
mod client;
mod connection;
mod frame;
mod outbox;
mod route;
mod server;
#[cfg(test)]
mod tests;

pub use call::{Call, CallId, Caller, HeldCall, Reply};
pub use client::{Client, Error};
pub use outbox::together;
pub use route::Route;
pub use server::{Router, Service, serve};

/// A request message, with the call that it makes. `build.rs` implements this for every `rpc` line in `proto/`.
pub trait Method: prost::Message + Default {
    const PROTOCOL: &'static str;
    const NAME: &'static str;
    /// Tells it from every other method in this build, for tables. It never travels.
    const NUMBER: u8;
    type Response: prost::Message + Default + 'static;
}
