//! A file's page: its attributes, its blocks, and the DataNodes that hold each.

use askama::Template;
use axum::response::Response;
use howdah_client::{BlockLocation, FileStatus, Result};

use crate::page::{self, Frame, ROWS_PER_PAGE, Section};
use crate::visitor::Visitor;
use crate::{format, link};

#[derive(Template)]
#[template(path = "file.html")]
struct FilePage<'a> {
    frame: Frame,
    status: &'a FileStatus,
    block_count: u64,
    /// The blocks shown, and the index of the first.
    blocks: &'a [BlockLocation],
    first: usize,
}

impl FilePage<'_> {
    fn previous(&self) -> Option<usize> {
        (self.first > 0).then(|| self.first.saturating_sub(ROWS_PER_PAGE))
    }

    fn next(&self) -> Option<usize> {
        Some(self.first + self.blocks.len()).filter(|&next| (next as u64) < self.block_count)
    }

    /// A block's state, and the stylesheet's class for it.
    fn condition(&self, block: &BlockLocation) -> (&'static str, &'static str) {
        if block.corrupt {
            ("Damaged", "bad")
        } else if block.offset_bytes >= self.status.length_bytes {
            ("Being written", "warning")
        } else if block.replicas.is_empty() {
            ("Missing", "bad")
        } else {
            ("Available", "good")
        }
    }
}

pub(crate) async fn show(visitor: &Visitor, status: &FileStatus, first: usize) -> Result<Response> {
    let mut blocks = visitor.client.block_locations(&status.path).await?;
    // The NameNode shuffles replicas to spread the load. In a fixed order they can be compared down the page.
    blocks.iter_mut().for_each(|block| block.replicas.sort_by(|left, right| left.address.cmp(&right.address)));
    let first = first.min(blocks.len().saturating_sub(1));
    Ok(page::render(&FilePage {
        frame: visitor.frame(Section::Files),
        status,
        block_count: blocks.len() as u64,
        blocks: &blocks[first..blocks.len().min(first + ROWS_PER_PAGE)],
        first,
    }))
}
