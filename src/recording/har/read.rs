//! Reading a HAR file, be it Lab's, a browser's or Playwright's.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use super::{BASE64, VERSION};
use crate::data::{self, Data};
use crate::error::{Error, Result};
use crate::fql::DateTime;
use crate::limits::MIB;
use crate::net::{Url, form, header};
use crate::recording::chance::Draws;
use crate::recording::entry::{
    self, Answer, Entry, Headers, NO_TEST, Recording, Reply, Sent, Take,
};
use crate::recording::recipe::{Recipe, Recipes};
use crate::{date_layout, text};

/// Gives the content of a file beside the recording. Playwright may keep each body in one.
pub type ReadBeside<'a> = &'a dyn Fn(&str) -> Result<Vec<u8>>;

#[derive(Deserialize)]
#[serde(expecting = "an object with `log`")]
struct File {
    log: Log,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `entries`")]
struct Log {
    entries: Vec<Item>,
    #[serde(default, rename = "_lab")]
    lab: Data,
}

/// An entry is read as soon as it is parsed, since its tree is many times its size.
#[derive(Deserialize)]
#[serde(from = "Data")]
enum Item {
    Read(Result<Option<Box<(Entry, Data)>>>),
    /// Its bodies are in other files.
    Unread(Data),
}

impl From<Data> for Item {
    fn from(item: Data) -> Self {
        let holders = [&item["request"]["postData"], &item["response"]["content"]];
        if holders.iter().any(|holder| holder["_file"].is_string()) {
            return Self::Unread(item);
        }
        Self::Read(entry(item, &|_| Ok(Vec::new())))
    }
}

pub fn read(bytes: &[u8], beside: ReadBeside<'_>) -> Result<Recording> {
    if bytes.starts_with(b"PK\x03\x04") {
        return Err(Error::usage("it is a ZIP archive").note("unpack it, and name the HAR in it"));
    }
    let decoded;
    let text = match str::from_utf8(bytes) {
        Ok(text) => text.trim_start_matches('\u{feff}'),
        Err(_) => {
            decoded = text::decode(bytes).map_err(Error::usage)?;
            &decoded
        }
    };
    let Log { entries, lab } = data::from_browser_json::<File>(text).map_err(unreadable)?.log;
    let mut recording = Recording { is_foreign: lab.is_null(), ..Recording::default() };
    if !recording.is_foreign {
        recording.takes = tests(&lab)?;
    }
    for (item, number) in entries.into_iter().zip(1..) {
        let read = match item {
            Item::Read(read) => read,
            Item::Unread(item) => entry(item, beside),
        };
        let read = read.map_err(|error| error.context(format_args!("entry {number}")))?;
        let Some((entry, tests)) = read.map(|both| *both) else { continue };
        let (entry, mut tests) = (Arc::new(entry), texts(&tests).peekable());
        let no_test = tests.peek().is_none().then_some(NO_TEST);
        for test in tests.chain(no_test) {
            recording.takes.entry(test.to_owned()).or_default().entries.push(Arc::clone(&entry));
        }
    }
    Ok(recording)
}

fn unreadable(error: serde_json::Error) -> Error {
    let what = match error.classify() {
        serde_json::error::Category::Eof if error.column() == 0 && error.line() == 1 => {
            return Error::usage("it is empty");
        }
        serde_json::error::Category::Eof => "it is cut short",
        _ => "it is not HAR",
    };
    Error::usage(error).context(what)
}

fn items(list: &Data) -> impl Iterator<Item = &Data> {
    list.as_array().into_iter().flatten()
}

fn texts(list: &Data) -> impl Iterator<Item = &str> {
    items(list).filter_map(Data::as_str)
}

/// Their takes, with no entries yet.
fn tests(lab: &Data) -> Result<BTreeMap<String, Take>> {
    if lab["version"].as_u64() != Some(VERSION) {
        let version = text::abbreviate(&lab["version"].to_string(), 20);
        return Err(Error::usage(format_args!(
            "its format is version {version}, and this Lab reads version {VERSION}"
        ))
        .note("use a newer Lab"));
    }
    let mut takes = BTreeMap::new();
    for (test, own) in lab["tests"].as_object().into_iter().flatten() {
        let bad_time =
            || Error::usage(format_args!("`now` of {test} has something that is no time"));
        let times = texts(&own["now"]).map(|text| time(text).ok_or_else(bad_time));
        let draws = Draws {
            times: times.collect::<Result<_>>()?,
            seed: own["seed"].as_u64(),
            tokens: texts(&own["tokens"]).map(String::from).collect(),
        };
        let issued = texts(&own["issued"]).map(String::from).collect();
        let mut recipes = Recipes::new();
        for (stand_in, recipe) in own["parameters"].as_object().into_iter().flatten() {
            recipes.insert(stand_in.clone(), Recipe::from_data(recipe));
        }
        takes.insert(test.clone(), Take { entries: Vec::new(), draws, issued, recipes });
    }
    Ok(takes)
}

fn time(text: &str) -> Option<DateTime> {
    let (civil, offset) = date_layout::parse(date_layout::RFC_3339, text).ok()?;
    Some(DateTime::from_civil(civil, offset))
}

/// With its `_tests`. Nothing for one that no request can match.
fn entry(mut item: Data, beside: ReadBeside<'_>) -> Result<Option<Box<(Entry, Data)>>> {
    let is_foreign = item["_tests"].is_null();
    let lacks = |key| Error::usage(format_args!("it lacks `{key}`"));
    let method = item["request"]["method"].as_str().ok_or_else(|| lacks("request.method"))?;
    if method.is_empty() || !method.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        return Err(Error::usage(format_args!("{:?} is no method", text::abbreviate(method, 40))));
    }
    let method = method.to_ascii_uppercase();
    let written = item["request"]["url"].as_str().ok_or_else(|| lacks("request.url"))?;
    let url = match Url::parse(written) {
        Ok(url) if url.is_http() => url.without_fragment().to_string(),
        Ok(_) => return Ok(None),
        // A stand-in has taken the place of its port.
        Err(_) if !is_foreign => written.to_owned(),
        Err(error) => return Err(Error::usage(error).context("request.url")),
    };
    let status = item["response"]["status"].as_i64().ok_or_else(|| lacks("response.status"))?;

