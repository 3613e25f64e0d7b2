//! Who a node is, whose replicas it holds, and how much of that cluster's history it has seen.
//!
//! A node joins one cluster, once. What it has seen is durable before it acts on it, so a NameNode that was restored
//! from an older copy can always be told so.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use howdah_wire::{checksum::malformed, proto::node::Position};
use serde::{Deserialize, Serialize};

use crate::envelope::{Format, about};

const FORMAT: Format = Format { name: "datanode-identity", version: 1 };

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) uuid: String,
    /// Absent until the node first registers.
    pub(crate) cluster: Option<Cluster>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cluster {
    pub(crate) id: String,
    epoch: u64,
    index: u64,
}

/// Why a NameNode must not be obeyed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Distrust {
    #[error("it serves cluster {theirs}, but these replicas belong to {ours}; check --namenode, or use another --dir")]
    OtherCluster { ours: String, theirs: String },
    #[error("it is at command {theirs}, but this node has seen command {ours}; was it restored from an older copy?")]
    Behind { ours: u64, theirs: u64 },
}

impl Identity {
    pub(crate) fn path(directory: &Path) -> PathBuf {
        directory.join("identity")
    }

    pub(crate) fn random() -> Self {
        Self { uuid: uuid::Uuid::new_v4().to_string(), cluster: None }
    }

    pub(crate) fn load(path: &Path) -> io::Result<Option<Self>> {
        let file = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file,
        };
        file.and_then(|file| serde_json::from_slice(FORMAT.open(&file)?).map_err(malformed))
            .map(Some)
            .map_err(about(path))
    }

    pub(crate) fn save(&self, path: &Path) -> io::Result<()> {
        howdah_disk::replace_file(path, &FORMAT.wrap(&serde_json::to_vec(self)?)).map_err(about(path))
    }

    pub(crate) fn seen(&self) -> Option<Position> {
        self.cluster.as_ref().map(|cluster| Position { epoch: cluster.epoch, index: cluster.index })
    }

    /// The identity after hearing from a NameNode. The NameNode makes these checks too, but they guard data, so the
    /// node does not rely on that.
    pub(crate) fn hear(&self, cluster_id: &str, Position { epoch, index }: Position) -> Result<Self, Distrust> {
        match &self.cluster {
            Some(ours) if ours.id != cluster_id => {
                Err(Distrust::OtherCluster { ours: ours.id.clone(), theirs: cluster_id.to_owned() })
            }
            Some(ours) if ours.index > index => Err(Distrust::Behind { ours: ours.index, theirs: index }),
            _ => {
                Ok(Self { uuid: self.uuid.clone(), cluster: Some(Cluster { id: cluster_id.to_owned(), epoch, index }) })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_joins_one_cluster_and_never_goes_back_in_its_history() {
        let at = |epoch, index| Position { epoch, index };
        let joined = Identity::random().hear("a", at(7, 10)).unwrap();
        assert_eq!(joined.hear("a", at(8, 11)).unwrap().seen(), Some(at(8, 11)));
        assert!(matches!(joined.hear("b", at(7, 10)), Err(Distrust::OtherCluster { .. })));
        assert_eq!(joined.hear("a", at(9, 4)), Err(Distrust::Behind { ours: 10, theirs: 4 }));
    }

    #[test]
    fn version_one_keeps_its_bytes() {
        let directory = tempfile::tempdir().unwrap();
        let path = Identity::path(directory.path());
        assert_eq!(Identity::load(&path).unwrap(), None);
        let identity = Identity { uuid: "u".into(), cluster: Some(Cluster { id: "c".into(), epoch: 1, index: 2 }) };
        identity.save(&path).unwrap();
        let stored =
            "howdah datanode-identity 1 3818afcb\n{\"uuid\":\"u\",\"cluster\":{\"id\":\"c\",\"epoch\":1,\"index\":2}}";
        assert_eq!(fs::read_to_string(&path).unwrap(), stored);
        assert_eq!(Identity::load(&path).unwrap(), Some(identity));
    }
}
