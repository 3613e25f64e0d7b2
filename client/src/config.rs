//! The settings that the client obeys, read and checked once.

use std::io;
use std::time::Duration;

use howdah_gate::{Credential, Protocol};
use howdah_wire::checksum::Checksum;
use howdah_wire::packet::PACKET_BYTES_MAX;
use howdah_wire::proto::hdfs::DatanodeId;
use howdah_wire::settings::{self, Settings, parse_size};
use tokio::net::TcpStream;

use crate::{ChecksumMode, keys::*};

const NAMENODE_DEFAULT: &str = "localhost:9000";
/// What Hadoop's clients dial when a URI has no port.
const NAMENODE_PORT_DEFAULT: u16 = 8020;

pub(crate) struct Config {
    /// As in a URI: `host:port`, or the name of a nameservice.
    pub(crate) authority: String,
    /// Each as `host:port`, between commas.
    pub(crate) namenodes: String,
    pub(crate) credential: Credential,
    pub(crate) replication: Option<u16>,
    pub(crate) block_size_bytes: Option<u64>,
    pub(crate) umask: u16,
    pub(crate) trash_interval: Duration,
    pub(crate) checksum_mode: ChecksumMode,
    pub(crate) short_circuit: bool,
    pub(crate) replace_failed_nodes: bool,
    dial_by_name: bool,
    pub(crate) socket_timeout: Duration,
    /// A whole number of chunks.
    pub(crate) packet_bytes: usize,
}

impl Config {
    pub(crate) fn new(settings: &Settings, credential: Credential) -> Result<Config, settings::Error> {
        let locate = |text: &str| {
            let uri = Uri::split(text).unwrap_or(Uri { scheme: "hdfs", authority: text, path: "" });
            Some((uri.authority.to_owned(), uri.address().filter(|_| uri.is_hdfs())?))
        };
        let located = settings.parsed(CLUSTER.key, "a cluster's address, such as hdfs://localhost:9000", locate)?;
        let (name, address) = located.unwrap_or_else(|| (String::new(), NAMENODE_DEFAULT.to_owned()));
        let (authority, namenodes) = settings.nameservice(&name)?.map_or((address.clone(), address), |all| (name, all));
        let packet_bytes = PACKET_SIZE.size(settings)?;
        let chunk_bytes = Checksum::default().chunk_bytes();
        let timeout = SOCKET_TIMEOUT.duration(settings)?;
        Ok(Config {
            authority,
            namenodes,
            credential,
            replication: settings.parsed(REPLICATION.key, "a number of replicas", |text| text.parse().ok())?,
            block_size_bytes: settings.parsed(BLOCK_SIZE.key, "a size such as 128m", parse_size)?,
            umask: UMASK.parsed(settings, "a mask such as 022 or u=rwx,g=rx,o=", parse_umask)?,
            trash_interval: Duration::try_from_secs_f64(TRASH_INTERVAL.number::<f64>(settings)? * 60.0)
                .unwrap_or_default(),
            checksum_mode: CHECKSUM_MODE.parsed(settings, "MD5MD5CRC or COMPOSITE_CRC", parse_checksum_mode)?,
            short_circuit: SHORT_CIRCUIT.boolean(settings)?,
            replace_failed_nodes: REPLACE_FAILED_NODES.boolean(settings)?,
            dial_by_name: DIAL_BY_NAME.boolean(settings)?,
            // To Hadoop, zero means no limit.
            socket_timeout: if timeout.is_zero() { Duration::MAX } else { timeout },
            // Half of the limit leaves room for the sums.
            packet_bytes: (packet_bytes as usize).clamp(chunk_bytes, PACKET_BYTES_MAX / 2) / chunk_bytes * chunk_bytes,
        })
    }

    /// The name or address by which to reach a DataNode.
    pub(crate) fn host<'a>(&self, node: &'a DatanodeId) -> &'a str {
        if self.dial_by_name { &node.host_name } else { &node.ip_address }
    }

    /// Connects to a DataNode's transfer port.
    pub(crate) async fn dial(&self, node: &DatanodeId) -> io::Result<TcpStream> {
        let port = u16::try_from(node.transfer_port).map_err(io::Error::other)?;
        self.credential.connect((self.host(node), port), Protocol::Transfer).await
    }
}

