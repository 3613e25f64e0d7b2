//! Questions about the cluster and its users, which name no path.

use howdah_client::FileStatus;
use serde_json::{Value, json};

use super::reply::{self, Reply};
use super::request::Request;

/// The storage policy of whatever has been given none.
const POLICY_HOT: u8 = 7;

pub(super) async fn status(request: &Request<'_>) -> Reply {
    let stats = request.client.fs_stats().await?;
    reply::json("FsStatus", json!({ "capacity": stats.capacity, "remaining": stats.remaining, "used": stats.used }))
}

pub(super) async fn server_defaults(request: &Request<'_>) -> Reply {
    let defaults = request.client.server_defaults().await?;
    let defaults = json!({
        "blockSize": defaults.block_size,
        "bytesPerChecksum": defaults.bytes_per_checksum,
        "checksumType": i32::from(defaults.checksum_type()),
        "defaultStoragePolicyId": POLICY_HOT,
        "encryptDataTransfer": false,
        "fileBufferSize": defaults.buffer_size,
        "keyProviderUri": "",
        "replication": defaults.replication,
        "trashInterval": defaults.trash_interval_minutes(),
        "writePacketSize": defaults.packet_size,
    });
    reply::json("FsServerDefaults", defaults)
}

pub(super) async fn trash_roots(request: &Request<'_>) -> Reply {
    let client = &request.client;
    let roots = if request.query.boolean("allusers", false)? {
        client.all_trash_roots().await?
    } else {
        client.try_stat(&client.trash_root()?).await?.into_iter().collect()
    };
    let show = |root: &FileStatus| {
        json!({
            "access_time": root.accessed_ms,
            "block_replication": root.replication,
            "blocksize": root.block_size_bytes,
            "group": root.group,
            "isdir": root.is_directory(),
            "length": root.length_bytes,
            "modification_time": root.modified_ms,
            "owner": root.owner,
            "path": root.path.as_str(),
            "permission": format!("{:o}", root.mode),
        })
    };
    reply::json("Paths", (!roots.is_empty()).then(|| roots.iter().map(show).collect::<Value>()))
}
