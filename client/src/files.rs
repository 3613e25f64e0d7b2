//! Changes to whole files, for which no data passes through the client.

use howdah_wire::DfsPath;
use howdah_wire::proto::hdfs;

use crate::{Client, Result};

impl Client {
    /// Cuts a closed file down to `length_bytes`, and returns whether it can be written again at once. On Howdah it
    /// can, while its DataNodes are up. Otherwise wait for [`is_file_closed`](Self::is_file_closed).
    pub async fn truncate(&self, path: &DfsPath, length_bytes: u64) -> Result<bool> {
        let client_name = self.lease().holder().to_owned();
        let request = hdfs::TruncateRequest { path: path.to_string(), length: length_bytes, client_name };
        Ok(self.call(path, &request).await?.result)
    }

    /// Moves the blocks of the `sources` to the end of `target`, and deletes the sources, all in one step. The files
    /// must be closed and share a directory.
    ///
    /// ```no_run
    /// # async fn example(client: howdah_client::Client) -> howdah_client::Result<()> {
    /// let parts: Vec<_> = client.glob("upload/part-*").await?.into_iter().map(|part| part.path).collect();
    /// client.concat(&parts[0], &parts[1..]).await?;
    /// # Ok(()) }
    /// ```
    pub async fn concat(&self, target: &DfsPath, sources: &[DfsPath]) -> Result<()> {
        let sources = sources.iter().map(DfsPath::to_string).collect();
        // Not `self.call`: only the NameNode's own message says which of the paths is at fault.
        self.rpc().call(&hdfs::ConcatRequest { target: target.to_string(), sources }).await?;
        Ok(())
    }

    /// Takes a file from its writer, keeps all that was flushed, and returns whether the file is now closed.
    pub async fn recover_lease(&self, path: &DfsPath) -> Result<bool> {
        let client_name = self.lease().holder().to_owned();
        Ok(self.call(path, &hdfs::RecoverLeaseRequest { path: path.to_string(), client_name }).await?.result)
    }

    /// Whether nobody is writing or recovering this file.
    pub async fn is_file_closed(&self, path: &DfsPath) -> Result<bool> {
        Ok(self.call(path, &hdfs::IsFileClosedRequest { path: path.to_string() }).await?.result)
    }

    /// Sets how many replicas each block should have. They are copied or dropped in the background. Returns false if
    /// `path` is not a file.
    pub async fn set_replication(&self, path: &DfsPath, replication: u16) -> Result<bool> {
        let request = hdfs::SetReplicationRequest { path: path.to_string(), replication: replication.into() };
        Ok(self.call(path, &request).await?.result)
    }
}
