//! Errors of scripts: upstream's short text, our detail, and where it happened.

use std::fmt::{self, Display};
use std::ops::Range;

use crate::limits::Halt;

const MAX_CALLERS: usize = 3;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A range of bytes in a script.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }
}

impl From<Span> for Range<usize> {
    fn from(span: Span) -> Self {
        span.start as usize..span.end as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Found before the first statement runs.
    Compile,
    /// Raised by the script; the only kind that `?` and `ON ERROR` catch.
    Run,
    Halt(Halt),
    /// Something that the script depends on is broken, such as the browser.
    Fault,
}

/// One pointer wide, so that a `Result<Value>` is no larger than a value.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    notes: Vec<String>,
    span: Option<Span>,
    callers: Vec<Span>,
}

impl Error {
    #[cold]
    fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.to_string(),
            notes: Vec::new(),
            span: None,
            callers: Vec::new(),
        }))
    }

    pub fn compile(message: impl Display, span: Span) -> Self {
        Self::new(ErrorKind::Compile, message).at(span)
    }

    /// A run error with its own text, such as an I/O error's.
    pub fn run(message: impl Display) -> Self {
        Self::new(ErrorKind::Run, message)
    }

    pub fn fault(message: impl Display) -> Self {
        Self::new(ErrorKind::Fault, message)
    }

    pub fn invalid_type(detail: impl Display) -> Self {
        Self::run(format_args!("invalid type: {detail}"))
    }

    pub fn invalid_argument_type(detail: impl Display) -> Self {
        Self::run(format_args!("invalid argument type: {detail}"))
    }

    pub fn invalid_argument(detail: impl Display) -> Self {
        Self::run(format_args!("invalid argument: {detail}"))
    }

    pub fn invalid_operation(detail: impl Display) -> Self {
        Self::run(format_args!("invalid operation: {detail}"))
    }

    pub fn out_of_range(detail: impl Display) -> Self {
        Self::run(format_args!("out of range: {detail}"))
    }

    /// A wait that the script itself set ran out, as opposed to the test's deadline.
    pub fn timed_out(detail: impl Display) -> Self {
        Self::run(format_args!("operation timed out: {detail}"))
    }

    /// Sets the position, unless a more exact one is known already.
    #[cold]
    pub fn at(mut self, span: Span) -> Self {
        self.locate(span);
        self
    }

    /// [`Error::at`] in place, which spares moving the result around it.
    #[cold]
    pub(super) fn locate(&mut self, span: Span) {
        self.0.span.get_or_insert(span);
    }

    /// Records a call of a `FUNC` that the error passed through, if it is among the nearest few.
    #[cold]
    pub(super) fn add_caller(&mut self, call: Span) {
        let Details { span, callers, .. } = &mut *self.0;
        if *span.get_or_insert(call) != call
            && callers.len() < MAX_CALLERS
            && !callers.contains(&call)
        {
            callers.push(call);
        }
    }

    /// Adds a line that is shown with the message and is not part of it.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    pub fn suggest(self, name: Option<impl Display>) -> Self {
        match name {
            Some(name) => self.note(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn is_catchable(&self) -> bool {
        self.0.kind == ErrorKind::Run
    }

    pub fn span(&self) -> Option<Span> {
        self.0.span
    }

    pub fn callers(&self) -> &[Span] {
        &self.0.callers
    }

    pub fn notes(&self) -> &[String] {
        &self.0.notes
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0.message)
    }
}

impl From<Halt> for Error {
    #[cold]
    fn from(halt: Halt) -> Self {
        Self::new(ErrorKind::Halt(halt), halt)
    }
}
