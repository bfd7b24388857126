//! Answering one attempt's requests from a recording.

use std::sync::{Arc, Mutex};

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;

use super::entry::{Answer, Entry, NO_TEST, Recording, Reply, Sent, Take, header};
use super::fields::{self, Field};
use super::parameters::Parameters;
use super::recipe::{Piece, Recipes};
use crate::data::inside_json_string;
use crate::data::xml_characters::entity_for;
use crate::lock::lock;
use crate::net::{self, form};
use crate::secrets::{self, stand_ins_in};
use crate::sort;

/// A recording that has been read, for all the tests that use it.
pub struct Shelved {
    pub recording: Recording,
    /// The time of its first entry.
    pub start: Option<Timestamp>,
    /// Of all its entries, for each list of ignored names. It is made when a test first needs it.
    indexes: Mutex<Vec<(Vec<String>, Arc<Index>)>>,
}

/// Finds the entries of a request by its fields.
#[derive(Default)]
struct Index {
    sequences: Vec<Sequence>,
    by_key: HashMap<Vec<u8>, usize>,
    /// Each set of positions at which some request has stand-ins.
    shapes: Vec<Vec<usize>>,
    /// The requests whose stand-ins fit other values, with those fields blank.
    by_blanked_key: HashMap<Vec<u8>, Vec<usize>>,
    /// The stand-ins that fit no value of the test's own, since it has them from a reply.
    issued: HashSet<Vec<u8>>,
    /// The stand-ins that fit only what is made from the parameters in the same way.
    recipes: Recipes,
}

/// The entries of one take for one request.
struct Sequence {
    entries: Vec<Arc<Entry>>,
    take: usize,
    /// Whether it answers whatever headers a request has. Other programs may leave them out.
    takes_any_headers: bool,
    /// The time of that take's latest entry.
    take_end: Option<Timestamp>,
}

/// Who recorded a take.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    ThisTest,
    OtherTest,
    OtherProgram,
}

pub struct Player {
    pub shelved: Arc<Shelved>,
    ignored: Vec<String>,
    own: Box<Index>,
    in_own: Box<Progress>,
    in_file: Box<Progress>,
}

/// What an attempt has had from one index.
#[derive(Default)]
struct Progress {
    /// How often each sequence has answered.
    counts: HashMap<usize, usize>,
    /// The sequence that a request was taken for, by the request's key.
    fitted: HashMap<Vec<u8>, usize>,
    /// What the test has sent in the place of stand-ins. A reply that repeats one gets it back.
    values: HashMap<Vec<u8>, String>,
    /// The part of `values` that decided which entry answers. Cookies are left out, since a request
    /// matches whatever cookies it has.
    credentials: HashMap<Vec<u8>, String>,
    parameters: Parameters,
}

impl Shelved {
    pub fn new(recording: Recording) -> Self {
        let start = recording.takes.values().filter_map(Take::start).min();
        Self { recording, start, indexes: Mutex::default() }
    }

    fn index(&self, ignored: &[String]) -> Arc<Index> {
        let mut indexes = lock(&self.indexes);
        if let Some((_, index)) = indexes.iter().find(|(names, _)| names == ignored) {
            return Arc::clone(index);
        }
        let (mut index, takes) = (Index::default(), &self.recording.takes);
        for (number, (test, take)) in takes.iter().enumerate() {
            // Another test's password may be a wrong one. The only test is this one under another name.
            let origin = match test.as_str() {
                NO_TEST => Origin::OtherProgram,
                _ if takes.len() == 1 => Origin::ThisTest,
                _ => Origin::OtherTest,
            };
            index.add(take, number, ignored, origin);
        }
        let index = Arc::new(index);
        indexes.push((ignored.into(), Arc::clone(&index)));
        index
    }
}

