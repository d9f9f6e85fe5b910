//! Decides which arrays exist, and which of them share memory.

mod alias;
mod inline;
mod merge_updates;
mod postpone;
mod prune;

pub(crate) use self::alias::{Aliases, Place, alias};
pub(crate) use self::inline::inline;
pub(crate) use self::merge_updates::merge_updates;
pub(crate) use self::postpone::postpone_updates;
pub(crate) use self::prune::prune;
