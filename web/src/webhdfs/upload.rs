//! A request's body. Whatever the answer, a client that is still sending gets to read it.

use axum::body::{Body, BodyDataStream};
use axum::http::{HeaderMap, header};
use futures_util::StreamExt;
use howdah_client::FileWriter;

use super::reply::{Refusal, failed};

pub(super) struct Upload {
    pieces: BodyDataStream,
    /// False while the client waits for `100 Continue`, which the first read sends, and once the body is over.
    is_flowing: bool,
}

impl Upload {
    pub(super) fn new(headers: &HeaderMap, body: Body) -> Upload {
        Upload { pieces: body.into_data_stream(), is_flowing: !headers.contains_key(header::EXPECT) }
    }

    /// Reads no faster than the writer takes the bytes.
    pub(super) async fn copy_to(&mut self, writer: &mut FileWriter) -> Result<(), Refusal> {
        self.is_flowing = false;
        while let Some(piece) = self.pieces.next().await {
            let piece = piece.map_err(|cause| failed(format!("The upload broke off: {cause}")))?;
            writer.write_bytes(piece).await.inspect_err(|_| self.is_flowing = true)?;
        }
        Ok(())
    }

    /// Reads what is left. Most clients send a whole body before they look for an answer, and would otherwise see only
    /// a broken pipe.
    pub(super) async fn discard(mut self) {
        while self.is_flowing && matches!(self.pieces.next().await, Some(Ok(_))) {}
    }
}
