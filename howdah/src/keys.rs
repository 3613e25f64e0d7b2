//! The settings of a server's ports.

use howdah_wire::settings::SECRET_FILE;

howdah_wire::settings! {
    /// Of the web view and WebHDFS. By default port 9870 on the host of `--listen`
    WEB_ADDRESS = "dfs.namenode.http-address";
    /// Where Hadoop's clients submit jobs. By default port 8032 there
    JOBS_ADDRESS = "yarn.resourcemanager.address";
    /// Of a separate DataNode's health and metrics. By default port 9864, or else a free one
    DATANODE_WEB_ADDRESS = "dfs.datanode.http.address";
    /// How long a peer may be silent over HTTP
    HTTP_SILENCE_MAX = "hadoop.http.idle_timeout.ms" or "480s" in "ms";
    /// The file of the cluster's secret; also `--secret-file` and `HOWDAH_SECRET_FILE`. Clients take it too
    SECRET = SECRET_FILE;
}
