//! POSIX access control lists, as Hadoop keeps and edits them.
//!
//! The mode holds the owner's entry, others' entry, and the mask, or the owning group's entry if there is no mask. A
//! [`Profile`] stores the rest, sorted, so an ACL that says no more than the mode takes no space.

use std::{collections::BTreeMap, sync::Arc};

use howdah_wire::mode::STICKY;
use serde::{Deserialize, Serialize};

use super::inode::Profile;

/// In each scope.
pub(crate) const ACL_ENTRIES_MAX: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Scope {
    Access,
    Default,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) enum Class {
    User,
    Group,
    Mask,
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub(crate) scope: Scope,
    pub(crate) class: Class,
    pub(crate) name: Option<Arc<str>>,
}

/// Whom it is about, and their three permission bits.
pub(crate) type AclEntry = (Subject, u16);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) enum AclEdit {
    Merge(Vec<AclEntry>),
    /// Replaces each scope that it has an entry of.
    Replace(Vec<AclEntry>),
    Remove(Vec<AclEntry>),
    RemoveDefaults,
    RemoveAll,
}

/// A whole ACL, with the entries that the mode holds.
type Acl = BTreeMap<Subject, u16>;

const BASE_CLASSES: [Class; 3] = [Class::User, Class::Group, Class::Other];

fn unnamed(scope: Scope, class: Class) -> Subject {
    Subject { scope, class, name: None }
}

/// The three entries that the mode holds, each with its place in the mode.
fn in_mode(has_mask: bool) -> [(Subject, u16); 3] {
    [(Class::User, 6), (if has_mask { Class::Mask } else { Class::Group }, 3), (Class::Other, 0)]
        .map(|(class, shift)| (unnamed(Scope::Access, class), shift))
}

fn has_mask(acl: &Acl) -> bool {
    acl.contains_key(&unnamed(Scope::Access, Class::Mask))
}

impl Profile {
    pub(crate) fn acl_entries(&self) -> &[AclEntry] {
        self.acl.as_deref().unwrap_or_default()
    }

    fn scope(&self, scope: Scope) -> impl Iterator<Item = &AclEntry> {
        self.acl_entries().iter().filter(move |(subject, _)| subject.scope == scope)
    }

    /// Whether the mode and the ACL give a user all of `wanted`. The first class that matches decides.
    pub(super) fn permits(&self, user: &str, is_in: impl Fn(&str) -> bool, wanted: u16) -> bool {
        let grants = |bits: u16| bits & wanted == wanted;
        let mask = self.mode >> 3;
        if *self.owner == *user {
            return grants(self.mode >> 6);
        }
        if self.scope(Scope::Access).next().is_none() {
            return grants(if is_in(&self.group) { mask } else { self.mode });
        }
        let of_class = |class| self.scope(Scope::Access).filter(move |(subject, _)| subject.class == class);
        if let Some((_, bits)) = of_class(Class::User).find(|(subject, _)| subject.name.as_deref() == Some(user)) {
            return grants(bits & mask);
        }
        let mut groups = of_class(Class::Group)
            .filter(|(subject, _)| is_in(subject.name.as_ref().unwrap_or(&self.group)))
            .peekable();
        if groups.peek().is_some() { groups.any(|(_, bits)| grants(bits & mask)) } else { grants(self.mode) }
    }

    /// Takes on the default ACL of `parent`, if that has one. It stands in for the umask.
    pub(super) fn inherit_acl(&mut self, parent: &Self, unmasked_mode: u16, is_directory: bool) {
        let defaults = || parent.scope(Scope::Default).cloned();
        let mut acl: Acl =
            defaults().map(|(subject, bits)| (Subject { scope: Scope::Access, ..subject }, bits)).collect();
        if acl.is_empty() {
            return;
        }
        for (subject, shift) in in_mode(has_mask(&acl)) {
            acl.entry(subject).and_modify(|bits| *bits &= unmasked_mode >> shift);
        }
        acl.extend(defaults().filter(|_| is_directory));
        self.store(acl);
    }

