//! What the NameNode tells about files and blocks, in plain types.

use howdah_wire::proto::hdfs;
use howdah_wire::{DfsPath, mode};

/// The rack of a node that was given none.
const RACK_DEFAULT: &str = "/default-rack";
const FLAG_ACL: u32 = 1;
const FLAG_ENCRYPTED: u32 = 2;
const FLAG_ERASURE_CODED: u32 = 4;

/// What a path leads to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    /// A sequence of bytes.
    File,
    /// A set of named entries.
    Directory,
}

/// A file's or directory's attributes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileStatus {
    /// Where it is.
    pub path: DfsPath,
    /// What it is.
    pub kind: FileKind,
    /// Zero for a directory. Leaves out a block that is still being written.
    pub length_bytes: u64,
    /// The nine permission bits and the sticky bit.
    pub mode: u16,
    /// The owning user.
    pub owner: String,
    /// The owning group.
    pub group: String,
    /// The last change, in milliseconds since 1970.
    pub modified_ms: u64,
    /// Roughly the last read, in milliseconds since 1970.
    pub accessed_ms: u64,
    /// How many replicas each block should have. Zero for a directory.
    pub replication: u16,
    /// The length at which a writer starts a new block. Zero for a directory.
    pub block_size_bytes: u64,
    /// A number that survives renames and is never reused.
    pub file_id: u64,
    /// How many entries a directory has.
    pub children: u64,
    /// Whether it has more of an [`Acl`](crate::Acl) than its mode says.
    pub has_acl: bool,
    /// Whether it lies in one of Apache HDFS's encryption zones, where this client neither reads nor writes.
    pub encrypted: bool,
    /// Whether Apache HDFS stores it in stripes, which this client does not read.
    pub erasure_coded: bool,
    /// The id of its own [`StoragePolicy`](crate::StoragePolicy) or of the nearest one above, or zero.
    pub storage_policy: u32,
}

impl FileStatus {
    pub(crate) fn new(path: DfsPath, status: hdfs::FileStatus) -> FileStatus {
        FileStatus {
            path,
            kind: if status.file_type() == hdfs::FileType::Directory { FileKind::Directory } else { FileKind::File },
            length_bytes: status.length,
            mode: status.permission.mode as u16 & mode::MASK,
            modified_ms: status.modification_time,
            accessed_ms: status.access_time,
            replication: status.replication().try_into().unwrap_or(u16::MAX),
            block_size_bytes: status.block_size(),
            file_id: status.file_id(),
            children: status.child_count().try_into().unwrap_or(0),
            has_acl: status.flags() & FLAG_ACL != 0,
            encrypted: status.flags() & FLAG_ENCRYPTED != 0,
            erasure_coded: status.flags() & FLAG_ERASURE_CODED != 0,
            storage_policy: status.storage_policy(),
            owner: status.owner,
            group: status.group,
        }
    }

    /// Whether this is a directory.
    pub fn is_directory(&self) -> bool {
        self.kind == FileKind::Directory
    }

    /// The last name of the path, which is empty for the root.
    pub fn name(&self) -> &str {
        self.path.name()
    }

    /// The kind and mode as `ls -l` shows them, such as `drwxrwxrwt`.
    pub fn permission_text(&self) -> String {
        format!("{}{}", if self.is_directory() { 'd' } else { '-' }, mode::symbolic(self.mode))
    }
}

/// A stretch of a directory's entries, in the NameNode's order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Page {
    /// The entries. To get the next page, pass the last one's name.
    pub entries: Vec<FileStatus>,
    /// How many more follow.
    pub remaining: u64,
}

/// One block of a file, and where its replicas are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BlockLocation {
    /// The block's number, unique in the cluster.
    pub id: u64,
    /// The block's version. Replicas with an older one are stale.
    pub generation_stamp: u64,
    /// Where the block starts in its file.
    pub offset_bytes: u64,
    /// How much of the file it holds.
    pub length_bytes: u64,
    /// Whether every known replica is damaged. Otherwise damaged ones are left out.
    pub corrupt: bool,
    /// Nearest first.
    pub replicas: Vec<Replica>,
}

/// A DataNode that holds a copy of a block.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Replica {
    /// The node's lasting identity, as [`FileReader::prefer_node`](crate::FileReader::prefer_node) takes it.
    pub node_uuid: String,
    /// The node's host.
    pub host_name: String,
    /// The `ip:port` at which it transfers blocks.
    pub address: String,
    /// Its place in the network.
    pub rack: String,
}

impl BlockLocation {
    pub(crate) fn new(located: hdfs::LocatedBlock) -> BlockLocation {
        let replica = |node: hdfs::DatanodeInfo| Replica {
            address: node.id.transfer_address(),
            node_uuid: node.id.uuid,
            host_name: node.id.host_name,
            rack: node.rack.unwrap_or_else(|| RACK_DEFAULT.to_owned()),
        };
        BlockLocation {
            id: located.block.block_id,
            generation_stamp: located.block.generation_stamp,
            offset_bytes: located.offset,
            length_bytes: located.block.length(),
            corrupt: located.corrupt,
            replicas: located.locations.into_iter().map(replica).collect(),
        }
    }
}
