//! Our answers beside those of `xpath-eval`'s own evaluator, which takes one node at a time.

use std::cmp::Ordering;

use xpath_eval::{EvaluationContext, ExpandedName, Node, NodeKind};

use super::*;
use crate::grammar;
use crate::html::parsed::tree::Data;
use crate::html::parsed::{generated, parse};

const GRAMMAR: &str = "
query: <nodes> ¦ <nodes> ¦ <nodes> ¦ <number> ¦ <string> ¦ <truth>
nodes: //<test> ¦ //<test>/<path> ¦ //<step> ¦ //*[<predicate>] ¦ //@n/<path> ¦ (<nodes>)[<predicate>]
nodes: //<test>/<side>::<test>[<predicate>] ¦ //*[count(<set> | <set>) <sign> 2]
nodes: <nodes> | <nodes> ¦ id('e2 e4')/<path> ¦ //x[<truth>] ¦ //node()[<truth>]
path: <step> ¦ <step> ¦ <step>/<step> ¦ <step>//<step> ¦ <step>/@* ¦ ../<step>
step: <test> ¦ <axis>::<test> ¦ <axis>::<test>[<predicate>] ¦ <axis>::<test>[<place>]
step: <axis>::<test>[<predicate>][<predicate>] ¦ <axis>::<test>[<truth>][<place>][<truth>]
axis: child ¦ parent ¦ self ¦ descendant ¦ descendant-or-self ¦ ancestor ¦ ancestor-or-self
axis: following ¦ preceding ¦ following-sibling ¦ preceding-sibling
test: * ¦ x ¦ y ¦ z ¦ node() ¦ text() ¦ comment() ¦ *
predicate: <place> ¦ <truth> ¦ <truth> ¦ <number> ¦ position() mod 2 = 0 ¦ position() = 1 or <truth>
predicate: position() <sign> <place> and <truth> ¦ <place> <sign> position() and position() < 4
predicate: position() mod <divisor> ¦ position() mod <divisor> <sign> 1 and <truth> ¦ not((position() - 1) mod <divisor>)
predicate: position() = last() or position() <sign> <place> ¦ position() mod 2 = 1 or position() mod 3 = 0
divisor: 2 ¦ 3 ¦ 1.5
place: 1 ¦ 2 ¦ last() ¦ last() - 1 ¦ 1.5 ¦ position() <sign> 2 ¦ 0 ¦ position() != 1 ¦ position() != last()
truth: @n ¦ <set> ¦ not(<set>) ¦ <value> <sign> <value> ¦ <set> <sign> <value> ¦ <truth> and <truth>
truth: <truth> or <truth> ¦ contains(<string>, '1') ¦ starts-with(<string>, <string>) ¦ . = <set>
truth: lang('en')
set: @n ¦ . ¦ .. ¦ <path> ¦ <path> ¦ <path> ¦ (<path> | <path>) ¦ (<path>)[<place>] ¦ //<test> ¦ <step>/@n
set: (<path> | <path> | <path>)[<place>] ¦ <axis>::<test>/<test> ¦ <axis>::*/@n
set: (<side>::<test> | <side>::<test>[<truth>]) ¦ (<side>::x | . | <side>::<test>) ¦ <side>::<test>[<predicate>]
side: following-sibling ¦ preceding-sibling
value: 1 ¦ '2' ¦ <set> ¦ <number> ¦ <string> ¦ true()
number: 2 ¦ count(<set>) ¦ sum(<set>) ¦ number(<value>) ¦ string-length(<string>) ¦ -<number>
number: (<number> + <number>) ¦ round(<number> div 2) ¦ floor(<number> * 0.7) ¦ ceiling(<number> div 3)
string: '1' ¦ string(<value>) ¦ name(<set>) ¦ normalize-space(<set>) ¦ concat(<value>, <value>)
string: substring(<string>, <number>) ¦ substring(<string>, 1.5, <number>) ¦ translate(<string>, '1a1', 'b')
string: substring-before(<string>, '2') ¦ substring-after(<string>, <string>) ¦ local-name()
sign: = ¦ != ¦ < ¦ <= ¦ > ¦ >=
";

/// A node, or one of its attributes. In a generated page the ids are in document order.
#[derive(Clone, Copy)]
struct Cursor<'a>(NodeRef<'a>, Option<usize>);

impl PartialEq for Cursor<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.document_order(*other).is_eq()
    }
}

impl Eq for Cursor<'_> {}

