//! Which volumes a node had at its last start, and what to make of the directories that it finds now. No I/O happens
//! here.
//!
//! A volume is known by its identity, not by its path. The roster only explains what has changed, so losing it loses
//! no replica. A directory that is not plainly this node's, or plainly new, is never written to.

use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::identity::{Cluster, Identity};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Roster {
    pub(super) node: String,
    pub(super) volumes: Vec<Entry>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) id: String,
    pub(super) path: PathBuf,
    pub(super) mount_point: PathBuf,
}

/// What is at a path now.
#[derive(Debug, Clone)]
pub(super) struct Sighting {
    pub(super) path: PathBuf,
    pub(super) mount_point: PathBuf,
    pub(super) content: Content,
}

#[derive(Debug, Clone)]
pub(super) enum Content {
    NoDirectory,
    Blank,
    ReplicasWithoutIdentity,
    Unusable(String),
    Volume(Identity),
}

/// Why a directory is not used. Each reads as the rest of a sentence about it.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Absence {
    #[error("is missing; bring its disk back, or create the directory to use it as a new volume, and restart")]
    Missing,
    #[error(
        "is unmounted: it was on a file system at {}; mount that and restart, or delete the file `volumes` in --dir \
         to use the directory as it is",
        .0.display()
    )]
    Unmounted(PathBuf),
    #[error("has lost its identity, or was replaced while in use; restart the DataNode")]
    Replaced,
    #[error(
        "has no file `identity`, so nothing says which cluster its replicas belong to; restore that, or empty the \
         directory"
    )]
    NoIdentity,
    #[error("is foreign: it belongs to {0}; give it back, or empty it to use it here")]
    Foreign(String),
    #[error("is a copy of the volume {}; empty it to use it as another", .0.display())]
    Duplicate(PathBuf),
    #[error("has failed: {0}")]
    Failed(String),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Known,
    /// It was at this other path.
    Swapped(PathBuf),
    New,
    /// New, and where another volume was.
    Replaced,
    Out(Absence),
}

impl Sighting {
    pub(super) fn identity(&self) -> Option<&Identity> {
        if let Content::Volume(identity) = &self.content { Some(identity) } else { None }
    }

    /// What became of the volume that `entry` expects here, if no volume is here now.
    pub(super) fn absence_of(&self, entry: &Entry) -> Absence {
        if entry.mount_point != self.mount_point && entry.mount_point.starts_with(&self.mount_point) {
            Absence::Unmounted(entry.mount_point.clone())
        } else if matches!(self.content, Content::NoDirectory) {
            Absence::Missing
        } else {
            Absence::Replaced
        }
    }
}

/// The node that most volumes belong to, if there are any. A tie is an error, with a path from each side.
pub(super) fn majority(sightings: &[Sighting]) -> Result<Option<String>, [PathBuf; 2]> {
    let owners = || sightings.iter().filter_map(|it| Some((&it.identity()?.node, &it.path)));
    let votes = |node: &String| owners().filter(|(other, _)| *other == node).count();
    let Some((winner, path)) = owners().min_by_key(|(node, _)| Reverse(votes(node))) else { return Ok(None) };
    match owners().find(|(node, _)| *node != winner && votes(node) == votes(winner)) {
        Some((_, rival)) => Err([path.clone(), rival.clone()]),
        None => Ok(Some(winner.clone())),
    }
}

impl Roster {
    pub(super) fn at(&self, path: &Path) -> Option<&Entry> {
        self.volumes.iter().find(|entry| entry.path == path)
    }

