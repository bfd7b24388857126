//! One step of a path, from all its context nodes at once.

use std::iter;
use std::ops::Range;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use xpath_eval::Axis;

use super::evaluate::Evaluator;
use super::expression::{Predicate, Step};
use super::index::{Item, Test, attribute_of, owner};
use super::predicates::{most_wanted, period};
use super::sets::{FEW_NODES, Image, List, NodeSet, Runs};
use crate::fql::Result;
use crate::html::parsed::markup;
use crate::limits;

fn is_reverse(axis: Axis) -> bool {
    matches!(axis, Axis::Ancestor | Axis::AncestorOrSelf | Axis::Preceding | Axis::PrecedingSibling)
}

/// Whether its nodes are next to each other only in a list that is grouped by parent.
fn is_by_parent(axis: Axis) -> bool {
    matches!(axis, Axis::Child | Axis::FollowingSibling | Axis::PrecedingSibling)
}

impl Evaluator<'_, '_> {
    pub fn step(&self, step: &Step, contexts: &NodeSet) -> Result<Rc<NodeSet>> {
        let count = contexts.runs.count();
        if step.is_shared() || count <= FEW_NODES {
            return self.take_step(step, contexts);
        }
        // In `following::a/@href`, each context node starts the second step from much the same nodes.
        let mut image = step.image.borrow_mut();
        if !Rc::ptr_eq(&image.source, &contexts.list) {
            *image = Image { source: Rc::clone(&contexts.list), ..Image::default() };
        }
        if image.list.is_none() && image.tried > contexts.list.items.len() {
            self.fill(&mut image, step)?;
        }
        image.tried += count;
        image.of(&contexts.runs).map_or_else(|| self.take_step(step, contexts), Ok)
    }

    fn fill(&self, image: &mut Image, step: &Step) -> Result<()> {
        let mut items = Vec::new();
        for source in &image.source.items {
            limits::check()?;
            image.starts.push(items.len());
            items.extend(self.take_step(step, &NodeSet::of(vec![*source]))?.items());
        }
        image.starts.push(items.len());
        image.breaks = (1..items.len()).filter(|at| items[at - 1] >= items[*at]).collect();
        image.list = Some(List::new(items));
        Ok(())
    }

    fn take_step(&self, step: &Step, contexts: &NodeSet) -> Result<Rc<NodeSet>> {
        let mut items = Vec::new();
        if matches!(step.axis, Axis::SelfAxis | Axis::Attribute) {
            for context in contexts.items() {
                self.add_nearby(step, context, &mut items)?;
            }
            return Ok(NodeSet::of(items));
        }
        let listed = self.listed(step, contexts)?;
        // Lists hold no attributes, but these axes lead from one to itself.
        if matches!(step.axis, Axis::AncestorOrSelf | Axis::DescendantOrSelf)
            && step.test == Test::Node
        {
            for context in contexts.items().filter(|item| attribute_of(*item).is_some()) {
                self.add_nearby(step, context, &mut items)?;
            }
        }
        if items.is_empty() {
            return Ok(listed);
        }
        items.extend(listed.items());
        Ok(NodeSet::of(items))
    }

    /// Takes a step to the node itself, to its attributes, or from an attribute.
    fn add_nearby(&self, step: &Step, context: Item, found: &mut Vec<Item>) -> Result<()> {
        limits::check()?;
        let start = found.len();
        match step.axis {
            Axis::Attribute if attribute_of(context).is_some() => {}
            Axis::Attribute => {
                for (pair, item) in self.node(context).attrs().iter().zip(context + 1..) {
                    let name = markup::qualified(&pair.name);
                    let is_declaration = || name == "xmlns" || name.starts_with("xmlns:");
                    if self.index.fits(&name, &step.test) && !(self.tree.is_xml && is_declaration())
                    {
                        found.push(item);
                    }
                }
            }
            Axis::AncestorOrSelf => {
                found.extend(iter::successors(Some(context), |item| self.index.parent(*item)));
            }
            _ if self.index.passes(self.tree, context, &step.test) => found.push(context),
            _ => {}
        }
        if !step.predicates.is_empty() && found.len() > start {
            let items = found.split_off(start);
            let runs = self.narrow(&items, Runs::one(0..items.len()), &step.predicates, false)?;
            found.extend(runs.places().map(|place| items[place]));
        }
        Ok(())
    }

