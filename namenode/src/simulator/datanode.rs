//! A DataNode: a disk in memory and a link to each NameNode, around the real rules.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use howdah_datanode::rules::{Allegiance, Block, Fences, Held, Sealing, check_replacement};
use howdah_wire::proto::{
    hdfs::DatanodeId,
    node::{fence_response::Condition, *},
};

use super::{
    Event, Host, World,
    link::{Line, Link, Turn},
    namenode::{Answer, Call, Ticket},
};

const SCRUB_INTERVAL_MS: u64 = 15_000;
pub(super) const COPY_DELAY_MAX_MS: u64 = 15_000;

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Stored {
    pub(super) block: Block,
    pub(super) data: Vec<u8>,
    /// How much of it would survive a power cut.
    pub(super) synced_bytes: usize,
    pub(super) condition: Condition,
    /// The writer whose turn it is.
    pub(super) writer: Option<usize>,
    /// Whether it no longer matches its checksums, and whether the node knows.
    pub(super) is_rotten: bool,
    pub(super) is_marked: bool,
}

impl Stored {
    pub(super) fn new(block: Block, data: Vec<u8>, condition: Condition) -> Self {
        Self { block, synced_bytes: data.len(), data, condition, writer: None, is_rotten: false, is_marked: false }
    }

    pub(super) fn held(&self) -> Held {
        Held {
            replica: self.block.with_length(self.data.len() as u64),
            is_finalized: self.condition == Condition::Finalized,
        }
    }

    fn digest(&self) -> Digest {
        let mut hasher = DefaultHasher::new();
        self.data.hash(&mut hasher);
        Digest { replica: Some(self.held().replica), sha256: hasher.finish().to_le_bytes().into() }
    }
}

#[derive(Debug, Clone)]
pub(super) enum Errand {
    Start,
    Link(Line, Turn),
    Scrub,
    /// Copies arrive from the node that was called.
    Receive {
        replicas: Vec<Stored>,
        from: Host,
        ticket: Option<Ticket>,
    },
}

#[derive(Default)]
pub(super) struct DataNode {
    pub(super) id: DatanodeId,
    pub(super) rack: usize,
    capacity_bytes: u64,
    pub(super) replicas: BTreeMap<u64, Stored>,
    pub(super) quarantined: Vec<Stored>,
    pub(super) allegiance: Allegiance,

    pub(super) is_running: bool,
    /// It never starts again.
    pub(super) is_scrapped: bool,
    pub(super) cut_off_until_ms: u64,
    pub(super) full_until_ms: u64,
    pub(super) fences: Fences,
    /// By the seat of their NameNode.
    pub(super) links: Vec<Link>,
}

impl DataNode {
    pub(super) fn new(host: Host, rack: usize, seats: usize, random: &mut fastrand::Rng) -> Self {
        let (uuid, ip_address) = (format!("{:x}", random.u32(..)), format!("192.0.2.{host}"));
        let id = DatanodeId { uuid, ip_address, transfer_port: host as u32, ..DatanodeId::default() };
        let links = (0..seats).map(|_| Link::new(random)).collect();
        Self { id, rack, capacity_bytes: random.u64(200..400), links, ..Self::default() }
    }

    pub(super) fn crash(&mut self, loses_power: bool) {
        (self.is_running, self.fences) = (false, Fences::default());
        self.links.iter_mut().for_each(|link| link.break_off(&mut self.allegiance));
        for replica in self.replicas.values_mut() {
            (replica.condition, replica.writer) = (replica.held().after_restart(), None);
            replica.data.truncate(if loses_power { replica.synced_bytes } else { usize::MAX });
        }
    }

    fn note_change(&mut self, block_id: u64) {
        self.links.iter_mut().for_each(|link| link.changed.extend([block_id]));
    }

    pub(super) fn usage(&self, now_ms: u64) -> Option<Usage> {
        Some(Usage {
            capacity_bytes: self.capacity_bytes,
            used_bytes: self.replicas.values().map(|replica| replica.data.len() as u64).sum(),
            remaining_bytes: if now_ms < self.full_until_ms { 0 } else { self.capacity_bytes },
            ..Usage::default()
        })
    }

    /// Reads a replica that must be exactly `wanted`. What is found instead is reported.
    fn check(&mut self, wanted: Replica) -> Option<&Stored> {
        let stored =
            self.replicas.get_mut(&wanted.block_id).filter(|stored| stored.held().check_exactly(wanted).is_ok());
        let sound = stored.and_then(|stored| {
            stored.is_marked = stored.is_rotten;
            (!stored.is_rotten).then_some(&*stored)
        });
        self.links.iter_mut().for_each(|link| link.changed.extend(sound.is_none().then_some(wanted.block_id)));
        sound
    }

    fn fence(&mut self, recovery: Block) -> Option<FenceResponse> {
        self.fences.raise(recovery).ok()?;
        let stored = self.replicas.get_mut(&recovery.id);
        let condition = stored.as_ref().map_or(Condition::Absent, |stored| stored.condition).into();
        let replica = stored.map(|stored| {
            stored.writer = None;
            stored.held().replica
        });
        Some(FenceResponse { condition, replica })
    }

    fn seal(&mut self, sealed: Replica) -> Option<()> {
        let stored = self.replicas.get_mut(&sealed.block_id)?;
        if self.fences.sealing(stored.held(), sealed).ok()? != Sealing::Done {
            stored.data.truncate(sealed.length as usize);
            (stored.block, stored.synced_bytes, stored.condition) =
                (sealed.into(), stored.data.len(), Condition::Finalized);
            self.note_change(sealed.block_id);
        }
        self.fences.lift(sealed.into());
        Some(())
    }
}

