//! One client's work, and what it may expect afterwards: all that was acknowledged, and nothing that it never tried.
//!
//! A file on which a step has failed is left alone from then on, so at most one step of each file is in doubt.

use std::{collections::BTreeMap, fmt::Write, thread, time::Duration};

use fastrand::Rng;

use super::workers::{Digest, Step, Worker, content};

/// Files of several blocks, and no more than a reader gets through in a moment.
const FILE_BYTES_MAX: usize = 600 << 10;
/// Leaves the servers most of the machine, and has most faults strike while a file is open.
const PAUSE_AFTER_WRITE: Duration = Duration::from_millis(25);

#[derive(Debug)]
pub(super) struct File {
    /// Where it may be. `None` is nowhere.
    pub(super) places: Vec<Option<String>>,
    /// Where its content starts in the sequence.
    position: u64,
    acknowledged_bytes: usize,
    attempted_bytes: usize,
    is_in_doubt: bool,
    pub(super) history: String,
}

impl File {
    /// Why `found` cannot be this file's content.
    pub(super) fn objection(&self, found: Digest) -> Option<String> {
        if !(self.acknowledged_bytes..=self.attempted_bytes).contains(&found.length_bytes) {
            let Self { acknowledged_bytes, attempted_bytes, .. } = self;
            return Some(format!("{found:?}, with {acknowledged_bytes} bytes acknowledged of {attempted_bytes}"));
        }
        (found != Digest::of(&content(self.position, found.length_bytes))).then(|| format!("wrong bytes: {found:?}"))
    }

    fn name(&self) -> Option<String> {
        self.places[0].clone().filter(|_| !self.is_in_doubt)
    }
}

pub(super) struct Ledger {
    /// Starts the name of each file.
    prefix: String,
    random: Rng,
    pub(super) files: Vec<File>,
    /// How many steps of each kind were acknowledged, and how many failed.
    pub(super) tally: BTreeMap<String, [usize; 2]>,
}

/// A step was not acknowledged.
#[derive(Debug)]
pub(super) struct Failed(pub(super) String);

impl Ledger {
    pub(super) fn new(prefix: String, seed: u64) -> Self {
        Self { prefix, random: Rng::with_seed(seed), files: Vec::new(), tally: BTreeMap::new() }
    }

    /// Does one thing to one file.
    pub(super) fn act(&mut self, worker: &mut dyn Worker) -> Result<(), Failed> {
        // Mostly a recent one, which the last fault may have touched.
        let index = self.files.len().wrapping_sub(self.random.usize(1..=8));
        let Some(name) = self.files.get(index).and_then(File::name) else { return self.create(worker) };
        match self.random.u8(..10) {
            0..3 => self.create(worker),
            3..6 if self.files[index].attempted_bytes < FILE_BYTES_MAX => self.append(worker, index, &name),
            6 | 7 => self.rename(worker, index, &name),
            8 => self.relocate(worker, index, Step::Delete(&name), None),
            _ => self.read(worker, index, &name),
        }
    }

    /// Takes every kind of step once, on a new file.
    pub(super) fn tour(&mut self, worker: &mut dyn Worker) -> Result<(), Failed> {
        self.create(worker)?;
        let index = self.files.len() - 1;
        let name = self.files[index].name().unwrap();
        self.append(worker, index, &name)?;
        self.read(worker, index, &name)?;
        self.rename(worker, index, &name)
    }

    /// Leaves a file open with synced bytes, for its writer to die over.
    pub(super) fn leave_open(&mut self, worker: &mut dyn Worker) -> Result<(), Failed> {
        let (index, _) = self.open_new(worker)?;
        self.write(worker, index)?;
        self.commit(worker, index, Step::Hsync)
    }

    fn create(&mut self, worker: &mut dyn Worker) -> Result<(), Failed> {
        let (index, name) = self.open_new(worker)?;
        self.fill(worker, index, &name)
    }

    fn open_new(&mut self, worker: &mut dyn Worker) -> Result<(usize, String), Failed> {
        let (index, position) = (self.files.len(), self.random.u64(..1 << 60));
        let name = format!("{}-{index}", self.prefix);
        let (places, history) = (vec![None], String::new());
        self.files.push(File {
            places,
            position,
            acknowledged_bytes: 0,
            attempted_bytes: 0,
            is_in_doubt: false,
            history,
        });
        self.relocate(worker, index, Step::Create(&name), Some(name.clone()))?;
        Ok((index, name))
    }

