//! The rules for what one script did: its result, its error, and whether it checked anything.
//!
//! A rule that is itself a check, such as an expected error, is counted in the journal.

use std::borrow::Cow;

use crate::data::Data;
use crate::error::{Error, ErrorKind, Result, Span};
use crate::fql::TopLevelLoops;
use crate::journal;
use crate::limits;
use crate::runtime::{Output, Role, Script};

/// What ends after the deadline or a signal neither passes nor counts as the script's own error.
pub fn within_limits(result: Result<Output>) -> Result<Output> {
    let Err(halt) = limits::check_exactly() else { return result };
    match result {
        Ok(_) => Err(halt.into()),
        Err(error) if may_be_expected(error.kind) => {
            let mut stopped = Error::from(halt);
            stopped.span = error.span;
            Err(stopped)
        }
        Err(error) => Err(error),
    }
}

/// A script that raised nothing. `checks` is how many checks it ran.
pub fn of_output(script: &Script, output: &Output, checks: u64) -> Result<()> {
    if let Some(found) = output.inside().and_then(|inside| inside.false_item.as_ref()) {
        return Err(found.failure());
    }
    match script.role {
        Role::WholeTest if output.is_false() => {
            let error = failed_check("the script returned false")
                .note("if false is the right result, say so with T::FALSE(...)");
            Err(output.at_result(error))
        }
        Role::Assert => of_assert(script, output, checks),
        _ => Ok(()),
    }
}

fn of_assert(script: &Script, output: &Output, checks: u64) -> Result<()> {
    let result = output.to_data()?;
    let is_unseen_loop = || output.inside().is_none() && TopLevelLoops::of(&script.text).returned;
    if let Some(what) = false_answer(&result, is_unseen_loop) {
        return Err(output.at_result(failed_check(&what)));
    }
    if checks > 0 {
        return Ok(());
    }
    let nothing = match &result {
        Data::Null => "NONE",
        Data::Array(items) if items.is_empty() => "an empty list",
        Data::Array(items) if items.iter().all(Data::is_null) => "a list of NONE",
        _ => {
            journal::count_check(true);
            return Ok(());
        }
    };
    // A remote runtime does not tell which checks ran.
    if output.inside().is_none() {
        return Ok(());
    }
    let what = format!("nothing was checked: `assert` ran no check and returned {nothing}");
    let error = Error::script(what)
        .note("call a T:: function or return a comparison; a loop over no items checks nothing")
        .note("if the list should be empty, say so with T::EMPTY(...)");
    Err(output.at_result(error))
}

/// How `result` says no, if it does.
fn false_answer(result: &Data, is_loop: impl FnOnce() -> bool) -> Option<String> {
    match result {
        Data::Bool(false) => Some("the assert script returned false".to_owned()),
        Data::Array(items) => {
            let index = items.iter().position(|item| item == false)?;
            (items.iter().all(Data::is_boolean) || is_loop())
                .then(|| format!("the assert script returned false for the item at index {index}"))
        }
        Data::Object(fields) if fields.values().all(Data::is_boolean) => {
            let (key, _) = fields.iter().find(|(_, value)| *value == false)?;
            Some(format!("the assert script returned false for {key:?}"))
        }
        _ => None,
    }
}

/// A warning for an `assert` whose loop may have returned a `false` that nobody can see.
pub fn unseen_loop(script: &Script, output: &Output) -> Option<Error> {
    let is_unseen = script.role == Role::Assert
        && output.inside().is_none()
        && TopLevelLoops::of(&script.text).discarded;
    is_unseen.then(|| {
        Error::script(
            "this runtime cannot show what the loop in `assert` returns, so a false there would \
             go unseen; use a T:: assertion in the loop",
        )
    })
}

/// For a test whose code has `T::` calls, the first of them at `first`, of which none ran.
pub fn no_assertion_ran(first: Span) -> Error {
    Error::script("nothing was checked: none of this test's T:: calls ran")
        .note("look for a loop over no items, a branch not taken, or a FUNC that is never called")
        .at(first)
}

/// For a script that must fail with an error that has `contains` in it, and did not fail.
pub fn missing_error() -> Error {
    journal::count_check(false);
    Error::script("expected an error, but the script succeeded")
}

/// Whether `error` is the one that a test expects. An empty `contains` stands for none.
pub fn of_expected_error(error: Error, contains: &str) -> Result<()> {
    if !may_be_expected(error.kind) {
        return Err(error.note("only the script's own error counts as the expected one"));
    }
    if contains.is_empty() && error.kind != ErrorKind::Script {
        let what = match error.kind {
            ErrorKind::Compile => "a mistake in how the script is written",
            ErrorKind::Contract => "a reply that does not fit its contract",
            _ => "a fault of the script's surroundings",
        };
        let note = format!("{what} is the expected error only if `expect.error.contains` names it");
        return Err(error.note(note));
    }
    if without_addresses(&error).contains(contains) {
        journal::count_check(true);
        return Ok(());
    }
    journal::count_check(false);
    let is_in_address = error.message.contains(contains);
    let error =
        error.context(format_args!("expected an error that contains {contains:?}, but got"));
    Err(if is_in_address { error.note("`contains` does not search URLs") } else { error })
}

fn may_be_expected(kind: ErrorKind) -> bool {
    matches!(
        kind,
        ErrorKind::Script | ErrorKind::Compile | ErrorKind::Contract | ErrorKind::Surroundings
    )
}

/// The message with a line end in place of each URL, so that `404` in a path or a port is no
/// match. A network error also names `host:port` alone.
fn without_addresses(error: &Error) -> String {
    let is_network = error.kind == ErrorKind::Surroundings;
    let is_boundary = |c: char| c.is_whitespace() || "\"'<>`".contains(c);
    let shown = |word| -> Cow<'_, str> {
        let word: &str = word;
        let address = word.trim_end_matches(|c| is_boundary(c) || ":,;).".contains(c));
        let has_port =
            address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        if address.contains("://") || is_network && has_port {
            format!("\n{}", &word[address.len()..]).into()
        } else {
            word.into()
        }
    };
    error.message.split_inclusive(is_boundary).map(shown).collect()
}

/// Counts a check that did not hold.
fn failed_check(what: &str) -> Error {
    journal::count_check(false);
    Error::assertion(what)
}
