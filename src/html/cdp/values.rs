//! Values in the form that nodes.js gives them, as values of a script.

use std::rc::Rc;

use super::frame::Frame;
use crate::data::Data;
use crate::fql::{Result, Text, Value};
use crate::html::dom::NodeId;
use crate::html::values::Node;
use crate::limits;
use serde::Deserialize;

/// Every object is one of these.
#[derive(Deserialize)]
enum Tagged {
    #[serde(rename = "$node")]
    Node(NodeId),
    /// As text, since JSON has no NaN.
    #[serde(rename = "$float")]
    Float(String),
    #[serde(rename = "$entries")]
    Entries(Vec<(String, Data)>),
    /// A property of a node that only the page's world can read.
    #[serde(rename = "$property")]
    Property(NodeId, String),
}

impl Frame {
    pub fn value(self: &Rc<Self>, data: &Data) -> Result<Value> {
        limits::descend()?;
        let tagged = match data {
            Data::Array(items) => return items.iter().map(|item| self.value(item)).collect(),
            Data::Object(_) => Tagged::deserialize(data),
            scalar => return Ok(scalar.into()),
        };
        Ok(match tagged {
            Ok(Tagged::Node(id)) => Node::value(Rc::clone(self) as _, id),
            Ok(Tagged::Float(text)) => text.parse().unwrap_or(f64::NAN).into(),
            Ok(Tagged::Entries(entries)) => {
                let entry =
                    |(key, value): &(String, Data)| Ok((Text::from(key), self.value(value)?));
                Value::object(entries.iter().map(entry).collect::<Result<Vec<_>>>()?)
            }
            Ok(Tagged::Property(node, name)) => self.value(&self.page_property(node, &name)?)?,
            // The page can call the function that reports events.
            Err(_) => Value::None,
        })
    }
}
