//! Access control lists, and the text in which Hadoop's tools spell their entries.

use std::fmt;

use howdah_wire::proto::hdfs::{self, acl_entry::Scope};
use howdah_wire::{DfsPath, mode};

use crate::error::one_line;
use crate::{AclClass, Client, Error, Result};

/// One line of an ACL. It displays as `default:user:ada:r-x`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AclEntry {
    /// Whether a directory hands it down to new entries, rather than obeys it.
    pub default: bool,
    /// Whom it concerns.
    pub class: AclClass,
    /// `None` for the owner, the owning group, the mask and others.
    pub name: Option<String>,
    /// Read (4), write (2) and execute (1).
    pub permissions: u8,
}

/// Who may do what with a file or directory.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Acl {
    /// The owning user.
    pub owner: String,
    /// The owning group.
    pub group: String,
    /// The nine permission bits and the sticky bit. Where there is a mask, the group's bits hold it.
    pub mode: u16,
    /// What the mode does not say, with default entries last. Empty for a path without an ACL.
    pub entries: Vec<AclEntry>,
}

impl Client {
    /// The ACL of what is at `path`.
    pub async fn acl(&self, path: &DfsPath) -> Result<Acl> {
        let status = self.call(path, &hdfs::GetAclStatusRequest { path: path.to_string() }).await?.status;
        let sticky = if status.sticky { mode::STICKY } else { 0 };
        Ok(Acl {
            mode: status.permission.unwrap_or_default().mode as u16 & mode::MASK | sticky,
            entries: status.entries.into_iter().map(AclEntry::from_wire).collect(),
            owner: status.owner,
            group: status.group,
        })
    }

    /// Replaces the access entries if any are given, and likewise the default ones. Access entries must include the
    /// owner's, the group's and others'.
    pub async fn set_acl(&self, path: &DfsPath, entries: &[AclEntry]) -> Result<()> {
        self.change(path, &hdfs::SetAclRequest { path: path.to_string(), entries: to_wire(entries) }).await
    }

    /// Adds or replaces these entries, and keeps the rest.
    ///
    /// ```no_run
    /// # use howdah_client::{AclEntry, Client};
    /// # async fn example(client: Client) -> howdah_client::Result<()> {
    /// let entries = AclEntry::parse_list("user:ada:r-x,default:user:ada:r-x", true)?;
    /// client.modify_acl(&"/reports".parse()?, &entries).await?;
    /// # Ok(()) }
    /// ```
    pub async fn modify_acl(&self, path: &DfsPath, entries: &[AclEntry]) -> Result<()> {
        self.change(path, &hdfs::ModifyAclEntriesRequest { path: path.to_string(), entries: to_wire(entries) }).await
    }

    /// Removes these entries, whatever their permissions.
    pub async fn remove_acl_entries(&self, path: &DfsPath, entries: &[AclEntry]) -> Result<()> {
        self.change(path, &hdfs::RemoveAclEntriesRequest { path: path.to_string(), entries: to_wire(entries) }).await
    }

    /// Removes what a directory hands down.
    pub async fn remove_default_acl(&self, path: &DfsPath) -> Result<()> {
        self.change(path, &hdfs::RemoveDefaultAclRequest { path: path.to_string() }).await
    }

    /// Removes every entry that a plain mode cannot express.
    pub async fn remove_acl(&self, path: &DfsPath) -> Result<()> {
        self.change(path, &hdfs::RemoveAclRequest { path: path.to_string() }).await
    }
}

impl Acl {
    /// The entries as `getfacl` lists them, with those that the mode implies.
    pub fn all_entries(&self) -> Vec<AclEntry> {
        let implied = |class, shift: u16| AclEntry {
            default: false,
            class,
            name: None,
            permissions: (self.mode >> shift & 7) as u8,
        };
        let (access, default) = self.entries.split_at(self.entries.partition_point(|entry| !entry.default));
        let middle = if access.is_empty() { AclClass::Group } else { AclClass::Mask };
        [&[implied(AclClass::User, 6)], access, &[implied(middle, 3), implied(AclClass::Other, 0)], default].concat()
    }

    /// What the mask leaves of an entry's permissions.
    pub fn effective(&self, entry: &AclEntry) -> u8 {
        let mask = if entry.name.is_none() && entry.class != AclClass::Group {
            None
        } else if entry.default {
            self.entries.iter().find(|mask| mask.default && mask.class == AclClass::Mask).map(|mask| mask.permissions)
        } else {
            Some((self.mode >> 3 & 7) as u8)
        };
        mask.map_or(entry.permissions, |mask| entry.permissions & mask)
    }
}

