//! `WEB::ROBOTS`: the rules of a robots.txt (RFC 9309), and which of them decides for a path.

use std::borrow::Cow;
use std::fmt::Write;

use crate::fql::{Array, Call, Error, Result, Text, Value};
use crate::limits;
use crate::net::split_scheme;
use crate::pattern::match_stars;

#[derive(Default)]
struct Group {
    agents: Vec<Value>,
    allow: Vec<Value>,
    disallow: Vec<Value>,
    crawl_delay: Option<f64>,
    /// After a rule, the next `User-agent` starts another group.
    has_rules: bool,
}

pub fn parse(call: &Call<'_>) -> Result<Value> {
    // A stray byte in a comment must not cost the rules.
    let (text, ..) = encoding_rs::UTF_8.decode(call.bytes(0)?);
    let (mut groups, mut sitemaps, mut host) = (Vec::<Group>::new(), Vec::new(), Value::None);
    for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
        limits::check()?;
        let invalid = |why| Error::script(format_args!("invalid robots.txt: line {number}: {why}"));
        let line = line.split('#').next().unwrap_or_default();
        let Some((name, value)) = line.split_once(':') else { continue };
        let value = value.trim();
        let filled = Some(value).filter(|value| !value.is_empty()).map(Value::from);
        match (name.trim().to_ascii_lowercase().as_str(), groups.last_mut()) {
            ("user-agent", _) if value.is_empty() => {
                return Err(invalid("user-agent must not be empty"));
            }
            ("user-agent", Some(group)) if !group.has_rules => group.agents.push(value.into()),
            ("user-agent", _) => {
                groups.push(Group { agents: vec![value.into()], ..Group::default() })
            }
            ("allow", Some(group)) => {
                group.allow.extend(filled);
                group.has_rules = true;
            }
            ("disallow", Some(group)) => {
                group.disallow.extend(filled);
                group.has_rules = true;
            }
            ("crawl-delay", Some(group)) => {
                let delay = value.parse().ok().filter(|delay: &f64| delay.is_finite());
                group.crawl_delay =
                    Some(delay.ok_or_else(|| invalid("crawl-delay must be numeric"))?);
                group.has_rules = true;
            }
            ("sitemap", _) => sitemaps.extend(filled),
            ("host", _) => host = filled.unwrap_or(host),
            _ => {}
        }
    }
    let groups = groups.into_iter().map(|group| {
        Value::object([
            ("userAgents", group.agents.into()),
            ("allow", group.allow.into()),
            ("disallow", group.disallow.into()),
            ("crawlDelay", group.crawl_delay.into()),
        ])
    });
    Ok(Value::object([("groups", groups.collect()), ("sitemaps", sitemaps.into()), ("host", host)]))
}

fn not_parsed(call: &Call<'_>) -> Error {
    call.wrong_type(0, "what WEB::ROBOTS::PARSE gives")
}

/// The list under `key` of the first argument or of one of its groups. NONE is an empty one.
fn list(call: &Call<'_>, owner: &Value, key: &str) -> Result<Array> {
    match owner.as_object().ok_or_else(|| not_parsed(call))?.get(key) {
        Some(Value::Array(items)) => Ok(items),
        // Without its groups, any object would allow everything.
        None | Some(Value::None) if key != "groups" => Ok(Array::new(Vec::new())),
        _ => Err(not_parsed(call)),
    }
}

pub fn sitemaps(call: &Call<'_>) -> Result<Value> {
    Ok(list(call, call.value(0), "sitemaps")?.to_vec().into())
}

struct Rule {
    pattern: Text,
    /// The longer rule wins, and of two as long the one that allows.
    length: usize,
    allows: bool,
}

