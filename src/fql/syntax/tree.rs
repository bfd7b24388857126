//! The tree of a script. The parser builds it, the resolver fills in what names refer to, and the
//! evaluator walks it. One tree serves all three, because most scripts run once and building a
//! second would cost more than running them.

use std::cmp::Ordering;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;

pub use super::difference::Difference;
use crate::fql::value::arithmetic::Operator;
use crate::fql::value::{KeyCache, QueryMode, Shape};
use crate::fql::{Function, Span, Text, Value};
use crate::pattern::Regex;

pub struct Script {
    /// The target of each name in a `USE target AS name`.
    pub aliases: HashMap<Text, Text>,
    /// The byte after the last `USE`, or 0.
    pub uses_end: usize,
    pub body: Body,
    pub differences: Vec<(Span, Difference)>,
}

/// A script's or a function's statements, and what it returns.
#[derive(Default)]
pub struct Body {
    pub functions: Vec<Declaration>,
    pub statements: Vec<Statement>,
    pub result: Option<Expression>,
}

/// A `FUNC`.
pub struct Declaration {
    pub name: Name,
    pub parameters: Vec<Name>,
    pub body: Body,
    /// How many statements come before it. It sees only their variables.
    pub position: usize,
}

/// A variable where it is declared or used.
#[derive(Clone)]
pub struct Name {
    pub text: Text,
    pub span: Span,
    /// Set by the resolver.
    pub place: Place,
}

impl Name {
    /// How `.` is spelled as a variable.
    pub const ITEM: &'static str = ".";

    pub fn new(text: impl Into<Text>, span: Span) -> Self {
        Self { text: text.into(), span, place: Place::default() }
    }
}

/// Where a variable lives: the nesting level of its function, and its slot in that one's frame.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub level: u32,
    pub slot: u32,
}

pub enum Statement {
    Bind { pattern: Pattern, mutable: bool, value: Expression },
    Assign(Box<Assignment>),
    Delete(Target),
    Loop(Box<Loop>),
    Expression(Expression),
}

pub enum Pattern {
    Ignore,
    Name(Name),
    Array(Vec<Pattern>, Span),
    Object(Vec<(Text, Pattern)>, Span),
}

pub struct Assignment {
    pub target: Target,
    pub operator: Option<Operator>,
    pub value: Expression,
}

/// A variable, or a member of one.
pub struct Target {
    pub variable: Name,
    pub members: Vec<Member>,
    pub span: Span,
}

pub struct Member {
    pub key: Expression,
    pub access: Access,
}

/// A read gives NONE for NONE from the first `?.` on. A write is skipped only at a `?.` itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Plain,
    Optional,
    AfterOptional,
}

pub struct Expression {
    pub kind: ExpressionKind,
    pub span: Span,
}

#[repr(u8)]
pub enum ExpressionKind {
    Constant(Value),
    /// A variable as parsed, and one of an enclosing function once resolved. `.` is one too.
    Variable(Name),
    /// A variable of the current function.
    Local(u32),
    /// With its index among the script's parameters, set by the resolver.
    Parameter(Text, usize),
    Template(Vec<Expression>),
    Array(Vec<Item>),
    /// An object literal whose keys are all known.
    Record(Rc<Shape>, Vec<Expression>),
    Object(Vec<Entry>),
    Path(Box<Expression>, Vec<Step>),
    Call(Box<Call>),
    Arithmetic(Operator, Box<[Expression; 2]>),
    Compare(Comparison, Box<[Expression; 2]>),
    Binary(Binary, Box<[Expression; 2]>),
    /// `=~` or, negated, `!~`, with a literal pattern.
    Matches {
        subject: Box<Expression>,
        regex: Rc<Regex>,
        negated: bool,
    },
    Logic(Logic, Box<[Expression; 2]>),
    Not(Box<Expression>),
    Sign {
        negate: bool,
        operand: Box<Expression>,
    },
    Conditional(Box<[Expression; 3]>),
    Distinct(Box<Expression>),
    Loop(Box<Loop>),
    Match(Box<Match>),
    Query(Box<Expression>, Box<Query>),
    Dispatch(Box<Dispatch>),
    Wait(Box<Wait>),
    Recover(Box<Expression>, Box<Recovery>),
}

