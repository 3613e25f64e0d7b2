//! Whole jobs through the engine, checked against a `BTreeMap`.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::*;
use crate::{Combiner, Emit, Line, counters::BuiltIn, hash_partition, programs::WordCount, words};

/// The least sort memory that still merges: two frames.
const TINY_SORT_BYTES: usize = 2 * run::FRAME_BYTES;

struct Bench {
    options: TaskOptions,
    scratch: Scratch,
    control: Control,
    reduces: u32,
    cores: usize,
}

impl Bench {
    fn new(sort_bytes: usize, budget_bytes: usize, reduces: u32) -> Self {
        let scratch = Scratch::new(std::env::temp_dir(), MemoryBudget::new(budget_bytes));
        Self {
            options: TaskOptions { sort_bytes, separator: "\t".into() },
            scratch,
            control: Control::default(),
            reduces,
            cores: 1,
        }
    }

    fn task(&self) -> Task<'_> {
        Task {
            options: &self.options,
            reduces: self.reduces,
            cores: self.cores,
            scratch: &self.scratch,
            control: &self.control,
        }
    }

    fn map(&self, program: &dyn Program, mut text: &[u8]) -> Result<(MapOutput, Counters)> {
        let range = 0..text.len() as u64;
        program.map(&self.task(), Input { source: &mut text, range, codec: None })
    }

    /// The parts, with each text as one map and every run sent through a stream.
    fn run(&self, program: &dyn Program, texts: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let outputs: Vec<_> = texts.iter().map(|text| self.map(program, text).unwrap().0).collect();
        let reduce = |partition| {
            let stream = stream(outputs.iter().flat_map(|output| output.partition(partition)).cloned().collect());
            let mut part = Vec::new();
            program.reduce(&self.task(), read_runs(&stream[..], &self.scratch).unwrap().unwrap(), &mut part).unwrap();
            part
        };
        (0..self.reduces).map(reduce).collect()
    }
}

fn stream(runs: Vec<Run>) -> Vec<u8> {
    write_runs(runs).collect::<io::Result<Vec<Bytes>>>().unwrap().concat()
}

/// Words of every length around the edges of heads and prefixes, many with a long common start.
fn awkward_text(random: &mut fastrand::Rng, word_count: usize) -> Vec<u8> {
    let mut text = Vec::new();
    for _ in 0..word_count {
        text.resize(text.len() + [0, 0, 5, 12, 13, 20, 200][random.usize(..7)], b'p');
        (0..random.usize(..9)).for_each(|_| text.extend(["\0", "a", "p", "\x7f", "é"][random.usize(..5)].bytes()));
        text.push(b"  \t\n"[random.usize(..4)]);
    }
    text
}

fn expected_counts(texts: &[Vec<u8>], reduces: u32) -> Vec<Vec<u8>> {
    let mut counts = BTreeMap::new();
    let all_words = texts.iter().flat_map(|text| text.split(u8::is_ascii_whitespace)).filter(|word| !word.is_empty());
    all_words.for_each(|word| *counts.entry(word).or_insert(0) += 1);
    let mut parts = vec![Vec::new(); reduces as usize];
    for (word, count) in counts {
        parts[hash_partition(word, reduces) as usize].extend([word, format!("\t{count}\n").as_bytes()].concat());
    }
    parts
}

/// Word count with no combiner, with keys that lie outside the line, and with a reduce that reads no further than 3.
struct CountToThree;

impl Job for CountToThree {
    type Value<'a> = &'a [u8];

    fn map(&self, line: Line<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        words(line.bytes()).try_for_each(|word| out.emit(&Vec::from(word), word))
    }

    fn reduce(&self, word: &[u8], copies: &mut Values<'_, Self>, out: &mut Output<'_>) -> Result<()> {
        let mut count = 0;
        while count < 3
            && let Some(copy) = copies.read()?
        {
            ensure!(copy == word);
            count += 1;
        }
        out.write(word, count)
    }
}

#[test]
fn word_counts_match_the_model_whatever_the_memory() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let texts: Vec<_> =
            (0..seed % 6).map(|map| awkward_text(&mut random, [9_000, 0, 40][map as usize % 3])).collect();
        let sort_bytes = [TINY_SORT_BYTES, 100 << 20][seed as usize % 2];
        let bench = Bench::new(sort_bytes, [0, 200_000, usize::MAX][random.usize(..3)], random.u32(1..4));
        let expected = expected_counts(&texts, bench.reduces);
        assert!(bench.run(&WordCount, &texts) == expected, "seed {seed}");

        let capped = expected.iter().map(|part| {
            let lines = str::from_utf8(part).unwrap().lines().filter_map(|line| line.split_once('\t'));
            lines.map(|(word, count)| format!("{word}\t{}\n", count.parse::<u32>().unwrap().min(3))).collect::<String>()
        });
        assert!(capped.map(String::into_bytes).eq(bench.run(&CountToThree, &texts)), "seed {seed}");
    }
}

