//! The standard library: one table of functions for each family.

use crate::fql::Family;

pub static FAMILIES: &[&Family] = &[];
