//! From flags to what scripts may reach: files, HTTP and a browser.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use super::flags::{self, Flag};
use super::given::Given;
use crate::error::{Error, Result};
use crate::fql::Services;
use crate::net::{Client, HostRule, Policy};
use crate::sandbox::Sandbox;

/// Checks the policy flags. Nothing is connected or started here.
pub fn services(given: &Given) -> Result<Services> {
    let services = Services::default().with(sandbox(given)?);
    let policy = http(given)?;
    #[cfg(feature = "browser")]
    let services = services.with(browser(given, &policy)?).with(crate::html::browser::Pace {
        timeout: given.duration(&flags::ACTION_TIMEOUT),
        slow_motion: given.duration(&flags::SLOW_MO),
    });
    Ok(services.with(Client::new(policy)))
}

#[cfg(feature = "browser")]
fn browser(given: &Given, policy: &Policy) -> Result<crate::html::SharedBrowser> {
    // The one from the stronger origin wins. Of two variables, the address does.
    let value = |flag, other| {
        given.last(flag).filter(|it| !it.text.is_empty() && Some(it.origin) >= given.origin(other))
    };
    let (address, program) =
        (value(&flags::CDP, &flags::BROWSER), value(&flags::BROWSER, &flags::CDP));
    if let Some(address) =
        address.filter(|it| program.is_some() && it.origin != super::given::Origin::Variable)
    {
        return Err(address.locate(Error::usage("--cdp and --browser cannot be used together")));
    }
    let program = program.map(|value| super::runtime::program_path(value, value.text));
    let choice =
        crate::html::BrowserChoice::new(address.map(|value| value.text), program.as_deref())?;
    let is_headed = given.switch(&flags::HEADED);
    let mut arguments = Vec::new();
    for value in given.list(&flags::BROWSER_ARG).filter(|value| !value.text.is_empty()) {
        if !value.text.starts_with('-') {
            return Err(value.invalid("write the browser's flag whole, as --browser-arg=--lang=nb"));
        }
        arguments.push(value.text.to_owned());
    }
    // What the project sets for a browser of its own does not stand in the way of a typed --cdp.
    for (flag, is_used) in
        [(&flags::HEADED, is_headed), (&flags::BROWSER_ARG, !arguments.is_empty())]
    {
        if let Some(address) = address.filter(|it| is_used && given.origin(flag) >= Some(it.origin))
        {
            return Err(address.locate(Error::usage(format_args!(
                "--{} is for a browser that Lab starts, and cannot be used with --cdp",
                flag.name
            ))));
        }
    }
    let connections = policy.connections.clone();
    let fails_on_page_error = given.switch(&flags::FAIL_ON_PAGE_ERROR);
    let options =
        crate::html::BrowserOptions { is_headed, arguments, fails_on_page_error, connections };
    crate::html::SharedBrowser::new(choice, options)
}

/// The working folder if there is no project.
pub fn project_folder(given: &Given) -> PathBuf {
    if given.project_folder.as_os_str().is_empty() {
        ".".into()
    } else {
        given.project_folder.clone()
    }
}

/// A project's scripts find the same files from whichever of its folders Lab starts.
pub fn root(given: &Given) -> PathBuf {
    given.path(&flags::POLICY_FS_ROOT).unwrap_or_else(|| project_folder(given))
}

fn sandbox(given: &Given) -> Result<Sandbox> {
    let sandbox = Sandbox::new(root(given), given.switch(&flags::POLICY_FS_READ_ONLY));
    let Some(value) = given.last(&flags::POLICY_FS_ROOT) else { return Ok(sandbox) };
    if value.text.trim().is_empty() {
        return Err(value.locate(Error::usage("--policy-fs-root cannot be empty")));
    }
    let unusable = |error| Error::usage(format_args!("filesystem policy: {}: {error}", value.text));
    sandbox.check_root().map_err(|error| value.locate(unusable(error)))?;
    Ok(sandbox)
}

