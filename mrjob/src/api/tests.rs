//! Whole jobs through the public API and the engine, checked against a `BTreeMap`.

use std::{cmp::Reverse, collections::BTreeMap};

use crate::{counters::BuiltIn, engine::is_permanent, programs::WordCount, *};

/// Leaves each task the least memory that still merges, and keeps no run in memory.
fn cramped(plan: Plan) -> Plan {
    plan.set("howdah.worker.memory", 0)
}

/// Declares a job that has no parameters.
macro_rules! job {
    ($name:ident<$key:ty, $value:ty> { $($item:item)* }) => {
        struct $name;

        impl Job for $name {
            type Key<'a> = $key;
            type Value<'a> = $value;

            fn new(_: &Setup<'_>) -> Result<Self> {
                Ok(Self)
            }

            $($item)*
        }
    };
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

fn expected_counts(texts: &[Vec<u8>], reduces: u32) -> String {
    let mut counts = BTreeMap::new();
    let all_words = texts.iter().flat_map(|text| text.split(u8::is_ascii_whitespace)).filter(|word| !word.is_empty());
    all_words.for_each(|word| *counts.entry(word).or_insert(0) += 1);
    let mut parts = vec![Vec::new(); reduces as usize];
    for (word, count) in counts {
        parts[hash_partition(word, reduces) as usize].extend([word, format!("\t{count}\n").as_bytes()].concat());
    }
    String::from_utf8(parts.concat()).unwrap()
}

// Word count with no combiner, with keys that lie outside the line, and with a reduce that reads no further than 3.
job!(CountToThree<&'a [u8], &'a [u8]> {
    fn map(&self, line: Record<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        words(line.value()).try_for_each(|word| out.emit(&Vec::from(word), word))
    }

    fn reduce(&self, word: &[u8], copies: &mut Values<'_, '_, Self>, out: &mut Output<'_>) -> Result<()> {
        let mut count = 0;
        while count < 3 && let Some(copy) = copies.read()? {
            ensure!(copy == word);
            count += 1;
        }
        out.write(word, count)
    }
});

#[test]
fn word_counts_match_the_model_whatever_the_memory() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let texts: Vec<_> =
            (0..1 + seed % 6).map(|map| awkward_text(&mut random, [0, 12_000, 40][map as usize % 3])).collect();
        let (reduces, memory) = (random.u32(1..4), ["0", "400k", "1g"][seed as usize % 3]);
        let run = |plan: Plan| plan.reduces(reduces).set("howdah.worker.memory", memory).run_on(&texts).unwrap().text;
        let expected = expected_counts(&texts, reduces);
        assert!(run(Plan::of::<WordCount>()) == expected, "seed {seed}");

        let lines = expected.lines().filter_map(|line| line.split_once('\t'));
        let capped = lines.map(|(word, count)| format!("{word}\t{}\n", count.parse::<u32>().unwrap().min(3)));
        assert!(run(Plan::of::<CountToThree>()) == capped.collect::<String>(), "seed {seed}");
    }
}

#[test]
fn words_larger_than_the_sort_memory_are_counted() {
    let huge = "x".repeat(1 << 20);
    let texts = [format!("{huge}b a {huge}a {huge}b").into_bytes(), huge.into_bytes()];
    assert!(cramped(Plan::of::<WordCount>()).run_on(&texts).unwrap().text == expected_counts(&texts, 1));
}

#[test]
fn keys_that_do_not_repeat_go_past_the_combiner() {
    let text: String = (0..210_000).chain([5, 5]).map(|number| format!("{number:x} ")).collect();
    let outcome = Plan::of::<WordCount>().run_on([&text]).unwrap();
    assert!(outcome.text == expected_counts(&[text.into()], 1));
    assert_eq!(outcome.counters.get(BuiltIn::CombineOutputRecords), 210_002);
}

// Counts words with a combiner that drops totals below 3, as jobs do that use a filtering reducer as their combiner.
job!(Frequent<&'a str, i64> {
    fn map(&self, line: Record<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        out.count("Text", "Lines", 1)?;
        line.text().split_whitespace().try_for_each(|word| out.emit(word, 1))
    }

    fn combiner(&self) -> Option<impl Combiner<Self>> {
        Some(Self)
    }

    fn reduce(&self, word: &str, counts: &mut Values<'_, '_, Self>, out: &mut Output<'_>) -> Result<()> {
        out.write(word, counts.sum()?)
    }
});

impl Combiner<Self> for Frequent {
    type Total = i64;

    fn start(&self, value: i64) -> i64 {
        value
    }

    fn add(&self, total: &mut i64, more: i64) {
        *total += more;
    }

    fn finish(&self, _: &&str, total: &i64) -> Option<i64> {
        (*total >= 3).then_some(*total)
    }
}

#[test]
fn a_map_that_fits_hadoops_first_spill_is_combined_exactly_once() {
    // These fill the table past the sort memory, but not Hadoop's buffer.
    let filler: String = (0..20_000).map(|number| format!("{number} ")).collect();
    let texts = [format!("a a {filler} a\nb b"), "a a b b b b".into()];
    let Outcome { text, counters } = cramped(Plan::of::<Frequent>()).run_on(texts).unwrap();
    assert_eq!(text, "a\t3\nb\t4\n");
    let counted = [BuiltIn::MapInputRecords, BuiltIn::CombineInputRecords, BuiltIn::CombineOutputRecords];
    assert_eq!(counted.map(|counter| counters.get(counter)), [3, 20_011, 2]);
    assert_eq!(counters.get_named("Text", "Lines"), 3);
}

