//! Which packets may be acknowledged. No I/O happens here.
//!
//! Each packet is acknowledged once and in order, after this node has stored it and the next node has acknowledged it.

use std::{collections::VecDeque, iter};

use howdah_wire::{
    packet::{FAILURE_SEQUENCE, Head},
    proto::transfer::{PipelineAck, Status},
    transfer::encode_message,
};

/// Reading pauses when this many packets await the next node. Java keeps 80 in flight.
const UNANSWERED_MAX: usize = 1_024;

/// What stops a pipeline, and who is to blame.
#[derive(Debug, PartialEq)]
pub(super) struct Fault {
    /// From this node on, up to the one at fault.
    statuses: Vec<Status>,
    pub(super) cause: String,
}

impl Fault {
    pub(super) fn here(status: Status, cause: impl ToString) -> Self {
        Self { statuses: vec![status], cause: cause.to_string() }
    }

    pub(super) fn next_node(cause: impl std::fmt::Display) -> Self {
        Self { statuses: vec![Status::Success, Status::Error], cause: format!("the next DataNode failed: {cause}") }
    }
}

#[derive(Default)]
pub(super) struct Acks {
    /// Stored packets: the sequence number of each, and where its data ends.
    unanswered: VecDeque<(i64, u64)>,
    /// Encoded, and ready to go upstream.
    pub(super) ready: Vec<u8>,
    /// Where the data of the last acknowledged packet ends.
    pub(super) acknowledged_bytes: u64,
}

impl Acks {
    pub(super) fn is_waiting(&self) -> bool {
        !self.unanswered.is_empty()
    }

    pub(super) fn has_room(&self) -> bool {
        self.unanswered.len() < UNANSWERED_MAX
    }

    pub(super) fn handle_stored(&mut self, head: &Head, has_next_node: bool) {
        let packet = (head.sequence, head.offset_bytes + head.data_bytes as u64);
        if has_next_node {
            self.unanswered.push_back(packet);
        } else {
            self.acknowledge(packet, iter::empty());
        }
    }

    pub(super) fn handle_ack(&mut self, ack: &PipelineAck) -> Result<(), Fault> {
        if let Some((node, status)) = ack.failure() {
            let statuses = iter::once(Status::Success).chain(ack.statuses().take(node + 1)).collect();
            return Err(Fault { statuses, cause: format!("a DataNode further on reported {}", status.as_str_name()) });
        }
        match self.unanswered.pop_front() {
            Some(packet) if packet.0 == ack.sequence && !ack.replies.is_empty() => {
                self.acknowledge(packet, ack.statuses())
            }
            _ => return Err(Fault::next_node(format_args!("it acknowledged packet {} out of turn", ack.sequence))),
        }
        Ok(())
    }

    pub(super) fn handle_fault(&mut self, fault: &Fault) {
        encode_message(&PipelineAck::new(FAILURE_SEQUENCE, fault.statuses.iter().copied()), &mut self.ready);
    }

    fn acknowledge(&mut self, (sequence, end_bytes): (i64, u64), further: impl Iterator<Item = Status>) {
        self.acknowledged_bytes = self.acknowledged_bytes.max(end_bytes);
        encode_message(&PipelineAck::new(sequence, iter::once(Status::Success).chain(further)), &mut self.ready);
    }
}

#[cfg(test)]
mod tests {
    use howdah_wire::transfer::decode_message;

    use super::*;

    fn awaiting(sequence: i64) -> Acks {
        let mut acks = Acks::default();
        acks.handle_stored(&Head { sequence, offset_bytes: 512, data_bytes: 10, ..Head::default() }, true);
        acks
    }

    #[test]
    fn a_packet_is_acknowledged_only_after_the_next_node_has() {
        let mut acks = awaiting(5);
        assert_eq!((acks.ready.len(), acks.acknowledged_bytes), (0, 0));
        acks.handle_ack(&PipelineAck::new(5, [Status::Success; 2])).unwrap();
        let (sent, _) = decode_message::<PipelineAck>(&acks.ready).unwrap().unwrap();
        assert_eq!((sent, acks.acknowledged_bytes), (PipelineAck::new(5, [Status::Success; 3]), 522));
    }

    #[test]
    fn blame_moves_one_place_with_each_hop() {
        let blamed = |ack| awaiting(5).handle_ack(&ack).unwrap_err().statuses;
        let (good, bad) = (Status::Success, Status::ErrorChecksum);
        assert_eq!(blamed(PipelineAck::new(FAILURE_SEQUENCE, [good, bad])), [good, good, bad]);
        assert_eq!(blamed(PipelineAck::new(6, [good])), [good, Status::Error]);
        assert_eq!(blamed(PipelineAck::new(5, [])), [good, Status::Error]);
    }
}
