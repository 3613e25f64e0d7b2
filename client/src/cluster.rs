//! The calls that only a Howdah NameNode answers.

use howdah_wire::DfsPath;
use howdah_wire::proto::howdah::{ClusterStatus, ClusterStatusRequest, PublishRequest};

use crate::{Client, Result};

impl Client {
    /// The cluster's health, totals and DataNodes. Apache HDFS refuses this call.
    pub async fn cluster_status(&self) -> Result<ClusterStatus> {
        Ok(self.rpc().call(&ClusterStatusRequest::default()).await?)
    }

    /// Commits a job's output in one step, or changes nothing: moves the entries of each of the `sources` into
    /// `output`, deletes `output/_temporary`, and with `mark_success` makes an empty `output/_SUCCESS`.
    ///
    /// The sources are directories beneath `output/_temporary` that hold no open file. Apache HDFS refuses this call.
    pub async fn publish(&self, output: &DfsPath, sources: &[DfsPath], mark_success: bool) -> Result<()> {
        let request = PublishRequest {
            output: output.to_string(),
            sources: sources.iter().map(DfsPath::to_string).collect(),
            without_marker: !mark_success,
            ..PublishRequest::default()
        };
        // Not `self.call`: only the NameNode's own message says which of the paths is at fault.
        self.rpc().call(&request).await?;
        Ok(())
    }
}
