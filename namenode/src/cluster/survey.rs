//! Going over all blocks, a page at a time, whenever the nodes have changed and now and then besides. A survey finds the
//! blocks that need something, and counts those that still depend on each node that is being drained.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use super::{BlockHealth, Cluster};
use crate::{
    ids::{BlockId, NodeId},
    state::{Duty, Operation, State},
};

/// The pause between surveys: while nodes are being drained, while some block wants for something, and otherwise.
const DRAINING_PAUSE: Duration = Duration::from_secs(1);
const WANTING_PAUSE: Duration = Duration::from_secs(10);
const PAUSE_MAX: Duration = Duration::from_secs(300);
/// The pause is longer by this many times what the last survey took, which bounds their share of a core.
const PAUSE_FACTOR: u32 = 20;

/// How a node's repairs and its draining are going.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Progress {
    /// For a node that is retiring or in maintenance, once they are counted. At zero it is safe to stop.
    pub(crate) blocks_to_drain: Option<u64>,
    /// Those among them that are being written.
    pub(crate) open_blocks: u64,
    pub(crate) repairs_queued: u64,
    pub(crate) repairs_under_way: u64,
    pub(crate) deletions_pending: u64,
}

#[derive(Clone, Copy, Default)]
struct Dependents {
    blocks: u64,
    open_blocks: u64,
}

pub(super) struct Survey {
    /// Whether nodes' reports are due, so that no block can be judged yet.
    pub(super) is_held: bool,
    /// The commands that end duties which have run their course.
    pub(super) ended_duties: Vec<Operation>,
    /// Whether the nodes have changed since the last survey began.
    is_outdated: bool,
    /// The earliest start of the next, and how long after that it is due.
    rested: Instant,
    pause: Duration,
    under_way: Option<Pass>,
    dependents: BTreeMap<NodeId, Dependents>,
}

struct Pass {
    began: Instant,
    pages: std::vec::IntoIter<u64>,
    dependents: BTreeMap<NodeId, Dependents>,
}

impl Survey {
    pub(super) fn new(now: Instant) -> Self {
        let (ended_duties, dependents) = Default::default();
        Self {
            is_held: true,
            ended_duties,
            is_outdated: true,
            rested: now,
            pause: PAUSE_MAX,
            under_way: None,
            dependents,
        }
    }

    /// Nothing can be done for some block yet. No event tells when that changes, as when a full node has room again.
    pub(super) fn note_wanting(&mut self) {
        self.pause = self.pause.min(WANTING_PAUSE);
    }

    /// What was counted no longer holds, and nothing is decided before it is known whether reports are due.
    pub(super) fn start_over(&mut self) {
        (self.is_outdated, self.is_held) = (true, true);
        self.ended_duties.clear();
        self.dependents.retain(|_, dependents| dependents.blocks > 0);
    }
}

impl Cluster {
    pub(crate) fn progress(&self, id: NodeId) -> Progress {
        let (dependents, node) = (self.survey.dependents.get(&id), self.node(id));
        Progress {
            blocks_to_drain: dependents.map(|dependents| dependents.blocks),
            open_blocks: dependents.map_or(0, |dependents| dependents.open_blocks),
            repairs_queued: node.map_or(0, |node| node.workload.backlog.len() as u64),
            repairs_under_way: self.blocks_under_way(id) as u64,
            deletions_pending: node.map_or(0, |node| node.orders_pending() as u64),
        }
    }

    pub(super) fn note_expiries(&mut self, state: &State, now_ms: u64) {
        let has_ended = |node, duty| match duty {
            Duty::Maintenance { until_ms } => until_ms <= now_ms,
            Duty::Retiring => self.survey.dependents.get(&node).is_some_and(|dependents| dependents.blocks == 0),
            _ => false,
        };
        let ended = state.members().filter(|(node, member)| has_ended(*node, member.duty));
        self.survey.ended_duties = ended.map(|(node, member)| Operation::EndDuty { node, duty: member.duty }).collect();
    }

    /// Returns whether there was anything to do.
    pub(super) fn survey_page(&mut self, state: &State, now: Instant) -> bool {
        let survey = &mut self.survey;
        if survey.under_way.is_none() && !survey.is_outdated && now < survey.rested + survey.pause {
            return false;
        }
        let mut pass = survey.under_way.take().unwrap_or_else(|| {
            survey.is_outdated = false;
            let draining =
                state.members().filter(|(_, member)| matches!(member.duty, Duty::Retiring | Duty::Maintenance { .. }));
            let dependents = draining.map(|(node, _)| (node, Dependents::default())).collect();
            Pass { began: now, pages: state.files.blocks.page_numbers().into_iter(), dependents }
        });
        let Some(page) = pass.pages.next() else {
            self.end_pass(pass, now);
            return true;
        };
        for block in state.files.blocks.keys_of_page(page) {
            let health = self.block_health(state, block, now);
            if !health.needs_nothing() {
                self.repairs.review(block);
            }
            for (&node, dependents) in &mut pass.dependents {
                if self.depends_on(state, block, health, node, now) {
                    dependents.blocks += 1;
                    dependents.open_blocks += u64::from(health.is_open);
                }
            }
        }
        self.survey.under_way = Some(pass);
        true
    }

    fn end_pass(&mut self, pass: Pass, now: Instant) {
        let is_draining = pass.dependents.values().any(|dependents| dependents.blocks > 0);
        self.survey.pause = if is_draining { DRAINING_PAUSE } else { PAUSE_MAX };
        self.survey.rested = now + (now - pass.began).saturating_mul(PAUSE_FACTOR).min(PAUSE_MAX);
        if !self.survey.is_outdated {
            self.survey.dependents = pass.dependents;
        }
    }

    /// Whether a block would be worse off than it may be if a node that is being drained were stopped.
    fn depends_on(&self, state: &State, block: BlockId, health: BlockHealth, node: NodeId, now: Instant) -> bool {
        let pipeline = state.pipeline_of(block).unwrap_or_default();
        let has_it = pipeline.contains(&node)
            || self.replicas.is_holder(block, node)
            || self.replicas.claim(block, node).is_some();
        // A node that has not told all that it holds may have any finished block.
        if !has_it && (health.is_open || self.node(node).is_some_and(|node| node.has_reported)) {
            return false;
        }
        let writers = pipeline.iter().filter(|&&node| self.is_in_service(node) && self.is_ready(node, now));
        let elsewhere = self.dependable_holders(block, now).count() + writers.count();
        elsewhere == 0
            || (state.member(node).duty == Duty::Retiring && elsewhere + health.in_maintenance < health.wanted)
    }
}
