//! Plain trees that can cross threads: parameters, suites, mock specs, results.

mod difference;
pub mod yaml;

pub use difference::{Difference, Step, describe_differences, differences};

/// Objects keep their keys in insertion order, and whole numbers stay exact.
pub type Data = serde_json::Value;
pub type Map = serde_json::Map<String, Data>;

/// The parameters of one run. Names are unique.
pub type Params<'a> = [(&'a str, &'a Data)];