impl<'a> Node<'a> for Cursor<'a> {
    fn kind(self) -> NodeKind {
        match self.0.data() {
            _ if self.1.is_some() => NodeKind::Attribute,
            Data::Element(_) => NodeKind::Element,
            Data::Text(_) => NodeKind::Text,
            Data::Comment(_) => NodeKind::Comment,
            _ => NodeKind::Root,
        }
    }

    fn parent(self) -> Option<Self> {
        Some(Self(if self.1.is_some() { self.0 } else { self.0.parent()? }, None))
    }

    fn children(self) -> impl Iterator<Item = Self> + 'a {
        let counts =
            move |node: &NodeRef<'_>| self.1.is_none() && !matches!(node.data(), Data::Doctype(_));
        self.0.child_nodes().filter(counts).map(|node| Self(node, None))
    }

    fn attributes(self) -> impl Iterator<Item = Self> + 'a {
        let count = if self.1.is_some() { 0 } else { self.0.attrs().len() };
        (0..count).map(move |place| Self(self.0, Some(place)))
    }

    fn namespaces(self) -> impl Iterator<Item = Self> + 'a {
        std::iter::empty()
    }

    fn expanded_name(self) -> Option<ExpandedName> {
        let element = self.0.element()?;
        let name = self.1.map_or(&element.name, |place| &self.0.attrs()[place].name.local);
        Some(ExpandedName { namespace_uri: None, local_name: name.to_string() })
    }

    fn string_value(self) -> String {
        match (self.1, self.0.data()) {
            (Some(place), _) => self.0.attrs()[place].value.to_string(),
            (_, Data::Comment(text)) => text.to_string(),
            _ => self.0.text().into(),
        }
    }

    fn document_order(self, other: Self) -> Ordering {
        (self.0.id, self.1).cmp(&(other.0.id, other.1))
    }

    fn is_id_attribute(self) -> bool {
        self.expanded_name().is_some_and(|name| name.local_name == "id")
    }
}

fn ours(searches: &mut Searches, context: NodeRef<'_>, text: &str) -> Vec<String> {
    let describe = |found| match found {
        Found::Node(node) => format!("{:?}", node.id),
        Found::Text(text) => text.into(),
    };
    match searches.evaluate(context, &Selector::XPath(text.into()), usize::MAX).expect(text) {
        Answer::Nodes(found) => found.into_iter().map(describe).collect(),
        Answer::Scalar(fql::Value::Float(number)) => vec![(number + 0.0).to_string()],
        Answer::Scalar(value) => vec![value.describe().to_string()],
    }
}

fn theirs(context: NodeRef<'_>, text: &str) -> Vec<String> {
    let describe = |cursor: Cursor<'_>| match cursor.kind() {
        NodeKind::Element | NodeKind::Root => format!("{:?}", cursor.0.id),
        _ => cursor.string_value(),
    };
    let (parsed, context) =
        (xpath_eval::parse(text), EvaluationContext::new(Cursor(context, None)));
    let scalar: fql::Value = match xpath_eval::evaluate(&parsed.unwrap(), &context).unwrap() {
        xpath_eval::Value::NodeSet(found) => return found.into_iter().map(describe).collect(),
        xpath_eval::Value::Boolean(value) => value.into(),
        // Its sum of nothing is -0.
        xpath_eval::Value::Number(number) => return vec![(number + 0.0).to_string()],
        xpath_eval::Value::String(value) => value.into(),
    };
    vec![scalar.describe().to_string()]
}

#[test]
fn generated_expressions_give_what_the_library_gives() {
    let mut answered = 0;
    for seed in 0..100 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let html = generated::page(random);
        let (tree, searches) =
            (parse::bytes(html.as_bytes(), None).unwrap().0, &mut Searches::default());
        let mut compare = |context: NodeRef<'_>, text: &str| {
            let (expected, id) = (theirs(context, text), context.attr("id"));
            assert_eq!(ours(searches, context, text), expected, "{text} from {id:?} of {html}");
            answered += usize::from(!expected.is_empty());
        };
        for _ in 0..20 {
            compare(tree.root(), &grammar::expand(GRAMMAR, "query", 6, random));
        }
        // As in a loop, where a search builds on those before it. Only we confine `//` to an element.
        let path = grammar::expand(GRAMMAR, "path", 5, random);
        if !path.contains("//") {
            tree.root().elements().for_each(|element| compare(element, &path));
        }
        // As after a change, when a search indexes only what it can reach.
        for element in tree.root().elements() {
            let (alone, id) = (ours(&mut Searches::default(), element, &path), element.attr("id"));
            assert_eq!(alone, ours(searches, element, &path), "{path} from {id:?} of {html}");
        }
    }
    assert!(answered > 1500, "only {answered} answers");
}
