//! A directory's page. It costs one page of the NameNode's listing, however large the directory is.

use askama::Template;
use axum::response::Response;
use howdah_client::{FileStatus, Result};

use crate::browse::Start;
use crate::page::{self, Frame, ROWS_PER_PAGE, Section};
use crate::visitor::Visitor;
use crate::{format, link};

#[derive(Template)]
#[template(path = "directory.html")]
struct DirectoryPage<'a> {
    frame: Frame,
    status: &'a FileStatus,
    after: &'a str,
    entries: &'a [FileStatus],
    /// How many entries precede and follow those shown.
    earlier_count: u64,
    later_count: u64,
}

impl DirectoryPage<'_> {
    fn last_number(&self) -> u64 {
        self.earlier_count + self.entries.len() as u64
    }

    fn next_link(&self) -> Option<String> {
        let last = self.entries.last().filter(|_| self.later_count > 0)?;
        Some(format!("{}?after={}", link::browse(&self.status.path), link::encode(last.name())))
    }
}

pub(crate) async fn show(visitor: &Visitor, status: &FileStatus, start: &Start) -> Result<Response> {
    let after = if start.from.is_empty() { &start.after } else { &start.from };
    let mut listed = visitor.client.list_page(&status.path, after).await?;
    // The NameNode lists only what follows a name.
    if let Ok(named) = status.path.child(&start.from) {
        listed.entries.splice(..0, visitor.client.try_stat(&named).await?);
    }
    let entries = &listed.entries[..listed.entries.len().min(ROWS_PER_PAGE)];
    let from_here_count = listed.entries.len() as u64 + listed.remaining;
    Ok(page::render(&DirectoryPage {
        frame: visitor.frame(Section::Files),
        status,
        after,
        entries,
        earlier_count: if after.is_empty() { 0 } else { status.children.saturating_sub(from_here_count) },
        later_count: from_here_count - entries.len() as u64,
    }))
}
