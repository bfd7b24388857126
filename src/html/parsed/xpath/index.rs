//! The nodes of a tree, numbered in document order. Their ids do not give that order: the parser
//! moves nodes, and so do scripts.

use std::cell::{OnceCell, RefCell};
use std::iter;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use html5ever::LocalName;

use super::sets::List;
use crate::fql::{Result, Text};
use crate::html::parsed::tree::{Data, NodeId, NodeRef, Tree};
use crate::limits;

/// A node's number in the upper half. In the lower half 0, or the place of an attribute, from 1.
/// So items compare in document order.
pub type Item = u64;

fn item_at(place: usize) -> Item {
    (place as u64) << 32
}

fn place(item: Item) -> usize {
    (item >> 32) as usize
}

pub fn attribute_of(item: Item) -> Option<usize> {
    (item as u32 as usize).checked_sub(1)
}

/// The item itself, or the element of an attribute.
pub fn owner(item: Item) -> Item {
    item_at(place(item))
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Test {
    Node,
    Text,
    Comment,
    /// A page has no processing instructions, and no namespace nodes.
    Nothing,
    AnyName,
    /// With its prefix, so the page's own prefixes work with no need to declare them.
    Name(LocalName),
    /// With its colon.
    Prefix(Text),
}

struct Entry {
    node: NodeId,
    parent: Option<u32>,
    /// The number after those of its descendants.
    end: u32,
}

#[derive(Default)]
pub struct Index {
    entries: Vec<Entry>,
    /// By [`NodeId::index`]. It is as long as the page, so it is made only when needed.
    places: OnceCell<Vec<Option<u32>>>,
    /// By their names in lower case.
    elements: HashMap<LocalName, Vec<Item>>,
    /// In XML, every name of an element or an attribute.
    spellings: HashSet<LocalName>,
    /// For each test, in document order and grouped by parent.
    lists: RefCell<HashMap<(Test, bool), Rc<List>>>,
}

impl Index {
    /// Of `top` and all that is in it. It also gives the item of `context`, which is one of those.
    pub fn new(top: NodeRef<'_>, context: NodeId) -> Result<(Self, Item)> {
        let (mut index, mut item) = (Self::default(), 0);
        for node in iter::once(top).chain(top.descendants()) {
            limits::check()?;
            if node.id == context {
                item = item_at(index.size());
            }
            if !matches!(node.data(), Data::Doctype(_)) {
                index.add(node);
            }
        }
        for place in (0..index.entries.len()).rev() {
            if let Entry { parent: Some(parent), end, .. } = index.entries[place] {
                let parent = &mut index.entries[parent as usize];
                parent.end = parent.end.max(end);
            }
        }
        Ok((index, item))
    }

    fn add(&mut self, node: NodeRef<'_>) {
        let place = self.entries.len() as u32;
        // The parent is the node before, or is around that node.
        let up = |place: &u32| self.entries[*place as usize].parent;
        let parent_id = node.parent().map(|parent| parent.id);
        let parent = iter::successors(place.checked_sub(1), up)
            .find(|place| Some(self.entries[*place as usize].node) == parent_id);
        self.entries.push(Entry { node: node.id, parent, end: place + 1 });
        let Some(element) = node.element() else { return };
        let name = element.name.to_ascii_lowercase();
        self.elements.entry(name).or_default().push(item_at(place as usize));
        if node.tree.is_xml {
            let names = node.attrs().iter().map(|pair| &pair.name.local).chain([&element.name]);
            self.spellings.extend(names.cloned());
        }
    }

    /// How many nodes it has.
    pub fn size(&self) -> usize {
        self.entries.len()
    }

    pub fn item(&self, node: NodeRef<'_>) -> Option<Item> {
        let places = self.places.get_or_init(|| {
            let mut places = vec![None; node.tree.all().len()];
            for (entry, place) in self.entries.iter().zip(0..) {
                places[entry.node.index()] = Some(place);
            }
            places
        });
        Some(item_at((*places.get(node.id.index())?)? as usize))
    }

    /// Call it when a text changes, once no expression holds a list.
    pub fn forget_texts(&mut self) {
        for list in self.lists.get_mut().values_mut() {
            let list = Rc::get_mut(list).expect("only expressions share the lists");
            list.by_string.take();
            list.comparisons.take();
        }
    }

    pub fn node(&self, item: Item) -> NodeId {
        self.entries[place(item)].node
    }

    pub fn parent(&self, item: Item) -> Option<Item> {
        if attribute_of(item).is_some() {
            return Some(owner(item));
        }
        self.entries[place(item)].parent.map(|parent| item_at(parent as usize))
    }

    /// What comes after the item and its descendants is no less than this.
    pub fn end(&self, item: Item) -> Item {
        match attribute_of(item) {
            Some(_) => item + 1,
            None => item_at(self.entries[place(item)].end as usize),
        }
    }

    /// Whether an element or an attribute with this name passes the test.
    pub fn fits(&self, name: &str, test: &Test) -> bool {
        match test {
            Test::Node | Test::AnyName => true,
            // Letter case counts only in XML that has a name with just this spelling.
            Test::Name(wanted) => {
                name.eq_ignore_ascii_case(wanted)
                    && (!self.spellings.contains(wanted) || name == &**wanted)
            }
            Test::Prefix(prefix) => name.starts_with(prefix.as_str()),
            Test::Text | Test::Comment | Test::Nothing => false,
        }
    }

    /// An attribute is tested by [`Index::fits`] on its own axis. On others only `node()` takes it.
    pub fn passes(&self, tree: &Tree, item: Item, test: &Test) -> bool {
        match (&tree[self.node(item)].data, test) {
            (_, Test::Node) | (Data::Text(_), Test::Text) | (Data::Comment(_), Test::Comment) => {
                true
            }
            (Data::Element(element), _) => {
                attribute_of(item).is_none() && self.fits(&element.name, test)
            }
            _ => false,
        }
    }

    /// The nodes that pass a test.
    pub fn list(&self, tree: &Tree, test: &Test, is_by_parent: bool) -> Rc<List> {
        let key = (test.clone(), is_by_parent);
        if let Some(known) = self.lists.borrow().get(&key) {
            return Rc::clone(known);
        }
        let mut items = match test {
            Test::Name(name) => {
                self.elements.get(&name.to_ascii_lowercase()).cloned().unwrap_or_default()
            }
            _ => (0..self.entries.len()).map(item_at).collect(),
        };
        items.retain(|item| self.passes(tree, *item, test));
        if is_by_parent {
            items.retain(|item| self.parent(*item).is_some());
            items.iter_mut().for_each(|item| *item = self.sibling_key(*item));
            items.sort_unstable();
            items.iter_mut().for_each(|key| *key <<= 32);
        }
        let list = List::new(items);
        self.lists.borrow_mut().insert(key, Rc::clone(&list));
        list
    }

    /// What a list that is grouped by parent is sorted by: the parent's number, then the node's.
    pub fn sibling_key(&self, item: Item) -> u64 {
        self.parent(item).unwrap_or_default() | place(item) as u64
    }
}
