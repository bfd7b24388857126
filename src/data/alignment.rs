//! Pairing the items of two lists, so that one missing item does not make all later ones differ.

use std::ops::Range;
use std::time::Instant;

use similar::algorithms::{Capture, Replace, myers};

/// Positions in the expected and in the actual list whose items have no equal in the other list.
pub type Gap = (Range<usize>, Range<usize>);

/// Whether the items at an expected and an actual position are the same.
type Sameness<'a> = &'a dyn Fn(usize, usize) -> bool;

/// The item at one position of the actual list, which can be compared with an expected position.
struct Actual<'a>(usize, Sameness<'a>);

impl PartialEq<usize> for Actual<'_> {
    fn eq(&self, expected: &usize) -> bool {
        (self.1)(*expected, self.0)
    }
}

/// The gaps between the items that two lists have in common. Past `deadline`, they get coarser.
pub fn gaps(expected: usize, actual: usize, is_same: Sameness<'_>, deadline: Instant) -> Vec<Gap> {
    let old: Vec<_> = (0..expected).collect();
    let new: Vec<_> = (0..actual).map(|position| Actual(position, is_same)).collect();
    let mut steps = Replace::new(Capture::new());
    let Ok(()) =
        myers::diff_deadline_raw(&mut steps, &old, 0..expected, &new, 0..actual, Some(deadline));
    let steps = steps.into_inner().into_ops();
    let changes = steps.iter().filter(|step| step.tag() != similar::DiffTag::Equal);
    changes.map(|step| (step.old_range(), step.new_range())).collect()
}
