//! Library functions: their rows in static tables, and the typed getters for their arguments.

use std::cell::RefCell;
use std::fmt::Display;
use std::ptr;

use foldhash::HashMap;

use super::syntax::tree::Difference;
use super::{Array, ClauseKeys, Context, Copies, DateTime, Error, Keys, Object, Result, Value, v1};

/// Every family that a script can call.
pub type Library = &'static [&'static [&'static Family]];

/// A function under one of its names.
type Named = (&'static Function, &'static str);

thread_local! {
    /// The names that were found so far. An index of all would take longer to make than a short run.
    static FOUND: RefCell<HashMap<&'static str, (Library, Named)>> = RefCell::default();
}

pub(super) fn all_names(library: Library) -> impl Iterator<Item = Named> {
    let functions = library.iter().copied().flatten().flat_map(|family| family.functions);
    functions.flat_map(|function| function.names.iter().map(move |&name| (function, name)))
}

/// `wanted` is in upper case.
pub(super) fn find(library: Library, wanted: &str) -> Option<Named> {
    FOUND.with_borrow_mut(|found| match found.get(wanted) {
        Some(&(its_library, named)) if ptr::eq(its_library, library) => Some(named),
        _ => {
            let named = all_names(library).find(|&(_, name)| name == wanted)?;
            found.insert(named.1, (library, named));
            Some(named)
        }
    })
}

/// Related functions, as one section of the manual.
pub struct Family {
    pub title: &'static str,
    pub functions: &'static [Function],
}

pub struct Function {
    /// In upper case, the preferred name first.
    pub names: &'static [&'static str],
    /// Such as `text, start, length?` or `first, more...`. The arity is read from it.
    pub parameters: &'static str,
    /// One sentence for the manual.
    pub summary: &'static str,
    pub run: fn(&Call<'_>) -> Result<Value>,
    pub fewest_arguments: usize,
    pub most_arguments: usize,
    /// The position from which an object among the arguments holds options, and their keys.
    pub options: Option<(usize, &'static Keys)>,
    /// What `QUERY`, `DISPATCH` and `WAITFOR EVENT` take on the host values that it makes.
    pub clauses: &'static [&'static [ClauseKeys]],
    pub purpose: Purpose,
    /// Why upstream Ferret could not call it, which `lab check --portable` tells.
    pub(super) difference: Option<Difference>,
    /// Whether it changes an array or object that it is given. [`Copies`] relies on this.
    pub mutates: bool,
    /// Whether the engine evaluates its first argument until that holds, and never calls `run`.
    pub retries: bool,
    /// What it reads of its only argument, if not all. The engine may then pass no more than that.
    pub part: Option<Part>,
}

/// A part of an Array.
#[derive(Clone, Copy)]
pub enum Part {
    Length,
    /// The first item and the last.
    Ends,
}

/// What a call means to a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A `T::` call, which raises if its claim does not hold.
    Assertion,
    /// `T::FAIL`, which a passing test never reaches.
    Failure,
    /// It waits for a condition, and raises if that does not come.
    Wait,
    /// It only answers yes or no.
    Question,
    /// It acts on an element, and gives `false` if there is none.
    Action,
    Other,
}

impl Function {
    /// In `parameters`, `name?` is optional and `name...` stands for any number, none included.
    pub const fn new(
        names: &'static [&'static str],
        parameters: &'static str,
        run: fn(&Call<'_>) -> Result<Value>,
        summary: &'static str,
    ) -> Self {
        let bytes = parameters.as_bytes();
        let (mut fewest_arguments, mut most_arguments, mut index) = (0, 0_usize, 0);
        while index < bytes.len() {
            if index + 1 == bytes.len() || bytes[index + 1] == b',' {
                most_arguments = most_arguments.saturating_add(1);
                match bytes[index] {
                    b'?' => {}
                    b'.' => most_arguments = usize::MAX,
                    _ => fewest_arguments += 1,
                }
            }
            index += 1;
        }
        Self {
            names,
            parameters,
            summary,
            run,
            fewest_arguments,
            most_arguments,
            options: None,
            clauses: &[],
            purpose: Purpose::Other,
            difference: None,
            mutates: false,
            retries: false,
            part: None,
        }
    }

    pub const fn with_options(mut self, first_position: usize, keys: &'static Keys) -> Self {
        self.options = Some((first_position, keys));
        self
    }

