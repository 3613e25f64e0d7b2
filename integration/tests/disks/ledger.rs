//! What a cluster has acknowledged of each file, and the check that it still holds.
//!
//! A file takes one step at a time, so whatever happens it must be as the last acknowledged step left it, or as the
//! next would. What a check has seen counts as acknowledged from then on.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use howdah_client::{Client, DfsPath, Error, FileStatus};

/// Holds every file, so that one listing shows them all at one moment.
const DIRECTORY: &str = "/stories";
/// Together longer than the NameNode takes to resume a recovery.
const RETRIES_MAX: usize = 5;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// A file after some step. By default it does not exist.
#[derive(Clone, Default)]
pub(crate) struct Shape {
    pub(crate) path: Option<DfsPath>,
    pub(crate) mode: u16,
    pub(crate) written: Bytes,
    /// How much of `written` must survive.
    pub(crate) promised_bytes: usize,
    pub(crate) is_open: bool,
}

impl Shape {
    fn admits(&self, found: &Shape) -> bool {
        (&self.path, self.mode) == (&found.path, found.mode)
            && self.written.starts_with(&found.written)
            && found.written.len() >= self.promised_bytes
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path: Some(path), mode, written, promised_bytes, is_open } = self else {
            return formatter.write_str("absent");
        };
        let state = if *is_open { "open" } else { "closed" };
        write!(formatter, "{path} ({state}, mode {mode:o}, {promised_bytes} to {} bytes)", written.len())
    }
}

/// How a cluster fails a check.
#[derive(Debug)]
pub(crate) enum Breach {
    /// An error, which is allowed only while a disk is failing.
    Unavailable(String),
    /// An answer that contradicts the ledger, which is never allowed.
    Wrong(String),
}

impl From<Error> for Breach {
    fn from(error: Error) -> Self {
        Self::Unavailable(error.to_string())
    }
}

impl From<Breach> for String {
    fn from((Breach::Unavailable(cause) | Breach::Wrong(cause)): Breach) -> Self {
        cause
    }
}

#[derive(Clone, Default)]
struct Entry {
    acknowledged: Shape,
    attempted: Shape,
}

/// Files by number. Clones share their entries.
#[derive(Clone, Default)]
pub(crate) struct Ledger(Arc<Mutex<BTreeMap<u64, Entry>>>);

/// Where a file is created, and where a rename takes it.
pub(crate) fn paths(file: u64) -> [DfsPath; 2] {
    ["", ".renamed"].map(|suffix| DfsPath::new(format!("{DIRECTORY}/{file}{suffix}")).unwrap())
}

impl Ledger {
    /// A ledger of its own, with the entries of this moment.
    pub(crate) fn fork(&self) -> Self {
        Self(Arc::new(Mutex::new(self.entries())))
    }

    /// Enters a file that does not exist yet, and returns its number.
    pub(crate) fn new_file(&self) -> u64 {
        let mut entries = self.0.lock().unwrap();
        let file = entries.len() as u64;
        entries.insert(file, Entry::default());
        file
    }

    pub(crate) fn attempt(&self, file: u64, shape: &Shape) {
        self.0.lock().unwrap().get_mut(&file).unwrap().attempted = shape.clone();
    }

    pub(crate) fn acknowledge(&self, file: u64, shape: &Shape) {
        self.0.lock().unwrap().insert(file, Entry { acknowledged: shape.clone(), attempted: shape.clone() });
    }

    fn entries(&self) -> BTreeMap<u64, Entry> {
        self.0.lock().unwrap().clone()
    }

    /// Reads every file. One that is open is then taken from its writer, and read again.
    pub(crate) async fn check(&self, client: &Client) -> Result<(), Breach> {
        let directory = DfsPath::new(DIRECTORY).unwrap();
        let listing =
            if client.try_stat(&directory).await?.is_some() { client.list(&directory).await? } else { vec![] };
        let mut listing: BTreeMap<_, _> =
            listing.into_iter().map(|status| (status.name().to_owned(), status)).collect();
        for (file, entry) in self.entries() {
            let status = paths(file).iter().find_map(|path| listing.remove(path.name()));
            let found = match status {
                Some(status) => entry.check_patiently(client, status).await?,
                None => entry.admit(Shape::default())?,
            };
            self.acknowledge(file, &found);
        }
        listing.into_keys().next().map_or(Ok(()), |name| Err(Breach::Wrong(format!("{name} should not exist"))))
    }
}

impl Entry {
    fn may_be_open(&self) -> bool {
        self.acknowledged.is_open || self.attempted.is_open
    }

    /// The NameNode may be going on with a recovery, and a read fails if that ends under it.
    async fn check_patiently(&self, client: &Client, status: FileStatus) -> Result<Shape, Breach> {
        for _ in 0..RETRIES_MAX {
            match self.check_file(client, status.clone()).await {
                Err(Breach::Unavailable(_)) if self.may_be_open() => tokio::time::sleep(RETRY_PAUSE).await,
                outcome => return outcome,
            }
        }
        self.check_file(client, status).await
    }

    async fn check_file(&self, client: &Client, FileStatus { path, mode, .. }: FileStatus) -> Result<Shape, Breach> {
        let read = async |is_open| {
            let written = Bytes::from(client.read(&path).await?);
            self.admit(Shape { path: Some(path.clone()), mode, promised_bytes: written.len(), written, is_open })
        };
        if !client.is_file_closed(&path).await? {
            read(true).await?;
            if !client.recover_lease(&path).await? {
                return Err(Breach::Unavailable(format!("{path} cannot be recovered")));
            }
        }
        read(false).await
    }

    fn admit(&self, found: Shape) -> Result<Shape, Breach> {
        let Self { acknowledged, attempted } = self;
        // Until a cut has reached its DataNodes, they still serve the whole of the last block.
        let is_being_cut = found.is_open && (1..acknowledged.promised_bytes).contains(&attempted.promised_bytes);
        let uncut = is_being_cut.then(|| Shape { written: acknowledged.written.clone(), ..attempted.clone() });
        let mut shapes = [acknowledged, attempted].into_iter().chain(&uncut);
        if shapes.any(|shape| shape.admits(&found)) && (self.may_be_open() || !found.is_open) {
            return Ok(found);
        }
        Err(Breach::Wrong(format!("found {found}, which is not what was written as {acknowledged} or {attempted}")))
    }
}
