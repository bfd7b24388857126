//! The functions that make `BY::` selectors.

use crate::fql::{Call, Error, Family, Function, Keys, Options, Result, Text, Value};
use crate::html::by::{self, By, ByKind, TABLES};
use crate::html::dom::{self, Selector};
use crate::text;

#[rustfmt::skip]
pub const FAMILY: Family = Family { title: "Finding as a person does", functions: &[
    Function::new(&["BY::ROLE"], "role, options?", role,
        "A selector by ARIA role, and by `name`, `level` or `checked`.").with_options(1, &ROLE_KEYS).only_in_lab(),
    Function::new(&["BY::LABEL"], "text, options?", |call| named(call, ByKind::Label),
        "A selector for the field with that label.").with_options(1, &TEXT_KEYS).only_in_lab(),
    Function::new(&["BY::TEXT"], "text, options?", |call| named(call, ByKind::Text),
        "A selector for the innermost element with that text.").with_options(1, &TEXT_KEYS).only_in_lab(),
    Function::new(&["BY::PLACEHOLDER"], "text, options?", |call| named(call, ByKind::Placeholder),
        "A selector for the field with that placeholder.").with_options(1, &TEXT_KEYS).only_in_lab(),
    Function::new(&["BY::TEST_ID"], "id", |call| named(call, ByKind::TestId),
        "A selector for the element with that `data-testid`.").only_in_lab(),
]};

const TEXT_KEYS: Keys = Keys::new(&["exact"]);
const ROLE_KEYS: Keys = Keys::new(&["name", "exact", "level", "checked"]);

fn role(call: &Call<'_>) -> Result<Value> {
    let role: Text = match call.string(0)?.to_ascii_lowercase().as_str() {
        "image" => "img".into(),
        other => other.into(),
    };
    // No element has a misspelt role, so a check that there is none could not fail.
    if !by::has_word(&TABLES.roles, &role) {
        let error = Error::invalid_argument(format_args!("`{role}` is no ARIA role"));
        return Err(error.suggest(text::nearest(&role, TABLES.roles.split(' '))));
    }
    let options = call.options(1, &ROLE_KEYS)?;
    let by = By {
        role: Some(role),
        name: options.string("name")?,
        level: options.whole("level", 1, 100)?,
        checked: options.boolean("checked")?,
        ..By::new(ByKind::Role)
    };
    selector(by, &options)
}

fn named(call: &Call<'_>, kind: ByKind) -> Result<Value> {
    let name = match call.value(0) {
        number @ (Value::Int(_) | Value::Float(_)) => number.to_text()?,
        _ => call.string(0)?.into(),
    };
    if by::normalize(&name).is_empty() {
        return Err(call.invalid(0, "must not be empty"));
    }
    selector(By { name: Some(name), ..By::new(kind) }, &call.options(1, &TEXT_KEYS)?)
}

fn selector(by: By, options: &Options) -> Result<Value> {
    dom::bounded(by.name.as_deref().unwrap_or_default())?;
    let exact = options.boolean("exact")?.unwrap_or(true);
    Ok(Value::host(Selector::By(Box::new(By { exact, ..by }))))
}
