//! The errors that scripts raise most, each starting with upstream's short text.

use std::fmt::Display;

use crate::error::{Details, Error, Span};

const MAX_CALLERS: usize = 3;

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
    #[cold]
    pub(super) fn add_caller(&mut self, call: Span) {
        let Details { span, callers, .. } = &mut **self;
        if *span.get_or_insert(call) != call
            && callers.len() < MAX_CALLERS
            && !callers.contains(&call)
        {
            callers.push(call);
        }
    }
}
