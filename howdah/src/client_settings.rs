//! The `conf` directory of a cluster: the settings that point Hadoop's tools and Howdah's own at it.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use howdah_namenode::Location;
use howdah_wire::settings::{DEFAULT_FS, SECRET_FILE, Settings};

use crate::{
    keys::{JOBS_ADDRESS, WEB_ADDRESS},
    ports::{Addresses, advertised_name_of},
};

pub(crate) const CORE_SITE: &str = "core-site.xml";

/// Each file with the prefix of its keys. The last takes the rest, and tells readers that the others are there.
const SITE_FILES: [(&str, &str); 4] =
    [("hdfs-site.xml", "dfs."), ("mapred-site.xml", "mapreduce."), ("yarn-site.xml", "yarn."), (CORE_SITE, "")];

/// Without this file Hadoop prints no job progress.
const LOG4J: &str = "\
log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
";

/// What Hadoop's clients get instead of Hadoop's defaults, unless the server was given a value.
const DEFAULTS: [(&str, &str); 5] = [
    // They would sleep for 1 s or 5 s between questions about a job, and for 30 s while the scheduler restarts.
    ("mapreduce.client.progressmonitor.pollinterval", "50"),
    ("mapreduce.client.completion.pollinterval", "50"),
    ("yarn.resourcemanager.connect.retry-interval.ms", "500"),
    // The other algorithm leaves a failed job's parts behind.
    ("mapreduce.fileoutputcommitter.algorithm.version", "1"),
    // Hadoop's own directory would belong to its first user, and shut all others out.
    ("yarn.app.mapreduce.am.staging-dir", "/tmp"),
];

/// What Hadoop's clients get for several NameNodes.
const FAILOVER_DEFAULTS: [(&str, &str); 6] = [
    // They would sleep for up to 15 s or 30 s between two of them.
    ("dfs.client.failover.sleep.base.millis", "50"),
    ("dfs.client.failover.sleep.max.millis", "1000"),
    ("dfs.client.failover.max.attempts", "30"),
    ("yarn.client.failover-sleep-base-ms", "50"),
    ("yarn.client.failover-sleep-max-ms", "1000"),
    // Each new client would wait for 20 s at a host that is down.
    ("ipc.client.connect.timeout", "3000"),
];
const JOBS_WEB_ADDRESS_KEY: &str = "yarn.resourcemanager.webapp.address";

pub(crate) fn directory(cluster_directory: &Path) -> PathBuf {
    cluster_directory.join("conf")
}

/// The server's own settings, so that a default such as the block size reaches clients, and the real addresses.
/// `namenodes` is empty for a sole one.
pub(crate) fn compose(
    server_settings: &Settings,
    addresses: Addresses,
    host: Option<&str>,
    namenodes: &[Location],
) -> Settings {
    let name_of = |address| advertised_name_of(address, host);
    let mut settings = server_settings.clone();
    settings.extend(DEFAULTS.into_iter().filter(|(key, _)| server_settings.raw(key).is_none()));
    settings.set(DEFAULT_FS, format!("hdfs://{}", name_of(addresses.rpc)));
    for key in [WEB_ADDRESS.key, JOBS_WEB_ADDRESS_KEY, "mapreduce.jobhistory.webapp.address"] {
        settings.set(key, name_of(addresses.web));
    }
    settings.set(JOBS_ADDRESS.key, name_of(addresses.jobs));
    settings.set("mapreduce.jobhistory.address", name_of(addresses.jobs));
    // Hadoop's default would run jars in the client, past the scheduler.
    settings.set("mapreduce.framework.name", "yarn");
    if namenodes.len() > 1 {
        settings.extend(FAILOVER_DEFAULTS.into_iter().filter(|(key, _)| server_settings.raw(key).is_none()));
        describe_failover(&mut settings, namenodes);
    }
    settings
}

/// Every port serves every protocol, so a NameNode's address is its scheduler's too.
fn describe_failover(settings: &mut Settings, namenodes: &[Location]) {
    let suffixes = settings.point_at(&Vec::from_iter(namenodes.iter().map(|namenode| &namenode.address)));
    let ids: Vec<_> = (1..=suffixes.len()).map(|number| format!("rm{number}")).collect();
    for ((suffix, id), Location { address, web_address }) in suffixes.iter().zip(&ids).zip(namenodes) {
        settings.set(format!("{}.{id}", JOBS_ADDRESS.key), address);
        if !web_address.is_empty() {
            settings.set(format!("{}.{suffix}", WEB_ADDRESS.key), web_address);
            settings.set(format!("{JOBS_WEB_ADDRESS_KEY}.{id}"), web_address);
        }
    }
    settings.set("yarn.resourcemanager.ha.enabled", "true");
    settings.set("yarn.resourcemanager.ha.rm-ids", ids.join(","));
}

/// Each file appears whole. None is synced, because every start writes them again.
pub(crate) fn write(directory: &Path, settings: &Settings) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    let replace = |name: &str, content: &str| {
        let draft = directory.join(name).with_added_extension("new");
        fs::write(&draft, content).and_then(|()| fs::rename(&draft, directory.join(name)))
    };
    replace("log4j.properties", LOG4J)?;
    // The secret's file stays unnamed: the owner needs none, and others keep theirs elsewhere.
    let file_of = |key: &str| {
        SITE_FILES.iter().find(|(_, prefix)| key.starts_with(prefix) && key != SECRET_FILE).map(|(name, _)| *name)
    };
    SITE_FILES.iter().try_for_each(|(name, _)| {
        replace(name, &settings.iter().filter(|(key, _)| file_of(key) == Some(name)).collect::<Settings>().to_xml())
    })
}
