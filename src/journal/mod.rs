//! What an attempt did on its way, kept to explain its result.
//!
//! Each thread has its own journal. Functions write to it; the runner takes it after an attempt.

mod artifacts;
mod exchange;
mod timeline;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

pub use artifacts::Artifacts;
pub use exchange::{
    Connection, Content, KEPT_BYTES, Message, Part, RawExchange, Request, ShownContent,
    ShownMessage, TOO_LONG, TlsFiles, Transcript,
};
pub use timeline::{Deed, Picture, Step, Timeline};

/// Older entries are dropped, so that a script that prints in a loop holds bounded memory.
const MAX_ENTRIES: usize = 1000;
/// How much of [`Journal::earlier_bodies`] may wait to be searched.
const MAX_EARLIER_BYTES: usize = 512 * 1024;

#[derive(Debug, Default)]
pub struct Journal {
    pub checks: Checks,
    /// The latest entries, oldest first.
    pub entries: VecDeque<Entry>,
    pub dropped_entries: u64,
    /// The headers and bodies of some requests, each with the number of its entry. Numbers count
    /// the dropped entries too.
    pub exchanges: VecDeque<(u64, RawExchange)>,
    /// What was sent in the exchanges that are no longer kept. No report shows it, but it may hold
    /// a credential that comes up again.
    pub earlier_bodies: Vec<Message>,
    earlier_bytes: usize,
    keeps_every_exchange: bool,
    /// The number of the first entry that the cleanup step made.
    pub cleanup_start: Option<u64>,
    /// Whether it did something that other programs can see and no entry shows.
    pub has_unlisted_effect: bool,
    /// There is none without [`start_timeline`].
    pub timeline: Option<Box<Timeline>>,
}

impl Journal {
    fn next_number(&self) -> u64 {
        self.dropped_entries + self.entries.len() as u64
    }

    fn push(&mut self, entry: Entry) {
        let number = self.next_number();
        if let Some(timeline) = &mut self.timeline {
            timeline.add_entry(number, &entry);
        }
        if self.entries.len() == MAX_ENTRIES {
            self.entries.pop_front();
            let is_dropped = |(number, _): &mut (u64, _)| *number == self.dropped_entries;
            if let Some((_, exchange)) = self.exchanges.pop_front_if(is_dropped) {
                self.keep_body(exchange.sent);
            }
            self.dropped_entries += 1;
        }
        self.entries.push_back(entry);
    }

    /// Lets go of the exchanges of the current step, apart from those that the timeline takes.
    fn drop_exchanges(&mut self) {
        let step_start = self.cleanup_start.unwrap_or(0);
        let kept = self.exchanges.partition_point(|(number, _)| *number < step_start);
        while let Some(exchange) = self.exchanges.remove(kept) {
            let dropped = match &mut self.timeline {
                Some(timeline) => timeline.keep_exchange(exchange),
                None => Some(exchange),
            };
            if let Some((_, exchange)) = dropped {
                self.keep_body(exchange.sent);
            }
        }
    }

    fn keep_body(&mut self, sent: Message) {
        if !sent.body.start.is_empty() {
            self.earlier_bytes +=
                size_of::<Message>() + sent.head.capacity() + sent.body.start.len();
            self.earlier_bodies.push(Message { parts: Vec::new(), ..sent });
        }
    }
}

/// How many checks ran.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checks {
    pub passed: u64,
    pub failed: u64,
    /// How many of all those were `T::` calls.
    pub assertions: u64,
}

impl Checks {
    fn add(&mut self, passed: bool) {
        self.passed += u64::from(passed);
        self.failed += u64::from(!passed);
    }
}

#[derive(Clone, Debug)]
pub enum Entry {
    /// The output of `PRINT`.
    Print(String),
    /// One HTTP exchange.
    Request(Request),
    /// Something done to a page, with the time that it took, its wait included.
    Action { text: String, duration: Duration },
    /// Something that is no error but may explain one, such as a click that matched nothing.
    Note(String),
    /// A file saved for a failed attempt.
    Artifact(PathBuf),
}

thread_local! {
    static CURRENT: RefCell<Journal> = RefCell::default();
}

pub fn record(entry: Entry) {
    CURRENT.with_borrow_mut(|journal| journal.push(entry));
}

/// Headers and bodies are kept for the last request and its redirects, and for the last one before
/// the cleanup step. Gives the [`Journal::earlier_bodies`] once there is no more room for them.
pub fn record_request(
    request: Request,
    exchange: RawExchange,
    follows_redirect: bool,
) -> Vec<Message> {
    CURRENT.with_borrow_mut(|journal| {
        if !follows_redirect && !journal.keeps_every_exchange {
            journal.drop_exchanges();
        }
        journal.exchanges.push_back((journal.next_number(), exchange));
        journal.push(Entry::Request(request));
        if journal.earlier_bytes <= MAX_EARLIER_BYTES {
            return Vec::new();
        }
        journal.earlier_bytes = 0;
        std::mem::take(&mut journal.earlier_bodies)
    })
}

/// From now until [`take`], the headers and bodies of every request that has an entry are kept.
pub fn keep_every_exchange() {
    CURRENT.with_borrow_mut(|journal| journal.keeps_every_exchange = true);
}

/// From now until [`take`], the attempt's steps are kept with their times.
pub fn start_timeline() {
    CURRENT.with_borrow_mut(|journal| journal.timeline = Some(Timeline::starting_now().into()));
}

pub fn has_timeline() -> bool {
    CURRENT.with_borrow(|journal| journal.timeline.is_some())
}

/// Adds a step that has just ended to the timeline, if there is one.
pub fn add_step(deed: Deed, duration: Duration) {
    CURRENT.with_borrow_mut(|journal| {
        if let Some(timeline) = &mut journal.timeline {
            timeline.add(deed, duration);
        }
    });
}

/// [`count_check`] for one that no script has written out, so that the timeline needs its name.
pub fn count_named_check(name: fmt::Arguments<'_>, passed: bool) {
    count_check(passed);
    if has_timeline() {
        add_step(Deed::Check { text: name.to_string(), file: None, passed }, Duration::ZERO);
    }
}

/// For a file that is written, or a browser's page, which makes requests of its own.
pub fn note_unlisted_effect() {
    CURRENT.with_borrow_mut(|journal| journal.has_unlisted_effect = true);
}

pub fn start_cleanup() {
    CURRENT.with_borrow_mut(|journal| journal.cleanup_start = Some(journal.next_number()));
}

/// Counts a check of any kind.
pub fn count_check(passed: bool) {
    CURRENT.with_borrow_mut(|journal| journal.checks.add(passed));
}

/// Counts a `T::` call.
pub fn count_assertion(passed: bool) {
    CURRENT.with_borrow_mut(|journal| {
        journal.checks.add(passed);
        journal.checks.assertions += 1;
    });
}

/// The attempt's checks so far.
pub fn checks() -> Checks {
    CURRENT.with_borrow(|journal| journal.checks)
}

/// Forgets the checks that ran since [`checks`] gave `earlier`.
pub fn reset_checks(earlier: Checks) {
    CURRENT.with_borrow_mut(|journal| journal.checks = earlier);
}

/// Everything recorded on this thread since the last call.
pub fn take() -> Journal {
    CURRENT.take()
}
