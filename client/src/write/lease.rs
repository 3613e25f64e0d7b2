//! The lease under which a client writes. It is renewed only while some writer holds a [`Renewal`].

use std::sync::{Arc, Weak};
use std::time::Duration;

use howdah_wire::proto::hdfs::RenewLeaseRequest;
use howdah_wire::rpc;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

/// Others may take a file over after 60 s without a renewal, so one can be lost without harm.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(20);

/// Keeps the lease alive until the last clone is dropped.
pub(super) type Renewal = Arc<AbortOnDropHandle<()>>;

pub(crate) struct Lease {
    holder: String,
    renewal: Mutex<Weak<AbortOnDropHandle<()>>>,
}

impl Lease {
    pub(crate) fn new() -> Lease {
        Lease { holder: format!("DFSClient_howdah_{}", uuid::Uuid::new_v4().simple()), renewal: Mutex::default() }
    }

    /// The name by which servers know this client.
    pub(crate) fn holder(&self) -> &str {
        &self.holder
    }

    pub(super) fn keep(&self, namenode: &rpc::Client) -> Renewal {
        let mut current = self.renewal.lock();
        current.upgrade().unwrap_or_else(|| {
            let request = RenewLeaseRequest { client_name: self.holder.clone() };
            let renewal = Arc::new(AbortOnDropHandle::new(tokio::spawn(renew(namenode.clone(), request))));
            *current = Arc::downgrade(&renewal);
            renewal
        })
    }
}

async fn renew(namenode: rpc::Client, request: RenewLeaseRequest) {
    loop {
        tokio::time::sleep(RENEWAL_INTERVAL).await;
        if let Err(error) = namenode.call(&request).await {
            tracing::warn!(%error, "could not renew the lease on open files");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn writers_share_one_renewal_which_ends_with_the_last() {
        let (lease, namenode) = (Lease::new(), rpc::Client::new("127.0.0.1:0", "ada"));
        let (first, second) = (lease.keep(&namenode), lease.keep(&namenode));
        assert!(Arc::ptr_eq(&first, &second));
        let task = first.abort_handle();
        for (writer, is_last) in [(first, false), (second, true)] {
            drop(writer);
            tokio::task::yield_now().await;
            assert_eq!(task.is_finished(), is_last);
        }
        assert!(!lease.keep(&namenode).is_finished());
    }
}
