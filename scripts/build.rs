//! Links the optimised binary at a fixed address. Relocating its tables at each start would touch
//! a hundred pages, a third of all that a small test touches.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=scripts/build.rs");
    let variable = |name| env::var(name).unwrap_or_default();
    // A static build chooses this with `-C relocation-model`, as scripts/release does.
    let is_static = variable("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if variable("TARGET").ends_with("-linux-gnu") && variable("PROFILE") == "release" && !is_static
    {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
