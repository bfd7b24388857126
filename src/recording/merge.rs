//! The entries of a file, from the takes of its tests: in a stable order, and each of them once.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use sha1::{Digest, Sha1};

use super::entry::{Answer, Entry, NO_TEST, Recording, Sent, Take};
use super::fields;
use crate::secrets;

/// Replies that differ in these headers alone are the same, unless their test reads the clock.
const TIMED_HEADERS: [&str; 3] = ["age", "date", "expires"];

/// An entry of the file, with the tests that it belongs to.
pub struct Listed<'a> {
    pub entry: &'a Entry,
    pub tests: Vec<&'a str>,
}

/// Puts each take in the place of its test's old one. An entry that has not changed stays as it
/// was, with its old time.
pub fn update(recording: &mut Recording, takes: BTreeMap<String, Take>) {
    if let Some(unowned) = recording.takes.get_mut(NO_TEST) {
        let entries = takes.values().flat_map(|take| &take.entries);
        let recorded: HashSet<_> = entries.map(request_key).collect();
        unowned.entries.retain(|entry| !recorded.contains(&request_key(entry)));
    }
    for (test, mut take) in takes {
        let old = recording.takes.remove(&test).unwrap_or_default();
        let is_timed = !take.draws.times.is_empty();
        drop_repeated_assets(&mut take.entries);
        let mut unchanged = HashMap::<_, Vec<_>>::default();
        for entry in old.entries.into_iter().rev() {
            unchanged.entry(digest(&entry, is_timed)).or_default().push(entry);
        }
        for entry in &mut take.entries {
            if let Some(old) = unchanged.get_mut(&digest(entry, is_timed)).and_then(Vec::pop) {
                *entry = old;
            }
        }
        recording.takes.insert(test, take);
    }
}

/// Equal for two requests that differ at most in their spelling and their credentials.
fn request_key(entry: &Arc<Entry>) -> Vec<u8> {
    let fields = fields::of(&entry.sent, &[]);
    fields::key(&fields, &fields::masked(&fields))
}

/// Each page of a site loads the same files. The last reply is given again anyway, so those after it
/// that are the same need no entry.
fn drop_repeated_assets(entries: &mut Vec<Arc<Entry>>) {
    // For each place, the latest entry that differs from the one before it.
    let mut last_changes = HashMap::default();
    for (at, entry) in entries.iter().enumerate() {
        let own = entry.is_asset.then(|| digest(entry, false));
        let last = last_changes.entry(place(&entry.sent)).or_insert((at, own));
        if own.is_none() || last.1 != own {
            *last = (at, own);
        }
    }
    let mut positions = 0..;
    entries.retain(|entry| positions.next() <= Some(last_changes[&place(&entry.sent)].0));
}

/// By path. The requests of one test for one path stay in their order, which is all that a replay
/// depends on.
pub fn list(recording: &Recording) -> Vec<Listed<'_>> {
    let mut by_place = BTreeMap::<(String, usize), Vec<([u8; 20], Listed<'_>)>>::new();
    for (test, take) in &recording.takes {
        let mut counts = HashMap::<String, usize>::default();
        for entry in &take.entries {
            let place = place(&entry.sent);
            let count = counts.entry(place.clone()).or_default();
            *count += 1;
            let here = by_place.entry((place, *count)).or_default();
            let digest = digest(entry, !take.draws.times.is_empty());
            match here.iter_mut().find(|(own, it)| *own == digest && !it.tests.is_empty()) {
                Some((_, same)) => same.tests.push(test),
                None => {
                    let tests = if test == NO_TEST { Vec::new() } else { vec![&**test] };
                    here.push((digest, Listed { entry, tests }));
                }
            }
        }
    }
    by_place.into_values().flatten().map(|(_, listed)| listed).collect()
}

/// The positions of `entries` in the order that a file has them in.
pub fn order(entries: &[Arc<Entry>]) -> Vec<usize> {
    let mut by_place = BTreeMap::<String, Vec<usize>>::new();
    for (at, entry) in entries.iter().enumerate() {
        by_place.entry(place(&entry.sent)).or_default().push(at);
    }
    by_place.into_values().flatten().collect()
}

fn place(sent: &Sent) -> String {
    let path = sent.url.split('?').next().unwrap_or_default();
    [&secrets::mask_stand_ins(path), " ", &sent.method].concat()
}

/// Equal for two entries of which either can answer in the place of the other.
fn digest(entry: &Entry, is_timed: bool) -> [u8; 20] {
    let mut hash = Sha1::new();
    let mut add = |bytes: &[u8]| {
        hash.update(bytes.len().to_le_bytes());
        hash.update(bytes);
    };
    let Sent { method, url, headers, body } = &entry.sent;
    [method.as_bytes(), url.as_bytes(), body].into_iter().for_each(&mut add);
    for (_, value) in headers.iter().filter(|(name, _)| !secrets::is_public_header(name)) {
        add(value.as_bytes());
    }
    match &entry.answer {
        Answer::Failure(cause) => add(cause.as_bytes()),
        Answer::Reply(reply) | Answer::WithoutBody(reply) => {
            add(&reply.status.to_le_bytes());
            add(&reply.body);
            for (name, value) in &reply.headers {
                let name = name.to_ascii_lowercase();
                let matters = match entry.is_asset {
                    true => matches!(&*name, "content-type" | "location" | "set-cookie"),
                    false => is_timed || !TIMED_HEADERS.contains(&&*name),
                };
                if matters {
                    add(name.as_bytes());
                    add(value.as_bytes());
                }
            }
        }
    }
    hash.finalize().into()
}
