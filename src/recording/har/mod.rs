//! HAR 1.2, the format of a recording. Lab's own fields start with `_`, as HAR asks:
//!
//! | Field | Holds |
//! |---|---|
//! | `log._lab.version` | [`VERSION`] |
//! | `log._lab.tests` | By test: `now`, `seed` and `tokens`, which are its draws, `issued`, and `parameters` |
//! | `_tests` of an entry | The tests that sent this request |
//! | `_asset` of an entry | Whether it is a page's script, style, image or the like |
//! | `postData._encoding` | `base64`, for a body that is not text |
//! | `response._failureText` | Why no reply came, beside the status 0 |

mod read;
mod write;

pub use read::read;
pub use write::write;

/// Of what Lab adds to HAR, the form of stand-ins included. Every later release reads this one.
const VERSION: u64 = 1;
const BASE64: &str = "base64";
