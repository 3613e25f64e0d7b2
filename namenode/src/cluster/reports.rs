//! Taking in what nodes and readers say of replicas.
//!
//! A node's reports arrive in order, and each describes the present, so the last word stands. There are two exceptions:
//! a replica that is on its way out, and one whose digest is in dispute, which the node cannot know.

use std::time::Instant;

use howdah_wire::{
    Exception,
    proto::node::{Replica, ReportRequest, Usage},
};

use super::{
    Cluster,
    replicas::{Claim, Condition, Fingerprint},
};
use crate::{
    ids::{BlockId, BlockVersion, NodeId},
    state::State,
};

/// One statement of a report.
pub(crate) struct Entry(Statement);

enum Statement {
    Dropped(BlockId),
    Lost(BlockId),
    Holds(BlockVersion, Condition),
    Digest(BlockVersion, Fingerprint),
    Uses(Box<Usage>),
    FullReportEnds,
}

/// A report's statements, in the order in which they must be taken in. No NameNode hands out numbers past 48 bits, so
/// replicas with those are nobody's.
pub(crate) fn entries(report: &ReportRequest) -> impl Iterator<Item = Entry> {
    fn blocks(ids: &[u64]) -> impl Iterator<Item = BlockId> {
        ids.iter().filter_map(|&id| id.try_into().ok())
    }
    fn holds(replicas: &[Replica], condition: Condition) -> impl Iterator<Item = Statement> {
        replicas.iter().filter_map(move |&replica| Some(Statement::Holds(replica.try_into().ok()?, condition)))
    }
    let digests = (report.digests.iter()).filter_map(|digest| {
        Some(Statement::Digest(digest.replica?.try_into().ok()?, Fingerprint::of(&digest.sha256)?))
    });
    (blocks(&report.dropped).map(Statement::Dropped))
        .chain(blocks(&report.lost).map(Statement::Lost))
        .chain(holds(&report.unfinished, Condition::Unfinished))
        .chain(holds(&report.finalized, Condition::Finalized))
        .chain(holds(&report.damaged, Condition::Damaged))
        .chain(digests)
        .chain(report.usage.clone().map(|usage| Statement::Uses(usage.into())))
        .chain(report.completes_full_report.then_some(Statement::FullReportEnds))
        .map(Entry)
}

/// Whether `state` is late enough to judge a report. If it is not, either it lags or the replicas are strangers.
pub(crate) fn can_judge(state: &State, report: &ReportRequest) -> bool {
    let replicas = [&report.finalized, &report.unfinished, &report.damaged].into_iter().flatten();
    replicas.filter_map(|&replica| replica.try_into().ok()).all(|version| state.has_issued(version))
}

impl Cluster {
    /// Takes in some of a report's [`entries`]. Returns whether orders are waiting for its node.
    pub(crate) fn handle_report(
        &mut self,
        state: &State,
        registration: u64,
        entries: impl Iterator<Item = Entry>,
        now: Instant,
    ) -> Result<bool, Exception> {
        let (id, node) = self.registered(registration)?;
        node.last_contact = now;
        // A survey follows the full report.
        let is_news = node.has_reported;
        let entries = Vec::from_iter(entries);
        self.prefetch(state, &entries);
        for Entry(statement) in entries {
            let block = match statement {
                Statement::Dropped(block) => {
                    if self.is_leaving(block, id) {
                        self.replicas.remove(block, id);
                    }
                    block
                }
                Statement::Lost(block) => {
                    if !self.is_leaving(block, id) {
                        self.replicas.remove(block, id);
                    }
                    block
                }
                Statement::Holds(version, condition) => {
                    self.handle_replica(state, Claim { node: id, version, condition });
                    version.id
                }
                Statement::Digest(version, fingerprint) => {
                    self.handle_digest(state, id, version, fingerprint);
                    continue;
                }
                Statement::Uses(usage) => {
                    self.registered(registration)?.1.usage = *usage;
                    continue;
                }
                Statement::FullReportEnds => {
                    let (_, node) = self.registered(registration)?;
                    (node.has_reported, node.has_ever_reported) = (true, true);
                    self.survey.start_over();
                    continue;
                }
            };
            if is_news && state.file_at_rest(block).is_some() {
                self.repairs.hear_of(block);
            }
        }
        Ok(self.registered(registration)?.1.orders_pending() > 0)
    }

