//! `T::EVENTUALLY`: a check that is evaluated again until it holds.

use std::time::{Duration, Instant};

use super::Machine;
use super::observed::Observed;
use crate::fql::syntax::tree::{Call, Callee, Expression, ExpressionKind};
use crate::fql::{Error, Result, Span, Value};
use crate::{duration, journal, limits};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);
/// The pause doubles after each try, so that a quick change is seen soon and a server is not flooded.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Why one try did not hold.
enum Miss {
    Raised(Error),
    Gave(Observed),
}

impl Machine<'_> {
    /// It counts as one check, however many run inside it.
    #[inline(never)]
    pub(super) fn eventually(&mut self, call: &Call, name: &str, span: Span) -> Result<Value> {
        let timeout = match call.arguments.get(1) {
            Some(timeout) => self.evaluate_as(timeout, to_timeout)?,
            None => DEFAULT_TIMEOUT,
        };
        let counted_before = journal::checks();
        let earlier_false_item = self.false_item.take();
        let outcome = self.try_until(&call.arguments[0], name, timeout);
        self.false_item = earlier_false_item;
        journal::reset_checks(counted_before);
        journal::count_assertion(outcome.is_ok());
        outcome.map(|()| true.into()).map_err(|error| error.at(span))
    }

    fn try_until(&mut self, check: &Expression, name: &str, timeout: Duration) -> Result<()> {
        let start = Instant::now();
        let mut pause = FIRST_PAUSE;
        let Some(mut miss) = self.try_once(check)? else { return Ok(()) };
        while let Some(left) = timeout.checked_sub(start.elapsed()) {
            let slept = limits::sleep(pause.min(left)).map_err(Error::from);
            match slept.and_then(|()| self.try_once(check)) {
                Ok(None) => return Ok(()),
                Ok(Some(latest)) => miss = latest,
                Err(stop) => {
                    return Err(stop.note(format!("{name} was still waiting: {}", miss.reason())));
                }
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
        let timeout = duration::display(timeout);
        let reason = format!("{name} waited {timeout}: {}", miss.reason());
        // A raised error keeps its kind, so that a dead server is no expected error.
        let error = match miss {
            Miss::Raised(error) => error,
            Miss::Gave(observed) => {
                observed.differences().into_iter().fold(Error::script(""), Error::note)
            }
        };
        Err(error.with_failed_check(reason))
    }

    /// `None` if the check held. The error is one that no script can catch, such as the test's deadline.
    fn try_once(&mut self, check: &Expression) -> Result<Option<Miss>> {
        let height = self.stack.len();
        let passed_before = journal::checks().passed;
        let outcome = self.observe(check);
        self.trim_stack(height);
        let false_item = self.false_item.take();
        let observed = match outcome {
            Ok(observed) => observed,
            Err(error) if error.is_catchable() => return Ok(Some(Miss::Raised(error))),
            Err(error) => return Err(error),
        };
        if let Some(false_item) = false_item {
            let mut reason = format!("a loop returned false for {}", false_item.item);
            if !false_item.detail.is_empty() {
                reason = format!("{reason}: {}", false_item.detail);
            }
            return Ok(Some(Miss::Raised(Error::script(reason).at(false_item.span))));
        }
        let has_checked = journal::checks().passed > passed_before;
        let holds = match &observed.value {
            Value::None => has_checked && self.has_no_result(check),
            // These are all truthy, and would pass a loop that found nothing or said no.
            Value::Array(array) => {
                let items = array.items();
                let says_something = has_checked || !items.iter().all(Value::is_none);
                let says_no = has_false(items.iter()) || items.iter().any(is_failure);
                !items.is_empty() && says_something && !says_no
            }
            Value::Object(object) => {
                let fields = object.fields();
                let values: Vec<_> = fields.iter().map(|(_, value)| value).collect();
                !values.is_empty() && !has_false(values.into_iter())
            }
            value => value.is_truthy() && !is_failure(value),
        };
        Ok((!holds).then_some(Miss::Gave(observed)))
    }

    /// Whether it calls a `FUNC` that has no `RETURN`, and so can only say no by raising.
    fn has_no_result(&self, check: &Expression) -> bool {
        let ExpressionKind::Call(call) = &check.kind else { return false };
        matches!(call.callee, Callee::User(index) if self.functions[index].result.is_none())
    }
}

/// Other waits read a Boolean as a number, which would let swapped arguments pass.
fn to_timeout(value: &Value) -> Result<Duration> {
    match value {
        Value::Duration(_) | Value::Int(_) | Value::Float(_) | Value::String(_) => value.to_wait(),
        _ => Err(Error::invalid_argument_type(format_args!(
            "the timeout must be milliseconds or a Duration, got {}",
            value.describe()
        ))),
    }
}

fn is_failure(value: &Value) -> bool {
    matches!(value, Value::Host(host) if host.is_failure())
}

/// Whether they are Booleans alone, with a `false` among them.
fn has_false<'a>(mut values: impl Iterator<Item = &'a Value> + Clone) -> bool {
    values.clone().all(|value| matches!(value, Value::Bool(_)))
        && values.any(|value| !value.is_truthy())
}

impl Miss {
    fn reason(&self) -> String {
        match self {
            Self::Raised(error) => error.reason().to_owned(),
            Self::Gave(observed) => observed.as_last_try(),
        }
    }
}
