//! The mock server: answers each request from the operation of an OpenAPI spec that matches it.

mod choice;
mod example;
mod history;
mod input;
mod plan;
mod route;
mod spec;
#[cfg_attr(not(feature = "schema"), path = "no_validation.rs")]
mod validation;

use std::collections::{HashMap, VecDeque};
use std::io::{self, Read};
use std::mem;
use std::sync::{Arc, Mutex, MutexGuard};

pub use history::PATH as HISTORY_PATH;
pub use spec::Api;

use super::exchange::{Body, Handler, JSON, Refusal, Reply, Request};
use super::{Log, template};
use crate::data::Data;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Halt;
use crate::lock::lock;
use crate::openapi::Lookup;
use crate::text;
use history::{History, Record};
use input::Payload;
use plan::Plan;
use route::Route;
use spec::Operation;
use template::Fields;

/// How many refusals a mock keeps for the report of a failure.
const KEPT_REFUSALS: usize = 10;

/// What answers on one port. Several may have one spec, each with its own state.
pub struct Mock {
    pub alias: String,
    log: Log,
    state: Mutex<State>,
}

struct State {
    api: Arc<Api>,
    history: History,
    /// How many times each sequence has been asked, by its address.
    turns: HashMap<usize, usize>,
    /// Oldest first.
    stubs: Vec<Arc<Stub>>,
    /// The latest ones, and how many there have ever been.
    refusals: VecDeque<String>,
    refusal_count: usize,
}

struct Stub {
    route: Route,
    plan: (Plan, Fields),
}

impl Mock {
    pub fn new(alias: &str, api: Arc<Api>, log: Log) -> Self {
        let state = State {
            api,
            history: History::default(),
            turns: HashMap::new(),
            stubs: Vec::new(),
            refusals: VecDeque::new(),
            refusal_count: 0,
        };
        Self { alias: alias.to_owned(), log, state: state.into() }
    }

