//! Where the requests of one attempt go: to a recording, to a mapped host or to the network. The
//! test's thread uses it, and so do the browser's.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use jiff::Timestamp;

use super::chance::Chance;
use super::entry::{Answer, Entry, Reply, Sent, Take};
use super::hosts::MappedHost;
use super::library::Target;
use super::parameters::Parameters;
use super::player::{Player, Shelved};
use super::{misses, scrub};
use crate::data::{Data, change_strings};
use crate::error::{Error, Result};
use crate::fql::{Context, Service};
use crate::lock::lock;
use crate::net::{self, Client, Hop, Response, Transport, Url};
use crate::{secrets, sort, text};

/// Of the requests that were left out, a report names so many, and counts so many.
const MAX_LISTED: usize = 8;
const MAX_COUNTED: usize = 1000;

/// The hosts that are special for a whole run.
#[derive(Clone)]
pub struct Hosts {
    pub mapped: Vec<MappedHost>,
    /// Lab's own servers.
    pub own: Vec<Url>,
    /// The attempt's copies of the mocks among them.
    pub copies: Vec<Url>,
    /// Connects to those, with no address rule.
    pub client: Arc<OnceLock<Client>>,
}

pub struct Tape {
    hosts: Arc<Hosts>,
    work: Work,
    chance: Option<Mutex<Chance>>,
    /// The client of scripts that have no tape.
    client: OnceLock<Arc<Client>>,
    /// The requests of pages that were refused, or that could not be recorded.
    left_out: Mutex<Vec<String>>,
}

enum Work {
    /// Hosts are mapped, and no more.
    Pass,
    Record(Mutex<Vec<Arc<Entry>>>, Option<Target>),
    /// With the file's name.
    Replay(Mutex<Player>, String),
}

/// What answers a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Network,
    OwnServer,
    MappedHost,
    Recording,
}

impl Service for Tape {}

impl Tape {
    fn new(hosts: &Arc<Hosts>, work: Work, chance: Option<Chance>) -> Self {
        let (hosts, chance) = (Arc::clone(hosts), chance.map(Mutex::new));
        Self { hosts, work, chance, client: OnceLock::new(), left_out: Mutex::default() }
    }

    pub(super) fn passing(hosts: &Arc<Hosts>) -> Self {
        Self::new(hosts, Work::Pass, None)
    }

    pub(super) fn recording(hosts: &Arc<Hosts>, target: Option<Target>) -> Self {
        let chance = target.is_some().then(Chance::recording);
        Self::new(hosts, Work::Record(Mutex::default(), target), chance)
    }

    pub(super) fn replaying(
        hosts: &Arc<Hosts>,
        shelved: Arc<Shelved>,
        name: &str,
        test: Option<&str>,
        ignored: &[String],
        parameters: Parameters,
    ) -> Self {
        let takes = &shelved.recording.takes;
        let own = test.and_then(|test| takes.get(test));
        let start = own.and_then(Take::start).or(shelved.start);
        // A test may have got another name since.
        let take = own.or_else(|| takes.values().next().filter(|_| takes.len() == 1));
        let chance = Chance::replaying(take.map(|it| it.draws.clone()).unwrap_or_default(), start);
        let player = Mutex::new(Player::new(shelved, test, ignored, parameters));
        Self::new(hosts, Work::Replay(player, name.to_owned()), Some(chance))
    }

    /// Sends the attempt's requests through it.
    pub fn insert(self: &Arc<Self>, context: &Context<'_>) -> Result<()> {
        let client = context.service::<Client>()?;
        context.add_own_service(Arc::new(client.through(Arc::clone(self) as _)));
        context.add_own_service(Arc::clone(self) as _);
        self.client.get_or_init(|| client);
        Ok(())
    }

