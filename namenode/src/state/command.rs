//! What the journal holds. A command carries everything that its outcome depends on: its caller, its time, and what
//! the NameNode chose from soft state.
//!
//! These types are a stored format, encoded by position. Add variants at the end, and never change what one means.

use std::{net::IpAddr, sync::Arc};

use howdah_wire::{DfsPath, rpc::CallId};
use serde::{Deserialize, Serialize};

use crate::ids::{BlockLength, BlockVersion, GenerationStamp, InodeId, NodeId};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Command {
    pub(crate) time_ms: u64,
    pub(crate) user: Arc<User>,
    /// Present if a repeat of the call must not run again.
    pub(crate) call: Option<CallId>,
    pub(crate) operation: Operation,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct User {
    pub(crate) name: Arc<str>,
    pub(crate) groups: Vec<String>,
    pub(crate) rank: Rank,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Rank {
    Ordinary,
    /// Passes every permission check.
    Superuser,
    /// A superuser whom the kernel vouches for, and who may therefore enter the system tree.
    System,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum Operation {
    /// The first command of every cluster. Its user owns the root.
    Format {
        cluster_id: Arc<str>,
        supergroup: Arc<str>,
    },
    /// Marks a start of the NameNode.
    BeginEpoch {
        epoch: u64,
    },
    AdmitNode {
        uuid: Arc<str>,
    },
    /// Frees some more of what was deleted.
    Reap,

    Mkdirs {
        path: DfsPath,
        mode: u16,
        create_parents: bool,
    },
    Delete {
        path: DfsPath,
        recursive: bool,
    },
    /// Hadoop's first rename, which moves into a directory.
    Move {
        source: DfsPath,
        destination: DfsPath,
    },
    Rename {
        source: DfsPath,
        destination: DfsPath,
        overwrite: bool,
        to_trash: bool,
    },
    Publish {
        output: DfsPath,
        sources: Vec<DfsPath>,
        marker: Option<Layout>,
    },
    SetMode {
        path: DfsPath,
        mode: u16,
    },
    SetOwner {
        path: DfsPath,
        owner: Option<Arc<str>>,
        group: Option<Arc<str>>,
    },
    SetTimes {
        path: DfsPath,
        modified_ms: Option<u64>,
        accessed_ms: Option<u64>,
    },
    /// Notes that a file was read.
    Touch {
        file: InodeId,
    },

    Create(Create),
    AddBlock {
        writer: Writer,
        previous: Option<BlockVersion>,
        pipeline: Vec<NodeId>,
    },
    AbandonBlock {
        writer: Writer,
        block: BlockVersion,
    },
    Flush {
        writer: Writer,
        last_block_length: Option<BlockLength>,
    },
    MintStamp {
        holder: Arc<str>,
        block: BlockVersion,
    },
    UpdatePipeline {
        holder: Arc<str>,
        block: BlockVersion,
        pipeline: Vec<NodeId>,
    },
    Complete {
        writer: Writer,
        last: Option<BlockVersion>,
    },
}

impl Operation {
    /// Whether running it twice could differ from running it once. The others recognise a repeat from the state.
    pub(crate) fn is_at_most_once(&self) -> bool {
        matches!(
            self,
            Self::Delete { .. }
                | Self::Move { .. }
                | Self::Rename { .. }
                | Self::Publish { .. }
                | Self::Create(_)
                | Self::UpdatePipeline { .. }
        )
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Create {
    pub(crate) path: DfsPath,
    pub(crate) mode: u16,
    pub(crate) layout: Layout,
    pub(crate) holder: Arc<str>,
    pub(crate) host: IpAddr,
    pub(crate) may_be_new: bool,
    pub(crate) overwrite: bool,
    pub(crate) create_parents: bool,
}

/// How a file is cut into blocks, and how those are stored.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Layout {
    Replicated { replication: u16, block_bytes: u64 },
}

/// A client's claim to be writing a file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Writer {
    pub(crate) holder: Arc<str>,
    /// Only names the file in messages, unless there is no id.
    pub(crate) path: DfsPath,
    pub(crate) file: Option<InodeId>,
}

/// What came of a command that did not fail. The retry cache stores these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Outcome {
    Done,
    /// Nothing changed, and Hadoop's answer is `false` rather than an exception.
    Declined,
    File(InodeId),
    Stamp(GenerationStamp),
}
