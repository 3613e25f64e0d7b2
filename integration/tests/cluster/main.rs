//! Black-box tests of the real programs, a module for each topic. They are one program because linking is slow.
//!
//! `cargo build && cargo test --test cluster TOPIC` runs one topic.
