//! FQL, the Ferret query language. Text is parsed (`syntax`), its names are turned into slots and
//! function pointers (`resolve`), and the resulting tree is walked (`eval`).
//!
//! The engine is handed its function tables and knows none of them by name.

mod context;
mod error;
mod function;
pub mod value;

pub use context::{Context, Resource, Service, Services};
pub use error::{Error, ErrorKind, Result, Span};
pub use function::{Call, Family, Function, Library};
pub use value::{Array, DateTime, Fields, Host, Object, Text, Value};

pub struct Program;

pub struct Outcome {
    pub json: Vec<u8>,
    pub false_item: Option<(Span, String)>,
}

impl Program {
    pub fn compile(_text: &str, _library: Library) -> Result<Self> {
        Err(Error::fault("the engine is not linked"))
    }
    pub fn run(
        &self,
        _params: &crate::data::Params<'_>,
        _context: &Context<'_>,
    ) -> Result<Outcome> {
        Err(Error::fault("the engine is not linked"))
    }
    pub fn asserts(&self) -> bool {
        false
    }
    pub fn differences(&self) -> impl Iterator<Item = (Span, &'static str)> {
        std::iter::empty()
    }
}
