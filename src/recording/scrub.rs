//! Putting stand-ins in the place of the credentials in what a test sent and received.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use foldhash::HashSet;

use super::entry::{self, Answer, Entry, Reply, Sent, Take};
use super::fields::{self, Field, FieldKind};
use super::merge;
use super::parameters::Parameters;
use super::recipe::{Clues, Recipe, Recipes, basic_pair};
use crate::limits::{self, Halt};
use crate::net::header;
use crate::secrets::{self, Part, StandIns};

const BOUNDARY: &str = "lab-boundary-of-a-masked-body";

/// The credentials in `entries`, which are in the order in which they were sent.
pub fn learn(entries: &[Arc<Entry>], given: &[String]) -> Result<StandIns, Halt> {
    let mut stand_ins = StandIns::new(given);
    for entry in entries {
        limits::check()?;
        let sent = &entry.sent;
        stand_ins.learn(Part::Url, &sent.url);
        for (name, value) in &sent.headers {
            stand_ins.learn(Part::SentHeader(name), value);
            if let Some((_, password)) = value.strip_prefix("Basic ").and_then(basic_pair) {
                stand_ins.learn(Part::SentHeader("password"), &password);
            }
        }
        stand_ins.learn(Part::SentBody, &String::from_utf8_lossy(&sent.body));
        // A field may hold JSON or a URL, whose names show only once it is decoded.
        for field in fields::of(sent, &[]).iter().filter(|field| field.kind == FieldKind::Text) {
            let value = String::from_utf8_lossy(&field.bytes);
            let is_document = value.starts_with(['{', '[', '<']);
            stand_ins.learn(if is_document { Part::SentBody } else { Part::Url }, &value);
        }
        let Some(reply) = entry.reply() else { continue };
        for (name, value) in &reply.headers {
            stand_ins.learn(Part::ReplyHeader(name), value);
        }
        if let Some(part @ (Part::ReplyData | Part::ReplyCode)) = part_of(reply) {
            stand_ins.learn(part, &String::from_utf8_lossy(&reply.body));
            if let Some((text, _)) = as_utf16(reply) {
                stand_ins.learn(part, &text);
            }
        }
    }
    Ok(stand_ins)
}

/// Nothing for a picture, a font, a sound or a film.
fn part_of(reply: &Reply) -> Option<Part<'static>> {
    let kind = header::essence(reply.content_type());
    let is_text = || str::from_utf8(&reply.body).is_ok();
    if ["html", "script", "css", "svg+xml"].iter().any(|ending| kind.ends_with(ending)) {
        Some(Part::ReplyCode)
    } else if header::is_text(&kind) || is_text() {
        Some(Part::ReplyData)
    } else {
        let is_media =
            ["image/", "font/", "audio/", "video/"].iter().any(|it| kind.starts_with(it));
        (!is_media).then_some(Part::Other)
    }
}

/// What a test knew before any reply.
#[derive(Default)]
pub struct Given {
    /// Those in its parameters.
    pub credentials: Vec<String>,
    /// The text of its scripts.
    pub scripts: String,
    pub parameters: Parameters,
}

/// The credentials that the test can have sent only because a reply gave them to it.
fn issued(take: &Take, stand_ins: &StandIns, given: &Given) -> Vec<String> {
    let (known_before, mut issued) = (StandIns::new(&given.credentials), Vec::new());
    let requests = merge::order(&take.entries).into_iter().map(|at| &take.entries[at].sent);
    for field in requests.flat_map(|sent| fields::of(sent, &[])) {
        let text = String::from_utf8_lossy(&field.bytes);
        for value in stand_ins.find(Part::Other, &text).into_iter().map(|at| &text[at]) {
            let is_received = stand_ins.mask_received(value) != value;
            let is_own =
                given.scripts.contains(value) || !known_before.find(Part::Other, value).is_empty();
            if is_received && !is_own {
                issued.push(value.to_owned());
            }
        }
    }
    issued
}

