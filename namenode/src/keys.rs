//! The settings that a NameNode reads.

howdah_wire::settings! {
    /// Replicas of a new file. A block is fully replicated at the lesser of this and the number of DataNodes
    REPLICATION = "dfs.replication" or "3";
    /// The most that a file may ask for
    REPLICATION_MAX = "dfs.replication.max" or "512";
    /// Of a new file. A DataNode takes a block only if it has this much room
    BLOCK_SIZE = "dfs.blocksize" or "128m";
    /// The least that a file may ask for
    BLOCK_SIZE_MIN = "dfs.namenode.fs-limits.min-block-size" or "1m";
    /// A write past this fails
    BLOCKS_PER_FILE_MAX = "dfs.namenode.fs-limits.max-blocks-per-file" or "10000";
    /// Entries in one page of a listing
    LISTING_ENTRIES_MAX = "dfs.ls.limit" or "1000";
    /// With `false`, everyone is a superuser
    CHECKS_PERMISSIONS = "dfs.permissions.enabled" or "true";
    /// Its members on the NameNode's host are superusers
    SUPERGROUP = "dfs.permissions.superusergroup" or "supergroup";
    /// 0 turns access times off
    ACCESS_TIME_PRECISION = "dfs.namenode.accesstime.precision" or "1h" in "ms";
    /// The minutes for which what a shell deletes is kept, with no suffix. Hadoop has no trash by default
    TRASH_INTERVAL = "fs.trash.interval" or "1440";
    /// The minutes by which it may be kept longer. 0 means as many again
    TRASH_CHECKPOINT_INTERVAL = "fs.trash.checkpoint.interval" or "0";
    /// After this silence, another client may take over an open file
    LEASE_SOFT_LIMIT = "howdah.namenode.lease-soft-limit-sec" or "60s" in "s";
    /// After this silence, the NameNode closes it
    LEASE_HARD_LIMIT = "dfs.namenode.lease-hard-limit-sec" or "20m" in "s";
    /// The longest between a DataNode's heartbeats
    HEARTBEAT_INTERVAL = "dfs.heartbeat.interval" or "3s" in "s";
    /// After this silence a DataNode is stale, and is used last
    STALE_INTERVAL = "dfs.namenode.stale.datanode.interval" or "30s" in "ms";
    /// After twice this and ten heartbeats, a DataNode is dead and its blocks are copied
    RECHECK_INTERVAL = "dfs.namenode.heartbeat.recheck-interval" or "5m" in "ms";
    /// Jobs of repair that a node takes part in at once
    STREAMS_MAX = "dfs.namenode.replication.max-streams" or "2";
    /// How far a node's share in use may be from the average. 100 turns balancing off
    BALANCE_THRESHOLD = "howdah.namenode.balance-threshold-percent" or "10";
    /// Of balancing, for each node
    BALANCE_BANDWIDTH = "dfs.datanode.balance.bandwidthPerSec" or "100m";
    /// Is given an IP address, and prints its rack
    TOPOLOGY_SCRIPT = "net.topology.script.file.name";
    /// A line for each host: its name or address, and its rack
    TOPOLOGY_TABLE = "net.topology.table.file.name";
    /// A checkpoint is written after so many changes
    CHECKPOINT_COMMANDS = "dfs.namenode.checkpoint.txns" or "1000000";
    /// Or after this long
    CHECKPOINT_PERIOD = "dfs.namenode.checkpoint.period" or "1h" in "s";
    /// Stays free on the NameNode's disk, beside room for a checkpoint
    RESERVED = "dfs.namenode.resource.du.reserved" or "16m";
    /// `changes` logs changes, administration and all that was denied. `all` adds reads, as Hadoop logs them; or `off`
    AUDIT_LEVEL = "howdah.audit.level" or "changes";
    /// In eight files, of which the oldest is dropped
    AUDIT_SIZE = "howdah.audit.size" or "256m";
    /// Relative to `D/namenode`
    AUDIT_DIRECTORY = "howdah.audit.directory" or "audit";
}