impl AclEntry {
    /// Reads entries that commas separate. Those to be removed are written without permissions.
    ///
    /// ```
    /// # use howdah_client::AclEntry;
    /// let entries = AclEntry::parse_list("user:ada:rw-,default:other::---", true)?;
    /// assert_eq!((entries[0].name.as_deref(), entries[0].permissions), (Some("ada"), 0o6));
    /// assert_eq!(entries[1].to_string(), "default:other::---");
    /// assert!(AclEntry::parse_list("user:ada", true).is_err());
    /// # Ok::<(), howdah_client::Error>(())
    /// ```
    pub fn parse_list(text: &str, with_permissions: bool) -> Result<Vec<AclEntry>> {
        text.split(',').filter(|entry| !entry.is_empty()).map(|entry| Self::parse(entry, with_permissions)).collect()
    }

    fn parse(text: &str, with_permissions: bool) -> Result<AclEntry> {
        let invalid = |preamble: &str| Error::Invalid(format!("{preamble}{}", one_line(text)));
        let malformed = || invalid("Invalid <aclSpec> : ");
        let mut fields = text.trim_end_matches(':').split_terminator(':').peekable();
        let default = fields.next_if_eq(&"default").is_some();
        let class = AclClass::from_str_name(&fields.next().ok_or_else(malformed)?.to_ascii_uppercase())
            .ok_or_else(|| invalid("Invalid type of acl in <aclSpec> :"))?;
        let name = fields.next().filter(|name| !name.is_empty()).map(str::to_owned);
        let mut permissions = 0;
        if with_permissions {
            permissions = mode::parse_triple(fields.next().ok_or_else(malformed)?)
                .ok_or_else(|| invalid("Invalid permission in <aclSpec> : "))?;
        }
        if fields.next().is_some() { Err(malformed()) } else { Ok(AclEntry { default, class, name, permissions }) }
    }

    fn from_wire(entry: hdfs::AclEntry) -> AclEntry {
        AclEntry {
            default: entry.scope() == Scope::Default,
            class: entry.class(),
            permissions: entry.permissions() as u8,
            name: entry.name.filter(|name| !name.is_empty()),
        }
    }
}

impl fmt::Display for AclEntry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scope = if self.default { "default:" } else { "" };
        let (class, name) = (self.class.as_str_name().to_ascii_lowercase(), self.name.as_deref().unwrap_or_default());
        write!(formatter, "{scope}{class}:{name}:{}", mode::triple(self.permissions))
    }
}

fn to_wire(entries: &[AclEntry]) -> Vec<hdfs::AclEntry> {
    let convert = |entry: &AclEntry| hdfs::AclEntry {
        class: entry.class.into(),
        scope: if entry.default { Scope::Default } else { Scope::Access }.into(),
        permissions: (entry.permissions & 7).into(),
        name: entry.name.clone(),
    };
    entries.iter().map(convert).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(mode: u16, entries: &str) -> String {
        let entries = AclEntry::parse_list(entries, true).unwrap();
        let acl = Acl { owner: String::new(), group: String::new(), mode, entries };
        let line = |entry: &AclEntry| format!("{entry}={}", acl.effective(entry));
        acl.all_entries().iter().map(line).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_mode_supplies_the_missing_entries_and_the_mask() {
        assert_eq!(listed(0o750, ""), "user::rwx=7 group::r-x=5 other::---=0");
        assert_eq!(
            listed(0o741, "user:ada:rw-,group::r-x,default:group:ops:rwx,default:mask::--x"),
            "user::rwx=7 user:ada:rw-=4 group::r-x=4 mask::r--=4 other::--x=1 default:group:ops:rwx=1 default:mask::--x=1"
        );
    }

    #[test]
    fn bad_entries_get_hadoops_messages() {
        for (text, with_permissions, message) in [
            ("default:", true, "Invalid <aclSpec> : default:"),
            ("::", false, "Invalid <aclSpec> : ::"),
            ("users:a:rwx", true, "Invalid type of acl in <aclSpec> :users:a:rwx"),
            ("user:a:rw", true, "Invalid permission in <aclSpec> : user:a:rw"),
            ("user:a:rwx", false, "Invalid <aclSpec> : user:a:rwx"),
        ] {
            assert_eq!(AclEntry::parse_list(text, with_permissions).unwrap_err().to_string(), message);
        }
        assert_eq!(AclEntry::parse_list("mask::,,USER:a:", false).unwrap().len(), 2);
    }
}
