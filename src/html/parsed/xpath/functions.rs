//! The functions of XPath 1.0.

use std::borrow::Cow;
use std::rc::Rc;

use foldhash::HashMap;

use super::evaluate::{Evaluator, Focus, SPACES, Value, parse_number};
use super::expression::{Expression, Kind, Operator, Type};
use super::index::Item;
use super::sets::NodeSet;
use crate::data::xml::split_name;
use crate::fql::{Result, Text};
use crate::html::parsed::{attribute, markup, xml};
use crate::limits;

#[derive(Clone, Copy, PartialEq)]
pub enum Function {
    Last,
    Position,
    Count,
    Id,
    LocalName,
    NamespaceUri,
    Name,
    String,
    Concat,
    StartsWith,
    Contains,
    SubstringBefore,
    SubstringAfter,
    Substring,
    StringLength,
    NormalizeSpace,
    Translate,
    Boolean,
    Not,
    True,
    False,
    Lang,
    Number,
    Sum,
    Floor,
    Ceiling,
    Round,
}

/// The function, its result, and the least and the most arguments that it takes.
pub fn named(name: &str) -> Option<(Function, Type, usize, usize)> {
    Some(match name {
        "last" => (Function::Last, Type::Number, 0, 0),
        "position" => (Function::Position, Type::Number, 0, 0),
        "count" => (Function::Count, Type::Number, 1, 1),
        "id" => (Function::Id, Type::Nodes, 1, 1),
        "local-name" => (Function::LocalName, Type::String, 0, 1),
        "namespace-uri" => (Function::NamespaceUri, Type::String, 0, 1),
        "name" => (Function::Name, Type::String, 0, 1),
        "string" => (Function::String, Type::String, 0, 1),
        "concat" => (Function::Concat, Type::String, 2, usize::MAX),
        "starts-with" => (Function::StartsWith, Type::Boolean, 2, 2),
        "contains" => (Function::Contains, Type::Boolean, 2, 2),
        "substring-before" => (Function::SubstringBefore, Type::String, 2, 2),
        "substring-after" => (Function::SubstringAfter, Type::String, 2, 2),
        "substring" => (Function::Substring, Type::String, 2, 3),
        "string-length" => (Function::StringLength, Type::Number, 0, 1),
        "normalize-space" => (Function::NormalizeSpace, Type::String, 0, 1),
        "translate" => (Function::Translate, Type::String, 3, 3),
        "boolean" => (Function::Boolean, Type::Boolean, 1, 1),
        "not" => (Function::Not, Type::Boolean, 1, 1),
        "true" => (Function::True, Type::Boolean, 0, 0),
        "false" => (Function::False, Type::Boolean, 0, 0),
        "lang" => (Function::Lang, Type::Boolean, 1, 1),
        "number" => (Function::Number, Type::Number, 0, 1),
        "sum" => (Function::Sum, Type::Number, 1, 1),
        "floor" => (Function::Floor, Type::Number, 1, 1),
        "ceiling" => (Function::Ceiling, Type::Number, 1, 1),
        "round" => (Function::Round, Type::Number, 1, 1),
        _ => return None,
    })
}

impl Function {
    pub fn takes_nodes(self) -> bool {
        matches!(self, Self::Count | Self::Sum | Self::LocalName | Self::NamespaceUri | Self::Name)
    }
}

/// A half goes up, even below zero.
fn round(number: f64) -> f64 {
    let rounded = if number - number.floor() >= 0.5 { number.ceil() } else { number.floor() };
    rounded.copysign(number)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(SPACES).filter(|word| !word.is_empty())
}

fn translate(text: &str, from: &str, to: &str) -> Text {
    let (mut replacements, mut to) = (HashMap::default(), to.chars());
    for character in from.chars() {
        replacements.entry(character).or_insert(to.next());
    }
    text.chars().filter_map(|own| replacements.get(&own).copied().unwrap_or(Some(own))).collect()
}

