//! Calls the targets of XLA's custom calls without XLA: through the FFI, or the untyped interface
//! that came before it.
//!
//! A [`Target`] is the code that a library has registered under a name. A [`CallSite`] binds one to
//! the types and the attributes of one call. It encodes them once, so that running it only fills
//! in addresses.

#[doc(hidden)]
pub mod abi;
mod api;
mod attributes;
mod context;
mod outcome;
mod signature;
mod site;
mod target;
mod untyped;
mod workers;

pub use self::attributes::{Attribute, Dictionary};
pub use self::context::Run;
pub use self::signature::Signature;
pub use self::site::{CallSite, Config};
pub use self::target::{Handlers, StateType, Target};
