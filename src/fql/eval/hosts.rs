//! `QUERY` and `DISPATCH`, which a host value carries out.

use std::rc::Rc;

use super::Machine;
use crate::fql::syntax::tree::{self, Dispatch};
use crate::fql::value::{Query, QueryMode};
use crate::fql::{Error, Host, Result, Text, Value};

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn query(&mut self, source: &Value, query: &tree::Query) -> Result<Value> {
        let query = Query {
            mode: query.mode,
            expression: self.evaluate_as(&query.expression, |value| string(value, "a query"))?,
            dialect: query.dialect.clone(),
            params: self.evaluate_optional(&query.params)?,
            options: self.evaluate_optional(&query.options)?,
        };
        match source {
            Value::Array(sources) => query_each(&sources.to_vec(), &query),
            _ => host(source, "QUERY")?.query(&query),
        }
    }

    pub(super) fn dispatch(&mut self, dispatch: &Dispatch) -> Result<Value> {
        let target = self.evaluate(&dispatch.target)?;
        let event = self.evaluate_as(&dispatch.event, |value| string(value, "an event's name"))?;
        let (payload, options) = (
            self.evaluate_optional(&dispatch.payload)?,
            self.evaluate_optional(&dispatch.options)?,
        );
        host(&target, "DISPATCH")?.dispatch(&event, &payload, &options)?;
        Ok(Value::None)
    }
}

fn query_each(sources: &[Value], query: &Query) -> Result<Value> {
    let (mut matches, mut count) = (Vec::new(), 0);
    for source in sources {
        match (query.mode, host(source, "QUERY")?.query(query)?) {
            (QueryMode::All, answer) => matches.extend(answer.to_values()?),
            (QueryMode::Count, answer) => count += answer.to_int()?,
            (QueryMode::One, Value::None) | (QueryMode::Exists, Value::Bool(false)) => {}
            (_, answer) => return Ok(answer),
        }
    }
    Ok(if query.mode == QueryMode::Count { count.into() } else { query.mode.reduce(matches) })
}

pub(super) fn host<'a>(value: &'a Value, operation: &str) -> Result<&'a Rc<dyn Host>> {
    match value {
        Value::Host(host) => Ok(host),
        _ => Err(Error::invalid_type(format_args!(
            "{operation} needs a page, an element or a client, got {}",
            value.describe()
        ))),
    }
}

pub(super) fn string(value: &Value, what: &str) -> Result<Text> {
    match value {
        Value::String(text) => Ok(text.clone()),
        _ => Err(Error::invalid_type(format_args!(
            "{what} must be a String, got {}",
            value.describe()
        ))),
    }
}
