use super::*;

const LARGE_BYTES: u64 = 1 << 27;

fn damaged(block: BlockVersion) -> ReportRequest {
    ReportRequest { damaged: vec![block.into()], ..Default::default() }
}

fn digested(block: BlockVersion, content: u8) -> ReportRequest {
    ReportRequest { digests: vec![digest(block, content)], ..Default::default() }
}

#[test]
fn a_stale_node_causes_no_copy_and_a_dead_ones_last_replicas_are_copied_first() {
    let mut world = World::new(&[1, 2, 3, 4]);
    let safer: Vec<_> = (0..4).map(|_| world.block(3, LARGE_BYTES, &[A, B, C])).collect();
    let endangered: Vec<_> = (0..3).map(|_| world.block(2, LARGE_BYTES, &[A, B])).collect();
    world.silent = vec![A];
    assert!(world.advance(POLICY.stale_after).is_empty());

    let mut jobs = world.advance(POLICY.dead_after);
    let led_by_b: Vec<_> = jobs.iter().filter(|job| job.nodes[0] == B).map(|job| job.blocks[0]).collect();
    assert_eq!(led_by_b, endangered[..2]);
    while !jobs.is_empty() {
        let streams = |node| jobs.iter().filter(|job| job.nodes.contains(&node)).count();
        assert!([B, C, D].into_iter().all(|node| streams(node) <= POLICY.streams_max));
        jobs.iter().for_each(|job| world.copy(job));
        jobs = world.advance(SECOND);
    }
    assert!(safer.iter().chain(&endangered).all(|&block| world.health(block).needs_nothing()));
}

#[test]
fn small_replicas_travel_together_and_count_only_once_their_target_reports() {
    let mut world = World::new(&[1, 2]);
    let blocks: Vec<_> = (0..100).map(|_| world.block(2, 10, &[A])).collect();
    let job = world.next_job();
    assert_eq!(job.blocks, blocks);
    let copied = blocks.iter().map(|block| block.id.get()).collect();
    world.cluster.end_copy(job.number, Some(CopyReplicasResponse { copied }), world.now);
    assert_eq!(world.health(blocks[0]).good, 1);
}

#[test]
fn a_block_that_had_nowhere_to_go_is_copied_soon_after_a_full_node_has_room_again() {
    let mut world = World::new(&[1, 2]);
    world.advance(SECOND);
    world.cluster.node_mut(B).unwrap().usage.remaining_bytes = 0;
    world.block(2, 10, &[A]);
    assert!(world.advance(SECOND).is_empty());
    world.cluster.node_mut(B).unwrap().usage.remaining_bytes = CAPACITY_BYTES;
    assert_eq!(world.advance(10 * SECOND).len(), 1);
}

#[test]
fn a_target_that_fails_is_passed_over() {
    let mut world = World::new(&[1, 2, 3]);
    world.block(2, 10, &[A]);
    let failed = world.next_job();
    world.cluster.end_copy(failed.number, None, world.now);
    assert_ne!(world.next_job().nodes[1], failed.nodes[1]);
}

#[test]
fn an_excess_replica_is_dropped_only_after_the_one_that_stays_was_found_sound() {
    let mut world = World::new(&[1, 2]);
    let block = world.block(1, 10, &[A, B]);
    let job = world.next_job();
    assert_eq!(job.nodes, [B, A]);
    world.inspect(&job, |node| (node == B).then_some(1));
    world.tell(A, damaged(block));
    assert_eq!((world.orders(A), world.orders(B)), ([0; 3], [0; 3]));

    let job = world.next_job();
    world.inspect(&job, |_| Some(1));
    assert_eq!((world.orders(A), world.orders(B)), ([0, 1, 0], [0; 3]));
    world.report(A, block);
    assert_eq!(world.readable_at(block).0, [B], "a replica on its way out must not come to count again");
}

#[test]
fn a_damaged_replica_is_a_last_resort_and_is_repaired_in_place() {
    let mut world = World::new(&[1, 2]);
    let block = world.block(2, 10, &[A]);
    world.tell(A, damaged(block));
    assert!(world.advance(SECOND).is_empty());
    assert_eq!((world.readable_at(block), world.orders(A)), ((vec![A], true), [0; 3]));
    world.report(B, block);
    let job = world.next_job();
    assert_eq!((world.readable_at(block), &job.nodes[..]), ((vec![B], false), &[B, A][..]));
    world.copy(&job);
    assert!(world.health(block).needs_nothing());
}

#[test]
fn a_readers_complaint_stands_only_until_the_node_has_checked() {
    let mut world = World::new(&[1, 2]);
    let block = world.block(2, 10, &[A, B]);
    world.cluster.handle_complaint(&world.story.state, A, block.id);
    assert_eq!(world.readable_at(block).0, [B]);
    let job = world.next_job();
    world.inspect(&job, |_| Some(1));
    assert_eq!(world.readable_at(block).0, [A, B]);
}

#[test]
fn a_replica_that_differs_is_outvoted_though_it_was_scrubbed_first() {
    let mut world = World::new(&[1, 2, 3]);
    let block = world.block(3, 10, &[A, B, C]);
    world.tell(A, digested(block, 9));
    world.tell(B, digested(block, 1));
    let job = world.next_job();
    world.inspect(&job, |node| Some(if node == A { 9 } else { 1 }));
    assert_eq!((world.readable_at(block).0, world.orders(A)), (vec![B, C], [0, 0, 1]));
}

#[test]
fn a_tie_is_never_decided_by_a_guess_or_by_one_sides_death() {
    let mut world = World::new(&[1, 2, 3]);
    let block = world.block(1, 10, &[A, B]);
    let job = world.next_job();
    world.inspect(&job, |node| Some(node.0 as u8));
    assert_eq!((world.readable_at(block).0, world.health(block).disputed), (vec![], 2));
    assert_eq!((world.orders(A), world.orders(B)), ([0; 3], [0; 3]));

    world.silent = vec![B];
    let [job] = world.advance(POLICY.dead_after).try_into().unwrap();
    world.inspect(&job, |_| Some(0));
    assert!(world.health(block).is_missing());

    world.run(Operation::SetDuty { node: B, duty: Duty::Retiring });
    let job = world.next_job();
    world.inspect(&job, |_| Some(0));
    assert_eq!(world.readable_at(block).0, [A]);
}
