//! How long a person waits: for a listing, and for a cluster.

use howdah_integration::{ApacheCluster, Cluster, Command, Site, block_on, tools};

use crate::rounds::{Amount, Comparison, Sample, Scale, timed};

const LISTED_ENTRIES: usize = 10;

/// The whole command, from its start to its exit.
pub(crate) fn list(scale: Scale) -> Comparison {
    let (howdah, apache) = (Cluster::start(), ApacheCluster::builder().datanodes(3).start());
    for client in [howdah.client(), apache.client()] {
        for entry in 0..LISTED_ENTRIES {
            block_on(client.write(&client.resolve(&format!("/listed/{entry}")).unwrap(), b"text")).unwrap();
        }
    }
    let round = |site: &dyn Site, shell: Command| {
        let (sample, listing) = timed(&site.servers(), || shell.args(["-ls", "/listed"]).succeeds());
        assert_eq!(listing.text().matches(" /listed/").count(), LISTED_ENTRIES, "{listing}");
        sample
    };
    scale.rounds(2, 9).compare(
        Amount::OneRun,
        || round(&howdah, howdah.dfs(&[])),
        || round(&apache, apache.hadoop(&["fs"])),
    )
}

/// From an empty directory until three DataNodes have joined and writes are taken. For HDFS that includes formatting,
/// and leaves out YARN; Howdah's time includes its scheduler and workers.
pub(crate) fn start(scale: Scale) -> Comparison {
    fn round<S: Site>(start: impl FnOnce() -> S) -> Sample {
        let (sample, site) = timed(&[], start);
        let sample = Sample { server_cpu: site.cpu_time(), ..sample };
        let client = site.client();
        block_on(client.write(&client.resolve("/first").unwrap(), b"text")).expect("a write to a ready cluster");
        sample
    }
    // Installing is no part of starting.
    tools::hadoop_home();
    let apache = || ApacheCluster::builder().datanodes(3).start();
    scale.rounds(0, 3).compare(Amount::OneRun, || round(Cluster::start), || round(apache))
}
