//! `mrjob streaming`.

mod failures;
mod like_hadoop;

use std::fs;

use howdah_integration::{Cluster, Command, Site};

use super::store;
use crate::manual;

const MAPPER: &str = include_str!("../../../../../mrjob/examples/streaming/mapper.py");
const REDUCER: &str = include_str!("../../../../../mrjob/examples/streaming/reducer.py");

/// Writes a local file, which is not executable.
fn save(cluster: &Cluster, name: &str, bytes: impl AsRef<[u8]>) {
    let file = cluster.local_dir().join(name);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, bytes).unwrap();
}

fn split(line: &str) -> Vec<String> {
    shlex::split(line).expect(line)
}

#[test]
fn the_manuals_examples_print_what_it_says() {
    let page = include_str!("../../../../../docs/streaming.md");
    let blocks =
        |language: &'static str| manual::blocks(page).filter(move |block| block.0 == language).map(|block| block.1);
    assert_eq!(blocks("python").collect::<Vec<_>>(), [MAPPER, REDUCER]);

    let cluster = Cluster::start();
    save(&cluster, "mapper.py", MAPPER);
    save(&cluster, "reducer.py", REDUCER);
    store(&cluster, "/scores.csv", "\u{feff}ada,9\r\nbob,-1\r\nada,10\r\nbob,2.5");
    let path = manual::path_with_programs();
    let run = |script: &str| cluster.attach(Command::new("sh")).args(["-ec", script]).env("PATH", &path).succeeds();
    let [count, rank] = blocks("sh").collect::<Vec<_>>()[..] else { panic!("an example has no test") };
    assert_eq!(run(count).text(), blocks("text").next().unwrap().repeat(2));
    let ranked = run(&format!("dfs -cp /scores.csv scores.csv\n{rank}dfs -cat 'ranked/part-*'"));
    assert_eq!(ranked.text(), "ada,10\t\nada,9\t\nbob,2.5\t\nbob,-1\t\n");
}
