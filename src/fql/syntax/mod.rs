//! From text to a tree, by a hand-written lexer and a recursive-descent parser.

mod difference;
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

pub use parser::parse;
