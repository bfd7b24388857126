//! FQL, the Ferret query language. Text is parsed (`syntax`), its names are turned into slots and
//! function pointers (`resolve`), and the resulting tree is walked (`eval`).
//!
//! The engine is handed its function tables and knows none of them by name.

mod context;
mod copies;
mod error;
mod eval;
mod function;
mod input;
pub mod long_lists;
mod mentions;
mod option_keys;
pub mod options;
mod program;
mod resolve;
pub(crate) mod shortcuts;
mod syntax;
mod v1;
pub mod value;

pub use context::{Context, Resource, Service, Services};
pub use copies::Copies;
pub use function::{Call, Family, Function, Library, Part, Purpose, Reader};
pub use input::Input;
pub use mentions::Mentions;
pub use option_keys::{Clause, ClauseKeys, Keys};
pub use options::Options;
pub use program::{FalseItem, Inside, Prelude, Program, Role, TopLevelLoops};
pub use resolve::{ImportedFile, Imports, Item as ImportedItem};
pub use syntax::{line_comments, undecoded_escapes};
pub use value::{Array, DateTime, Fields, Host, Object, Text, Value};

pub use crate::error::{Error, ErrorKind, Result, Span};