    fn listed(&self, step: &Step, contexts: &NodeSet) -> Result<Rc<NodeSet>> {
        // Only the predicates that count, and those between them, depend on the context node.
        let all = &step.predicates[..];
        let (leading, rest) =
            all.split_at(all.iter().position(Predicate::counts).unwrap_or(all.len()));
        let (counting, trailing) =
            rest.split_at(rest.iter().rposition(Predicate::counts).map_or(0, |last| last + 1));

        let list = self.candidates(step, leading, contexts)?;
        let mut runs = Runs::default();
        if let Some(first) = counting.first() {
            // In `//tr[2]`, few context nodes have such a child. None before this one has.
            let mut next_parent = 0;
            let farthest = self.farthest(step.axis, &list, counting, contexts);
            for context in farthest.as_deref().unwrap_or(contexts).items() {
                if step.axis == Axis::Child && context > next_parent {
                    next_parent = self.first_parent(&list.items, context).unwrap_or(Item::MAX);
                }
                if context < next_parent {
                    continue;
                }
                limits::check()?;
                let own = self.axis(step, &list, context, most_wanted(first));
                for run in self.narrow(&list.items, own, counting, is_reverse(step.axis))?.0 {
                    runs.push(run);
                }
                if runs.0.len() > 2 * list.items.len() {
                    runs.merge();
                }
            }
            runs.merge();
        } else {
            runs = self.reach(step, &list, contexts)?;
        }
        let runs = self.narrow(&list.items, runs, trailing, false)?;
        if is_by_parent(step.axis) && contexts.first() != contexts.last() {
            return Ok(NodeSet::of(runs.places().map(|place| list.items[place]).collect()));
        }
        Ok(NodeSet::new(list, runs))
    }

    /// The context nodes that are enough for a predicate that repeats every few siblings. With
    /// `following-sibling::*[position() mod 2 = 0]`, sibling 1 gives siblings 3, 5, 7 and so on, and
    /// sibling 3 gives 5, 7 and so on. So sibling 3 adds nothing, and is left out.
    fn farthest(
        &self,
        axis: Axis,
        list: &List,
        predicates: &[Predicate],
        contexts: &NodeSet,
    ) -> Option<Rc<NodeSet>> {
        let (Axis::FollowingSibling | Axis::PrecedingSibling, [Predicate::Position(test)]) =
            (axis, predicates)
        else {
            return None;
        };
        let period = period(test)?;
        let mut kept = HashMap::default();
        for context in contexts.items() {
            let Range { start, end } = self.range(axis, &list.items, context);
            match axis {
                _ if start == end => {}
                Axis::FollowingSibling => {
                    kept.entry((end, start % period)).or_insert(context);
                }
                _ => {
                    kept.insert((start, end % period), context);
                }
            }
        }
        Some(NodeSet::of(kept.into_values().collect()))
    }

    /// The first node from `start` on that has a child in a list that is grouped by parent.
    fn first_parent(&self, items: &[Item], start: Item) -> Option<Item> {
        let place = items.partition_point(|item| self.index.sibling_key(*item) < start);
        self.index.parent(*items.get(place)?)
    }

    /// A list of nodes that pass the step's test and `predicates`, with all that the axis reaches.
    fn candidates(
        &self,
        step: &Step,
        predicates: &[Predicate],
        contexts: &NodeSet,
    ) -> Result<Rc<List>> {
        if let Some(passing) = step.passing.get() {
            return Ok(Rc::clone(passing));
        }
        let all = self.index.list(self.tree, &step.test, is_by_parent(step.axis));
        if predicates.is_empty() {
            return Ok(Rc::clone(step.passing.get_or_init(|| all)));
        }
        // Once the step has tried as many nodes as there are, it tries them all for the last time.
        let reached = self.reach(step, &all, contexts)?;
        step.tried.update(|tried| tried + reached.count());
        let tries_all = step.tried.get() >= all.items.len();
        let tried = if tries_all { Runs::one(0..all.items.len()) } else { reached };
        let kept = self.narrow(&all.items, tried, predicates, false)?;
        let list = List::new(kept.places().map(|place| all.items[place]).collect());
        Ok(if tries_all { Rc::clone(step.passing.get_or_init(|| list)) } else { list })
    }

