//! Everything for adding primitives, domains and compiler passes. The built-in arrays are defined
//! with nothing else.
//!
//! | to add | start at |
//! | --- | --- |
//! | an operation on arrays | [`Definition`] |
//! | a new kind of value | [`AVal`], [`register_add`] and its siblings |
//! | an operation on such values | [`Primitive`] |
//! | a call of ordinary code from compiled code | [`Callback`] |
//! | a container for arguments | [`Tree`] |
//! | a pass over kernels | [`expr`] |
//! | a backend | [`Backend`] |

pub use tanjit_core::*;
pub use tanjit_cpu as cpu;
pub use tanjit_expr as expr;
pub use tanjit_math as math;
pub use tanjit_ops::Callback;
pub use tanjit_ops::control::{bind_checkpoint, bind_scan, bind_switch, bind_while};
pub use tanjit_ops::define::*;
pub use tanjit_ops::devices::prefer_site_packages;
pub use tanjit_ops::harness;
pub use tanjit_ops::transforms::{Sweep, jacobian_at};