#[test]
fn several_cores_write_what_one_would() {
    for (seed, common_start_bytes) in [(1, 0), (2, 250), (3, 300)] {
        let mut random = fastrand::Rng::with_seed(seed);
        // Large words make many frames out of few records. They recur, so that groups span frames.
        let (start, end) = ("s".repeat(common_start_bytes), "e".repeat(5_000));
        let mut text = |count| (0..count).map(|_| format!("{start}{}{end}\n", random.u32(..1_000))).collect::<String>();
        let texts = [text(1_500), text(5), text(700)].map(String::into_bytes);
        let one = Bench::new(100 << 20, 4 << 20, 1);
        let runs = texts.iter().flat_map(|text| one.map(&CountToThree, text).unwrap().0.runs).map(|(_, run)| run);
        let runs: Vec<_> = runs.collect();
        assert_eq!(slices::cut(runs.clone()).len() > 3, common_start_bytes < 256, "seed {seed}");
        let reduce = |bench: &Bench| {
            let mut part = Vec::new();
            (Program::reduce(&CountToThree, &bench.task(), runs.clone(), &mut part).unwrap(), part)
        };
        let several = Bench { cores: 3, ..Bench::new(4 * TINY_SORT_BYTES, 0, 1) };
        assert!(reduce(&several) == reduce(&one), "seed {seed}");
        let mut full_disk = &mut [0; 10][..];
        assert!(Program::reduce(&CountToThree, &several.task(), runs, &mut full_disk).is_err());
    }
}

#[test]
fn words_larger_than_the_sort_memory_are_counted() {
    let huge = "x".repeat(2 * TINY_SORT_BYTES);
    let texts = [format!("{huge}b a {huge}a {huge}b").into_bytes(), huge.into_bytes()];
    assert!(Bench::new(TINY_SORT_BYTES, 0, 1).run(&WordCount, &texts) == expected_counts(&texts, 1));
}

/// Counts words with a combiner that drops totals below 3, as jobs do that use a filtering reducer as their combiner.
struct Frequent;

impl Job for Frequent {
    type Value<'a> = i64;

    fn map(&self, line: Line<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        out.count("Text", "Lines", 1)?;
        words(line.bytes()).try_for_each(|word| out.emit(word, 1))
    }

    fn combiner(&self) -> Option<impl Combiner<Self>> {
        Some(Self)
    }

    fn reduce(&self, word: &[u8], counts: &mut Values<'_, Self>, out: &mut Output<'_>) -> Result<()> {
        let mut total = 0;
        while let Some(count) = counts.read()? {
            total += count;
        }
        out.write(word, total)
    }
}

impl Combiner<Self> for Frequent {
    type Total = i64;

    fn start(&self, value: i64) -> i64 {
        value
    }

    fn add(&self, total: &mut i64, more: i64) {
        *total += more;
    }

    fn finish(&self, _: &[u8], total: &i64) -> Option<i64> {
        (*total >= 3).then_some(*total)
    }
}

#[test]
fn a_map_that_fits_hadoops_first_spill_is_combined_exactly_once() {
    // These fill the table past the sort memory, but not Hadoop's buffer.
    let filler: String = (0..9_000).map(|number| format!("{number} ")).collect();
    let texts = [format!("a a {filler} a\nb b"), "a a b b b b".into()].map(String::into_bytes);
    let bench = Bench::new(TINY_SORT_BYTES, usize::MAX, 1);
    assert_eq!(bench.run(&Frequent, &texts), [b"a\t3\nb\t4\n"]);

    let (_, counters) = bench.map(&Frequent, &texts[0]).unwrap();
    let counted = [BuiltIn::MapInputRecords, BuiltIn::CombineInputRecords, BuiltIn::CombineOutputRecords];
    assert_eq!(counted.map(|counter| counters.get(counter)), [2, 9_005, 1]);
    assert!(counters.to_list().iter().any(|counter| counter.name == "Lines" && counter.value == 2));
}

#[test]
fn without_reduces_nothing_is_combined_or_sorted() {
    let (bench, mut part) = (Bench::new(TINY_SORT_BYTES, 0, 0), Vec::new());
    let input = Input { source: &mut &b"b a b"[..], range: 0..5, codec: None };
    WordCount.map_only(&bench.task(), input, &mut part).unwrap();
    assert_eq!(part, b"b\t1\na\t1\nb\t1\n");
}

#[test]
fn a_stream_that_is_cut_or_changed_anywhere_is_refused() {
    let bench = Bench::new(TINY_SORT_BYTES, usize::MAX, 1);
    let runs = [&b"one two"[..], b"three"].map(|text| bench.map(&WordCount, text).unwrap().0.runs.remove(0).1);
    let stream = stream(runs.into());
    assert_eq!(read_runs(&stream[..], &bench.scratch).unwrap().unwrap().len(), 2);
    for at in 0..stream.len() {
        let mut changed = stream.clone();
        changed[at] ^= 0x80;
        assert!(read_runs(&changed[..], &bench.scratch).is_err(), "byte {at} changed");
        assert!(read_runs(&stream[..at], &bench.scratch).is_err(), "cut at {at}");
    }
}

#[test]
fn only_bad_content_is_a_permanent_failure() {
    let bench = Bench::new(TINY_SORT_BYTES, 0, 1);
    for codec in [Codec::Gzip, Codec::Snappy] {
        let input = Input { source: &mut &b"plain text, long enough"[..], range: 0..23, codec: Some(codec) };
        assert!(is_permanent(&Program::map(&WordCount, &bench.task(), input).unwrap_err().context("in a file")));
    }
    bench.control.cancel();
    assert!(!is_permanent(&bench.map(&WordCount, b"text").unwrap_err()));
}
