//! Random commands against a map of paths. A twin that keeps being reloaded from its pages must stay identical.

use super::*;

/// Each path with its file's length, or with nothing if it is a directory.
#[derive(Default)]
struct Model(BTreeMap<DfsPath, Option<u64>>);

impl Model {
    fn subtree(&self, top: &DfsPath) -> Vec<DfsPath> {
        self.0.keys().filter(|path| path.starts_with(top)).cloned().collect()
    }

    /// Adds an entry and the directories above it, unless a file is in the way or the name is taken.
    fn add(&mut self, path: &DfsPath, entry: Option<u64>) -> bool {
        let above: Vec<_> = std::iter::successors(path.parent(), DfsPath::parent).collect();
        if self.0.contains_key(path) || above.iter().any(|path| self.0.get(path).is_some_and(Option::is_some)) {
            return false;
        }
        self.0.extend(above.into_iter().map(|path| (path, None)).chain([(path.clone(), entry)]));
        true
    }

    fn rename(&mut self, from: &DfsPath, to: &DfsPath) -> bool {
        let has_room = self.0.get(&to.parent().unwrap()) == Some(&None) && !self.0.contains_key(to);
        if !self.0.contains_key(from) || !has_room || to.starts_with(from) {
            return false;
        }
        for old in self.subtree(from) {
            let entry = self.0.remove(&old).unwrap();
            self.0.insert(path(&format!("{to}{}", &old.as_str()[from.as_str().len()..])), entry);
        }
        true
    }

    fn check(&self, story: &Story, seed: u64) {
        for top in self.0.keys() {
            let id = story.find(top.as_str()).unwrap_or_else(|| panic!("seed {seed}: {top} is missing"));
            let lengths: Vec<_> = self.subtree(top).iter().map(|path| self.0[path]).collect();
            let (files, bytes) =
                (lengths.iter().flatten().count() as i64, lengths.iter().flatten().sum::<u64>() as i64);
            let directories = lengths.len() as i64 - files;
            let expected =
                tree::Totals { files, directories, open_files: 0, length_bytes: bytes, space_bytes: 2 * bytes };
            assert_eq!(story.state.files.weight(&story.state.tree, id), expected, "seed {seed}: {top}");
            assert_eq!(story.state.tree.path_of(id), top.as_str(), "seed {seed}");
        }
    }
}

fn step(random: &mut fastrand::Rng, model: &mut Model, stories: &mut [Story; 2], seed: u64) {
    let mut any_path =
        || path(&(0..random.u8(1..=3)).map(|_| ["/a", "/b", "/é", "/tmp"][random.usize(..4)]).collect::<String>());
    let (first, second) = (any_path(), any_path());
    let lengths: Vec<u64> = (0..random.u8(..4)).map(|_| random.u64(1..1_000)).collect();
    let (operation, succeeds) = match random.u8(..8) {
        0 => (mkdirs(first.as_str()), model.0.get(&first) == Some(&None) || model.add(&first, None)),
        1 => (delete(first.as_str()), model.subtree(&first).iter().filter_map(|path| model.0.remove(path)).count() > 0),
        2..5 => {
            let succeeds = model.rename(&first, &second);
            (Operation::Rename { source: first, destination: second, overwrite: false, to_trash: false }, succeeds)
        }
        _ if model.add(&first, Some(lengths.iter().sum())) => {
            for story in stories {
                story.write(first.as_str(), &lengths);
            }
            return;
        }
        _ => (create(first.as_str(), false), false),
    };
    for story in stories {
        assert_eq!(
            story.attempt("root", operation.clone()) == Ok(Outcome::Done),
            succeeds,
            "seed {seed}: {operation:?}"
        );
    }
}

#[test]
fn the_namespace_agrees_with_its_model_and_with_its_checkpoints() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut model, mut stories) = (Model::default(), [Story::new(), Story::new()]);
        model.add(&path("/tmp"), None);
        for _ in 0..10 {
            (0..30).for_each(|_| step(&mut random, &mut model, &mut stories, seed));
            stories[1].reload();
            stories.iter().for_each(|story| model.check(story, seed));
            assert!(image(&stories[0].state) == image(&stories[1].state), "seed {seed}");
        }
    }
}
