//! `/fsck`, which `hdfs fsck` calls. That command prints whatever comes, and takes its exit code from the last line.
//!
//! The report is sent as the tree is walked, so it takes constant memory. As in WebHDFS, a request names its own user.

mod lines;
mod salvage;
mod summary;

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use howdah_client::{CheckOptions, Client, ClusterStatus, DfsPath, Error, FileHealth, Result};
use howdah_gate::Trust;
use howdah_wire::Kind;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::sync::mpsc;

use self::lines::Style;
use crate::format::visible;
use crate::site;
use crate::visitor::STRANGER;

pub(crate) fn router<S>(client: Client) -> Router<S> {
    Router::new().route("/fsck", get(serve)).with_state(client)
}

async fn serve(State(cluster): State<Client>, Query(flags): Query<HashMap<String, String>>, head: Parts) -> Response {
    if let Err(refusal) = site::check(&head.headers) {
        return (StatusCode::FORBIDDEN, format!("{refusal}\n")).into_response();
    }
    let user = flags.get("user.name").or(flags.get("ugi")).and_then(|names| names.split(',').next());
    let is_stranger = !head.extensions.get().is_some_and(|trust: &Trust| trust.is_insider());
    let client = cluster.as_gateway(user.filter(|user| !user.is_empty()).unwrap_or(STRANGER), is_stranger);

    let (sender, mut pieces) = mpsc::channel(1);
    tokio::spawn(Fsck { client, flags, out: sender, began: Instant::now() }.run());
    let pieces = futures_util::stream::poll_fn(move |cx| pieces.poll_recv(cx).map(|it| it.map(Ok::<_, Infallible>)));
    ([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], Body::from_stream(pieces)).into_response()
}

struct Fsck {
    client: Client,
    flags: HashMap<String, String>,
    out: mpsc::Sender<String>,
    began: Instant,
}

impl Fsck {
    async fn run(self) {
        let (user, path) = (visible(self.client.user()), self.flags.get("path").map_or("/", String::as_str));
        let (shown, blocks) = (visible(path), self.flags.get("blockId"));
        let subject = if blocks.is_some() { String::new() } else { format!(" for path {shown}") };
        let checked = async {
            self.say(format!("FSCK started by {user} (auth:SIMPLE){subject} at {}\n", date())).await?;
            match blocks {
                Some(names) => self.describe_blocks(names).await,
                None if self.has("listcorruptfileblocks") => self.list_missing_blocks(path).await,
                None => self.check(&DfsPath::new(path)?).await,
            }
        };
        let ending = match checked.await {
            Ok(()) => return,
            Err(error) if is(&error, Kind::FileNotFound) => format!("\n\nPath '{shown}' does not exist"),
            Err(error) => format!("{}{}\n\n\nFsck on path '{shown}' FAILED", self.end(), visible(error.to_string())),
        };
        let _ = self.say(ending).await;
    }

    async fn check(&self, path: &DfsPath) -> Result<()> {
        if self.has("storagepolicies") {
            return Err(Error::Invalid(
                "Howdah has one tier of storage, so -storagepolicies has nothing to say".into(),
            ));
        }
        let style = Style::new(|flag| self.has(flag), self.client.brief_status().await?.cluster_id);
        let options = CheckOptions { lists_all: style.files || style.open_files, skips_open_files: !style.open_files };
        let mut check = self.client.check_files(path, options);
        // Besides showing progress, a dot keeps the client from giving up.
        let mut progress = "\n";
        while let Some(files) = check.next_page().await? {
            self.say(progress.to_owned() + &files.iter().map(|file| style.file(file)).collect::<String>()).await?;
            progress = if style.files { "" } else { "." };
            for file in files.iter().filter(|file| file.missing_blocks > 0 && !file.is_open) {
                self.give_up(file).await?;
            }
        }
        let (status, totals) = (self.client.brief_status().await?, check.totals());
        let summary = summary::of(&totals, &status, self.client.server_defaults().await?.replication);
        let (shown, verdict) = (visible(path.as_str()), summary::verdict(&totals));
        self.say(format!("{summary}{}\n\nThe filesystem under path '{shown}' is {verdict}", self.end())).await
    }

