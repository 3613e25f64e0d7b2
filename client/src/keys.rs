//! The settings that a client reads.

use howdah_wire::settings::DEFAULT_FS;

howdah_wire::settings! {
    /// The cluster's address or nameservice; also `-fs`. By default `hdfs://localhost:9000`
    CLUSTER = DEFAULT_FS;
    /// Replicas of a new file. By default the NameNode's
    REPLICATION = "dfs.replication";
    /// Of a new file. By default the NameNode's
    BLOCK_SIZE = "dfs.blocksize";
    /// In octal, or such as `u=rwx,g=rx,o=`
    UMASK = "fs.permissions.umask-mode" or "022";
    /// Minutes in the trash, where the NameNode has none
    TRASH_INTERVAL = "fs.trash.interval" or "0";
    /// The kind of a file's checksum. `COMPOSITE_CRC` does not depend on the block size
    CHECKSUM_MODE = "dfs.checksum.combine.mode" or "MD5MD5CRC";
    /// Whether replicas on this host are read straight from their files
    SHORT_CIRCUIT = "dfs.client.read.shortcircuit" or "true";
    /// Whether a spare node takes the place of one that fails during a write
    REPLACE_FAILED_NODES = "dfs.client.block.write.replace-datanode-on-failure.enable" or "true";
    /// Whether DataNodes are dialled by name, and not by address
    DIAL_BY_NAME = "dfs.client.use.datanode.hostname" or "false";
    /// How long a DataNode may be silent. 0 is for ever
    SOCKET_TIMEOUT = "dfs.client.socket-timeout" or "60s" in "ms";
    /// Of the pieces in which a block is sent. The default is large enough that a packet costs what its bytes do
    PACKET_SIZE = "dfs.client-write-packet-size" or "1m";
}
