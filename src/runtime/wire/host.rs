//! A logical connection to a Wire host, and the calls that create, read and release things in it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use prost::Message;

use super::grpc::{self, Call, CallError, protocol_error};
use super::messages::{
    self, Connect, Created, FRAMING_VERSION, Handshake, Id, Map, OutputReply, Part,
    ResourceRequest, Source, SourceRequest,
};
use super::transport::{StopCheck, Transport};
use crate::duration;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{self, Halt};
use crate::runtime::{Script, reply};

/// The longest that a release may take.
const CLEANUP_TIME: Duration = Duration::from_secs(30);
/// What it gets even past the deadline. The runner gives a worker up soon after.
const LATE_CLEANUP_TIME: Duration = Duration::from_millis(900);
/// The same after a signal, which must end the run within a second.
const INTERRUPTED_CLEANUP_TIME: Duration = Duration::from_millis(200);

pub struct Host {
    pub version: String,
    connection: Id,
    /// The host frees everything when this call ends.
    lifeline: Call,
    transport: Transport,
}

#[derive(Clone, Copy)]
pub enum ResourceKind {
    Plan,
    Session,
    Execution,
}

impl ResourceKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Session => "session",
            Self::Execution => "output",
        }
    }
}

fn within_test() -> Result<()> {
    Ok(limits::check_exactly()?)
}

fn within_cleanup_time() -> impl Fn() -> Result<()> {
    let start = Instant::now();
    move || match start.elapsed() {
        waited if waited > INTERRUPTED_CLEANUP_TIME && limits::interrupted() => {
            Err(Halt::Interrupted.into())
        }
        waited if waited > CLEANUP_TIME => Err(no_answer(CLEANUP_TIME, "")),
        waited if waited > LATE_CLEANUP_TIME && limits::remaining().is_zero() => {
            Err(Error::runtime("the host did not answer in time (see --timeout)"))
        }
        _ => Ok(()),
    }
}

fn no_answer(limit: Duration, hint: &str) -> Error {
    let limit = duration::display(limit);
    Error::runtime(format!("context deadline exceeded: the host did not answer in {limit}{hint}"))
}

impl Host {
    pub fn connect(address: SocketAddr, timeout: Duration) -> Result<Self, CallError> {
        let start = Instant::now();
        let stop_check = || match start.elapsed() < timeout {
            true => within_test(),
            false => Err(no_answer(timeout, " (see the runtime option connect-timeout)")),
        };
        let transport = Transport::connect(address, &stop_check)?;
        let request = Connect { framing_version: FRAMING_VERSION };
        let mut lifeline =
            Call::start(&transport, "RuntimeService/Connect", &request, &stop_check)?;
        let handshake: Handshake = lifeline.next(&stop_check)?.unwrap_or_default();
        let Handshake { connection, protocol, runtime_version, framing_version } = handshake;

        let is_complete =
            ![&connection.value, &protocol.name, &protocol.version].contains(&&String::new());
        let problem = match runtime_version.filter(|_| is_complete) {
            None => "a field is missing".to_owned(),
            Some(_) if framing_version != FRAMING_VERSION => format!(
                "its output framing version is {framing_version}, and Lab needs {FRAMING_VERSION}"
            ),
            Some(version) => {
                let version = String::from_utf8_lossy(&version).into_owned();
                return Ok(Self { version, connection, lifeline, transport });
            }
        };
        let message = format!("Wire server returned an invalid Connect handshake: {problem}");
        Err(Error::runtime(message).into())
    }

    pub fn run(self: &Arc<Self>, script: &Script, params: Map) -> Result<Id, CallError> {
        self.create(
            ResourceKind::Execution,
            "RuntimeService/Run",
            &self.source(script, Some(params)),
        )
    }

    pub fn compile(self: &Arc<Self>, script: &Script) -> Result<Id, CallError> {
        self.create(ResourceKind::Plan, "PlanService/Compile", &self.source(script, None))
    }

    pub fn create_session(self: &Arc<Self>, plan: &Id, params: Map) -> Result<Id, CallError> {
        let request = ResourceRequest { params: Some(params), ..self.resource(Some(plan)) };
        self.create(ResourceKind::Session, "SessionService/CreateSession", &request)
    }

    pub fn run_session(self: &Arc<Self>, session: &Id) -> Result<Id, CallError> {
        self.create(
            ResourceKind::Execution,
            "ExecutionService/RunSession",
            &self.resource(Some(session)),
        )
    }

