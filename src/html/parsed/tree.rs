//! The nodes of a page, in one array. A node that is removed stays there, since a script may hold it.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::iter;
use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use html5ever::tendril::StrTendril;
use html5ever::{Attribute, LocalName, Namespace, local_name, ns};

use super::attributes::{Attributes, Place};
use crate::fql::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(NonZeroU32);

impl NodeId {
    pub const ROOT: Self = Self(NonZeroU32::MIN);

    /// Its place in the array.
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }

    fn at(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }
}

pub enum Data {
    Document,
    /// What holds the children of a `<template>`, or of markup that is being parsed.
    Fragment,
    Doctype(Box<Doctype>),
    Comment(StrTendril),
    Text(StrTendril),
    Element(Element),
}

pub struct Doctype {
    pub name: StrTendril,
    pub public_id: StrTendril,
    pub system_id: StrTendril,
}

#[derive(Debug)]
pub struct Element {
    pub name: LocalName,
    pub namespace: ElementNamespace,
    attributes: Place,
}

/// The namespace of an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ElementNamespace {
    Html,
    Svg,
    MathMl,
    /// XML that means nothing to a browser.
    Other,
}

impl ElementNamespace {
    #[inline(always)]
    pub fn uri(self) -> &'static Namespace {
        static URIS: [Namespace; 4] = [ns!(html), ns!(svg), ns!(mathml), ns!()];
        &URIS[self as usize]
    }
}

pub struct Node {
    parent: Option<NodeId>,
    previous: Option<NodeId>,
    next: Option<NodeId>,
    first_child: Option<NodeId>,
    last_child: Option<NodeId>,
    /// The fragment of a `<template>`.
    pub content: Option<NodeId>,
    pub data: Data,
}

pub struct Tree {
    nodes: Vec<Node>,
    attributes: Attributes,
    /// XML keeps the letter case of its names.
    pub is_xml: bool,
    /// Whether it is HTML with no doctype, or an old one.
    pub has_quirks: bool,
    /// The first element with each id, found when first needed.
    ids: OnceCell<HashMap<Text, NodeId>>,
}

impl Default for Tree {
    fn default() -> Self {
        Self::with_capacity(1)
    }
}

impl Index<NodeId> for Tree {
    type Output = Node;

    #[inline(always)]
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()]
    }
}

impl IndexMut<NodeId> for Tree {
    #[inline(always)]
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.index()]
    }
}

impl Tree {
    pub fn with_capacity(nodes: usize) -> Self {
        let mut tree = Self {
            nodes: Vec::with_capacity(nodes),
            attributes: Attributes::default(),
            is_xml: false,
            has_quirks: false,
            ids: OnceCell::new(),
        };
        tree.create(Data::Document);
        tree
    }