pub fn http(given: &Given) -> Result<Policy> {
    let number = |flag| given.amount(flag);
    let size = |limit, unlimited| {
        is_lifted(given, limit, unlimited)
            .map(|lifted| if lifted { usize::MAX } else { number(limit) })
    };
    let timeout = match given.duration(&flags::POLICY_HTTP_TIMEOUT) {
        _ if is_lifted(given, &flags::POLICY_HTTP_TIMEOUT, &flags::POLICY_HTTP_NO_TIMEOUT)? => None,
        Duration::ZERO => Policy::default().timeout,
        timeout => Some(timeout),
    };
    let blocked_request_headers = list(given, &flags::POLICY_HTTP_BLOCKED_REQUEST_HEADERS, token)?;
    Ok(Policy {
        connections: super::connections::settings(given)?,
        allowed_schemes: list(given, &flags::POLICY_HTTP_ALLOWED_SCHEMES, token)?,
        allowed_methods: list(given, &flags::POLICY_HTTP_ALLOWED_METHODS, token)?,
        allowed_hosts: list(given, &flags::POLICY_HTTP_ALLOWED_HOSTS, HostRule::parse)?,
        blocked_hosts: list(given, &flags::POLICY_HTTP_BLOCKED_HOSTS, HostRule::parse)?,
        allow_localhost: given.switch(&flags::POLICY_HTTP_ALLOW_LOCALHOST),
        allow_private_networks: given.switch(&flags::POLICY_HTTP_ALLOW_PRIVATE_NETWORKS),
        allow_link_local: given.switch(&flags::POLICY_HTTP_ALLOW_LINK_LOCAL),
        default_headers: default_headers(given, &blocked_request_headers)?,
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
        follow_redirects: given.switch(&flags::POLICY_HTTP_FOLLOW_REDIRECTS),
        max_redirects: number(&flags::POLICY_HTTP_MAX_REDIRECTS),
    })
}

fn is_lifted(given: &Given, limit: &'static Flag, lift: &'static Flag) -> Result<bool> {
    if given.origin(limit) > given.origin(lift) {
        return Ok(false);
    }
    if given.switch(lift) && given.origin(limit) == given.origin(lift) {
        return Err(Error::usage(format!(
            "--{} cannot be combined with --{}",
            lift.name, limit.name
        )));
    }
    Ok(given.switch(lift))
}

/// A blank entry is an error: an allow list that came out empty would allow every host.
fn list<T>(
    given: &Given,
    flag: &'static Flag,
    parse: fn(&str) -> Result<T, &'static str>,
) -> Result<Vec<T>> {
    let entry = |entry: &str| {
        let shown = entry.rsplit('@').next().unwrap_or(entry);
        parse(entry.trim()).map_err(|why| misconfigured(flag, shown, why))
    };
    if !given.is_set(flag) {
        return flag.default.split_terminator(',').map(entry).collect();
    }
    given.list(flag).map(|value| entry(value.text).map_err(|error| value.locate(error))).collect()
}

fn token(name: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "!#$%&'+-.^_`|~".contains(c);
    match name {
        _ if name.contains('*') => Err("wildcards are not supported"),
        _ if name.is_empty() || !name.chars().all(is_allowed) => Err("must be a single name"),
        _ => Ok(name.to_owned()),
    }
}

fn default_headers(given: &Given, blocked: &[String]) -> Result<Vec<(String, String)>> {
    let flag = &flags::POLICY_HTTP_DEFAULT_HEADERS;
    let Some(json) = given.last(flag) else { return Ok(Vec::new()) };
    let headers: BTreeMap<String, String> = serde_json::from_str(json.text)
        .map_err(|_| json.invalid("expected a JSON object of string values"))?;
    for (name, value) in &headers {
        let is_blocked = blocked.iter().any(|blocked| blocked.eq_ignore_ascii_case(name));
        let conflict = is_blocked.then_some("default header is also configured as blocked");
        if let Some(why) = Policy::header_fault(name, value).or(conflict) {
            return Err(json.locate(misconfigured(flag, name, why)));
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
