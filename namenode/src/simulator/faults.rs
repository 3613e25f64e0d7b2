//! What goes wrong, and what operators do meanwhile.
//!
//! Crashes and partitions strike at will. A disk destroys a replica only while another node has all that was promised
//! of its block, since no system survives the loss of its last copy.

use super::{
    Event, Host, World,
    datanode::{DataNode, Errand},
    namenode::Purpose,
    writer::Stage,
};
use crate::{
    ids::{BlockId, InodeId},
    state::{Duty, Operation},
};

impl World {
    pub(super) fn strike(&mut self) {
        if !self.is_storm {
            return;
        }
        self.after(200..5_000, Event::Fault);
        let (host, kind) = (self.random.usize(self.hosts()), self.random.u8(..25));
        let until_ms = self.now_ms + self.random.u64(100..25_000);
        let seat = if self.random.bool() { self.group.leader } else { self.random.usize(self.group.seats()) };
        self.trace(&("fault", kind, host, seat));
        match kind {
            0..=4 => {
                self.datanodes[host].crash(self.random.bool());
                self.after(0..until_ms - self.now_ms, Event::Errand(host, Errand::Start));
            }
            5 => {
                self.hosts().for_each(|host| self.datanodes[host].crash(true));
                self.hosts().for_each(|host| self.after(0..20_000, Event::Errand(host, Errand::Start)));
                self.group.seats().for_each(|seat| self.crash_namenode(seat));
            }
            6 => self.crash_namenode(seat),
            7..=8 => self.datanodes[host].cut_off_until_ms = until_ms,
            9 => self.datanodes[host].full_until_ms = until_ms,
            10..=13 => self.rot(host),
            14..=15 => self.lose_volume(host),
            16 => self.lose_node(host),
            20..=24 if self.group.seats().len() == 1 => {}
            20 => self.crash_namenode(seat),
            21..=23 => self.isolate_namenode(seat, until_ms - self.now_ms),
            24 => self.depose(),
            _ => {
                let duty = [Duty::Retiring, Duty::Maintenance { until_ms }, Duty::InService][usize::from(kind % 3)];
                self.assign(host, duty);
            }
        }
    }

    fn assign(&mut self, host: Host, duty: Duty) {
        let node = self.group.leader().state.node_id(&self.datanodes[host].id.uuid);
        if let Some(node) = node.filter(|_| self.group.serves()) {
            let _refused = self.commit(Operation::SetDuty { node, duty });
        }
    }

    fn rot(&mut self, host: Host) {
        let block = self.random.choice(self.datanodes[host].replicas.keys().copied());
        let is_at_rest = |&id: &u64| self.group.leader().state.file_at_rest(BlockId::new(id)).is_some();
        if let Some(id) = block.filter(is_at_rest).filter(|&id| self.can_spare(host, id)) {
            self.datanodes[host]
                .replicas
                .get_mut(&id)
                .filter(|stored| stored.held().is_finalized)
                .into_iter()
                .for_each(|stored| stored.is_rotten = true);
        }
    }

    fn lose_volume(&mut self, host: Host) {
        for id in self.datanodes[host].replicas.keys().copied().collect::<Vec<_>>() {
            if self.random.bool() && self.can_spare(host, id) {
                self.datanodes[host].replicas.remove(&id);
                self.announce(host, id);
            }
        }
    }

    /// A new node may take its address.
    fn lose_node(&mut self, host: Host) {
        let others = self.datanodes.iter().filter(|node| !node.is_scrapped).count() - 1;
        if others >= 2 && self.datanodes[host].replicas.keys().all(|&id| self.can_spare(host, id)) {
            let successor = DataNode::new(host, self.datanodes[host].rack, self.group.seats().len(), &mut self.random);
            self.datanodes[host] = successor;
            self.datanodes[host].is_scrapped = self.random.bool();
            self.after(0..20_000, Event::Errand(host, Errand::Start));
        }
    }

