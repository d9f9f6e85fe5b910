//! Calls the user's functions on behalf of a transform.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use tanjit::extend::{Closure, Type, Value, trace};

use crate::convert::from_value;
use crate::error::{Result, type_error};
use crate::interrupt::repr;
use crate::tree::{PyTree, TreeDef};

/// The result of `function` as a tree of values.
pub fn call<'py>(
    function: &Bound<'py, PyAny>,
    arguments: impl PyCallArgs<'py>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> Result<PyTree> {
    PyTree::new(&function.call(arguments, keywords)?)
}

/// The result of `function` for one argument.
pub fn call_on(function: &Bound<'_, PyAny>, argument: &PyTree) -> Result<PyTree> {
    call(function, (argument.to_python(function.py())?,), None)
}

/// The two parts of `result`. `expected` says who must return a pair, and of what.
pub fn pair<'py>(
    result: &Bound<'py, PyAny>,
    expected: &str,
) -> Result<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    if crate::convert::is_nested(result) && result.len()? == 2 {
        return Ok((result.get_item(0)?, result.get_item(1)?));
    }
    Err(type_error(format!("{expected}, found {}", repr(result))))
}

/// The values as the arguments of a call.
pub fn arguments<'py>(py: Python<'py>, values: &[Value]) -> Result<Bound<'py, PyTuple>> {
    let objects = values.iter().map(|value| from_value(py, value.clone()));
    Ok(PyTuple::new(py, objects.collect::<Result<Vec<_>>>()?)?)
}

/// Traces `function` on one argument of each type. Also gives the structure of its result.
pub fn trace_callable<'a>(
    transform: &'static str,
    function: &Bound<'_, PyAny>,
    types: impl IntoIterator<Item = &'a Type>,
) -> Result<(Closure, TreeDef)> {
    let mut def = None;
    let closure = trace(transform, types, |values| {
        let result = call(function, arguments(function.py(), values)?, None)?;
        def = Some(result.def);
        Ok(result.leaves)
    })?;
    Ok((closure, def.expect("the traced function has run")))
}
