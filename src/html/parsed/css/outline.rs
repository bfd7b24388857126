//! A quick way past the elements whose tag a selector cannot match.

use html5ever::LocalName;

use super::compile::Test;
use crate::html::parsed::tree::{NodeId, NodeRef};

/// The elements of a document, in order, each with the group of its tag.
pub struct Outline(Vec<(u8, NodeId)>);

/// For each group of tags, whether an element in it may match.
pub struct Tags([bool; 256]);

/// Tags are spread over the groups by their hash.
#[inline(always)]
fn group(tag: &LocalName) -> u8 {
    (tag.get_hash().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8
}

impl Outline {
    pub fn new(document: NodeRef<'_>) -> Self {
        let mut elements = Vec::new();
        for node in document.descendants() {
            if let Some(element) = node.element() {
                elements.push((group(&element.name), node.id));
            }
        }
        Self(elements)
    }

    pub fn candidates(&self, tags: &Tags) -> Vec<NodeId> {
        let mut ids = Vec::new();
        for (group, id) in &self.0 {
            if tags.0[usize::from(*group)] {
                ids.push(*id);
            }
        }
        ids
    }
}

impl Tags {
    /// For HTML, where a tag matches in lower case or as the selector has it.
    pub fn of(test: &Test) -> Self {
        let mut tags = Self([false; 256]);
        tags.add(test);
        tags
    }

    fn add(&mut self, test: &Test) {
        match test {
            Test::Tag(name) => {
                self.0[usize::from(group(&name.lower))] = true;
                self.0[usize::from(group(&name.written))] = true;
            }
            // The tag, if there is one, comes first.
            Test::All(tests) if !tests.is_empty() => self.add(&tests[0]),
            Test::Any(tests) => tests.iter().for_each(|test| self.add(test)),
            _ => self.0.fill(true),
        }
    }
}