    /// The profile after an edit, or why the result would be no valid ACL.
    pub(super) fn with_acl_edit(&self, edit: &AclEdit, is_directory: bool) -> Result<Self, String> {
        let mut acl: Acl = self.acl_entries().iter().cloned().collect();
        acl.extend(
            in_mode(self.scope(Scope::Access).next().is_some())
                .map(|(subject, shift)| (subject, self.mode >> shift & 7)),
        );

        let mut touched: Vec<&Subject> = Vec::new();
        match edit {
            AclEdit::RemoveAll => {
                acl.retain(|subject, _| BASE_CLASSES.iter().any(|&class| *subject == unnamed(Scope::Access, class)))
            }
            AclEdit::RemoveDefaults => acl.retain(|subject, _| subject.scope == Scope::Access),
            AclEdit::Remove(entries) => touched
                .extend(entries.iter().map(|(subject, _)| subject).filter(|subject| acl.remove(subject).is_some())),
            AclEdit::Merge(entries) | AclEdit::Replace(entries) => {
                touched.extend(entries.iter().map(|(subject, _)| subject));
                check_subjects(&touched)?;
                if matches!(edit, AclEdit::Replace(_)) {
                    acl.retain(|old, _| touched.iter().all(|new| new.scope != old.scope));
                }
                acl.extend(entries.iter().cloned());
            }
        }
        for scope in [Scope::Access, Scope::Default] {
            complete(&mut acl, scope, &touched)?;
        }
        if !is_directory && acl.keys().any(|subject| subject.scope == Scope::Default) {
            return Err("only directories may have a default ACL.".to_owned());
        }
        let mut edited = self.clone();
        edited.store(acl);
        Ok(edited)
    }

    fn store(&mut self, mut acl: Acl) {
        self.mode &= STICKY;
        for (subject, shift) in in_mode(has_mask(&acl)) {
            self.mode |= acl.remove(&subject).expect("a valid ACL has its base entries") << shift;
        }
        self.acl = (!acl.is_empty()).then(|| acl.into_iter().collect());
    }
}

fn check_subjects(subjects: &[&Subject]) -> Result<(), String> {
    for (position, subject) in subjects.iter().enumerate() {
        if subjects[..position].contains(subject) {
            return Err("multiple entries with same scope, type and name.".to_owned());
        }
        if let (Class::Mask | Class::Other, Some(name)) = (subject.class, &subject.name) {
            return Err(format!("this entry type must not have a name: {name}."));
        }
    }
    Ok(())
}

/// Fills in what an edit of one scope left unsaid, and checks the result.
fn complete(acl: &mut Acl, scope: Scope, touched: &[&Subject]) -> Result<(), String> {
    let mask = unnamed(scope, Class::Mask);
    if scope == Scope::Default {
        if acl.keys().all(|subject| subject.scope != scope || *subject == mask) {
            acl.remove(&mask);
            return Ok(());
        }
        for class in BASE_CLASSES {
            let from_access = acl[&unnamed(Scope::Access, class)];
            acl.entry(unnamed(scope, class)).or_insert(from_access);
        }
    }

    let entries = || acl.iter().filter(|(subject, _)| subject.scope == scope);
    let needs_mask = entries().any(|(subject, _)| subject.name.is_some());
    let masked = entries().filter(|(subject, _)| subject.class == Class::Group || subject.name.is_some());
    let union = masked.fold(0, |union, (_, bits)| union | bits);
    if touched.contains(&&mask) {
        if needs_mask && !acl.contains_key(&mask) {
            return Err("mask is required and cannot be deleted.".to_owned());
        }
    } else if touched.iter().any(|subject| subject.scope == scope) && (needs_mask || acl.contains_key(&mask)) {
        acl.insert(mask, union);
    }

    let count = acl.keys().filter(|subject| subject.scope == scope).count();
    if count > ACL_ENTRIES_MAX {
        let scope = if scope == Scope::Access { "access" } else { "default" };
        return Err(format!("ACL has {count} {scope} entries, which exceeds maximum of {ACL_ENTRIES_MAX}."));
    }
    if BASE_CLASSES.iter().any(|&class| !acl.contains_key(&unnamed(scope, class))) {
        return Err("the user, group and other entries are required.".to_owned());
    }
    Ok(())
}
