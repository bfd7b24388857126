//! The standard library: one table of functions for each family.

mod io;
mod rest;

use crate::fql::Family;

pub static FAMILIES: &[&Family] = &[&io::FAMILY, &rest::FAMILY];
