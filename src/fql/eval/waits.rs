//! `WAITFOR`: polling an expression, and waiting for events.

use std::time::{Duration, Instant};

use super::Machine;
use super::hosts::{host, string};
use crate::fql::syntax::tree::{
    Expression, Fallback, Goal, Method, Polling, Statement, Wait, WaitArm,
};
use crate::fql::value::{Next, Subscription};
use crate::fql::{Error, Result, Role, Text, Value};
use crate::limits::{self, POLL_INTERVAL};
use crate::{duration, journal};

const DEFAULT_INTERVAL: Duration = Duration::from_millis(100);
const DEFAULT_EVENT_TIMEOUT: Duration = Duration::from_secs(5);
/// With several events to wait for, how long one may keep the others waiting.
const TURN: Duration = Duration::from_millis(2);

enum Ending {
    Done(Value),
    /// What was awaited, and for how long.
    TimedOut(String, Duration),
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
    pub(super) fn wait(&mut self, wait: &Wait) -> Result<Result<Value>> {
        let error = match self.wait_for(wait)? {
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
    pub(super) fn wait_for(&mut self, wait: &Wait) -> Result<Result<Value>> {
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
            Ending::TimedOut(awaited, timeout) => Err(Error::timed_out(format_args!(
                "waited {} for {awaited}",
                duration::display(timeout)
            ))),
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
        loop {
            if let Some(value) = self.check_arms(wait, polling.goal)? {
                return Ok(Ending::Done(if polling.goal == Goal::Value {
                    value
                } else {
                    true.into()
                }));
            }
            let Some(left) = timeout.checked_sub(start.elapsed()) else {
                return Ok(Ending::TimedOut("the condition".to_owned(), timeout));
            };
            let pause = polling.backoff.delay(interval, pass).min(longest).as_secs_f64();
            let pause =
                Duration::try_from_secs_f64(pause * (1.0 + jitter * (2.0 * fastrand::f64() - 1.0)));
            limits::sleep(pause.unwrap_or(Duration::MAX).min(longest).min(left))?;
            pass += 1;
        }
    }

    fn check_arms(&mut self, wait: &Wait, goal: Goal) -> Result<Option<Value>> {
        let mut values = Vec::new();
        for arm in &wait.arms {
            let value = self.evaluate(&arm.subject)?;
            let reached = match goal {
                Goal::Truthy => value.is_truthy(),
                Goal::Exists => exists(&value),
                Goal::NotExists => !exists(&value),
                Goal::Value => !value.is_none(),
            };
            match (reached && self.accepts(wait, arm, &value)?, wait.all) {
                (true, false) => return Ok(Some(value)),
                (true, true) => values.push(value),
                (false, true) => return Ok(None),
                (false, false) => {}
            }
        }
        Ok(wait.all.then(|| values.into()))
    }

    /// Whether `candidate` passes every `WHEN` of the arm.
    fn accepts(&mut self, wait: &Wait, arm: &WaitArm, candidate: &Value) -> Result<bool> {
        self.store(wait.item.place.slot, candidate.clone());
        for condition in &arm.conditions {
            if !self.holds(condition)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn listen(&mut self, wait: &Wait, trigger: &[Statement], timeout: Duration) -> Result<Ending> {
        let mut listeners =
            wait.arms.iter().map(|arm| self.subscribe(arm)).collect::<Result<Vec<_>>>()?;
        trigger.iter().try_for_each(|statement| self.execute(statement))?;
        let (start, turn) =
            (Instant::now(), if listeners.len() == 1 { POLL_INTERVAL } else { TURN });
        while listeners.iter().any(|listener| listener.event.is_none()) {
            let pending = listeners.iter_mut().filter(|listener| listener.event.is_none());
            let Some(left) = timeout.checked_sub(start.elapsed()) else {
                let names: Vec<_> =
                    pending.map(|listener| format!("{:?}", listener.name)).collect();
                return Ok(Ending::TimedOut(format!("the event {}", names.join(", ")), timeout));
            };
            for listener in pending {
                limits::check_exactly()?;
                match listener.subscription.next(turn.min(left))? {
                    Next::Event(event) if self.accepts(wait, listener.arm, &event)? => {
                        if !wait.all {
                            return Ok(Ending::Done(event));
                        }
                        listener.event = Some(event);
                    }

                    Next::Event(_) | Next::Pending => {}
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
