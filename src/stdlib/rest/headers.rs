//! A reply's headers: an object with names in lower case, which are found in any letter case.

use super::body;
use crate::fql::value::Items;
use crate::fql::{Host, Object, Result, Value};
use crate::net::Response;

pub fn of(response: &Response) -> Value {
    Value::host(Headers(Object::new(body::group(response.headers()))))
}

struct Headers(Object);

impl Headers {
    fn object(&self) -> Value {
        self.0.clone().into()
    }
}

fn own_name(key: &Value) -> Result<Value> {
    Ok(key.to_text()?.as_str().to_ascii_lowercase().into())
}

impl Host for Headers {
    fn type_name(&self) -> &'static str {
        "Object"
    }

    fn to_plain(&self) -> Result<Value> {
        Ok(self.object())
    }

    fn as_object(&self) -> Option<&Object> {
        Some(&self.0)
    }

    fn field(&self, name: &str) -> Option<Value> {
        self.0.get(&name.to_ascii_lowercase())
    }

    fn is_data(&self) -> bool {
        true
    }

    fn summary(&self) -> Option<Value> {
        Some(self.object())
    }

    fn get(&self, key: &Value) -> Result<Value> {
        Ok(self.field(&key.to_text()?).into())
    }

    fn set(&self, key: &Value, value: Value) -> Result<()> {
        self.object().set_member(&own_name(key)?, value)
    }

    fn remove(&self, key: &Value) -> Result<()> {
        self.object().remove_member(&own_name(key)?)
    }

    fn length(&self) -> Result<usize> {
        Ok(self.0.len())
    }

    fn iterate(&self) -> Result<Items> {
        self.object().iterate()
    }
}
