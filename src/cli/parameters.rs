//! From flags to the parameters of scripts, and to the secrets that no output may show.

use std::env;

use super::{Arguments, flags};
use crate::case::params;
use crate::data::Map;
use crate::error::{Error, Result};
use crate::secrets;

/// The files in order, then `--param` over them, then `--secret`.
pub fn values(arguments: &Arguments) -> Result<Map> {
    let mut values = Map::new();
    for file in arguments.list(&flags::PARAM_FILE) {
        values
            .extend(params::read_file(file).map_err(|why| format!("invalid --param-file: {why}"))?);
    }
    let pairs = arguments.pairs(&flags::PARAM).ok_or_else(|| Error::usage(
        "invalid --param: expected name:value; text with a comma needs JSON quotes, as in 'name:\"a,b\"'",
    ))?;
    for (name, text) in pairs {
        let value =
            params::parse_value(text).map_err(|why| format!("invalid --param {name}: {why}"))?;
        values.insert(name.to_owned(), value);
    }
    for (name, value) in &values {
        secrets::observe_run_parameter(name, value);
    }
    for name in arguments.list(&flags::SECRET) {
        values.insert(name.to_owned(), secret(name)?.into());
    }
    Ok(values)
}

fn secret(name: &str) -> Result<String> {
    if name.contains(['=', ':']) {
        return Err(Error::usage(
            "invalid --secret: give the name of an environment variable, not a value",
        ));
    }
    // CI systems give a secret that they withhold as an empty variable.
    let value = env::var(name).ok().filter(|value| !value.is_empty());
    value.ok_or_else(|| {
        Error::usage(format!(
            "invalid --secret: the environment variable {name} is not set, or is empty"
        ))
    })
}

/// A flag that is malformed adds nothing here; its own reader refuses it.
pub fn declare_secrets(arguments: &Arguments) {
    for value in arguments.list(&flags::SECRET).into_iter().flat_map(secret) {
        secrets::declare(&value);
    }
    let declare_each = |json: &str, declare: fn(&str, &str)| {
        for (name, value) in serde_json::from_str::<Map>(json).unwrap_or_default() {
            declare(&name, value.as_str().unwrap_or_default());
        }
    };
    for (option, json) in arguments.pairs(&flags::RUNTIME_OPTION).unwrap_or_default() {
        if matches!(option, "headers" | "cookies") {
            declare_each(json, secrets::declare_runtime_header);
        }
    }
    if let Some(json) = arguments.given(&flags::POLICY_HTTP_DEFAULT_HEADERS) {
        declare_each(json, secrets::declare_header);
    }
}
