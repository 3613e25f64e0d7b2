//! `howdah ready` and `howdah status`.

use std::{
    fmt::Write,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use howdah_client::Client;
use howdah_wire::proto::howdah::{ClusterStatus, ClusterStatusRequest};
use indicatif::HumanBytes;

use crate::{
    arguments::{Ready, WhichCluster},
    process::say,
};

/// Between attempts to reach a cluster that is not there yet.
const PAUSE: Duration = Duration::from_millis(10);
/// How long past its time limit `ready` waits for an answer that is on its way.
const GRACE: Duration = Duration::from_secs(2);

pub(crate) async fn ready(ready: Ready) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(ready.timeout.into());
    loop {
        match check(&ready.cluster, deadline.saturating_duration_since(Instant::now())).await {
            Err(error) if Instant::now() < deadline && !error.is::<howdah_wire::settings::Error>() => {
                tokio::time::sleep(PAUSE).await
            }
            checked => return checked,
        }
    }
}

/// Reads the settings each time, because a cluster that is starting writes them.
async fn check(cluster: &WhichCluster, patience: Duration) -> Result<()> {
    let client = Client::new(&cluster.settings()?)?;
    let wait_until_writable_ms = u32::try_from(patience.as_millis()).unwrap_or(u32::MAX);
    let request = ClusterStatusRequest { wait_until_writable_ms, wait_for_datanodes: 0 };
    let rpc = client.rpc().clone().with_patience(Duration::ZERO);
    let status = (tokio::time::timeout(patience + GRACE, rpc.call(&request)).await)
        .map_err(|_| anyhow!("{} does not answer; it may still be loading", client.uri()))?
        .map_err(howdah_client::Error::from)?;
    let causes = [&status.not_writable].into_iter().chain(status.warnings.first()).cloned().collect::<Vec<_>>();
    ensure!(status.not_writable.is_empty(), "{} cannot take writes: {}", client.uri(), causes.join(". "));
    Ok(())
}

pub(crate) async fn status(cluster: WhichCluster) -> Result<()> {
    let client = Client::new(&cluster.settings()?)?;
    say(&describe(client.uri(), &client.cluster_status().await?))
}

fn describe(uri: &str, status: &ClusterStatus) -> String {
    let problems = problems(status);
    let mut text = format!(
        "{uri} {}.\n{problems}\nCluster {}, version {}\n{} ({} open), {}, {}\n",
        if problems.is_empty() { "is healthy" } else { "needs attention" },
        status.cluster_id,
        status.version,
        count(status.file_count, "file"),
        status.open_file_count,
        count(status.directory_count, "folder"),
        count(status.block_count, "block"),
    );
    let mut row = |[address, state, replicas, used, free]: [&str; 5]| {
        let _ = write!(text, "\n{address:<22} {state:<6} {replicas:>10} {used:>12} {free:>12}");
    };
    row(["DataNode", "State", "Replicas", "Used", "Free"]);
    for (info, live) in status.datanodes.iter().filter_map(|node| Some((node.info.as_ref()?, node.live))) {
        let [used, free] = [info.used(), info.remaining()].map(|bytes| HumanBytes(bytes).to_string());
        row([
            &info.id.transfer_address(),
            if live { "live" } else { "down" },
            &info.replica_count().to_string(),
            &used,
            &free,
        ]);
    }
    text + "\n"
}

/// One indented line for each thing that is wrong.
pub(crate) fn problems(status: &ClusterStatus) -> String {
    status.problems().iter().map(|problem| format!("  ! {problem}\n")).collect()
}

pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