    pub(super) fn chance(&self) -> Option<MutexGuard<'_, Chance>> {
        self.chance.as_ref().map(lock)
    }

    pub fn is_replaying(&self) -> bool {
        matches!(self.work, Work::Replay(..))
    }

    pub fn is_recording(&self) -> bool {
        matches!(self.work, Work::Record(..))
    }

    pub fn own_servers(&self) -> &[Url] {
        &self.hosts.own
    }

    pub fn mapped_hosts(&self) -> &[MappedHost] {
        &self.hosts.mapped
    }

    /// The last one that is given wins.
    fn mapping(&self, url: &Url) -> Option<&MappedHost> {
        self.hosts.mapped.iter().rfind(|mapped| mapped.host.matches(url))
    }

    fn is_own(&self, url: &Url) -> bool {
        self.hosts.own.iter().chain(&self.hosts.copies).any(|own| is_at(url, own))
    }

    /// Whether Lab must send a page's request for it. A replayed page can connect only to the
    /// servers that last for the whole run.
    pub fn is_out_of_reach(&self, url: &Url) -> bool {
        self.is_replaying() && self.hosts.copies.iter().any(|copy| is_at(url, copy))
    }

    pub fn way(&self, url: &Url) -> Way {
        let is_to_own =
            |mapped: &MappedHost| Url::parse(mapped.target()).is_ok_and(|it| self.is_own(&it));
        match self.mapping(url) {
            _ if !url.is_http() => Way::Network,
            _ if self.is_own(url) => Way::OwnServer,
            Some(mapped) if !self.is_replaying() || is_to_own(mapped) => Way::MappedHost,
            _ if self.is_replaying() => Way::Recording,
            _ => Way::Network,
        }
    }

    /// For [`Way::Recording`]. Nothing if no entry matches.
    pub fn play(&self, sent: &Sent) -> Option<Answer> {
        let Work::Replay(player, _) = &self.work else { return None };
        lock(player).answer(sent)
    }

    /// Why [`Self::play`] gave no reply. No script can catch it.
    pub fn explain_miss(&self, sent: &Sent, answer: Option<&Answer>) -> Error {
        let Work::Replay(player, name) = &self.work else { return Error::bug("not a replay") };
        if answer.is_some() {
            return misses::without_body(sent, name);
        }
        let player = lock(player);
        misses::not_recorded(sent, name, &player.shelved.recording, player.ignored())
    }

    /// For [`Way::MappedHost`], and what [`Self::is_out_of_reach`]. It waits for the reply.
    pub fn forward(&self, url: &Url, sent: &Sent, tls: &net::Tls) -> Result<Reply, net::Error> {
        if self.is_out_of_reach(url) {
            let hop = Hop::new(&sent.method, url, &sent.headers, &sent.body, tls);
            return Ok(reply_of(self.unrestricted()?.exchange(&hop)?));
        }
        let mapped = self.mapping(url).ok_or_else(|| Error::bug("the host is not mapped"))?;
        let (target, headers) = mapped.redirect(url, sent)?;
        let hop = Hop::new(&sent.method, &target, &headers, &sent.body, tls);
        let mut reply =
            reply_of(self.unrestricted()?.exchange(&hop).map_err(|error| match error {
                net::Error::Network(cause) => net::Error::Network(format!(
                    "--map-host sent it to {}: {cause}",
                    mapped.target()
                )),
                error => error,
            })?);
        mapped.hide_target(url, &target, &mut reply.headers);
        Ok(reply)
    }

    fn client(&self) -> Result<&Client> {
        self.client.get().map(|it| &**it).ok_or_else(|| Error::bug("the tape is not in use"))
    }

    fn unrestricted(&self) -> Result<&dyn Transport> {
        let policy = self.client()?.policy();
        let open = || Client::open(policy.max_response_size).with_connections(&policy.connections);
        Ok(self.hosts.client.get_or_init(|| open().without_proxy()).network())
    }

    /// Gives the entry's number. It does nothing unless [`Self::is_recording`].
    pub fn record(&self, sent: Sent, answer: Answer, is_asset: bool) -> usize {
        let Work::Record(entries, _) = &self.work else { return 0 };
        let mut entries = lock(entries);
        entries.push(Arc::new(Entry { time: Some(Timestamp::now()), sent, answer, is_asset }));
        entries.len() - 1
    }

    /// Gives a recorded reply the `Set-Cookie` values in `lines`, unless it has them.
    pub fn add_cookies(&self, number: usize, lines: &str) {
        if let Work::Record(entries, _) = &self.work
            && let Some(entry) = lock(entries).get_mut(number)
            && let Answer::Reply(reply) = &mut Arc::make_mut(entry).answer
            && reply.header("set-cookie").is_none()
        {
            reply.headers.extend(lines.lines().map(|line| ("Set-Cookie".into(), line.into())));
        }
    }

    /// Notes a page's request that the recording lacks, or will lack.
    pub fn leave_out(&self, method: &str, url: &str) {
        let mut left_out = lock(&self.left_out);
        // It is cut later, on the thread that knows the test's credentials.
        let line = [method, " ", url].concat();
        if left_out.len() < MAX_COUNTED && !left_out.contains(&line) {
            left_out.push(line);
        }
    }

    /// About the requests that were left out.
    pub fn warnings(&self) -> Vec<Error> {
        let what = match &self.work {
            Work::Replay(_, name) => format!("was refused: it is not in the recording {name}"),
            Work::Record(_, Some(_)) => "is a stream, which cannot be recorded".into(),
            _ => return Vec::new(),
        };
        let mut left_out = std::mem::take(&mut *lock(&self.left_out));
        sort::ascending(&mut left_out);
        let mut warnings = Vec::new();
        for (method, url) in left_out.iter().take(MAX_LISTED).filter_map(|it| it.split_once(' ')) {
            let line = misses::request_line(method, url);
            warnings.push(Error::script(format_args!("the page's request {line} {what}")));
        }
        if left_out.len() > MAX_LISTED {
            let more = text::count(left_out.len() - MAX_LISTED, "more request");
            warnings.push(Error::script(format_args!("the same goes for {more}")));
        }
        warnings
    }

    /// Masks in a result what a replay has as stand-ins, so that one snapshot holds in every mode.
    pub fn mask_result(&self, result: &mut Data, given: &[String]) -> Result<()> {
        match &self.work {
            Work::Pass => {}
            Work::Replay(..) => {
                change_strings(result, &|text| *text = secrets::mask_stand_ins(text).into())
            }
            Work::Record(entries, _) => {
                let entries = lock(entries).clone();
                let stand_ins = scrub::learn(&entries, given)?;
                change_strings(result, &|text| *text = stand_ins.mask_received(text));
            }
        }
        Ok(())
    }

    /// What is to be written, with its credentials still in it.
    pub(super) fn take(&self) -> Option<(&Target, Take)> {
        let Work::Record(entries, Some(target)) = &self.work else { return None };
        let draws = std::mem::take(&mut self.chance()?.draws);
        let entries = std::mem::take(&mut *lock(entries));
        Some((target, Take { entries, draws, ..Take::default() }))
    }

    fn replay(&self, sent: &Sent) -> Result<Reply, net::Error> {
        let limit = self.client()?.policy().max_response_size;
        match self.play(sent) {
            Some(Answer::Reply(reply)) if reply.body.len() > limit => {
                Err(net::Error::TooLarge(limit))
            }
            Some(Answer::Reply(reply)) => Ok(reply),
            Some(Answer::Failure(cause)) => Err(net::Error::Network(cause)),
            answer => Err(self.explain_miss(sent, answer.as_ref()).into()),
        }
    }
}