    fn append(&mut self, worker: &mut dyn Worker, index: usize, name: &str) -> Result<(), Failed> {
        self.take(worker, index, Step::Append(name))?;
        self.fill(worker, index, name)
    }

    fn rename(&mut self, worker: &mut dyn Worker, index: usize, name: &str) -> Result<(), Failed> {
        let next = format!("{name}r");
        self.relocate(worker, index, Step::Rename(name, &next), Some(next.clone()))
    }

    fn relocate(
        &mut self,
        worker: &mut dyn Worker,
        index: usize,
        step: Step<'_>,
        to: Option<String>,
    ) -> Result<(), Failed> {
        self.files[index].places.push(to);
        self.take(worker, index, step)?;
        self.files[index].places.remove(0);
        Ok(())
    }

    /// Writes to the open file, with syncs and reads in between, and closes it.
    fn fill(&mut self, worker: &mut dyn Worker, index: usize, name: &str) -> Result<(), Failed> {
        let mut write_all = || {
            for _ in 0..self.random.u8(..6) {
                self.write(worker, index)?;
                self.commit(worker, index, Step::Hsync)?;
                if self.random.u8(..4) == 0 {
                    // It says nothing against the writer if this fails.
                    self.read(worker, index, name).ok();
                }
            }
            self.write(worker, index)?;
            self.commit(worker, index, Step::Close)
        };
        write_all().inspect_err(|_| drop(worker.take(Step::Abandon)))
    }

    fn write(&mut self, worker: &mut dyn Worker, index: usize) -> Result<(), Failed> {
        // Within a chunk, across chunks, across packets, and past what a DataNode packs.
        let scale_bytes = self.random.choice([20, 20, 2_000, 2_000, 2_000, 80_000, 80_000, 400_000]).unwrap();
        let (length_bytes, file) = (self.random.usize(1..scale_bytes), &mut self.files[index]);
        let position = file.position + file.attempted_bytes as u64;
        file.attempted_bytes += length_bytes;
        self.take(worker, index, Step::Write { position, length_bytes })?;
        thread::sleep(PAUSE_AFTER_WRITE);
        Ok(())
    }

    fn commit(&mut self, worker: &mut dyn Worker, index: usize, step: Step<'_>) -> Result<(), Failed> {
        self.take(worker, index, step)?;
        self.files[index].acknowledged_bytes = self.files[index].attempted_bytes;
        Ok(())
    }

    fn read(&mut self, worker: &mut dyn Worker, index: usize, name: &str) -> Result<(), Failed> {
        let found = self.take(worker, index, Step::Read(name))?.unwrap();
        let file = &self.files[index];
        assert_eq!(file.objection(found), None, "reading {name}, after\n{}", file.history);
        Ok(())
    }

    fn take(&mut self, worker: &mut dyn Worker, index: usize, step: Step<'_>) -> Result<Option<Digest>, Failed> {
        let (outcome, file, line) = (worker.take(step), &mut self.files[index], step.to_string());
        writeln!(file.history, "  {} {line}: {outcome:?}", super::clock()).unwrap();
        file.is_in_doubt |= outcome.is_err() && !matches!(step, Step::Read(_));
        self.tally.entry(line.split(' ').next().unwrap().to_owned()).or_default()[usize::from(outcome.is_err())] += 1;
        outcome.map_err(|cause| Failed(format!("{line}: {cause}")))
    }
}

#[test]
fn lost_extra_and_wrong_bytes_are_each_noticed() {
    let (places, history) = (Vec::new(), String::new());
    let file = File { places, position: 7, acknowledged_bytes: 10, attempted_bytes: 20, is_in_doubt: true, history };
    let passes = |position, length_bytes| file.objection(Digest::of(&content(position, length_bytes))).is_none();
    assert!(passes(7, 10) && passes(7, 20));
    assert!(!passes(7, 9) && !passes(7, 21) && !passes(8, 10));
}
