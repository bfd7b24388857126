//! Answering one attempt's requests from a recording.

use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::entry::{Answer, Entry, Recording, Reply, Sent, Take, header};
use super::fields::{self, Field};
use crate::data::Data;
use crate::net::{self, form};
use crate::secrets::{self, stand_ins_in};

/// A recording that has been read, for all the tests that use it.
pub struct Shelved {
    pub recording: Recording,
    /// The time of its first entry.
    pub start: Option<Timestamp>,
    /// Of all its entries, for each list of ignored names. It is made when a test first needs it.
    indexes: Mutex<Vec<(Vec<String>, Arc<Index>)>>,
}

/// Finds entries by their request's fields.
#[derive(Default)]
struct Index {
    /// Each with the number of its take.
    entries: Vec<(Arc<Entry>, usize)>,
    /// Each set of positions at which some entry has stand-ins.
    shapes: Vec<Vec<usize>>,
    /// An entry with stand-ins is there twice: as it is, and with those fields blank.
    by_key: HashMap<Vec<u8>, Vec<usize>>,
}

pub struct Player {
    pub shelved: Arc<Shelved>,
    ignored: Vec<String>,
    own: Index,
    /// The entries that have answered, by their address in memory.
    used: HashSet<usize>,
    /// What the test has sent in the place of stand-ins. A reply that repeats one gets it back.
    values: HashMap<Vec<u8>, String>,
}

impl Shelved {
    pub fn new(recording: Recording) -> Self {
        let start = recording.takes.values().filter_map(Take::start).min();
        Self { recording, start, indexes: Mutex::default() }
    }

    fn index(&self, ignored: &[String]) -> Arc<Index> {
        let mut indexes = self.indexes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, index)) = indexes.iter().find(|(names, _)| names == ignored) {
            return Arc::clone(index);
        }
        let index = Arc::new(Index::new(&mut self.recording.takes.values(), ignored));
        indexes.push((ignored.into(), Arc::clone(&index)));
        index
    }
}

impl Index {
    fn new(takes: &mut dyn Iterator<Item = &Take>, ignored: &[String]) -> Self {
        let mut index = Self::default();
        for (number, take) in takes.enumerate() {
            for entry in &take.entries {
                let (fields, at) = (fields::of(&entry.sent, ignored), index.entries.len());
                index.entries.push((Arc::clone(entry), number));
                let same = index.by_key.entry(fields::key(&fields, &[])).or_default();
                // Repeats come from one test, or two sequences of replies would be mixed.
                if same.first().is_none_or(|&first| index.entries[first].1 == number) {
                    same.push(at);
                }
                let shape = fields::masked(&fields);
                if !shape.is_empty() {
                    index.by_key.entry(fields::key(&fields, &shape)).or_default().push(at);
                    if !index.shapes.contains(&shape) {
                        index.shapes.push(shape);
                    }
                }
            }
        }
        index
    }

    /// The first entry for the request that is not used, or else the last.
    fn find(
        &self,
        actual: &[Field],
        ignored: &[String],
        used: &HashSet<usize>,
    ) -> Option<Arc<Entry>> {
        let is_used = |&at: &usize| used.contains(&Arc::as_ptr(&self.entries[at].0).addr());
        let found = match self.by_key.get(&fields::key(actual, &[])) {
            Some(same) => same[same.partition_point(is_used).min(same.len() - 1)],
            None => self.find_masked(actual, ignored, &is_used)?,
        };
        Some(Arc::clone(&self.entries[found].0))
    }

    /// A stand-in fits any value. One that the test got from a reply fits itself best.
    fn find_masked(
        &self,
        actual: &[Field],
        ignored: &[String],
        is_used: &dyn Fn(&usize) -> bool,
    ) -> Option<usize> {
        let buckets = self.shapes.iter().filter_map(|it| self.by_key.get(&fields::key(actual, it)));
        let mut candidates: Vec<_> = buckets.flatten().copied().collect();
        candidates.sort_unstable();
        let (unused, used): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|at| !is_used(at));
        // Once a test's entry has answered, the repeats come from that test too.
        let take = used.first().map(|&at| self.entries[at].1);
        let (own, others): (Vec<_>, Vec<_>) =
            unused.into_iter().partition(|&at| take.is_none_or(|take| take == self.entries[at].1));
        let mut second_best = None;
        for at in own.into_iter().chain(used.into_iter().rev()).chain(others) {
            let recorded = fields::of(&self.entries[at].0.sent, ignored);
            let Some(pairs) = fit(&recorded, actual) else { continue };
            if pairs.iter().all(|(own, value)| own == value || stand_ins_in(value).is_empty()) {
                return Some(at);
            }
            second_best = second_best.or(Some(at));
        }
        second_best
    }
}

