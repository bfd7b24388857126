//! The attributes of all elements of a tree. They share blocks, so an element needs no allocation.

use std::mem;

use html5ever::Attribute;

/// How many attributes a block holds. Blocks of one size are reused from page to page.
const BLOCK: usize = 256;

/// Where the attributes of one element are.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    None,
    Shared {
        block: u32,
        start: u16,
        end: u16,
    },
    /// A list of its own, since they were changed or are too many for a block.
    Own(u32),
}

#[derive(Default)]
pub struct Attributes {
    blocks: Vec<Vec<Attribute>>,
    own: Vec<Vec<Attribute>>,
}

impl Attributes {
    /// It takes them out of their list.
    #[inline(always)]
    pub fn add(&mut self, new: &mut Vec<Attribute>) -> Place {
        if new.is_empty() {
            return Place::None;
        }
        if new.len() > BLOCK {
            return Place::Own(self.add_own(mem::take(new)));
        }
        match self.blocks.last() {
            Some(last) if last.len() + new.len() <= BLOCK => {}
            Some(_) => self.blocks.push(Vec::with_capacity(BLOCK)),
            // A small page needs less than a block.
            None => self.blocks.push(Vec::new()),
        }
        let block = self.blocks.len() - 1;
        let last = &mut self.blocks[block];
        let start = last.len() as u16;
        last.append(new);
        Place::Shared { block: block as u32, start, end: last.len() as u16 }
    }

    fn add_own(&mut self, list: Vec<Attribute>) -> u32 {
        self.own.push(list);
        self.own.len() as u32 - 1
    }

    #[inline(always)]
    pub fn get(&self, place: Place) -> &[Attribute] {
        match place {
            Place::None => &[],
            Place::Shared { block, start, end } => {
                &self.blocks[block as usize][usize::from(start)..usize::from(end)]
            }
            Place::Own(list) => &self.own[list as usize],
        }
    }

    /// Gives the element a list of its own, if it has none yet.
    pub fn get_mut(&mut self, place: &mut Place) -> &mut Vec<Attribute> {
        let list = match *place {
            Place::Own(list) => list,
            shared => self.add_own(self.get(shared).to_vec()),
        };
        *place = Place::Own(list);
        &mut self.own[list as usize]
    }
}
