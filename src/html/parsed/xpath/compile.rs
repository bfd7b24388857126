//! Checks the parser's tree, and builds an [`Expression`] from it.

use xpath_eval::{
    self as ast, AdditiveOp, Axis, EqualityOp, MultiplicativeOp, NodeTest, PathExpr, PrimaryExpr,
    QName, RelationalOp,
};

use super::evaluate::Value;
use super::expression::{
    Comparison, Expression, HERE, Key, Kind, Operator, PARENT, Predicate, Step, Type,
};
use super::functions::{self, Function};
use super::index::Test;
use crate::fql::{Result, Text};
use crate::html::dom::Selector;
use crate::limits;

pub struct Compiled {
    pub expression: Expression,
    /// Whether what it remembers holds only for the node that it started from.
    pub remembers_root: bool,
}

pub fn compile(xpath: &Selector) -> Result<Compiled> {
    let parsed = xpath_eval::parse(&xpath.text()).map_err(|error| xpath.invalid(error))?;
    let mut compiler = Compiler { xpath, open_predicates: 0, remembers_root: false };
    let expression = compiler.expression(&parsed)?;
    Ok(Compiled { expression, remembers_root: compiler.remembers_root })
}

fn written(name: &QName) -> String {
    match &name.prefix {
        Some(prefix) => format!("{prefix}:{}", name.local),
        None => name.local.clone(),
    }
}

struct Compiler<'a> {
    xpath: &'a Selector,
    open_predicates: usize,
    remembers_root: bool,
}

