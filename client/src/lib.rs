//! An async HDFS client, for Howdah and for Apache HDFS.
//!
//! ```no_run
//! use howdah_client::{Client, CreateOptions, Settings};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::new(&Settings::from_environment()?)?;
//! let path = client.resolve("notes/today.txt")?; // Relative to /user/<name>.
//!
//! let mut writer = client.create(&path, CreateOptions::default()).await?;
//! writer.write_all(b"an elephant never forgets\n").await?;
//! writer.close().await?;
//!
//! for file in client.glob("notes/*.txt").await? {
//!     let mut reader = client.open(&file.path).await?;
//!     tokio::io::copy_buf(&mut reader, &mut tokio::io::stdout()).await?;
//! }
//! # Ok(()) }
//! ```
//!
//! Start at [`Client`]. It makes a [`FileWriter`], which carries on when a DataNode dies, and a [`FileReader`], which
//! checks every byte against its checksum and moves to another replica when one fails. Both have a blocking form for
//! plain threads.

#![warn(missing_docs)]

mod acl;
mod admin;
mod blocking;
mod browse;
mod checksum;
mod client;
mod cluster;
mod config;
mod connections;
mod error;
mod files;
mod glob;
mod idle;
pub mod keys;
mod namenodes;
mod namespace;
mod read;
mod small_blocks;
mod status;
mod storage;
mod trash;
mod write;
mod xattr;

pub use acl::{Acl, AclEntry};
pub use admin::{BackupStream, CheckOptions, FileCheck};
pub use blocking::{BlockingReader, BlockingWriter};
pub use checksum::{ChecksumMode, FileChecksum};
pub use client::Client;
pub use config::Uri;
pub use error::{Error, Result, cause_only};
pub use glob::{Glob, GlobBranch, GlobStep, NamePattern};
pub use howdah_wire::DfsPath;
pub use howdah_wire::proto::hdfs::acl_entry::Class as AclClass;
pub use howdah_wire::proto::hdfs::list_open_files_response::Entry as OpenFile;
pub use howdah_wire::proto::hdfs::{ContentSummary, FsStats, QuotaUsage, ServerDefaults, StoragePolicy};
pub use howdah_wire::proto::howdah::{
    AcceptedRestore, Activity, CheckTotals, ClusterStatus, DatanodeStatus, Duty, FileHealth, Health, NamenodeStatus,
    Namenodes,
};
pub use howdah_wire::settings::Settings;
pub use read::FileReader;
pub use status::{BlockLocation, FileKind, FileStatus, Page, Replica};
pub use storage::Quota;
pub use trash::Trashed;
pub use write::{CreateOptions, FileWriter};
pub use xattr::{Xattr, XattrEncoding, XattrWrite};