    let mut post_data = item["request"]["postData"].take();
    let body = match content(&mut post_data, "_encoding", beside)? {
        Some(Content::Text(text)) if !text.is_empty() => text.into(),
        Some(Content::Bytes(bytes)) => bytes,
        _ => form::encode(pairs(&post_data["params"])?).into(),
    };
    let sent = Sent { method, url, headers: headers(&item["request"])?, body };
    let answer = match u16::try_from(status) {
        Ok(status @ 100..=999) => reply(status, &sent, &mut item["response"], is_foreign, beside)?,
        // A browser also lists what was cancelled or still under way.
        _ if is_foreign => return Ok(None),
        _ => Answer::Failure(item["response"]["_failureText"].as_str().unwrap_or("failed").into()),
    };
    let time = item["startedDateTime"].as_str().and_then(time);
    let time = time.and_then(|time| jiff::Timestamp::from_nanosecond(time.nanoseconds()).ok());
    let entry = Entry { time, sent, answer, is_asset: item["_asset"] == true };
    Ok(Some(Box::new((entry, item["_tests"].take()))))
}

fn reply(
    status: u16,
    sent: &Sent,
    response: &mut Data,
    is_foreign: bool,
    beside: ReadBeside<'_>,
) -> Result<Answer> {
    let mut reply = Reply { status, headers: headers(response)?, body: Arc::default() };
    if is_foreign {
        let media_type = response["content"]["mimeType"].as_str().filter(|it| it.contains('/'));
        let location = response["redirectURL"].as_str().filter(|url| !url.is_empty());
        for (name, value) in [("content-type", media_type), ("location", location)] {
            if let (Some(value), None) = (value, reply.header(name)) {
                reply.headers.push((name.into(), value.into()));
            }
        }
    }
    let body = match content(&mut response["content"], "encoding", beside)? {
        Some(Content::Text(text)) if is_foreign => as_it_was_sent(text, &mut reply),
        Some(Content::Text(text)) => text.into(),
        Some(Content::Bytes(bytes)) => bytes,
        None => Vec::new(),
    };
    // The browser had the page in its cache, and has saved it from there.
    let is_cached = is_foreign && status == 304;
    if is_cached {
        reply.status = 200;
    }
    let has_none = sent.method == "HEAD" || matches!(status, 100..200 | 204 | 300..400);
    let size = response["content"]["size"].as_i64();
    let has_some = match size {
        // The size is not known.
        Some(-1) => reply.header("content-length") != Some("0"),
        size => size.is_some_and(|size| size > 0),
    };
    let is_left_out = body.is_empty() && (is_cached || has_some && !has_none);
    // Firefox keeps one MiB of a body, give or take the bytes of a character.
    let is_cut = body.len().abs_diff(MIB) < 4 && size > Some(body.len() as i64 + 4);
    reply.body = body.into();
    Ok(if is_left_out || is_cut { Answer::WithoutBody(reply) } else { Answer::Reply(reply) })
}

