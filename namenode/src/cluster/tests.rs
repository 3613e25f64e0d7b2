use std::{net::Ipv4Addr, time::Duration};

use howdah_wire::proto::hdfs::DatanodeId;

use super::*;
use crate::{
    ids::{BlockLength, GenerationStamp},
    state::{
        Operation,
        tests::{Story, delete, writer},
    },
};

const PATIENCE: Patience = Patience { stale: Duration::from_secs(30), dead: Duration::from_secs(600) };
const A: NodeId = NodeId(0);
const B: NodeId = NodeId(1);

struct World {
    story: Story,
    cluster: Cluster,
    now: Instant,
}

impl World {
    /// One node for each host number, on ports that count from 0.
    fn new(hosts: &[u8]) -> Self {
        let mut world = Self { story: Story::new(), cluster: Cluster::new(PATIENCE), now: Instant::now() };
        for (port, &host) in (0..).zip(hosts) {
            let ip = Ipv4Addr::new(192, 0, 2, host);
            let id = DatanodeId {
                ip_address: ip.to_string(),
                uuid: port.to_string(),
                transfer_port: port.into(),
                ..Default::default()
            };
            world.story.run(Operation::AdmitNode { uuid: id.uuid.as_str().into() });
            let usage = node::Usage { remaining_bytes: 1 << 30, ..Default::default() };
            let (shares_namenode_address, last_contact, deletions) = (false, world.now, Vec::new());
            let node = Node {
                id,
                ip: ip.into(),
                outside: None,
                shares_namenode_address,
                registration: 0,
                usage,
                last_contact,
                has_reported: true,
                deletions,
            };
            world.cluster.register(NodeId(port), node);
        }
        world
    }

    fn run(&mut self, operation: Operation) {
        self.story.run(operation);
        self.story.state.take_events().for_each(|event| self.cluster.handle_event(event));
    }

    fn report(&mut self, node: NodeId, version: BlockVersion) {
        self.cluster.handle_replica(&self.story.state, node, version, Condition::Finalized).unwrap();
    }

    /// Closes a file whose one block node A has reported.
    fn closed_block(&mut self) -> BlockVersion {
        let file = self.story.open("/file");
        let block = self.story.add_block(file, None, 10);
        self.report(A, block);
        self.run(Operation::Complete { writer: writer(file), last: Some(block) });
        block
    }

    fn readable_at(&self, block: BlockVersion) -> (Vec<NodeId>, bool) {
        self.cluster.readable_at(&self.story.state, block, self.now)
    }

    fn deletions(&self, node: NodeId) -> Vec<u64> {
        self.cluster.node(node).unwrap().deletions.iter().map(|replica| replica.block_id).collect()
    }

    fn census(&self) -> Census {
        let mut census = Census::default();
        for page in self.story.state.files.blocks.page_numbers() {
            self.cluster.count_page(&self.story.state, page, self.now, &mut census);
        }
        census
    }