    /// Does what `-move` and `-delete` ask for to a file that has lost a block.
    async fn give_up(&self, file: &FileHealth) -> Result<()> {
        if self.has("move") {
            salvage::copy_remains(&self.client, file).await?;
        }
        if self.has("delete") {
            require_every_node(&self.client.brief_status().await?)?;
            // By its id, since its name may be another file's by now.
            self.client.delete(&DfsPath::of_inode(file.id), false).await?;
        }
        Ok(())
    }

    /// The client asks again for as long as it is given a cookie without the last line, so the first answer has all.
    async fn list_missing_blocks(&self, path: &str) -> Result<()> {
        self.say("Cookie:\t1\n".to_owned()).await?;
        let mut count = "no more".to_owned();
        if !self.has("startblockafter") {
            let mut check = self.client.check_files(&DfsPath::new(path)?, CheckOptions::default());
            while let Some(files) = check.next_page().await.map_err(|error| self.as_clients_know_it(error))? {
                self.say(files.iter().map(lines::missing_blocks).collect::<String>() + "\n").await?;
            }
            count =
                Some(check.totals().missing_blocks).filter(|&count| count > 0).map_or("no".into(), |n| n.to_string());
        }
        self.say(format!("\nThe filesystem under path '{}' has {count} CORRUPT files\n\n", visible(path))).await
    }

    /// The client takes any other line for a block.
    fn as_clients_know_it(&self, error: Error) -> Error {
        let denial = || Error::Denied(format!("Access denied for user {}. {error}", self.client.user()));
        if is(&error, Kind::AccessControl) { denial() } else { error }
    }

    async fn describe_blocks(&self, names: &str) -> Result<()> {
        for name in names.split_whitespace() {
            let id = name.strip_prefix("blk_").and_then(|rest| rest.split('_').next()?.parse().ok());
            let text = match id {
                None => format!("Incorrect blockId format: {}\n", visible(name)),
                Some(id) => match self.client.check_block(id).await {
                    Err(error) if is(&error, Kind::FileNotFound) => {
                        format!("\nBlock {} does not exist\n", visible(name))
                    }
                    file => lines::block_by_id(name, &file?, self.has("maintenance")),
                },
            };
            self.say(text).await?;
        }
        Ok(())
    }

    fn has(&self, flag: &str) -> bool {
        self.flags.contains_key(flag)
    }

    /// Fails once the client has hung up, which ends the walk.
    async fn say(&self, text: String) -> Result<()> {
        self.out.send(text).await.map_err(|_| Error::Invalid("the client has gone".to_owned()))
    }

    fn end(&self) -> String {
        format!("FSCK ended at {} in {} milliseconds\n", date(), self.began.elapsed().as_millis())
    }
}

/// A block that seems lost may be on a node that has not come back from a restart yet.
fn require_every_node(status: &ClusterStatus) -> Result<()> {
    let is_unheard = |node: &&howdah_client::DatanodeStatus| node.is_counted_on() && node.last_contact_ms.is_none();
    status.datanodes.iter().find(is_unheard).map_or(Ok(()), |node| {
        Err(Error::Invalid(format!(
            "Nothing more is deleted: the DataNode {} has not registered since the NameNode started, and may have \
             the missing blocks. Start it, or retire it with `howdah admin retire`",
            node.address
        )))
    })
}

fn is(error: &Error, kind: Kind) -> bool {
    matches!(error, Error::Refused(exception) if exception.kind == kind)
}

/// As Java prints one.
fn date() -> String {
    Timestamp::now().to_zoned_datetime(TimeZone::system()).strftime("%a %b %d %H:%M:%S %Z %Y").to_string()
}
