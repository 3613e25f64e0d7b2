//! The page for a request that failed: what happened, and where to go from here.

use askama::Template;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use howdah_client::{DfsPath, Error};

use crate::page::{self, Frame, Section};
use crate::visitor::Visitor;
use crate::{format, link};

#[derive(Template)]
#[template(path = "failure.html")]
pub(crate) struct Failure {
    frame: Frame,
    status: StatusCode,
    title: &'static str,
    message: String,
    /// The directory that holds what was asked for.
    parent: Option<DfsPath>,
}

impl Failure {
    pub(crate) fn new(visitor: &Visitor, error: &Error, path: Option<&DfsPath>) -> Failure {
        let (status, title) = match error {
            Error::NotFound(_) | Error::NotADirectory(_) => (StatusCode::NOT_FOUND, "Nothing is at this path"),
            Error::Denied(_) => (StatusCode::FORBIDDEN, "You may not see this"),
            Error::Invalid(_) | Error::IsADirectory(_) => (StatusCode::BAD_REQUEST, "This address cannot be used"),
            Error::NoCluster { .. } | Error::Rpc(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, "The NameNode does not answer")
            }
            Error::Unreadable { .. } => (StatusCode::BAD_GATEWAY, "This file cannot be read"),
            _ => (StatusCode::BAD_GATEWAY, "The cluster refused"),
        };
        let frame = visitor.frame(path.map(|_| Section::Files));
        let message = if let Error::NotFound(path) = error { path.to_string() } else { error.to_string() };
        Failure { frame, status, title, message, parent: path.and_then(DfsPath::parent) }
    }

    pub(crate) fn no_such_page(visitor: &Visitor) -> Failure {
        let message = "Check the address. Stored files are under Files.".to_owned();
        Failure {
            frame: visitor.frame(None),
            status: StatusCode::NOT_FOUND,
            title: "No such page",
            message,
            parent: None,
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, page::render(&self)).into_response()
    }
}

/// Answers a request about the path in `uri` with what `respond` makes of it, or with the page for its failure.
pub(crate) async fn about_path(
    visitor: &Visitor,
    uri: &Uri,
    respond: impl AsyncFnOnce(&DfsPath) -> Result<Response, Error>,
) -> Response {
    match link::path_in(uri) {
        Ok(path) => {
            respond(&path).await.unwrap_or_else(|error| Failure::new(visitor, &error, Some(&path)).into_response())
        }
        Err(error) => Failure::new(visitor, &error, None).into_response(),
    }
}
