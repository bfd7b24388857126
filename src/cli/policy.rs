//! From flags to what scripts may reach: files, HTTP and a browser.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use super::Arguments;
use super::flags::{self, Flag};
use crate::error::{Error, Result};
use crate::fql::Services;
use crate::net::{Client, HostRule, Policy};
use crate::sandbox::{KeptFiles, Sandbox};

/// Checks the policy flags. Nothing is connected or started here.
pub fn services(arguments: &Arguments) -> Result<Services> {
    let services =
        Services::default().with(sandbox(arguments)?).with(Client::new(http(arguments)?));
    #[cfg(feature = "browser")]
    let services = services.with(browser(arguments)?);
    Ok(services)
}

#[cfg(feature = "browser")]
fn browser(arguments: &Arguments) -> Result<crate::html::SharedBrowser> {
    let is_typed = |flag| arguments.is_typed(flag);
    // Either flag overrides the other one's variable.
    let value = |flag, other| {
        arguments
            .given(flag)
            .filter(|text| !text.is_empty() && (is_typed(flag) || !is_typed(other)))
    };
    let (address, program) =
        (value(&flags::CDP, &flags::BROWSER), value(&flags::BROWSER, &flags::CDP));
    if address.is_some() && program.is_some() && is_typed(&flags::CDP) {
        return Err(Error::usage("--cdp and --browser cannot be used together"));
    }
    Ok(crate::html::SharedBrowser::new(crate::html::BrowserChoice::new(address, program)?))
}

pub fn kept_files(arguments: &Arguments) -> KeptFiles {
    let root = arguments.text(&flags::POLICY_FS_ROOT);
    KeptFiles::new(root, arguments.switch(&flags::POLICY_FS_READ_ONLY))
}

fn sandbox(arguments: &Arguments) -> Result<Sandbox> {
    let root = arguments.text(&flags::POLICY_FS_ROOT);
    if root.trim().is_empty() {
        return Err(Error::usage("--policy-fs-root cannot be empty"));
    }
    let sandbox = Sandbox::new(root, arguments.switch(&flags::POLICY_FS_READ_ONLY));
    if arguments.is_set(&flags::POLICY_FS_ROOT) {
        sandbox.check_root().map_err(|error| format!("filesystem policy: {root}: {error}"))?;
    }
    Ok(sandbox)
}

pub fn http(arguments: &Arguments) -> Result<Policy> {
    let number = |flag| usize::try_from(arguments.positive(flag)).unwrap_or(usize::MAX);
    let size = |limit, unlimited| {
        is_lifted(arguments, limit, unlimited)
            .map(|lifted| if lifted { usize::MAX } else { number(limit) })
    };
    let timeout = match arguments.duration(&flags::POLICY_HTTP_TIMEOUT) {
        _ if is_lifted(arguments, &flags::POLICY_HTTP_TIMEOUT, &flags::POLICY_HTTP_NO_TIMEOUT)? => {
            None
        }
        Duration::ZERO => Policy::default().timeout,
        timeout => Some(timeout),
    };
    let blocked_request_headers =
        list(arguments, &flags::POLICY_HTTP_BLOCKED_REQUEST_HEADERS, token)?;
    Ok(Policy {
        allowed_schemes: list(arguments, &flags::POLICY_HTTP_ALLOWED_SCHEMES, token)?,
        allowed_methods: list(arguments, &flags::POLICY_HTTP_ALLOWED_METHODS, token)?,
        allowed_hosts: list(arguments, &flags::POLICY_HTTP_ALLOWED_HOSTS, HostRule::parse)?,
        blocked_hosts: list(arguments, &flags::POLICY_HTTP_BLOCKED_HOSTS, HostRule::parse)?,
        allow_localhost: arguments.switch(&flags::POLICY_HTTP_ALLOW_LOCALHOST),
        allow_private_networks: arguments.switch(&flags::POLICY_HTTP_ALLOW_PRIVATE_NETWORKS),
        allow_link_local: arguments.switch(&flags::POLICY_HTTP_ALLOW_LINK_LOCAL),
        default_headers: default_headers(arguments, &blocked_request_headers)?,
        blocked_request_headers,
        timeout,
        max_request_size: size(
            &flags::POLICY_HTTP_MAX_REQUEST_SIZE,
            &flags::POLICY_HTTP_UNLIMITED_REQUEST_SIZE,
        )?,
        max_response_size: size(
            &flags::POLICY_HTTP_MAX_RESPONSE_SIZE,
            &flags::POLICY_HTTP_UNLIMITED_RESPONSE_SIZE,
        )?,
        max_response_header_size: number(&flags::POLICY_HTTP_MAX_RESPONSE_HEADER_SIZE),
        follow_redirects: arguments.switch(&flags::POLICY_HTTP_FOLLOW_REDIRECTS),
        max_redirects: number(&flags::POLICY_HTTP_MAX_REDIRECTS),
        connections: Default::default(),
    })
}

fn is_lifted(arguments: &Arguments, limit: &'static Flag, lift: &'static Flag) -> Result<bool> {
    if arguments.switch(lift) && arguments.is_set(limit) {
        return Err(Error::usage(format!(
            "--{} cannot be combined with --{}",
            lift.name, limit.name
        )));
    }
    Ok(arguments.switch(lift))
}

/// A blank entry is an error: an allow list that came out empty would allow every host.
fn list<T>(
    arguments: &Arguments,
    flag: &'static Flag,
    parse: fn(&str) -> Result<T, &'static str>,
) -> Result<Vec<T>> {
    let entry = |entry: &str| {
        let shown = entry.rsplit('@').next().unwrap_or(entry);
        parse(entry.trim()).map_err(|why| misconfigured(flag, shown, why))
    };
    arguments.list(flag).into_iter().map(entry).collect()
}

fn token(name: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "!#$%&'+-.^_`|~".contains(c);
    match name {
        _ if name.contains('*') => Err("wildcards are not supported"),
        _ if name.is_empty() || !name.chars().all(is_allowed) => Err("must be a single name"),
        _ => Ok(name.to_owned()),
    }
}

fn default_headers(arguments: &Arguments, blocked: &[String]) -> Result<Vec<(String, String)>> {
    let flag = &flags::POLICY_HTTP_DEFAULT_HEADERS;
    let Some(json) = arguments.given(flag) else { return Ok(Vec::new()) };
    let headers: BTreeMap<String, String> = serde_json::from_str(json)
        .map_err(|_| format!("invalid --{}: expected a JSON object of string values", flag.name))?;
    for (name, value) in &headers {
        let is_blocked = blocked.iter().any(|blocked| blocked.eq_ignore_ascii_case(name));
        let conflict = is_blocked.then_some("default header is also configured as blocked");
        if let Some(why) = Policy::header_fault(name, value).or(conflict) {
            return Err(misconfigured(flag, name, why));
        }
    }
    Ok(headers.into_iter().collect())
}

fn misconfigured(flag: &Flag, entry: &str, why: impl Display) -> Error {
    Error::usage(format!(
        "HTTP policy: http: invalid policy configuration: --{} {entry:?}: {why}",
        flag.name
    ))
}
