//! Features that Howdah lacks. A question gets the answer of a cluster that does not use them; a change is refused.

use axum::Json;
use axum::response::IntoResponse;
use howdah_wire::Kind;
use serde_json::json;

use super::reply::{self, Refusal, Reply, failed};
use super::request::Request;

pub(super) fn refuse(feature: &str) -> Reply {
    Err(Refusal(Kind::Unsupported.because(format!("Howdah does not implement {feature}"))))
}

pub(super) async fn link_target(request: &Request<'_>) -> Reply {
    request.client.stat(&request.path).await?;
    Err(failed(format!("Path {} is not a symbolic link", request.path)))
}

pub(super) async fn snapshots(request: &Request<'_>) -> Reply {
    request.client.stat(&request.path).await?;
    Err(Refusal(Kind::Snapshot.because(format!("Directory is not a snapshottable directory: {}", request.path))))
}

/// A bare `null` says that the path is replicated.
pub(super) async fn coding_policy(request: &Request<'_>) -> Reply {
    request.client.stat(&request.path).await?;
    Ok(Json(()).into_response())
}

pub(super) fn coding_policies() -> Reply {
    reply::json("ErasureCodingPolicies", json!({ "ErasureCodingPolicyInfo": null }))
}

pub(super) fn codecs() -> Reply {
    reply::json("ErasureCodingCodecs", json!({}))
}
