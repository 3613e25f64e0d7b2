//! What the web view asks about files: a page of a directory, the use of space beneath one, and a file's blocks.
//!
//! A long answer is worked out in steps, and other calls get the lock, the thread and the core after each.

use std::sync::Arc;

use howdah_wire::{
    DfsPath, Kind,
    proto::howdah::{BrowseRequest, BrowsedPage, DirectoryUsage, FileLayout, InspectFileRequest, SurveyUsageRequest},
    rpc::Caller,
};
use tokio::sync::Mutex;

use super::{
    fsck::Inspector,
    read::{Read, visit},
};
use crate::{
    core::Core,
    ids::InodeId,
    state::{
        Access, State, Visitor,
        browse::{Browsing, Steps, Survey},
    },
};

/// Describing this many takes about as long as one step.
const BLOCKS_PER_PAGE_MAX: u32 = 100;

#[derive(Default)]
pub(super) struct Browser {
    /// Held for each step but a first, so that any number of large pages take one core between them.
    turn: Mutex<()>,
}

impl Browser {
    pub(super) async fn page(
        self: Arc<Self>,
        core: Arc<Core>,
        request: BrowseRequest,
        caller: Arc<Caller>,
    ) -> Read<BrowsedPage> {
        let (page, browsing) = visit(&core, &caller, request.path.clone(), |state, visitor, path| {
            let browsing = Browsing::new(listable(state, visitor, path)?, request);
            Ok((browsing.at_once(state, visitor), browsing))
        })?;
        match page {
            Some(page) => Ok(page),
            None => self.finish(&core, &caller, browsing).await,
        }
    }

    pub(super) async fn usage(
        self: Arc<Self>,
        core: Arc<Core>,
        request: SurveyUsageRequest,
        caller: Arc<Caller>,
    ) -> Read<DirectoryUsage> {
        let top = visit(&core, &caller, request.path, listable)?;
        self.finish(&core, &caller, Survey::new(top, request.limit)).await
    }

    async fn finish<S: Steps>(&self, core: &Core, caller: &Caller, mut work: S) -> Read<S::Result> {
        let (user, mut turn) = (core.users.identify(caller), None);
        loop {
            {
                let state = core.state.read();
                if let Some(result) = work.step(&state, state.visit(&user))? {
                    return Ok(result);
                }
            }
            // A thread that is woken on this core would otherwise wait out a whole time slice, of some milliseconds.
            std::thread::yield_now();
            tokio::task::yield_now().await;
            drop(turn);
            turn = Some(self.turn.lock().await);
        }
    }
}

fn listable(state: &State, visitor: Visitor<'_>, path: &DfsPath) -> Read<InodeId> {
    let id = visitor.entry(path, Access::NONE)?;
    if !state.tree.inode(id).is_directory() {
        return Err(Kind::ParentNotDirectory.because(format!("{path} (is not a directory)")));
    }
    visitor.require(id, Access::READ_EXECUTE).map(|()| id)
}

pub(super) fn inspect_file(core: &Core, request: InspectFileRequest, caller: &Caller) -> Read<FileLayout> {
    visit(core, caller, request.path, |state, visitor, path| {
        let file = visitor.file(path, Access::READ)?;
        let (ids, lease) = (state.blocks_of(file), state.files.leases.get(file));
        let (earlier, rest) = ids.split_at(ids.len().saturating_sub(1).min(request.first_block as usize));
        let (holder, cluster) = (lease.filter(|_| visitor.is_superuser()), core.cluster.read());
        let (inspector, limit) = (Inspector::new(state, &cluster), request.limit.min(BLOCKS_PER_PAGE_MAX));
        Ok(FileLayout {
            block_count: ids.len() as u64,
            first_block: earlier.len() as u64,
            first_offset_bytes: earlier.iter().map(|&id| state.files.version(id).length.get()).sum(),
            blocks: rest.iter().take(limit as usize).map(|&id| inspector.block(id)).collect(),
            is_open: lease.is_some(),
            holder: holder.map(|lease| lease.holder.to_string()).unwrap_or_default(),
            holder_host: holder.map(|lease| lease.host.to_string()).unwrap_or_default(),
        })
    })
}
