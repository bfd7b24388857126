//! `WEB::SITEMAP`: one sitemap, or the pages of all that an index leads to.

use std::sync::Arc;
use std::time::Duration;
use std::vec;

use foldhash::HashSet;

use super::stream::{Source, Stream};
use crate::data::xml::{self, Event, Reader};
use crate::fql::{Call, Error, Keys, Options, Result, Text, Value};
use crate::net::{self, Client, Request, Url};
use crate::{limits, secrets, text};

pub static OPTIONS: Keys = Keys::new(&["recursive", "dedupe", "maxDepth", "timeout", "headers"]);

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_MAX_DEPTH: i64 = 8;
/// The elements of an entry that are read.
const FIELDS: [&str; 4] = ["loc", "lastmod", "changefreq", "priority"];

struct Sitemap {
    is_index: bool,
    entries: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    location: Text,
    last_modified: Option<Text>,
    change_frequency: Option<Text>,
    priority: Option<f64>,
}

impl Entry {
    /// `source` is the sitemap that lists this page.
    fn into_page(self, source: &Text) -> Value {
        Value::object([
            ("loc", self.location.into()),
            ("lastmod", self.last_modified.into()),
            ("changefreq", self.change_frequency.into()),
            ("priority", self.priority.into()),
            ("source", source.clone().into()),
        ])
    }
}

#[derive(Clone)]
struct Fetcher {
    client: Arc<Client>,
    /// The sitemap that the script named.
    first: Url,
    headers: Vec<(String, String)>,
    timeout: Duration,
}

impl Fetcher {
    fn new(call: &Call<'_>, options: &Options) -> Result<Self> {
        Ok(Self {
            client: call.context.service()?,
            first: Url::parse(call.string(0)?)?,
            headers: options.pairs("headers")?,
            timeout: options.duration("timeout")?.unwrap_or(DEFAULT_TIMEOUT),
        })
    }

    fn fetch(&self, url: &Url) -> Result<Sitemap> {
        let mut request = Request::get(url.clone());
        request.timeout = Some(self.timeout).filter(|timeout| !timeout.is_zero());
        request.headers = self.headers.clone();
        // An index can name any site, which must not be sent the credentials meant for the first.
        if !url.same_origin(&self.first) {
            request.headers.retain(|(name, _)| secrets::is_public_header(name));
        }
        let failed = |error: net::Error| at_stage("fetch", url, error.into());
        let reply = self.client.send(request).map_err(failed)?;
        if !reply.is_success() {
            let cause = format!("unexpected HTTP status {}", reply.status_text());
            return Err(at_stage("fetch", url, Error::script(cause)));
        }
        let limit = self.client.policy().max_response_size;
        let text = match net::inflate_if_gzip(&reply.body, limit).map_err(failed)? {
            Some(inflated) => xml::decode(&inflated, None),
            None => xml::decode(&reply.body, reply.charset()),
        };
        text.and_then(|(text, _)| parse(text)).map_err(|error| at_stage("parse", url, error))
    }
}

fn at_stage(stage: &str, url: &Url, error: Error) -> Error {
    if error.is_limit() {
        return error;
    }
    error.context(format_args!("sitemap: {stage} {}", text::abbreviate(&url.to_string(), 300)))
}

fn parse(text: Text) -> Result<Sitemap> {
    let mut reader = Reader::new(text);
    let root = match reader.read()? {
        Some(Event::Start { name, .. }) => name,
        _ => Text::new(),
    };
    let (is_index, entry_name) = match xml::split_name(&root).1 {
        "urlset" => (false, "url"),
        "sitemapindex" => (true, "sitemap"),
        other => {
            let cause = format!("unsupported root element <{}>", text::abbreviate(other, 80));
            return Err(Error::script(cause).note("a sitemap is a <urlset> or a <sitemapindex>"));
        }
    };
    let mut entries = Vec::new();
    while let Some(name) = next_child(&mut reader)? {
        match xml::split_name(&name) {
            (prefix, local) if local == entry_name => entries.push(entry(&mut reader, prefix)?),
            // Passing over these would give a sitemap with no pages.
            (_, local) if ["url", "sitemap", "loc"].contains(&&*local.to_ascii_lowercase()) => {
                let cause = format!("<{root}> holds <{entry_name}>, and not <{name}>");
                return Err(invalid(&reader, &text::abbreviate(&cause, 200)));
            }
            _ => skip_element(&mut reader)?,
        }
    }
    // What follows the root has to be well-formed too.
    reader.read()?;
    Ok(Sitemap { is_index, entries })
}

fn invalid(reader: &Reader, cause: &str) -> Error {
    Error::script(format_args!("line {}: {cause}", reader.line()))
}

/// The name of the next element inside the open one, or `None` when that ends.
fn next_child(reader: &mut Reader) -> Result<Option<Text>> {
    loop {
        match reader.read()? {
            Some(Event::Start { name, .. }) => return Ok(Some(name)),
            Some(Event::End { .. }) | None => return Ok(None),
            Some(Event::Text(text)) if !text.trim().is_empty() => {
                return Err(invalid(reader, "text outside the fields of an entry"));
            }
            Some(_) => {}
        }
    }
}

fn skip_element(reader: &mut Reader) -> Result<()> {
    let mut depth = 1;
    while depth > 0 {
        match reader.read()? {
            Some(Event::Start { .. }) => depth += 1,
            Some(Event::End { .. }) | None => depth -= 1,
            Some(_) => {}
        }
    }
    Ok(())
}

