//! The task behind a writer: it cuts the bytes into packets and blocks, while the caller prepares more.
//!
//! A block is asked for only when there is a byte to put in it, so a file never ends in an empty block.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use howdah_wire::proto::hdfs::{DatanodeInfo, ExtendedBlock, LocatedBlock};
use howdah_wire::small_block::SMALL_BLOCK_BYTES_MAX;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use super::block::BlockWriter;
use super::file::OpenFile;
use crate::Result;

/// DataNodes give up on a writer after a minute of silence.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(20);
/// Up to this size, a last block is sent with its request: copying it costs less than two more round trips.
const WHOLE_BLOCK_BYTES_MAX: u64 = 256 << 10;

#[derive(Debug)]
pub(super) enum Order {
    Write(Bytes),
    /// Is answered once every node has these bytes and all before, and with `sync` has them on its disk.
    Flush {
        data: Bytes,
        sync: bool,
        done: oneshot::Sender<()>,
    },
    /// The last bytes, if any. Only this order completes the file, so a dropped writer cannot pass for a finished one.
    Close(Bytes),
}

/// Writes to the end of a file, after the `previous` block, or within it if that is `partial`.
pub(super) async fn stream(
    file: Arc<OpenFile>,
    previous: Option<ExtendedBlock>,
    partial: Option<LocatedBlock>,
    mut orders: mpsc::Receiver<Order>,
) -> Result<()> {
    let _renewal = file.client.lease().keep(file.client.rpc());
    let mut streamer = Streamer { file: &file, partial, previous, current: None, excluded: Vec::new() };
    loop {
        match timeout(HEARTBEAT_INTERVAL, orders.recv()).await {
            Ok(Some(Order::Write(data))) => streamer.write(data, false).await?,
            Ok(Some(Order::Flush { data, sync, done })) => {
                streamer.flush(data, sync).await?;
                // The caller may have stopped waiting.
                done.send(()).ok();
            }
            Ok(Some(Order::Close(data))) => return streamer.close(data).await,
            Ok(None) => return Err(file.unwritable("the writer was dropped".to_owned())),
            Err(_idle) => {
                if let Some(block) = &mut streamer.current {
                    block.heartbeat().await?;
                }
            }
        }
    }
}

struct Streamer<'a> {
    file: &'a OpenFile,
    /// The block that an append continues, until there is a byte to add to it.
    partial: Option<LocatedBlock>,
    /// The last block that is finished.
    previous: Option<ExtendedBlock>,
    current: Option<BlockWriter<'a>>,
    excluded: Vec<DatanodeInfo>,
}

impl Streamer<'_> {
    async fn write(&mut self, mut data: Bytes, sync: bool) -> Result<()> {
        while !data.is_empty() {
            let mut block = match (self.current.take(), self.partial.take()) {
                (Some(block), _) => block,
                (None, Some(located)) => BlockWriter::reopen(self.file, located).await?,
                (None, None) => {
                    BlockWriter::start(self.file, self.previous.as_ref(), &mut self.excluded, None, None).await?
                }
            };
            block.send(&mut data, sync).await?;
            if block.is_full() {
                self.previous = Some(block.finish(sync, &mut self.excluded).await?);
            } else {
                self.current = Some(block);
            }
        }
        Ok(())
    }

    async fn flush(&mut self, mut data: Bytes, sync: bool) -> Result<()> {
        match &mut self.current {
            Some(block) if sync && data.is_empty() => block.send(&mut data, sync).await?,
            _ => self.write(data, sync).await?,
        }
        match (&mut self.current, &self.previous) {
            (Some(block), _) => block.flush().await,
            (None, Some(full)) => self.file.record_length(full.length()).await,
            (None, None) => Ok(()),
        }
    }

    /// Writes a last block in one round trip.
    async fn write_whole(&mut self, data: &Bytes) -> Result<()> {
        let (file, length_bytes, mut granted) = (self.file, data.len() as u64, None);
        if length_bytes <= SMALL_BLOCK_BYTES_MAX && self.excluded.is_empty() {
            let located = file.add_block(self.previous.as_ref(), &[]).await?;
            if !file.client.can_put_small_block(&located) {
                granted = Some(located);
            } else if file.client.put_small_block(&located, data).await {
                self.previous = Some(ExtendedBlock { length: Some(length_bytes), ..located.block });
                return Ok(());
            } else {
                file.abandon_block(located.block).await?;
            }
        }
        let block = BlockWriter::start(file, self.previous.as_ref(), &mut self.excluded, Some(data), granted);
        self.current = Some(block.await?);
        Ok(())
    }

    async fn close(mut self, data: Bytes) -> Result<()> {
        let fits_one_request =
            (1..=WHOLE_BLOCK_BYTES_MAX.min(self.file.block_size_bytes)).contains(&(data.len() as u64));
        if fits_one_request && self.current.is_none() && self.partial.is_none() {
            self.write_whole(&data).await?;
        } else {
            self.write(data, false).await?;
        }
        if let Some(block) = self.current {
            self.previous = Some(block.finish(false, &mut self.excluded).await?);
        }
        self.file.complete(self.previous).await
    }
}
