//! What a browser remembers of a login: cookies and local storage, as plain data.

use super::cookie::{self, Cookie};
use crate::data::{self, Data};
use crate::fql::{Error, Keys, Options, Result, Value};
use crate::net::Url;
use crate::secrets;

pub const KEYS: Keys = Keys::NONE.nesting(&[("cookies", &cookie::KEYS), ("origins", &ORIGIN_KEYS)]);
const ORIGIN_KEYS: Keys =
    Keys::new(&["origin"]).nesting(&[("localStorage", &Keys::new(&["name", "value"]))]);
/// A longer value is a cache, and not a token. Named credentials inside it are still found.
const LONGEST_CREDENTIAL: usize = 8 * 1024;

#[derive(Default)]
pub struct StoredState {
    pub cookies: Vec<Cookie>,
    pub origins: Vec<LocalStorage>,
}

pub struct LocalStorage {
    pub origin: String,
    pub items: Vec<(String, String)>,
}

impl StoredState {
    pub fn from_options(options: &Options) -> Result<Self> {
        let origins = options.nested_list("origins")?;
        let state = Self {
            cookies: Cookie::list(&options.value("cookies"))?,
            origins: origins.iter().map(LocalStorage::from_options).collect::<Result<_>>()?,
        };
        state.note_credentials();
        Ok(state)
    }

    pub fn to_value(&self) -> Value {
        self.note_credentials();
        Value::object([
            ("cookies", self.cookies.iter().map(Cookie::to_value).collect()),
            ("origins", self.origins.iter().map(LocalStorage::to_value).collect()),
        ])
    }

    /// For the whole run, since a state passes from one test to others.
    fn note_credentials(&self) {
        let cookies = self.cookies.iter().map(|cookie| (&*cookie.name, &*cookie.value));
        let items = self.origins.iter().flat_map(|storage| &storage.items);
        for (name, value) in cookies.chain(items.map(|(name, value)| (&**name, &**value))) {
            if value.len() <= LONGEST_CREDENTIAL {
                // Any value that looks like a token is one here, whatever its name.
                for name in [name, "session"] {
                    secrets::observe_run_parameter(name, &value.into());
                }
            }
            if let Ok(inner @ (Data::Object(_) | Data::Array(_) | Data::String(_))) =
                data::from_json(value.as_bytes())
            {
                secrets::observe_run_parameter(name, &inner);
            }
        }
    }
}

impl LocalStorage {
    fn from_options(options: &Options) -> Result<Self> {
        let origin = options.get("origin", "an http or https URL", |value| {
            Url::parse(value.as_str()?).ok().filter(Url::is_http).map(|url| url.origin())
        })?;
        let item = |item: &Options| {
            let (name, value) = (item.required_string("name")?, item.required_string("value")?);
            Ok::<_, Error>((name.to_string(), value.to_string()))
        };
        Ok(Self {
            origin: origin.ok_or_else(|| options.missing("origin"))?,
            items: options.nested_list("localStorage")?.iter().map(item).collect::<Result<_>>()?,
        })
    }

    fn to_value(&self) -> Value {
        let item = |(name, value): &(String, String)| {
            Value::object([("name", name.as_str().into()), ("value", value.as_str().into())])
        };
        Value::object([
            ("origin", self.origin.as_str().into()),
            ("localStorage", self.items.iter().map(item).collect()),
        ])
    }
}