    /// Reads one header, the chunks and one terminal frame. Giving up resets the call, which
    /// cancels the execution.
    pub fn read_output(&self, execution: &Id) -> Result<Vec<u8>, CallError> {
        let (method, request) =
            ("ExecutionService/ReadExecutionOutput", self.resource(Some(execution)));
        let mut call = Call::start(&self.transport, method, &request, &within_test)?;
        let mut next = || match call.next::<OutputReply>(&within_test)? {
            Some(reply) => reply.frame.part.map(Some).ok_or_else(|| protocol_error("empty frame")),
            None => Ok(None),
        };
        // Only a status in place of the header can be about the script.
        let Some(Part::Header(header)) = next()? else {
            return Err(protocol_error("the output does not start with a header"));
        };
        let mut next = || next().map_err(super::errors::fault);
        let length = header.length_known.then(|| usize::try_from(header.length)).transpose();
        let length = length.map_err(|_| protocol_error("the output's length is negative"))?;
        reply::check_size(length.unwrap_or(0))?;

        let (mut bytes, mut has_chunks) = (Vec::new(), false);
        let terminal = loop {
            match next()? {
                Some(Part::Chunk(chunk)) => reply::append(&mut bytes, &chunk)?,
                Some(Part::Terminal(terminal)) => break terminal,
                Some(Part::Header(_)) => return Err(protocol_error("the output has two headers")),
                None => return Err(protocol_error("the output ended without its terminal frame")),
            }
            has_chunks = true;
        };
        if next()?.is_some() {
            return Err(protocol_error("the output goes on after its terminal frame"));
        }
        let check_count = |announced: u64| match announced == bytes.len() as u64 {
            true => Ok(()),
            false => Err(protocol_error(format_args!(
                "the host counts {announced} bytes of output, and {} arrived",
                bytes.len()
            ))),
        };
        if terminal.cancelled || terminal.deadline_exceeded {
            let what = if terminal.cancelled { "cancelled the script" } else { "ran out of time" };
            return Err(Error::runtime(format!("the host {what}")).into());
        }
        check_count(terminal.transferred)?;
        match terminal.failure.map(|failure| CallError::Status(grpc::OK, failure)) {
            Some(error) if has_chunks => Err(super::errors::fault(error).into()),
            Some(error) => Err(error),
            None => length.map_or(Ok(()), |length| check_count(length as u64)).map(|()| bytes),
        }
    }

    /// A release that fails has still freed the id, so none is ever repeated.
    pub fn release(&self, kind: ResourceKind, id: &Id) -> Result<(), CallError> {
        let call = |method| self.call(method, Some(id), &within_cleanup_time());
        match kind {
            ResourceKind::Plan => {
                call("PlanService/ClosePlan").and(call("PlanService/ReleasePlan"))
            }
            ResourceKind::Session => call("SessionService/ReleaseSession"),
            ResourceKind::Execution => call("ExecutionService/ReleaseExecution"),
        }
    }

    pub fn close(&self) -> Result<(), CallError> {
        let result = self.call("RuntimeService/CloseConnection", None, &within_cleanup_time());
        self.transport.close();
        match result {
            Err(CallError::Status(_, cause))
                if cause.category == messages::CONNECTION_NOT_FOUND =>
            {
                Ok(())
            }
            result => result,
        }
    }

    fn call(
        &self,
        method: &str,
        id: Option<&Id>,
        stop_check: StopCheck<'_>,
    ) -> Result<(), CallError> {
        Call::start(&self.transport, method, &self.resource(id), stop_check)?.only(stop_check)
    }

    fn create(
        self: &Arc<Self>,
        kind: ResourceKind,
        method: &str,
        request: &impl Message,
    ) -> Result<Id, CallError> {
        self.lifeline.expect_silence()?;
        let mut call = Call::start(&self.transport, method, request, &within_test)?;
        match call.only::<Created>(&within_test) {
            Ok(created) if created.resource.id.value.is_empty() => {
                Err(protocol_error("a reply lacks its id"))
            }
            Err(CallError::Unanswered(failure)) if matches!(failure.kind, ErrorKind::Limit(_)) => {
                // The test is over, but an id that comes late would count against the host's limit
                // for good. Failing that, closing the connection frees it.
                let host = Arc::clone(self);
                let _ = thread::Builder::new().spawn(move || {
                    let created: Created = call.only(&within_cleanup_time())?;
                    drop(call);
                    host.release(kind, &created.resource.id)
                });
                Err(failure.into())
            }
            result => result.map(|created| created.resource.id),
        }
    }

    fn source(&self, script: &Script, params: Option<Map>) -> SourceRequest {
        let source = Source { content: script.text.clone(), name: script.name.clone() };
        SourceRequest { connection: self.connection.clone(), source, params }
    }

    fn resource(&self, id: Option<&Id>) -> ResourceRequest {
        ResourceRequest { connection: self.connection.clone(), resource: id.cloned(), params: None }
    }
}
