//! What an operator decides about DataNodes. The caller has checked that a superuser asks.

use howdah_wire::{Exception, Kind};

use crate::{
    core::{Core, HOLD_TIME_MAX},
    ids::NodeId,
    state::{Duty, Operation},
};

pub(crate) struct Restored {
    pub(crate) nodes_ahead: usize,
    /// How many replicas the nodes that have reported so far are told to set aside.
    pub(crate) unknown_replicas: u64,
}

impl Core {
    /// Allowed in safe mode, in which nodes are often stopped. Their replicas are moved once it ends.
    pub(crate) async fn set_duty(&self, node: NodeId, duty: Duty) -> Result<(), Exception> {
        self.run(Operation::SetDuty { node, duty }).await.map(drop)
    }

    /// Gives up the changes that DataNodes have seen and this NameNode lacks, so that it takes writes again.
    pub(crate) async fn accept_restore(&self) -> Result<Restored, Exception> {
        self.await_reports().await;
        let (lost, nodes_ahead, quarantined) = {
            let cluster = self.cluster.read();
            let ahead = cluster.ahead().ok_or_else(|| {
                Kind::Io.because("There is nothing to accept: no DataNode has seen changes that this NameNode lacks")
            })?;
            (ahead.lost.clone(), ahead.nodes.len(), cluster.counters.replicas_quarantined)
        };
        self.run(Operation::AcceptRestore { epoch: crate::random_u64(), lost }).await?;
        tracing::warn!(nodes_ahead, "a restore was accepted; DataNodes set aside what was written after its copy");
        self.await_reports().await;
        let cluster = self.cluster.read();
        self.note_standing(&cluster);
        Ok(Restored { nodes_ahead, unknown_replicas: cluster.counters.replicas_quarantined - quarantined })
    }

    async fn await_reports(&self) {
        self.until(|core, waited| {
            let state = core.state.read();
            (waited >= HOLD_TIME_MAX || !core.expects_reports(&state, &core.cluster.read())).then_some(())
        })
        .await;
    }
}
