//! `/files/…`: the page of whatever is at a path.

use axum::extract::Query;
use axum::http::Uri;
use axum::response::Response;
use serde::Deserialize;

use crate::visitor::Visitor;
use crate::{directory, failure, file};

/// Where a long table starts.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Start {
    /// In a directory: past this name.
    pub(crate) after: String,
    /// In a directory: at this name, or where it would be.
    pub(crate) from: String,
    /// In a file: at this block, counted from zero.
    block: usize,
}

pub(crate) async fn show(visitor: Visitor, uri: Uri, Query(start): Query<Start>) -> Response {
    failure::about_path(&visitor, &uri, async |path| match visitor.client.stat(path).await? {
        status if status.is_directory() => directory::show(&visitor, &status, &start).await,
        status => file::show(&visitor, &status, start.block).await,
    })
    .await
}