    /// One with the same spec and a clean state.
    pub fn copy(&self) -> Self {
        Self::new(&self.alias, self.api(), self.log)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn api(&self) -> Arc<Api> {
        Arc::clone(&self.state().api)
    }

    /// The list of requests stays, and the sequences start again.
    pub fn replace_api(&self, api: Arc<Api>) {
        let mut state = self.state();
        state.turns.clear();
        let _old = mem::replace(&mut state.api, api);
        // Unlocked first, so that no request waits while a large spec is freed.
        drop(state);
    }

    /// Forgets its requests and stubs, and starts its sequences again.
    pub fn reset(&self) {
        let mut state = self.state();
        state.restart();
        state.stubs.clear();
    }

    pub fn has_sequence(&self) -> bool {
        self.api().operations().flat_map(|it| &it.plan).any(|(plan, _)| plan.has_sequence())
    }

    pub fn has_requests(&self) -> bool {
        !self.state().history.is_empty()
    }

    /// The requests to a route, or all, as a JSON array.
    pub fn calls(&self, route: Option<&str>) -> Result<impl Read + use<>> {
        let api = self.api();
        let route = route.map(|text| Route::parse(text, &api)).transpose()?;
        let mut history = self.state().history.clone();
        if let Some(gap) = history.gap() {
            let halt = Halt::Exceeded { limit: history::MAX_REQUESTS, what: "requests to a mock" };
            return Err(Error::new(ErrorKind::Limit(halt), gap));
        }
        if let Some(route) = route {
            let mut missed = None;
            history.retain(|request| {
                let is_taken = route.takes(request, &api);
                if !is_taken && route.misses_by_a_slash(request, &api) {
                    missed = Some(format!("{} {}", request.method, request.path));
                }
                is_taken
            });
            // It was meant for the route, so "never called" would be true by accident.
            if let Some(missed) = missed.filter(|_| history.is_empty()) {
                return Err(Error::usage(format_args!("{missed} missed this route by a slash")));
            }
        }
        Ok(history.into_json())
    }

    /// Answers a route with an `x-lab-mock` block, in place of the spec and of earlier stubs.
    pub fn stub(&self, route: &str, block: &Data) -> Result<()> {
        let route = Route::parse(route, &self.api())?;
        let mut reads = Fields::default();
        let plan = Plan::compile(block, &mut reads).map_err(Error::from)?;
        self.state().stubs.push(Arc::new(Stub { route, plan: (plan, reads) }));
        Ok(())
    }

    pub fn refusal_count(&self) -> usize {
        self.state().refusal_count
    }

    /// Lines on the requests that it has refused since [`Mock::refusal_count`] gave `earlier`.
    pub fn refusals_since(&self, earlier: usize) -> Vec<String> {
        let (state, alias) = (self.state(), &self.alias);
        let count = state.refusal_count - earlier;
        let mut lines = Vec::new();
        if count > KEPT_REFUSALS {
            let hidden = text::count(count - KEPT_REFUSALS, "earlier request");
            lines.push(format!("mock {alias:?} refused {hidden}"));
        }
        let shown = state.refusals.iter().skip(state.refusals.len().saturating_sub(count));
        lines.extend(shown.map(|line| format!("mock {alias:?}: {line}")));
        lines
    }

    fn answer(&self, request: &Request<'_>) -> Reply {
        let api = self.api();
        let lookup = api.find(request);
        let stub = match &lookup {
            Lookup::Found(operation, parameters) => self.stub_for(request, operation, parameters),
            _ => None,
        };
        let is_planned = matches!(lookup, Lookup::Found(Operation { plan: Some(_), .. }, _));
        if !is_planned
            && stub.is_none()
            && let Some(preflight) = request.preflight()
        {
            return preflight;
        }
        self.record(request);
        match lookup {
            Lookup::Found(operation, parameters) => {
                (self.perform(&api, operation, stub.as_deref(), &parameters, request))
                    .unwrap_or_else(|refusal| self.refuse(request, refusal))
            }
            Lookup::OtherMethods(allowed) if request.method == "OPTIONS" => {
                Reply::empty(204).with("Allow", allowed)
            }
            Lookup::OtherMethods(allowed) => {
                let refusal = (405, format!("this path takes only {allowed}"));
                self.refuse(request, refusal).with("Allow", allowed)
            }
            Lookup::Missing => self.refuse(request, (404, "no route matches this path".into())),
        }
    }

    fn record(&self, request: &Request<'_>) {
        let record = Record::of(request);
        self.state().history.add(record);
    }

    fn stub_for(
        &self,
        request: &Request<'_>,
        operation: &Operation,
        parameters: &[(&str, String)],
    ) -> Option<Arc<Stub>> {
        let fits = |stub: &&Arc<Stub>| {
            [request.method, operation.method].contains(&&*stub.route.method)
                && stub.route.has_path(operation, parameters)
        };
        self.state().stubs.iter().rfind(fits).cloned()
    }

    fn perform(
        &self,
        api: &Api,
        operation: &Operation,
        stub: Option<&Stub>,
        parameters: &[(&str, String)],
        request: &Request<'_>,
    ) -> Result<Reply, Refusal> {
        let payload = Payload::of(request.header("Content-Type"), request.body);
        api.validate(operation, parameters, request)?;
        let own_plan = || operation.plan.as_ref().filter(|_| !api.is_preferred(operation, request));
        let Some((plan, reads)) = stub.map(|stub| &stub.plan).or_else(own_plan) else {
            payload.check().map_err(input::invalid_json)?;
            return api.declared_reply(operation, request);
        };
        let context =
            input::context(request, parameters, payload, reads).map_err(input::invalid_json)?;
        template::BUDGET.run(|| plan.reply(&context, &|sequence| self.take_turn(sequence)))
    }

    fn take_turn(&self, sequence: usize) -> usize {
        let mut state = self.state();
        let turn = state.turns.entry(sequence).or_default();
        mem::replace(turn, turn.saturating_add(1))
    }

    fn refuse(&self, request: &Request<'_>, (status, cause): Refusal) -> Reply {
        // Without the query, which may hold a token.
        let message = format!("{} {}: {cause}", request.method, request.path);
        self.note_refusal(format!("{status} {message}"));
        Reply::text(status, &message)
    }

    fn note_refusal(&self, line: String) {
        (self.log)(&self.alias, &line);
        let mut state = self.state();
        if state.refusals.len() == KEPT_REFUSALS {
            state.refusals.pop_front();
        }
        state.refusals.push_back(line);
        state.refusal_count += 1;
    }

    fn answer_about_history(&self, request: &Request<'_>) -> Reply {
        match request.method {
            "GET" | "HEAD" => {
                let history = self.state().history.clone();
                if let Some(gap) = history.gap().filter(|_| request.query != "recent") {
                    return Reply::text(507, &format!("{gap}; ?recent lists the rest"));
                }
                let length = io::copy(&mut history.clone().into_json(), &mut io::sink());
                let body = Body::Stream(length.unwrap_or(0), Box::new(history.into_json()));
                Reply { body, ..Reply::empty(200) }.with("Content-Type", JSON)
            }
            "DELETE" => {
                self.state().restart();
                Reply::empty(204)
            }
            _ => Reply::text(405, "use GET or DELETE").with("Allow", "DELETE, GET, HEAD"),
        }
    }
}

impl State {
    fn restart(&mut self) {
        self.history = History::default();
        self.turns.clear();
    }
}

impl Handler for Mock {
    fn reply(&self, request: &Request<'_>) -> Reply {
        if request.path == history::PATH {
            // Not shared with other origins: it holds the credentials that tests have sent.
            return self.answer_about_history(request);
        }
        let reply = self.answer(request);
        if let Some(cause) = request.origin_fault().filter(|_| !reply.says_who_may_read()) {
            self.note_refusal(format!("{} {}: {cause}", request.method, request.path));
        }
        reply.shared_with(request)
    }

    /// It was sent all the same, so it must not pass a "never called" check.
    fn note_turned_away(&self, request: &Request<'_>, refusal: &Refusal) {
        if request.path.starts_with('/') && request.path != history::PATH {
            self.record(request);
            self.refuse(request, refusal.clone());
        }
    }
}
