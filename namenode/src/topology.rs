//! Which rack a DataNode is in: by its own word, or else by Hadoop's topology script or table.
//!
//! Both are consulted at each registration, so a new node needs no restart of the NameNode. If they fail, the node still
//! joins, in the default rack.

use std::{io, path::PathBuf, process::Stdio, sync::Arc, time::Duration};

use howdah_wire::{
    proto::hdfs::DatanodeId,
    settings::{Error, Settings},
};

use crate::keys::{TOPOLOGY_SCRIPT, TOPOLOGY_TABLE};

const DEFAULT_RACK: &str = "/default-rack";
/// Every located block carries its racks.
const RACK_BYTES_MAX: usize = 255;
const SCRIPT_TIME_MAX: Duration = Duration::from_secs(10);

pub(crate) enum Topology {
    Flat,
    /// Is given an IP address, and prints its rack.
    Script(PathBuf),
    /// Has a line for each host: its name or address, and its rack.
    Table(PathBuf),
}

impl Topology {
    pub(crate) fn read(settings: &Settings) -> Result<Self, Error> {
        let file = |key| settings.parsed(key, "a file", |path| Some(PathBuf::from(path)).filter(|path| path.is_file()));
        Ok(file(TOPOLOGY_SCRIPT.key)?
            .map(Self::Script)
            .or(file(TOPOLOGY_TABLE.key)?.map(Self::Table))
            .unwrap_or(Self::Flat))
    }

    pub(crate) async fn rack_of(&self, node: &DatanodeId, own_word: &str) -> Arc<str> {
        let name = if own_word.is_empty() { self.look_up(node).await } else { Ok(own_word.to_owned()) };
        name.and_then(|name| rack(&name)).unwrap_or_else(|error| {
            tracing::warn!(address = node.transfer_address(), %error, "cannot tell a DataNode's rack; it is put in {DEFAULT_RACK}");
            DEFAULT_RACK.into()
        })
    }

    async fn look_up(&self, node: &DatanodeId) -> io::Result<String> {
        match self {
            Self::Flat => Ok(DEFAULT_RACK.to_owned()),
            Self::Table(path) => {
                let table = tokio::fs::read(path).await?;
                let found = find_in_table(&String::from_utf8_lossy(&table), node);
                found.ok_or_else(|| io::Error::other(format!("{} does not list it", path.display())))
            }
            Self::Script(path) => {
                let mut script = tokio::process::Command::new(std::path::absolute(path)?);
                let run = script.arg(&node.ip_address).stdin(Stdio::null()).kill_on_drop(true).output();
                let output = tokio::time::timeout(SCRIPT_TIME_MAX, run).await??;
                if !output.status.success() {
                    return Err(io::Error::other(format!("{} ended with {}", path.display(), output.status)));
                }
                String::from_utf8(output.stdout).map_err(io::Error::other)
            }
        }
    }
}

/// As in Hadoop, a line that has not two columns is passed over, and a later line overrules an earlier one.
fn find_in_table(table: &str, node: &DatanodeId) -> Option<String> {
    table.trim_start_matches('\u{feff}').rsplit(['\r', '\n']).find_map(|line| {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [host, rack] if host == node.ip_address || host == node.host_name => Some(rack.to_owned()),
            _ => None,
        }
    })
}

/// Hadoop's clients insist on a slash at the start.
fn rack(name: &str) -> io::Result<Arc<str>> {
    let name = name.trim().trim_matches('/');
    if name.is_empty() || name.len() >= RACK_BYTES_MAX || name.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Err(io::Error::other(format!("a rack's name is one word of at most {RACK_BYTES_MAX} bytes")));
    }
    Ok(format!("/{name}").into())
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    fn node(ip_address: &str, host_name: &str) -> DatanodeId {
        DatanodeId { ip_address: ip_address.into(), host_name: host_name.into(), ..DatanodeId::default() }
    }

    #[tokio::test]
    async fn a_nodes_own_word_comes_before_the_table_and_the_script() {
        let directory = tempfile::tempdir().unwrap();
        let [table, script, failing] = ["table", "echo", "false"].map(|name| directory.path().join(name));
        fs::write(&table, "\u{feff}192.0.2.1 /a\r\n# größe\r\nb /old\r\n\r\nc /x /y\rb\t/row/größe/").unwrap();
        symlink("/bin/echo", &script).unwrap();
        symlink("/bin/false", &failing).unwrap();
        let (table, script, failing) = (Topology::Table(table), Topology::Script(script), Topology::Script(failing));
        for (topology, node, own_word, expected) in [
            (&table, node("192.0.2.1", "a"), "", "/a"),
            (&table, node("192.0.2.1", "a"), "mine", "/mine"),
            (&table, node("192.0.2.2", "b"), "", "/row/größe"),
            (&table, node("192.0.2.3", "c"), "", DEFAULT_RACK),
            (&script, node("192.0.2.4", "d"), "", "/192.0.2.4"),
            (&failing, node("192.0.2.4", "d"), "", DEFAULT_RACK),
            (&Topology::Flat, node("192.0.2.4", "d"), "two\nlines", DEFAULT_RACK),
        ] {
            assert_eq!(&*topology.rack_of(&node, own_word).await, expected);
        }
    }
}