/// Its fields have its own `prefix`. Others, such as `image:loc`, belong to extensions.
fn entry(reader: &mut Reader, prefix: &str) -> Result<Entry> {
    let mut fields: [Option<Text>; FIELDS.len()] = Default::default();
    while let Some(name) = next_child(reader)? {
        match FIELDS.iter().position(|&field| xml::split_name(&name) == (prefix, field)) {
            Some(0) if fields[0].is_some() => {
                return Err(invalid(reader, "an entry has two <loc>"));
            }
            Some(index) => fields[index] = field_text(reader)?,
            None => skip_element(reader)?,
        }
    }
    let [location, last_modified, change_frequency, priority] = fields;
    let number = |text: Text| {
        let number = text.parse().ok().filter(|number: &f64| number.is_finite());
        number.ok_or_else(|| invalid(reader, "invalid priority value"))
    };
    Ok(Entry {
        location: location.ok_or_else(|| invalid(reader, "an entry is missing loc"))?,
        last_modified,
        change_frequency,
        priority: priority.map(number).transpose()?,
    })
}

/// `None` if it is empty.
fn field_text(reader: &mut Reader) -> Result<Option<Text>> {
    let mut text = Text::new();
    loop {
        match reader.read()? {
            Some(Event::Text(piece)) => text.push_str(&piece),
            Some(Event::Comment(_)) => {}
            Some(Event::Start { .. }) => {
                return Err(invalid(reader, "a field must not contain nested elements"));
            }
            Some(Event::End { .. }) | None => {
                return Ok(Some(text.trim()).filter(|text| !text.is_empty()).map(Text::from));
            }
        }
    }
}

pub fn fetch(call: &Call<'_>) -> Result<Value> {
    let fetcher = Fetcher::new(call, &call.options(1, &OPTIONS)?)?;
    let Sitemap { is_index, entries } = fetcher.fetch(&fetcher.first)?;
    let entries = entries.into_iter();
    if is_index {
        let sitemaps = entries.map(|entry| {
            Value::object([("loc", entry.location.into()), ("lastmod", entry.last_modified.into())])
        });
        return Ok(Value::object([
            ("type", "sitemapindex".into()),
            ("sitemaps", sitemaps.collect()),
        ]));
    }
    let source = call.string(0)?.into();
    let pages = entries.map(|entry| entry.into_page(&source));
    Ok(Value::object([("type", "urlset".into()), ("urls", pages.collect())]))
}

/// Goes through a tree of sitemaps, depth first.
#[derive(Clone)]
struct Walk {
    fetcher: Fetcher,
    is_recursive: bool,
    dedupes: bool,
    max_depth: usize,
    /// The sitemap that the script named, until it is fetched.
    first: Option<Text>,
    /// The indexes that lead to the current sitemap, each with the entries that are left of it.
    indexes: Vec<(Url, vec::IntoIter<Entry>)>,
    /// The current sitemap, and the pages that are left of it.
    source: Text,
    pages: vec::IntoIter<Entry>,
    seen_sitemaps: HashSet<Text>,
    seen_pages: HashSet<Text>,
    count: usize,
}

pub fn pages(call: &Call<'_>) -> Result<Stream> {
    let options = call.options(1, &OPTIONS)?;
    let max_depth = options.whole("maxDepth", 0, i32::MAX.into())?.unwrap_or(DEFAULT_MAX_DEPTH);
    let walk = Walk {
        fetcher: Fetcher::new(call, &options)?,
        is_recursive: options.boolean("recursive")?.unwrap_or(true),
        dedupes: options.boolean("dedupe")?.unwrap_or(true),
        max_depth: max_depth as usize,
        first: Some(call.string(0)?.into()),
        indexes: Vec::new(),
        source: Text::new(),
        pages: vec::IntoIter::default(),
        seen_sitemaps: HashSet::default(),
        seen_pages: HashSet::default(),
        count: 0,
    };
    Ok(Stream::new(move || walk.clone()))
}

impl Walk {
    fn next_location(&mut self) -> Option<Text> {
        while let Some((_, entries)) = self.indexes.last_mut() {
            if let Some(entry) = entries.next() {
                return Some(entry.location);
            }
            self.indexes.pop();
        }
        self.first.take()
    }

    fn visit(&mut self, location: Text) -> Result<()> {
        let url = match self.indexes.last() {
            Some((index, _)) => {
                Url::parse(&location).map_err(|error| at_stage("expand", index, error.into()))?
            }
            None => self.fetcher.first.clone(),
        };
        let is_circle = self.indexes.iter().any(|(index, _)| *index == url);
        if is_circle || (self.dedupes && !self.seen_sitemaps.insert(location.clone())) {
            return Ok(());
        }
        let Sitemap { is_index, entries } = self.fetcher.fetch(&url)?;
        if !is_index {
            self.source = location;
            self.pages = entries.into_iter();
        } else if self.is_recursive && !entries.is_empty() {
            if self.indexes.len() >= self.max_depth {
                let cause = format!("maximum recursion depth {} exceeded", self.max_depth);
                return Err(at_stage("expand", &url, Error::script(cause)).note("see `maxDepth`"));
            }
            self.indexes.push((url, entries.into_iter()));
        }
        Ok(())
    }
}

impl Source for Walk {
    fn next(&mut self) -> Result<Option<(Value, usize)>> {
        loop {
            limits::check()?;
            if let Some(page) = self.pages.next() {
                if !self.dedupes || self.seen_pages.insert(page.location.clone()) {
                    self.count += 1;
                    return Ok(Some((page.into_page(&self.source), self.count)));
                }
            } else if let Some(location) = self.next_location() {
                self.visit(location)?;
            } else {
                return Ok(None);
            }
        }
    }
}
