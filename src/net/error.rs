//! Why a request failed, in the kinds that callers treat differently.

use std::time::Duration;
use std::{fmt, io};

use super::UrlError;
use crate::limits::Halt;
use crate::{duration, fql};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The attempt ran out of time or memory, or the run was interrupted.
    Halt(Halt),
    /// The policy refuses the request. The message names the flag that lifts that.
    Denied(String),
    /// The request cannot be sent as it is written.
    Invalid(String),
    /// The request's own timeout, or the policy's, ran out.
    TimedOut(Duration),
    /// The reply's body is longer than this limit.
    TooLarge(usize),
    /// The name, the connection, TLS or the server failed.
    Network(String),
    /// A transport cannot answer, for a reason that is no fault of the network.
    Other(fql::Error),
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Halt(halt) => halt.fmt(out),
            Self::Denied(message) | Self::Invalid(message) => write!(out, "http: {message}"),
            Self::TimedOut(limit) => write!(
                out,
                "http: context deadline exceeded: the request timed out after {}",
                duration::display(*limit)
            ),
            Self::TooLarge(limit) => {
                write!(out, "http: response body exceeds limit: {} > {limit}", limit + 1)
            }
            Self::Network(message) => out.write_str(message),
            Self::Other(error) => error.fmt(out),
        }
    }
}

impl std::error::Error for Error {}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

impl From<fql::Error> for Error {
    fn from(error: fql::Error) -> Self {
        Self::Other(error)
    }
}

impl From<UrlError> for Error {
    fn from(error: UrlError) -> Self {
        Self::Invalid(error.to_string())
    }
}

/// Lets an error of ours pass through `Read` and `Write`, and come out again with its kind.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::Network(error.to_string()))
    }
}

impl From<Error> for fql::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Halt(halt) => halt.into(),
            Error::Other(error) => error,
            Error::TooLarge(_) => {
                Self::surroundings(format_args!("{error} (see --policy-http-max-response-size)"))
            }
            Error::Invalid(_) => Self::script(error),
            Error::Denied(_) | Error::TimedOut(_) | Error::Network(_) => Self::surroundings(error),
        }
    }
}

impl From<UrlError> for fql::Error {
    fn from(error: UrlError) -> Self {
        Error::from(error).into()
    }
}