/// Each stand-in with the value in its place.
fn fit<'a>(recorded: &'a [Field], actual: &'a [Field]) -> Option<Vec<(&'a [u8], &'a [u8])>> {
    let mut pairs = Vec::new();
    for (recorded, actual) in recorded.iter().zip(actual) {
        pairs.extend(fields::fit(&recorded.bytes, &actual.bytes)?);
    }
    Some(pairs)
}

impl Player {
    /// The entries of `test` answer first.
    pub fn new(shelved: Arc<Shelved>, test: Option<&str>, ignored: &[String]) -> Self {
        let take = test.and_then(|test| shelved.recording.takes.get(test));
        let own = Index::new(&mut take.into_iter(), ignored);
        let (used, values) = Default::default();
        Self { shelved, ignored: ignored.into(), own, used, values }
    }

    pub fn ignored(&self) -> &[String] {
        &self.ignored
    }

    pub fn answer(&mut self, sent: &Sent) -> Option<Answer> {
        let actual = fields::of(sent, &self.ignored);
        let find = |index: &Index| index.find(&actual, &self.ignored, &self.used);
        let entry = find(&self.own).or_else(|| find(&self.shelved.index(&self.ignored)))?;
        self.used.insert(Arc::as_ptr(&entry).addr());
        self.note_values(&entry.sent, sent, &actual);
        let mut answer = entry.answer.clone();
        if let Answer::Reply(reply) = &mut answer {
            self.restore_values(reply);
            renew_cookies(reply, entry.time);
        }
        Some(answer)
    }

    fn note_values(&mut self, recorded: &Sent, sent: &Sent, actual: &[Field]) {
        let fields = fields::of(recorded, &self.ignored);
        let mut pairs = fit(&fields, actual).unwrap_or_default();
        for (name, value) in &recorded.headers {
            let actual = header(&sent.headers, name).unwrap_or_default();
            pairs.extend(fields::fit(value.as_bytes(), actual.as_bytes()).unwrap_or_default());
        }
        for (stand_in, value) in pairs {
            if stand_ins_in(value).is_empty() {
                self.values.insert(stand_in.into(), String::from_utf8_lossy(value).into_owned());
            }
        }
    }

    fn restore_values(&self, reply: &mut Reply) {
        if self.values.is_empty() {
            return;
        }
        let restore = |text: &str, escape: fn(&str) -> String| {
            let mut found = stand_ins_in(text.as_bytes());
            found.retain(|at| self.values.contains_key(text[at.clone()].as_bytes()));
            let value = |at: std::ops::Range<usize>| escape(&self.values[text[at].as_bytes()]);
            (!found.is_empty()).then(|| secrets::replace(text, found, value).into_owned())
        };
        let in_url: fn(&str) -> String = |value| form::escape(value).collect();
        for (name, value) in &mut reply.headers {
            let escape = if name.eq_ignore_ascii_case("location") { in_url } else { str::to_owned };
            if let Some(restored) = restore(value, escape) {
                *value = restored;
            }
        }
        let escape = match net::header::essence(reply.content_type()) {
            kind if kind.ends_with("json") || kind.ends_with("javascript") => in_json,
            kind if kind.ends_with("html") || kind.ends_with("xml") => in_markup,
            kind if kind == form::CONTENT_TYPE => in_url,
            _ => str::to_owned,
        };
        if let Some(body) = str::from_utf8(&reply.body).ok().and_then(|it| restore(it, escape)) {
            reply.set_body(body.into());
        }
    }
}

fn in_json(value: &str) -> String {
    let quoted = Data::from(value).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn in_markup(value: &str) -> String {
    value.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;").replace('\'', "&#39;")
}

/// A cookie that has run out since the recording gets the time that it had left then.
fn renew_cookies(reply: &mut Reply, recorded: Option<Timestamp>) {
    let Some(recorded) = recorded else { return };
    for (name, value) in &mut reply.headers {
        if name.eq_ignore_ascii_case("set-cookie")
            && let Some(end) = net::cookie_expiry(value)
            && (recorded.as_second() + 1..=Timestamp::now().as_second()).contains(&end)
        {
            *value += &format!("; Max-Age={}", end - recorded.as_second());
        }
    }
}
