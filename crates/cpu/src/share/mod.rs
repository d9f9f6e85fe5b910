//! Finds the functions that need not be compiled, because an equal one is.

mod key;
mod merge;

pub(crate) use self::merge::{Linkage, merge_functions};
