//! The engine on plain bytes.

use std::sync::atomic::Ordering;

use super::*;
use crate::counters::BuiltIn;

type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

struct Bench(Scratch, Control);

impl Bench {
    fn new() -> Self {
        Self(Scratch::new(std::env::temp_dir(), MemoryBudget::new(1 << 20, 1)), Control::default())
    }

    fn means(&self) -> Means<'_> {
        Means { scratch: &self.0, control: &self.1, memory_bytes: 4 << 20, sorts_values: true }
    }

    fn read(&self, slice: Slice, tally: &Tally) -> Pairs {
        let (mut records, mut pairs) = (Records::new(self.means(), slice, tally).unwrap(), Vec::new());
        while let Some((key, value)) = records.next().unwrap() {
            pairs.push((key.to_vec(), value.to_vec()));
        }
        pairs
    }
}

#[test]
fn slices_share_out_every_record_and_cut_no_group() {
    for (seed, common_start_bytes) in [(1, 0), (2, 250), (3, 300)] {
        let (bench, mut random, mut expected) = (Bench::new(), fastrand::Rng::with_seed(seed), Pairs::new());
        let mut sorter = Sorter::new(Means { memory_bytes: 12 << 20, ..bench.means() }, SorterPlan::PLAIN);
        // Large keys make many frames out of few records. They recur, so that groups span frames.
        let (start, end) = ("s".repeat(common_start_bytes), "e".repeat(5_000));
        for _ in 0..3_000 {
            let (key, value, repeats) =
                (format!("{start}{}{end}", random.u32(..100)), [random.u8(..)], random.u64(..3));
            sorter.push_repeated(0, key.as_bytes(), &value, repeats).unwrap();
            expected.extend((0..repeats).map(|_| (key.clone().into(), value.into())));
        }
        expected.sort_unstable();
        let (slices, tally) = (Slice::cut(sorter.finish().unwrap().0.into_runs(), 0), Tally::default());
        assert_eq!(slices.len() > 2, common_start_bytes < 256, "seed {seed}");
        assert!(slices.into_iter().flat_map(|slice| bench.read(slice, &tally)).eq(expected), "seed {seed}");
        assert_eq!(tally.groups.load(Ordering::Relaxed), 100);
    }
}

#[test]
fn a_combiner_sees_each_partition_in_order_and_may_answer_in_any() {
    let bench = Bench::new();
    let swap = |records: &mut Records<'_>, out: &mut Combined<'_>| {
        let mut position = 0;
        while let Some((_, value)) = records.next()? {
            out.push(value, &[position])?;
            position += 1;
        }
        Ok(())
    };
    let mut sorter = Sorter::new(bench.means(), SorterPlan { partitions: 3, cut_points: &[], combine: Some(&swap) });
    [(2, b"b", b"x"), (0, b"c", b"z"), (2, b"a", b"y")]
        .iter()
        .for_each(|&(to, key, value)| sorter.push(to, key, value).unwrap());
    let (output, counters) = sorter.finish().unwrap();
    let pairs = bench.read(Slice::whole(output.partition(2).cloned().collect()), &Tally::default());
    assert_eq!(pairs, [(vec![b'x'], vec![1]), (vec![b'y'], vec![0])]);
    assert_eq!(counters.get(BuiltIn::CombineOutputRecords), 3);
}

#[test]
fn a_stream_that_is_cut_or_changed_is_refused() {
    let (bench, mut stream) = (Bench::new(), Vec::new());
    let mut sorter = Sorter::new(bench.means(), SorterPlan { partitions: 2, ..SorterPlan::PLAIN });
    (0..3).for_each(|number| sorter.push(number % 2, b"key", b"value").unwrap());
    sorter.finish().unwrap().0.write(&mut stream).unwrap();
    assert_eq!(MapOutput::read(&stream[..], &bench.0).unwrap().partition(1).count(), 1);
    for at in 0..stream.len() {
        assert!(MapOutput::read(&stream[..at], &bench.0).is_err(), "cut at {at}");
    }
    // The partitions at the end cross only a socket within one host, and have no checksum.
    for at in 0..stream.len() - 8 {
        let mut changed = stream.clone();
        changed[at] ^= 0x80;
        assert!(read_runs(&changed[..], &bench.0).is_err(), "byte {at} changed");
    }
}

#[test]
fn a_cancelled_task_stops_and_may_be_tried_again() {
    let bench = Bench::new();
    let mut sorter = Sorter::new(bench.means(), SorterPlan::PLAIN);
    sorter.push(0, b"key", b"value").unwrap();
    bench.1.cancel();
    assert!(!is_permanent(&sorter.finish().unwrap_err()));
}
