//! Stands for `validation.rs` in a build without the feature `schema`.

use super::Refusal;
use crate::error::{Error, Result};
use crate::openapi::{Operation, Spec};
use crate::serve::exchange::Request;

pub enum Validation {}

impl Validation {
    pub fn new() -> Result<Self> {
        Err(Error::usage("--mock-validate needs a Lab that is built with the feature `schema`"))
    }

    pub fn check(
        &self,
        _: &Spec,
        _: &Operation,
        _: &[(&str, String)],
        _: &Request<'_>,
    ) -> Result<(), Refusal> {
        match *self {}
    }
}