pub fn scrub(take: &mut Take, given: &Given) -> Result<(), Halt> {
    let mut stand_ins = learn(&take.entries, &given.credentials)?;
    let issued = issued(take, &stand_ins, given);
    let mut examined = HashSet::default();
    // A page loads its parts in any order, and the numbers should not depend on that.
    for at in merge::order(&take.entries) {
        limits::check()?;
        let entry = Arc::make_mut(&mut take.entries[at]);
        let before = fields::of(&entry.sent, &[]);
        scrub_entry(entry, &mut stand_ins);
        let clues =
            Clues { parameters: &given.parameters, scripts: &given.scripts, stand_ins: &stand_ins };
        add_recipes(
            &mut take.recipes,
            &mut examined,
            &before,
            &fields::of(&entry.sent, &[]),
            &clues,
        );
    }
    for key in take.recipes.values_mut().flat_map(Recipe::keys_mut) {
        *key = in_text(&mut stand_ins, Part::Other, key).into_owned();
    }
    for token in &mut take.draws.tokens {
        *token = in_text(&mut stand_ins, Part::Other, token).into_owned();
    }
    let mut seen = HashSet::default();
    for stand_in in issued.iter().map(|value| stand_ins.stand_in(value)) {
        // A JSON Web Token keeps its claims before the stand-in.
        let stand_in = stand_in.rsplit('.').next().unwrap_or_default().to_owned();
        if seen.insert(stand_in.clone()) {
            take.issued.push(stand_in);
        }
    }
    Ok(())
}

/// `before` and `after` are one request with its credentials, and with stand-ins.
fn add_recipes(
    recipes: &mut Recipes,
    examined: &mut HashSet<Vec<u8>>,
    before: &[Field],
    after: &[Field],
    clues: &Clues<'_>,
) {
    for (stand_in, value) in fields::fit_all(after, before).unwrap_or_default() {
        if examined.insert(stand_in.to_vec())
            && let Some(recipe) = clues.recipe_of(&String::from_utf8_lossy(value))
        {
            recipes.insert(String::from_utf8_lossy(stand_in).into_owned(), recipe);
        }
    }
}

fn scrub_entry(entry: &mut Entry, stand_ins: &mut StandIns) {
    let sent = &mut entry.sent;
    sent.url = in_url(stand_ins, &sent.url);
    if let Some(body) = in_body(stand_ins, Part::SentBody, &sent.body) {
        sent.body = body;
        replace_boundary(sent);
    }
    // A header of any name may hold a credential.
    sent.headers.retain_mut(|(name, value)| {
        let found = stand_ins.find(Part::SentHeader(name), value);
        let is_covered = |at: &Range<usize>| {
            at.end == value.len()
                && value[..at.start].chars().all(|c| c.is_alphabetic() || c == ' ')
        };
        let is_kept = secrets::is_public_header(name) || found.first().is_some_and(is_covered);
        if is_kept {
            *value = in_text(stand_ins, Part::SentHeader(name), value).into_owned();
        }
        is_kept
    });
    match &mut entry.answer {
        Answer::Failure(cause) => *cause = in_text(stand_ins, Part::Other, cause).into_owned(),
        Answer::Reply(reply) | Answer::WithoutBody(reply) => {
            for (name, value) in &mut reply.headers {
                *value = in_text(stand_ins, Part::ReplyHeader(name), value).into_owned();
            }
            if let Some(body) = in_reply_body(stand_ins, reply) {
                reply.set_body(body);
            }
        }
    }
}

/// The boundary of Lab's multipart bodies is a hash of their fields, from which a weak password
/// could be found.
fn replace_boundary(sent: &mut Sent) {
    let content_type = entry::header(&sent.headers, "content-type").unwrap_or_default();
    let Some(old) = header::parameter(content_type, "boundary").filter(|it| it.starts_with("lab-"))
    else {
        return;
    };
    let (mut body, mut done) = (Vec::with_capacity(sent.body.len()), 0);
    for start in memchr::memmem::find_iter(&sent.body, old) {
        body.extend(&sent.body[done..start]);
        body.extend(BOUNDARY.as_bytes());
        done = start + old.len();
    }
    body.extend(&sent.body[done..]);
    let content_type = content_type.replace(old, BOUNDARY);
    entry::set_header(&mut sent.headers, "content-type", content_type);
    sent.body = body;
}

fn in_text<'a>(stand_ins: &mut StandIns, part: Part<'_>, text: &'a str) -> Cow<'a, str> {
    secrets::replace(text, stand_ins.find(part, text), |at| stand_ins.stand_in(&text[at]))
}

