//! XPath 1.0 over a parsed tree. The parser is that of `xpath-eval`. Its evaluator is not used: it
//! lists a whole axis for each node, and cannot be stopped.
//!
//! Here the nodes that pass a node test are listed once (`index`), an axis is a few ranges of such a
//! list (`steps`), and a node set is kept as those ranges (`sets`).

mod compile;
mod evaluate;
mod expression;
mod functions;
mod index;
mod predicates;
mod reach;
mod rewrites;
mod sets;
mod steps;
#[cfg(test)]
mod tests;

use std::iter;

use super::tree::NodeRef;
use super::{CACHED_SELECTORS, Found};
use crate::fql::{self, Result, Text};
use crate::html::dom::Selector;
use compile::Compiled;
use evaluate::{Evaluator, Focus, Value};
use index::{Index, Item};

pub enum Answer<'a> {
    Nodes(Vec<Found<'a>>),
    Scalar(fql::Value),
}

/// A search with an index of its own costs about as much as indexing this many more nodes.
const COST_OF_OWN_INDEX: usize = 64;

/// What is kept between the searches of one page, so that those in a loop do not each start anew.
#[derive(Default)]
pub struct Searches {
    index: Option<Index>,
    /// Each with the node that it last started from.
    expressions: Vec<(Text, Item, Compiled)>,
    /// What the searches with an index of their own have cost, in nodes.
    spent: usize,
}

impl Searches {
    /// Call it when attributes or texts change. When nodes come or go, start with a new value.
    pub fn forget_values(&mut self) {
        self.expressions.clear();
        if let Some(index) = &mut self.index {
            index.forget_texts();
        }
    }

    /// Gives no more than `limit` nodes.
    pub fn evaluate<'a>(
        &mut self,
        context: NodeRef<'a>,
        xpath: &Selector,
        limit: usize,
    ) -> Result<Answer<'a>> {
        let tree = context.tree;
        let Some((index, root)) = self.index.as_ref().and_then(|it| Some((it, it.item(context)?)))
        else {
            return self.evaluate_without_index(context, xpath, limit);
        };
        let text = xpath.text();
        let known = self.expressions.iter().position(|(known, ..)| *known == text);
        let compiled = match known.map(|place| self.expressions.remove(place)) {
            Some((_, last, compiled)) if last == root || !compiled.remembers_root => compiled,
            _ => compile::compile(xpath)?,
        };
        let answer = Evaluator { tree, index, root }.answer(&compiled, limit)?;
        if self.expressions.len() == CACHED_SELECTORS {
            self.expressions.remove(0);
        }
        self.expressions.push((text, root, compiled));
        Ok(answer)
    }

    /// The page may change again before the next search. So only the part that a search can reach is
    /// indexed, until such searches have cost as much as an index of all.
    fn evaluate_without_index<'a>(
        &mut self,
        context: NodeRef<'a>,
        xpath: &Selector,
        limit: usize,
    ) -> Result<Answer<'a>> {
        let (tree, compiled) = (context.tree, compile::compile(xpath)?);
        // In XML, the names of the whole document decide what a name matches.
        let levels = reach::levels_up(&compiled.expression)
            .filter(|_| self.spent < tree.all().len() && !tree.is_xml);
        let around = iter::successors(Some(context), |node| node.parent());
        let top =
            around.take(levels.map_or(usize::MAX, |levels| levels + 1)).last().unwrap_or(context);
        let (index, root) = Index::new(top, context.id)?;
        let answer = Evaluator { tree, index: &index, root }.answer(&compiled, limit);
        if levels.is_none() || top.is_document() {
            *self = Self { index: Some(index), ..Self::default() };
        } else {
            self.spent += index.size() + COST_OF_OWN_INDEX;
        }
        answer
    }
}

impl<'a> Evaluator<'a, '_> {
    fn answer(&self, compiled: &Compiled, limit: usize) -> Result<Answer<'a>> {
        let found = |item| {
            let node = self.node(item);
            if index::attribute_of(item).is_none() && (node.is_element() || node.is_document()) {
                return Ok(Found::Node(node));
            }
            Ok(Found::Text((*self.string_value(item)?).into()))
        };
        Ok(match self.value(&compiled.expression, Focus::on(self.root))? {
            Value::Nodes(set) => {
                Answer::Nodes(set.items().take(limit).map(found).collect::<Result<_>>()?)
            }
            Value::Boolean(value) => Answer::Scalar(value.into()),
            Value::Number(value) => Answer::Scalar(value.into()),
            Value::String(value) => Answer::Scalar(value.into()),
        })
    }
}