    /// A node's blocks lie far apart, so cache misses would be most of the work.
    fn prefetch(&self, state: &State, entries: &[Entry]) {
        let blocks = entries.iter().filter_map(|entry| match entry.0 {
            Statement::Holds(version, _) => Some(version.id),
            _ => None,
        });
        state.files.blocks.prefetch(blocks.clone());
        self.replicas.prefetch(blocks);
    }

    fn handle_replica(&mut self, state: &State, claim: Claim) {
        let Claim { node, version, condition } = claim;
        let is_stranger = !state.has_issued(version);
        let shows_lost_history = is_stranger && self.note_stranger(state, node, version);
        if state.files.blocks.get(version.id).is_none() {
            let leads = self.leads;
            match self.node_mut(node) {
                _ if shows_lost_history || !leads => {}
                Some(node) if is_stranger && (!node.has_reported || state.has_forgiven_stamp(version.stamp)) => {
                    node.orders.quarantine.push(version.into());
                    self.counters.replicas_quarantined += 1;
                }
                _ => self.order_deletion(node, version.id, version.stamp.get()),
            }
            return;
        }
        match (self.replicas.claim(version.id, node), condition) {
            (Some(Claim { condition: Condition::Leaving, .. }), _) => {}
            (Some(known), Condition::Finalized) if known == Claim { condition: Condition::Disputed, ..claim } => {}
            (_, Condition::Finalized) if is_current(state, version) => self.replicas.add_holder(version.id, node),
            (known, Condition::Damaged) if known != Some(claim) => {
                tracing::warn!(block = %version, path = path_of(state, version.id), node = &*state.member(node).address, "a replica is damaged");
                self.counters.replicas_found_damaged += 1;
                self.replicas.add_claim(claim);
            }
            _ => self.replicas.add_claim(claim),
        }
    }

    /// A replica whose digest is not that of the one before it stops counting until all have been compared.
    pub(super) fn handle_digest(
        &mut self,
        state: &State,
        node: NodeId,
        version: BlockVersion,
        fingerprint: Fingerprint,
    ) {
        if is_current(state, version)
            && self.replicas.is_holder(version.id, node)
            && self.replicas.first_fingerprint(version.id, fingerprint) != fingerprint
        {
            self.replicas.add_claim(Claim { node, version, condition: Condition::Disputed });
            self.repairs.review(version.id);
        }
    }

    /// Takes a reader's word that a replica is damaged, until its node has checked it. Meanwhile it is offered only when
    /// there is no better one.
    pub(crate) fn handle_complaint(&mut self, state: &State, node: NodeId, block: BlockId) {
        if self.replicas.is_holder(block, node) {
            let version = state.files.version(block);
            tracing::warn!(block = %version, path = path_of(state, block), node = &*state.member(node).address, "a reader found a damaged replica");
            self.replicas.add_claim(Claim { node, version, condition: Condition::Suspect });
            self.repairs.review(block);
        }
    }

    pub(crate) fn is_leaving(&self, block: BlockId, node: NodeId) -> bool {
        self.replicas.claim(block, node).is_some_and(|claim| claim.condition == Condition::Leaving)
    }
}

/// Whether this is what a finished block is now.
pub(super) fn is_current(state: &State, version: BlockVersion) -> bool {
    state.file_at_rest(version.id).is_some() && state.files.version(version.id) == version
}

pub(super) fn path_of(state: &State, block: BlockId) -> Option<String> {
    state.files.blocks.get(block).map(|block| state.tree.path_of(block.file))
}
