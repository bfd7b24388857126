//! End-to-end tests. They drive the real binary, and are one program so that they link once.

mod served;
mod support;

mod command_line;
mod language;
mod mock_server;
mod runtimes;
mod static_server;
