//! From settings to the parameters of scripts, and to the secrets that no output may show.

use std::env;
use std::path::Path;

use super::flags;
use super::given::{Given, Origin, Value};
use super::project::Project;
use crate::case::params::{self, Bindings};
use crate::data::Map;
use crate::error::Result;
use crate::secrets;

/// Parameters add up by name. From each origin come its files, then `params` or `--param`. The
/// secrets are over them all.
pub fn values(given: &Given, project: Option<&Project>) -> Result<Map> {
    let mut values = Map::new();
    for origin in [Origin::Project, Origin::Environment] {
        for file in given.all(&flags::PARAM_FILE).filter(|value| value.origin == origin) {
            params::merge(&mut values, read_file(file)?);
        }
        for (_, section) in
            project.into_iter().flat_map(Project::sections).filter(|it| it.0 == origin)
        {
            params::merge(&mut values, params::read(section)?.unwrap_or_default());
        }
        add_pairs(&mut values, given.all(&flags::PARAM).filter(|value| value.origin == origin))?;
    }
    let is_outside_project = |value: &Value<'_>| value.origin > Origin::Environment;
    for file in given.all(&flags::PARAM_FILE).filter(is_outside_project) {
        values.extend(read_file(file)?);
    }
    add_pairs(&mut values, given.all(&flags::PARAM).filter(is_outside_project))?;
    for (name, value) in &values {
        secrets::observe_run_parameter(name, value);
    }
    for name in secret_names(given) {
        values.insert(name.text.to_owned(), secret(name)?.into());
    }
    Ok(values)
}

fn read_file(value: Value<'_>) -> Result<Map> {
    params::read_file(&value.path(Path::new(value.text))).map_err(|error| value.invalid(error))
}

fn add_pairs<'a>(values: &mut Map, pairs: impl Iterator<Item = Value<'a>>) -> Result<()> {
    for pair in pairs {
        let (name, text) = pair.pair().ok_or_else(|| {
            pair.invalid(
                "expected name:value; text with a comma needs JSON quotes, as in 'name:\"a,b\"'",
            )
        })?;
        let invalid = |error: crate::error::Error| {
            pair.locate(error.context(format_args!("invalid --param {name}")))
        };
        values.insert(name.to_owned(), params::parse_value(text).map_err(invalid)?);
    }
    Ok(())
}

pub fn bindings(given: &Given, values: &Map) -> Result<Bindings> {
    let mut bindings = Bindings::default();
    for value in given.list(&flags::PARAM_BIND) {
        bindings.add(value.text, values).map_err(|error| value.locate(error))?;
    }
    Ok(bindings)
}

/// A `--secret` adds to the project's, of which an environment's list replaces the top level's.
fn secret_names(given: &Given) -> impl Iterator<Item = Value<'_>> {
    let is_replaced = given.has(&flags::SECRET, Origin::Environment);
    given.all(&flags::SECRET).filter(move |value| !(is_replaced && value.origin == Origin::Project))
}

fn secret(name: Value<'_>) -> Result<String> {
    if name.text.contains(['=', ':']) {
        return Err(name.invalid("give the name of an environment variable, not a value"));
    }
    // CI systems give a secret that they withhold as an empty variable.
    let value = env::var(name.text).ok().filter(|value| !value.is_empty());
    value.ok_or_else(|| {
        name.invalid(format_args!("the environment variable {} is not set, or is empty", name.text))
    })
}

/// A flag that is malformed adds nothing here; its own reader refuses it.
pub fn declare_secrets(given: &Given) {
    for value in secret_names(given).flat_map(secret) {
        secrets::declare(&value);
    }
    let declare_each = |json: &str, declare: fn(&str, &str)| {
        for (name, value) in serde_json::from_str::<Map>(json).unwrap_or_default() {
            declare(&name, value.as_str().unwrap_or_default());
        }
    };
    for (option, json) in given.all(&flags::RUNTIME_OPTION).filter_map(Value::pair) {
        if matches!(option, "headers" | "cookies") {
            declare_each(json, secrets::declare_runtime_header);
        }
    }
    for value in given.all(&flags::POLICY_HTTP_DEFAULT_HEADERS) {
        declare_each(value.text, secrets::declare_header);
    }
}