impl Transport for Tape {
    fn exchange(&self, hop: &Hop<'_>) -> Result<Response, net::Error> {
        let way = self.way(hop.url);
        match way {
            Way::OwnServer if self.is_replaying() => return self.unrestricted()?.exchange(hop),
            Way::OwnServer => return self.client()?.network().exchange(hop),
            Way::Network if !self.is_recording() => return self.client()?.network().exchange(hop),
            _ => {}
        }
        let sent = Sent {
            method: hop.method.to_owned(),
            url: hop.url.clone().without_fragment().to_string(),
            headers: hop.header_pairs(),
            body: hop.body.to_vec(),
        };
        let outcome = match way {
            Way::Recording => self.replay(&sent),
            Way::MappedHost => self.forward(hop.url, &sent, hop.tls),
            _ => self.client()?.network().exchange(hop).map(reply_of),
        };
        match &outcome {
            Ok(reply) => {
                self.record(sent, Answer::Reply(reply.clone()), false);
            }
            Err(error @ (net::Error::Network(_) | net::Error::TimedOut(_))) => {
                self.record(sent, Answer::Failure(error.to_string()), false);
            }
            Err(_) => {}
        }
        let Reply { status, headers, body } = outcome?;
        Ok(Response::from_pairs(status, hop.url.clone(), &headers, Arc::unwrap_or_clone(body)))
    }

    fn has_address_rules(&self, url: &Url) -> bool {
        !self.is_replaying() && self.way(url) != Way::MappedHost
    }
}

fn is_at(url: &Url, server: &Url) -> bool {
    let is_other_name = url.host() == "localhost" && server.host() == "127.0.0.1";
    server.port() == url.port() && (server.host() == url.host() || is_other_name)
}

fn reply_of(response: Response) -> Reply {
    let headers = response.headers().map(|(name, value)| (name.to_owned(), value.into_owned()));
    Reply { status: response.status, headers: headers.collect(), body: response.body.into() }
}
