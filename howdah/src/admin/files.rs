//! Quotas, open files and safe mode.

use anyhow::{Result, ensure};
use howdah_client::Quota;
use howdah_web::format::{self, size, visible};
use serde_json::json;

use crate::report::{Inquiry, table};

pub(super) async fn quota(inquiry: &Inquiry, path: &str, names: Option<Quota>, space: Option<Quota>) -> Result<()> {
    let client = inquiry.client()?;
    let path = client.resolve(path)?;
    if names.or(space).is_some() {
        client.set_quota(&path, names.unwrap_or(Quota::Unchanged), space.unwrap_or(Quota::Unchanged)).await?;
    }
    let summary = client.content_summary(&path).await?;
    // The root's quota on names is the largest there is.
    let [name_quota, space_quota] =
        [summary.name_quota, summary.space_quota].map(|limit| Some(limit).filter(|&limit| limit < i64::MAX as u64));
    let (name_count, consumed) = (summary.file_count + summary.directory_count, summary.space_consumed);
    let line = |what, used: u64, limit: Option<u64>, show: fn(u64) -> String| match limit {
        None => format!("{what}  {}, with no quota\n", show(used)),
        Some(limit) => {
            format!("{what}  {} of {}{}\n", show(used), show(limit), if used > limit { ", over" } else { "" })
        }
    };
    let facts = json!({
        "path": path.as_str(),
        "names": name_count,
        "name_quota": name_quota,
        "consumed": consumed,
        "space_quota": space_quota,
    });
    let lines = line("Names", name_count, name_quota, format::count) + &line("Space", consumed, space_quota, size);
    inquiry.tell(&facts, lines)
}

pub(super) async fn list_open(inquiry: &Inquiry, path: &str) -> Result<()> {
    let client = inquiry.client()?;
    let path = client.resolve(path)?;
    client.stat(&path).await?;
    let files = client.open_files(&path).await?;
    let facts = files
        .iter()
        .map(|file| json!({ "path": file.path, "id": file.id, "writer": file.client_name, "host": file.client_host }));
    let rows = files.iter().map(|file| [&file.client_host, &file.client_name, &file.path].map(visible));
    let text =
        if files.is_empty() { "No file is open.\n".to_owned() } else { table(["Host", "Writer", "Path"], rows, &[]) };
    inquiry.tell(&json!({ "files": facts.collect::<Vec<_>>() }), text)
}

pub(super) async fn recover(inquiry: &Inquiry, path: &str) -> Result<()> {
    let client = inquiry.client()?;
    let path = client.resolve(path)?;
    let shown = visible(path.as_str());
    ensure!(!client.stat(&path).await?.is_directory(), "{shown} is a directory; `howdah admin open-files` lists files");
    ensure!(
        client.recover_lease(&path).await?,
        "{shown} stays open, because the DataNodes with its last block do not answer; it closes once one does"
    );
    let length = client.stat(&path).await?.length_bytes;
    let text = format!("{shown} is closed, with {}.\n", format::counted(length, "byte", "bytes"));
    inquiry.tell(&json!({ "path": path.as_str(), "length": length }), text)
}

pub(super) async fn safe_mode(inquiry: &Inquiry, turn_on: Option<bool>) -> Result<()> {
    let client = inquiry.client()?;
    if let Some(turn_on) = turn_on {
        client.set_safe_mode(turn_on).await?;
    }
    let status = client.brief_status().await?;
    let text = if status.is_in_safe_mode { &status.not_writable } else { "Safe mode is off" };
    let facts =
        json!({ "is_in_safe_mode": status.is_in_safe_mode, "awaits_accept_restore": status.awaits_accept_restore });
    inquiry.tell(&facts, format!("{text}.\n"))
}