    /// Whether all that was promised of a block would outlive this node's replica.
    fn can_spare(&self, host: Host, id: u64) -> bool {
        let (state, block) = (&self.group.leader().state, BlockId::new(id));
        let Some(file) = state.files.blocks.get(block).map(|block| block.file) else { return true };
        let version = state.files.version(block);
        // A decision that rests on a check of this replica may be on its way.
        let is_in_a_job = |purpose: &Purpose| matches!(purpose, Purpose::Job(job) if job.blocks.contains(&version));
        if self.clients.files[&file].openers > 0
            || self.group.members().flat_map(|member| member.rounds.values()).any(|round| is_in_a_job(&round.purpose))
        {
            return false;
        }
        let mut others = self.hosts().filter(|&other| other != host && !self.is_condemned(other, block));
        if state.file_at_rest(block).is_some() {
            return others.any(|other| self.has_intact(other, version));
        }
        let mut writers = self.clients.writers.iter().flatten().filter(|writer| writer.file == file);
        let lease = state.files.leases.get(file).filter(|lease| lease.recovery.is_none());
        let Some(pipeline) = lease.and_then(|lease| lease.pipeline.as_ref()) else { return false };
        let own = &self.datanodes[host].replicas[&id];
        let has_as_much = |other: Host| {
            let stored =
                self.datanodes[other].replicas.get(&id).filter(|stored| stored.block.stamp == version.stamp.get());
            pipeline
                .iter()
                .any(|&node| self.group.leader().host_of(node) == other && self.host_if_there(node).is_some())
                && stored
                    .is_some_and(|stored| stored.synced_bytes >= own.synced_bytes.max(version.length.get() as usize))
        };
        writers.all(|writer| matches!(writer.stage, Stage::Streaming)) && others.any(has_as_much)
    }

    fn is_condemned(&self, host: Host, block: BlockId) -> bool {
        let node = self.group.leader().state.node_id(&self.datanodes[host].id.uuid);
        self.datanodes[host].links.iter().any(|link| link.condemned.contains(&block.get()))
            || node.is_some_and(|node| self.group.leader().cluster.is_leaving(block, node))
    }

    pub(super) fn has_rot(&self, file: InodeId) -> bool {
        let blocks = self.group.leader().state.blocks_of(file);
        self.datanodes
            .iter()
            .any(|node| blocks.iter().any(|id| node.replicas.get(&id.get()).is_some_and(|stored| stored.is_rotten)))
    }

    /// Everything that can run again does.
    pub(super) fn end_storm(&mut self) {
        (self.is_storm, self.trouble_percent) = (false, 0);
        self.start_namenodes();
        for host in self.hosts() {
            (self.datanodes[host].cut_off_until_ms, self.datanodes[host].full_until_ms) = (0, 0);
            self.run_errand(host, Errand::Start);
        }
    }

    /// What an operator must do in the calm: retire the nodes that are lost, and see that some node is in service.
    pub(super) fn tidy_members(&mut self) {
        let members: Vec<_> = self
            .group
            .leader()
            .state
            .members()
            .map(|(node, member)| (node, member.duty, self.host_if_there(node)))
            .collect();
        let has_service = members.iter().any(|&(_, duty, host)| duty.is_counted() && host.is_some());
        for (node, duty, host) in members {
            match host {
                None if duty.is_counted() => drop(self.commit(Operation::SetDuty { node, duty: Duty::Retiring })),
                Some(host) if !has_service => self.assign(host, Duty::InService),
                _ => {}
            }
        }
    }

    /// Changes one of at least three replicas, checksums and all. Returns whether there was such a block.
    pub(super) fn forge_replica(&mut self) -> bool {
        let (state, cluster) = (&self.group.leader().state, &self.group.leader().cluster);
        // With a replica on every node, no move can copy the forgery before it is noticed.
        let in_service = state.members().filter(|(_, member)| member.duty.is_counted()).count();
        let block =
            state.files.blocks.keys().find(|&id| cluster.block_health(state, id, self.now()).good >= in_service.max(3));
        let now = self.now();
        let holder = block.and_then(|block| self.random.choice(cluster.best_holders(block, now)));
        let Some((block, host)) = block.zip(holder.and_then(|node| self.host_if_there(node))) else { return false };
        self.datanodes[host].replicas.get_mut(&block.get()).unwrap().data[0] ^= 1;
        true
    }
}
