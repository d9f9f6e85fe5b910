//! Callbacks from running programs, and the switches of the debugging aids.

use std::sync::Arc;

use pyo3::prelude::*;
use tanjit::extend::{Callback, Type, Value, Values};
use tanjit_core::Description;

use crate::callable::arguments;
use crate::convert::{from_value, lasting, to_value};
use crate::error::{OrRaise, Result, guard};
use crate::spec::Spec;
use crate::tree::PyTree;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::add_functions!(module, call_back, is_debugging_nans, replace_debug_nans);
    module.add_class::<CompileLog>()
}

/// A callback to `function`, which takes values and returns a sequence of values.
pub fn python_callback(function: Py<PyAny>) -> Callback {
    let call = move |py: Python<'_>, inputs: &[Value]| -> Result<Values> {
        let inputs = inputs.iter().map(lasting).collect::<Result<Values>>()?;
        let results = function.bind(py).call1(arguments(py, &inputs)?)?;
        results.try_iter()?.map(|result| to_value(&result?)).collect()
    };
    Callback::new(move |inputs| Ok(Python::attach(|py| call(py, inputs))?))
}

/// Has the running program call `function` on `inputs`, for arrays of the types `results`.
#[pyfunction]
fn call_back<'py>(
    function: Bound<'py, PyAny>,
    inputs: Vec<Bound<'py, PyAny>>,
    results: Vec<Bound<'py, Spec>>,
    has_effect: bool,
) -> Result<Vec<Bound<'py, PyAny>>> {
    let py = function.py();
    guard(py, || {
        let callback = python_callback(function.unbind());
        let inputs = inputs.iter().map(to_value).collect::<Result<Values>>()?;
        let results: Vec<Type> = results.iter().map(|spec| spec.get().0.clone().into()).collect();
        let call = if has_effect { Callback::call } else { Callback::call_pure };
        call(&callback, &inputs, &results)?.into_iter().map(|x| from_value(py, x)).collect()
    })
}

/// Whether results are checked for NaN on this thread.
#[pyfunction]
fn is_debugging_nans() -> bool {
    tanjit_core::is_debugging_nans()
}

/// Sets whether results are checked for NaN on this thread, and returns the setting before.
#[pyfunction]
fn replace_debug_nans(enabled: bool) -> bool {
    tanjit_core::replace_debug_nans(enabled)
}

/// What receives a line for each compilation, if anything does.
#[pyclass(module = "tanjit._native", frozen)]
struct CompileLog(Option<tanjit_core::CompileLog>);

#[pymethods]
impl CompileLog {
    #[new]
    fn new(log: Option<Py<PyAny>>) -> Self {
        Self(log.map(|log| {
            Arc::new(move |line: &str| drop(Python::attach(|py| log.call1(py, (line,))).or_raise()))
                as _
        }))
    }

    /// Makes this the log of this thread, and returns the one before.
    fn install(&self) -> Self {
        Self(tanjit_core::replace_compile_log(self.0.clone()))
    }
}

/// The words of that log for `function`, and for the tree of a call of it.
pub fn describe_call(function: &Py<PyAny>, call: PyTree) -> (String, Description) {
    let describe = |py: Python<'_>| -> Result<(String, Description)> {
        let words = py.import("tanjit._describe")?;
        Ok(words.call_method1("describe", (function, call.into_python(py)?))?.extract()?)
    };
    Python::attach(describe).or_raise()
}
