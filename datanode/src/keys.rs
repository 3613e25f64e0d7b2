//! The settings that a DataNode reads.

howdah_wire::settings! {
    /// Its volumes, with commas between; also `--volume`. By default those of the last start, or its own directory
    VOLUMES = "dfs.datanode.data.dir";
    /// Also `--rack`. By default the NameNode decides
    RACK = "howdah.datanode.rack";
    /// The name that it gives itself, where its address does not tell
    HOST_NAME = "dfs.datanode.hostname";
    /// Of its port for calls. By default a free one
    IPC_ADDRESS = "dfs.datanode.ipc.address";
    /// Whether a block is synced before it is acknowledged. Without that, as on Hadoop, a power cut can take closed files
    SYNC_ON_CLOSE = "dfs.datanode.synconclose" or "true";
    /// Stays free on each volume
    RESERVED = "dfs.datanode.du.reserved" or "0";
    /// Of scrubbing, for each volume; an eighth of it while clients use that volume. A replica counts as at least 64 KiB.
    /// 0 turns passes off
    SCRUB_BANDWIDTH = "dfs.block.scanner.volume.bytes.per.second" or "8m";
    /// From the start of one pass to the next. A restart goes on where the pass was
    SCRUB_PERIOD = "dfs.datanode.scan.period.hours" or "21d" in "h";
    /// The most that it sends in copies; 0 is no limit. A large copy also leaves half of its target disk's time to clients
    COPY_BANDWIDTH = "dfs.datanode.data.transfer.bandwidthPerSec" or "0";
    /// How long it waits for the next node of a pipeline. 0 is for ever, as in the next two
    NODE_TIMEOUT = "dfs.client.socket-timeout" or "60s" in "ms";
    /// How long a client may stall in a transfer
    CLIENT_TIMEOUT = "dfs.datanode.socket.write.timeout" or "480s" in "ms";
    /// How long a connection may idle between transfers
    KEEPALIVE = "dfs.datanode.socket.reuse.keepalive" or "4s" in "ms";
}