/// The rule that decides, if any does, and the user agent whose groups were read.
fn decide<'a>(call: &Call<'a>) -> Result<(Option<Rule>, &'a str)> {
    let all = list(call, call.value(0), "groups")?;
    let path = comparable(path_and_query(call.string(1)?));
    let given = call.optional(2, Call::string)?.map(str::trim).filter(|agent| !agent.is_empty());
    let mut agent = given.unwrap_or("*");
    if path.split('?').next() == Some("/robots.txt") {
        return Ok((None, agent));
    }
    let mut groups = groups_for(call, &all, agent, str::trim)?;
    if groups.is_empty() {
        groups = groups_for(call, &all, without_version(agent), str::trim)?;
    }
    if groups.is_empty() {
        groups = groups_for(call, &all, without_version(agent), without_version)?;
    }
    if groups.is_empty() {
        groups = groups_for(call, &all, "*", str::trim)?;
        agent = if groups.is_empty() { agent } else { "*" };
    }
    let mut best: Option<Rule> = None;
    for group in &groups {
        for (key, allows) in [("allow", true), ("disallow", false)] {
            for pattern in list(call, group, key)?.items().iter() {
                limits::check()?;
                let Value::String(pattern) = pattern else { return Err(not_parsed(call)) };
                if let Some(length) = matched_length(pattern, &path)
                    && best
                        .as_ref()
                        .is_none_or(|best| (length, allows) > (best.length, best.allows))
                {
                    best = Some(Rule { pattern: pattern.clone(), length, allows });
                }
            }
        }
    }
    Ok((best, agent))
}

/// `ShopBot` of `ShopBot/2.0 (+https://shop.test)`.
fn without_version(agent: &str) -> &str {
    agent.split('/').next().unwrap_or(agent).trim()
}

/// The groups that name `agent`. `part` gives what counts of a group's name.
fn groups_for(
    call: &Call<'_>,
    all: &Array,
    agent: &str,
    part: fn(&str) -> &str,
) -> Result<Vec<Value>> {
    let is_agent =
        |name: &Value| name.as_str().is_some_and(|name| part(name).eq_ignore_ascii_case(agent));
    let mut groups = Vec::new();
    for group in all.items().iter() {
        if list(call, group, "userAgents")?.items().iter().any(is_agent) {
            groups.push(group.clone());
        }
    }
    Ok(groups)
}

pub fn allows(call: &Call<'_>) -> Result<Value> {
    Ok(decide(call)?.0.is_none_or(|rule| rule.allows).into())
}

pub fn explain(call: &Call<'_>) -> Result<Value> {
    let (rule, agent) = decide(call)?;
    let allows = rule.as_ref().map(|rule| rule.allows);
    Ok(Value::object([
        ("allowed", allows.unwrap_or(true).into()),
        ("directive", allows.map(|allows| if allows { "allow" } else { "disallow" }).into()),
        ("pattern", rule.map(|rule| rule.pattern).into()),
        ("userAgent", agent.into()),
    ]))
}

fn path_and_query(target: &str) -> &str {
    let target = target.trim().split('#').next().unwrap_or_default();
    match split_scheme(target).and_then(|(_, rest)| rest.strip_prefix("//")) {
        Some(rest) => rest.find(['/', '?']).map_or("", |start| &rest[start..]),
        None => target,
    }
}

/// One spelling for each path: it starts with `/`, and has escapes only where it needs them.
fn comparable(path: &str) -> Cow<'_, str> {
    let is_literal = |byte: u8| byte.is_ascii_graphic() && byte != b'%';
    if path.starts_with('/') && path.bytes().all(is_literal) {
        return path.into();
    }
    let mut out = String::from(if path.starts_with('/') { "" } else { "/" });
    let mut rest = path.as_bytes();
    while let [first, after @ ..] = rest {
        let digit = |index: usize| char::from(*after.get(index)?).to_digit(16);
        let (byte, is_plain, length) = match (first, digit(0), digit(1)) {
            (b'%', Some(high), Some(low)) => {
                let byte = (high * 16 + low) as u8;
                (byte, byte.is_ascii_alphanumeric() || b"-._~".contains(&byte), 3)
            }
            _ => (*first, is_literal(*first), 1),
        };
        if is_plain {
            out.push(byte.into());
        } else {
            let _ = write!(out, "%{byte:02X}");
        }
        rest = &rest[length..];
    }
    out.into()
}

/// If `pattern` matches the start of `path`, how many bytes it spells out.
fn matched_length(pattern: &str, path: &str) -> Option<usize> {
    let pattern = comparable(Some(pattern.trim()).filter(|pattern| !pattern.is_empty())?);
    let pattern =
        pattern.strip_suffix('$').map_or_else(|| [&pattern, "*"].concat().into(), Cow::from);
    match_stars(&pattern, path)?;
    Some(pattern.len() - pattern.matches('*').count() - 2 * pattern.matches('%').count())
}
