//! The one error of Lab: what kind it is, what happened, notes that help, and where.
//!
//! Code decides by the kind, never by the message. A warning is an `Error` too.

mod note;
mod place;

use std::fmt::{self, Display};
use std::io;
use std::ops::{Deref, DerefMut};

pub use note::Note;
pub use place::{Place, Span};

use crate::limits::Halt;

const ASSERTION_LABEL: &str = "assertion error: ";

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A running script raised it by its own doing, or one of its checks did not hold.
    Script,
    /// A script is wrongly written: its syntax, a name, the key of an option.
    Compile,
    /// A reply does not fit its client's OpenAPI contract. The script did not ask for this check,
    /// so nothing that it wrote for other errors may hide it.
    Contract,
    /// The policy, DNS, a connection, TLS or a request's timeout got in the way.
    Surroundings,
    /// What runs the scripts is broken: a remote runtime, a browser, the machine.
    Runtime,
    /// A deadline, a signal or a resource limit stopped the work.
    Limit(Halt),
    /// A flag, or a file that the user wrote, is wrong.
    Usage,
    /// The reader of stdout has left, so there is nobody to tell.
    OutputClosed,
    /// A mistake in Lab itself.
    Bug,
}

/// One pointer wide, so that a `Result<Value>` is no larger than a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Details {
    pub kind: ErrorKind,
    /// Upstream's short text, then the detail. This is what `expect.error.contains` searches.
    pub message: String,
    /// Whether the message starts with the label of [`Error::assertion`].
    has_assertion_label: bool,
    /// Lines to show below the message: hints, paths that differ.
    pub notes: Vec<Note>,
    /// The bytes at fault in the script that raised it.
    pub span: Option<Span>,
    /// The calls of a `FUNC` that it passed through, nearest first.
    pub callers: Vec<Span>,
    /// Where the user finds it. Whoever knows the script's file makes this from `span`.
    pub place: Option<Place>,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.to_string(),
            has_assertion_label: false,
            notes: Vec::new(),
            span: None,
            callers: Vec::new(),
            place: None,
        }))
    }

    pub fn script(message: impl Display) -> Self {
        Self::new(ErrorKind::Script, message)
    }

    /// A check did not hold.
    pub fn assertion(reason: impl Display) -> Self {
        Self::script("").with_failed_check(reason)
    }

    /// Replaces the message with that of an [`Error::assertion`], and keeps all else.
    pub fn with_failed_check(mut self, reason: impl Display) -> Self {
        self.message = format!("{ASSERTION_LABEL}{reason}");
        self.has_assertion_label = true;
        self
    }

    /// The message, without the label that [`Error::assertion`] puts first.
    pub fn reason(&self) -> &str {
        let start = if self.has_assertion_label { ASSERTION_LABEL.len() } else { 0 };
        self.message.get(start..).unwrap_or(&self.message)
    }

    pub fn compile(message: impl Display, span: Span) -> Self {
        Self::new(ErrorKind::Compile, message).at(span)
    }

    pub fn surroundings(message: impl Display) -> Self {
        Self::new(ErrorKind::Surroundings, message)
    }

    pub fn runtime(message: impl Display) -> Self {
        Self::new(ErrorKind::Runtime, message)
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn bug(message: impl Display) -> Self {
        Self::new(ErrorKind::Bug, format_args!("internal error: {message}"))
            .note("this is a bug in Lab")
    }

    /// The limit that stopped a read, or else what `explain` makes of its error.
    pub fn of_read(error: io::Error, explain: impl FnOnce(io::Error) -> Self) -> Self {
        error.downcast::<Halt>().map_or_else(explain, Self::from)
    }

    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.kind = kind;
        self
    }

    /// Sets the span, unless a more exact one is known already.
    #[cold]
    pub fn at(mut self, span: Span) -> Self {
        self.span.get_or_insert(span);
        self
    }

    pub fn in_place(mut self, place: impl Into<Option<Place>>) -> Self {
        self.place = place.into();
        self
    }

    /// Puts what was being done before the message: `context: message`.
    pub fn context(mut self, context: impl Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self.has_assertion_label = false;
        self
    }

    /// Adds a line that is shown with the message and is not part of it.
    pub fn note(mut self, note: impl Into<Note>) -> Self {
        self.notes.push(note.into());
        self
    }

    /// The notes as they are shown.
    pub fn note_lines(&self) -> Vec<String> {
        self.notes.iter().map(Note::to_string).collect()
    }

    pub fn suggest(self, name: Option<impl Display>) -> Self {
        match name {
            Some(name) => self.note(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    pub fn is_limit(&self) -> bool {
        matches!(self.kind, ErrorKind::Limit(_))
    }

    /// Whether a script's `?` and `ON ERROR` catch it.
    pub fn is_catchable(&self) -> bool {
        matches!(self.kind, ErrorKind::Script | ErrorKind::Surroundings)
    }
}

impl Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Error {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<Halt> for Error {
    #[cold]
    fn from(halt: Halt) -> Self {
        Self::new(ErrorKind::Limit(halt), halt)
    }
}
