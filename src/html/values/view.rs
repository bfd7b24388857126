//! An element's attributes, styles, classes or data: a snapshot whose changes reach the page.

use super::Node;
use crate::fql::value::Items;
use crate::fql::{Error, Host, Object, Result, Text, Value};
use crate::html::browser::Action;
use crate::html::dom::Change;
use crate::html::style;

#[derive(Clone, Copy, PartialEq)]
pub enum Collection {
    Attributes,
    Style,
    Classes,
    Dataset,
}

impl Collection {
    pub fn named(property: &str) -> Option<Self> {
        match property {
            "attributes" => Some(Self::Attributes),
            "style" => Some(Self::Style),
            "classes" => Some(Self::Classes),
            "dataset" => Some(Self::Dataset),
            _ => None,
        }
    }

    /// The spelling that a snapshot uses.
    fn key(self, name: &str) -> Text {
        match self {
            Self::Attributes | Self::Classes => name.into(),
            Self::Style => style::property_name(name),
            Self::Dataset => style::dataset_name(name),
        }
    }

    /// NONE removes.
    pub fn set(self, element: &Node, name: &str, value: &Value) -> Result<()> {
        let key = self.key(name);
        let text = style::attribute_text(&key, value)?;
        let change = match (self, value) {
            (Self::Attributes, _) => Change::Attribute(key, text),
            (Self::Style, _) => Change::Style(key, text),
            (Self::Dataset, _) => {
                Change::Attribute(format!("data-{}", style::hyphenate(&key)).into(), text)
            }
            (Self::Classes, Value::Bool(_) | Value::None) => {
                let action = Action::SetClass(name, value.is_truthy());
                return element.perform("classes", &action);
            }
            (Self::Classes, _) => {
                return Err(Error::invalid_type(format_args!(
                    "class `{name}` takes a Boolean, got {}",
                    value.describe()
                )));
            }
        };
        element.write(None, &[change])
    }
}

pub struct View {
    pub element: Node,
    pub collection: Collection,
    pub snapshot: Object,
}

impl Host for View {
    fn type_name(&self) -> &'static str {
        match self.collection {
            Collection::Attributes => "HTMLAttributes",
            Collection::Style => "HTMLStyle",
            Collection::Classes => "HTMLClasses",
            Collection::Dataset => "HTMLDataset",
        }
    }

    fn to_plain(&self) -> Result<Value> {
        Ok(self.snapshot.clone().into())
    }

    fn as_object(&self) -> Option<&Object> {
        Some(&self.snapshot)
    }

    fn get(&self, key: &Value) -> Result<Value> {
        Ok(self.snapshot.get(&self.collection.key(&key.to_text()?)).into())
    }

    fn set(&self, key: &Value, value: Value) -> Result<()> {
        let name = key.to_text()?;
        self.collection.set(&self.element, &name, &value)?;
        let key = self.collection.key(&name);
        let kept: Option<Value> = match self.collection {
            Collection::Classes => value.is_truthy().then_some(value),
            _ => style::attribute_text(&key, &value)?.map(Value::from),
        };
        self.snapshot.modify(|fields| match kept {
            Some(value) => fields.insert(key, value),
            None => drop(fields.remove(&key)),
        });
        Ok(())
    }

    fn remove(&self, key: &Value) -> Result<()> {
        self.set(key, Value::None)
    }

    fn length(&self) -> Result<usize> {
        Ok(self.snapshot.len())
    }

    fn iterate(&self) -> Result<Items> {
        self.to_plain()?.iterate()
    }
}
