//! The mock server: answers each request from the operation of an OpenAPI spec that matches it.

mod choice;
mod example;
mod history;
mod input;
mod plan;
mod spec;
#[cfg_attr(not(feature = "schema"), path = "no_validation.rs")]
mod validation;

use std::sync::{Arc, PoisonError, RwLock};

use super::exchange::{Handler, Refusal, Reply, Request};
use super::{Entry, Log, template};
use crate::error::Result;
use crate::openapi::Lookup;
use history::History;
use input::Payload;
use spec::{Api, Operation};

pub struct Mock {
    alias: String,
    log: Log,
    pub api: Api,
    history: History,
}

impl Mock {
    pub fn load(entry: &Entry, log: Log) -> Result<Self> {
        let api = Api::load(entry)?;
        Ok(Self { alias: entry.alias.clone(), log, api, history: History::default() })
    }

    fn answer(&self, request: &Request<'_>) -> Reply {
        let lookup = self.api.find(request);
        let declared = matches!(lookup, Lookup::Found(Operation { plan: Some(_), .. }, _));
        if !declared && let Some(preflight) = request.preflight() {
            return preflight;
        }
        self.history.record(request);
        match lookup {
            Lookup::Found(operation, parameters) => (self.perform(operation, &parameters, request))
                .unwrap_or_else(|refusal| self.refuse(request, refusal)),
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

    fn perform(
        &self,
        operation: &Operation,
        parameters: &[(&str, String)],
        request: &Request<'_>,
    ) -> Result<Reply, Refusal> {
        let payload = Payload::of(request.header("Content-Type"), request.body);
        self.api.validate(operation, parameters, request)?;
        match &operation.plan {
            Some((plan, reads)) if !self.api.is_preferred(operation, request) => {
                let context = input::context(request, parameters, payload, reads);
                let context = context.map_err(input::invalid_json)?;
                template::BUDGET.run(|| plan.reply(&context, &self.history))
            }
            _ => {
                payload.check().map_err(input::invalid_json)?;
                self.api.declared_reply(operation, request)
            }
        }
    }

    fn refuse(&self, request: &Request<'_>, (status, cause): Refusal) -> Reply {
        // Without the query, which may hold a token.
        let message = format!("{} {}: {cause}", request.method, request.path);
        (self.log)(&self.alias, &format!("{status} {message}"));
        Reply::text(status, &message)
    }
}

impl Handler for Mock {
    fn reply(&self, request: &Request<'_>) -> Reply {
        if request.path == history::PATH {
            // Not shared with other origins: it holds the credentials that tests have sent.
            return self.history.reply(request);
        }
        self.answer(request).shared_with(request)
    }
}

/// A mock whose spec can be read again while its port stays open.
pub struct Reloadable(RwLock<Arc<Mock>>);

impl Reloadable {
    pub fn load(entry: &Entry, log: Log) -> Result<Self> {
        Ok(Self(RwLock::new(Arc::new(Mock::load(entry, log)?))))
    }

    pub fn reload(&self, entry: &Entry) -> Result<()> {
        let fresh = Arc::new(Mock::load(entry, self.current().log)?);
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = fresh;
        Ok(())
    }

    fn current(&self) -> Arc<Mock> {
        Arc::clone(&self.0.read().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Handler for Reloadable {
    fn reply(&self, request: &Request<'_>) -> Reply {
        self.current().reply(request)
    }
}
