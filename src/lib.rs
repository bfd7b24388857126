//! Lab runs Ferret (FQL) scripts as tests.
//!
//! A module imports only the modules listed below it; `tests/lab/layers.rs` checks that. The comments
//! and blank lines keep the formatter from sorting the list. A module is `pub` only if the tests or the
//! fuzzers use it.

#![deny(unsafe_code)]

#[cfg(test)]
mod shortcut_tests;

// The commands.
pub mod cli;

// Settings from flags, variables and lab.yaml.
pub mod config;

// What a run prints and writes.
mod report;

// The runtime and servers of a command, and a run from its setup to its cleanup.
pub mod session;

// Workers, repeats and retries.
pub mod runner;

// Which tests run, each with its id.
pub mod plan;

// What a test is, and one attempt at it.
pub mod case;

// When a test passes.
mod verdict;

// Where tests come from: files, HTTP, git.
pub mod source;

// Where scripts run: here, or on a remote engine.
pub mod runtime;

// Pages: HTML functions, a parser and a browser.
#[cfg(feature = "html")]
// Without a browser, nothing reads what the functions prepare for one.
#[cfg_attr(not(feature = "browser"), allow(dead_code, unused_imports))]
mod html;

// The standard library.
mod stdlib;

// The servers of fixture folders and mock APIs.
pub mod serve;

// JSON Schema, and OpenAPI specs as contracts.
#[cfg(feature = "schema")]
mod schema;

// OpenAPI specs and their files, read for mocks and for contracts.
// Without `schema`, nothing reads the parts that only validation needs.
#[cfg_attr(not(feature = "schema"), allow(dead_code, unused_imports))]
mod openapi;

// Recordings of HTTP traffic, and mapped hosts.
pub mod recording;

// The folder that scripts may use.
pub mod sandbox;

// URLs, the HTTP policy and the HTTP client.
pub mod net;

// The language.
pub mod fql;

// What an attempt did on its way: assertions, prints, requests.
pub mod journal;

// Regular expressions and globs in upstream's dialects.
pub mod pattern;

// Plain trees that cross threads, read from JSON and YAML.
pub mod data;

// Go's notation for dates.
pub mod date_layout;

// The one error type.
pub mod error;

// Decoding, positions and spelling suggestions.
pub mod text;

// What no output may show.
mod secrets;

// Deadlines, memory and depth.
pub mod limits;

// Go's notation for durations.
pub mod duration;

// Writing a file whole or not at all.
mod whole_file;

// The start that two sequences share.
mod prefix;

// A sort that all types share.
mod sort;

// Everything that depends on the operating system.
mod platform;

// Locking a mutex that a panic may have poisoned.
mod lock;

// Generated inputs for tests.
#[cfg(test)]
mod grammar;
