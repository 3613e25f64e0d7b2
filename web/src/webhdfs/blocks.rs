//! Where a file's blocks are, in the public form and in the older one that Hadoop's own client falls back on.

use howdah_wire::proto::hdfs::{self, DatanodeInfo, LocatedBlock, LocatedBlocks};
use serde_json::{Value, json};

use super::reply::{self, Refusal, Reply, not_found};
use super::request::{LONG_MAX, Request};

/// A token's four empty parts, in Base64.
const NO_TOKEN: &str = "AAAAAA";

pub(super) async fn locations(request: &Request<'_>) -> Reply {
    let location = |block: &LocatedBlock| {
        let each = |field: fn(&DatanodeInfo) -> String| block.locations.iter().map(field).collect::<Vec<_>>();
        json!({
            "cachedHosts": [],
            "corrupt": block.corrupt,
            "hosts": each(|node| node.id.host_name.clone()),
            "length": block.block.length(),
            "names": each(|node| node.id.transfer_address()),
            "offset": block.offset,
            "storageTypes": storage_types(block),
            "topologyPaths": each(|node| format!("{}/{}", node.rack(), node.id.transfer_address())),
        })
    };
    let locations: Vec<_> = locate(request).await?.blocks.iter().map(location).collect();
    reply::json("BlockLocations", json!({ "BlockLocation": locations }))
}

pub(super) async fn located(request: &Request<'_>) -> Reply {
    let located = locate(request).await?;
    let blocks = json!({
        "fileLength": located.file_length,
        "isLastBlockComplete": located.last_block_complete,
        "isUnderConstruction": located.under_construction,
        "lastLocatedBlock": located.last_block.as_ref().map(located_block),
        "locatedBlocks": located.blocks.iter().map(located_block).collect::<Value>(),
    });
    reply::json("LocatedBlocks", blocks)
}

async fn locate(request: &Request<'_>) -> Result<LocatedBlocks, Refusal> {
    let call = hdfs::GetBlockLocationsRequest {
        path: request.path.to_string(),
        offset: request.query.number("offset", 0..=LONG_MAX)?.unwrap_or(0),
        length: request.query.number("length", 0..=LONG_MAX)?.unwrap_or(LONG_MAX),
    };
    request.client.rpc().call(&call).await?.locations.ok_or_else(|| not_found(&request.path))
}

fn located_block(located: &LocatedBlock) -> Value {
    json!({
        "block": {
            "blockId": located.block.block_id,
            "blockPoolId": located.block.pool_id,
            "generationStamp": located.block.generation_stamp,
            "numBytes": located.block.length(),
        },
        "blockToken": { "urlString": NO_TOKEN },
        "cachedLocations": [],
        "isCorrupt": located.corrupt,
        "locations": located.locations.iter().map(node).collect::<Value>(),
        "startOffset": located.offset,
        "storageTypes": storage_types(located),
    })
}

fn node(node: &DatanodeInfo) -> Value {
    json!({
        "capacity": node.capacity(),
        "dfsUsed": node.used(),
        "hostName": node.id.host_name,
        "infoPort": node.id.http_port,
        "ipAddr": node.id.ip_address,
        "ipcPort": node.id.ipc_port,
        "lastUpdate": node.last_contact(),
        "name": node.id.transfer_address(),
        "networkLocation": node.rack(),
        "remaining": node.remaining(),
        "storageID": node.id.uuid,
        "xferPort": node.id.transfer_port,
    })
}

fn storage_types(block: &LocatedBlock) -> Value {
    block.storage_types().map(|kind| kind.as_str_name()).collect()
}
