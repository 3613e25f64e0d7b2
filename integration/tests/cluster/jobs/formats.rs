//! Archives and SequenceFiles that Hadoop wrote, read as text and counted.

use std::{fs, io::Read};

use howdah_integration::{Cluster, Site, assert_same_bytes, tools};

use super::{only_part, seeded_text, store};

const SUFFIXES: [&str; 5] = ["gz", "bz2", "deflate", "snappy", "lz4"];

#[test]
fn what_hadoop_writes_is_printed_as_hadoop_prints_it_and_counted_as_plain_text_is() {
    let (cluster, content) = (Cluster::start(), seeded_text(1, 20_000) + "\n");
    let dir = cluster.local_dir();
    tools::java("WriteFormats").current_dir(dir).stdin(content.clone()).succeeds();
    let written = |name: &str| fs::read(dir.join("written").join(name)).unwrap();

    let files: Vec<_> = fs::read_dir(dir.join("printed")).unwrap().map(Result::unwrap).collect();
    assert_eq!(files.len(), SUFFIXES.len() * 9 + 6);
    for file in files {
        let (name, mut text) = (file.file_name().into_string().unwrap(), Vec::new());
        howdah_formats::as_text(&name, &written(&name)[..]).expect(&name).read_to_end(&mut text).expect(&name);
        assert_same_bytes(&text, &fs::read(file.path()).unwrap(), &name);
    }

    for suffix in SUFFIXES {
        let joined = ["whole", "empty", "pieces"].map(|name| written(&format!("{name}.{suffix}"))).concat();
        store(&cluster, &format!("/packed/joined.{suffix}"), joined);
    }
    store(&cluster, "/plain", content.repeat(2 * SUFFIXES.len()));
    for input in ["/packed", "/plain"] {
        cluster.mrjob(&["wordcount", input, &format!("{input}-out")]).succeeds();
    }
    assert!(only_part(&cluster, "/packed-out") == only_part(&cluster, "/plain-out"), "the counts differ");

    store(&cluster, "/cut.snappy", &written("whole.snappy")[..1_000]);
    let job = cluster.mrjob(&["wordcount", "/cut.snappy", "/cut-out"]).fails();
    let cause = job.stderr.lines().last().unwrap();
    assert!(cause.contains("/cut.snappy") && cause.contains("truncated"), "{job}");
}