impl ExpressionKind {
    /// An object literal, in the form that is fastest to evaluate.
    pub fn object(entries: Vec<Entry>) -> Self {
        let keys = entries.iter().map(|entry| match &entry.key.as_ref()?.kind {
            Self::Constant(Value::String(key)) => Some(key.clone()),
            _ => None,
        });
        match keys.collect::<Option<_>>().and_then(Shape::new) {
            Some(shape) => {
                Self::Record(shape, entries.into_iter().map(|entry| entry.value).collect())
            }
            None => Self::Object(entries),
        }
    }

    /// Whether `ON ERROR` may follow it without parentheses.
    pub fn can_recover(&self) -> bool {
        matches!(self, Self::Path(..) | Self::Query(..) | Self::Dispatch(_) | Self::Wait(_))
    }
}

pub struct Item {
    pub value: Expression,
    pub spread: bool,
}

/// A field of an object literal, or a spread if it has no key.
pub struct Entry {
    pub key: Option<Expression>,
    pub value: Expression,
}

impl Entry {
    /// `{name}`.
    pub fn shorthand(name: Name) -> Self {
        let span = name.span;
        let key =
            Expression { kind: ExpressionKind::Constant(Value::String(name.text.clone())), span };
        Self { key: Some(key), value: Expression { kind: ExpressionKind::Variable(name), span } }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    NotIn,
}

impl Comparison {
    /// Whether it holds for operands in this order. `None` for membership.
    #[inline(always)]
    pub fn accepts(self, ordering: Ordering) -> Option<bool> {
        Some(match self {
            Self::Equal => ordering.is_eq(),
            Self::NotEqual => ordering.is_ne(),
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
            Self::In | Self::NotIn => return None,
        })
    }
}

#[derive(Clone, Copy)]
pub enum Binary {
    Range,
    Like { negated: bool },
    Matches { negated: bool },
    Quantified(Quantifier, Comparison),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quantifier {
    Any,
    All,
    None,
}

/// Operators that yield one of their operands. `a ?: b` is `Or`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Logic {
    And,
    Or,
    Coalesce,
}

impl Logic {
    /// Whether `left` is the result, so that the right operand is not evaluated.
    #[inline(always)]
    pub fn is_decided_by(self, left: &Value) -> bool {
        match self {
            Self::And => !left.is_truthy(),
            Self::Or => left.is_truthy(),
            Self::Coalesce => !left.is_none(),
        }
    }
}

pub struct Call {
    /// With its namespaces.
    pub name: Name,
    pub arguments: Vec<Expression>,
    /// Set by the resolver.
    pub callee: Callee,
}

#[derive(Clone, Copy)]
pub enum Callee {
    Unresolved,
    /// With the one of its names that was used.
    Library(&'static Function, &'static str),
    User(usize),
    /// A function's call of itself, whose value it returns unchanged.
    Tail,
}

pub struct Step {
    pub kind: StepKind,
    /// From the start of the path to the end of this step.
    pub span: Span,
}

pub enum StepKind {
    Key { key: Text, cache: KeyCache, access: Access },
    Index(Member),
    Expand(Box<Expansion>),
    Test(Box<Test>),
    Query(Box<Query>),
}

/// `[* FILTER .. LIMIT .. RETURN ..]`, and the steps after it that apply to each item.
pub struct Expansion {
    pub item: Name,
    /// One level for each star after the first.
    pub flatten: usize,
    pub filter: Option<Expression>,
    pub limit: Option<Limit>,
    pub result: Option<Expression>,
    pub each: Vec<Step>,
}

/// `[? amount FILTER ..]`.
pub struct Test {
    pub item: Name,
    pub amount: Amount,
    pub filter: Option<Expression>,
}

pub enum Amount {
    Quantified(Quantifier),
    AtLeast(Expression),
    /// An Int or a range.
    Within(Expression),
}

pub struct Limit {
    pub offset: Option<Expression>,
    pub count: Expression,
}

pub struct Loop {
    pub source: Source,
    /// The body, cut after each clause that needs every row before it can give one.
    pub stages: Vec<Stage>,
    /// The rest of the body.
    pub actions: Vec<Action>,
    pub end: LoopEnd,
    pub braced: bool,
    /// Up to the body.
    pub span: Span,
    /// Set by the resolver for a loop in test code whose values nothing reads: the variables that
    /// identify an item.
    pub watched: Option<Vec<Name>>,
}

pub enum Source {
    /// `spare` is a slot for an item that has no name of its own, set by the resolver.
    Each {
        value: Pattern,
        key: Option<Name>,
        items: Expression,
        spare: u32,
    },
    While {
        counter: Option<Name>,
        condition: Expression,
        runs_first: bool,
    },
}

pub struct Stage {
    pub actions: Vec<Action>,
    pub barrier: Barrier,
}

pub enum Action {
    Statement(Statement),
    Filter(Expression),
    /// With the slot that counts its rows, set by the resolver.
    Limit(Limit, u32),
}

pub enum Barrier {
    Sort(Sort),
    Collect(Collect),
}

#[derive(Default)]
pub struct Sort {
    pub keys: Vec<SortKey>,
    /// The loop's own variables, which travel with each row. Set by the resolver.
    pub carried: Vec<Place>,
}

pub struct SortKey {
    pub value: Expression,
    pub descending: bool,
}

#[derive(Default)]
pub struct Collect {
    pub keys: Vec<(Name, Expression)>,
    pub count: Option<Name>,
    pub aggregates: Vec<Aggregate>,
    /// With no expression as parsed, the resolver supplies an object of the loop's variables.
    pub into: Option<(Name, Option<Expression>)>,
}

pub struct Aggregate {
    pub name: Name,
    /// The resolver moves the call's arguments to `inputs`, and has it read their slots, which
    /// hold the arrays gathered for a group.
    pub call: Expression,
    pub inputs: Vec<(Expression, u32)>,
}

pub enum LoopEnd {
    Nothing,
    Return {
        value: Expression,
        distinct: bool,
    },
    /// A loop in last position, whose values join this one's.
    Flatten(Box<Loop>),
}

impl Loop {
    pub fn collects(&self) -> bool {
        match &self.end {
            LoopEnd::Nothing => false,
            LoopEnd::Return { .. } => true,
            LoopEnd::Flatten(inner) => inner.collects(),
        }
    }
}

pub struct Match {
    pub subject: Option<Expression>,
    pub arms: Vec<Arm>,
    pub otherwise: Expression,
}

pub struct Arm {
    pub pattern: Option<MatchPattern>,
    pub guard: Option<Expression>,
    pub result: Expression,
}

pub enum MatchPattern {
    Literal(Expression),
    Name(Name),
    Object(Vec<(Text, MatchPattern)>),
}

pub struct Query {
    pub mode: QueryMode,
    pub expression: Expression,
    pub dialect: Option<Text>,
    pub params: Option<Expression>,
    pub options: Option<Expression>,
}

pub struct Dispatch {
    pub event: Expression,
    pub target: Expression,
    pub payload: Option<Expression>,
    pub options: Option<Expression>,
}

pub struct Wait {
    pub method: Method,
    pub arms: Vec<WaitArm>,
    /// Every arm must hold, and their values form an array. Otherwise the first to hold wins.
    pub all: bool,
    pub timeout: Option<Expression>,
    pub on_timeout: Option<Fallback>,
    /// What `.` is in a `WHEN`.
    pub item: Name,
}

pub enum Method {
    Poll(Polling),
    Event { trigger: Vec<Statement> },
}

pub struct Polling {
    pub goal: Goal,
    pub interval: Option<Expression>,
    pub longest_interval: Option<Expression>,
    pub backoff: Backoff,
    pub jitter: Option<Expression>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Truthy,
    Exists,
    NotExists,
    Value,
}

#[derive(Clone, Copy, Default)]
pub enum Backoff {
    #[default]
    Constant,
    Linear,
    Exponential,
}

impl Backoff {
    /// The pause after try number `attempt`, counted from 0.
    pub fn delay(self, base: Duration, attempt: u64) -> Duration {
        let attempt = u32::try_from(attempt).unwrap_or(u32::MAX);
        base.saturating_mul(match self {
            Self::Constant => 1,
            Self::Linear => attempt.saturating_add(1),
            Self::Exponential => 2_u32.saturating_pow(attempt),
        })
    }
}

pub struct WaitArm {
    /// What is polled, or the event's name.
    pub subject: Expression,
    /// For an event: what emits it, and with which options.
    pub source: Option<Expression>,
    pub options: Option<Expression>,
    pub conditions: Vec<Expression>,
}

pub enum Recovery {
    /// A postfix `?`.
    Suppress,
    /// `ON ERROR`. Without `RETRY`, it has no retries.
    Handle { retries: u64, delay: Option<Expression>, backoff: Backoff, fallback: Fallback },
}

pub enum Fallback {
    Fail,
    Return(Expression),
}
