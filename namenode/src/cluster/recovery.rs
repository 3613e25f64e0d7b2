//! Deciding how an unfinished block ends, from what its replicas hold once their writer is shut out.
//!
//! Whatever was acknowledged reached every node of the pipeline. So a finalized replica's length wins, and otherwise
//! the shortest of those whose node has not restarted, which all of them can be cut to. A restart may have cost a
//! replica its end, so among such the longest wins. Bytes are given up only when every node that may have them has said
//! that it does not. If such a node is gone, the file is *stranded*: closed, with the recovery kept for its return.

use std::time::Instant;

use howdah_wire::proto::node::{FenceResponse, fence_response::Condition};

use super::{Cluster, replicas};
use crate::{
    ids::{BlockLength, BlockVersion, InodeId, NodeId},
    state::{Lease, State},
};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// With a length of zero and no nodes, no byte of the block is left.
    Seal {
        length: BlockLength,
        nodes: Vec<NodeId>,
    },
    /// The nodes that did not answer may have what the others lack.
    Wait,
    Strand,
}

#[derive(Clone, Copy, PartialEq)]
enum Answer {
    Has(Condition, BlockVersion),
    Nothing,
    Silent,
    /// The node is dead, or the disk that may have had the replica is.
    Gone,
}

impl Cluster {
    /// The nodes to fence for the recovery of a file: those of its pipeline, and any other that has its last block.
    pub(crate) fn nodes_to_fence(&self, state: &State, file: InodeId) -> Vec<NodeId> {
        state.files.leases.get(file).map_or_else(Vec::new, |lease| self.involved(state, file, lease))
    }

    /// `answers` has each of those nodes, with what it said if it could be reached.
    pub(crate) fn judge(
        &self,
        state: &State,
        file: InodeId,
        answers: &[(NodeId, Option<FenceResponse>)],
        now: Instant,
    ) -> Verdict {
        let lease = state.files.leases.get(file).filter(|lease| lease.recovery.is_some());
        let Some((lease, block)) = lease.and_then(|lease| Some((lease, state.last_block(file)?))) else {
            return Verdict::Wait;
        };
        let answer = |&(node, ref response): &(NodeId, Option<FenceResponse>)| {
            let held = |response: &FenceResponse| {
                let version = response.replica?.try_into().ok()?;
                (response.condition() != Condition::Absent).then(|| (response.condition(), version))
            };
            (node, self.answer(state, block, node, response.as_ref().map(held), now))
        };
        decide(block, lease, &answers.iter().map(answer).collect::<Vec<_>>())
    }

    /// The stranded files whose recovery would succeed now, to go by what nodes have reported.
    pub(crate) fn resumable(&self, state: &State, now: Instant) -> Vec<InodeId> {
        let would_succeed = |file, lease: &Lease| {
            let block = state.last_block(file).expect("a stranded file has a block");
            let reported = |node| {
                let claim =
                    self.replicas.claim(block.id, node).filter(|claim| claim.condition != replicas::Condition::Leaving);
                let held = claim.map(|claim| (Condition::Recovered, claim.version));
                (node, self.answer(state, block, node, self.is_ready(node, now).then_some(held), now))
            };
            let answers: Vec<_> = self.involved(state, file, lease).into_iter().map(reported).collect();
            matches!(decide(block, lease, &answers), Verdict::Seal { .. })
        };
        state.files.stranded.iter().filter(|&(file, lease)| would_succeed(file, lease)).map(|(file, _)| file).collect()
    }

    fn involved(&self, state: &State, file: InodeId, lease: &Lease) -> Vec<NodeId> {
        let (Some(pipeline), Some(block)) = (&lease.pipeline, state.last_block(file)) else { return Vec::new() };
        let others = self.replicas.claims(block.id).iter().filter(|claim| {
            matches!(claim.condition, replicas::Condition::Finalized | replicas::Condition::Unfinished)
                && claim.version.stamp >= block.stamp
                && !pipeline.contains(&claim.node)
                && self.node(claim.node).is_some_and(super::Node::is_registered)
        });
        pipeline.iter().copied().chain(others.map(|claim| claim.node)).collect()
    }

    fn answer(
        &self,
        state: &State,
        block: BlockVersion,
        node: NodeId,
        said: Option<Option<(Condition, BlockVersion)>>,
        now: Instant,
    ) -> Answer {
        let has_failed_volume = self.node(node).is_some_and(super::Node::has_failed_volume);
        match said {
            Some(Some((condition, version))) => Answer::Has(condition, version),
            Some(None) if has_failed_volume => Answer::Gone,
            // It refuses to speak for what that volume holds.
            None if has_failed_volume && self.is_ready(node, now) => Answer::Gone,
            Some(None) => Answer::Nothing,
            None if !self.is_gone(node, now) => Answer::Silent,
            // Nothing was synced, and the node is not expected back.
            None if block.length.get() == 0 && !state.member(node).duty.is_counted() => Answer::Nothing,
            None => Answer::Gone,
        }
    }
}