impl Index {
    /// Of several takes with one request, the latest counts.
    fn add(&mut self, take: &Take, number: usize, ignored: &[String], origin: Origin) {
        let fits_any_value = origin != Origin::OtherTest;
        let takes_any_headers = origin == Origin::OtherProgram;
        let take_end = take.entries.iter().filter_map(|entry| entry.time).max();
        let empty = || Sequence { entries: Vec::new(), take: number, takes_any_headers, take_end };
        if fits_any_value {
            self.issued.extend(take.issued.iter().map(|it| it.as_bytes().to_vec()));
            self.recipes.extend(take.recipes.clone());
        }
        for entry in &take.entries {
            let (mut fields, next) = (fields::of(&entry.sent, ignored), self.sequences.len());
            if takes_any_headers {
                fields.truncate(fields::split_at_headers(&fields).0.len());
            }
            let at = *self.by_key.entry(fields::key(&fields, &[])).or_insert(next);
            if at == next {
                self.sequences.push(empty());
                let shape = fields::masked(&fields);
                if fits_any_value && !shape.is_empty() {
                    self.by_blanked_key.entry(fields::key(&fields, &shape)).or_default().push(at);
                    if !self.shapes.contains(&shape) {
                        self.shapes.push(shape);
                    }
                }
            }
            let sequence = &mut self.sequences[at];
            if take_end > sequence.take_end {
                *sequence = empty();
            }
            if sequence.take == number {
                sequence.entries.push(Arc::clone(entry));
            }
        }
    }

    /// The sequence for a request that the attempt has not sent before.
    fn find(&self, actual: &[Field], ignored: &[String], progress: &Progress) -> Option<usize> {
        let exact = self.by_key.get(&fields::key(actual, &[])).copied();
        // A stand-in from the project's `setup` may have the number of another one by chance.
        let has_only_issued = actual.iter().all(|field| {
            stand_ins_in(&field.bytes).into_iter().all(|at| self.issued.contains(&field.bytes[at]))
        });
        if exact.is_some() && has_only_issued {
            return exact;
        }
        let is_free = |at: &usize| !progress.counts.contains_key(at);
        self.find_masked(actual, ignored, progress).or(exact.filter(is_free))
    }

    /// The first request with stand-ins that `actual` fits. One that has answered is taken: other
    /// values in its place would be other credentials.
    fn find_masked(
        &self,
        actual: &[Field],
        ignored: &[String],
        progress: &Progress,
    ) -> Option<usize> {
        let keys = self.shapes.iter().map(|shape| fields::key(actual, shape));
        let same_shape = keys.filter_map(|key| self.by_blanked_key.get(&key)).flatten().copied();
        let mut free: Vec<_> = same_shape.filter(|at| !progress.counts.contains_key(at)).collect();
        sort::ascending(&mut free);
        let mut second_best = None;
        for at in free {
            let recorded = fields::of(&self.sequences[at].entries[0].sent, ignored);
            let Some(pairs) = fields::fit_all(&recorded, actual) else { continue };
            if !pairs.iter().all(|(own, value)| self.may_stand_for(own, value, progress)) {
                continue;
            }
            // A stand-in that the test got from a reply fits itself best. One from the project's
            // `setup` has another number.
            let is_issued = |text: &[u8]| self.issued.contains(text);
            if pairs.iter().all(|(own, value)| own == value || !is_issued(own) && !is_issued(value))
            {
                return Some(at);
            }
            second_best = second_best.or(Some(at));
        }
        second_best
    }

    /// Whether `value` can be the credential that was recorded as `stand_in`.
    fn may_stand_for(&self, stand_in: &[u8], value: &[u8], progress: &Progress) -> bool {
        let is_from_reply = !stand_ins_in(value).is_empty();
        if stand_in == value || self.issued.contains(stand_in) {
            return is_from_reply;
        }
        let value = String::from_utf8_lossy(value);
        if let Some(recipe) = self.recipes.get(&*String::from_utf8_lossy(stand_in)) {
            if !recipe.makes(&value, &progress.parameters) {
                return false;
            }
            if !recipe.pieces().any(|piece| *piece == Piece::Any) {
                return true;
            }
        }
        // What no recipe pins down must at least be the same in each request.
        is_from_reply
            || progress
                .credentials
                .get(stand_in)
                .is_none_or(|it| secrets::are_same_value(it, &value))
    }
}

