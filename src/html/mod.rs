//! Pages: the HTML functions, and the two drivers under them.
//!
//! Every function, selector form and wait is written once, over [`dom::Dom`] and
//! [`browser::Browser`]. `parsed` implements the first in memory; `cdp` implements both in Chrome.

mod address;
pub mod browser;
pub mod by;
#[cfg(feature = "browser")]
mod cdp;
pub mod cookie;
pub mod cssx;
pub mod dom;
mod functions;
mod headers;
pub mod keys;
pub mod load;
pub mod page;
mod parsed;
#[cfg(feature = "browser")]
mod picture;
pub mod route;
pub mod settings;
pub mod stored;
mod style;
pub mod values;

#[cfg(feature = "browser")]
pub use cdp::{BrowserChoice, BrowserOptions, SharedBrowser};
pub use functions::FAMILIES;
