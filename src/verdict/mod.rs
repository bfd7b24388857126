//! When a test passes. Runtimes, cases and workers report facts, and only this module judges them.
//!
//! `script` judges what one script did, and `tally` what a test's attempts add up to.

pub mod script;
mod tally;

pub use tally::{Attempt, Repeats, Retry, Tally, Verdict};