    pub const fn with_clauses(mut self, clauses: &'static [&'static [ClauseKeys]]) -> Self {
        self.clauses = clauses;
        self
    }

    pub const fn removed_upstream(mut self) -> Self {
        self.difference = Some(Difference::RemovedFunction);
        self
    }

    /// For a function that Lab adds to Ferret's.
    pub const fn only_in_lab(mut self) -> Self {
        self.difference = Some(Difference::OwnFunction);
        self
    }

    pub const fn mutating(mut self) -> Self {
        self.mutates = true;
        self
    }

    pub const fn retrying(mut self) -> Self {
        self.retries = true;
        self
    }

    pub const fn reading(mut self, part: Part) -> Self {
        self.part = Some(part);
        self
    }

    pub const fn purpose(mut self, purpose: Purpose) -> Self {
        self.purpose = purpose;
        self
    }
}

/// One call of a library function. The number of arguments has been checked against its row.
pub struct Call<'a> {
    /// The name that the script used, in upper case.
    pub name: &'static str,
    pub arguments: &'a [Value],
    pub context: &'a Context<'a>,
    pub reader: Reader,
    pub copies: &'a Copies,
}

/// Who reads what a call gives. An action that finds no element goes by this.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    /// It is in test code, and its answer goes nowhere.
    Nobody,
    TestCode,
    ScriptUnderTest,
}

impl<'a> Call<'a> {
    /// NONE for an argument that was not given.
    #[inline]
    pub fn value(&self, index: usize) -> &'a Value {
        self.arguments.get(index).unwrap_or(const { &Value::None })
    }

    /// Reads an optional argument: `call.optional(2, Call::int)?`.
    pub fn optional<T>(
        &self,
        index: usize,
        getter: impl FnOnce(&Self, usize) -> Result<T>,
    ) -> Result<Option<T>> {
        if index < self.arguments.len() { getter(self, index).map(Some) } else { Ok(None) }
    }

    pub fn boolean(&self, index: usize) -> Result<bool> {
        match self.value(index) {
            Value::Bool(value) => Ok(*value),
            _ => Err(self.wrong_type(index, "a Boolean")),
        }
    }

    pub fn int(&self, index: usize) -> Result<i64> {
        match self.value(index) {
            Value::Int(value) => Ok(*value),
            Value::LongInt(_) => Err(self.invalid(index, "must fit 64 bits")),
            _ => Err(self.wrong_type(index, "an Int")),
        }
    }

    /// An Int or a Float.
    pub fn number(&self, index: usize) -> Result<f64> {
        self.value(index).as_number().ok_or_else(|| self.wrong_type(index, "a number"))
    }

    pub fn string(&self, index: usize) -> Result<&'a str> {
        self.value(index).as_str().ok_or_else(|| self.wrong_type(index, "a String"))
    }

    /// A String or Binary.
    pub fn bytes(&self, index: usize) -> Result<&'a [u8]> {
        match self.value(index) {
            Value::String(text) => Ok(text.as_bytes()),
            Value::Binary(bytes) => Ok(bytes),
            _ => Err(self.wrong_type(index, "a String or Binary")),
        }
    }

    pub fn datetime(&self, index: usize) -> Result<DateTime> {
        match self.value(index) {
            Value::DateTime(value) => Ok(*value),
            _ => Err(self.wrong_type(index, "a DateTime")),
        }
    }

    pub fn array(&self, index: usize) -> Result<&'a Array> {
        match self.value(index) {
            Value::Array(array) => Ok(array),
            _ => Err(self.wrong_type(index, "an Array")),
        }
    }

    pub fn object(&self, index: usize) -> Result<&'a Object> {
        self.value(index).as_object().ok_or_else(|| self.wrong_type(index, "an Object"))
    }

    /// `expected` has its article: "an Array".
    #[cold]
    pub fn wrong_type(&self, index: usize, expected: &str) -> Error {
        let (name, position, actual) = (self.name, index + 1, self.value(index).describe());
        let error = Error::invalid_argument_type(format_args!(
            "argument {position} of {name} must be {expected}, got {actual}"
        ));
        v1::explain_argument(error, name, index, self.value(index))
    }

    /// For an argument of the right type and the wrong value: `reason` is like "must not be negative".
    #[cold]
    pub fn invalid(&self, index: usize, reason: impl Display) -> Error {
        let (name, position, actual) = (self.name, index + 1, self.value(index).preview());
        let error = Error::invalid_argument(format_args!(
            "argument {position} of {name} {reason}, got {actual}"
        ));
        v1::explain_argument(error, name, index, self.value(index))
    }
}
