//! The task behind a writer: it cuts the bytes into packets and blocks, while the caller prepares more.
//!
//! A block is asked for only when there is a byte to put in it, so a file never ends in an empty block.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::mpsc;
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
    /// Whole chunks.
    Write(Bytes),
    /// The last bytes, if any. Only this order completes the file, so a dropped writer cannot pass for a finished one.
    Close(Bytes),
}

pub(super) async fn stream(file: Arc<OpenFile>, mut orders: mpsc::Receiver<Order>) -> Result<()> {
    let _renewal = file.client.lease().keep(file.client.rpc());
    let packet_bytes = file.client.config().packet_bytes as u64;
    let mut excluded = Vec::new();
    let mut previous = None;
    let mut current: Option<BlockWriter> = None;
    loop {
        let (mut data, is_last) = match timeout(HEARTBEAT_INTERVAL, orders.recv()).await {
            Ok(Some(Order::Write(data))) => (data, false),
            Ok(Some(Order::Close(data))) => (data, true),
            Ok(None) => return Err(file.unwritable("the writer was dropped".to_owned())),
            Err(_idle) => {
                if let Some(block) = &mut current {
                    block.heartbeat().await?;
                }
                continue;
            }
        };
        while !data.is_empty() {
            let is_whole = is_last && data.len() as u64 <= WHOLE_BLOCK_BYTES_MAX.min(file.block_size_bytes);
            let mut block = match current.take() {
                Some(block) => block,
                None if is_whole => {
                    current = Some(BlockWriter::start(&file, previous.as_ref(), &mut excluded, Some(&data)).await?);
                    break;
                }
                None => BlockWriter::start(&file, previous.as_ref(), &mut excluded, None).await?,
            };
            let length_bytes = packet_bytes.min(block.room_bytes()).min(data.len() as u64);
            block.send(data.split_to(length_bytes as usize)).await?;
            match block.room_bytes() {
                0 => previous = Some(block.finish(&mut excluded).await?),
                _ => current = Some(block),
            }
        }
        if is_last {
            if let Some(block) = current {
                previous = Some(block.finish(&mut excluded).await?);
            }
            return file.complete(previous).await;
        }
    }
}