    pub fn root(&self) -> NodeRef<'_> {
        self.get(NodeId::ROOT)
    }

    pub fn get(&self, id: NodeId) -> NodeRef<'_> {
        NodeRef { tree: self, id }
    }

    /// The node with this [`NodeId::index`].
    pub fn at(&self, index: usize) -> Option<NodeRef<'_>> {
        (index < self.nodes.len()).then(|| self.get(NodeId::at(index)))
    }

    /// The first element of the document that has this id.
    pub fn by_id(&self, id: &str) -> Option<NodeRef<'_>> {
        let ids = self.ids.get_or_init(|| {
            let mut ids = HashMap::default();
            for node in self.root().descendants() {
                if let Some(id) = node.attr_by_atom(&local_name!("id")) {
                    ids.entry(id.into()).or_insert(node.id);
                }
            }
            ids
        });
        ids.get(id).map(|found| self.get(*found))
    }

    /// Call it when a change may add or remove an id.
    pub fn forget_ids(&mut self) {
        self.ids.take();
    }

    /// Every node that was ever made, whether or not it is in the document.
    pub fn all(&self) -> impl ExactSizeIterator<Item = NodeRef<'_>> {
        (0..self.nodes.len()).map(|index| self.get(NodeId::at(index)))
    }

    /// A node with no parent yet.
    #[inline(always)]
    pub fn create(&mut self, data: Data) -> NodeId {
        self.create_with(|| data)
    }

    /// The node is made in its place. A push would copy what was just written, which stalls.
    #[inline(always)]
    fn create_with(&mut self, data: impl FnOnce() -> Data) -> NodeId {
        let id = NodeId::at(self.nodes.len());
        self.nodes.extend(iter::once_with(|| Node {
            parent: None,
            previous: None,
            next: None,
            first_child: None,
            last_child: None,
            content: None,
            data: data(),
        }));
        id
    }

    /// It takes the attributes out of their list.
    #[inline(always)]
    pub fn create_element(
        &mut self,
        name: LocalName,
        namespace: ElementNamespace,
        attributes: &mut Vec<Attribute>,
    ) -> NodeId {
        let attributes = self.attributes.add(attributes);
        self.create_with(|| Data::Element(Element { name, namespace, attributes }))
    }

    /// Nothing if the node is not an element.
    pub fn attrs_mut(&mut self, id: NodeId) -> Option<&mut Vec<Attribute>> {
        match &mut self.nodes[id.index()].data {
            Data::Element(element) => Some(self.attributes.get_mut(&mut element.attributes)),
            _ => None,
        }
    }

    pub fn detach(&mut self, id: NodeId) {
        let Some(parent) = self[id].parent.take() else { return };
        let (previous, next) = (self[id].previous.take(), self[id].next.take());
        match previous {
            Some(previous) => self[previous].next = next,
            None => self[parent].first_child = next,
        }
        match next {
            Some(next) => self[next].previous = previous,
            None => self[parent].last_child = previous,
        }
    }

    /// Moves a node into `parent`, before the child `next` or else at the end.
    #[inline(always)]
    pub fn insert(&mut self, parent: NodeId, next: Option<NodeId>, id: NodeId) {
        if self[id].parent.is_some() {
            self.detach(id);
        }
        let previous = match next {
            Some(next) => self[next].previous.replace(id),
            None => self[parent].last_child.replace(id),
        };
        match previous {
            Some(previous) => self[previous].next = Some(id),
            None => self[parent].first_child = Some(id),
        }
        let node = &mut self[id];
        node.parent = Some(parent);
        node.previous = previous;
        node.next = next;
    }

    pub fn append(&mut self, parent: NodeId, data: Data) -> NodeId {
        let id = self.create(data);
        self.insert(parent, None, id);
        id
    }

    /// As [`Tree::insert`], but text that follows text joins it.
    #[inline(always)]
    pub fn insert_text(&mut self, parent: NodeId, next: Option<NodeId>, text: StrTendril) {
        let previous = next.map_or(self[parent].last_child, |next| self[next].previous);
        if let Some(previous) = previous
            && let Data::Text(known) = &mut self[previous].data
        {
            known.push_tendril(&text);
            return;
        }
        let id = self.create_with(|| Data::Text(text));
        self.insert(parent, next, id);
    }

    pub fn remove_children(&mut self, parent: NodeId) {
        while let Some(child) = self[parent].first_child {
            self.detach(child);
        }
    }

    pub fn move_children(&mut self, from: NodeId, to: NodeId) {
        while let Some(child) = self[from].first_child {
            self.insert(to, None, child);
        }
    }
}

/// A node and its tree, for reading.
#[derive(Clone, Copy)]
pub struct NodeRef<'a> {
    pub tree: &'a Tree,
    pub id: NodeId,
}

impl<'a> NodeRef<'a> {
    #[inline(always)]
    fn link(self, id: Option<NodeId>) -> Option<Self> {
        Some(Self { id: id?, ..self })
    }

