//! What every command starts from: the settings, the clusters, and operands turned into items.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use howdah_client::{Client, DfsPath, Glob};
use howdah_wire::settings::{DEFAULT_FS, GenericOptions, Settings};

use crate::console::Console;
use crate::failure::{Failure, Fault, NOT_FOUND, Result};
use crate::item::{self, Item};
use crate::local;
use crate::location::{Location, utf8};
use crate::operand::{self, Operand};

/// Enough calls in flight for the NameNode to sync many changes at once.
pub(crate) const CALLS_IN_FLIGHT_MAX: usize = 64;

pub(crate) struct Shell<'a> {
    pub(crate) console: &'a Console,
    options: GenericOptions,
    /// Read on first use, so that `-help` works even if they are broken.
    settings: OnceCell<Settings>,
    /// By authority, which is empty for the default cluster.
    clients: RefCell<HashMap<String, Client>>,
}

impl<'a> Shell<'a> {
    pub(crate) fn new(options: GenericOptions, console: &'a Console) -> Self {
        Self { console, options, settings: OnceCell::new(), clients: RefCell::default() }
    }

    pub(crate) fn settings(&self) -> Result<&Settings> {
        if let Some(settings) = self.settings.get() {
            return Ok(settings);
        }
        let settings = self.options.settings()?;
        Ok(self.settings.get_or_init(|| settings))
    }

    /// The cluster that an operand is in, or none for this machine's file system.
    fn cluster(&self, operand: &Operand) -> Result<Option<Client>> {
        let default = self.settings()?.trimmed(DEFAULT_FS).unwrap_or_default();
        let named = if operand.scheme.is_some() { operand } else { &Operand::parse(&default) };
        match named.scheme.unwrap_or("hdfs").to_ascii_lowercase().as_str() {
            "hdfs" => self.client(operand.authority).map(Some),
            "file" if matches!(named.authority, "" | "localhost") => Ok(None),
            "file" => {
                Err(Failure::Path(format!("Wrong FS: file://{}; a local path starts with file:///", named.authority)))
            }
            other => Err(Failure::Path(format!("No FileSystem for scheme \"{other}\""))),
        }
    }

    fn client(&self, authority: &str) -> Result<Client> {
        let mut clients = self.clients.borrow_mut();
        if !clients.contains_key(authority) {
            let mut settings = self.settings()?.clone();
            if !authority.is_empty() {
                settings.set(DEFAULT_FS, format!("hdfs://{authority}"));
            }
            let client = Client::new(&settings).map_err(|error| Failure::Fatal(error.to_string()))?;
            clients.insert(authority.to_owned(), client);
        }
        Ok(clients[authority].clone())
    }

    /// The file system that an operand is in, and the directory that it starts from.
    fn base(&self, operand: &Operand) -> Result<Location> {
        Ok(match (self.cluster(operand)?, operand.path.starts_with('/')) {
            (Some(client), true) => Location::Cluster(client, DfsPath::root()),
            (Some(client), false) => Location::Cluster(client.clone(), client.home()?),
            (None, true) => Location::Local("/".into()),
            (None, false) => Location::Local(working_directory()?),
        })
    }

    /// An operand that is no glob.
    pub(crate) async fn literal(&self, text: &OsStr) -> Result<Item> {
        let text = utf8(not_empty(text)?)?;
        let operand = Operand::parse(text);
        let location = self.base(&operand)?.resolve(operand.path)?;
        Item { shown: text.to_owned(), location, status: None }.looked_up().await
    }

    /// The matches of a glob, in order. A path without wildcards gives one item, whether or not it exists.
    pub(crate) async fn expand(&self, text: &OsStr) -> Result<Vec<Item>> {
        let text = utf8(not_empty(text)?)?;
        let operand = Operand::parse(text);
        let glob = Glob::parse(operand.path).map_err(|error| Failure::at(text, error))?;
        let base = self.base(&operand)?;
        let found = match &base {
            _ if glob.is_literal() => match self.literal(operand::unescape(text).as_ref()).await? {
                Item { location, status: Some(status), .. } => vec![(location, status)],
                missing => return Ok(vec![missing]),
            },
            Location::Cluster(client, _) => {
                client.glob(operand.path).await?.into_iter().map(|found| Location::found(client, found)).collect()
            }
            Location::Local(base) => {
                let found = local::glob(&glob, base).map_err(|error| Fault::from(error).at(text))?;
                found.into_iter().map(|(path, status)| (Location::Local(path), status)).collect()
            }
        };
        let item = |(location, status): (Location, _)| {
            let shown = operand.show(&location.path().to_string_lossy(), &base.path().to_string_lossy());
            Item { shown, location, status: Some(status) }
        };
        let mut items: Vec<Item> = found.into_iter().map(item).collect();
        item::sort(&mut items);
        Ok(items)
    }

    /// Expands every operand before anything is done to any, and complains of globs that match nothing.
    pub(crate) async fn expand_all(&self, operands: &[OsString]) -> Result<Vec<Item>> {
        self.expand_each(operands, |text| Err(Failure::at(text.display(), NOT_FOUND))).await
    }

    /// The same, where `unmatched` decides what becomes of a glob that matches nothing.
    pub(crate) async fn expand_each(
        &self,
        operands: &[OsString],
        unmatched: impl Fn(&OsStr) -> Result<()>,
    ) -> Result<Vec<Item>> {
        let expand = async |text: &OsString| match self.expand(text).await? {
            matches if matches.is_empty() => unmatched(text).map(|()| matches),
            matches => Ok(matches),
        };
        let mut expansions = stream::iter(operands).map(expand).buffered(CALLS_IN_FLIGHT_MAX);
        let mut items = Vec::new();
        while let Some(matches) = expansions.next().await {
            items.extend(self.console.tolerate(matches)?.into_iter().flatten());
        }
        Ok(items)
    }
}

/// An operand that is always on this machine. It is no glob, and it is a URI only if it starts with `file:/`.
pub(crate) async fn local_item(text: &OsStr) -> Result<Item> {
    let bytes = not_empty(text)?.as_bytes();
    let prefixes: [&[u8]; 3] = [b"file://localhost", b"file://", b"file:"];
    let in_uri = prefixes.iter().find_map(|prefix| bytes.strip_prefix(*prefix).filter(|path| path.starts_with(b"/")));
    let path = Path::new(OsStr::from_bytes(in_uri.unwrap_or(bytes)));
    let absolute = if path.is_absolute() { path.to_owned() } else { working_directory()?.join(path) };
    // A copy of `..` is named after the directory that this leads to.
    let absolute = if absolute.ends_with("..") { absolute.canonicalize().unwrap_or(absolute) } else { absolute };
    let location = Location::Local(absolute.components().collect());
    Item { shown: path.display().to_string(), location, status: None }.looked_up().await
}

/// An empty operand is usually an unset variable, and must not pass for the working directory.
fn not_empty(text: &OsStr) -> Result<&OsStr> {
    if text.is_empty() {
        Err(Failure::Usage("Can not create a Path from an empty string".to_owned()))
    } else {
        Ok(text)
    }
}

fn working_directory() -> Result<PathBuf> {
    std::env::current_dir().map_err(|error| Failure::at(".", howdah_client::cause_only(&error)))
}
