//! What all pages share: the frame around them, and the way from a template to a response.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};

use crate::visitor::Visitor;

/// A table shows this many rows at a time, which a phone still lays out at once.
pub(crate) const ROWS_PER_PAGE: usize = 200;

/// The tabs of the top bar.
#[derive(PartialEq)]
pub(crate) enum Section {
    Overview,
    Files,
}

/// What `frame.html` needs.
pub(crate) struct Frame {
    pub(crate) section: Option<Section>,
    pub(crate) user: String,
}

impl Visitor {
    pub(crate) fn frame(&self, section: impl Into<Option<Section>>) -> Frame {
        Frame { section: section.into(), user: self.client.user().to_owned() }
    }
}

pub(crate) fn render(page: &impl Template) -> Response {
    match page.render() {
        Ok(html) => Html(html).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
