//! The debugging aids that sit in the path of every call.

mod compiles;
mod nans;

pub use self::compiles::{CompileLog, Description, log_compiles, replace_compile_log};
pub(crate) use self::compiles::{Signature, compile_log, describe};
pub use self::nans::{as_one_operation, debug_nans, is_debugging_nans, replace_debug_nans};
pub(crate) use self::nans::{run, run_operation};

/// Whether an environment variable is set to anything but a word for no.
fn is_switched_on(variable: &str) -> bool {
    let value = std::env::var(variable).unwrap_or_default().trim().to_ascii_lowercase();
    !["", "0", "false", "no", "off"].contains(&value.as_str())
}
