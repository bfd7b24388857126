//! The errors that scripts raise most, each starting with upstream's short text.

use std::fmt::Display;
use std::mem;
use std::ops::Range;

use super::ImportedFile;
use crate::error::{Details, Error, Span};
use crate::text;

const MAX_CALLERS: usize = 3;
const MAX_NOTES: usize = 40;

impl Error {
    pub fn invalid_type(detail: impl Display) -> Self {
        Self::script(format_args!("invalid type: {detail}"))
    }

    pub fn invalid_argument_type(detail: impl Display) -> Self {
        Self::script(format_args!("invalid argument type: {detail}"))
    }

    pub fn invalid_argument(detail: impl Display) -> Self {
        Self::script(format_args!("invalid argument: {detail}"))
    }

    pub fn invalid_operation(detail: impl Display) -> Self {
        Self::script(format_args!("invalid operation: {detail}"))
    }

    pub fn out_of_range(detail: impl Display) -> Self {
        Self::script(format_args!("out of range: {detail}"))
    }

    /// A wait that the script itself set ran out, as opposed to the test's deadline.
    pub fn timed_out(detail: impl Display) -> Self {
        Self::script(format_args!("operation timed out: {detail}"))
    }

    /// [`Error::at`] in place, which spares moving the result around it.
    #[cold]
    pub(super) fn locate(&mut self, span: Span) {
        self.span.get_or_insert(span);
    }

    /// Records a call of a `FUNC` that the error passed through, if it is among the nearest few.
    /// `file` is that of an imported function.
    #[cold]
    pub(super) fn add_caller(&mut self, call: Span, file: Option<&ImportedFile>) {
        if let Some(file) = file {
            *self = self.clone().leaving(file);
        }
        let Details { span, callers, .. } = &mut **self;
        if *span.get_or_insert(call) != call
            && callers.len() < MAX_CALLERS
            && !callers.contains(&call)
        {
            callers.push(call);
        }
    }

    /// For an error whose spans are in `file`, as it returns to code that may be in another.
    #[cold]
    pub(super) fn leaving(self, file: &ImportedFile) -> Self {
        let mut error = self.name_callers(&file.text);
        if error.place.is_some() {
            error.span = None;
        }
        file.locate(error)
    }

    /// Turns the callers, whose spans are in `script`, into notes. Each call is named by its text,
    /// since a line number would be wrong for a script inside a suite.
    pub(super) fn name_callers(mut self, script: &str) -> Self {
        // Once it has a place in an imported file, its span is that of a call too.
        let own_call = self.span.filter(|_| self.place.is_some());
        for call in own_call.into_iter().chain(mem::take(&mut self.callers)) {
            let line = script[Range::from(call)].lines().next().unwrap_or_default();
            let note = format!("in the call `{}`", text::abbreviate(line, 80)).into();
            if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
        self
    }
}