impl<'a> Evaluator<'a, '_> {
    pub fn call(
        &self,
        function: Function,
        arguments: &[Expression],
        focus: Focus,
    ) -> Result<Value> {
        let string = |place: usize| self.string(&arguments[place], focus);
        let number = |place: usize| self.number(&arguments[place], focus);
        let nodes = || self.nodes(&arguments[0], focus);
        let text = |text: &str| Value::String(text.into());
        Ok(match function {
            Function::Last => Value::Number(focus.size as f64),
            Function::Position => Value::Number(focus.position as f64),
            Function::Count => Value::Number(self.count(&arguments[0], focus)? as f64),
            Function::Id => self.by_id(&self.value(&arguments[0], focus)?)?,
            Function::Name | Function::LocalName | Function::NamespaceUri => {
                text(&nodes()?.first().map(|item| self.name(function, item)).unwrap_or_default())
            }
            Function::String => Value::String(string(0)?),
            Function::Concat => {
                let mut all = Text::new();
                for place in 0..arguments.len() {
                    all.push_str(&string(place)?);
                }
                Value::String(all)
            }
            Function::StartsWith => Value::Boolean(string(0)?.starts_with(&*string(1)?)),
            Function::Contains => Value::Boolean(string(0)?.contains(&*string(1)?)),
            Function::SubstringBefore => {
                text(string(0)?.split_once(&*string(1)?).unwrap_or_default().0)
            }
            Function::SubstringAfter => {
                text(string(0)?.split_once(&*string(1)?).unwrap_or_default().1)
            }
            Function::Substring => {
                let start = round(number(1)?);
                let end =
                    if arguments.len() > 2 { start + round(number(2)?) } else { f64::INFINITY };
                let whole = string(0)?;
                let numbered = whole.chars().zip(1_u32..);
                let kept = numbered.filter(|(_, place)| (start..end).contains(&f64::from(*place)));
                Value::String(kept.map(|(character, _)| character).collect())
            }
            Function::StringLength => Value::Number(string(0)?.chars().count() as f64),
            Function::NormalizeSpace => text(&words(&string(0)?).collect::<Vec<_>>().join(" ")),
            Function::Translate => Value::String(translate(&string(0)?, &string(1)?, &string(2)?)),
            Function::Boolean => Value::Boolean(self.boolean(&arguments[0], focus)?),
            Function::Not => Value::Boolean(!self.boolean(&arguments[0], focus)?),
            Function::True => Value::Boolean(true),
            Function::False => Value::Boolean(false),
            Function::Lang => {
                let wanted = format!("{}-", string(0)?.to_ascii_lowercase());
                let stated = |up| attribute(up, "xml:lang").or_else(|| attribute(up, "lang"));
                let own = self.node(focus.item).lineage().find_map(stated);
                let fits =
                    |own: Text| format!("{}-", own.to_ascii_lowercase()).starts_with(&wanted);
                Value::Boolean(own.is_some_and(fits))
            }
            Function::Number => Value::Number(number(0)?),
            Function::Sum => {
                let mut sum = 0.0;
                for item in nodes()?.items() {
                    sum += parse_number(&self.string_value(item)?);
                }
                Value::Number(sum)
            }
            Function::Floor => Value::Number(number(0)?.floor()),
            Function::Ceiling => Value::Number(number(0)?.ceil()),
            Function::Round => Value::Number(round(number(0)?)),
        })
    }

    /// Counts a union without making it, since its parts may be large and hardly overlap.
    fn count(&self, nodes: &Expression, focus: Focus) -> Result<usize> {
        let (mut pending, mut sets) = (vec![nodes], Vec::new());
        while let Some(part) = pending.pop() {
            match &part.kind {
                Kind::Binary(Operator::Union, sides) => pending.extend(&**sides),
                _ => sets.push(self.nodes(part, focus)?),
            }
        }
        // Each node counts for the largest set that has it.
        let mut count = 0;
        while let Some(smallest) = (0..sets.len()).min_by_key(|at| sets[*at].runs.count()) {
            limits::check()?;
            let set = sets.swap_remove(smallest);
            let is_apart =
                |other: &Rc<NodeSet>| other.last() < set.first() || set.last() < other.first();
            count += match sets.iter().all(is_apart) {
                true => set.runs.count(),
                false => set.items().filter(|item| !sets.iter().any(|it| it.has(*item))).count(),
            };
        }
        Ok(count)
    }

    /// Only XML has prefixes and namespaces. In HTML a colon is part of a name.
    fn name(&self, function: Function, item: Item) -> Cow<'a, str> {
        let (node, attribute) = (self.node(item), self.attribute(item));
        let name = attribute.map_or(node.tag().into(), |pair| markup::qualified(&pair.name));
        let (prefix, local) = split_name(&name);
        // The default namespace is for elements alone.
        let has_namespace = node.is_element() && (attribute.is_none() || !prefix.is_empty());
        match function {
            Function::LocalName if self.tree.is_xml => local.to_owned().into(),
            Function::NamespaceUri if self.tree.is_xml && has_namespace => {
                xml::namespace_of(node, prefix).unwrap_or_default().into()
            }
            Function::NamespaceUri => "".into(),
            _ => name,
        }
    }

    fn by_id(&self, wanted: &Value) -> Result<Value> {
        let mut found = Vec::new();
        let element = |id: &str| self.index.item(self.tree.by_id(id)?);
        let mut add = |text: &str| found.extend(words(text).filter_map(element));
        match wanted {
            Value::Nodes(set) => {
                for item in set.items() {
                    add(&self.string_value(item)?);
                }
            }
            other => add(&self.to_string(other)?),
        }
        Ok(Value::Nodes(NodeSet::of(found)))
    }
}
