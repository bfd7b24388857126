//! Carries out the steps of html5ever's tree builder on our tree.

use std::borrow::Cow;
use std::cell::{Cell, Ref, RefCell};

use foldhash::HashSet;
use html5ever::tendril::StrTendril;
use html5ever::tree_builder::{ElemName, ElementFlags, NodeOrText, QuirksMode, TreeSink};
use html5ever::{Attribute, LocalName, Namespace, QualName, local_name, ns};

use crate::html::parsed::tree::{Data, Doctype, Element, ElementNamespace, NodeId, Tree};

pub struct Sink {
    pub tree: RefCell<Tree>,
    /// What the markup is parsed into.
    top: NodeId,
    /// An empty list that has room, for the attributes of the next tag.
    pub spare_attributes: Cell<Vec<Attribute>>,
    pub noscripts: RefCell<Vec<NodeId>>,
}

/// The name of an element, as the tree builder reads it.
#[derive(Debug)]
pub struct Name<'a>(Ref<'a, Element>);

impl ElemName for Name<'_> {
    #[inline(always)]
    fn ns(&self) -> &Namespace {
        self.0.namespace.uri()
    }

    #[inline(always)]
    fn local_name(&self) -> &LocalName {
        &self.0.name
    }
}

impl Sink {
    pub fn new(tree: Tree, top: NodeId) -> Self {
        Self {
            tree: RefCell::new(tree),
            top,
            spare_attributes: Cell::default(),
            noscripts: RefCell::default(),
        }
    }

    #[inline(always)]
    fn insert(&self, parent: NodeId, next: Option<NodeId>, child: NodeOrText<NodeId>) {
        let mut tree = self.tree.borrow_mut();
        match child {
            NodeOrText::AppendNode(id) => tree.insert(parent, next, id),
            NodeOrText::AppendText(text) => tree.insert_text(parent, next, text),
        }
    }

    fn parent(&self, id: NodeId) -> Option<NodeId> {
        self.tree.borrow().get(id).parent().map(|parent| parent.id)
    }
}

impl TreeSink for Sink {
    type Handle = NodeId;
    type Output = Tree;
    type ElemName<'a> = Name<'a>;

    fn finish(self) -> Tree {
        self.tree.into_inner()
    }

    fn parse_error(&self, _: Cow<'static, str>) {}

    fn set_quirks_mode(&self, mode: QuirksMode) {
        self.tree.borrow_mut().has_quirks = mode == QuirksMode::Quirks;
    }

    fn get_document(&self) -> NodeId {
        self.top
    }

    #[inline(always)]
    fn elem_name(&self, id: &NodeId) -> Name<'_> {
        Name(Ref::map(self.tree.borrow(), |tree| match &tree[*id].data {
            Data::Element(element) => element,
            _ => unreachable!("the tree builder asks only for the names of elements"),
        }))
    }

    fn same_node(&self, one: &NodeId, other: &NodeId) -> bool {
        one == other
    }

    #[inline(always)]
    fn create_element(
        &self,
        name: QualName,
        mut attrs: Vec<Attribute>,
        flags: ElementFlags,
    ) -> NodeId {
        let mut tree = self.tree.borrow_mut();
        let namespace = match name.ns {
            ns!(html) => ElementNamespace::Html,
            ns!(svg) => ElementNamespace::Svg,
            _ => ElementNamespace::MathMl,
        };
        let is_noscript =
            name.local == local_name!("noscript") && namespace == ElementNamespace::Html;
        let id = tree.create_element(name.local, namespace, &mut attrs);
        if attrs.capacity() > 0 {
            self.spare_attributes.set(attrs);
        }
        if is_noscript {
            self.noscripts.borrow_mut().push(id);
        }
        if flags.template {
            tree[id].content = Some(tree.create(Data::Fragment));
        }
        id
    }

    fn create_comment(&self, text: StrTendril) -> NodeId {
        self.tree.borrow_mut().create(Data::Comment(text))
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> NodeId {
        unreachable!("only the tree builder for XML makes processing instructions")
    }

    fn append(&self, parent: &NodeId, child: NodeOrText<NodeId>) {
        self.insert(*parent, None, child);
    }

    fn append_before_sibling(&self, sibling: &NodeId, child: NodeOrText<NodeId>) {
        if let Some(parent) = self.parent(*sibling) {
            self.insert(parent, Some(*sibling), child);
        }
    }

    fn append_based_on_parent_node(
        &self,
        table: &NodeId,
        fallback: &NodeId,
        child: NodeOrText<NodeId>,
    ) {
        match self.parent(*table) {
            Some(_) => self.append_before_sibling(table, child),
            None => self.append(fallback, child),
        }
    }

    fn append_doctype_to_document(
        &self,
        name: StrTendril,
        public_id: StrTendril,
        system_id: StrTendril,
    ) {
        let doctype = Box::new(Doctype { name, public_id, system_id });
        self.tree.borrow_mut().append(self.top, Data::Doctype(doctype));
    }

    fn get_template_contents(&self, template: &NodeId) -> NodeId {
        self.tree.borrow().get(*template).content().id
    }

    fn add_attrs_if_missing(&self, id: &NodeId, mut attrs: Vec<Attribute>) {
        if let Some(own) = self.tree.borrow_mut().attrs_mut(*id) {
            let known: HashSet<_> = own.iter().map(|pair| &pair.name).collect();
            attrs.retain(|pair| !known.contains(&pair.name));
            own.append(&mut attrs);
        }
    }

    fn remove_from_parent(&self, id: &NodeId) {
        self.tree.borrow_mut().detach(*id);
    }

    fn reparent_children(&self, from: &NodeId, to: &NodeId) {
        self.tree.borrow_mut().move_children(*from, *to);
    }

    fn is_mathml_annotation_xml_integration_point(&self, id: &NodeId) -> bool {
        let tree = self.tree.borrow();
        let encoding = tree.get(*id).attr("encoding");
        encoding.is_some_and(|encoding| {
            encoding.eq_ignore_ascii_case("text/html")
                || encoding.eq_ignore_ascii_case("application/xhtml+xml")
        })
    }
}
