//! Signals, and the end of the process.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};

/// Makes Ctrl-C and SIGTERM set `flag`. A second signal ends the process at once.
pub fn flag_termination_signals(flag: &Arc<AtomicBool>) -> io::Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 1, Arc::clone(flag))?;
        signal_hook::flag::register(signal, Arc::clone(flag))?;
    }
    Ok(())
}

/// Ends the process without the allocator's exit handler, which hands back memory piece by piece.
/// Output must have been flushed.
pub fn exit(status: u8) -> ! {
    signal_hook::low_level::exit(status.into())
}
