//! From text to a tree, by a hand-written lexer and a recursive-descent parser.

mod difference;
mod escapes;
mod expressions;
mod hosts;
mod lexer;
mod literals;
mod loops;
mod parser;
mod paths;
mod recovery;
mod statements;
mod token;
pub mod tree;

pub use escapes::undecoded_escapes;
pub use lexer::line_comments;
pub use parser::{parse, parse_import};

use super::{Error, Span};

/// Every such message starts alike, so that `expect.error.contains` can name them all.
#[cold]
fn syntax_error(problem: impl std::fmt::Display, span: Span) -> Error {
    Error::compile(format_args!("Syntax error: {problem}"), span)
}
