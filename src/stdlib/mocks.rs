//! `MOCK::`: what a mock was sent, and other replies for one attempt.

use std::io::Read;
use std::sync::Arc;

use crate::error::ErrorKind;
use crate::fql::value::json;
use crate::fql::{Call, Error, Family, Function, Result, Service, Text, Value};
use crate::limits;
use crate::serve::{Mock, Mocks};

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "Mocks", functions: &[
    Function::new(&["MOCK::CALLS"], "mock, route?", calls,
        "The requests of this attempt to a mock, or to a route of it such as `\"POST /charges\"`.")
        .only_in_lab(),
    Function::new(&["MOCK::STUB"], "mock, route, block", stub,
        "Answers the route with an `x-lab-mock` block for the rest of the attempt.").only_in_lab(),
]};

pub struct MockService(pub Arc<Mocks>);

impl Service for MockService {}

fn calls(call: &Call<'_>) -> Result<Value> {
    let (mock, route) = (find(call)?, call.optional(1, route_of)?);
    let mut list = mock.calls(route.as_deref()).map_err(|error| blame(call, &mock, error))?;
    let mut text = Vec::new();
    while (&mut list).take(limits::MIB as u64).read_to_end(&mut text).map_err(Error::runtime)? > 0 {
        limits::check()?;
    }
    json::decode(str::from_utf8(&text).map_err(Error::bug)?)
}

fn stub(call: &Call<'_>) -> Result<Value> {
    let (mock, route) = (find(call)?, route_of(call, 1)?);
    mock.stub(&route, &json::to_data(call.value(2))?).map_err(|error| blame(call, &mock, error))?;
    Ok(Value::None)
}

/// Whatever is no String is no route either, and gets the same error.
fn route_of(call: &Call<'_>, index: usize) -> Result<Text> {
    call.value(index).to_text()
}

fn find(call: &Call<'_>) -> Result<Arc<Mock>> {
    let mocks = &call.context.service::<MockService>()?.0;
    let Some((mock, original)) = call.value(0).as_str().and_then(|url| mocks.find(url)) else {
        let names = mocks.originals.iter().map(|it| format!("@lab.mock.{}", it.mock.alias));
        let hint = match Vec::from_iter(names).join(", ") {
            names if names.is_empty() => "this run has no mock; see --mock".to_owned(),
            names => format!("this run has {names}"),
        };
        let error = call.invalid(0, "must be the URL of a mock").note(hint);
        return Err(error.with_kind(ErrorKind::Compile));
    };
    // Someone has the address that only the project's `setup` was given, and it may be this test
    // that they serve.
    if let Some(original) = original.filter(|original| original.mock.has_requests()) {
        let cause = format!("requests have come to {}, and belong to no one test", original.url);
        let error =
            Error::runtime(cause).note("give the mock a fixed port, as in --mock SPEC:4010");
        return Err(blame(call, &mock, error));
    }
    Ok(mock)
}

/// A wrong route or block is a slip like a misspelt function, so `?` does not hide it.
fn blame(call: &Call<'_>, mock: &Mock, error: Error) -> Error {
    let kind = if error.kind == ErrorKind::Usage { ErrorKind::Compile } else { error.kind };
    error.with_kind(kind).context(format_args!("{} on mock {:?}", call.name, mock.alias))
}
