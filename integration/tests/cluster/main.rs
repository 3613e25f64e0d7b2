//! Black-box tests of the real programs, a module for each topic. They are one program because linking is slow.
//!
//! `cargo build && cargo test --test cluster TOPIC` runs one topic.

mod bad_frames;
mod client;
mod compatibility;
mod contract;
mod crashes;
mod crowds;
mod datanodes;
mod failover;
mod healing;
mod hosts;
mod interchange;
mod java_host;
mod jobs;
mod life_cycle;
mod manual;
mod namenode;
mod namespace;
mod operating;
mod other_clients;
mod raw;
mod schema;
mod shell;
mod stock;
mod strangers;
mod web;
mod webhdfs;
