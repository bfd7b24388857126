//! gRPC calls: one request message, then any number of replies and a status.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use prost::Message;

use super::frames::Fields;
use super::messages::{self, RichStatus};
use super::transport::{StopCheck, Stream, Transport};
use crate::error::{Error, Result};
use crate::net;
use crate::runtime::reply;

pub const OK: u32 = 0;
pub const INVALID_ARGUMENT: u32 = 3;
pub const RESOURCE_EXHAUSTED: u32 = 8;
pub const UNIMPLEMENTED: u32 = 12;
pub const INTERNAL: u32 = 13;

/// A compression flag and a length come before each message.
const PREFIX: usize = 5;

pub enum CallError {
    /// The host answered with this status and explanation.
    Status(u32, messages::Failure),
    /// No proper answer came.
    Unanswered(Error),
}

impl From<Error> for CallError {
    fn from(failure: Error) -> Self {
        Self::Unanswered(failure)
    }
}

pub fn protocol_error(detail: impl std::fmt::Display) -> CallError {
    Error::runtime(format!("Wire protocol error: {detail}")).into()
}

pub struct Call {
    stream: Stream,
    buffer: Vec<u8>,
    /// How much of `buffer` has been given out as messages.
    consumed: usize,
    trailers: Option<Fields>,
}

impl Call {
    pub fn start(
        transport: &Transport,
        method: &str,
        request: &impl Message,
        stop_check: StopCheck<'_>,
    ) -> Result<Self> {
        let message = request.encode_to_vec();
        let length = u32::try_from(message.len())
            .map_err(|_| Error::runtime("the request is too large for gRPC"))?;
        let body = [&[0][..], &length.to_be_bytes(), &message].concat();
        let stream = transport.request(&format!("/ferret.wire.v1.{method}"), &body, stop_check)?;
        Ok(Self { stream, buffer: Vec::new(), consumed: 0, trailers: None })
    }

    /// The next reply, or `None` once the call has ended well.
    pub fn next<Reply: Message + Default>(
        &mut self,
        stop_check: StopCheck<'_>,
    ) -> Result<Option<Reply>, CallError> {
        self.wait(stop_check)?;
        if let Some(length) = self.complete_message()? {
            let start = self.consumed + PREFIX;
            self.consumed = start + length;
            return Reply::decode(&self.buffer[start..self.consumed])
                .map(Some)
                .map_err(protocol_error);
        }
        self.trailers.as_ref().map_or(Ok(()), status)?;
        if self.consumed < self.buffer.len() {
            return Err(protocol_error("the last message is cut short"));
        }
        Ok(None)
    }

    /// The one reply of a unary call. If `stop_check` ends the wait, this can be called again.
    pub fn only<Reply: Message + Default>(
        &mut self,
        stop_check: StopCheck<'_>,
    ) -> Result<Reply, CallError> {
        while self.trailers.is_none() {
            self.receive(stop_check)?;
            reply::check_size(self.buffer.len())?;
        }
        match (self.next(stop_check)?, self.next::<()>(stop_check)?) {
            (Some(reply), None) => Ok(reply),
            _ => Err(protocol_error("expected exactly one reply")),
        }
    }

    /// Fails unless the call is still open and nothing more has come on it.
    pub fn expect_silence(&self) -> Result<()> {
        if self.consumed < self.buffer.len() {
            return Err(Error::runtime("Wire protocol error: a message follows the handshake"));
        }
        self.stream.expect_silence()
    }

    fn wait(&mut self, stop_check: StopCheck<'_>) -> Result<(), CallError> {
        while self.complete_message()?.is_none() && self.trailers.is_none() {
            self.receive(stop_check)?;
        }
        Ok(())
    }

    fn receive(&mut self, stop_check: StopCheck<'_>) -> Result<()> {
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        self.trailers = self.stream.receive(&mut self.buffer, stop_check)?;
        Ok(())
    }

    /// The length of the next message, if all of it is here.
    fn complete_message(&self) -> Result<Option<usize>, CallError> {
        let unread = &self.buffer[self.consumed..];
        let Some((&[compressed, length @ ..], rest)) = unread.split_first_chunk::<PREFIX>() else {
            return Ok(None);
        };
        if compressed != 0 {
            return Err(protocol_error("a message is compressed"));
        }
        let length = u32::from_be_bytes(length) as usize;
        reply::check_size(length)?;
        Ok((length <= rest.len()).then_some(length))
    }
}

fn status(trailers: &Fields) -> Result<(), CallError> {
    let code = trailers.grpc_status.as_deref().and_then(|code| code.parse().ok());
    let code = code.ok_or_else(|| protocol_error("the call ended without a status"))?;
    if code == 0 {
        return Ok(());
    }
    let message =
        net::percent_decode(trailers.grpc_message.as_deref().unwrap_or_default()).into_owned();
    let mut failure = messages::Failure { message, ..messages::Failure::default() };

    let details = trailers.grpc_details.as_deref().unwrap_or_default().trim_end_matches('=');
    let details = STANDARD_NO_PAD.decode(details).map_err(protocol_error)?;
    for detail in RichStatus::decode(&*details).map_err(protocol_error)?.details {
        match detail.type_url.rsplit('/').next() {
            Some("ferret.wire.v1.ErrorDetail") => {
                let detail = messages::ErrorDetail::decode(&*detail.value);
                failure.category = detail.map_err(protocol_error)?.category;
            }
            Some("ferret.wire.v1.DiagnosticSet") => {
                failure.details = Some(Message::decode(&*detail.value).map_err(protocol_error)?);
            }
            _ => {}
        }
    }
    Err(CallError::Status(code, failure))
}
