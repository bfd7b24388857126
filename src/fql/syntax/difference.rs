//! What `lab check --portable` warns of: constructs that upstream Ferret rejects or evaluates differently.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Difference {
    DashComment,
    SignBeforeOperator,
    PrefixInOperand,
    AndAfterOr,
    QuantifiedNotIn,
    InOnRangeOrItem,
    ParameterAsKey,
    FinalLoop,
    AssertionAsCondition,
    RecoveredUserFunction,
    SuppressedArgument,
    ListType,
    CollectInto,
    RemovedFunction,
    OwnFunction,
    UnreadAnswer,
}

impl Difference {
    pub fn explanation(self) -> &'static str {
        match self {
            Self::DashComment => "upstream Ferret rejects a `--` comment; use `//`",
            Self::SignBeforeOperator => {
                "upstream Ferret applies this sign to all that follows it; put the operand in parentheses"
            }
            Self::PrefixInOperand => {
                "upstream Ferret rejects a prefix operator here; put the operand in parentheses"
            }
            Self::AndAfterOr => "upstream Ferret rejects `a OR b AND c`; add parentheses",
            Self::QuantifiedNotIn => "upstream Ferret ignores the NOT in a quantified `NOT IN`",
            Self::InOnRangeOrItem => {
                "upstream Ferret does not support `IN` on a range or after `.`"
            }
            Self::ParameterAsKey => {
                "upstream Ferret reads a parameter used as a key as \"\"; write `[@name]`"
            }
            Self::FinalLoop => "upstream Ferret discards this loop's result; write `RETURN FOR`",
            Self::AssertionAsCondition => {
                "a passing assertion is NONE in upstream Ferret, so as a condition it is false there"
            }
            Self::RecoveredUserFunction => {
                "upstream Ferret's `ON ERROR` does not catch an error raised in a FUNC"
            }
            Self::SuppressedArgument => {
                "if this argument raises, upstream Ferret's `?` may give one of its operands, not NONE"
            }
            Self::ListType => {
                "in upstream Ferret a loop's result is a list and no array, and a literal is no list or map"
            }
            Self::CollectInto => {
                "upstream Ferret gives a wrong key where `COLLECT .. INTO` groups by a bare variable"
            }
            Self::OwnFunction => "upstream Ferret lacks this function",
            Self::UnreadAnswer => {
                "upstream Ferret discards this answer, so it checks nothing there; use a T:: function"
            }
            Self::RemovedFunction => {
                "upstream Ferret has this function only under its namespaced name"
            }
        }
    }
}