impl Player {
    /// The entries of `test` answer first.
    pub fn new(
        shelved: Arc<Shelved>,
        test: Option<&str>,
        ignored: &[String],
        parameters: Parameters,
    ) -> Self {
        let mut own = Box::<Index>::default();
        if let Some(take) = test.and_then(|test| shelved.recording.takes.get(test)) {
            own.add(take, 0, ignored, Origin::ThisTest);
        }
        let start = || Box::new(Progress { parameters: parameters.clone(), ..Progress::default() });
        Self { shelved, ignored: ignored.into(), own, in_own: start(), in_file: start() }
    }

    pub fn ignored(&self) -> &[String] {
        &self.ignored
    }

    pub fn answer(&mut self, sent: &Sent) -> Option<Answer> {
        let ignored = &self.ignored;
        let actual = fields::of(sent, ignored);
        let own = self.in_own.answer(&self.own, sent, &actual, ignored);
        // Its own entries must not answer a second time as those of the file.
        let is_whole_file =
            !self.own.sequences.is_empty() && self.shelved.recording.takes.len() == 1;
        if own.is_some() || is_whole_file {
            return own;
        }
        self.in_file.answer(&self.shelved.index(ignored), sent, &actual, ignored)
    }
}

impl Progress {
    /// From the request's next entry, or else its last.
    fn answer(
        &mut self,
        index: &Index,
        sent: &Sent,
        actual: &[Field],
        ignored: &[String],
    ) -> Option<Answer> {
        let key = fields::key(actual, &[]);
        let at = match self.fitted.get(&key) {
            Some(&at) => at,
            None => {
                let without_headers = || {
                    let at = index.find(fields::split_at_headers(actual).0, ignored, self)?;
                    index.sequences[at].takes_any_headers.then_some(at)
                };
                let at = index.find(actual, ignored, self).or_else(without_headers)?;
                self.fitted.insert(key, at);
                at
            }
        };
        let (entries, count) = (&index.sequences[at].entries, self.counts.entry(at).or_default());
        let entry = entries.get(*count).or(entries.last())?;
        *count += 1;
        self.note_values(&entry.sent, sent, actual, ignored);
        let mut answer = entry.answer.clone();
        if let Answer::Reply(reply) = &mut answer {
            self.restore_values(reply);
            renew_cookies(reply, entry.time);
        }
        Some(answer)
    }

    fn note_values(&mut self, recorded: &Sent, sent: &Sent, actual: &[Field], ignored: &[String]) {
        let fields = fields::of(recorded, ignored);
        let mut pairs = fields::fit_all(&fields, actual).unwrap_or_default();
        for (stand_in, value) in pairs.iter().filter(|(_, value)| stand_ins_in(value).is_empty()) {
            self.credentials.insert(stand_in.to_vec(), String::from_utf8_lossy(value).into_owned());
        }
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
            kind if kind.ends_with("json") || kind.ends_with("javascript") => inside_json_string,
            kind if kind.ends_with("html") || kind.ends_with("xml") => in_markup,
            kind if kind == form::CONTENT_TYPE => in_url,
            _ => str::to_owned,
        };
        if let Some(body) = str::from_utf8(&reply.body).ok().and_then(|it| restore(it, escape)) {
            reply.set_body(body.into());
        }
    }
}

fn in_markup(value: &str) -> String {
    let mut out = String::new();
    for character in value.chars() {
        match entity_for(character) {
            Some(entity) => out.push_str(entity),
            None => out.push(character),
        }
    }
    out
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
