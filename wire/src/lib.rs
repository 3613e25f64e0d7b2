//! Hadoop's wire protocols: RPC, messages, packets, checksums, exceptions, paths and settings.

mod exception;
pub mod path;
pub mod proto;
pub mod rpc;
pub mod settings;

pub use exception::{Exception, Kind};
pub use path::DfsPath;
