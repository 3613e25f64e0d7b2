//! What follows once nodes have read and checked their replicas of a block. This is the only place where a replica of a
//! block that lives on is given up.
//!
//! Replicas that match their checksums and still differ are put to a vote. It takes a majority of all that have a say,
//! present or not. Without one, every side is kept and none is trusted. The losers are set aside, never deleted.

use std::time::Instant;

use foldhash::HashMap;
use howdah_wire::proto::node::InspectResponse;

use super::{
    Cluster,
    replicas::{Claim, Condition, Fingerprint},
    reports::{is_current, path_of},
};
use crate::{
    ids::{BlockVersion, NodeId},
    state::State,
};

/// A node's replica is sound, and has this SHA-256.
type Finding<'a> = (NodeId, &'a [u8]);

impl Cluster {
    /// `answers` are in the order of the job's nodes.
    pub(crate) fn end_inspection(
        &mut self,
        state: &State,
        number: u64,
        answers: &[Option<InspectResponse>],
        now: Instant,
    ) {
        let Some(job) = self.end_job(number) else { return };
        let mut findings: HashMap<u64, Vec<Finding<'_>>> = HashMap::default();
        for (&node, answer) in job.nodes.iter().zip(answers) {
            let Some(answer) = answer else {
                self.note_failure(node, now);
                continue;
            };
            for digest in &answer.sound {
                findings.entry(digest.replica.unwrap_or_default().block_id).or_default().push((node, &digest.sha256));
            }
        }
        for block in job.blocks {
            let findings = findings.remove(&block.id.get()).unwrap_or_default();
            // A node that did not find its replica sound will report what it did find.
            let is_whole = findings.iter().map(|(node, _)| node).eq(&job.nodes);
            if !is_whole || !is_current(state, block) || !job.nodes.iter().all(|&node| self.stands_by(node, block, now))
            {
                self.repairs.rest(block.id, now);
            } else if self.conclude(state, block, &findings, now) {
                self.repairs.release(block.id);
            } else {
                self.repairs.give_up(block.id);
            }
        }
    }

    /// Whether nothing has been heard that overtakes the node's finding.
    fn stands_by(&self, node: NodeId, block: BlockVersion, now: Instant) -> bool {
        let is_doubted = self.replicas.claim(block.id, node).is_some_and(|claim| claim.is_in_doubt(block));
        self.is_ready(node, now) && (is_doubted || self.replicas.is_holder(block.id, node))
    }

    /// A node keeps its say while it is away, unless it is also taken out of service.
    pub(super) fn has_a_vote(&self, state: &State, node: NodeId, now: Instant) -> bool {
        self.is_alive(node, now) || state.member(node).duty.is_counted()
    }

    /// Returns whether anything more may be done for the block.
    fn conclude(&mut self, state: &State, block: BlockVersion, findings: &[Finding<'_>], now: Instant) -> bool {
        let votes_for = |digest: &[u8]| findings.iter().filter(|(_, other)| *other == digest).count();
        let digest =
            findings.iter().map(|&(_, digest)| digest).max_by_key(|digest| votes_for(digest)).unwrap_or_default();
        let is_unanimous = votes_for(digest) == findings.len();
        let is_disputed = |claim: &&Claim| claim.condition == Condition::Disputed && claim.version == block;
        let mut unheard: Vec<_> =
            self.replicas.claims(block.id).iter().filter(is_disputed).map(|claim| claim.node).collect();
        let is_vote = !is_unanimous || findings.iter().any(|(node, _)| unheard.contains(node));
        if is_vote {
            unheard.extend(self.replicas.holders(block.id).filter(|&node| self.is_alive(node, now)));
        }
        unheard.retain(|&node| findings.iter().all(|&(heard, _)| heard != node) && self.has_a_vote(state, node, now));

        if is_vote && 2 * votes_for(digest) <= findings.len() + unheard.len() {
            if findings.iter().any(|&(node, _)| self.replicas.is_holder(block.id, node)) {
                tracing::warn!(%block, path = path_of(state, block.id), "replicas differ, and none has a majority");
            }
            for &(node, _) in findings {
                self.replicas.add_claim(Claim { node, version: block, condition: Condition::Disputed });
            }
            return unheard.iter().any(|&node| self.is_ready(node, now));
        }
        if is_vote {
            self.replicas.forget_fingerprint(block.id);
        }
        for &(node, own) in findings {
            if own == digest {
                self.replicas.add_holder(block.id, node);
                Fingerprint::of(digest).into_iter().for_each(|print| self.handle_digest(state, node, block, print));
            } else {
                tracing::warn!(%block, path = path_of(state, block.id), node = &*state.member(node).address, "a replica differs from the majority, and is set aside");
                self.counters.replicas_outvoted += 1;
                self.dismiss(node, block, true);
            }
        }
        let witnesses = findings.iter().map(|&(node, _)| node).filter(|&node| self.replicas.is_holder(block.id, node));
        self.drop_surplus(state, block, &witnesses.collect::<Vec<_>>(), now);
        true
    }

    /// One of the `witnesses`, whose replicas were just found sound and alike, stays.
    fn drop_surplus(&mut self, state: &State, block: BlockVersion, witnesses: &[NodeId], now: Instant) {
        let staying = witnesses.iter().filter(|&&node| self.is_in_service(node)).count();
        if staying == 0 {
            return;
        }
        let health = self.block_health(state, block.id, now);
        let excess = self.excess(block.id, health.wanted, |node| witnesses.contains(&node), now);
        excess.into_iter().take(staying - 1).for_each(|node| self.dismiss(node, block, false));
        for Claim { node, version, .. } in self.useless(block, now).copied().collect::<Vec<_>>() {
            // What was written in a history that was given up may be all that is left of it.
            self.dismiss(node, version, !state.has_issued(version));
        }
    }

    fn dismiss(&mut self, id: NodeId, version: BlockVersion, keeps_data: bool) {
        self.replicas.add_claim(Claim { node: id, version, condition: Condition::Leaving });
        let orders = &mut self.node_mut(id).expect("only a node that is ready is given orders").orders;
        if keeps_data {
            orders.quarantine.push(version.into());
            self.counters.replicas_quarantined += 1;
        } else {
            orders.drop.push(version.into());
            self.counters.replicas_dropped += 1;
        }
    }
}