    fn place(&self, turn: u64, edit: impl Fn(&mut Wish<'_>)) -> Vec<u16> {
        let mut wish = Wish {
            replication: 2,
            block_bytes: 1 << 20,
            writer: Ipv4Addr::new(192, 0, 2, 1).into(),
            favored: &[],
            excluded: &[],
        };
        edit(&mut wish);
        self.cluster.place(&wish, turn, self.now).into_iter().map(|node| node.0).collect()
    }
}

#[test]
fn only_a_replica_with_the_blocks_stamp_and_length_is_offered() {
    let mut world = World::new(&[1, 2]);
    let block = world.closed_block();
    world.report(B, BlockVersion { stamp: GenerationStamp::new(1), ..block });
    world.report(B, BlockVersion { length: BlockLength::new(9), ..block });
    assert_eq!((world.readable_at(block), world.census().under_replicated), ((vec![A], false), 1));
    world.report(B, block);
    assert_eq!((world.readable_at(block), world.census()), ((vec![A, B], false), Census::default()));
    world.now += PATIENCE.dead;
    assert_eq!((world.readable_at(block), world.census().missing), ((vec![], false), 1));
}

#[test]
fn a_damaged_replica_is_a_last_resort_and_is_kept() {
    let mut world = World::new(&[1, 2]);
    let block = world.closed_block();
    world.report(B, block);
    assert!(world.cluster.handle_damage(&world.story.state, A, block.id));
    world.report(A, block);
    assert_eq!(world.readable_at(block), (vec![B], false));
    world.cluster.handle_loss(B, block.id);
    assert_eq!(world.readable_at(block), (vec![A], true));
    assert!(world.deletions(A).is_empty());
}

#[test]
fn every_copy_of_a_freed_block_is_deleted_however_late_it_turns_up() {
    let mut world = World::new(&[1, 2, 3, 4, 5, 6]);
    let block = world.closed_block();
    (1..5).for_each(|node| world.report(NodeId(node), block));
    world.run(delete("/file"));
    world.report(NodeId(5), block);
    assert!((0..6).all(|node| world.deletions(NodeId(node)) == [block.id.get()]));
}

#[test]
fn a_full_report_with_a_block_from_the_future_orders_nothing() {
    let mut world = World::new(&[1]);
    let known = world.closed_block();
    let future = BlockVersion { id: BlockId::new(known.id.get() + 1), ..known };
    world.cluster.node_mut(A).unwrap().has_reported = false;
    assert_eq!(
        world.cluster.handle_replica(&world.story.state, A, future, Condition::Finalized),
        Err(FromTheFuture(future))
    );
    assert!(world.deletions(A).is_empty());
}

#[test]
fn first_replicas_take_turns_on_the_writers_host_and_the_rest_spread() {
    let world = World::new(&[1, 1, 2, 3]);
    let pipelines: Vec<_> = (0..400).map(|turn| world.place(turn, |_| {})).collect();
    assert!((0..).zip(&pipelines).all(|(turn, pipeline)| pipeline[0] == turn % 2 && pipeline[1] != pipeline[0]));
    assert!((0..4).all(|node| pipelines.iter().filter(|pipeline| pipeline[1] == node).count() > 40));
}

#[test]
fn placement_follows_wishes_and_avoids_the_full_and_the_stale() {
    let mut world = World::new(&[1, 1, 2, 3]);
    assert_eq!(world.place(0, |wish| wish.favored = vec!["192.0.2.3:3".to_owned()].leak()), [3, 0]);
    assert_eq!(world.place(0, |wish| wish.excluded = &["0", "2", "3"]), [1]);
    assert!(world.place(0, |wish| wish.block_bytes = 2 << 30).is_empty());
    world.now += PATIENCE.stale;
    world.cluster.node_mut(NodeId(2)).unwrap().last_contact = world.now;
    assert_eq!(world.place(0, |_| {})[0], 2);
}

#[test]
fn replicas_are_copied_up_to_the_files_wish_and_dropped_only_while_enough_are_live() {
    let mut world = World::new(&[1, 2, 3]);
    let block = world.closed_block();
    let step = |world: &mut World| world.cluster.next_step(&world.story.state, block.id, 0, world.now);
    assert_eq!(step(&mut world), Some(Step::Copy { block, from: A, to: B }));
    world.report(B, block);
    assert_eq!(step(&mut world), None);

    world.run(Operation::SetReplication { path: crate::state::tests::path("/file"), replication: 1 });
    assert!(world.cluster.misreplicated.contains(&block.id));
    world.now += PATIENCE.stale;
    world.cluster.node_mut(A).unwrap().last_contact = world.now;
    assert_eq!(step(&mut world), None, "the other replica may be gone");
    world.cluster.node_mut(B).unwrap().last_contact = world.now;
    assert_eq!((step(&mut world), step(&mut world)), (Some(Step::Drop { block, from: A }), None));
}
