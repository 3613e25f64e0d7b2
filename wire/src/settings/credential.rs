//! Where a program finds what it proves to servers.

use std::{env, path::PathBuf};

use howdah_gate::{Credential, Secret, TICKET_VARIABLE};

use super::{Error, Settings};

/// The key that `--secret-file` sets.
pub const SECRET_FILE: &str = "howdah.secret-file";
/// Stands in for that key where it is not set.
pub const SECRET_FILE_VARIABLE: &str = "HOWDAH_SECRET_FILE";

impl Settings {
    /// The file of the cluster's secret, if one is named.
    pub fn secret_file(&self) -> Option<PathBuf> {
        let named =
            self.get(SECRET_FILE).map(PathBuf::from).or_else(|| Some(env::var_os(SECRET_FILE_VARIABLE)?.into()));
        named.filter(|file| !file.as_os_str().is_empty())
    }

    /// What that file holds.
    pub fn secret(&self) -> Result<Option<Secret>, Error> {
        let secret = self.secret_file().map(|file| Secret::read(&file));
        secret.transpose().map_err(|error| Error::Credential(error.to_string()))
    }

    /// A task's ticket, or else the secret.
    pub fn credential(&self) -> Result<Credential, Error> {
        match env::var(TICKET_VARIABLE).ok().filter(|ticket| !ticket.is_empty()) {
            Some(ticket) => (ticket.parse().map(Credential::Ticket))
                .map_err(|flaw| Error::Credential(format!("{TICKET_VARIABLE} {flaw}"))),
            None => Ok(self.secret()?.map_or(Credential::None, Credential::Secret)),
        }
    }
}
