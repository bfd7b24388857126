//! Everything that depends on the operating system, so that a port changes this folder alone.

#![allow(unsafe_code)]

mod files;
mod process_group;
mod signals;
mod sockets;
#[cfg(feature = "browser")]
mod tethered;

pub use files::{STDOUT_PIECE, never_block_on_open, stdout_was_closed, wait_for_stdout};
pub use process_group::{ChildOutput, ProcessGroup};
pub use signals::{exit, flag_termination_signals};
pub use sockets::{
    configure_accepted_sockets, is_readable_now, prepare_name_lookups, raise_descriptor_limit,
    wait_for_client,
};
#[cfg(feature = "browser")]
pub use tethered::{Tethered, is_root};
