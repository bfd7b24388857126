//! Evaluates expressions.
//!
//! The common forms are tried in line, and each of the rest has a function of its own. That keeps
//! the frames of the recursion small, which is what makes walking a tree fast.

use std::mem;
use std::rc::Rc;

use super::Machine;
use crate::fql::syntax::tree::{
    Binary, Comparison, Entry, Expression, ExpressionKind, Item, Logic, Match, MatchPattern,
    Quantifier,
};
use crate::fql::value::arithmetic::{self, Number, Operator};
use crate::fql::value::texts::Joiner;
use crate::fql::value::{List, Shape, ValueSet};
use crate::fql::{Error, Fields, Result, Span, Value, shortcuts};
use crate::{limits, pattern};

impl Machine<'_> {
    pub(super) fn evaluate(&mut self, expression: &Expression) -> Result<Value> {
        let span = expression.span;
        match &expression.kind {
            ExpressionKind::Local(slot) => Ok(self.local(*slot).share()),
            ExpressionKind::Constant(value) => Ok(value.share()),
            ExpressionKind::Arithmetic(operator, operands) => {
                self.arithmetic(*operator, operands, span)
            }
            ExpressionKind::Path(source, steps) => self.path(source, steps),
            ExpressionKind::Call(call) => self.call(call, span),
            ExpressionKind::Conditional(parts) => self.conditional(parts),
            ExpressionKind::Record(shape, values) => self.record(shape, values),
            ExpressionKind::Logic(logic, operands) => self.logic(*logic, operands),
            _ => self.uncommon(expression),
        }
    }

    pub(super) fn evaluate_optional(&mut self, expression: &Option<Expression>) -> Result<Value> {
        expression.as_ref().map_or(Ok(Value::None), |expression| self.evaluate(expression))
    }

    /// Evaluates and converts, with a failure of either at the expression.
    pub(super) fn evaluate_as<T>(
        &mut self,
        expression: &Expression,
        convert: impl FnOnce(&Value) -> Result<T>,
    ) -> Result<T> {
        convert(&self.evaluate(expression)?).map_err(|error| error.at(expression.span))
    }

    #[inline(never)]
    fn uncommon(&mut self, expression: &Expression) -> Result<Value> {
        let value = match &expression.kind {
            ExpressionKind::Local(_)
            | ExpressionKind::Constant(_)
            | ExpressionKind::Arithmetic(..)
            | ExpressionKind::Path(..)
            | ExpressionKind::Call(_)
            | ExpressionKind::Conditional(_)
            | ExpressionKind::Record(..)
            | ExpressionKind::Logic(..) => self.evaluate(expression),
            ExpressionKind::Variable(name) => Ok(self.variable(name.place).share()),
            ExpressionKind::Parameter(_, index) => Ok(self.parameters[*index].share()),
            ExpressionKind::Compare(comparison, operands) => {
                self.compare(*comparison, operands, expression.span).map(Value::Bool)
            }
            ExpressionKind::Template(parts) => self.template(parts),
            ExpressionKind::Array(items) => self.array(items),
            ExpressionKind::Object(entries) => self.object(entries),
            ExpressionKind::Binary(operator, operands) => self.binary(*operator, operands),
            ExpressionKind::Matches { subject, regex, negated } => self
                .evaluate_as(subject, |subject| {
                    Ok((regex.try_is_match(&subject.to_text()?)? != *negated).into())
                }),
            ExpressionKind::Not(operand) => not(&self.evaluate(operand)?),
            ExpressionKind::Sign { negate, operand } => {
                arithmetic::sign(&self.evaluate(operand)?, *negate)
            }
            ExpressionKind::Distinct(operand) => distinct(&self.evaluate(operand)?),
            ExpressionKind::Loop(inner) => {
                let (rows, outcome) = self.collect_loop(inner);
                outcome.map(|()| rows.into())
            }
            ExpressionKind::Match(choice) => {
                self.chosen_arm(choice).and_then(|arm| self.evaluate(arm))
            }
            ExpressionKind::Query(source, query) => {
                self.evaluate(source).and_then(|source| self.query(&source, query))
            }
            ExpressionKind::Dispatch(dispatch) => self.dispatch(dispatch),
            ExpressionKind::Wait(wait) => {
                self.wait(wait, expression.span).and_then(|outcome| outcome)
            }
            ExpressionKind::Recover(guarded, recovery) => self.recover(guarded, recovery),
        };
        value.map_err(|error| error.at(expression.span))
    }

    /// Whether the expression is truthy.
    #[inline(always)]
    pub(super) fn holds(&mut self, condition: &Expression) -> Result<bool> {
        match &condition.kind {
            ExpressionKind::Compare(comparison, operands) => {
                self.compare(*comparison, operands, condition.span)
            }
            _ => self.holds_otherwise(condition),
        }
    }

    fn holds_otherwise(&mut self, condition: &Expression) -> Result<bool> {
        match &condition.kind {
            _ if !shortcuts::enabled() => Ok(self.evaluate(condition)?.is_truthy()),
            ExpressionKind::Logic(Logic::And, operands) => {
                Ok(self.holds(&operands[0])? && self.holds(&operands[1])?)
            }
            ExpressionKind::Logic(Logic::Or, operands) => {
                Ok(self.holds(&operands[0])? || self.holds(&operands[1])?)
            }
            _ => Ok(self.evaluate(condition)?.is_truthy()),
        }
    }

    #[inline(never)]
    fn conditional(&mut self, [condition, chosen, otherwise]: &[Expression; 3]) -> Result<Value> {
        let branch = if self.holds(condition)? { chosen } else { otherwise };
        self.evaluate(branch)
    }

    #[inline(never)]
    fn logic(&mut self, logic: Logic, [left, right]: &[Expression; 2]) -> Result<Value> {
        let left = self.evaluate(left)?;
        if logic.is_decided_by(&left) { Ok(left) } else { self.evaluate(right) }
    }

    #[inline(never)]
    fn arithmetic(
        &mut self,
        operator: Operator,
        operands: &[Expression; 2],
        span: Span,
    ) -> Result<Value> {
        if let Some(result) = self.peek_arithmetic(operator, operands, 0) {
            return Ok(result.into());
        }
        let left = self.evaluate(&operands[0]);
        let Some(first) = left.as_ref().ok().and_then(Number::of).filter(|_| shortcuts::enabled())
        else {
            return operator
                .apply(left?, &self.evaluate(&operands[1])?)
                .map_err(|error| error.at(span));
        };
        // A number owns nothing, and this spares a call of the general destructor.
        mem::forget(left);
        let right = self.evaluate(&operands[1]);
        if let Some(result) =
            right.as_ref().ok().and_then(|right| operator.on_numbers(first, Number::of(right)?))
        {
            mem::forget(right);
            return Ok(result.into());
        }
        operator.apply(first.into(), &right?).map_err(|error| error.at(span))
    }

    #[inline(always)]
    fn compare(
        &mut self,
        comparison: Comparison,
        operands: &[Expression; 2],
        span: Span,
    ) -> Result<bool> {
        match self.compare_numbers(comparison, operands) {
            Some(outcome) => Ok(outcome),
            None => self.compare_values(comparison, operands, span),
        }
    }

    #[inline(always)]
    fn compare_numbers(
        &self,
        comparison: Comparison,
        [left, right]: &[Expression; 2],
    ) -> Option<bool> {
        comparison.accepts(self.peek_number(left)?.compare(self.peek_number(right)?)?)
    }

    #[inline(never)]
    fn compare_values(
        &mut self,
        comparison: Comparison,
        [left, right]: &[Expression; 2],
        span: Span,
    ) -> Result<bool> {
        // A host value runs code when it is searched or compared, so nothing may be borrowed then.
        let in_place = |left: &Value, right: &Value| {
            (!matches!(right, Value::Host(_))).then(|| compare(comparison, left, right))
        };
        let outcome = match self.peek(left, |left| self.peek(right, |right| in_place(left, right)))
        {
            Some(outcome) => outcome,
            None => compare(comparison, &self.evaluate(left)?, &self.evaluate(right)?),
        };
        outcome.map_err(|error| error.at(span))
    }

    fn binary(&mut self, operator: Binary, [left, right]: &[Expression; 2]) -> Result<Value> {
        let (left, right) = (self.evaluate(left)?, self.evaluate(right)?);
        Ok(match operator {
            Binary::Range => Value::Range(left.to_int()?, right.to_int()?),
            Binary::Like { negated } => (like(&left, &right)? != negated).into(),
            Binary::Matches { negated } => (matches(&left, &right)? != negated).into(),
            Binary::Quantified(quantifier, comparison) => {
                quantified(&left, quantifier, comparison, &right)?.into()
            }
        })
    }

    fn template(&mut self, parts: &[Expression]) -> Result<Value> {
        let mut text = Joiner::default();
        for part in parts {
            match &part.kind {
                ExpressionKind::Constant(value) => text.add(value)?,
                _ => text.add(&self.evaluate(part)?)?,
            }
        }
        text.finish()
    }

    fn array(&mut self, items: &[Item]) -> Result<Value> {
        let mut list = List::new(Vec::with_capacity(items.len()));
        for item in items {
            match (self.evaluate(&item.value)?, item.spread) {
                (value, false) => list.push(value),
                (Value::None, true) => {}
                (Value::Array(array), true) => list.append(&array)?,
                (other, true) => return Err(cannot_spread(&other, "Array").at(item.value.span)),
            }
        }
        Ok(list.into())
    }

    #[inline(never)]
    fn record(&mut self, shape: &Rc<Shape>, expressions: &[Expression]) -> Result<Value> {
        let mut values = Vec::with_capacity(expressions.len());
        for expression in expressions {
            match self.peek_number(expression) {
                Some(number) => values.push_mut(Value::None).assign(number.into()),
                None => values.push(self.evaluate(expression)?),
            }
        }
        Ok(Fields::with_shape(Rc::clone(shape), values).into())
    }

    fn object(&mut self, entries: &[Entry]) -> Result<Value> {
        let mut fields = Fields::with_capacity(entries.len());
        for entry in entries {
            let key =
                entry.key.as_ref().map(|key| self.evaluate_as(key, Value::to_text)).transpose()?;
            match (key, self.evaluate(&entry.value)?) {
                (Some(key), value) => fields.insert(key, value),
                (None, Value::None) => {}
                (None, ref value) if let Some(object) = value.as_object() => {
                    if object.len() > fields.len() {
                        fields.merge_owned(object.copy()?);
                    } else {
                        fields.merge(&object.fields());
                    }
                }
                (None, other) => return Err(cannot_spread(&other, "Object").at(entry.value.span)),
            }
            limits::check()?;
        }
        Ok(fields.into())
    }

    pub(super) fn chosen_arm<'e>(&mut self, choice: &'e Match) -> Result<&'e Expression> {
        let subject = self.evaluate_optional(&choice.subject)?;
        for arm in &choice.arms {
            if arm.pattern.as_ref().map_or(Ok(true), |pattern| self.fits(pattern, &subject))?
                && arm.guard.as_ref().map_or(Ok(true), |guard| self.holds(guard))?
            {
                return Ok(&arm.result);
            }
        }
        Ok(&choice.otherwise)
    }

    fn fits(&mut self, pattern: &MatchPattern, value: &Value) -> Result<bool> {
        match (pattern, value) {
            (MatchPattern::Literal(literal), _) => return self.evaluate(literal)?.equals(value),
            (MatchPattern::Name(name), _) => self.store(name.place.slot, value.clone()),
            (MatchPattern::Object(fields), _) if value.as_object().is_some() => {
                for (key, field) in fields {
                    if !value.field(key).map_or(Ok(false), |value| self.fits(field, &value))? {
                        return Ok(false);
                    }
                }
            }
            (MatchPattern::Object(_), _) => return Ok(false),
        }
        Ok(true)
    }
}

