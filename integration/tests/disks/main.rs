//! What the real programs keep when their disks fail them, and when a later release opens their directories.
//!
//! `twin` and `power_loss` mount file systems, which takes root. Both have `stories` told to a `server`, and then hold
//! it to the `ledger` of what it acknowledged. `full`, and one test of `volumes`, mount them too.

mod full;
mod ledger;
mod power_loss;
mod scrubbing;
mod server;
mod stored;
mod stories;
mod twin;
mod volumes;
