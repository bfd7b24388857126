//! Calls whose place in an expression gives them another result in upstream Ferret.

use crate::fql::Span;
use crate::fql::syntax::tree::{Callee, Difference, Expression, ExpressionKind, Recovery};

/// `expression` has been resolved.
pub fn find(expression: &Expression) -> Option<(Span, Difference)> {
    let as_condition = |mut condition: &Expression| {
        while let ExpressionKind::Logic(_, operands) = &condition.kind {
            condition = &operands[1];
        }
        let is_assertion = library_call(condition)?.0.starts_with("T::");
        is_assertion.then_some((condition.span, Difference::AssertionAsCondition))
    };
    let (span, difference) = match &expression.kind {
        ExpressionKind::Logic(_, operands) => return as_condition(&operands[0]),
        ExpressionKind::Conditional(parts) => return as_condition(&parts[0]),
        ExpressionKind::Not(operand) => return as_condition(operand),
        ExpressionKind::Recover(guarded, recovery) if matches!(**recovery, Recovery::Suppress) => {
            let can_raise = |argument: &&Expression| {
                matches!(argument.kind, ExpressionKind::Call(_) | ExpressionKind::Arithmetic(..))
            };
            (library_call(guarded)?.1.iter().find(can_raise)?.span, Difference::SuppressedArgument)
        }
        _ => match library_call(expression)? {
            ("IS_LIST" | "IS_MAP", _) => (expression.span, Difference::ListType),
            ("IS_ARRAY" | "T::ARRAY" | "T::NOT::ARRAY" | "TO_STRING", [value, ..])
                if matches!(value.kind, ExpressionKind::Loop(_)) =>
            {
                (expression.span, Difference::ListType)
            }
            _ => return None,
        },
    };
    Some((span, difference))
}

fn library_call(expression: &Expression) -> Option<(&'static str, &[Expression])> {
    let ExpressionKind::Call(call) = &expression.kind else { return None };
    let Callee::Library(_, name) = call.callee else { return None };
    Some((name, &call.arguments))
}
