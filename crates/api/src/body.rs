//! An answer's body: whole, or made piece by piece as the client takes it.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Frame, SizeHint};
use tokio::sync::mpsc;

use crate::coding::{Coding, Encoder};
use crate::error::ApiError;
use crate::work::Workers;

/// About how much is made in one turn.
pub(crate) const PIECE_BYTES: usize = 256 << 10;
const MAX_WHOLE_BYTES: usize = 64 << 20;
/// A client that takes nothing for this long is dropped, since it keeps an old snapshot in memory.
const STALL: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub struct Body(Kind);

#[derive(Debug)]
enum Kind {
    Whole(Option<Bytes>),
    /// `None` marks the end. If the sender goes without it, the body fails and the connection is dropped.
    Pieces(mpsc::Receiver<Option<Bytes>>),
}

/// Parts of a body, and the encoder that they pass through.
struct Pipeline<I> {
    parts: I,
    /// `None` after the last part.
    encoder: Option<Encoder>,
}

impl<I: Iterator<Item = Vec<u8>> + Send + 'static> Pipeline<I> {
    async fn next_piece(mut self, workers: &Workers) -> Result<(Self, Bytes), ApiError> {
        workers.run(move || self.encode().map(|piece| (self, piece.into())).map_err(ApiError::from)).await
    }

    fn encode(&mut self) -> io::Result<Vec<u8>> {
        let Some(mut encoder) = self.encoder.take() else { return Ok(Vec::new()) };
        let mut taken = 0;
        while taken < PIECE_BYTES {
            let Some(part) = self.parts.next() else { return encoder.finish() };
            // An empty part took work too.
            taken += part.len().max(PIECE_BYTES / 64);
            encoder.write(&part)?;
        }
        Ok(self.encoder.insert(encoder).take_output())
    }
}

impl Body {
    /// The first piece is made before the answer begins, so an early failure is still an error with a status.
    ///
    /// Without `can_chunk` the body is made whole, since one that ends by closing would look whole when cut off.
    pub(crate) async fn of_parts(
        parts: impl Iterator<Item = Vec<u8>> + Send + 'static,
        coding: Coding,
        can_chunk: bool,
        workers: &Workers,
    ) -> Result<Self, ApiError> {
        let (mut pipeline, mut piece) =
            Pipeline { parts, encoder: Some(coding.encoder()?) }.next_piece(workers).await?;
        if pipeline.encoder.is_none() || !can_chunk {
            let mut whole = Vec::from(piece);
            while pipeline.encoder.is_some() {
                (pipeline, piece) = pipeline.next_piece(workers).await?;
                whole.extend_from_slice(&piece);
                if whole.len() > MAX_WHOLE_BYTES {
                    return Err(ApiError::Invalid(format!(
                        "an answer over {} MiB needs HTTP/1.1",
                        MAX_WHOLE_BYTES >> 20
                    )));
                }
            }
            return Ok(Bytes::from(whole).into());
        }
        let ((sender, receiver), workers) = (mpsc::channel(2), workers.clone());
        tokio::spawn(async move {
            loop {
                if !piece.is_empty() {
                    sender.send_timeout(Some(piece), STALL).await.ok()?;
                }
                if pipeline.encoder.is_none() {
                    return sender.send_timeout(None, STALL).await.ok();
                }
                (pipeline, piece) = pipeline.next_piece(&workers).await.ok()?;
            }
        });
        Ok(Self(Kind::Pieces(receiver)))
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        Self(Kind::Whole(Some(bytes).filter(|bytes| !bytes.is_empty())))
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        match &mut self.0 {
            Kind::Whole(bytes) => Poll::Ready(bytes.take().map(Frame::data).map(Ok)),
            Kind::Pieces(receiver) => receiver.poll_recv(context).map(|received| match received {
                Some(piece) => piece.map(Frame::data).map(Ok),
                None => Some(Err(io::Error::other("the answer could not be completed"))),
            }),
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self.0, Kind::Whole(None))
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Kind::Whole(bytes) => SizeHint::with_exact(bytes.as_ref().map_or(0, Bytes::len) as u64),
            Kind::Pieces(_) => SizeHint::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;

    use super::*;

    /// The body's length, or `None` if the answer or its body fails.
    async fn length(parts: usize, failing_part: usize, can_chunk: bool) -> Option<usize> {
        let part = move |number| if number == failing_part { panic!("a fault") } else { vec![b'x'; PIECE_BYTES] };
        let body = Body::of_parts((0..parts).map(part), Coding::Identity, can_chunk, &Workers::new()).await.ok()?;
        assert_eq!(hyper::body::Body::size_hint(&body).exact().is_none(), can_chunk && parts > 0);
        Some(body.collect().await.ok()?.to_bytes().len())
    }

    #[tokio::test]
    async fn a_body_that_fails_half_way_never_looks_whole() {
        for can_chunk in [true, false] {
            assert_eq!(length(0, 9, can_chunk).await, Some(0));
            assert_eq!(length(5, 9, can_chunk).await, Some(5 * PIECE_BYTES));
            assert_eq!(length(5, 0, can_chunk).await, None);
            assert_eq!(length(5, 4, can_chunk).await, None);
        }
        assert_eq!(length(usize::MAX, usize::MAX, false).await, None, "an endless body must be refused");
    }
}