impl World {
    pub(super) fn is_reachable(&self, host: Host) -> bool {
        self.datanodes[host].is_running && self.now_ms >= self.datanodes[host].cut_off_until_ms
    }

    pub(super) fn run_errand(&mut self, host: Host, errand: Errand) {
        let node = &mut self.datanodes[host];
        match errand {
            Errand::Start if !node.is_running && !node.is_scrapped => {
                node.is_running = true;
                self.group.seats().for_each(|seat| self.reconnect(host, seat));
            }
            Errand::Link(line, turn) => self.take_turn(line, turn),
            Errand::Scrub => self.scrub(host),
            Errand::Receive { replicas, from, ticket } => {
                let copied = replicas.into_iter().filter_map(|copy| self.install(host, copy)).collect();
                self.answer(from, ticket, Some(Answer::Copied(CopyReplicasResponse { copied })));
            }
            _ => {}
        }
    }

    pub(super) fn announce(&mut self, host: Host, block_id: u64) {
        self.datanodes[host].note_change(block_id);
        self.send_reports(host);
    }

    pub(super) fn carry_out(
        &mut self,
        host: Host,
        HeartbeatResponse { delete, drop, quarantine, .. }: HeartbeatResponse,
    ) {
        for order in delete {
            self.remove(host, order.into());
        }
        for (order, keeps_data) in
            drop.into_iter().map(|order| (order, false)).chain(quarantine.into_iter().map(|order| (order, true)))
        {
            let removed = self.remove(host, order.into());
            let node = &mut self.datanodes[host];
            node.quarantined.extend(removed.filter(|_| keeps_data));
            for link in &mut node.links {
                link.condemned.remove(&order.block_id);
                link.report.dropped.push(order.block_id);
            }
            node.note_change(order.block_id);
        }
        self.send_reports(host);
    }

    fn remove(&mut self, host: Host, order: Block) -> Option<Stored> {
        let node = &mut self.datanodes[host];
        node.fences.lift(order);
        node.replicas.get(&order.id).filter(|stored| order.condemns(stored.block.stamp))?;
        let removed = node.replicas.remove(&order.id)?;
        self.check_removal(&removed);
        Some(removed)
    }

    /// Returns the block's id if the copy was taken.
    pub(super) fn install(&mut self, host: Host, copy: Stored) -> Option<u64> {
        let (block, node) = (copy.block, &self.datanodes[host]);
        (self.is_reachable(host) && self.now_ms >= node.full_until_ms).then_some(())?;
        node.fences.admit(block).ok()?;
        let own = node.replicas.get(&block.id);
        if check_replacement(own.map(Stored::held), own.is_some_and(|own| own.is_marked), copy.held()).is_err() {
            self.announce(host, block.id);
            return None;
        }
        self.datanodes[host].fences.lift(block);
        if let Some(replaced) = self.datanodes[host].replicas.insert(block.id, copy) {
            self.check_removal(&replaced);
        }
        self.announce(host, block.id);
        Some(block.id)
    }

    fn scrub(&mut self, host: Host) {
        self.after(SCRUB_INTERVAL_MS..SCRUB_INTERVAL_MS + 1, Event::Errand(host, Errand::Scrub));
        let node = &mut self.datanodes[host];
        let finalized: Vec<_> =
            node.replicas.values().map(Stored::held).filter(|held| held.is_finalized && node.is_running).collect();
        for held in finalized {
            let digest = node.check(held.replica).map(Stored::digest);
            node.links.iter_mut().for_each(|link| link.report.digests.extend(digest.clone()));
        }
        self.send_reports(host);
    }

    pub(super) fn obey(&mut self, host: Host, ticket: Option<Ticket>, call: Call) {
        let node = &mut self.datanodes[host];
        let answer = match call {
            Call::Fence(FenceRequest { block_id: id, recovery_stamp: stamp, registration })
                if node.allegiance.obeys(registration) =>
            {
                node.fence(Block { id, stamp }).map(Answer::Fenced)
            }
            Call::Seal(request) if node.allegiance.obeys(request.registration) => {
                node.seal(request.replica.unwrap()).map(|()| Answer::Sealed)
            }
            Call::Inspect(request) if node.allegiance.obeys(request.registration) => {
                let sound =
                    request.replicas.into_iter().filter_map(|wanted| node.check(wanted).map(Stored::digest)).collect();
                Some(Answer::Inspected(InspectResponse { sound }))
            }
            Call::Copy(request) if node.allegiance.obeys(request.registration) => {
                let replicas = request.replicas.into_iter().filter_map(|wanted| node.check(wanted).cloned()).collect();
                let target = request.target.unwrap().transfer_port as Host;
                let delay_ms = if self.has_trouble() { 100..COPY_DELAY_MAX_MS } else { 1..500 };
                self.after(delay_ms, Event::Errand(target, Errand::Receive { replicas, from: host, ticket }));
                return self.send_reports(host);
            }
            _ => None,
        };
        self.send_reports(host);
        self.answer(host, ticket, answer);
    }

    fn answer(&mut self, host: Host, ticket: Option<Ticket>, answer: Option<Answer>) {
        if let Some(ticket) = ticket {
            self.send(host, Event::Answer { ticket, answer }, Event::Answer { ticket, answer: None });
        }
    }
}