    /// The cluster that the node served last, at the furthest position that any of its volumes has seen. A volume that
    /// was away may know of history which a restored NameNode lacks.
    pub(super) fn cluster<'a>(&self, all: &'a [Sighting]) -> Option<&'a Cluster> {
        let ours = all.iter().filter_map(Sighting::identity).filter(|it| it.node == self.node);
        let joined = ours.filter_map(|it| Some((it.stored_ms, it.cluster.as_ref()?)));
        let (_, last) = joined.clone().max_by_key(|(stored_ms, _)| *stored_ms)?;
        joined.map(|(_, cluster)| cluster).filter(|it| it.id == last.id).max_by_key(|it| it.index)
    }

    /// What to do with one of all the directories that were sighted.
    pub(super) fn judge(&self, sighting: &Sighting, all: &[Sighting]) -> Verdict {
        let is_other = |theirs: &Cluster| self.cluster(all).is_some_and(|ours| ours.id != theirs.id);
        match &sighting.content {
            Content::Unusable(cause) => Verdict::Out(Absence::Failed(cause.clone())),
            Content::ReplicasWithoutIdentity => Verdict::Out(Absence::NoIdentity),
            Content::Volume(identity)
                if identity.node != self.node || identity.cluster.as_ref().is_some_and(is_other) =>
            {
                let cluster = identity.cluster.as_ref().map(|cluster| format!(" of the cluster {}", cluster.id));
                Verdict::Out(Absence::Foreign(format!("the DataNode {}{}", identity.node, cluster.unwrap_or_default())))
            }
            Content::Volume(identity) => self.judge_own(&identity.volume, &sighting.path, all),
            Content::NoDirectory | Content::Blank => {
                match self.at(&sighting.path).map(|entry| sighting.absence_of(entry)) {
                    None => Verdict::New,
                    Some(Absence::Replaced) => Verdict::Replaced,
                    Some(absence) => Verdict::Out(absence),
                }
            }
        }
    }

    fn judge_own(&self, id: &str, path: &Path, all: &[Sighting]) -> Verdict {
        let usual_path = self.volumes.iter().find(|entry| entry.id == id).map(|entry| &entry.path);
        let twins = all.iter().filter_map(|it| Some((&it.path, it.identity().filter(|it| it.volume == id)?)));
        // A copy that was used later may have replicas which the other lacks.
        let original = twins.min_by_key(|(path, it)| (Reverse(it.stored_ms), Some(*path) != usual_path));
        match (original, usual_path) {
            (Some((original, _)), _) if original != path => Verdict::Out(Absence::Duplicate(original.clone())),
            (_, Some(usual_path)) if usual_path != path => Verdict::Swapped(usual_path.clone()),
            _ => Verdict::Known,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn volume(node: &str, volume: &str) -> Content {
        Content::Volume(Identity { node: node.into(), volume: volume.into(), ..Identity::default() })
    }

    fn sighting(path: &str, mount_point: &str, content: Content) -> Sighting {
        Sighting { path: path.into(), mount_point: mount_point.into(), content }
    }

    #[test]
    fn each_thing_that_can_happen_to_a_disk_is_told_apart() {
        let entry =
            |id: &str| Entry { id: id.into(), path: format!("/{id}/d").into(), mount_point: Path::new("/").join(id) };
        let roster = Roster { node: "us".into(), volumes: vec![entry("a"), entry("b")] };
        let judge = |path, mount_point, content| {
            let all = [sighting(path, mount_point, content), sighting("/b/d", "/b", volume("us", "b"))];
            roster.judge(&all[0], &all)
        };
        assert_eq!(judge("/a/d", "/a", volume("us", "a")), Verdict::Known);
        assert_eq!(judge("/c/d", "/c", volume("us", "a")), Verdict::Swapped("/a/d".into()));
        assert_eq!(judge("/c/d", "/c", Content::NoDirectory), Verdict::New);
        assert_eq!(judge("/a/d", "/a", Content::Blank), Verdict::Replaced);
        assert_eq!(judge("/a/d", "/a/d", Content::Blank), Verdict::Replaced);
        for (mount_point, content, absence) in [
            ("/a", Content::NoDirectory, Absence::Missing),
            ("/", Content::NoDirectory, Absence::Unmounted("/a".into())),
            ("/", Content::Blank, Absence::Unmounted("/a".into())),
            ("/a", Content::ReplicasWithoutIdentity, Absence::NoIdentity),
            ("/a", volume("them", "a"), Absence::Foreign("the DataNode them".into())),
            ("/a", volume("us", "b"), Absence::Duplicate("/b/d".into())),
        ] {
            assert_eq!(judge("/a/d", mount_point, content), Verdict::Out(absence));
        }
    }

    #[test]
    fn without_a_roster_the_volumes_vote() {
        let all =
            [("/a", "them"), ("/b", "us"), ("/c", "us")].map(|(path, node)| sighting(path, "/", volume(node, path)));
        assert_eq!(majority(&all), Ok(Some("us".into())));
        assert_eq!(majority(&all[..2]), Err(["/a".into(), "/b".into()]));
        assert_eq!(majority(&[sighting("/a", "/", Content::Blank)]), Ok(None));
    }
}
