//! The Wire runtime: the Universal Ferret API over gRPC, on one connection.
//!
//! From the bottom up: `frames`, `streams` and `transport` are HTTP/2, `grpc` makes calls of it,
//! and `host` speaks Wire's methods. This file decides which of them a case needs.

mod errors;
pub mod frames;
mod grpc;
mod host;
mod messages;
mod plans;
mod streams;
mod transport;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use self::grpc::CallError;
use self::host::{Host, ResourceKind};
use self::messages::{Id, Map};
use self::plans::Plans;
use super::remote::{Engine, Remote};
use super::{Executor, Output, Runtime, Script, reply};
use crate::data::Params;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{self, POLL_INTERVAL};

/// How many plans, sessions and executions, each, a host allows a connection by default.
const HOST_LIMIT: usize = 128;

pub struct Wire {
    host: Arc<Host>,
    plans: AtomicUsize,
}

impl Wire {
    pub fn connect(port: u16, timeout: Duration) -> Result<Self> {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        let host = Host::connect(address, timeout).map_err(|error| {
            errors::fault(error).context(format_args!("connect Wire runtime tcp://{address}"))
        })?;
        Ok(Self { host: Arc::new(host), plans: AtomicUsize::new(0) })
    }

    /// A case does not wait for a plan: it holds others meanwhile, so all cases could wait forever.
    fn compile(&self, script: &Script) -> Result<Option<Plan<'_>>, CallError> {
        let slot = Slot(&self.plans);
        if self.plans.fetch_add(1, Relaxed) >= HOST_LIMIT {
            return Ok(None);
        }
        match self.host.compile(script) {
            Ok(id) => Ok(Some(Plan { id, name: script.name.clone(), _slot: slot })),
            Err(CallError::Status(grpc::UNIMPLEMENTED, _)) => Ok(None),
            Err(error) if errors::is_limit(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Runtime for Wire {
    fn version(&self) -> Result<String> {
        Ok(self.host.version.clone())
    }

    fn executor(&self, repeats: bool) -> Box<dyn Executor + '_> {
        Box::new(Remote(Case {
            wire: self,
            compiles: repeats,
            plans: Plans::default(),
            spent: Vec::new(),
            cleanup_failures: Vec::new(),
        }))
    }

    fn max_concurrency(&self) -> usize {
        HOST_LIMIT
    }

    fn close(&self) -> Result<()> {
        let closed = self.host.close().map_err(errors::fault);
        closed.map_err(|failure| Error::runtime(format!("close Wire runtime: {}", failure.message)))
    }
}

struct Case<'a> {
    wire: &'a Wire,
    compiles: bool,
    /// `None` for a script that runs one-shot, because the host would take no plan for it.
    plans: Plans<Option<Plan<'a>>>,
    /// What the last script left, with its name. It is released before the next one, or as the
    /// attempt ends, so that a slow release does not make a finished script late.
    spent: Vec<(ResourceKind, Id, String)>,
    /// Reported as the attempt ends, so that no expected error and no retry makes up for them.
    cleanup_failures: Vec<String>,
}

struct Plan<'a> {
    id: Id,
    name: String,
    _slot: Slot<'a>,
}

/// One of the plans that the host allows.
struct Slot<'a>(&'a AtomicUsize);

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Case<'_> {
    fn plan(&mut self, script: &Script) -> Result<Option<Id>> {
        if !self.compiles {
            return Ok(None);
        }
        let compile = || self.wire.compile(script).map_err(|error| errors::blame(error, script));
        Ok(self.plans.get_or_compile(script, compile)?.as_ref().map(|plan| plan.id.clone()))
    }

    fn one_shot(&mut self, script: &Script, params: &Map) -> Result<Vec<u8>> {
        let host = &self.wire.host;
        let execution = when_allowed(|| host.run(script, params.clone()))?;
        let output = host.read_output(&execution);
        self.spent.push((ResourceKind::Execution, execution, script.name.clone()));
        output.map_err(|error| match error {
            // Older hosts say no more than this of a syntax error, unless asked to compile.
            CallError::Status(grpc::INTERNAL, ref cause)
                if cause.category == messages::INTERNAL =>
            {
                self.syntax_error(script).unwrap_or_else(|| errors::fault(error))
            }
            error => errors::blame(error, script),
        })
    }

    fn syntax_error(&mut self, script: &Script) -> Option<Error> {
        self.release_spent();
        match self.wire.compile(script) {
            Ok(plan) => {
                self.release_plan(&plan?);
                None
            }
            Err(error) => {
                Some(errors::blame(error, script)).filter(|it| it.kind == ErrorKind::Compile)
            }
        }
    }

    fn in_session(&mut self, plan: &Id, script: &Script, params: &Map) -> Result<Vec<u8>> {
        let host = &self.wire.host;
        let session = when_allowed(|| host.create_session(plan, params.clone()))?;
        let output = when_allowed(|| host.run_session(&session)).and_then(|execution| {
            let output = host.read_output(&execution);
            self.spent.push((ResourceKind::Execution, execution, script.name.clone()));
            output.map_err(|error| errors::blame(error, script))
        });
        self.spent.push((ResourceKind::Session, session, script.name.clone()));
        output
    }

    fn release(&mut self, kind: ResourceKind, id: &Id, name: &str) {
        if let Err(error) = self.wire.host.release(kind, id) {
            let cause = errors::fault(error);
            self.cleanup_failures.push(format!("close {} for {name:?}: {cause}", kind.noun()));
        }
    }

    fn release_spent(&mut self) {
        for (kind, id, name) in std::mem::take(&mut self.spent) {
            self.release(kind, &id, &name);
        }
    }

    fn release_plan(&mut self, plan: &Plan<'_>) {
        self.release(ResourceKind::Plan, &plan.id, &plan.name);
    }
}

impl Engine for Case<'_> {
    fn run(&mut self, script: &Script, params: &Params<'_>) -> Result<Output> {
        self.release_spent();
        let params = Map::from_params(params)?;
        reply::output(match self.plan(script)? {
            Some(plan) => self.in_session(&plan, script, &params),
            None => self.one_shot(script, &params),
        }?)
    }

    fn end_attempt(&mut self) -> Result<()> {
        self.release_spent();
        let failures = std::mem::take(&mut self.cleanup_failures);
        if failures.is_empty() { Ok(()) } else { Err(Error::runtime(failures.join("\n"))) }
    }

    fn close(mut self) -> Result<()> {
        for plan in std::mem::take(&mut self.plans).newest_first().flatten() {
            self.release_plan(&plan);
        }
        self.end_attempt()
    }
}

/// Waits out a host whose limits are below the default.
fn when_allowed(create: impl Fn() -> Result<Id, CallError>) -> Result<Id> {
    loop {
        match create() {
            Err(error) if errors::is_limit(&error) => {
                limits::sleep(POLL_INTERVAL).map_err(|halt| {
                    let note = format!("it waited for the host: {}", errors::fault(error));
                    Error::from(halt).note(note)
                })?;
            }
            result => return result.map_err(errors::fault),
        }
    }
}
