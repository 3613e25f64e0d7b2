//! A job's input: which files its patterns stand for, and how they are cut into splits. The rules are those of
//! Hadoop's `mapreduce.lib.input.FileInputFormat`.

use std::{cmp::Reverse, collections::HashMap, ops::Range};

use anyhow::{Result, bail, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use howdah_client::{BlockLocation, Client, FileStatus};
use howdah_formats::Codec;
use howdah_wire::{proto::worker::Split, settings::Settings};

const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
const IGNORE_DIRECTORIES: &str = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";
const SPLIT_BYTES_MIN: &str = "mapreduce.input.fileinputformat.split.minsize";
const SPLIT_BYTES_MAX: &str = "mapreduce.input.fileinputformat.split.maxsize";

/// The splits travel in one call, and the scheduler holds them all.
const SPLITS_MAX: usize = 200_000;
/// A last piece up to this many splits long is not cut again.
const SPLIT_SLACK: f64 = 1.1;
/// Enough to keep the connection to the NameNode busy.
const LOOKUPS_AT_ONCE: usize = 64;

/// The splits of `inputs`, largest first, and the DataNodes that they refer to.
pub(crate) async fn plan(client: &Client, settings: &Settings, inputs: &[String]) -> Result<(Vec<Split>, Vec<String>)> {
    let mut cutter = Cutter::new(settings)?;
    let mut located = stream::iter(list(client, settings, inputs).await?)
        .map(|file| async { client.block_locations(&file.path).await.map(|blocks| (file, blocks)) })
        .buffered(LOOKUPS_AT_ONCE);
    while let Some((file, blocks)) = located.try_next().await? {
        cutter.add(&file, &blocks)?;
    }
    Ok(cutter.finish())
}

async fn list(client: &Client, settings: &Settings, inputs: &[String]) -> Result<Vec<FileStatus>> {
    let recursive = settings.boolean(RECURSIVE, false)?;
    let ignore_directories = settings.boolean(IGNORE_DIRECTORIES, false)?;
    let mut files = Vec::new();
    for pattern in inputs.iter().flat_map(|input| split_commas(input)) {
        // A stack, each with whether the user named it.
        let mut entries: Vec<_> =
            matches(client, pattern).await?.into_iter().rev().map(|entry| (entry, true)).collect();
        while let Some((entry, is_named)) = entries.pop() {
            if !entry.is_directory() {
                files.push(entry);
                ensure!(
                    files.len() <= SPLITS_MAX,
                    "The input has over {SPLITS_MAX} files; join some, or run several jobs"
                );
            } else if is_named || recursive {
                let children = client.list(&entry.path).await?.into_iter().rev().filter(is_visible);
                entries.extend(children.map(|child| (child, false)));
            } else if !ignore_directories {
                bail!(
                    "Input {:?} is a directory within one; to read it too, add -D {RECURSIVE}=true",
                    entry.path.as_str()
                );
            }
        }
    }
    Ok(files)
}

async fn matches(client: &Client, pattern: &str) -> Result<Vec<FileStatus>> {
    ensure!(!pattern.is_empty(), "An input path is empty; look for a stray comma");
    let mut entries = client.glob(pattern).await?;
    if entries.is_empty() {
        let path = client.resolve(pattern).map_or_else(|_| pattern.to_owned(), String::from);
        bail!("Input path {path:?} matches nothing in {}; store files there with `dfs -put`", client.uri());
    }
    entries.retain(is_visible);
    ensure!(
        !entries.is_empty(),
        "Input path {pattern:?} is hidden, since jobs skip names that start with _ or .; rename it"
    );
    Ok(entries)
}

fn is_visible(entry: &FileStatus) -> bool {
    !entry.name().starts_with(['_', '.'])
}

/// Cuts at commas, except those in braces or after a backslash, which belong to a glob.
fn split_commas(list: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut escaped) = (0_usize, false);
    list.split(move |character| {
        match (std::mem::take(&mut escaped), character) {
            (false, ',') => return depth == 0,
            (false, '\\') => escaped = true,
            (false, '{') => depth += 1,
            (false, '}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        false
    })
}

struct Cutter {
    split_bytes_min: u64,
    split_bytes_max: u64,
    splits: Vec<Split>,
    /// The number of each DataNode met so far.
    nodes: HashMap<String, u32>,
}

impl Cutter {
    fn new(settings: &Settings) -> Result<Self> {
        Ok(Self {
            split_bytes_min: settings.size(SPLIT_BYTES_MIN, 1)?.max(1),
            split_bytes_max: settings.size(SPLIT_BYTES_MAX, u64::MAX)?,
            splits: Vec::new(),
            nodes: HashMap::new(),
        })
    }

    fn add(&mut self, file: &FileStatus, blocks: &[BlockLocation]) -> Result<()> {
        let split_bytes = match Codec::of_name(file.name()) {
            Some(_) => u64::MAX,
            None => file.block_size_bytes.min(self.split_bytes_max).max(self.split_bytes_min),
        };
        for Range { start, end } in cut(file.length_bytes, split_bytes) {
            ensure!(
                self.splits.len() < SPLITS_MAX,
                "The input makes over {SPLITS_MAX} splits; raise {SPLIT_BYTES_MIN}"
            );
            let block = blocks.get(blocks.partition_point(|block| block.offset_bytes + block.length_bytes <= start));
            let nodes = block.iter().flat_map(|block| &block.replicas).map(|replica| {
                let next = self.nodes.len() as u32;
                *self.nodes.entry(replica.node_uuid.clone()).or_insert(next)
            });
            self.splits.push(Split { path: file.path.to_string(), start, length: end - start, nodes: nodes.collect() });
        }
        Ok(())
    }

    fn finish(mut self) -> (Vec<Split>, Vec<String>) {
        self.splits.sort_by_key(|split| Reverse(split.length));
        let mut nodes = vec![String::new(); self.nodes.len()];
        self.nodes.into_iter().for_each(|(uuid, number)| nodes[number as usize] = uuid);
        (self.splits, nodes)
    }
}

/// The ranges of a file's splits. An empty file has one.
fn cut(length_bytes: u64, split_bytes: u64) -> impl Iterator<Item = Range<u64>> {
    let from = move |start: u64| {
        let is_last = (length_bytes - start) as f64 / split_bytes as f64 <= SPLIT_SLACK;
        start..if is_last { length_bytes } else { start + split_bytes }
    };
    std::iter::successors(Some(from(0)), move |last| (last.end < length_bytes).then(|| from(last.end)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tail_of_up_to_a_tenth_joins_the_last_split() {
        let cuts = |length, size| cut(length, size).map(|range| (range.start, range.end)).collect::<Vec<_>>();
        assert_eq!(cuts(0, 100), [(0, 0)]);
        assert_eq!(cuts(200, 100), [(0, 100), (100, 200)]);
        assert_eq!(cuts(210, 100), [(0, 100), (100, 210)]);
        assert_eq!(cuts(211, 100), [(0, 100), (100, 200), (200, 211)]);
        assert_eq!(cuts(211, u64::MAX), [(0, 211)]);
    }

    #[test]
    fn commas_separate_paths_but_not_a_globs_choices() {
        assert!(split_commas(r"a,/b/{c,{d,e}},f\,g,h\\,i").eq(["a", "/b/{c,{d,e}}", r"f\,g", r"h\\", "i"]));
    }
}
