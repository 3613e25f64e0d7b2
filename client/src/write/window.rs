//! The packets of one block that the pipeline has not yet acknowledged. No I/O.
//!
//! Packets are numbered without gaps, and acknowledged in order. One that starts inside a chunk, after a flush or at
//! an append, stays inside it: Apache's DataNodes insist on that.

use std::collections::VecDeque;

use bytes::Bytes;
use howdah_wire::checksum::Checksum;
use howdah_wire::packet::Head;

/// Keeps three nodes and their disks busy, and a fast link with some milliseconds of delay.
const UNACKNOWLEDGED_BYTES_MAX: u64 = 16 << 20;
/// So many acknowledgements always fit a socket's buffer, so a node never waits for the client to read them.
const UNACKNOWLEDGED_PACKETS_MAX: usize = 1_024;
/// Room for a packet's head.
const HEAD_BYTES: usize = 64;

pub(super) struct Packet {
    /// The head and the sums.
    pub(super) prefix: Vec<u8>,
    pub(super) data: Bytes,
}

#[derive(Default)]
pub(super) struct Window {
    packets: VecDeque<Packet>,
    /// The number of the first of `packets`.
    first_sequence: i64,
    /// How many of `packets` have gone to the current pipeline.
    sent_count: usize,
    acknowledged_bytes: u64,
    length_bytes: u64,
    closing: bool,
}

impl Window {
    /// For a block that has so many bytes already.
    pub(super) fn after(length_bytes: u64) -> Window {
        Window { acknowledged_bytes: length_bytes, length_bytes, ..Window::default() }
    }

    /// The most that the next packet may carry, if it starts inside a chunk.
    pub(super) fn chunk_room_bytes(&self) -> Option<u64> {
        let edge_bytes = self.length_bytes.next_multiple_of(Checksum::default().chunk_bytes() as u64);
        Some(edge_bytes - self.length_bytes).filter(|&room_bytes| room_bytes > 0)
    }

    /// Adds a packet. With `sync`, its acknowledgement says that the block so far is on the disks.
    pub(super) fn push(&mut self, data: Bytes, sync: bool) {
        assert!(!self.closing, "a packet follows the last");
        assert!(self.chunk_room_bytes().is_none_or(|room| data.len() as u64 <= room), "a packet leaves its chunk");
        self.enqueue(data, sync);
    }

    /// Adds the packet that ends the block. Without `sync`, the DataNode's setting decides on that.
    pub(super) fn close(&mut self, sync: bool) {
        self.closing = true;
        self.enqueue(Bytes::new(), sync);
    }

    fn enqueue(&mut self, data: Bytes, sync: bool) {
        let checksum = Checksum::default();
        let head = Head {
            offset_bytes: self.length_bytes,
            sequence: self.first_sequence + self.packets.len() as i64,
            sums_bytes: checksum.sums_bytes(data.len() as u64) as usize,
            data_bytes: data.len(),
            last: self.closing,
            sync,
        };
        let mut prefix = Vec::with_capacity(HEAD_BYTES + head.sums_bytes);
        head.encode(&mut prefix);
        checksum.append_sums(&data, &mut prefix);
        self.length_bytes += data.len() as u64;
        self.packets.push_back(Packet { prefix, data });
    }

    /// The next packet for the current pipeline, which from now on counts as sent.
    pub(super) fn next_to_send(&mut self) -> Option<&Packet> {
        self.packets.get(self.sent_count).inspect(|_| self.sent_count += 1)
    }

    /// Lets go of the oldest packet, and returns true, if it was sent and has this number.
    pub(super) fn acknowledge(&mut self, sequence: i64) -> bool {
        let Some(packet) = self.packets.pop_front_if(|_| self.sent_count > 0 && sequence == self.first_sequence) else {
            return false;
        };
        self.acknowledged_bytes += packet.data.len() as u64;
        self.first_sequence += 1;
        self.sent_count -= 1;
        true
    }

    /// Starts over for a rebuilt pipeline. One that is rebuilt while closing finalizes by itself, and needs nothing.
    pub(super) fn rewind(&mut self) {
        self.sent_count = 0;
        if self.closing {
            assert_eq!(self.acknowledged_bytes, self.length_bytes, "closed with data in flight");
            self.packets.clear();
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.packets.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.length_bytes - self.acknowledged_bytes >= UNACKNOWLEDGED_BYTES_MAX
            || self.packets.len() >= UNACKNOWLEDGED_PACKETS_MAX
    }

    pub(super) fn is_closing(&self) -> bool {
        self.closing
    }

    pub(super) fn acknowledged_bytes(&self) -> u64 {
        self.acknowledged_bytes
    }

    pub(super) fn length_bytes(&self) -> u64 {
        self.length_bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The number and offset of each packet that is due.
    fn send_all(window: &mut Window) -> Vec<(i64, u64)> {
        let heads = std::iter::from_fn(|| Some(Head::decode(&window.next_to_send()?.prefix).unwrap().unwrap().0));
        heads.map(|head| (head.sequence, head.offset_bytes)).collect()
    }

    #[test]
    fn a_rebuilt_pipeline_gets_exactly_what_was_not_acknowledged() {
        let mut window = Window::default();
        [512, 1024, 7].into_iter().for_each(|bytes| window.push(vec![1; bytes].into(), false));
        assert!(!window.acknowledge(0), "not sent yet");
        assert_eq!(send_all(&mut window), [(0, 0), (1, 512), (2, 1536)]);
        assert!(!window.acknowledge(1), "out of order");
        assert!(window.acknowledge(0));

        window.rewind();
        assert_eq!((window.acknowledged_bytes(), window.length_bytes()), (512, 1543));
        assert_eq!(send_all(&mut window), [(1, 512), (2, 1536)]);
        assert!(window.acknowledge(1) && window.acknowledge(2) && window.is_empty());

        window.close(false);
        assert_eq!(send_all(&mut window), [(3, 1543)]);
        window.rewind();
        assert!(window.is_closing() && window.is_empty());
    }

    #[test]
    fn the_window_fills_by_bytes_or_by_packets() {
        for (packet_bytes, packet_count) in [(1 << 20, 16), (512, 1_024)] {
            let mut window = Window::default();
            for _ in 0..packet_count {
                assert!(!window.is_full());
                window.push(vec![0; packet_bytes].into(), false);
            }
            assert!(window.is_full());
        }
    }
}