/// Other programs save a text decoded, whatever encoding its header or its markup names.
fn as_it_was_sent(text: String, reply: &mut Reply) -> Vec<u8> {
    let declared = header::charset(reply.content_type());
    if declared.map_or(text.is_ascii(), |encoding| encoding == encoding_rs::UTF_8) {
        return text.into();
    }
    if let Some(declared) = declared
        && let (bytes, used, false) = declared.encode(&text)
        && used == declared
    {
        return bytes.into_owned();
    }
    let essence = header::essence(reply.content_type());
    if !essence.is_empty() && (declared.is_some() || !essence.ends_with("json")) {
        entry::set_header(&mut reply.headers, "content-type", essence + "; charset=utf-8");
    }
    text.into()
}

enum Content {
    Text(String),
    Bytes(Vec<u8>),
}

fn content(
    holder: &mut Data,
    encoding_key: &str,
    beside: ReadBeside<'_>,
) -> Result<Option<Content>> {
    if let Some(name) = holder["_file"].as_str() {
        return Ok(Some(Content::Bytes(beside(name)?)));
    }
    let text = match holder.get_mut("text").map(Data::take) {
        Some(Data::String(text)) => text,
        None | Some(Data::Null) => return Ok(None),
        Some(_) => return Err(Error::usage("the `text` of a body must be a string")),
    };
    match holder[encoding_key].as_str().unwrap_or_default() {
        "" => Ok(Some(Content::Text(text))),
        BASE64 => match BASE64_STANDARD.decode(text) {
            Ok(bytes) => Ok(Some(Content::Bytes(bytes))),
            Err(error) => Err(Error::usage(error).context("a body is not base64")),
        },
        other => Err(Error::usage(format_args!("a body has the unknown encoding {other:?}"))),
    }
}

fn pairs(list: &Data) -> Result<Vec<(&str, &str)>> {
    let pairs = items(list)
        .map(|pair| Some((pair["name"].as_str()?, pair["value"].as_str().unwrap_or_default())));
    let pairs = pairs.collect::<Option<_>>().filter(|_| list.is_array() || list.is_null());
    pairs.ok_or_else(|| Error::usage("headers and parameters must be lists of `name` and `value`"))
}

/// Those of HTTP/2 that start with `:` are left out. Firefox joins cookies with line ends.
fn headers(message: &Data) -> Result<Headers> {
    let mut headers = Headers::new();
    for (name, values) in pairs(&message["headers"])? {
        if !name.starts_with(':') {
            headers.extend(values.split('\n').map(|value| (name.to_owned(), value.to_owned())));
        }
    }
    Ok(headers)
}
