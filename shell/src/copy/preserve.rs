//! Giving a copy the attributes of its source.

use howdah_client::XattrWrite;

use crate::failure::{Failure, Result};
use crate::item::Item;
use crate::location::Location;

/// Which attributes a copy keeps.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Preserve {
    pub(crate) times: bool,
    pub(crate) owner: bool,
    pub(crate) mode: bool,
    acl: bool,
    xattrs: bool,
    /// The attributes that show only beneath `/.reserved/raw`.
    pub(crate) raw_xattrs: bool,
}

impl Preserve {
    /// Reads the letters that follow `-p`.
    pub(crate) fn parse(letters: &str) -> Result<Self> {
        let letters = if letters.is_empty() { "top".to_owned() } else { letters.to_ascii_lowercase() };
        if let Some(unknown) = letters.chars().find(|letter| !"topax".contains(*letter)) {
            return Err(Failure::Usage(format!("No attribute for {unknown}; -p takes the letters t, o, p, a and x")));
        }
        let [times, owner, mode, acl, xattrs] = ['t', 'o', 'p', 'a', 'x'].map(|letter| letters.contains(letter));
        Ok(Self { times, owner, mode: mode || acl, acl, xattrs, raw_xattrs: false })
    }

    /// The mode comes after the attributes, whose setting it may bar. The owner is last, since it is often refused.
    pub(crate) async fn apply(self, source: &Item, target: &Item) -> Result<()> {
        let (status, to) = (source.found()?, &target.location);
        if let Location::Cluster(client, path) = &source.location
            && (self.xattrs || self.raw_xattrs)
        {
            let xattrs = client.xattrs(path, &[]).await.map_err(source.blame())?;
            for xattr in xattrs.iter().filter(|xattr| self.xattrs || xattr.name.starts_with("raw.")) {
                let (client, path) = target.in_cluster("Extended attributes")?;
                let outcome = client.set_xattr(path, &xattr.name, Some(&xattr.value), XattrWrite::Either).await;
                outcome.map_err(target.blame())?;
            }
        }
        if self.times {
            to.set_times(Some(status.modified_ms), Some(status.accessed_ms)).await.map_err(target.blame())?;
        }
        if self.mode {
            to.set_mode(status.mode).await.map_err(target.blame())?;
        }
        if self.acl && status.has_acl {
            let (client, path) = source.in_cluster("ACLs")?;
            let entries = client.acl(path).await.map_err(source.blame())?.all_entries();
            let (client, path) = target.in_cluster("ACLs")?;
            client.set_acl(path, &entries).await.map_err(target.blame())?;
        }
        if self.owner {
            to.set_owner(Some(&status.owner), Some(&status.group)).await.map_err(target.blame())?;
        }
        Ok(())
    }
}
