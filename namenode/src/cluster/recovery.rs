//! Deciding how an unfinished block ends, from what its replicas hold once their writer is shut out.
//!
//! Whatever was acknowledged reached every node of the pipeline. So a finalized replica's length wins, and otherwise
//! the shortest replica in the best condition, which every one of those can be cut to.

use howdah_wire::proto::node::{FenceResponse, fence_response::Condition};

use crate::ids::{BlockVersion, NodeId};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Seal {
        length_bytes: u64,
        nodes: Vec<NodeId>,
    },
    /// No byte of the block is left.
    Drop,
    /// The nodes that did not answer may have what the others lack.
    Wait,
}

/// `block` has the length that the NameNode knows of, and with `is_cut` that length is final. `answers` has each node
/// of the pipeline, with what it said if it could be reached.
pub(crate) fn decide(block: BlockVersion, is_cut: bool, answers: &[(NodeId, Option<FenceResponse>)]) -> Verdict {
    let known_bytes = block.length.get();
    let answered = || answers.iter().filter_map(|(node, answer)| Some((*node, answer.as_ref()?)));
    let replicas: Vec<(NodeId, Condition, u64)> = answered()
        .filter_map(|(node, answer)| Some((node, answer.condition(), answer.replica?)))
        .filter(|(_, condition, replica)| {
            *condition != Condition::Absent && replica.generation_stamp >= block.stamp.get() && replica.length > 0
        })
        .map(|(node, condition, replica)| (node, condition, replica.length))
        .collect();
    let whole = || replicas.iter().filter(|(.., length)| *length >= known_bytes);

    let length_bytes = match whole().map(|(_, condition, _)| *condition).max() {
        Some(_) if is_cut => Some(known_bytes),
        Some(best) => {
            let lengths = whole().filter(|(_, condition, _)| *condition == best).map(|(.., length)| *length);
            // A finalized replica that is shorter than another missed an append.
            if best == Condition::Finalized { lengths.max() } else { lengths.min() }
        }
        None if answered().count() == 0 || (answered().count() < answers.len() && known_bytes > 0) => {
            return Verdict::Wait;
        }
        // Bytes that were flushed but not synced are gone with the power.
        None => replicas.iter().map(|(.., length)| *length).max(),
    };
    let Some(length_bytes) = length_bytes else { return Verdict::Drop };
    let nodes = replicas.iter().filter(|(.., length)| *length >= length_bytes).map(|(node, ..)| *node).collect();
    Verdict::Seal { length_bytes, nodes }
}

#[cfg(test)]
mod tests {
    use howdah_wire::proto::node::Replica;

    use super::{Condition::*, *};

    const STAMP: u64 = 7;

    fn verdict(known_bytes: u64, is_cut: bool, answers: &[Option<(Condition, u64, u64)>]) -> Verdict {
        let answer = |(condition, generation_stamp, length): (Condition, u64, u64)| FenceResponse {
            condition: condition.into(),
            replica: Some(Replica { block_id: 1, generation_stamp, length }),
        };
        let answers: Vec<_> = (0..).map(NodeId).zip(answers.iter().map(|said| said.map(answer))).collect();
        decide(BlockVersion::new(1, STAMP, known_bytes).unwrap(), is_cut, &answers)
    }

    fn seal(length_bytes: u64, nodes: &[u16]) -> Verdict {
        Verdict::Seal { length_bytes, nodes: nodes.iter().copied().map(NodeId).collect() }
    }

    #[test]
    fn the_shortest_replica_in_the_best_condition_wins() {
        let answers = [Some((Written, STAMP, 900)), Some((Written, STAMP, 700)), Some((Recovered, STAMP, 512)), None];
        assert_eq!(verdict(100, false, &answers), seal(700, &[0, 1]));
        assert_eq!(verdict(0, false, &[Some((Written, STAMP, 700)), Some((Finalized, STAMP, 900))]), seal(900, &[1]));
    }

    #[test]
    fn stale_replicas_and_those_short_of_the_known_length_do_not_count() {
        let answers =
            [Some((Finalized, STAMP - 1, 900)), Some((Written, STAMP, 50)), Some((Recovered, STAMP + 1, 300))];
        assert_eq!(verdict(100, false, &answers), seal(300, &[2]));
    }

    #[test]
    fn a_truncate_has_its_length_already() {
        assert_eq!(
            verdict(100, true, &[Some((Finalized, STAMP, 900)), Some((Finalized, STAMP + 1, 100))]),
            seal(100, &[0, 1])
        );
    }

    #[test]
    fn known_bytes_are_given_up_only_when_every_node_has_answered() {
        assert_eq!(verdict(100, false, &[Some((Absent, 0, 0)), None]), Verdict::Wait);
        assert_eq!(verdict(0, false, &[None, None]), Verdict::Wait);
        assert_eq!(verdict(0, false, &[Some((Written, STAMP, 0)), None]), Verdict::Drop);
        assert_eq!(verdict(100, false, &[Some((Absent, 0, 0)), Some((Recovered, STAMP, 60))]), seal(60, &[1]));
    }
}