impl Compiler<'_> {
    fn expression(&mut self, parsed: &ast::Expr) -> Result<Expression> {
        let expression = self.unshared(parsed)?;
        Ok(self.shared(expression))
    }

    fn truth(&mut self, parsed: &ast::Expr) -> Result<Expression> {
        let expression = self.unshared(parsed)?.truth()?;
        Ok(self.shared(expression))
    }

    /// In a predicate, what is the same for all nodes, or for all siblings, is worked out once.
    fn shared(&self, expression: Expression) -> Expression {
        let is_quick = matches!(expression.kind, Kind::Constant(_) | Kind::Remembered(_));
        match expression.uses {
            _ if self.open_predicates == 0 || is_quick => expression,
            0 => expression.remembered(Key::Nothing),
            PARENT => expression.remembered(Key::Parent),
            _ => expression,
        }
    }

    fn unshared(&mut self, parsed: &ast::Expr) -> Result<Expression> {
        limits::descend()?;
        let (left, operator, right) = match parsed {
            ast::Expr::Path(path) => return self.path(path),
            ast::Expr::Negate(operand) => {
                let (operand, sign) = (self.expression(operand)?, Expression::number(-1.0));
                return Ok(Expression::binary(Operator::Multiply, operand, sign));
            }
            ast::Expr::Or(left, right) => (left, Operator::Or, right),
            ast::Expr::And(left, right) => (left, Operator::And, right),
            ast::Expr::Union(left, right) => (left, Operator::Union, right),
            ast::Expr::Equality(left, operator, right) => {
                let comparison = match operator {
                    EqualityOp::Eq => Comparison::Equal,
                    EqualityOp::Ne => Comparison::NotEqual,
                };
                (left, Operator::Compare(comparison), right)
            }
            ast::Expr::Relational(left, operator, right) => {
                let comparison = match operator {
                    RelationalOp::Lt => Comparison::Less,
                    RelationalOp::Le => Comparison::AtMost,
                    RelationalOp::Gt => Comparison::Greater,
                    RelationalOp::Ge => Comparison::AtLeast,
                };
                (left, Operator::Compare(comparison), right)
            }
            ast::Expr::Additive(left, AdditiveOp::Add, right) => (left, Operator::Add, right),
            ast::Expr::Additive(left, AdditiveOp::Sub, right) => (left, Operator::Subtract, right),
            ast::Expr::Multiplicative(left, operator, right) => {
                let operator = match operator {
                    MultiplicativeOp::Mul => Operator::Multiply,
                    MultiplicativeOp::Div => Operator::Divide,
                    MultiplicativeOp::Mod => Operator::Modulo,
                };
                (left, operator, right)
            }
        };
        if matches!(operator, Operator::Or | Operator::And) {
            return Ok(Expression::binary(operator, self.truth(left)?, self.truth(right)?));
        }
        let (left, right) = (self.expression(left)?, self.expression(right)?);
        match operator {
            Operator::Compare(comparison) => return Expression::compare(comparison, left, right),
            Operator::Union => {
                self.expect_nodes(&left, "on each side of `|`")?;
                self.expect_nodes(&right, "on each side of `|`")?;
                return Expression::union(left, right);
            }
            _ => {}
        }
        Ok(Expression::binary(operator, left, right))
    }

    fn expect_nodes(&self, expression: &Expression, place: &str) -> Result<()> {
        match expression.result {
            Type::Nodes => Ok(()),
            _ => Err(self.xpath.invalid(format_args!("expected a node-set {place}"))),
        }
    }

    fn path(&mut self, parsed: &PathExpr) -> Result<Expression> {
        let (start, path) = match parsed {
            PathExpr::Filter(filter) => return self.filter(filter),
            PathExpr::FilterLocation(filter, path) => (self.filter(filter)?, path),
            PathExpr::Location(path) if path.is_absolute => {
                self.remembers_root |= self.open_predicates > 0;
                (Expression { kind: Kind::Root, result: Type::Nodes, uses: 0 }, path)
            }
            PathExpr::Location(path) => (HERE, path),
        };
        self.expect_nodes(&start, "before `/`")?;
        let is_bare = |step: &Step, axis| {
            step.axis == axis && step.test == Test::Node && step.predicates.is_empty()
        };
        let mut steps = Vec::new();
        for step in &path.steps {
            let mut step = self.step(step)?;
            // `//a` is `descendant::a`, unless it counts among siblings.
            if step.axis == Axis::Child
                && !step.counts()
                && steps.pop_if(|last| is_bare(last, Axis::DescendantOrSelf)).is_some()
            {
                step.axis = Axis::Descendant;
            }
            if !is_bare(&step, Axis::SelfAxis) {
                steps.push(step);
            }
        }
        Ok(Expression::path(start, steps))
    }

    fn step(&mut self, parsed: &ast::Step) -> Result<Step> {
        let test = match &parsed.node_test {
            _ if parsed.axis == Axis::Namespace => Test::Nothing,
            NodeTest::ProcessingInstruction(_) => Test::Nothing,
            NodeTest::Node => Test::Node,
            NodeTest::Text => Test::Text,
            NodeTest::Comment => Test::Comment,
            NodeTest::AnyName => Test::AnyName,
            NodeTest::QName(name) => Test::Name(written(name).into()),
            NodeTest::NamespaceWildcard(prefix) => Test::Prefix(format!("{prefix}:").into()),
        };
        let mut step = Step::new(parsed.axis, test);
        for predicate in self.predicates(&parsed.predicates)? {
            step.add(predicate);
        }
        Ok(step)
    }

    fn predicates(&mut self, parsed: &[ast::Expr]) -> Result<Vec<Predicate>> {
        let mut predicates = Vec::new();
        self.open_predicates += 1;
        for predicate in parsed {
            for predicate in self.unshared(predicate)?.into_predicates()? {
                predicates.push(match predicate {
                    Predicate::Node(test) => Predicate::Node(self.shared(test)),
                    other => other,
                });
            }
        }
        self.open_predicates -= 1;
        Ok(predicates)
    }

    fn filter(&mut self, parsed: &ast::FilterExpr) -> Result<Expression> {
        let primary = match &parsed.primary {
            PrimaryExpr::Parenthesized(inner) => self.unshared(inner)?,
            PrimaryExpr::Number(number) => Expression::number(*number),
            PrimaryExpr::Literal(text) => {
                let kind = Kind::Constant(Value::String(Text::from(text.as_str())));
                Expression { kind, result: Type::String, uses: 0 }
            }
            PrimaryExpr::Function(call) => self.call(call)?,
            PrimaryExpr::Variable(name) => {
                let name = written(name);
                return Err(self.xpath.invalid(format_args!("unbound variable: ${name}")));
            }
        };
        if parsed.predicates.is_empty() {
            return Ok(primary);
        }
        self.expect_nodes(&primary, "before `[`")?;
        let primary = self.ends_of_union(primary, &parsed.predicates[..1])?;
        Ok(Expression::filter(primary, self.predicates(&parsed.predicates)?))
    }

    /// The first of a union is the first of one of its parts, so `(a | b)[1]` needs no more of each.
    /// The same goes for the last.
    fn ends_of_union(&mut self, set: Expression, predicate: &[ast::Expr]) -> Result<Expression> {
        let is_end = match predicate {
            [ast::Expr::Path(PathExpr::Filter(filter))] => match &filter.primary {
                PrimaryExpr::Number(number) => *number == 1.0,
                PrimaryExpr::Function(call) => call.name.local == "last",
                _ => false,
            },
            _ => false,
        };
        match set.kind {
            Kind::Binary(Operator::Union, sides) if is_end => {
                let [left, right] = sides.map(|side| -> Result<_> {
                    let side = self.ends_of_union(side, predicate)?;
                    Ok(Expression::filter(side, self.predicates(predicate)?))
                });
                Ok(Expression::binary(Operator::Union, left?, right?))
            }
            _ => Ok(set),
        }
    }

    fn call(&mut self, call: &ast::FunctionCall) -> Result<Expression> {
        let (name, count) = (written(&call.name), call.args.len());
        let Some((function, result, least, most)) = functions::named(&name) else {
            return Err(self.xpath.invalid(format_args!("unknown function: {name}")));
        };
        if !(least..=most).contains(&count) {
            let expected = match most - least {
                0 => least.to_string(),
                1 => format!("{least} or {most}"),
                _ => format!("{least} or more"),
            };
            let reason = format_args!("{name}() expects {expected} argument(s), got {count}");
            return Err(self.xpath.invalid(reason));
        }
        let mut arguments = Vec::new();
        for argument in &call.args {
            let argument = match function {
                Function::Not | Function::Boolean => self.truth(argument)?,
                _ => self.expression(argument)?,
            };
            if function.takes_nodes() {
                self.expect_nodes(&argument, &format!("in {name}()"))?;
            }
            arguments.push(argument);
        }
        // An only argument that is left out is the context node.
        if count == 0 && most == 1 {
            arguments.push(HERE);
        }
        Ok(Expression::call(function, result, arguments))
    }
}
