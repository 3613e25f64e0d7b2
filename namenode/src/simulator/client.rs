//! What users do, and the model of what they were promised.

use std::collections::BTreeMap;

use howdah_datanode::rules::Block;
use howdah_wire::DfsPath;

use super::{Event, Host, World, namenode::NameNode, writer::Writer};
use crate::{
    ids::{BlockVersion, InodeId, NodeId},
    state::{
        Create, Layout, Operation, Outcome,
        tests::{create, delete, path},
    },
};

pub(super) const BLOCK_BYTES: usize = 16;
/// Few, so that operations meet.
const FILES_MAX: usize = 5;

#[derive(Default)]
pub(super) struct Clients {
    pub(super) files: BTreeMap<InodeId, File>,
    pub(super) writers: Vec<Option<Writer>>,
}

/// The model of a file.
pub(super) struct File {
    pub(super) path: DfsPath,
    /// All that was sent. The file is a prefix of this.
    pub(super) content: Vec<u8>,
    /// How much of it must be there.
    pub(super) acknowledged_bytes: usize,
    /// The last writer that opened it.
    pub(super) writer: usize,
    /// How many writers have found its replicas, and are about to open it.
    pub(super) openers: usize,
}

impl World {
    pub(super) fn act(&mut self) {
        if !self.is_storm {
            return;
        }
        self.after(100..2_000, Event::ClientActs);
        if !self.group.is_writable() {
            return;
        }
        let files = &self.clients.files;
        let file = self.random.choice(files.keys().copied()).filter(|_| files.len() == FILES_MAX || self.random.bool());
        let Some(file) = file else { return self.create_file() };
        let path = files[&file].path.clone();
        match self.random.u8(..16) {
            0 => {
                self.commit(delete(&path.to_string())).unwrap();
                self.clients.files.remove(&file);
            }
            1..=3 => {
                let replication = self.random.u16(1..=4);
                self.commit(Operation::SetReplication { path, replication }).unwrap();
            }
            4..=6 => self.recover(self.group.leader, file),
            7..=8 => self.reopen(file, true),
            9..=12 => self.reopen(file, false),
            _ => self.read(file),
        }
    }

    pub(super) fn create_file(&mut self) {
        let number = self.clients.writers.len();
        let Operation::Create(plain) = create(&format!("/{number}"), false) else { unreachable!() };
        let layout = Layout::Replicated { replication: self.random.u16(1..=3), block_bytes: BLOCK_BYTES as u64 };
        let create = Create { layout, claimant: Writer::claimant(number), ..plain };
        let Ok(Outcome::File(file)) = self.commit(Operation::Create(create)) else { panic!("cannot create a file") };
        let model = File {
            path: path(&format!("/{number}")),
            content: Vec::new(),
            acknowledged_bytes: 0,
            writer: number,
            openers: 0,
        };
        self.clients.files.insert(file, model);
        self.start_writer(file, None);
    }

    /// Every replica that a reader is sent to either fails a check or has the right bytes.
    fn read(&mut self, file: InodeId) {
        for (block, expected) in self.blocks_at_rest(file) {
            let (nodes, _) = self.group.leader().cluster.readable_at(&self.group.leader().state, block.id, self.now());
            for node in nodes {
                let Some(host) = self.host_if_there(node) else { continue };
                let wanted = Block { id: block.id.get(), stamp: block.stamp.get() };
                let stored = self.datanodes[host]
                    .replicas
                    .get(&wanted.id)
                    .filter(|stored| wanted.check_read(stored.block.stamp).is_ok());
                let Some(stored) = stored else { continue };
                assert!(
                    stored.is_rotten || stored.data.starts_with(&expected),
                    "{node:?} gave a reader wrong bytes of {block}"
                );
                // The network can garble a good replica, too.
                if stored.is_rotten || self.has_trouble() {
                    let NameNode { state, cluster, .. } = self.group.leader_mut();
                    cluster.handle_complaint(state, node, block.id);
                }
            }
        }
    }

    /// The finished blocks of a file, each with the bytes that it must have.
    pub(super) fn blocks_at_rest(&self, file: InodeId) -> Vec<(BlockVersion, Vec<u8>)> {
        let (state, mut rest) = (&self.group.leader().state, &self.clients.files[&file].content[..]);
        let blocks = state.blocks_of(file).into_ids().filter(|&id| state.file_at_rest(id).is_some());
        let with_bytes = |id| {
            let block = state.files.version(id);
            (
                block,
                rest.split_off(..block.length.get() as usize).expect("a file is longer than what was written").to_vec(),
            )
        };
        blocks.map(with_bytes).collect()
    }

    /// Where a client finds a member, unless it cannot be reached or another has taken its place.
    pub(super) fn host_if_there(&self, node: NodeId) -> Option<Host> {
        let host = self.group.leader().host_of(node);
        (self.is_reachable(host) && self.datanodes[host].id.uuid == *self.group.leader().state.member(node).uuid)
            .then_some(host)
    }
}
