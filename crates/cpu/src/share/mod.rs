//! Finds the functions that need not be compiled, because an equal one is.

pub(crate) mod cache;
mod key;
mod merge;

pub(crate) use self::key::Key;
pub(crate) use self::merge::{Linkage, merge_functions};