pub(super) fn compare(comparison: Comparison, left: &Value, right: &Value) -> Result<bool> {
    match comparison {
        Comparison::Equal => left.equals(right),
        Comparison::NotEqual => Ok(!left.equals(right)?),
        Comparison::In => right.contains(left),
        Comparison::NotIn => Ok(!right.contains(left)?),
        _ => Ok(comparison.accepts(left.compare(right)?) == Some(true)),
    }
}

fn quantified(
    left: &Value,
    quantifier: Quantifier,
    comparison: Comparison,
    right: &Value,
) -> Result<bool> {
    let Value::Array(array) = left else {
        return Err(Error::invalid_type(format_args!(
            "ALL, ANY and NONE need an Array on their left, got {}",
            left.describe()
        )));
    };
    for item in array.items().iter() {
        limits::check()?;
        if compare(comparison, item, right)? != (quantifier == Quantifier::All) {
            return Ok(quantifier == Quantifier::Any);
        }
    }
    Ok(quantifier != Quantifier::Any)
}

fn like(subject: &Value, glob: &Value) -> Result<bool> {
    let (Value::String(subject), Value::String(glob)) = (subject, glob) else { return Ok(false) };
    let compiled = pattern::glob(glob)
        .map_err(|reason| Error::script(format_args!("invalid glob pattern: {glob}: {reason}")))?;
    Ok(compiled.try_matches(subject)?)
}

fn matches(subject: &Value, regex: &Value) -> Result<bool> {
    let Value::String(regex) = regex else {
        return Err(Error::invalid_type(format_args!(
            "a regular expression must be a String, got {}",
            regex.describe()
        )));
    };
    let compiled = pattern::regex(regex).map_err(|reason| {
        Error::script(format_args!("invalid regular expression: {regex}: {reason}"))
    })?;
    Ok(compiled.try_is_match(&subject.to_text()?)?)
}

fn not(value: &Value) -> Result<Value> {
    match value {
        Value::Bool(value) => Ok(Value::Bool(!value)),
        _ => Err(Error::invalid_operation(format_args!(
            "operator '!' cannot be applied to {}",
            value.describe()
        ))),
    }
}

fn distinct(value: &Value) -> Result<Value> {
    match value {
        Value::Array(array) => Ok(ValueSet::from_values(&array.items())?.into_values().into()),
        _ => Err(Error::invalid_type(format_args!(
            "RETURN DISTINCT needs an Array, got {}",
            value.describe()
        ))),
    }
}

fn cannot_spread(value: &Value, target: &str) -> Error {
    Error::script(format_args!("cannot spread {} into {target}", value.type_name()))
}
