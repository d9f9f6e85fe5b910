//! What `tanjit.extend` is built on: Python's own kinds of values, and primitives on them.

mod aval;
mod primitive;
mod value;

use pyo3::prelude::*;

pub use self::aval::{from_type, to_type};
pub use self::value::{from_foreign, is_trace_type, to_foreign};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    aval::register(module)?;
    primitive::register(module)?;
    value::register(module)
}
