//! Sets `cfg(portable)` wherever the manifest brings in Cranelift.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(portable)");
    let is_x86 = env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "x86_64");
    let is_set = |name| env::var_os(name).is_some();
    if is_set("CARGO_FEATURE_PORTABLE") || !(is_x86 && is_set("CARGO_CFG_UNIX")) {
        println!("cargo::rustc-cfg=portable");
    }
}
