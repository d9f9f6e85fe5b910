//! Loads PJRT plugins at run time, and drives them through their C API.
//!
//! A [`Client`] has the devices of one plugin. It copies bytes to a [`Buffer`] on one of them, and
//! compiles StableHLO text to an [`Executable`] for any of them. This crate knows nothing of
//! graphs: the backend that stands on it is `tanjit_array::devices`.

mod api;
pub mod assignment;
mod buffer;
mod client;
pub mod custom_call;
mod executable;
pub mod ffi;
mod installed;
mod options;
mod process;
pub mod proto;
mod sharding;

pub use self::buffer::Buffer;
pub use self::client::{Client, Device};
pub use self::executable::Executable;
pub use self::installed::{installed_plugins, prefer_site_packages};
pub use self::sharding::Sharding;
