//! End-to-end tests. They drive the real binary, and are one program so that they link once.

mod served;
mod support;

mod command_line;
#[cfg(feature = "git")]
mod git_sources;
mod http;
mod http_sources;
mod language;
mod mock_server;
mod rest;
mod runtimes;
mod sandbox;
mod static_server;
mod tls;
mod wait;