/// A secret may be a whole address. Each of its parts then gets a stand-in, so that it stays a URL.
fn in_url(stand_ins: &mut StandIns, url: &str) -> String {
    let host = url.find("://").map_or(0, |at| at + "://".len());
    let query = url.find('?').unwrap_or(url.len());
    let mut pieces = Vec::new();
    for range in stand_ins.find(Part::Url, url).into_iter().filter(|range| range.end > host) {
        if range.start > query {
            pieces.push(range);
            continue;
        }
        let mut start = range.start.max(host);
        while start < range.end {
            let marks: &[char] = if start > query { &['&', '='] } else { &['/', '?'] };
            let end = url[start..range.end].find(marks).map_or(range.end, |at| start + at);
            pieces.push(start..end);
            start = end + 1;
        }
    }
    pieces.retain(|piece| !piece.is_empty());
    secrets::replace(url, pieces, |at| stand_ins.stand_in(&url[at])).into_owned()
}

/// The text of a body in UTF-16, with its byte order mark.
fn as_utf16(reply: &Reply) -> Option<(Cow<'_, str>, &'static Encoding)> {
    let marked = Encoding::for_bom(&reply.body).map(|(encoding, _)| encoding);
    let encoding = marked.or(header::charset(reply.content_type()))?;
    let is_utf16 = encoding == UTF_16LE || encoding == UTF_16BE;
    is_utf16.then(|| (encoding.decode_without_bom_handling(&reply.body).0, encoding))
}

fn in_reply_body(stand_ins: &mut StandIns, reply: &Reply) -> Option<Vec<u8>> {
    let part = part_of(reply)?;
    if let Some((text, encoding)) = as_utf16(reply)
        && let Some(scrubbed) = in_body(stand_ins, part, text.as_bytes())
    {
        let to_bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Some(
            String::from_utf8_lossy(&scrubbed).encode_utf16().flat_map(to_bytes).collect(),
        );
    }
    // A reply may be labelled UTF-16 and not be.
    in_body(stand_ins, part, &reply.body)
}

/// Nothing if the body holds no credential.
fn in_body(stand_ins: &mut StandIns, part: Part<'_>, body: &[u8]) -> Option<Vec<u8>> {
    let Ok(text) = str::from_utf8(body) else {
        let scrubbed = in_bytes(stand_ins, part, body);
        return (scrubbed != body).then_some(scrubbed);
    };
    let mut found = stand_ins.find(part, text);
    if found.is_empty() {
        return None;
    }
    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    let numbers = if is_json { widen_to_numbers(text, &mut found) } else { Vec::new() };
    let scrubbed = secrets::replace(text, found, |at| {
        let is_number = numbers.binary_search(&at.start).is_ok();
        let stand_in = stand_ins.stand_in(&text[at]);
        if is_number { format!("\"{stand_in}\"") } else { stand_in }
    });
    Some(scrubbed.into_owned().into())
}

/// For a body that is not UTF-8, and so in another encoding or no text at all.
fn in_bytes(stand_ins: &mut StandIns, part: Part<'_>, body: &[u8]) -> Vec<u8> {
    // Each stray byte is read as one letter, so that a position in the text is one in the body.
    let mut text = String::with_capacity(body.len());
    for chunk in body.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|_| 'x'));
    }
    let (mut scrubbed, mut done) = (Vec::with_capacity(body.len()), 0);
    for range in stand_ins.find(part, &text) {
        scrubbed.extend(&body[done..range.start]);
        done = range.end;
        scrubbed.extend(stand_ins.stand_in(&text[range]).as_bytes());
    }
    scrubbed.extend(&body[done..]);
    scrubbed
}

/// A stand-in for a number must be a string, or the JSON would break. This makes each range outside
/// a string take in its whole number, and gives the starts of those.
fn widen_to_numbers(json: &str, found: &mut Vec<Range<usize>>) -> Vec<usize> {
    let (mut is_in_string, mut is_escaped, mut done) = (false, false, 0);
    let is_part = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    let mut starts = Vec::new();
    for range in found.iter_mut() {
        for byte in json[done..range.start].bytes() {
            is_in_string ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
        }
        done = range.start;
        if !is_in_string && json[range.clone()].chars().all(is_part) {
            range.start = json[..range.start].trim_end_matches(is_part).len();
            range.end = json.len() - json[range.end..].trim_start_matches(is_part).len();
            starts.push(range.start);
        }
    }
    found.dedup();
    starts
}