    /// The part of a list that is on the axis of any of these nodes.
    fn reach(&self, step: &Step, list: &List, contexts: &NodeSet) -> Result<Runs> {
        if step.axis == Axis::Preceding || contexts.first() == contexts.last() {
            // What precedes any node also precedes the last.
            let own = |last| self.axis(step, list, last, usize::MAX);
            return Ok(contexts.last().map(own).unwrap_or_default());
        }
        let (mut runs, mut seen) = (Runs::default(), HashSet::default());
        for context in contexts.items() {
            limits::check()?;
            if matches!(step.axis, Axis::Ancestor | Axis::AncestorOrSelf) {
                let ancestors = self.ancestors(list, context, step.axis == Axis::AncestorOrSelf);
                for place in ancestors.take_while(|place| seen.insert(*place)) {
                    runs.push(place..place + 1);
                }
            } else {
                runs.push(self.range(step.axis, &list.items, context));
            }
        }
        runs.merge();
        Ok(runs)
    }

    /// The part of a list that is on the axis of one node. It may stop after the nearest `wanted`.
    fn axis(&self, step: &Step, list: &List, context: Item, wanted: usize) -> Runs {
        let is_own = step.axis == Axis::AncestorOrSelf;
        let mut runs = Runs::default();
        match step.axis {
            // See `add_nearby`.
            _ if is_own && step.test == Test::Node && attribute_of(context).is_some() => {}
            Axis::Ancestor | Axis::AncestorOrSelf => {
                let places = self.ancestors(list, context, is_own).take(wanted);
                runs.0.extend(places.map(|place| place..place + 1));
            }
            Axis::Preceding => {
                let mut end = list.items.partition_point(|item| *item < context);
                for ancestor in self.ancestors(list, context, false) {
                    runs.push(ancestor + 1..end);
                    end = ancestor;
                    if runs.0.len() >= wanted {
                        end = 0;
                        break;
                    }
                }
                runs.push(0..end);
            }
            axis => runs.push(self.range(axis, &list.items, context)),
        }
        runs.0.reverse();
        runs
    }

    /// For the axes whose nodes are next to each other in their list.
    fn range(&self, axis: Axis, items: &[Item], context: Item) -> Range<usize> {
        let from = |start: Item| items.partition_point(|item| *item < start);
        let from_key = |key| items.partition_point(|item| self.index.sibling_key(*item) < key);
        let last_key = |parent: Item| parent | u64::from(u32::MAX);
        let own_key = || self.index.sibling_key(context);
        match (axis, self.index.parent(context)) {
            (Axis::Parent, Some(parent)) => from(parent)..from(parent + 1),
            (Axis::Following, _) => from(self.index.end(context))..items.len(),
            _ if owner(context) != context => 0..0,
            (Axis::Descendant, _) => from(context + 1)..from(self.index.end(context)),
            (Axis::DescendantOrSelf, _) => from(context)..from(self.index.end(context)),
            (Axis::Child, _) => from_key(context)..from_key(last_key(context)),
            (Axis::FollowingSibling, Some(parent)) => {
                from_key(own_key() + 1)..from_key(last_key(parent))
            }
            (Axis::PrecedingSibling, Some(parent)) => from_key(parent)..from_key(own_key()),
            _ => 0..0,
        }
    }

    /// The places in a list of a node's ancestors, the nearest first.
    fn ancestors(&self, list: &List, of: Item, with_self: bool) -> impl Iterator<Item = usize> {
        let enclosing = list.enclosing.get_or_init(|| {
            let mut open: Vec<u32> = Vec::new();
            let nearest = |(item, place): (&Item, u32)| {
                let has_ended =
                    |outer: &mut u32| self.index.end(list.items[*outer as usize]) <= *item;
                while open.pop_if(has_ended).is_some() {}
                let nearest = open.last().copied();
                open.push(place);
                nearest
            };
            list.items.iter().zip(0..).map(nearest).collect()
        });
        // Each is the last item before the node, or is around that item.
        let last = list.items.partition_point(|item| *item < of + u64::from(with_self));
        iter::successors(last.checked_sub(1), |place| Some(enclosing[*place]? as usize))
            .skip_while(move |place| self.index.end(list.items[*place]) <= of)
    }
}
