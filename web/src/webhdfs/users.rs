//! A client for each name that requests claim, kept so that a request costs no new connection.
//!
//! Names are taken on trust, as in Hadoop without Kerberos. A stranger stays one under any name: the NameNode is told,
//! and keeps the cluster's own files closed.

use std::collections::HashMap;

use howdah_client::Client;
use howdah_gate::Trust;
use parking_lot::Mutex;

/// Each client holds a connection. Forgetting them all costs only a reconnect.
const CLIENTS_MAX: usize = 128;

pub(super) struct Users {
    cluster: Client,
    /// By name, and by whether the peer is a stranger.
    clients: Mutex<HashMap<(String, bool), Client>>,
}

impl Users {
    pub(super) fn new(cluster: Client) -> Users {
        Users { cluster, clients: Mutex::default() }
    }

    pub(super) fn client(&self, name: &str, trust: Option<Trust>) -> Client {
        let is_stranger = !trust.is_some_and(Trust::is_insider);
        let (mut clients, key) = (self.clients.lock(), (name.to_owned(), is_stranger));
        if clients.len() == CLIENTS_MAX && !clients.contains_key(&key) {
            clients.clear();
        }
        clients.entry(key).or_insert_with(|| self.cluster.as_gateway(name, is_stranger)).clone()
    }
}
