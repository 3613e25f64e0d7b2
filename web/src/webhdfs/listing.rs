//! Statuses and listings. A directory of any size costs one page of the NameNode's listing in memory.

use std::borrow::Cow;

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use howdah_wire::proto::hdfs::{self, FileType, Listing};
use howdah_wire::{mode, rpc};
use serde::{Serialize, Serializer};

use super::reply::{self, Refusal, Reply, not_found};
use super::request::Request;

/// Enough for most entries, so that a page's buffer seldom grows.
const ENTRY_BYTES_USUAL: usize = 288;
const FLAG_ACL: u32 = 1;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Status<'a> {
    access_time: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    acl_bit: bool,
    block_size: u64,
    children_num: i32,
    file_id: u64,
    group: &'a str,
    length: u64,
    modification_time: u64,
    owner: &'a str,
    path_suffix: Cow<'a, str>,
    #[serde(serialize_with = "octal")]
    permission: u16,
    replication: u32,
    storage_policy: u32,
    r#type: &'static str,
}

impl Status<'_> {
    fn new(status: &hdfs::FileStatus) -> Status<'_> {
        Status {
            access_time: status.access_time,
            acl_bit: status.flags() & FLAG_ACL != 0,
            block_size: status.block_size(),
            children_num: status.child_count(),
            file_id: status.file_id(),
            group: &status.group,
            length: status.length,
            modification_time: status.modification_time,
            owner: &status.owner,
            path_suffix: String::from_utf8_lossy(&status.name),
            permission: status.permission.mode as u16 & mode::MASK,
            replication: status.replication(),
            storage_policy: status.storage_policy(),
            r#type: FileType::as_str_name(&status.file_type()),
        }
    }
}

fn octal<S: Serializer>(mode: &u16, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{mode:o}"))
}

pub(super) async fn status(request: &Request<'_>) -> Reply {
    let response = request.client.rpc().call(&hdfs::GetFileInfoRequest { path: request.path.to_string() }).await?;
    reply::json("FileStatus", Status::new(&response.status.ok_or_else(|| not_found(&request.path))?))
}

pub(super) async fn batch(request: &Request<'_>) -> Reply {
    let start_after = request.query.text("startafter").unwrap_or_default();
    let page = fetch(request.client.rpc(), request.path.as_str(), start_after.into()).await?;
    let end = format!("]}}}},\"remainingEntries\":{}}}}}", page.remaining);
    Ok(as_json(render(r#"{"DirectoryListing":{"partialListing":{"FileStatuses":{"FileStatus":["#, &page, &end)))
}

/// A failure after the first page breaks the connection, so a part cannot pass for the whole.
pub(super) async fn whole(request: &Request<'_>) -> Reply {
    let (rpc, path) = (request.client.rpc().clone(), request.path.to_string());
    let (first, next) = part(r#"{"FileStatuses":{"FileStatus":["#, fetch(&rpc, &path, Vec::new()).await?);
    if next.is_none() {
        return Ok(as_json(first));
    }
    let rest = stream::try_unfold((rpc, path, next), async |(rpc, path, next)| {
        let Some(start_after) = next else { return Ok(None) };
        let page = fetch(&rpc, &path, start_after).await.map_err(|refusal| refusal.0)?;
        let (text, next) = part(if page.entries.is_empty() { "" } else { "," }, page);
        Ok::<_, howdah_wire::Exception>(Some((text, (rpc, path, next))))
    });
    Ok(as_json(Body::from_stream(stream::iter([Ok(first)]).chain(rest))))
}

async fn fetch(rpc: &rpc::Client, path: &str, start_after: Vec<u8>) -> Result<Listing, Refusal> {
    let request = hdfs::GetListingRequest { path: path.to_owned(), start_after, with_locations: false };
    rpc.call(&request).await?.listing.ok_or_else(|| not_found(path))
}

/// One page of a whole listing, and the name after which the next one starts.
fn part(start: &str, page: Listing) -> (Vec<u8>, Option<Vec<u8>>) {
    let next = page.entries.last().filter(|_| page.remaining > 0).map(|last| last.name.clone());
    (render(start, &page, if next.is_some() { "" } else { "\n]}}\n" }), next)
}

/// The entries, one to a line, between `start` and `end`.
fn render(start: &str, page: &Listing, end: &str) -> Vec<u8> {
    let mut text = Vec::with_capacity((page.entries.len() + 1) * ENTRY_BYTES_USUAL);
    text.extend(start.as_bytes());
    for (index, entry) in page.entries.iter().enumerate() {
        text.extend(if index == 0 { "\n" } else { ",\n" }.as_bytes());
        serde_json::to_writer(&mut text, &Status::new(entry)).expect("a vector grows");
    }
    text.extend(end.as_bytes());
    text
}

fn as_json(body: impl Into<Body>) -> axum::response::Response {
    ([(header::CONTENT_TYPE, "application/json")], body.into()).into_response()
}
