//! `PAGE::EVAL`: calling a test's function in the page's own world, and reading its result.

use std::rc::Rc;

use foldhash::HashMap;
use serde_json::json;

use super::frame::{CALL_FUNCTION, Frame, thrown};
use super::protocol::{self, replies::DeepValue};
use crate::data::Data;
use crate::fql::{Error, Result, Value};
use crate::html::dom::NodeId;
use crate::html::page::Argument;
use crate::limits;

/// Each level of a result is three in the browser's message, whose reader stops at 128.
const MAX_DEPTH: usize = 32;
const EXAMPLE: &str = r#"give a function's source, such as "() => document.title""#;

impl Frame {
    pub fn evaluate_function(
        self: &Rc<Self>,
        this: NodeId,
        source: &str,
        arguments: &[Argument],
    ) -> Result<Value> {
        let handle = self.page_handle(this)?;
        let mut passed = Vec::new();
        for argument in arguments {
            passed.push(match argument {
                Argument::Data(value) => json!({"value": value}),
                Argument::Node(node) if *node == this => json!({"objectId": handle.object}),
                Argument::Node(node) => json!({"objectId": self.page_handle(*node)?.object}),
            });
        }
        // The browser puts brackets around it, and the last line may be a comment.
        let function = format!("{}\n", source.trim_end().trim_end_matches(';'));
        let params = json!({
            "objectId": handle.object, "functionDeclaration": function, "arguments": passed,
            "awaitPromise": true, "userGesture": true,
            "serializationOptions": {"serialization": "deep", "maxDepth": MAX_DEPTH},
        });
        // Later reads wait for a navigation that the function begins.
        self.tab.watch.state().is_after_action = true;
        let id = self.tab.ask(&handle.session, CALL_FUNCTION, &params);
        let reply = match self.tab.reply(id, None) {
            Err(_) if self.tab.watch.state().has_closed_itself => return Ok(Value::None),
            reply => reply?,
        };
        let result = match reply.unwrap_or(Ok(Data::Null)) {
            Ok(reply) => thrown(protocol::read(CALL_FUNCTION, reply)?, "PAGE::EVAL")?,
            Err(refusal) if refusal.is_document_gone() => {
                return Err(Error::script("PAGE::EVAL: the page left before the function ended"));
            }
            Err(refusal) => {
                return Err(Error::script(format_args!("PAGE::EVAL: {refusal}")).note(EXAMPLE));
            }
        };
        let value = result.deep_serialized_value.ok_or_else(|| {
            Error::runtime("this browser is too old for PAGE::EVAL: it cannot serialize values")
        })?;
        ResultReader { frame: self, shared: HashMap::default() }.read(value)
    }
}

struct ResultReader<'a> {
    frame: &'a Rc<Frame>,
    /// The objects that occur more than once. The browser sends each only the first time.
    shared: HashMap<u64, Value>,
}

impl ResultReader<'_> {
    fn read(&mut self, deep: DeepValue) -> Result<Value> {
        limits::check()?;
        let reference = deep.weak_local_object_reference;
        if let Some(known) = reference.and_then(|number| self.shared.get(&number)) {
            return Ok(known.clone());
        }
        let value = match (deep.kind.as_str(), deep.value) {
            ("number", Data::String(text)) => text.parse().unwrap_or(f64::NAN).into(),
            ("string" | "boolean" | "number" | "date", value) => (&value).into(),
            ("bigint", Data::String(digits)) => crate::fql::value::json::decode(&digits)?,
            ("node", node @ Data::Object(_)) => {
                self.frame.value(&self.frame.adopt(&protocol::read(CALL_FUNCTION, node)?)?)?
            }
            ("array" | "set" | "nodelist" | "htmlcollection", Data::Array(items)) => {
                items.into_iter().map(|item| self.read_data(item)).collect::<Result<_>>()?
            }
            ("object" | "map", entries @ Data::Array(_)) => {
                let mut fields = Vec::new();
                for (key, value) in protocol::read::<Vec<(Data, Data)>>(CALL_FUNCTION, entries)? {
                    let key = match key {
                        Data::String(text) => text.into(),
                        other => self.read_data(other)?.to_text()?,
                    };
                    fields.push((key, self.read_data(value)?));
                }
                Value::object(fields)
            }
            ("null" | "undefined", _) => Value::None,
            ("array" | "set" | "object" | "map", _) => {
                return Err(Error::script(format_args!(
                    "PAGE::EVAL: the result holds itself, or is more than {MAX_DEPTH} levels deep"
                )));
            }
            // As in JSON.
            ("function" | "symbol" | "window", _) => Value::None,
            (kind, _) => {
                return Err(Error::script(format_args!(
                    "PAGE::EVAL: the result holds a value of type {kind}, which is not data"
                ))
                .note("return plain values, such as [...bytes], {...proxy} or error.message"));
            }
        };
        if let Some(number) = reference {
            self.shared.insert(number, value.clone());
        }
        Ok(value)
    }

    fn read_data(&mut self, data: Data) -> Result<Value> {
        self.read(protocol::read(CALL_FUNCTION, data)?)
    }
}
