//! Hadoop's wire protocols: RPC, messages, packets, checksums, exceptions, paths and settings.

pub mod checksum;
pub mod envelope;
mod exception;
mod health;
mod job_id;
pub mod meter;
pub mod mode;
pub mod packet;
pub mod path;
pub mod proto;
pub mod rpc;
pub mod settings;
pub mod small_block;
pub mod transfer;
pub mod trash;

pub use exception::{Exception, Kind};
pub use path::DfsPath;