/// A URI as Hadoop splits it: with no query, no fragment and no escapes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Uri<'a> {
    /// Such as `hdfs` or `file`.
    pub scheme: &'a str,
    /// `host:port`, or empty.
    pub authority: &'a str,
    /// Absolute, or empty.
    pub path: &'a str,
}

impl<'a> Uri<'a> {
    /// `None` if the text does not start with `scheme:/`.
    pub fn split(text: &'a str) -> Option<Uri<'a>> {
        let (scheme, rest) =
            text.split_once(':').filter(|(scheme, rest)| !scheme.contains('/') && rest.starts_with('/'))?;
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", rest),
        };
        Some(Uri { scheme, authority, path })
    }

    pub(crate) fn is_hdfs(&self) -> bool {
        self.scheme.eq_ignore_ascii_case("hdfs")
    }

    /// The authority as `host:port`, if it is well formed.
    pub(crate) fn address(&self) -> Option<String> {
        let (host, port) = match self.authority.rsplit_once(':') {
            // The last colon may lie inside the brackets of an IPv6 address.
            Some((host, port)) if !port.ends_with(']') => (host, port.parse().ok()?),
            _ => (self.authority, NAMENODE_PORT_DEFAULT),
        };
        let is_plain = |character: char| character.is_alphanumeric() || "-._[:%]".contains(character);
        (!host.is_empty() && host.chars().all(is_plain)).then(|| format!("{host}:{port}"))
    }
}

fn parse_checksum_mode(text: &str) -> Option<ChecksumMode> {
    match text {
        "MD5MD5CRC" => Some(ChecksumMode::Md5),
        "COMPOSITE_CRC" => Some(ChecksumMode::CompositeCrc),
        _ => None,
    }
}

/// Reads a mask in octal, or the permissions that it leaves, as in `u=rwx,g=rx,o=`.
fn parse_umask(text: &str) -> Option<u16> {
    if let Ok(mask) = u16::from_str_radix(text, 8) {
        return (mask <= 0o777).then_some(mask);
    }
    let mut allowed = 0;
    for clause in text.split(',') {
        let (who, what) = clause.trim().split_once('=')?;
        let bits = |letters: &str, table: &[(char, u16)]| {
            letters.chars().try_fold(0, |bits, letter| Some(bits | table.iter().find(|entry| entry.0 == letter)?.1))
        };
        let who = if who.is_empty() { "a" } else { who };
        allowed |= bits(who, &[('u', 0o700), ('g', 0o070), ('o', 0o007), ('a', 0o777)])?
            & bits(what, &[('r', 0o444), ('w', 0o222), ('x', 0o111)])?;
    }
    Some(0o777 & !allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(key: &str, value: &str) -> Result<Config, settings::Error> {
        Config::new(&Settings::from_iter([(key, value)]), Credential::None)
    }

    #[test]
    fn the_cluster_may_be_named_in_each_of_hadoops_ways() {
        for (text, address) in [
            ("hdfs://name:9000/", "name:9000"),
            ("hdfs://name", "name:8020"),
            ("name:9000", "name:9000"),
            ("hdfs://[::1]", "[::1]:8020"),
            ("hdfs://[::1]:9000", "[::1]:9000"),
        ] {
            assert_eq!(config(CLUSTER.key, text).unwrap().namenodes, address);
        }
        for text in ["file:///", "hdfs:///", "hdfs://name:port", "hdfs://name:70000", "s3a://bucket", "a b", "/tmp"] {
            assert!(config(CLUSTER.key, text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_umask_is_octal_or_symbolic() {
        assert_eq!(parse_umask("027"), Some(0o027));
        assert_eq!(parse_umask("u=rwx,g=rx,o="), Some(0o027));
        assert_eq!(parse_umask("a=r,u=w"), Some(0o133));
        assert_eq!([parse_umask("1022"), parse_umask("089"), parse_umask("u=q")], [None; 3]);
    }

    #[test]
    fn packets_hold_whole_chunks() {
        let packet_bytes = |text| config("dfs.client-write-packet-size", text).unwrap().packet_bytes;
        assert_eq!([packet_bytes("0"), packet_bytes("1500"), packet_bytes("1g")], [512, 1024, 8 << 20]);
    }
}