/// `block` has the length that the NameNode knows of. A writer tells it a length with its first sync of a block.
fn decide(block: BlockVersion, lease: &Lease, answers: &[(NodeId, Answer)]) -> Verdict {
    let pipeline = lease.pipeline.as_deref().unwrap_or_default();
    let (members, others): (Vec<_>, Vec<_>) = answers.iter().copied().partition(|(node, _)| pipeline.contains(node));
    let usable = |answers: &[(NodeId, Answer)]| -> Vec<_> {
        let held = answers.iter().filter_map(|&(node, answer)| match answer {
            Answer::Has(condition, version) => Some((node, condition, version)),
            _ => None,
        });
        let current = held.filter(|(.., version)| version.stamp >= block.stamp && version.length.get() > 0);
        current.map(|(node, condition, version)| (node, condition, version.length)).collect()
    };
    let seal = |replicas: &[(NodeId, Condition, BlockLength)], length| {
        let nodes = replicas.iter().filter(|&&(.., held)| held >= length).map(|&(node, ..)| node).collect();
        Verdict::Seal { length, nodes }
    };
    let seal_whole = |replicas: &[(NodeId, Condition, BlockLength)]| {
        let whole = || replicas.iter().filter(|&&(.., length)| length >= block.length);
        let best = whole().map(|&(_, condition, _)| condition).max()?;
        let lengths = whole().filter(|&&(_, condition, _)| condition == best).map(|&(.., length)| length);
        let length = match best {
            _ if lease.recovery.is_some_and(|recovery| recovery.is_cut) => Some(block.length),
            Condition::Written => lengths.min(),
            // A finalized replica that is shorter than another missed an append.
            _ => lengths.max(),
        };
        Some(seal(replicas, length?))
    };

    let replicas = usable(&members);
    if let Some(verdict) = seal_whole(&replicas) {
        return verdict;
    }
    let unheard = members.iter().filter(|(_, answer)| matches!(answer, Answer::Silent | Answer::Gone)).count();
    let may_lose = unheard == members.len() || (unheard > 0 && block.length.get() > 0);
    if may_lose && members.iter().any(|&(_, answer)| answer == Answer::Silent) {
        return Verdict::Wait;
    }
    // A node that missed the start of an append has the block as it was before.
    if let Some(verdict) = seal_whole(&usable(&others)) {
        return verdict;
    }
    // Bytes that were flushed but not synced may be gone with the power.
    let length = replicas.iter().map(|&(.., length)| length).max().unwrap_or(BlockLength::new(0));
    if may_lose || length.get() < lease.inherited_bytes { Verdict::Strand } else { seal(&replicas, length) }
}

#[cfg(test)]
mod tests {
    use super::{Answer::*, Condition::*, *};
    use crate::state::tests::claimant;

    const STAMP: u64 = 7;

    fn has(condition: Condition, stamp: u64, length: u64) -> Answer {
        Has(condition, BlockVersion::new(1, stamp, length).unwrap())
    }

    /// The first three nodes are the pipeline.
    fn verdict(known_bytes: u64, inherited_bytes: u64, answers: &[Answer]) -> Verdict {
        let pipeline = Some((0..answers.len().min(3) as u16).map(NodeId).collect());
        let lease = Lease { pipeline, inherited_bytes, ..Lease::new(&claimant()) };
        let answers: Vec<_> = (0..).map(NodeId).zip(answers.iter().copied()).collect();
        decide(BlockVersion::new(1, STAMP, known_bytes).unwrap(), &lease, &answers)
    }

    fn seal(length_bytes: u64, nodes: &[u16]) -> Verdict {
        Verdict::Seal { length: BlockLength::new(length_bytes), nodes: nodes.iter().copied().map(NodeId).collect() }
    }

    #[test]
    fn the_best_condition_decides_the_length() {
        let answers = [has(Written, STAMP, 900), has(Written, STAMP, 700), has(Recovered, STAMP, 512)];
        assert_eq!(verdict(100, 0, &answers), seal(700, &[0, 1]));
        assert_eq!(verdict(0, 0, &[has(Written, STAMP, 700), has(Finalized, STAMP, 900)]), seal(900, &[1]));
        assert_eq!(verdict(0, 0, &[has(Recovered, STAMP, 700), has(Recovered, STAMP, 900)]), seal(900, &[1]));
    }

    #[test]
    fn stale_replicas_and_those_short_of_the_known_length_do_not_count() {
        let answers = [has(Finalized, STAMP - 1, 900), has(Written, STAMP, 50), has(Recovered, STAMP + 1, 300)];
        assert_eq!(verdict(100, 0, &answers), seal(300, &[2]));
    }

    #[test]
    fn known_bytes_are_given_up_only_when_every_node_has_answered() {
        assert_eq!(verdict(100, 0, &[Nothing, Silent]), Verdict::Wait);
        assert_eq!(verdict(0, 0, &[Silent, Gone]), Verdict::Wait);
        assert_eq!(verdict(100, 0, &[Nothing, Gone]), Verdict::Strand);
        assert_eq!(verdict(0, 0, &[Gone, Gone]), Verdict::Strand);
        assert_eq!(verdict(0, 0, &[has(Written, STAMP, 0), Silent]), seal(0, &[]));
        assert_eq!(verdict(100, 0, &[Nothing, has(Recovered, STAMP, 60)]), seal(60, &[1]));
    }

    #[test]
    fn what_an_append_found_is_never_given_up() {
        assert_eq!(verdict(100, 80, &[Nothing, has(Recovered, STAMP, 60)]), Verdict::Strand);
        assert_eq!(verdict(80, 80, &[Nothing, Nothing, Gone, has(Finalized, STAMP, 80)]), seal(80, &[3]));
        assert_eq!(verdict(80, 80, &[has(Written, STAMP, 90), Gone, Gone, has(Finalized, STAMP, 80)]), seal(90, &[0]));
    }
}
