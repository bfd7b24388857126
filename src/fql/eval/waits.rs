//! `WAITFOR`: polling an expression, and waiting for events.

use std::time::{Duration, Instant};

use super::Machine;
use super::hosts::{host, string};
use super::observed::Observed;
use crate::fql::syntax::tree::{
    Expression, Fallback, Goal, Method, Polling, Statement, Wait, WaitArm,
};
use crate::fql::value::{Next, Subscription};
use crate::fql::{Error, ErrorKind, Result, Role, Span, Text, Value};
use crate::limits::{self, POLL_INTERVAL};
use crate::{duration, journal};

const DEFAULT_INTERVAL: Duration = Duration::from_millis(100);
const DEFAULT_EVENT_TIMEOUT: Duration = Duration::from_secs(5);
/// With several events to wait for, how long one may keep the others waiting.
const TURN: Duration = Duration::from_millis(2);

enum Ending {
    Done(Value),
    TimedOut(Error),
}

/// Why a wait is not over.
enum Unmet {
    /// What an arm gave, which does not reach the goal.
    Goal(Observed),
    /// A value or an event, and the `WHEN` that turned it down.
    Condition(Value, Observed),
}

impl Unmet {
    fn describe(&self) -> String {
        match self {
            Self::Goal(observed) => observed.as_last_try(),
            Self::Condition(value, condition) => {
                let refusal = condition.written_out().unwrap_or_else(|| "WHEN is false".to_owned());
                format!("the last value was {}, for which {refusal}", value.preview())
            }
        }
    }
}

/// `unmet` holds what the arms that are not met saw last.
#[cold]
fn timed_out(awaited: &str, timeout: Duration, unmet: &[Unmet]) -> Ending {
    let timeout = duration::display(timeout);
    let mut error = Error::timed_out(format_args!("waited {timeout} for {awaited}"));
    for unmet in unmet {
        error.message += &format!("; {}", unmet.describe());
        let (Unmet::Goal(observed) | Unmet::Condition(_, observed)) = unmet;
        error.notes.extend(observed.differences());
    }
    Ending::TimedOut(error)
}

/// Adds what a wait saw last to an error that stopped it, such as the test's deadline.
#[cold]
fn stopped(error: impl Into<Error>, unmet: &[Unmet]) -> Error {
    let mut error = error.into();
    if let ErrorKind::Limit(_) = error.kind {
        error.notes.extend(unmet.iter().map(|unmet| unmet.describe().into()));
    }
    error
}

struct Listener<'a> {
    arm: &'a WaitArm,
    name: Text,
    subscription: Box<dyn Subscription>,
    /// The event, once it has come.
    event: Option<Value>,
}

