//! Sets `cfg(portable)` wherever the manifest brings in Cranelift.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(portable)");
    let arch = env::var("CARGO_CFG_TARGET_ARCH").unwrap_or_default();
    let has_emitter = matches!(&*arch, "x86_64" | "aarch64");
    let is_set = |name| env::var_os(name).is_some();
    if is_set("CARGO_FEATURE_PORTABLE") || !(has_emitter && is_set("CARGO_CFG_UNIX")) {
        println!("cargo::rustc-cfg=portable");
    }
}