    #[inline(always)]
    pub fn data(self) -> &'a Data {
        &self.tree[self.id].data
    }

    #[inline(always)]
    pub fn element(self) -> Option<&'a Element> {
        match self.data() {
            Data::Element(element) => Some(element),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn as_text(self) -> Option<&'a str> {
        match self.data() {
            Data::Text(text) => Some(text),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn is_element(&self) -> bool {
        self.element().is_some()
    }

    pub fn is_document(self) -> bool {
        self.id == NodeId::ROOT
    }

    pub fn is_html(self) -> bool {
        self.element().is_some_and(|element| element.namespace == ElementNamespace::Html)
    }

    /// Empty for what is not an element.
    pub fn tag(self) -> &'a str {
        self.element().map_or("", |element| &element.name)
    }

    pub fn has_name(self, name: &str) -> bool {
        self.tag() == name
    }

    #[inline(always)]
    pub fn attrs(self) -> &'a [Attribute] {
        match self.data() {
            Data::Element(element) => self.tree.attributes.get(element.attributes),
            _ => &[],
        }
    }

    /// As [`NodeRef::attr`], and quicker: interned names compare as numbers.
    #[inline(always)]
    pub fn attr_by_atom(self, name: &LocalName) -> Option<&'a str> {
        self.attrs().iter().find(|pair| pair.name.local == *name).map(|pair| &*pair.value)
    }

    pub fn attr(self, name: &str) -> Option<&'a str> {
        self.attrs().iter().find(|pair| &*pair.name.local == name).map(|pair| &*pair.value)
    }

    pub fn has_attr(self, name: &str) -> bool {
        self.attr(name).is_some()
    }

    /// What holds its children: a template keeps them in a fragment.
    pub fn content(self) -> Self {
        self.link(self.tree[self.id].content).unwrap_or(self)
    }

    pub fn parent(self) -> Option<Self> {
        self.link(self.tree[self.id].parent)
    }

    pub fn parent_element(self) -> Option<Self> {
        self.parent().filter(Self::is_element)
    }

    pub fn first_child(self) -> Option<Self> {
        self.link(self.tree[self.id].first_child)
    }

    pub fn last_child(self) -> Option<Self> {
        self.link(self.tree[self.id].last_child)
    }

    pub fn only_child(self) -> Option<Self> {
        self.first_child().filter(|child| child.next_sibling().is_none())
    }

    pub fn next_sibling(self) -> Option<Self> {
        self.link(self.tree[self.id].next)
    }

    pub fn previous_sibling(self) -> Option<Self> {
        self.link(self.tree[self.id].previous)
    }

    pub fn next_element(self) -> Option<Self> {
        iter::successors(self.next_sibling(), |node| node.next_sibling()).find(Self::is_element)
    }

    pub fn previous_element(self) -> Option<Self> {
        iter::successors(self.previous_sibling(), |node| node.previous_sibling())
            .find(Self::is_element)
    }

    pub fn child_nodes(self) -> impl Iterator<Item = Self> {
        iter::successors(self.first_child(), |node| node.next_sibling())
    }

    /// Those that are elements.
    pub fn children(self) -> impl Iterator<Item = Self> {
        self.child_nodes().filter(Self::is_element)
    }

    /// The node, if it is an element, then each element around it.
    pub fn lineage(self) -> impl Iterator<Item = Self> {
        iter::successors(Some(self), |node| node.parent()).filter(Self::is_element)
    }

    /// In document order, without the node itself.
    pub fn descendants(self) -> Descendants<'a> {
        Descendants { top: self, next: self.tree[self.id].first_child }
    }

    pub fn elements(self) -> impl Iterator<Item = Self> {
        self.descendants().filter(Self::is_element)
    }

    /// All the text in it.
    pub fn text(self) -> Cow<'a, str> {
        self.as_text().map_or_else(|| join_texts(self.descendants()), Cow::Borrowed)
    }

    /// The text of its own text nodes.
    pub fn own_text(self) -> Cow<'a, str> {
        join_texts(self.child_nodes())
    }
}

fn join_texts<'a>(nodes: impl Iterator<Item = NodeRef<'a>>) -> Cow<'a, str> {
    let mut all = Cow::Borrowed("");
    for node in nodes {
        if let Some(text) = node.as_text() {
            all += text;
        }
    }
    all
}

pub struct Descendants<'a> {
    top: NodeRef<'a>,
    next: Option<NodeId>,
}

impl<'a> Iterator for Descendants<'a> {
    type Item = NodeRef<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<NodeRef<'a>> {
        let (tree, id) = (self.top.tree, self.next?);
        let mut node = &tree[id];
        self.next = node.first_child.or(node.next);
        while self.next.is_none()
            && let Some(parent) = node.parent
            && parent != self.top.id
        {
            node = &tree[parent];
            self.next = node.next;
        }
        Some(NodeRef { tree, id })
    }
}