impl Machine<'_> {
    /// The inner error is that of `ON TIMEOUT FAIL`, which the wait's own `ON ERROR` leaves alone.
    pub(super) fn wait(&mut self, wait: &Wait, span: Span) -> Result<Result<Value>> {
        let error = match self.wait_for(wait, span)? {
            Ok(value) => return Ok(Ok(value)),
            Err(timed_out) => timed_out,
        };
        match (&wait.on_timeout, &wait.method) {
            (Some(Fallback::Return(value)), _) => self.evaluate(value).map(Ok),
            (Some(Fallback::Fail), _) => Ok(Err(error)),
            (None, Method::Event { .. }) => Err(error),
            (None, Method::Poll(polling)) => {
                Ok(Ok((polling.goal != Goal::Value).then_some(false).into()))
            }
        }
    }

    /// The inner error says that the time ran out.
    pub(super) fn wait_for(&mut self, wait: &Wait, span: Span) -> Result<Result<Value>> {
        self.as_one_check(span, |machine| machine.wait_until_end(wait), Result::is_ok)
    }

    fn wait_until_end(&mut self, wait: &Wait) -> Result<Result<Value>> {
        let timeout = self.optional_wait(&wait.timeout)?;
        let ending = match &wait.method {
            Method::Poll(polling) => self.poll(wait, polling, timeout)?,
            Method::Event { trigger } => self.listen(
                wait,
                trigger,
                timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(DEFAULT_EVENT_TIMEOUT),
            )?,
        };
        Ok(match ending {
            Ending::Done(value) => {
                if self.role != Role::UnderTest {
                    journal::count_check(true);
                }
                Ok(value)
            }
            Ending::TimedOut(error) => Err(error),
        })
    }

    fn optional_wait(&mut self, length: &Option<Expression>) -> Result<Option<Duration>> {
        length.as_ref().map(|length| self.evaluate_as(length, Value::to_wait)).transpose()
    }

    fn poll(
        &mut self,
        wait: &Wait,
        polling: &Polling,
        timeout: Option<Duration>,
    ) -> Result<Ending> {
        let interval = self.optional_wait(&polling.interval)?.unwrap_or(DEFAULT_INTERVAL);
        let longest = self.optional_wait(&polling.longest_interval)?.unwrap_or(Duration::MAX);
        let jitter = polling
            .jitter
            .as_ref()
            .map_or(Ok(0.0), |jitter| self.evaluate_as(jitter, to_jitter))?;
        let (timeout, start, mut pass) = (timeout.unwrap_or(Duration::MAX), Instant::now(), 0);
        let mut unmet = Vec::new();
        loop {
            match self.check_arms(wait, polling.goal).map_err(|error| stopped(error, &unmet))? {
                Ok(value) if polling.goal == Goal::Value => return Ok(Ending::Done(value)),
                Ok(_) => return Ok(Ending::Done(true.into())),
                Err(latest) => unmet = latest,
            }
            let Some(left) = timeout.checked_sub(start.elapsed()) else {
                return Ok(timed_out("the condition", timeout, &unmet));
            };
            let pause = polling.backoff.delay(interval, pass).min(longest).as_secs_f64();
            let pause =
                Duration::try_from_secs_f64(pause * (1.0 + jitter * (2.0 * fastrand::f64() - 1.0)));
            limits::sleep(pause.unwrap_or(Duration::MAX).min(longest).min(left))
                .map_err(|halt| stopped(halt, &unmet))?;
            pass += 1;
        }
    }

    /// The value that ends the wait, or why there is none.
    fn check_arms(&mut self, wait: &Wait, goal: Goal) -> Result<Result<Value, Vec<Unmet>>> {
        let (mut values, mut unmet) = (Vec::new(), Vec::new());
        for arm in &wait.arms {
            match self.check_arm(wait, arm, goal)? {
                Ok(value) if wait.all => values.push(value),
                Ok(value) => return Ok(Ok(value)),
                Err(reason) if wait.all => return Ok(Err(vec![reason])),
                Err(reason) => unmet.push(reason),
            }
        }
        Ok(if wait.all { Ok(values.into()) } else { Err(unmet) })
    }

    fn check_arm(
        &mut self,
        wait: &Wait,
        arm: &WaitArm,
        goal: Goal,
    ) -> Result<Result<Value, Unmet>> {
        let observed = self.observe(&arm.subject)?;
        let reached = match goal {
            Goal::Truthy => observed.value.is_truthy(),
            Goal::Exists => exists(&observed.value),
            Goal::NotExists => !exists(&observed.value),
            Goal::Value => !observed.value.is_none(),
        };
        if !reached {
            return Ok(Err(Unmet::Goal(observed)));
        }
        self.accept(wait, arm, observed.value)
    }

    /// Gives `candidate` back if it passes every `WHEN` of the arm.
    fn accept(
        &mut self,
        wait: &Wait,
        arm: &WaitArm,
        candidate: Value,
    ) -> Result<Result<Value, Unmet>> {
        self.store(wait.item.place.slot, candidate.clone());
        for condition in &arm.conditions {
            let observed = self.observe(condition)?;
            if !observed.value.is_truthy() {
                return Ok(Err(Unmet::Condition(candidate, observed)));
            }
        }
        Ok(Ok(candidate))
    }

    fn listen(&mut self, wait: &Wait, trigger: &[Statement], timeout: Duration) -> Result<Ending> {
        let mut listeners =
            wait.arms.iter().map(|arm| self.subscribe(arm)).collect::<Result<Vec<_>>>()?;
        trigger.iter().try_for_each(|statement| self.execute(statement))?;
        let (start, turn) =
            (Instant::now(), if listeners.len() == 1 { POLL_INTERVAL } else { TURN });
        let mut refused = None;
        while listeners.iter().any(|listener| listener.event.is_none()) {
            let pending = listeners.iter_mut().filter(|listener| listener.event.is_none());
            let Some(left) = timeout.checked_sub(start.elapsed()) else {
                let names: Vec<_> =
                    pending.map(|listener| format!("{:?}", listener.name)).collect();
                let awaited = format!("the event {}", names.join(", "));
                return Ok(timed_out(&awaited, timeout, refused.as_slice()));
            };
            for listener in pending {
                limits::check_exactly().map_err(|halt| stopped(halt, refused.as_slice()))?;
                let Next::Event(event) = listener.subscription.next(turn.min(left))? else {
                    continue;
                };
                match self.accept(wait, listener.arm, event)? {
                    Ok(event) if wait.all => listener.event = Some(event),
                    Ok(event) => return Ok(Ending::Done(event)),
                    Err(reason) => refused = Some(reason),
                }
            }
        }
        Ok(Ending::Done(listeners.into_iter().map(|listener| listener.event).collect()))
    }

    fn subscribe<'a>(&mut self, arm: &'a WaitArm) -> Result<Listener<'a>> {
        let name = self.evaluate_as(&arm.subject, |value| string(value, "an event's name"))?;
        let (source, options) =
            (self.evaluate_optional(&arm.source)?, self.evaluate_optional(&arm.options)?);
        let subscription = host(&source, "WAITFOR EVENT")?.subscribe(&name, &options)?;
        Ok(Listener { arm, name, subscription, event: None })
    }
}

fn exists(value: &Value) -> bool {
    match value {
        Value::None => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(array) => !array.is_empty(),
        _ => value.as_object().is_none_or(|object| !object.is_empty()),
    }
}

fn to_jitter(value: &Value) -> Result<f64> {
    let jitter = value.as_number().filter(|jitter| (0.0..=1.0).contains(jitter));
    jitter.ok_or_else(|| {
        Error::invalid_argument(format_args!(
            "JITTER must be between 0 and 1, got {}",
            value.preview()
        ))
    })
}