#[test]
fn small_files_share_a_map_unless_the_combiner_could_tell() {
    let maps_and_text = |plan: Plan| {
        let outcome = plan.run_on(["a a"; 70]).unwrap();
        (outcome.counters.get(BuiltIn::LaunchedMaps), outcome.text)
    };
    assert_eq!(maps_and_text(Plan::of::<WordCount>()), (35, "a\t140\n".into()));
    assert_eq!(maps_and_text(Plan::of::<Frequent>()), (70, String::new()));
}

#[test]
fn without_reduces_nothing_is_combined_or_sorted() {
    assert_eq!(Plan::of::<WordCount>().reduces(0).run_on(["b a b"]).unwrap().text, "b\t1\na\t1\nb\t1\n");
}

// Groups `a b c d` by a falling and b, and sorts each group by c and falling d.
job!(Ordered<(Reverse<i32>, &'a str), (&'a str, i64)> {
    fn map(&self, line: Record<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let [a, b, c, d] = line.cells('\t')?;
        out.emit((Reverse(a.parse()?), &b), (&c, d.parse()?))
    }

    fn value_order(&(c, d): &Self::Value<'_>) -> impl Order {
        (c, Reverse(d))
    }
});

#[test]
fn keys_and_values_sort_as_their_types_do_and_total_order_spans_the_parts() {
    let mut random = fastrand::Rng::with_seed(1);
    let texts = ["", "\0", "a", "a\0", "a long common start", "a long common start\0"];
    let mut row = || {
        (Reverse(random.i32(-9..9)), texts[random.usize(..6)], texts[random.usize(..6)], Reverse(random.i64(-300..300)))
    };
    let mut rows: Vec<_> = (0..20_000).map(|_| row()).collect();
    let print = |rows: &[_]| {
        rows.iter().map(|(Reverse(a), b, c, Reverse(d))| format!("{a}\t{b}\t{c}\t{d}\n")).collect::<String>()
    };
    let inputs = [print(&rows[..15_000]), print(&rows[15_000..])];
    rows.sort_unstable();
    for reduces in [1, 3] {
        let outcome =
            cramped(Plan::of::<Ordered>()).reduces(reduces).total_order(Sampling::Spread).run_on(&inputs).unwrap();
        assert!(outcome.text == print(&rows), "{reduces}");
        assert_eq!(outcome.counters.get(BuiltIn::ReduceInputGroups), 18 * 6);
    }
}

// Keeps the longest line of each input, and sends the inputs to the partitions in reverse.
job!(
    LongestOfInput < usize,
    String > {
        fn map(&self, line: Record<'_>, out: &mut impl Emit<Self>) -> Result<()> {
            out.emit(line.input(), line.text().into())
        }

        fn combiner(&self) -> Option<impl Combiner<Self>> {
            Some(Fold(|one, other| std::cmp::max_by_key(one, other, String::len)))
        }

        fn partition(&self, input: &usize, reduces: u32) -> u32 {
            (reduces - 1).wrapping_sub(*input as u32)
        }
    }
);

#[test]
fn inputs_are_told_apart_and_the_job_picks_the_partition() {
    let plan = Plan::of::<LongestOfInput>().reduces(2);
    assert_eq!(plan.clone().run_on(["a\nbbb\ncc", "dd\ne"]).unwrap().text, "1\tdd\n0\tbbb\n");
    assert!(format!("{:#}", plan.run_on(["a", "b", "c"]).unwrap_err()).contains("chose partition 4294967295 of 2"));
}

/// The `top` most frequent of the words that an earlier job counted.
struct Top(usize);

impl Job for Top {
    type Key<'a> = (Reverse<u64>, &'a [u8]);
    type Value<'a> = ();

    fn new(setup: &Setup<'_>) -> Result<Self> {
        Ok(Self(setup.parameter("top")?))
    }

    fn map(&self, counted: Record<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        out.emit((Reverse(counted.text().parse()?), counted.key()), ())
    }

    fn reduce_partition(&self, mut partition: Partition<'_, Self>, out: &mut Output<'_>) -> Result<()> {
        for _ in 0..self.0 {
            let Some((key, _)) = partition.next_key()? else { break };
            out.write_key(key)?;
        }
        Ok(())
    }
}

#[test]
fn a_chain_hands_records_on_and_leaves_only_its_output() {
    let directory = tempfile::tempdir().unwrap();
    let path = |name| directory.path().join(name).display().to_string();
    std::fs::write(path("in"), "c b a b c c").unwrap();
    let chain = Plan::of::<WordCount>().input(path("i?")).reduces(2).then(Plan::of::<Top>());
    let error = Runner::local().run(chain.clone().output(path("failed"))).unwrap_err();
    assert_eq!(error.to_string(), "the job needs a parameter; add -D top=VALUE");
    Runner::local().run(chain.set("top", 2).output(path("out"))).unwrap();
    assert_eq!(std::fs::read_to_string(path("out/part-r-00000")).unwrap(), "3\tc\n2\tb\n");
    assert_eq!(std::fs::read_dir(directory.path()).unwrap().count(), 2);
}

#[test]
fn a_failure_names_its_record_and_only_bad_content_is_permanent() {
    let fail = |text: &[u8]| Plan::of::<Ordered>().run_on([text]).unwrap_err();
    let error = fail(b"1\ta\tb\t2\nx\ta\tb\t2");
    assert!(
        format!("{error:#}").contains("/text\", bytes 0 to 15: the record at offset 8: invalid digit"),
        "{error:#}"
    );
    assert!(!is_permanent(&error));
    assert!([&b"1,a,b,2"[..], b"\xff\xfe1\0"].iter().all(|text| is_permanent(&fail(text))));
}
