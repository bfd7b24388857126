//! Whether a script can change an array or object that lies inside another. See [`Copies`].
//!
//! `state.items = ..` cannot, if `state` is a literal of which only members are ever read.
//!
//! [`Copies`]: crate::fql::Copies

use foldhash::HashMap;

use crate::fql::syntax::tree::{Expression, ExpressionKind, Place};

/// The script's own variables that are declared as an array or object literal, by their slots.
#[derive(Default)]
pub struct Literals(HashMap<u32, Uses>);

#[derive(Default)]
struct Uses {
    all: usize,
    /// Those that cannot put the container anywhere.
    harmless: usize,
    is_written: bool,
}

impl Literals {
    fn uses(&mut self, place: Place) -> Option<&mut Uses> {
        self.0.get_mut(&place.slot).filter(|_| place.level == 0)
    }

    pub fn note_declaration(&mut self, place: Place, value: &Expression) {
        if place.level == 0
            && matches!(
                value.kind,
                ExpressionKind::Array(_) | ExpressionKind::Record(..) | ExpressionKind::Object(_)
            )
        {
            self.0.insert(place.slot, Uses::default());
        }
    }

    pub fn note_use(&mut self, place: Place) {
        if let Some(uses) = self.uses(place) {
            uses.all += 1;
        }
    }

    /// For an expression of a function at `level`, of which only a member is read.
    pub fn note_harmless_use(&mut self, expression: &Expression, level: u32) {
        let place = match &expression.kind {
            ExpressionKind::Local(slot) => Place { level, slot: *slot },
            ExpressionKind::Variable(name) => name.place,
            _ => return,
        };
        if let Some(uses) = self.uses(place) {
            uses.harmless += 1;
        }
    }

    /// Notes a write to the container in a variable. False if that is none of these.
    pub fn note_write(&mut self, place: Place) -> bool {
        let Some(uses) = self.uses(place) else { return false };
        uses.harmless += 1;
        uses.is_written = true;
        true
    }

    /// Whether one that is written to may have been put inside another.
    pub fn has_shared_write(&self) -> bool {
        self.0.values().any(|uses| uses.is_written && uses.all > uses.harmless)
    }
}
