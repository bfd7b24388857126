//! Writing a recording, with every field that HAR 1.2 requires. Timings are 0, so that recording a
//! site that has not changed gives the same file.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{BASE64, VERSION};
use crate::data::{Data, Map};
use crate::net::{self, form};
use crate::recording::entry::{Answer, Headers, Recording, Reply, Sent, Take, header};
use crate::recording::merge::{self, Listed};

const HTTP_VERSION: &str = "HTTP/1.1";

pub fn write(recording: &Recording) -> String {
    let mut tests = Map::new();
    for (test, take) in &recording.takes {
        let fields = test_fields(take);
        if !fields.is_empty() {
            tests.insert(test.clone(), fields.into());
        }
    }
    let creator = object([("name", "Lab".into()), ("version", env!("CARGO_PKG_VERSION").into())]);
    let log = object([
        ("version", "1.2".into()),
        ("creator", creator),
        ("_lab", object([("version", VERSION.into()), ("tests", tests.into())])),
        ("entries", json!([])),
    ]);
    let empty = format!("{:#}\n", object([("log", log)]));
    // The entries are added one by one, since a tree of them all is many times the file's size.
    let (start, end) = empty.split_at(empty.rfind(']').unwrap_or(0));
    let mut text = start.to_owned();
    for (number, listed) in merge::list(recording).into_iter().enumerate() {
        if number > 0 {
            text.push(',');
        }
        for line in format!("{:#}", entry(listed)).split('\n') {
            text.extend(["\n      ", line]);
        }
    }
    text + "\n    " + end
}

/// `json!` would copy each body.
fn object<const N: usize>(fields: [(&str, Data); N]) -> Data {
    fn of(fields: &mut dyn Iterator<Item = (&str, Data)>) -> Data {
        Data::Object(fields.map(|(key, value)| (key.to_owned(), value)).collect())
    }
    of(&mut fields.into_iter())
}

fn test_fields(Take { draws, issued, recipes, .. }: &Take) -> Map {
    let mut fields = Map::new();
    if !draws.times.is_empty() {
        fields.insert("now".into(), draws.times.iter().map(|time| time.rfc3339()).collect());
    }
    if let Some(seed) = draws.seed {
        fields.insert("seed".into(), seed.into());
    }
    for (key, texts) in [("tokens", &draws.tokens), ("issued", issued)] {
        if !texts.is_empty() {
            fields.insert(key.into(), texts.clone().into());
        }
    }
    if !recipes.is_empty() {
        let recipes = recipes.iter().map(|(stand_in, recipe)| (stand_in.clone(), recipe.to_data()));
        fields.insert("parameters".into(), recipes.collect());
    }
    fields
}

fn entry(Listed { entry, tests }: Listed<'_>) -> Data {
    let time = crate::fql::DateTime::from_nanoseconds(
        i128::from(entry.time.unwrap_or_default().as_millisecond()) * 1_000_000,
        jiff::tz::Offset::UTC,
    );
    let mut item = object([
        ("_tests", tests.into()),
        ("startedDateTime", time.map(|time| time.rfc3339()).unwrap_or_default().into()),
        ("time", 0.into()),
        ("request", request(&entry.sent)),
        ("response", response(&entry.answer)),
        ("cache", json!({})),
        ("timings", object([("send", 0.into()), ("wait", 0.into()), ("receive", 0.into())])),
    ]);
    if entry.is_asset {
        item["_asset"] = true.into();
    }
    item
}

fn request(sent: &Sent) -> Data {
    let query = sent.url.split_once('?').map_or("", |(_, query)| query);
    let mut request = object([
        ("method", sent.method.as_str().into()),
        ("url", sent.url.as_str().into()),
        ("httpVersion", HTTP_VERSION.into()),
        ("cookies", json!([])),
        ("headers", pairs(&sent.headers)),
        ("queryString", pairs(&form::decode(query).collect())),
        ("headersSize", (-1).into()),
        ("bodySize", (-1).into()),
    ]);
    if !sent.body.is_empty() {
        let media_type = header(&sent.headers, "content-type").unwrap_or_default();
        request["postData"] = object([("mimeType", media_type.into())]);
        add_body(&mut request["postData"], "_encoding", &sent.body);
    }
    request
}

fn response(answer: &Answer) -> Data {
    let none = Reply { status: 0, headers: Vec::new(), body: Default::default() };
    let reply = match answer {
        Answer::Reply(reply) | Answer::WithoutBody(reply) => reply,
        Answer::Failure(_) => &none,
    };
    let status = net::status_text(reply.status);
    let content = [("size", reply.body.len().into()), ("mimeType", reply.content_type().into())];
    let mut response = object([
        ("status", reply.status.into()),
        ("statusText", status.split_once(' ').unwrap_or_default().1.into()),
        ("httpVersion", HTTP_VERSION.into()),
        ("cookies", json!([])),
        ("headers", pairs(&reply.headers)),
        ("content", object(content)),
        ("redirectURL", reply.header("location").unwrap_or_default().into()),
        ("headersSize", (-1).into()),
        ("bodySize", (-1).into()),
    ]);
    match answer {
        Answer::Reply(_) => add_body(&mut response["content"], "encoding", &reply.body),
        Answer::WithoutBody(_) => response["content"]["size"] = (-1).into(),
        Answer::Failure(cause) => response["_failureText"] = cause.as_str().into(),
    }
    response
}

fn add_body(holder: &mut Data, encoding_key: &str, body: &[u8]) {
    match str::from_utf8(body) {
        Ok(text) if !body.contains(&0) => holder["text"] = text.into(),
        _ => {
            holder["text"] = BASE64_STANDARD.encode(body).into();
            holder[encoding_key] = BASE64.into();
        }
    }
}

fn pairs(pairs: &Headers) -> Data {
    let pair = |(name, value): &(String, String)| {
        object([("name", name.as_str().into()), ("value", value.as_str().into())])
    };
    pairs.iter().map(pair).collect()
}
