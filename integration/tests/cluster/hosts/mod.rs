//! Clusters whose servers and clients each have a host of their own, in network namespaces.
//!
//! These tests need root, `ip` and `nft`.

mod addresses;
mod chaos;
mod compose;
mod java;
mod manual;
mod secret;
